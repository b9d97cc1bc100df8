const MARKERS = [
  ["circle", "●"], ["square", "■"], ["triangle-up", "▲"], ["diamond", "◆"], ["triangle-down", "▼"], ["cross", "✚"],
  ["x", "✖"],
];
const AXIS = { automargin: true, zeroline: false, gridcolor: "#edf0f3", linecolor: "#b8c1cc" };
const DASHED_LINE = { color: "#39434f", width: 1.2, dash: "dash" };

/** Plotly interprets a subset of HTML in every label. */
const escapeLabel = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** Resolves once Plotly has run. It is evaluated after the first paint, so that it does not delay the tables. */
const plotlyReady = (async () => {
  await new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  document.head.append(createElement("script", {}, document.getElementById("plotly-source").textContent));
})();

async function drawPlot(element, traces, layout) {
  await plotlyReady;
  if (!element.isConnected) return;
  const defaults = {
    font: { family: "system-ui, sans-serif", size: 12, color: "#1b2430" },
    margin: { l: 8, r: 14, t: 28, b: 8 },
    showlegend: false,
    hovermode: "closest",
  };
  const config = {
    responsive: true,
    displaylogo: false,
    modeBarButtons: [["zoomIn2d", "zoomOut2d", "pan2d", "zoom2d", "resetScale2d", "toImage"]],
    toImageButtonOptions: { format: "svg" },
  };
  await Plotly.react(element, traces, { ...defaults, ...layout }, config);
}

/** Return an axis with one labelled tick per index. Labels are shortened to `maxLength`; hovering shows them whole. */
function createCategoryAxis(labels, maxLength = innerWidth < 640 ? 24 : 48) {
  const shorten = (text) => text.length > maxLength
    ? `${text.slice(0, maxLength / 2)}…${text.slice(1 - maxLength / 2)}` : text;
  return { ...AXIS, tickvals: [...labels.keys()], ticktext: labels.map((label) => escapeLabel(shorten(label))) };
}

function getSeriesStyle(chart, name) {
  const index = chart.legend.indexOf(name);
  const [symbol, glyph] = MARKERS[chart.kind.endsWith("bar") ? 1 : index % MARKERS.length];
  return { color: report.colors[index % report.colors.length], symbol, glyph };
}

function createTrace(chart, series) {
  const { color, symbol } = getSeriesStyle(chart, series.name);
  const formatValue = (value, categories) => categories[value] ?? Number(value.toPrecision(3));
  const hovertext = series.x.map((x, index) => escapeLabel(
    [series.name, formatValue(series.y[index], chart.y_categories), formatValue(x, chart.x_categories)]
      .filter((part) => part !== "").join(" · ")));
  const trace = { x: series.x, y: series.y, hovertext, hoverinfo: "text" };
  if (chart.kind.endsWith("bar")) return { ...trace, type: "bar", orientation: "h", marker: { color } };
  const errors = { array: series.errors ?? [], visible: Boolean(series.errors), color, thickness: 1.5, width: 0 };
  return {
    ...trace,
    mode: chart.kind === "line" ? "lines+markers" : "markers",
    marker: { color, symbol, size: 8 },
    line: { color },
    [chart.y_categories.length ? "error_x" : "error_y"]: errors,
  };
}

function createPanel(chart, panel) {
  const rowCount = chart.y_categories.length;
  const height = rowCount ? 80 + rowCount * (chart.kind === "bar" ? 48 : 24) : 300;
  const fullHeight = { yref: "paper", y0: 0, y1: 1, layer: "below" };
  const shapes = [];
  if (panel.band) {
    const [x0, x1] = panel.band;
    shapes.push({ ...fullHeight, type: "rect", x0, x1, fillcolor: "#1f5fa81f", line: { width: 0 } });
  }
  const traces = panel.series.map((series) => createTrace(chart, series));
  if (panel.reference !== null) {
    // An invisible point keeps the line off the edge of the axis.
    traces.push({ x: [panel.reference], y: [0], mode: "markers", opacity: 0, hoverinfo: "skip" });
    shapes.push({ ...fullHeight, type: "line", x0: panel.reference, x1: panel.reference, line: DASHED_LINE });
  }
  const element = createElement("div", { style: `height: ${height}px`, "aria-label": `${chart.title} ${panel.title}` });
  drawPlot(element, traces, {
    title: { text: escapeLabel(panel.title), font: { size: 13, weight: 600 }, xref: "paper" },
    xaxis: {
      ...(chart.x_categories.length ? createCategoryAxis(chart.x_categories) : { ...AXIS, tickangle: 0, nticks: innerWidth < 640 ? 3 : 5 }),
      ...(chart.is_log_x && { type: "log", minorloglabels: "complete" }),
      title: { text: escapeLabel(chart.x_label), font: { size: 12 }, standoff: 6 },
    },
    yaxis: rowCount
      ? { ...createCategoryAxis(chart.y_categories), range: [rowCount - 0.4, -0.6], fixedrange: true }
      : { ...AXIS, title: { text: escapeLabel(chart.y_label), font: { size: 12 }, standoff: 6 } },
    barmode: chart.kind === "bar" ? "group" : "stack",
    dragmode: false,
    shapes,
  });
  return element;
}

/** `keys` holds { label, color, glyph }. */
function createLegend(keys) {
  return createElement("p", { class: "legend" }, keys.map(({ label, color, glyph }) =>
    createElement("span", {}, createElement("i", { style: `color: ${color}`, "aria-hidden": "true" }, glyph), label)));
}

function createChart(chart, group) {
  const tableNotes = group.items.flatMap((item) => item.type === "Table" ? item.notes : []);
  const keys = chart.legend.filter((label) => label).map((label) => ({ label, ...getSeriesStyle(chart, label) }));
  return createElement("figure", { class: "chart" },
    createElement("div", { class: "panels" }, chart.panels.map((panel) => createPanel(chart, panel))),
    createLegend(keys),
    createFooter(chart, chart.notes.filter((note) => !tableNotes.includes(note)), { pdf: "PDF", png: "PNG", tex: "LaTeX" }));
}
