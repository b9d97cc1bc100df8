"""What a sweep prints."""

import json
import logging
import shlex
from collections.abc import Sequence
from functools import partial

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from benchmark.ranking.entries import Entry, Estimate, build_entries, format_legend, format_markers, group_by
from benchmark.ranking.tables import Row, Table, build_model_rankings, build_scoring_ranking, get_metric_sign
from benchmark.results.cells import Cell, ResultStore

log = logging.getLogger(__name__)

MAX_TABLES = 6


def show_table(table: Table) -> None:
    """Print `table` at its full width, since wrapped lines are easier to read than truncated numbers."""
    rendered = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(table.header):
        is_numeric = any(isinstance(row[index], Estimate) for row in table.rows)
        rendered.add_column(Text(name.replace(" (", "\n(")), justify="right" if is_numeric else "left")
    for row in table.rows:
        rendered.add_row(*(Text(str(value), "bold" if getattr(value, "best", False) else "") for value in row))
    Console(width=10_000).print(Text(f"\n{table.title}", "bold"), rendered, *map(Text, table.notes), sep="\n")


def show_results(cells: Sequence[Cell], metric: str) -> None:
    """Print the rankings at the sweep's first threshold, and every metric if there is only one entry."""
    entries = build_entries(cells)
    if len(entries) == 1 and not entries[0].failed:
        show_table(_build_metric_table(entries[0]))
    for protocol_entries in group_by(entries, lambda entry: entry.protocol).values():
        selected = _select_first_threshold(protocol_entries, cells)
        for ranking in [build_scoring_ranking(selected, metric), *build_model_rankings(selected, metric)][:MAX_TABLES]:
            if ranking:
                show_table(ranking.table)


def show_channels(cells: Sequence[Cell], results: ResultStore) -> None:
    """Print the preprocessing that was applied to the channels of `dataset=files`."""
    file_cells = (cell for cell in cells if cell.names["dataset"] == "files" and not cell.error)
    for cell in {cell.data["fingerprint"]: cell for cell in file_cells}.values():
        for entity in (results.load_fit(cell.fit) or {"entities": {}})["entities"].values():
            print("\nYour data:", *entity["channels"], sep="\n  ")


def show_recommendation(cells: Sequence[Cell], metric: str) -> None:
    """Recommend among the entries that a saved detector can reproduce: those whose threshold uses no labels."""
    entries = [entry for entry in build_entries(cells) if entry.get_estimate(metric) and not entry.first.uses_labels]
    if not entries:
        print("\nNo recommendation: it needs a threshold that uses no labels, such as threshold=auto.")
    for dataset, dataset_entries in group_by(entries, lambda entry: entry.dataset).items():
        best = max(dataset_entries, key=partial(_get_signed_mean, metric))
        cell, stages = best.first, f"{best.model} with {best.scoring} and {best.threshold}"
        print(f"\nRecommended for {dataset}: {stages}, whose {metric} is {best.get_estimate(metric)}.")
        for difference in cell.data["differences"]:
            print(f"  Note: {difference}.")
        chance_values = [get_metric_sign(metric) * row[metric] for row in cell.chance.values() if metric in row]
        if any(value >= _get_signed_mean(metric, best) for value in chance_values):
            print("  It does no better than chance here, so do not rely on it.")
        settings = {group: cell.names[group] for group in ("dataset", "model", "scoring", "threshold")} | cell.changed
        overrides = [
            shlex.quote(f"{key}={json.dumps(value) if isinstance(value, list) else value}")
            for key, value in settings.items()
            if key != "dataset.inject"  # a detector is fitted on all training rows, without faults
        ]
        print("  Save it: benchmark detect fit detector=my_detector", *overrides)


def show_failures(cells: Sequence[Cell]) -> None:
    """Log each distinct error once, with the seeds, scoring functions and thresholds that it affected."""
    failures = [(entry, cell) for entry in build_entries(cells) for cell in entry.cells if cell.status == "failed"]
    by_cause = group_by(failures, lambda pair: (pair[0].protocol, pair[0].dataset, pair[0].model, pair[1].error))
    for (protocol, dataset, model, error), pairs in by_cause.items():
        seeds = ",".join(map(str, sorted({cell.seed for _, cell in pairs})))
        stages = "; ".join(dict.fromkeys(f"{entry.scoring} {entry.threshold}" for entry, _ in pairs))
        log.error("\nFailed: %s %s seed=%s, %s protocol, with %s\n  %s", dataset, model, seeds, protocol, stages, error)


def _get_signed_mean(metric: str, entry: Entry) -> float:
    """Return the entry's mean, negated if lower is better."""
    return get_metric_sign(metric) * (entry.get_estimate(metric) or Estimate(0)).mean


def _select_first_threshold(entries: Sequence[Entry], cells: Sequence[Cell]) -> list[Entry]:
    order = list(dict.fromkeys(cell.names["threshold"] for cell in cells))
    by_threshold = group_by(entries, lambda entry: entry.threshold).values()
    return min(by_threshold, key=lambda group: order.index(group[0].first.names["threshold"]))


def _build_metric_table(entry: Entry) -> Table:
    title = f"{entry.dataset} {entry.model} {entry.scoring} {entry.threshold} {format_markers([entry])}"
    rows: list[Row] = [[name, entry.get_estimate(name) or ""] for name in entry.first.metrics]
    undefined = group_by(entry.first.missing, entry.first.missing.__getitem__)
    notes = [f"Undefined for {reason}: {', '.join(names)}." for reason, names in undefined.items()]
    return Table(title, ["metric", "value"], rows, [*format_legend(title), *notes])
