const main = document.querySelector("main");
const [metricSelect, viewSelect, filterInput] = ["metric", "view", "filter"].map((id) => document.getElementById(id));

const getMetric = () => report.views[viewSelect.value].metrics.find(({ name }) => name === metricSelect.value);

function createHeadlines({ items }) {
  return createElement("div", { class: "headlines" }, items.map(({ label, value, detail, status }) =>
    createElement("div", { class: `headline ${status}` },
      createElement("span", {}, label), createElement("strong", {}, value), createNote(detail))));
}

const ITEM_FACTORIES = { Table: createTable, Chart: createChart, Heatmap: createHeatmap, Headlines: createHeadlines };

/** A closed group's items are created when it is first opened. */
function createGroup(group) {
  const createItems = () => group.items.map((item) => ITEM_FACTORIES[item.type](item, group));
  if (!group.title) return createElement("div", {}, createItems());
  const items = createElement("div", { class: "items" });
  const fillItems = () => {
    if (!details.open || items.children.length) return;
    items.append(...createItems());
    filterRows(items);
  };
  const details = createElement("details", { open: group.is_open, toggle: fillItems },
    createElement("summary", {}, group.title), items);
  fillItems();
  return details;
}

function showSection() {
  const section = report.sections.find(({ id }) => `#${id}` === location.hash) ?? report.sections[0];
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${section.id}` ? "page" : null;
  document.querySelector("nav [aria-current]").scrollIntoView({ block: "nearest", inline: "nearest" });
  const metric = getMetric();
  document.getElementById("definition").replaceChildren(createElement("b", {}, `${metric.label}: `),
    `${metric.definition} ${metric.is_lower_better ? "Lower" : "Higher"} is better.`);
  const groups = section.groups.filter((group) =>
    [null, Number(viewSelect.value)].includes(group.view) && [null, metric.name].includes(group.metric));
  for (const plot of main.querySelectorAll(".js-plotly-plot")) Plotly.purge(plot);
  main.replaceChildren(
    createElement("h2", {}, section.title),
    createElement("p", {}, groups.length ? section.introduction : "This section is empty for this metric and threshold."),
    ...groups.map(createGroup));
}

/** List the view's metrics, and keep the selected one if the view has it. */
function showView() {
  const selected = metricSelect.value;
  metricSelect.replaceChildren(...report.views[viewSelect.value].metrics.map(({ name, label }) =>
    new Option(label, name, false, name === selected)));
  showSection();
}

viewSelect.append(...report.views.map(({ label }, index) => new Option(label, index)));
viewSelect.addEventListener("change", showView);
metricSelect.addEventListener("change", showSection);
filterInput.addEventListener("input", () => filterRows(main));
addEventListener("hashchange", showSection);
showView();
requestAnimationFrame(() => setTimeout(() => performance.mark("tables painted")));
