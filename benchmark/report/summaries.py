"""The report's tables that are not rankings."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from benchmark.ranking.differences import label_entries
from benchmark.ranking.entries import Entry, Estimate, append_markers, format_legend, get_metric_sign, group_by
from benchmark.ranking.notes import describe_conditions, describe_seeds, describe_view
from benchmark.ranking.tables import Row, Table, build_chance_rows, mark_best

OVERVIEW_METRICS = (
    *("fc1", "precision", "event_recall", "false_alarm_rate", "f1", "auroc", "auprc", "vus_pr", "vus_roc"),
    *("affiliation_f1", "range_f1", "fit_s"),
)
ONLINE_METRICS = "sequence_f1", "sequence_precision", "sequence_recall", "delay_s", "root_cause_precision"
F_SCORES = "f1", "f1_point_adjusted", "fc1"
VARIANCE_SOURCES = "Model", "Scoring function", "Interaction"


@dataclass(frozen=True)
class Heatmap:
    """One dataset's means over seeds, by detector and entity."""

    title: str
    notes: list[str]
    entries: list[Entry]  # the best first
    labels: list[str]
    entities: list[str]
    values: np.ndarray  # [entry, entity]


def sort_entries(entries: Sequence[Entry], metric: str) -> list[Entry]:
    """Return the best entry first, and those with no value last."""
    sign = get_metric_sign(metric)
    return sorted(entries, key=lambda entry: -sign * value.mean if (value := entry.get_estimate(metric)) else np.inf)


def average_folds(entry: Entry, metric: str) -> Estimate | None:
    """Return the mean and deviation over seeds and entities, which are the folds of PATH."""
    if not entry.get_estimate(metric):
        return None
    values = entry.get_entity_values(metric)
    return Estimate.from_values(values[~np.isnan(values)].tolist())


def build_heatmap(entries: Sequence[Entry], metric: str) -> Heatmap | None:
    """Return the heatmap of one dataset at one threshold. It is all NaN where `metric` is undefined."""
    if not (entries := sort_entries([entry for entry in entries if not entry.failed], metric)):
        return None
    labels = [append_markers(label, [entry], metric) for entry, label in label_entries(entries).items()]
    values = np.array([entry.get_entity_values(metric).mean(0) for entry in entries])
    title = f"Entities of {entries[0].dataset}: {describe_view(entries[0], metric)}"
    return Heatmap(title, format_legend("".join(labels)), entries, labels, entries[0].first.data["entities"], values)


def build_metrics_table(
    title: str, entries: Sequence[Entry], metrics: Sequence[str], over_folds: bool = False
) -> Table:
    """Return one dataset at one threshold, with a row per detector, sorted by `metrics[0]`, and a column per metric."""
    metrics = [
        metric for metric in metrics if metric != "fit_s" or any(entry.get_estimate(metric) for entry in entries)
    ]
    entries = sort_entries(entries, metrics[0])
    estimate = average_folds if over_folds else Entry.get_estimate
    columns = [
        mark_best([estimate(entry, metric) or ("failed" if entry.failed else "undefined") for entry in entries], metric)
        for metric in metrics
    ]
    labels = [append_markers(entry.detector, [entry], metrics[0]) for entry in entries]
    rows: list[Row] = [[label, *values] for label, *values in zip(labels, *columns)]
    rows += build_chance_rows(entries, [(entries[0].dataset, metric) for metric in metrics], "best_f")
    notes = [
        *format_legend("".join(str(row[0]) for row in rows)),
        "Mean ± standard deviation over folds and seeds." if over_folds else describe_seeds(entries),
        *describe_conditions(entries, metrics[0]),
    ]
    return Table(title, ["Method", *(entries[0].get_name("metric", metric) for metric in metrics)], rows, notes)


def build_anomaly_type_table(title: str, entries: Sequence[Entry]) -> Table:
    """Return each detector's alarm rate and delay for each type of sequence."""
    types = list(dict.fromkeys(name for entry in entries for name in entry.first.by_kind))
    fault_types = [name for name in types if name != "normal"]
    rows: list[Row] = []
    for entry in (entry for entry in entries if not entry.failed and entry.first.by_kind):
        by_seed = {name: [cell.by_kind[name] for cell in entry.cells] for name in types}
        rates = [fmean(n.get("TP", n.get("FP", 0)) / n["sequences"] for n in by_seed[name]) for name in types]
        delays = [fmean(counts["delay_s"] for counts in by_seed[name]) for name in fault_types]
        values = [*(Estimate(rate, format=".2f") for rate in rates), *(Estimate(s, format=".0f") for s in delays)]
        rows.append([append_markers(entry.detector, [entry]), *values])
    header = ["Method", *types, *(f"{name} delay (s)" for name in fault_types)]
    note = "The fraction of each type's sequences detected after the anomaly's start; for normal, the fraction alarmed."
    return Table(title, header, rows, [note, *format_legend("".join(str(row[0]) for row in rows))])


def build_top_channel_table(entry: Entry) -> Table:
    """Return each event's true causes and its three highest-scoring channels under the entry's first seed."""
    rows: list[Row] = [
        [
            event["entity"],
            Estimate(event["row"], format=".0f"),
            ", ".join(event["causes"]),
            ", ".join(event["top"]),
            "yes" if set(event["causes"]) & set(event["top"]) else "no",
        ]
        for event in entry.first.events
    ]
    detector = append_markers(f"{entry.detector}, seed {entry.first.seed}", [entry], "rc_top3")
    title = f"Top channels on {entry.dataset} by {detector}, {entry.protocol} protocol"
    return Table(title, ["Entity", "First row", "Causes", "Top three", "Hit"], rows, format_legend(title))


def compute_variance_shares(entries: Sequence[Entry], metric: str) -> dict[str, list[float]]:
    """Return, by dataset, the fractions of the sum of squares that are due to each of VARIANCE_SOURCES."""
    shares = {}
    for dataset, members in group_by(entries, lambda entry: entry.dataset).items():
        values = {
            (entry.model, entry.scoring): estimate.mean
            for entry in members
            if entry.first.output == "errors" and (estimate := entry.get_estimate(metric))
        }
        scorings = sorted({scoring for _, scoring in values})
        models = sorted({model for model, _ in values if all((model, scoring) in values for scoring in scorings)})
        grid = np.array([[values[model, scoring] for scoring in scorings] for model in models])
        if len(models) > 1 and len(scorings) > 1 and grid.var():
            model_share, scoring_share = (float(grid.mean(axis).var() / grid.var()) for axis in (1, 0))
            shares[dataset] = [model_share, scoring_share, max(0.0, 1 - model_share - scoring_share)]
    return shares


def get_random_f_scores(entries: Sequence[Entry]) -> dict[str, list[float]]:
    """Return, by dataset, the F_SCORES of random scores at their best threshold."""
    chance = {entry.dataset: entry.first.chance["best_f"] for entry in entries if entry.first.chance}
    return {name: [values[metric] for metric in F_SCORES] for name, values in chance.items() if "fc1" in values}


def build_dataset_table(title: str, header: Sequence[str], rows: dict[str, list[float]]) -> Table:
    body: list[Row] = [[dataset, *map(Estimate, values)] for dataset, values in rows.items()]
    return Table(title, ["Dataset", *header], body, format_legend(title))


def build_failure_table(entries: Sequence[Entry]) -> Table | None:
    """List the failed cells, then each model that lacks a dataset on which another model of its protocol was run."""
    entries = [entry for entry in entries if entry.first.source == "own"]
    failures = [(entry, cell) for entry in entries for cell in entry.cells if cell.status == "failed"]
    by_cause = group_by(failures, lambda p: (p[0].protocol, p[0].dataset, p[0].model, p[1].error.partition("\n")[0]))
    rows: list[Row] = []
    for (*labels, error), pairs in by_cause.items():
        seeds = ", ".join(map(str, sorted({cell.seed for _, cell in pairs})))
        rows.append([*labels, seeds, Estimate(len(pairs), format=".0f"), f"failed: {error}"])
    for protocol, members in group_by(entries, lambda entry: entry.protocol).items():
        datasets = dict.fromkeys(entry.dataset for entry in members)
        for model, model_entries in group_by(members, lambda entry: entry.first.names["model"]).items():
            present, name = {entry.dataset for entry in model_entries}, members[0].get_name("model", model)
            rows += [[protocol, dataset, name, "", "", "not run"] for dataset in datasets if dataset not in present]
    header = ["Protocol", "Dataset", "Model", "Seeds", "Cells", "Reason"]
    return Table("Failed and missing cells", header, rows) if rows else None
