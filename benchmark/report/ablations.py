"""Ablation charts: a metric against each setting that a sweep varied."""

from collections.abc import Iterator, Sequence
from math import nan
from typing import Any

from benchmark.ranking.entries import Entry, format_legend, format_markers, group_by
from benchmark.ranking.notes import describe_view
from benchmark.report.charts import Chart, Panel, Series, list_series_names
from benchmark.results.cells import GROUPS
from benchmark.results.identity import complete_variant


def build_ablation_charts(entries: Sequence[Entry], metric: str, groups: Sequence[str] = GROUPS[:-1]) -> list[Chart]:
    """Return one chart for each setting of `groups` that varies while all other settings are fixed."""
    entries = [entry for entry in entries if entry.get_estimate(metric) and entry.first.source == "own"]
    return [
        chart
        for group in groups
        for members in group_by(entries, lambda entry: entry.first.names[group]).values()  # noqa: B023
        if len({getattr(entry, group) for entry in members}) > 1
        for chart in _iterate_option_charts(members, metric, group)
    ]


def _iterate_option_charts(entries: list[Entry], metric: str, group: str) -> Iterator[Chart]:
    """`entries` share their option of `group`."""
    variants = {entry: complete_variant(entry.first, group) for entry in entries}
    keys = sorted({key for variant in variants.values() for key in variant})
    swept = [key for key in keys if len({str(variant.get(key)) for variant in variants.values()}) > 1]
    option = entries[0].get_name(group, entries[0].first.names[group])
    varying_groups = [name for name in GROUPS[1:-1] if name != group and len({getattr(e, name) for e in entries}) > 1]
    for key in swept:
        values = {entry: entry.first.settings[group].get(key, variants[entry].get(key)) for entry in entries}
        lines: dict[tuple[str, str], dict[str, Entry]] = {}
        for entry in sorted(entries, key=lambda entry: _get_sort_key(values[entry])):
            fixed = [f"{name}={variants[entry].get(name)}" for name in swept if name != key]
            label = ", ".join([*(getattr(entry, name) for name in varying_groups), *fixed])
            lines.setdefault((option if group == "dataset" else entry.dataset, label), {})[str(values[entry])] = entry
        if not (lines := {line: points for line, points in sorted(lines.items()) if len(points) > 1}):
            continue
        shown = [entry for points in lines.values() for entry in points.values()]
        categories = list(dict.fromkeys(map(str, sorted((values[entry] for entry in shown), key=_get_sort_key))))
        panels = [
            Panel(dataset, [_build_line(line[1], lines[line], categories, metric) for line in dataset_lines])
            for dataset, dataset_lines in group_by(lines, lambda line: line[0]).items()
        ]
        y_label = entries[0].get_name("metric", metric)
        view = (
            f"{y_label}, {entries[0].protocol} protocol" if group == "threshold" else describe_view(entries[0], metric)
        )
        title = f"Ablation of {key} in {option}: {view} {format_markers(shown, metric)}".rstrip()
        notes = ["Points are means over seeds, and bars are their standard deviations.", *format_legend(title)]
        yield Chart(title, notes, key, y_label, panels, list_series_names(panels), "line", x_categories=categories)


def _get_sort_key(value: Any) -> tuple[float, str]:
    return (value, "") if isinstance(value, int | float) else (float("inf"), str(value))


def _build_line(name: str, points: dict[str, Entry], categories: list[str], metric: str) -> Series:
    estimates = [estimate for entry in points.values() if (estimate := entry.get_estimate(metric))]
    errors = [estimate.deviation or nan for estimate in estimates]
    return Series(name, [categories.index(value) for value in points], [value.mean for value in estimates], errors)
