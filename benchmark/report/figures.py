"""Charts as Matplotlib figures at the width of a journal column. Titles and notes belong to the caption."""

import io
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator

from benchmark.report.charts import COLORS, Chart, Panel
from benchmark.report.timeline import Timeline, compute_bin_starts

STYLE: Any = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],  # Times-like; subsetting it for a PDF is three times faster
    "font.size": 7,
    "axes.linewidth": 0.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.major.size": 2,
    "ytick.major.size": 2,
    "xtick.major.pad": 2,
    "ytick.major.pad": 2,
    "xtick.major.width": 0.5,
    "ytick.major.width": 0.5,
    "legend.frameon": False,
    "text.parse_math": False,  # a name can contain "$"
    "pdf.fonttype": 42,  # publishers reject Type 3 fonts
    "savefig.dpi": 200,
}
MARKER_SHAPES = "os^DvPX"
# All lengths are in inches. The layout is computed from them, since Matplotlib's layout engines draw each figure twice.
COLUMN_WIDTH, CHARACTER_WIDTH, LINE_HEIGHT = 3.3, 0.044, 0.125
MIN_PANEL_WIDTH, PANEL_GAP, MAX_LABEL_LENGTH = 0.8, 0.16, 44


class StyledFigure(Figure):
    """A figure that is saved with STYLE, and that a notebook displays without pyplot."""

    def savefig(self, *arguments: Any, **options: Any) -> None:  # type: ignore[override]
        with rc_context(STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            super().savefig(*arguments, **options)

    def render_file(self, file_format: str) -> bytes:
        """Return the content of a reproducible "pdf" or "png" file."""
        buffer = io.BytesIO()
        options: Any = (
            {"metadata": {"CreationDate": None}} if file_format == "pdf" else {"pil_kwargs": {"compress_level": 3}}
        )
        self.savefig(buffer, format=file_format, **options)
        return buffer.getvalue()

    def _repr_png_(self) -> bytes:
        return self.render_file("png")


@rc_context(STYLE)
def draw_chart(chart: Chart) -> StyledFigure:
    """Draw the panels in one or two columns, with the legend below them."""
    labels = [textwrap.fill(label, MAX_LABEL_LENGTH) for label in chart.y_categories]
    left, gap = (_measure_width(labels) + 0.04, PANEL_GAP) if labels else (0.5, 0.42)
    available_width = COLUMN_WIDTH - left - 0.12
    column_count = 2 if len(chart.panels) > 1 and available_width - gap >= 2 * MIN_PANEL_WIDTH else 1
    width = (available_width - gap * (column_count - 1)) / column_count
    line_count = max((label.count("\n") + 1 for label in labels), default=1)
    row_height = LINE_HEIGHT * max(line_count, 0.7 * len(chart.legend) if chart.kind == "bar" else 1.1)
    height = row_height * len(labels) + 0.05 if labels else min(width, 1.5)
    titles = [textwrap.fill(panel.title, int((width + gap) / CHARACTER_WIDTH)) for panel in chart.panels]
    top, bottom = max(title.count("\n") + bool(title) for title in titles) * LINE_HEIGHT + 0.06, 0.2
    keys = [textwrap.fill(name, 52) for name in chart.legend] if len(chart.legend) > 1 else []
    legend_columns = min(len(keys), max(1, int(COLUMN_WIDTH // (_measure_width(keys) + 0.2)))) or 1
    legend_height = -(-len(keys) // legend_columns) * LINE_HEIGHT * (1 + any("\n" in key for key in keys)) + 0.05
    row_count = -(-len(chart.panels) // column_count)
    figure_height = row_count * (top + height + bottom) + LINE_HEIGHT + legend_height
    figure = StyledFigure((COLUMN_WIDTH, figure_height))
    inches = figure.dpi_scale_trans
    for index, (panel, title) in enumerate(zip(chart.panels, titles)):
        row, column = divmod(index, column_count)
        x, y = left + column * (width + gap), figure_height - row * (top + height + bottom) - top - height
        axes = figure.add_axes((x / COLUMN_WIDTH, y / figure_height, width / COLUMN_WIDTH, height / figure_height))
        _draw_panel(axes, chart, panel, width)
        figure.text(x + width / 2, y + height + 0.03, title, ha="center", va="bottom", transform=inches)
        if column == 0:
            figure.text(0.03, y + height / 2, chart.y_label, rotation=90, va="center", transform=inches)
            for position, label in enumerate(labels):  # much faster than ticks
                axes.text(-0.04 / width, position, label, ha="right", va="center", transform=axes.get_yaxis_transform())
    figure.text(left + available_width / 2, legend_height + 0.04, chart.x_label, ha="center", transform=inches)
    if keys:
        handles = [Line2D([], [], linestyle="", **_get_series_style(chart, name)) for name in chart.legend]
        spacing = {
            "handletextpad": 0,
            "columnspacing": 0.6,
            "labelspacing": 0.2,
            "handlelength": 1.2,
            "borderpad": 0,
            "borderaxespad": 0.2,
        }
        figure.legend(handles, [f" {key}" for key in keys], loc="lower center", ncols=legend_columns, **spacing)
    return figure


def _measure_width(labels: Sequence[str]) -> float:
    """Return the width of the longest line in inches, with a margin."""
    lines, font = {line for label in labels for line in label.split("\n")}, FontProperties()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the font can lack a glyph
        points = [text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] for line in lines]
    return max(points, default=0) / 72 + 0.05


def _get_series_style(chart: Chart, name: str) -> dict[str, Any]:
    index = chart.legend.index(name)
    marker = "s" if chart.kind.endswith("bar") else MARKER_SHAPES[index % len(MARKER_SHAPES)]
    return {"color": COLORS[index % len(COLORS)], "marker": marker, "markersize": 3.6, "markeredgewidth": 0}


def _draw_panel(axes: Axes, chart: Chart, panel: Panel, width: float) -> None:
    if chart.kind.endswith("bar"):
        _draw_bars(axes, chart, panel)
    else:
        _draw_points(axes, chart, panel)
    if panel.band:
        axes.axvspan(*panel.band, color=COLORS[0], alpha=0.12, linewidth=0)
    if panel.reference is not None:
        axes.axvline(panel.reference, color="#555555", linestyle="--", linewidth=0.6)
    tick_count, steps = (2, [1, 2, 3, 4, 5, 10]) if width < 1.2 else (4, [1, 2, 5, 10])
    axes.xaxis.set_major_locator(MaxNLocator(tick_count, steps=steps, integer=chart.is_log_x, min_n_ticks=2))
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.ticklabel_format(useOffset=False)
    if chart.is_log_x:
        low, high = axes.get_xlim()
        axes.set_xlim(np.floor(low), np.ceil(high))
        axes.xaxis.set_major_formatter(
            lambda exponent, _: f"{10**exponent:.2g}" if exponent < 2 else f"{10**exponent:.0f}"
        )
    if chart.x_categories:
        count = len(chart.x_categories)
        step = 1 + int(count * _measure_width(chart.x_categories) / width)
        axes.set(xlim=(-0.4, count - 0.6), xticks=range(0, count, step), xticklabels=chart.x_categories[::step])
    if chart.y_categories:
        count = len(chart.y_categories)
        axes.set(ylim=(count - 0.4, -0.6), yticks=[])
        axes.hlines(range(count), 0, 1, "#e3e6ea", linewidth=0.4, zorder=0, transform=axes.get_yaxis_transform())


def _draw_points(axes: Axes, chart: Chart, panel: Panel) -> None:
    for series in panel.series:
        style = _get_series_style(chart, series.name)
        x, y = np.log10(series.x) if chart.is_log_x else np.array(series.x), np.array(series.y)
        axes.plot(x, y, linewidth=0.8, linestyle="-" if chart.kind == "line" else "", **style)
        if series.errors and chart.y_categories:
            axes.hlines(y, x - series.errors, x + series.errors, style["color"], linewidth=0.8)
        elif series.errors:
            axes.vlines(x, y - series.errors, y + series.errors, style["color"], linewidth=0.8)
    axes.margins(0.07)


def _draw_bars(axes: Axes, chart: Chart, panel: Panel) -> None:
    is_stacked, starts = chart.kind == "stacked_bar", np.zeros(len(chart.y_categories))
    thickness = 0.8 if is_stacked else 0.8 / len(panel.series)
    for index, series in enumerate(panel.series):
        positions = np.array(series.y) + (0 if is_stacked else (index + 0.5) * thickness - 0.4)
        axes.barh(positions, series.x, thickness, starts.copy(), color=_get_series_style(chart, series.name)["color"])
        starts += np.array(series.x) * is_stacked


@rc_context(STYLE)
def draw_timeline(timeline: Timeline) -> StyledFigure:
    """Draw one panel per signal and one for the score, two columns wide."""
    series = [*timeline.signals.items(), ("Score", timeline.score)]
    figure = StyledFigure((2 * COLUMN_WIDTH + 0.3, height := 0.75 * len(series) + 0.5))
    margins = {"left": 0.07, "right": 0.985, "bottom": 0.5 / height, "top": 1 - 0.18 / height, "hspace": 0.4}
    panels = figure.subplots(len(series), sharex=True, squeeze=False, gridspec_kw=margins)[:, 0]
    rows, score_axes = np.repeat(compute_bin_starts(timeline.row_count), 2), panels[-1]
    for axes, (name, envelope) in zip(panels, series):
        events = _draw_ranges(axes, timeline.events, (0, 1), "#f5d77a")
        color = COLORS[0] if axes is score_axes else "#333333"
        axes.plot(rows, envelope.decode_values().ravel(), color=color, linewidth=0.5)
        axes.text(0, 1.04, name, transform=axes.transAxes, va="bottom")
        axes.locator_params(axis="y", nbins=3)
    handles = {"True event": events, "Alarm": _draw_ranges(score_axes, timeline.alarms, (0.94, 0.06), "#c8372d")}
    if timeline.threshold is not None:
        handles["Threshold"] = score_axes.axhline(timeline.threshold, color="#555555", linestyle="--", linewidth=0.7)
    score_axes.set(xlim=(0, timeline.row_count), xlabel="Test row")
    figure.legend(handles.values(), handles.keys(), loc="lower center", ncols=3, borderpad=0, borderaxespad=0.2)
    return figure


def _draw_ranges(axes: Axes, ranges: list[tuple[int, int]], extent: tuple[float, float], color: str) -> Any:
    """`extent` is the bottom and the height, as fractions of the axes."""
    spans = [(start, stop - start) for start, stop in ranges]
    return axes.broken_barh(spans, extent, color=color, linewidth=0.3, transform=axes.get_xaxis_transform())
