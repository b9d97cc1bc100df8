"""The report's page: one HTML file that holds its data as JSON, its scripts and Plotly, and makes no request."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader
from pydantic_core import to_json

from benchmark.metrics.registry import METRICS
from benchmark.ranking.entries import Entry, Estimate, get_metric_sign
from benchmark.ranking.tables import CHANCE_PREFIX, Table
from benchmark.report.charts import COLORS, Chart
from benchmark.report.contents import Group, Item, Section, View
from benchmark.report.exports import find_numeric_columns, make_slug
from benchmark.report.summaries import Heatmap
from benchmark.report.timeline import BIN_COUNT, Timeline

ASSET_DIRECTORY = Path(__file__).with_name("assets")
SCRIPT_NAMES = "dom.js", "tables.js", "charts.js", "entities.js", "main.js"
DEFINITIONS = {info.label: f"{info.label}: {info.definition}" for info in METRICS.values()}


def list_metric_definitions(item: Table | Chart, metric: str | None = None) -> list[str]:
    """Return the definition of `metric`, and of each metric that the item's columns or axes show."""
    if isinstance(item, Chart):
        labels = [item.x_label, item.y_label, *item.legend]
    else:
        index = item.header.index("Metric") if "Metric" in item.header else None
        labels = [*item.header, *(str(row[index]) for row in item.rows if index is not None)]
    labels += [METRICS[metric].label] if metric in METRICS else []
    return [DEFINITIONS[label] for label in dict.fromkeys(labels) if label in DEFINITIONS]


def render_page(
    views: Sequence[View],
    sections: Sequence[Section],
    metrics: Sequence[str],
    stems: dict[int, str],
    timelines: Sequence[Timeline],
    timeline_notes: Sequence[str],
) -> str:
    """Return the page. `stems` has the path, without suffix, of each item that is also a file, by `id(item)`."""
    entries = [entry for view in views for entry in view.entries]
    entry_indices = {entry: index for index, entry in enumerate(entries)}
    data = {
        "views": [_serialize_view(view, metrics) for view in views],
        "sections": [
            {
                "id": make_slug(section.title),
                "title": section.title,
                "introduction": section.introduction,
                "groups": [_serialize_group(group, views, stems, entry_indices) for group in section.groups],
            }
            for section in sections
        ],
        "cell_ids": [entry.first.id if entry.first.source == "own" else None for entry in entries],
        "timeline_notes": timeline_notes,
        "colors": COLORS,
        "chance_prefix": CHANCE_PREFIX,
        "bin_count": BIN_COUNT,
    }
    script = "\n".join((ASSET_DIRECTORY / name).read_text(encoding="utf-8") for name in SCRIPT_NAMES)
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    environment = Environment(loader=FileSystemLoader(ASSET_DIRECTORY), autoescape=True, trim_blocks=True)
    return environment.get_template("page.html").render(
        sections=data["sections"],
        scope=_describe_scope(entries),
        data=_embed_json(data),
        timelines=_embed_json(_serialize_timelines(timelines, entries)),
        script=script,
        plotly=plotly,
        script_hashes=[base64.b64encode(hashlib.sha256(code.encode()).digest()).decode() for code in (script, plotly)],
    )


def _embed_json(value: Any) -> str:
    """Without "<", no text in the JSON can close its script element."""
    return to_json(value, inf_nan_mode="null").decode().replace("<", "\\u003c")


def _describe_scope(entries: Sequence[Entry]) -> str:
    cells = [cell for entry in entries for cell in entry.cells]
    nouns = {"dataset": "dataset", "model": "model", "scoring": "scoring function", "threshold": "threshold"}
    counts = {"cell": len(cells)} | {noun: len({c.names[group] for c in cells}) for group, noun in nouns.items()}
    return " · ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items())


def _serialize_view(view: View, metrics: Sequence[str]) -> dict[str, Any]:
    first = view.entries[0]
    return {
        "label": f"{first.threshold}, {first.protocol} protocol",
        "metrics": [
            {
                "name": metric,
                "label": first.get_name("metric", metric),
                "definition": METRICS[metric].definition if metric in METRICS else "A user-defined metric.",
                "is_lower_better": get_metric_sign(metric) < 0,
            }
            for metric in view.list_metrics(metrics)
        ],
    }


def _serialize_group(
    group: Group, views: Sequence[View], stems: dict[int, str], entry_indices: dict[Entry, int]
) -> dict[str, Any]:
    return {
        "title": group.title,
        "is_open": group.is_open,
        "view": views.index(group.view) if group.view else None,
        "metric": group.metric,
        "items": [_serialize_item(item, entry_indices) | {"stem": stems.get(id(item))} for item in group.items if item],
    }


def _serialize_item(item: Item, entry_indices: dict[Entry, int]) -> dict[str, Any]:
    fields = {"type": type(item).__name__, **vars(item)}
    if isinstance(item, Table | Chart):
        fields["definitions"] = list_metric_definitions(item)
    if isinstance(item, Table):
        fields["is_numeric"] = find_numeric_columns(item)
        fields["rows"] = [[_serialize_value(value) for value in row] for row in item.rows]
    if isinstance(item, Heatmap):
        fields["entries"] = [entry_indices[entry] for entry in item.entries]
        fields["values"] = item.values.round(3).tolist()
    return fields


def _serialize_value(value: str | Estimate) -> str | tuple[str, str, int]:
    """A number becomes its text, its uncertainty's text, and 1 if it is the best, 2 if the second best, or 0."""
    return value if isinstance(value, str) else (*value.format_parts(), value.best + 2 * value.is_second)


def _serialize_timelines(timelines: Sequence[Timeline], entries: Sequence[Entry]) -> dict[str, Any]:
    """Detectors often show the same channel, so each signal is stored once and referred to by index."""
    cells = {cell.id: (index, cell.seed) for index, entry in enumerate(entries) for cell in entry.cells}
    signals = list(dict.fromkeys(signal for timeline in timelines for signal in timeline.signals.values()))
    signal_indices = {signal: index for index, signal in enumerate(signals)}
    records = [
        vars(timeline)
        | dict(zip(("entry", "seed"), cells[timeline.cell_id]))
        | {"signals": [(name, signal_indices[signal]) for name, signal in timeline.signals.items()]}
        for timeline in timelines
    ]
    return {"signals": signals, "records": records}
