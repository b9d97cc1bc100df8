"""The report's charts as data. The page draws them with Plotly, and `figures` draws them with Matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isfinite, nan
from typing import Literal

import numpy as np

from benchmark.ranking.differences import Differences
from benchmark.ranking.entries import IS_PUBLISHED, Entry, append_markers, format_legend, group_by
from benchmark.ranking.notes import describe_view
from benchmark.ranking.tables import Ranking

COLORS = "#1f5fa8", "#d1600f", "#1b8a6b", "#b5367c", "#6a4fb3", "#3aa6d0", "#b58900", "#8a939d", "#8c564b", "#222222"
MAX_RANK_ROWS, MAX_DIFFERENCE_ROWS = 30, 20


@dataclass(frozen=True)
class Series:
    name: str
    x: Sequence[float]
    y: Sequence[float]
    errors: list[float] | None = None  # half-widths along the value axis; NaN for none


@dataclass(frozen=True)
class Panel:
    title: str
    series: list[Series]
    reference: float | None = None  # the x of a dashed line
    band: tuple[float, float] | None = None  # the x range of a shaded band


@dataclass(frozen=True)
class Chart:
    """With `y_categories` each y is an index into them and x is the value axis; `x_categories` is the reverse."""

    title: str
    notes: list[str]
    x_label: str
    y_label: str
    panels: list[Panel]
    legend: list[str]  # the series names; the index of a name selects its colour and marker
    kind: Literal["point", "line", "bar", "stacked_bar"] = "point"
    x_categories: list[str] = field(default_factory=list)
    y_categories: list[str] = field(default_factory=list)
    is_log_x: bool = False


def list_series_names(panels: Sequence[Panel]) -> list[str]:
    return list(dict.fromkeys(series.name for panel in panels for series in panel.series))


def _describe_truncation(shown_count: int, method_count: int) -> list[str]:
    return [f"The best {shown_count} of {method_count} methods are shown."] if shown_count < method_count else []


def build_rank_chart(ranking: Ranking) -> Chart | None:
    """Return a critical-difference diagram. Its band is derived from the tests, so the two cannot disagree."""
    comparison = ranking.comparison
    if comparison is None or comparison.p_value is None:
        return None
    order = np.argsort(comparison.mean_ranks, kind="stable")[:MAX_RANK_ROWS]
    ranks, is_worse = comparison.mean_ranks[order], comparison.is_worse[order]
    series = [
        Series(name, ranks[mask].tolist(), np.flatnonzero(mask).tolist())
        for name, mask in (("not shown to be worse than the best", ~is_worse), ("significantly worse", is_worse))
        if mask.any()
    ]
    leading = ranks[~is_worse].tolist()
    panels = [Panel("", series, band=(leading[0], leading[-1]) if len(leading) > 1 else None)]
    labels = [ranking.methods[index] for index in order]
    notes = [
        "The band spans the mean ranks that are not shown to be worse than the best.",
        *_describe_truncation(len(labels), len(ranking.methods)),
        ranking.table.notes[0],
        *format_legend("".join(labels)),
    ]
    x_label = "Mean rank (1 is best)"
    return Chart(ranking.table.title, notes, x_label, "", panels, list_series_names(panels), y_categories=labels)


def build_difference_chart(differences: Differences) -> Chart:
    """Return a forest plot, with one panel per dataset, of the detectors with the best mean rank."""
    pairs = [
        (row.label, rank / len(rows))
        for rows in differences.by_dataset.values()
        for rank, row in enumerate(rows)
        if row.difference
    ]
    ranks = {label: np.mean([rank for _, rank in group]) for label, group in group_by(pairs, lambda p: p[0]).items()}
    labels = sorted(ranks, key=ranks.__getitem__)[:MAX_DIFFERENCE_ROWS]
    panels = []
    for dataset, rows in differences.by_dataset.items():
        shown = {row.label: row.difference for row in rows if row.difference and row.label in labels}
        errors = [value.interval[1] - value.mean if value.interval else nan for value in shown.values()]
        series = Series("", [value.mean for value in shown.values()], [labels.index(label) for label in shown], errors)
        panels.append(Panel(dataset, [series], reference=0))
    entry = next(iter(differences.by_dataset.values()))[0].entry
    notes = [
        f"Each method minus {differences.reference}, with its 95% bootstrap interval over entities and seeds.",
        *_describe_truncation(len(labels), len(ranks)),
        *format_legend("".join(labels)),
    ]
    title = f"Paired differences: {describe_view(entry, differences.metric)}"
    x_label = f"Difference in {entry.get_name('metric', differences.metric)}"
    return Chart(title, notes, x_label, "", panels, [""], y_categories=labels)


def build_scoring_chart(entries: Sequence[Entry], metric: str) -> Chart | None:
    """Return each model's value under each scoring function, with one panel per dataset."""
    if not (entries := [entry for entry in entries if entry.get_estimate(metric)]):
        return None
    models = list(dict.fromkeys(entry.model for entry in entries))
    names = {
        scoring: append_markers(scoring, members, metric).removesuffix(IS_PUBLISHED).rstrip()
        for scoring, members in group_by(entries, lambda entry: entry.scoring).items()
    }
    published_models = {entry.model for entry in entries if IS_PUBLISHED in entry.markers}
    labels = [f"{model} {IS_PUBLISHED}" if model in published_models else model for model in models]
    panels = [
        Panel(
            dataset,
            [
                Series(names[scoring], [e.get_mean(metric) for e in group], [models.index(e.model) for e in group])
                for scoring, group in group_by(members, lambda entry: entry.scoring).items()
            ],
            reference=members[0].first.chance.get("always_on", {}).get(metric),
        )
        for dataset, members in group_by(entries, lambda entry: entry.dataset).items()
    ]
    notes = ["The dashed line is an alarm that is always on."] * any(panel.reference is not None for panel in panels)
    notes += format_legend("".join([*names.values(), *labels]))
    title, x_label = (
        f"Scoring function against model: {describe_view(entries[0], metric)}",
        entries[0].get_name("metric", metric),
    )
    return Chart(title, notes, x_label, "", panels, list(names.values()), y_categories=labels)


def build_scatter_chart(title: str, entries: Sequence[Entry], x_metric: str, y_metric: str) -> Chart | None:
    """Return one point per entry that has both metrics, with one panel per dataset."""
    if not (entries := [entry for entry in entries if isfinite(entry.get_mean(x_metric) + entry.get_mean(y_metric))]):
        return None
    names = {
        model: append_markers(model, members, y_metric)
        for model, members in group_by(entries, lambda entry: entry.model).items()
    }
    is_log_x = x_metric == "fit_s"
    min_x = 1e-3 if is_log_x else -np.inf
    panels = [
        Panel(
            dataset,
            [Series(names[e.model], [max(e.get_mean(x_metric), min_x)], [e.get_mean(y_metric)]) for e in members],
        )
        for dataset, members in group_by(entries, lambda entry: entry.dataset).items()
    ]
    x_label, y_label = (entries[0].get_name("metric", metric) for metric in (x_metric, y_metric))
    legend = list(names.values())
    return Chart(title, format_legend("".join(legend)), x_label, y_label, panels, legend, is_log_x=is_log_x)


def build_bar_chart(
    title: str, x_label: str, rows: dict[str, list[float]], names: Sequence[str], is_stacked: bool
) -> Chart:
    """Return one bar per row and name. Each of `rows` has one value per name."""
    series = [Series(name, list(values), list(range(len(rows)))) for name, values in zip(names, zip(*rows.values()))]
    kind: Literal["bar", "stacked_bar"] = "stacked_bar" if is_stacked else "bar"
    return Chart(
        title, format_legend(title), x_label, "", [Panel("", series)], list(names), kind, y_categories=list(rows)
    )
