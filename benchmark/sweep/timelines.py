"""Selection, computation and storage of the timelines that the report shows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter, ValidationError

from benchmark.core.exceptions import InputError
from benchmark.ranking.entries import Entry, group_by
from benchmark.report.contents import build_views
from benchmark.report.exports import make_slug
from benchmark.report.figures import draw_timeline
from benchmark.report.summaries import sort_entries
from benchmark.report.timeline import Timeline, build_timeline
from benchmark.results.cells import Cell
from benchmark.results.scores import EntityScores, ScoreLoader
from benchmark.storage.files import write_atomically
from benchmark.storage.fingerprint import compute_digest
from benchmark.storage.ownership import OutputDirectory

TIMELINE_FORMAT = 2
TIMELINE_SCHEMA = TypeAdapter(dict[str, Timeline])
VALUES_PER_TIMELINE = 200_000  # an entity with more test rows times channels counts as several timelines
MIN_ENTITY_COUNT = 3
MAX_ERROR_COUNT = 3  # per dataset; every failed attempt loads the data


@dataclass(frozen=True)
class TimelineStore:
    """One file per cell, with its timelines by entity. A stored timeline needs no data, cache or model code."""

    loaders: Sequence[ScoreLoader]  # one per results directory

    def load_timelines(self, cell: Cell, entities: Sequence[str], may_fit: bool = False) -> list[Timeline]:
        """Return the timelines of `entities`, and compute those that are not stored. Raises InputError if it cannot."""
        loader = self.find_loader(cell)
        timelines = self._read_timelines(path := self._get_path(cell, loader))
        if absent := [name for name in entities if name not in timelines]:
            computed = loader.load_entities(cell, absent, may_fit)
            timelines |= {scores.entity.name: _downsample_scores(cell, scores) for scores in computed}
            with suppress(OSError), write_atomically(path) as temporary_path:  # the directory can be read-only
                temporary_path.write_bytes(TIMELINE_SCHEMA.dump_json(timelines))
        return [timelines[name] for name in entities]

    def list_stored(self, cells: Sequence[Cell]) -> list[Timeline]:
        """Return the stored timelines of `cells`, the most recently computed first."""
        directories = [loader.results.directory / "timelines" for loader in self.loaders]
        names = set(map(self._get_file_name, cells))
        paths = [path for directory in directories for path in directory.glob("*.json") if path.name in names]
        paths.sort(key=lambda path: -path.stat().st_mtime)
        return [timeline for path in paths for timeline in reversed(self._read_timelines(path).values())]

    def find_loader(self, cell: Cell) -> ScoreLoader:
        return next((loader for loader in self.loaders if loader.results.load_finished(cell)), self.loaders[0])

    def _get_path(self, cell: Cell, loader: ScoreLoader) -> Path:
        return loader.results.directory / "timelines" / self._get_file_name(cell)

    def _get_file_name(self, cell: Cell) -> str:
        return f"{compute_digest(cell.id, cell.code, TIMELINE_FORMAT)}.json"

    def _read_timelines(self, path: Path) -> dict[str, Timeline]:
        try:
            return TIMELINE_SCHEMA.validate_json(path.read_bytes())
        except (OSError, ValidationError):
            return {}


def collect_timelines(
    entries: Sequence[Entry], cells: Sequence[Cell], store: TimelineStore, metric: str, max_count: int
) -> tuple[list[Timeline], list[str]]:
    """Return the report's timelines, and a note for each reason why one could not be computed. Nothing is fitted.

    Args:
        entries: The report's entries, whose cells can be restricted to some entities.
        cells: The stored cells behind them.
        max_count: About this many are computed, shared equally by the datasets. As many stored ones are added.
    """
    stored_cells = {cell.id: cell for cell in cells}
    ordered = [
        entry
        for view in build_views(entries)
        for entry in sort_entries(view.entries, metric)
        if entry.first.source == "own" and not entry.failed and max_count
    ]
    datasets = group_by(ordered, lambda entry: (entry.protocol, entry.dataset))
    timelines, notes = [], []
    for members in datasets.values():
        computed, errors = _collect_dataset(members, stored_cells, store, metric, max_count // len(datasets))
        timelines += computed
        notes += [f"On {members[0].dataset}, a timeline could not be computed: {error}." for error in errors]
    keys = {(timeline.cell_id, timeline.entity) for timeline in timelines}
    shown_cells = {cell.id: cell for entry in ordered for cell in entry.cells}
    others = [
        timeline
        for timeline in store.list_stored(list(shown_cells.values()))
        if (timeline.cell_id, timeline.entity) not in keys
        and timeline.entity in shown_cells[timeline.cell_id].data["entities"]
    ]
    return timelines + others[:max_count], list(dict.fromkeys(notes))


def save_timeline(cell: Cell, entity: str | None, metric: str, store: TimelineStore) -> Path:
    """Draw one timeline as PNG and PDF, and return the PNG's path. The model is fitted again if it is not cached."""
    entity = entity or select_representative_entities(cell, metric, 1)[0]
    (timeline,) = store.load_timelines(cell, [entity], may_fit=True)
    directory = store.find_loader(cell).results.directory / "timelines"
    stem, figure = f"{make_slug(f'{cell.title} {entity}')}-{cell.id[:8]}", draw_timeline(timeline)
    files = {f"{stem}.{suffix}": figure.render_file(suffix) for suffix in ("png", "pdf")}
    OutputDirectory(directory).write_files(files, delete_others=False)
    return directory / f"{stem}.png"


def select_representative_entities(cell: Cell, metric: str, count: int) -> list[str]:
    """Return at most `count` entities: the one with the median result, then others spread evenly over the results."""
    pairs = zip(cell.per_entity.get(metric, []), cell.data["entities"])
    names = [name for _, name in sorted(pair for pair in pairs if pair[0] is not None)]
    if count >= len(cell.data["entities"]) or not names:
        names += [name for name in cell.data["entities"] if name not in names]
    indices = [len(names) // 2, *np.linspace(0, len(names) - 1, min(count, len(names))).round().astype(int)]
    return list(dict.fromkeys(names[index] for index in indices))[:count]


def _collect_dataset(
    entries: list[Entry], cells: dict[str, Cell], store: TimelineStore, metric: str, max_count: int
) -> tuple[list[Timeline], list[InputError]]:
    """Take `entries` in order, all on the same entities so that any two can be overlaid, and at least two of them."""
    timelines: list[Timeline] = []
    errors: list[InputError] = []
    entities: list[str] = []
    for entry in entries:
        try:
            if not entities:
                median = select_representative_entities(entry.first, metric, 1)
                (sample,) = store.load_timelines(cells[entry.first.id], median)
                max_count = int(max_count / max(1, sample.row_count * sample.channel_count / VALUES_PER_TIMELINE))
                headline_count = sum(other.threshold == entry.threshold for other in entries)
                entity_count = max(1, max_count // headline_count, min(MIN_ENTITY_COUNT, max_count // 2))
                entities = select_representative_entities(entry.first, metric, entity_count)
            timelines += store.load_timelines(cells[entry.first.id], entities)
        except InputError as error:
            errors.append(error)
        is_full = entities and len(timelines) + len(entities) > max(max_count, 2 * len(entities))
        if is_full or len(errors) == MAX_ERROR_COUNT:
            break
    return timelines, errors


def _downsample_scores(cell: Cell, scores: EntityScores) -> Timeline:
    entity, channel_scores = scores.entity, scores.compute_channel_scores()
    return build_timeline(
        cell.id,
        entity.name,
        scores=scores.scores,
        threshold=scores.threshold,
        alarms=scores.alarms,
        labels=entity.labels,
        signals=entity.test.values[:, entity.scored],
        channels=[entity.channels[index] for index in entity.scored],
        channel_totals=None if channel_scores is None else channel_scores[scores.alarms].sum(0),
    )
