"""Build the report from the cells that have finished, or draw one cell's timeline."""

# Loaded on first use, so that --help answers at once.
__lazy_modules__ = [
    "benchmark.results.cells",
    "benchmark.results.identity",
    "benchmark.results.scores",
    "benchmark.storage.cache",
    "benchmark.sweep.publishing",
    "benchmark.sweep.timelines",
    "benchmark.tracking.cell_runs",
    "benchmark.tracking.tracker",
]

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pydantic import Field, TypeAdapter

from benchmark.cli.settings import describe_keys, split_words, validate_settings
from benchmark.core.exceptions import InputError, require_one_of
from benchmark.metrics.registry import METRICS
from benchmark.report.options import ReportOptions, TextList, load_stored_options
from benchmark.results.cells import Cell, ResultStore, merge_cells
from benchmark.results.identity import drop_superseded
from benchmark.results.scores import ScoreLoader
from benchmark.storage.cache import Cache
from benchmark.storage.catalog import get_default_data_dir
from benchmark.sweep.publishing import publish_report
from benchmark.sweep.timelines import TimelineStore, save_timeline
from benchmark.tracking.cell_runs import BASELINES_EXPERIMENT, CELLS_EXPERIMENT, sync_cells
from benchmark.tracking.tracker import Tracker

FILTER_KEYS = "dataset", "model", "scoring", "threshold", "protocol", "seed"


class ReportKeys(ReportOptions, frozen=True):
    results_dir: str = Field("results/runs", description="one directory or several; the report goes into the first")
    dataset: TextList | None = Field(None, description="keep only these datasets")
    model: TextList | None = Field(None, description="keep only these models")
    scoring: TextList | None = Field(None, description="keep only these scoring functions")
    threshold: TextList | None = Field(None, description="keep only these thresholds")
    protocol: TextList | None = Field(None, description="keep only these protocols")
    seed: TextList | None = Field(None, description="keep only these seeds")
    timeline: str | None = Field(
        None, description="draw one cell instead of the report: its ID, or true if the other keys select one cell"
    )
    entity: str | None = Field(None, description="the entity of `timeline`; by default the one with the median result")
    mlflow: bool = Field(True, description="log whatever MLflow lacks, which rebuilds a lost store")
    data_dir: str | None = Field(None, description="the directory of the datasets, for timelines")
    cache_dir: str | None = Field(None, description="the sweep's cache, for timelines; by default results_dir/cache")
    trust: TextList | None = Field(None, description="classes from outside the package that a timeline may import")


EPILOG = f"""keys (separate several values with commas):
{describe_keys(ReportKeys)}

metric, baselines, best_by_validation, reference and timelines default to their values in the previous report.
KEY=null restores the default."""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", metavar="KEY=VALUE")


def run_command(arguments: Namespace) -> None:
    other_words, texts = split_words(arguments.words)
    if other_words:
        raise InputError(f"expected KEY=VALUE, not {other_words[0]!r}")
    keys = validate_settings(ReportKeys, texts)
    loaders = _create_loaders(keys)
    stored_options = load_stored_options(loaders[0].results.directory / "report")
    if kept_options := {key: value for key, value in stored_options.items() if key not in texts}:
        print("As in the previous report:", *(f"{key}={_format_option(value)}" for key, value in kept_options.items()))
        keys = keys.model_copy(update=kept_options)
    cells_by_directory = [loader.results.require_cells() for loader in loaders]
    stored_cells = merge_cells(cell for cells in cells_by_directory for cell in cells)
    current_cells = drop_superseded(stored_cells)
    known_metrics = dict.fromkeys([*METRICS, *(name for cell in current_cells for name in cell.metrics)])
    for metric in keys.metric:
        require_one_of("metric", metric, *known_metrics)
    cells = _filter_cells(current_cells, keys)
    if keys.timeline:
        cell = _select_cell(cells, keys.timeline)
        print(f"Timeline: {save_timeline(cell, keys.entity, keys.metric[0], TimelineStore(loaders))}")
        return
    tracker = Tracker(loaders[0].results.directory) if keys.mlflow else None
    if tracker:
        merged_ids = set(map(id, stored_cells))
        for loader, members in zip(loaders, cells_by_directory):
            sync_cells(tracker, loader.results, [cell for cell in members if id(cell) in merged_ids], current_cells)
    print(f"Report: {publish_report(cells, keys, loaders, tracker, current_cells)}")
    if tracker:
        print(*tracker.describe_ui(CELLS_EXPERIMENT, BASELINES_EXPERIMENT), sep="\n")
        raise SystemExit(bool(tracker.error))


def _format_option(value: object) -> str:
    return ",".join(value) if isinstance(value, list) else str(value).lower() if value is True else str(value)


def _create_loaders(keys: ReportKeys) -> list[ScoreLoader]:
    """An existing directory is taken whole, even if its name contains a comma."""
    names = (
        [keys.results_dir]
        if Path(keys.results_dir).is_dir()
        else TypeAdapter(TextList).validate_python(keys.results_dir)
    )
    data_dir = Path(keys.data_dir or get_default_data_dir()).expanduser()
    loaders = []
    for directory in (Path(name).expanduser().resolve() for name in names):
        cache = Cache(Path(keys.cache_dir or directory / "cache").expanduser())
        loaders.append(ScoreLoader(ResultStore(directory), cache, data_dir, frozenset(keys.trust or ())))
    return loaders


def _filter_cells(cells: list[Cell], keys: ReportKeys) -> list[Cell]:
    for key in FILTER_KEYS:
        if selected := getattr(keys, key):
            values = [str(cell.seed) if key == "seed" else cell.names[key] for cell in cells]
            for value in selected:
                require_one_of(key, value, *sorted(set(values)))
            cells = [cell for cell, value in zip(cells, values) if value in selected]
    return cells


def _select_cell(cells: list[Cell], timeline: str) -> Cell:
    matches = [cell for cell in cells if cell.status == "done" and timeline.lower() in ("true", cell.id)]
    if len(matches) != 1:
        examples = "".join(f"\n  timeline={cell.id}  {cell.title}" for cell in matches[:20])
        raise InputError(f"a timeline needs one finished cell, and {len(matches)} match{examples}")
    return matches[0]
