"""The MLflow runs of the tables' entries and of the report."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmark.ranking.entries import Entry, build_entries
from benchmark.report.published import describe_departure, get_paper_values
from benchmark.results.cells import GROUPS, Cell
from benchmark.storage.fingerprint import compute_digest
from benchmark.tracking.cell_runs import build_cell_tags, flatten_settings
from benchmark.tracking.tracker import Record, Run, Tracker

TABLES_EXPERIMENT, REPORTS_EXPERIMENT = "benchmark tables", "benchmark report"


def sync_report(tracker: Tracker, cells: Sequence[Cell], page: Path, exports: Sequence[Path]) -> None:
    """Log each entry of `cells` with its mean over seeds, and one run with `page` and `exports` as artifacts."""
    tracker.sync_runs(TABLES_EXPERIMENT, list(map(_build_entry_record, build_entries(cells))), lambda _: True)
    artifacts = {page: None} | {path: path.parent.name for path in exports}
    build_run = partial(Run, {"cells": len(cells)}, {}, {}, artifacts=artifacts)
    version = compute_digest(page.read_text(encoding="utf-8"))
    tracker.sync_runs(REPORTS_EXPERIMENT, [Record("report", version, "report", build_run)])


def _build_entry_record(entry: Entry) -> Record:
    labels = [getattr(entry, group) for group in GROUPS]
    version = compute_digest([(cell.seed, cell.code, cell.status, cell.metrics) for cell in entry.cells])
    key = compute_digest(labels, entry.first.data["fingerprint"])
    return Record(key, version, " ".join(labels[:-1]), partial(_build_entry_run, entry))


def _build_entry_run(entry: Entry) -> Run:
    cell = entry.first
    metrics: dict[str, float] = {}
    for name in cell.metrics:
        if estimate := entry.get_estimate(name):
            metrics |= {name: estimate.mean} | ({f"{name}_std": estimate.deviation or 0} if entry.cells[1:] else {})
    tags = build_cell_tags(cell)
    if paper_values := get_paper_values(entry):
        tags["reproduces_paper"] = (departure := describe_departure(entry)) or "yes"
        metrics |= {} if departure else {f"{paper.metric}_paper": paper.value.mean for paper in paper_values}
    seeds = ",".join(str(member.seed) for member in entry.cells)
    params = cell.names | {"seeds": seeds} | flatten_settings(cell.settings)
    dataset = cell.names["dataset"], cell.data["fingerprint"]
    return Run(params, metrics, tags, "FAILED" if entry.failed else "FINISHED", dataset)
