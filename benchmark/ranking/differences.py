"""Paired differences of every detector from a reference detector, over the entities and seeds of each dataset."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import comb, isnan
from statistics import fmean

import numpy as np
from scipy import stats

from benchmark.ranking.entries import Entry, Estimate, append_markers, format_legend, get_metric_sign, group_by
from benchmark.ranking.intervals import POWER, TIE_TOLERANCE, Intervals, Samples
from benchmark.ranking.notes import describe_conditions, describe_view
from benchmark.ranking.statistics import ALPHA, adjust_hochberg
from benchmark.ranking.tables import Row, Table, get_number_format, mark_best


@dataclass(frozen=True)
class Difference:
    """One detector on one dataset. The fields after `estimate` are None for the reference itself."""

    entry: Entry
    label: str
    estimate: Estimate  # the detector's mean, with its interval
    difference: Estimate | None = None  # the detector's mean minus the reference's, with its interval
    outcomes: tuple[int, int, int] | None = None  # the numbers of entities won, tied and lost
    detectable_difference: float | None = None
    p_value: float | None = None  # adjusted, once `compute_differences` returns


@dataclass(frozen=True)
class Differences:
    metric: str
    reference: str
    is_reference_selected: bool  # from the same data, so that p-values are adjusted for all pairs
    by_dataset: dict[str, list[Difference]]  # each sorted by mean, the best first


def is_reference(entry: Entry, reference: str) -> bool:
    """Return whether each word of `reference` is the entry's model, scoring function or a `setting=value` of either."""
    settings = entry.first.variants["model"] | entry.first.variants["scoring"]
    words = {entry.first.names["model"], entry.first.names["scoring"], *(f"{k}={v}" for k, v in settings.items())}
    return words.issuperset(reference.replace(",", " ").split())


def label_entries(entries: Sequence[Entry]) -> dict[Entry, str]:
    """Return each entry's model, followed by its scoring function if several are compared."""
    has_many_scorings = len({entry.scoring for entry in entries if entry.first.output == "errors"}) > 1
    return {entry: entry.detector if has_many_scorings else entry.model for entry in entries}


def compute_differences(entries: Sequence[Entry], metric: str, reference: str | None = None) -> Differences | None:
    """Compare the entries of one protocol and threshold with a reference, or return None if there is no pair.

    Args:
        reference: Words for `is_reference`. Of several matching detectors, the one with the best mean rank is used.
            By default all detectors match, except published baselines.
    """
    entries = [entry for entry in entries if entry.get_estimate(metric)]
    labels = label_entries(entries)
    candidates = {
        labels[entry]
        for entry in entries
        if (is_reference(entry, reference) if reference else entry.first.source == "own")
    }
    if not candidates:
        return None
    datasets = group_by(entries, lambda entry: entry.dataset)
    ranks: dict[str, list[float]] = {label: [] for label in labels.values()}
    for members in datasets.values():
        means = [-get_metric_sign(metric) * entry.get_mean(metric) for entry in members]
        for entry, rank in zip(members, stats.rankdata(means)):
            ranks[labels[entry]].append(rank)
    best = min(sorted(candidates), key=lambda label: (-len(ranks[label]), fmean(ranks[label])))
    by_dataset = {
        dataset: rows
        for dataset, members in datasets.items()
        if (rows := _compare_entries(members, labels, best, metric))
    }
    if not by_dataset:
        return None
    is_selected = len(candidates) > 1
    return Differences(metric, best, is_selected, _adjust_p_values(by_dataset, is_selected))


def build_difference_tables(differences: Differences) -> list[Table]:
    """Return one table per dataset."""
    tables, metric = [], differences.metric
    family = (
        "all pairs, since the reference was selected from these results" if differences.is_reference_selected else ""
    )
    method = (
        f"The reference is {differences.reference}. "
        f"Brackets hold {1 - ALPHA:.0%} bootstrap intervals over entities and seeds, each for one comparison. W/T/L "
        f"counts the entities on which a method wins, ties and loses against the reference. Detectable is the smallest "
        f"true difference that an interval would reveal with {POWER:.0%} probability. P-values are Hochberg-adjusted "
        f"on all datasets for {family or 'all comparisons with the reference'}."
    )
    for dataset, rows in differences.by_dataset.items():
        entries = [row.entry for row in rows]
        estimates = mark_best([row.estimate for row in rows], metric)
        header = ["Method", entries[0].get_name("metric", metric), "Difference", "W/T/L", "Detectable", "Adjusted p"]
        notes = [method, *format_legend("".join(row.label for row in rows)), *describe_conditions(entries, metric)]
        if len(entries[0].first.data["entities"]) == 1:
            notes.insert(1, "The dataset has one entity, so the intervals cover the variation between seeds only.")
        if single := [row.label for row in rows if len(row.entry.cells) == 1 and not row.entry.first.deterministic]:
            notes.insert(1, f"With one seed, the variation between seeds is not covered for {'; '.join(single)}.")
        title = f"Paired differences on {dataset}: {describe_view(entries[0], metric)}"
        body: list[Row] = [[row.label, value, *_format_comparison(row)] for row, value in zip(rows, estimates)]
        tables.append(Table(title, header, body, notes))
    return tables


def _collect_samples(entries: Sequence[Entry], metric: str) -> tuple[list[Entry], Samples | None]:
    """Keep the entries that have values per entity, and the entities on which all of them are defined."""
    values = {entry: entry.get_entity_values(metric) for entry in entries if metric in entry.first.per_entity}
    is_defined = np.isfinite(np.concatenate(list(values.values()))).all(0) if values else np.zeros(0, bool)
    if not is_defined.any():
        return [], None
    return list(values), Samples.from_values([array[:, is_defined] for array in values.values()])


def _list_estimates(intervals: Intervals, number_format: str) -> list[Estimate]:
    return [
        Estimate(mean, format=number_format, interval=None if isnan(width) else (mean - width, mean + width))
        for mean, width in zip(intervals.mean.tolist(), intervals.half_width.tolist())
    ]


def _compare_entries(entries: list[Entry], labels: dict[Entry, str], reference: str, metric: str) -> list[Difference]:
    sign, number_format = get_metric_sign(metric), get_number_format(metric)
    entries, samples = _collect_samples(entries, metric)
    names = [labels[entry] for entry in entries]
    if not samples or reference not in names or len(names) < 2:
        return []
    reference_index = names.index(reference)
    intervals = samples.estimate_differences(reference_index)
    gains = sign * (samples.entity_means - samples.entity_means[reference_index])
    masks = gains > TIE_TOLERANCE, np.abs(gains) <= TIE_TOLERANCE, gains < -TIE_TOLERANCE
    comparisons = zip(
        _list_estimates(intervals, f"+{number_format}"),
        zip(*(mask.sum(1).tolist() for mask in masks)),
        np.where(np.isnan(intervals.standard_error), None, intervals.detectable_difference),  # type: ignore[call-overload]
        np.where(np.isnan(intervals.standard_error), None, intervals.p_value),  # type: ignore[call-overload]
    )
    rows = [
        Difference(entry, append_markers(name, [entry], metric), estimate, *(() if name == reference else comparison))
        for entry, name, estimate, comparison in zip(
            entries, names, _list_estimates(samples.estimate_means(), number_format), comparisons
        )
    ]
    return sorted(rows, key=lambda row: -sign * row.estimate.mean)


def _adjust_p_values(by_dataset: dict[str, list[Difference]], is_selected: bool) -> dict[str, list[Difference]]:
    p_values = np.array([row.p_value for rows in by_dataset.values() for row in rows if row.p_value is not None])
    family_size = sum(comb(len(rows), 2) for rows in by_dataset.values()) if is_selected else 0
    adjusted = iter(adjust_hochberg(p_values, family_size).tolist())
    return {
        dataset: [row if row.p_value is None else replace(row, p_value=next(adjusted)) for row in rows]
        for dataset, rows in by_dataset.items()
    }


def _format_comparison(row: Difference) -> Row:
    if not row.difference or not row.outcomes:
        return ["reference", "", "", ""]
    outcomes = "/".join(map(str, row.outcomes))
    if row.detectable_difference is None or row.p_value is None:
        return [row.difference, outcomes, "", ""]
    detectable = Estimate(row.detectable_difference, format=row.estimate.format)
    return [row.difference, outcomes, detectable, Estimate(row.p_value, format=".3g")]
