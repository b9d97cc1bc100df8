// The heatmap of method by entity, and the timeline that it leads to.

const DETECTOR_COLORS = ["#1f5fa8", "#d1600f"];
const EVENT_COLOR = "#fbe9b4";
const HEATMAP_COLORS = [[0, "#f4f8fd"], [0.35, "#a9cdee"], [0.7, "#4a8fd0"], [1, "#123f78"]];
let timelineData;

function findTimeline(entry, entity) {
  if (!timelineData) {
    const { signals, records } = readData("timeline-data");
    timelineData = { signals, records: new Map(records.map((record) => [`${record.entry} ${record.entity}`, record])) };
  }
  return timelineData.records.get(`${entry} ${entity}`);
}

/** Decode an Envelope of timeline.py into a line through each bin's minimum and maximum. */
function decodeEnvelope({ offset, data }, rowCount) {
  const halves = new Uint16Array(Uint8Array.from(atob(data), (character) => character.charCodeAt(0)).buffer);
  const values = new Float32Array(Uint32Array.from(halves, (half) => half << 16).buffer);
  const binCount = values.length / 2;
  return {
    x: Array.from(values, (_, index) => Math.floor((index >> 1) * rowCount / binCount)),
    y: Array.from(values, (value) => value + offset),
  };
}

/** Return a trace that fills each [start, stop) range from `bottom` to `top`. One trace is faster than many shapes. */
function createRangeTrace(ranges, bottom, top, color, yaxis) {
  return {
    x: ranges.flatMap(([start, stop]) => [start, start, stop, stop, start, null]),
    y: ranges.flatMap(() => [bottom, top, top, bottom, bottom, null]),
    mode: "lines", fill: "toself", fillcolor: color, line: { color, width: 1 }, hoverinfo: "skip", yaxis,
  };
}

/** `detectors` holds one or two { label, timeline }. The second score has its own axis, on the right. */
function drawTimeline(element, detectors, isLogarithmic) {
  const { row_count: rowCount, events } = detectors[0].timeline;
  const signals = [...new Map(detectors.flatMap(({ timeline }) => timeline.signals))];
  const [signalHeight, scoreHeight, alarmHeight, gap] = [64, 170, 12 * detectors.length, 22];
  const height = signals.length * (signalHeight + gap) + scoreHeight + alarmHeight + gap + 6;
  const getDomain = (top, size) => [Math.max(0, 1 - (top + size) / height), 1 - top / height];
  const valueAxis = { ...AXIS, showgrid: false, nticks: 4, tickfont: { size: 10 }, exponentformat: "SI" };
  const hiddenAxis = { visible: false, range: [0, 1], fixedrange: true };
  const layout = {
    xaxis: { ...AXIS, range: [0, rowCount], anchor: "free", position: 0, title: { text: "Test row", standoff: 4 } },
    yaxis: hiddenAxis,
    yaxis2: { ...hiddenAxis, domain: getDomain(height - alarmHeight, alarmHeight) },
    plot_bgcolor: "#0000", annotations: [], shapes: [], uirevision: detectors[0].timeline.entity,
  };
  const traces = [createRangeTrace(events, 0, 1, EVENT_COLOR, "y")];
  const addTitle = (text, top) => layout.annotations.push({
    text: escapeLabel(text), xref: "paper", yref: "paper", x: 0, y: 1 - top / height, yanchor: "bottom", showarrow: false,
  });
  const addLine = (envelope, name, color, axisNumber) => traces.push({
    ...decodeEnvelope(envelope, rowCount), name: escapeLabel(name), mode: "lines", line: { color, width: 1 },
    yaxis: `y${axisNumber}`, hovertemplate: "row %{x}: %{y:.3g}",
  });
  signals.forEach(([name, signalIndex], index) => {
    const top = gap + index * (signalHeight + gap);
    layout[`yaxis${index + 5}`] = { ...valueAxis, domain: getDomain(top, signalHeight), fixedrange: true };
    addTitle(name, top);
    addLine(timelineData.signals[signalIndex], name, "#39434f", index + 5);
  });
  const scoreTop = gap + signals.length * (signalHeight + gap);
  addTitle("Score", scoreTop);
  detectors.forEach(({ label, timeline }, index) => {
    const [color, axisNumber, share] = [DETECTOR_COLORS[index], index + 3, 1 / detectors.length];
    layout[`yaxis${axisNumber}`] = {
      ...valueAxis, color, type: isLogarithmic ? "log" : "linear", uirevision: `${label} ${isLogarithmic}`,
      ...(index ? { overlaying: "y3", side: "right", tickmode: "auto" } : { domain: getDomain(scoreTop, scoreHeight) }),
    };
    addLine(timeline.score, label, color, axisNumber);
    if (timeline.threshold !== null) {
      traces.push({
        x: [0, rowCount], y: [timeline.threshold, timeline.threshold], name: "threshold", mode: "lines",
        line: { ...DASHED_LINE, color }, yaxis: `y${axisNumber}`, hoverinfo: "y+name",
      });
    }
    traces.push(createRangeTrace(timeline.alarms, 1 - (index + 0.8) * share, 1 - index * share, color, "y2"));
  });
  element.style.height = `${height + 80}px`;
  return drawPlot(element, traces, { ...layout, height: height + 80 });
}

/** Scale the visible rows by `scale` about their center, and move them by `shift` times their width. */
function moveTimeline(element, scale, shift) {
  const [start, stop] = element.layout.xaxis.range;
  const [center, halfWidth] = [(start + stop) / 2 + shift * (stop - start), scale * (stop - start) / 2];
  Plotly.relayout(element, { "xaxis.range": [center - halfWidth, center + halfWidth] });
}

function describeTimeline({ label, timeline }) {
  const channels = timeline.signals.map(([name]) => name).join(", ");
  const detail = timeline.are_signals_ranked ? `top channels during its alarms: ${channels}` : "no channel ranking";
  return `${label}, seed ${timeline.seed}; ${detail}. `;
}

function describeMissingTimeline({ label, entry }, entity) {
  const cellId = report.cell_ids[entry];
  if (!cellId) return createNote(`${label} is a published baseline, whose scores are not stored. Run it to see them.`);
  const argument = /^[\w.-]+$/.test(entity) ? entity : `'${entity.replaceAll("'", "'\\''")}'`;
  return createNote(`This page has no timeline of ${label} on ${entity}. To add it, run `,
    createElement("code", {}, `benchmark report timeline=${cellId} entity=${argument}`),
    " with your results_dir, and build the report again. ", report.timeline_notes.join(" "));
}

function drawHeatmap(element, heatmap, available, selectSquare) {
  const { labels, entities, values } = heatmap;
  const metric = getMetric();
  element.style.height = `${labels.length * 22 + 110}px`;
  element.style.minWidth = `${Math.min(entities.length, 60) * 14 + 240}px`;
  element.style.maxWidth = `${entities.length * 70 + 420}px`;
  const hovertext = values.map((row, y) => row.map((value, x) =>
    `${escapeLabel(labels[y])}<br>${escapeLabel(`${entities[x]}: ${metric.label} ${value ?? "undefined"}`)}`));
  const squares = {
    type: "heatmap", z: values, hovertext, hoverinfo: "text", xgap: 1, ygap: 1,
    colorscale: HEATMAP_COLORS, reversescale: metric.is_lower_better,
    colorbar: { thickness: 10, outlinewidth: 0, lenmode: "pixels", len: Math.min(labels.length * 22 + 30, 220), y: 1, yanchor: "top" },
  };
  const dots = {
    x: available.map(([, x]) => x), y: available.map(([y]) => y), mode: "markers", hoverinfo: "skip",
    marker: { size: 5, color: "#fff", line: { color: "#1b2430", width: 1 } },
  };
  const fixed = { showgrid: false, showline: false, fixedrange: true };
  drawPlot(element, [squares, dots], {
    xaxis: { ...createCategoryAxis(entities, 24), ...fixed, range: [-0.5, entities.length - 0.5], tickfont: { size: 10 } },
    yaxis: { ...createCategoryAxis(labels), ...fixed, range: [labels.length - 0.5, -0.5] },
  }).then(() => element.on?.("plotly_click", ({ points: [point] }) => selectSquare(point.y, point.x)));
}

function createHeatmap(heatmap) {
  const { labels, entities, entries } = heatmap;
  const available = entries.flatMap((entry, y) => entities.flatMap((entity, x) => findTimeline(entry, entity) ? [[y, x]] : []));
  const createSelect = (name) => createElement("select", { name, change: showTimeline });
  const [entitySelect, methodSelect, overlaySelect] = ["entity", "method", "overlay"].map(createSelect);
  const logCheckbox = createElement("input", { type: "checkbox", change: showTimeline });
  const [map, description] = [createElement("div", { class: "heatmap" }), createElement("div", { "aria-live": "polite" })];
  const keyMoves = { "+": [0.5, 0], "=": [0.5, 0], "-": [2, 0], ArrowLeft: [1, -0.25], ArrowRight: [1, 0.25] };
  const plot = createElement("div", {
    class: "timeline", tabindex: 0, role: "group", "aria-label": "Timeline. Plus and minus zoom; the arrow keys pan.",
    keydown: (event) => {
      if (!keyMoves[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      moveTimeline(plot, ...keyMoves[event.key]);
    },
  });
  entitySelect.append(...entities.map((entity, index) => new Option(entity, index)));
  methodSelect.append(...labels.map((label, index) => new Option(label, index)));
  overlaySelect.append(new Option("None", ""), ...labels.map((label, index) => new Option(label, index)));

  function showTimeline() {
    const entity = entities[entitySelect.value];
    const detectors = [...new Set([methodSelect.value, overlaySelect.value])].filter((index) => index !== "")
      .map((index) => ({ label: labels[index], entry: entries[index], timeline: findTimeline(entries[index], entity) }));
    const shown = detectors.filter(({ timeline }) => timeline);
    const keys = shown.map(({ label }, index) => ({ label, color: DETECTOR_COLORS[index], glyph: "━" }));
    description.replaceChildren(
      ...shown.length ? [
        createLegend([...keys, { label: "True event", color: EVENT_COLOR, glyph: "■" }]),
        createNote(shown.map(describeTimeline), "A dashed line is a threshold, and the strips below the score are alarms. ",
          "Drag to zoom and double-click to reset, or focus the plot and press +, −, ← or →.",
          shown[0].timeline.row_count > report.bin_count && ` Lines show the minimum and maximum in each of ${report.bin_count} bins.`),
      ] : [],
      ...detectors.filter(({ timeline }) => !timeline).map((detector) => describeMissingTimeline(detector, entity)));
    plot.hidden = !shown.length;
    if (shown.length) drawTimeline(plot, shown, logCheckbox.checked);
  }

  function selectSquare(y, x) {
    methodSelect.value = y;
    entitySelect.value = x;
    showTimeline();
  }

  drawHeatmap(map, heatmap, available, (y, x) => {
    selectSquare(y, x);
    description.scrollIntoView({ block: "nearest", behavior: "smooth" });
  });
  selectSquare(...available[0] ?? [0, 0]);
  return createElement("figure", {},
    createElement("div", { class: "scroll" }, map),
    createNote(`Means over seeds, the best method first. Darker is better. A dot marks a square with a timeline. ${heatmap.notes.join(" ")}`),
    createElement("h3", {}, "Timeline"),
    createElement("div", { class: "controls" },
      createElement("label", {}, "Entity", entitySelect),
      createElement("label", {}, "Method", methodSelect),
      createElement("label", {}, "Overlay", overlaySelect),
      createElement("label", {}, logCheckbox, "Logarithmic score")),
    plot, description);
}
