"""Rank detectors among the published results of the TSB-AD-M leaderboard, and export their per-file results."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmark.datasets.tsb_ad import FILE_NAME
from benchmark.ranking.entries import Entry, Estimate, format_legend, format_markers, group_by
from benchmark.ranking.tables import Row, Table

EXPORTED_METRICS = {"auprc": "AUC-PR", "auroc": "AUC-ROC", "vus_pr": "VUS-PR", "vus_roc": "VUS-ROC"}
SUMMARY_COLUMNS = ["all files", "mean of sources"]


@cache
def load_published_values() -> pd.DataFrame:
    """Return the published VUS-PR, with one row for each graded file and one column for each detector."""
    return pd.read_csv(Path(__file__).with_name("papers") / "tsb_ad_m_vus_pr.csv", index_col="file")


def build_leaderboard_tables(entries: Sequence[Entry]) -> list[Table]:
    """Return the mean VUS-PR and the ranks of the `entries` that were evaluated as the leaderboard evaluates."""
    tables = []
    for (protocol, dataset), members in _group_comparable_entries(entries).items():
        files = _list_graded_files(members[0])
        published = load_published_values().loc[files]
        labels = [f"{_get_label(entry)} {format_markers([entry], 'vus_pr')}".rstrip() for entry in members]
        measured = pd.concat([_get_file_values(entry, "vus_pr") for entry in members], axis=1, keys=labels)
        published_means, measured_means = _average_by_source(published), _average_by_source(measured)
        means = pd.concat([measured_means, published_means.rename("{} (published)".format)])
        ranks: pd.DataFrame = 1 + sum(measured_means.lt(row) for _, row in published_means.iterrows())
        scope = f"{len(files)} of the leaderboard's {len(load_published_values())} graded files"
        notes = [
            f"Every row is computed on the same {scope}. The columns after the first two are the files' sources, with "
            "their numbers of files. The leaderboard's own figure is the mean over all files.",
            "Published values are from TSB-AD (Liu and Paparrizos 2024), which allows any look-ahead; DualRefKNN's "
            "are from its submission.",
            *format_legend(" ".join(labels)),
        ]
        suffix, order = f"{dataset}, {protocol} protocol", SUMMARY_COLUMNS[0]
        rank_title = f"Rank among the {published.shape[1]} published TSB-AD-M detectors: {suffix}"
        rank_note = f"A rank is 1 plus the number of published detectors with a higher mean VUS-PR, on {scope}."
        tables += [
            _make_table(rank_title, ranks.sort_values(order), ".0f", [rank_note, *notes[2:]]),
            _make_table(f"TSB-AD-M leaderboard: {suffix}", means.sort_values(order, ascending=False), ".3f", notes),
        ]
    return tables


def format_submission_files(entries: Sequence[Entry]) -> dict[str, str]:
    """Return, by relative path, one CSV table for each comparable detector: each graded file's mean over seeds."""
    contents, stem_counts = {}, Counter[str]()
    for entry in (entry for members in _group_comparable_entries(entries).values() for entry in members):
        stem = re.sub(r"\W+", "-", _get_label(entry).lower(), flags=re.ASCII).strip("-")[:120]
        stem_counts[stem] += 1
        frame = pd.DataFrame({column: _get_file_values(entry, metric) for metric, column in EXPORTED_METRICS.items()})
        name = stem if stem_counts[stem] == 1 else f"{stem}.{stem_counts[stem]}"
        contents[f"tsb_ad/{name}.csv"] = frame.rename("{}.csv".format).to_csv(index_label="file", lineterminator="\n")
    return contents


def _group_comparable_entries(entries: Sequence[Entry]) -> dict[tuple[str, str], list[Entry]]:
    """Group by protocol and dataset. VUS does not depend on the threshold, so each detector keeps one entry."""
    detectors = {
        (entry.protocol, entry.dataset, entry.model, entry.scoring): entry
        for entry in entries
        if all(entry.first.settings["dataset"].get(key) for key in ("whole_file", "period_as_vus_buffer"))
        and entry.get_estimate("vus_pr")
        and _list_graded_files(entry)
        and _get_file_values(entry, "vus_pr").notna().all()
    }
    return group_by(detectors.values(), lambda entry: (entry.protocol, entry.dataset))


def _get_label(entry: Entry) -> str:
    return entry.model if entry.first.output != "errors" else f"{entry.model}, {entry.scoring}"


def _list_graded_files(entry: Entry) -> list[str]:
    return [name for name in entry.first.data["entities"] if name in load_published_values().index]


def _get_file_values(entry: Entry, metric: str) -> pd.Series:
    values = np.array([cell.per_entity[metric] for cell in entry.cells], float).mean(0)
    return pd.Series(values, entry.first.data["entities"])[_list_graded_files(entry)]


def _average_by_source(values: pd.DataFrame) -> pd.DataFrame:
    """Convert [file, detector] values to [detector, SUMMARY_COLUMNS and each source] means."""
    groups = values.groupby(values.index.str.extract(FILE_NAME)["source"].to_numpy())
    source_means = groups.mean().rename({source: f"{source} ({size})" for source, size in groups.size().items()})
    return pd.concat([pd.DataFrame([values.mean(), source_means.mean()], SUMMARY_COLUMNS), source_means]).T


def _make_table(title: str, frame: pd.DataFrame, number_format: str, notes: list[str]) -> Table:
    rows: list[Row] = [
        [str(label), *(Estimate(float(value), format=number_format) for value in row)]
        for label, row in frame.iterrows()
    ]
    return Table(title, ["detector", *frame.columns], rows, notes)
