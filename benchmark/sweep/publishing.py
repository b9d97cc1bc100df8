"""Build the report from stored cells, and log it to MLflow."""

__lazy_modules__ = ["benchmark.tracking.cell_runs", "benchmark.tracking.report_runs", "benchmark.tracking.tracker"]

from collections.abc import Sequence
from pathlib import Path

from benchmark.core.exceptions import InputError
from benchmark.ranking.differences import is_reference
from benchmark.ranking.display_names import get_display_name
from benchmark.ranking.entries import build_entries
from benchmark.ranking.selection import select_for_ranking
from benchmark.report.options import ReportOptions
from benchmark.report.writing import write_report
from benchmark.results.cells import Cell, disable_garbage_collector
from benchmark.results.scores import ScoreLoader
from benchmark.sweep.timelines import TimelineStore, collect_timelines
from benchmark.tracking.cell_runs import sync_baselines
from benchmark.tracking.report_runs import sync_report
from benchmark.tracking.tracker import Tracker


def publish_report(
    cells: Sequence[Cell],
    options: ReportOptions,
    loaders: Sequence[ScoreLoader],
    tracker: Tracker | None,
    current_cells: Sequence[Cell] | None = None,
) -> Path:
    """Write the report of `cells` into the first loader's results directory, and return the page's path.

    Args:
        cells: Stored cells, to which `options` are applied.
        loaders: One per results directory, for the timelines.
        current_cells: The cells whose means over seeds are logged to MLflow; by default `cells`.
    """
    selected = select_for_ranking(
        cells, options.best_by_validation, options.baselines, options.entities, options.exclude_entities
    )
    entries = build_entries(selected, get_display_name)
    if options.reference and not any(is_reference(entry, options.reference) for entry in entries):
        raise InputError(f"reference={options.reference} matches no method; name another, or pass reference=null")
    timelines, notes = collect_timelines(entries, cells, TimelineStore(loaders), options.metric[0], options.timelines)
    with disable_garbage_collector():
        *exports, page = write_report(entries, loaders[0].results.directory / "report", options, timelines, notes)
    if tracker:
        sync_baselines(tracker, selected)
        sync_report(tracker, current_cells or cells, page, exports)
    return page
