"""Comparison of results with the figures that the papers print."""

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmark.ranking.display_names import get_display_name
from benchmark.ranking.entries import LOOKS_AHEAD, USES_LABELS, Entry, Estimate, append_markers, format_legend, group_by
from benchmark.ranking.tables import Row, Table
from benchmark.report.summaries import average_folds

TOLERANCE, MAX_DEVIATIONS = 0.03, 3
WITHIN, OUTSIDE, NOT_RUN = "within", "outside", "not run"
PATH_MODELS = {"TCN-AE": "tcn_ae_thill", "LW-VAE": "lw_vae"}
PATH_THRESHOLDS = {"unsupervised": "val_max", "best": "best_f"}
SOURCES = {"paper": "Garg et al. 2021 (arXiv 2109.11428)", "default": "Correia et al. 2024 (arXiv 2411.13951)"}


@dataclass(frozen=True)
class PaperValue:
    """One number in a paper's table."""

    table: str
    protocol: str
    dataset: str
    version: str | None  # of PATH
    model: str
    scoring: str
    threshold: str  # empty for a threshold-free metric
    metric: str
    value: Estimate

    def classify_estimate(self, estimate: Estimate) -> str:
        """Return WITHIN or OUTSIDE the tolerance."""
        tolerance = max(TOLERANCE, MAX_DEVIATIONS * (self.value.deviation or 0))
        return WITHIN if abs(estimate.mean - self.value.mean) <= tolerance else OUTSIDE


@dataclass(frozen=True)
class Match:
    """A paper's value and the entry that reproduces it. `status` is WITHIN, OUTSIDE or why they are not compared."""

    paper_value: PaperValue
    entry: Entry | None
    estimate: Estimate | None
    status: str


@cache
def load_paper_values() -> dict[tuple[str, ...], list[PaperValue]]:
    """Return the papers' values by protocol, dataset, model and scoring function."""
    values = []
    for row in _read_rows("garg2021_tables.csv"):
        names = row["model"], row["scoring"], row["threshold"].removesuffix("_of_5")
        if row["model"] == "nasa_lstm_npt":
            names = "nasa_lstm", "error", "npt"
        estimate = Estimate(float(row["mean"]), float(row["std"]) if row["std"] else None)
        table = "Figure 3" if row["table"] == "Fig3" else f"Table {row['table']}"
        values.append(PaperValue(table, "paper", row["dataset"], None, *names, row["metric"], estimate))
    for row in _read_rows("correia2024_tables.csv"):
        names = PATH_MODELS.get(row["model"], row["model"].lower()), "own", PATH_THRESHOLDS[row["threshold"]]
        metric = row["metric"] if row["metric"] == "delay_s" else f"sequence_{row['metric']}"
        estimate, version = Estimate(float(row["mean"]), float(row["std"])), row["version"].replace("-", "_")
        values.append(PaperValue(f"Table {row['table']}", "default", "path", version, *names, metric, estimate))
    return group_by(values, lambda value: (value.protocol, value.dataset, value.model, value.scoring))


def get_paper_values(entry: Entry) -> list[PaperValue]:
    """Return the papers' values for the options of `entry`."""
    cell = entry.first
    version = cell.settings["dataset"].get("version")
    key = tuple(cell.names[group] for group in ("protocol", "dataset", "model", "scoring"))
    return [
        value
        for value in load_paper_values().get(key, [])
        if value.threshold in ("", cell.names["threshold"]) and value.version == (version and version.replace("-", "_"))
    ]


def describe_departure(entry: Entry) -> str:
    """Return why `entry` does not reproduce the paper's experiment, or an empty string if it does."""
    cell = entry.first
    changed = {key: value for key, value in cell.changed.items() if key != "dataset.version"}
    if cell.data["differences"]:
        return f"other data: {'; '.join(cell.data['differences'])}"
    if entry.failed:
        return "failed"
    return f"other settings: {', '.join(f'{key}={value}' for key, value in changed.items())}" if changed else ""


def match_paper_values(entries: Sequence[Entry]) -> list[Match]:
    """Return a match for every value of each paper that any entry corresponds to."""
    closest: dict[PaperValue, Entry] = {}
    for entry in sorted(entries, key=lambda entry: (not describe_departure(entry), not entry.failed, len(entry.cells))):
        closest |= dict.fromkeys(get_paper_values(entry), entry)
    protocols = {value.protocol for value in closest}
    return [
        _match_value(value, closest.get(value))
        for values in load_paper_values().values()
        for value in values
        if value.protocol in protocols
    ]


def build_agreement_table(matches: Sequence[Match]) -> Table:
    """Count the matches of each model by status."""
    rows: list[Row] = []
    by_model = group_by(matches, lambda match: get_display_name("model", match.paper_value.model))
    for model, members in {"all": list(matches), **by_model}.items():
        counts = Counter(match.status for match in members)
        compared_count = counts[WITHIN] + counts[OUTSIDE]
        numbers = counts[WITHIN], counts[OUTSIDE], len(members) - compared_count - counts[NOT_RUN], counts[NOT_RUN]
        fraction = Estimate(counts[WITHIN] / compared_count, format=".0%") if compared_count else ""
        rows.append([model, fraction, *(Estimate(number, format=".0f") for number in numbers)])
    note = f"Within tolerance: at most {TOLERANCE} from the paper's value, or {MAX_DEVIATIONS} of its deviations."
    header = ["Model", "Share within", "Within", "Outside", "Not comparable", "Not run"]
    return Table("Agreement with the papers", header, rows, [note])


def build_comparison_tables(matches: Sequence[Match]) -> list[Table]:
    """Return one table per table of a paper."""
    header = ["Dataset", "Model", "Scoring", "Threshold", "Metric", "Paper", "Ours", "Difference", "Seeds", "Tolerance"]
    by_table = group_by(matches, lambda match: (match.paper_value.protocol, match.paper_value.table))
    tables = []
    for protocol, name in sorted(by_table, key=lambda key: (key[0] != "paper", key[1][0], len(key[1]), key)):
        ordered = sorted(by_table[protocol, name], key=lambda m: (m.status == NOT_RUN, m.paper_value.dataset))
        rows = list(map(_format_match, ordered))
        notes = [f"Published figures: {SOURCES[protocol]}.", *format_legend("".join(str(row[2]) for row in rows))]
        tables.append(Table(f"Paper against ours: {name} of {SOURCES[protocol].split(' (')[0]}", header, rows, notes))
    return tables


def _read_rows(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader((Path(__file__).with_name("papers") / name).read_text().splitlines()))


def _match_value(value: PaperValue, entry: Entry | None) -> Match:
    if entry is None:
        return Match(value, None, None, NOT_RUN)
    estimate = average_folds(entry, value.metric) if value.version else entry.get_estimate(value.metric)
    status = describe_departure(entry) or (value.classify_estimate(estimate) if estimate else "undefined")
    return Match(value, entry, estimate, status)


def _format_match(match: Match) -> Row:
    value, entry, estimate = match.paper_value, match.entry, match.estimate
    dataset, model, scoring, threshold, metric = (
        get_display_name(group, getattr(value, group))
        for group in ("dataset", "model", "scoring", "threshold", "metric")
    )
    if entry:
        scoring = append_markers(scoring, [entry], value.metric)
    else:
        uses_labels = value.threshold in ("top_k", "best_f", "tail_p_best")
        scoring = f"{scoring} {USES_LABELS * uses_labels}{LOOKS_AHEAD * (value.scoring == 'gauss_d_k')}".rstrip()
    is_compared = match.status in (WITHIN, OUTSIDE)
    difference = Estimate(estimate.mean - value.value.mean, format="+.3f") if is_compared and estimate else ""
    seed_count = Estimate(len(entry.cells), format=".0f") if entry else ""
    return [
        dataset,
        model,
        scoring,
        threshold,
        metric,
        value.value,
        estimate or "",
        difference,
        seed_count,
        match.status,
    ]
