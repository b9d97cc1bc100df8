// A table's value is a string, or [mean, uncertainty, rank] with rank 1 for the best and 2 for the second best.

/** `padding` is the length of the column's longest uncertainty. It keeps the means aligned. */
function createValue(value, isNumeric, padding) {
  const attributes = { class: isNumeric && "number" };
  if (typeof value === "string") return createElement("td", attributes, value);
  const [mean, uncertainty, rank] = value;
  const number = rank ? createElement(rank === 1 ? "b" : "u", {}, mean) : mean;
  const style = `min-width: ${0.88 * padding + 1}ch`;
  return createElement("td", attributes, number, padding && createElement("small", { style }, uncertainty && ` ${uncertainty}`));
}

const isChanceRow = (row) => String(row[0]).startsWith(report.chance_prefix);

/** Order rows by one column. In both directions, text follows numbers, and chance rows come last. */
function compareRows(first, second, column, direction) {
  const [left, right] = [first[column], second[column]];
  const precedence = isChanceRow(first) - isChanceRow(second) || Array.isArray(right) - Array.isArray(left);
  if (precedence) return precedence;
  if (Array.isArray(left)) return direction * (parseFloat(left[0]) - parseFloat(right[0]));
  return direction * left.localeCompare(right, "en", { numeric: true });
}

/** Hide the rows under `root` that lack any word of the filter. */
function filterRows(root) {
  const words = document.getElementById("filter").value.toLowerCase().split(/\s+/);
  for (const row of root.querySelectorAll("tbody tr:not(.chance)")) {
    const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
}

function createTable(table, group) {
  const paddings = table.header.map((_, column) =>
    table.rows.reduce((length, row) => Math.max(length, Array.isArray(row[column]) && row[column][1].length), 0));
  const elements = new Map(table.rows.map((row) => {
    const className = isChanceRow(row) ? "chance" : row.at(-1) === "outside" && "outside";
    const values = row.map((value, column) => createValue(value, table.is_numeric[column], paddings[column]));
    return [row, createElement("tr", { class: className }, values)];
  }));
  const body = createElement("tbody", {}, [...elements.values()]);
  const headers = table.header.map((name, column) => {
    const button = createElement("button", { click: () => sortRows(column) }, name);
    return createElement("th", { scope: "col", class: table.is_numeric[column] && "number" }, button);
  });

  function sortRows(column) {
    const current = headers[column].ariaSort;
    const isAscending = current ? current === "descending" : !table.is_numeric[column];
    for (const header of headers) header.ariaSort = null;
    headers[column].ariaSort = isAscending ? "ascending" : "descending";
    const sorted = table.rows.toSorted((first, second) => compareRows(first, second, column, isAscending ? 1 : -1));
    body.append(...sorted.map((row) => elements.get(row)));
  }

  const head = createElement("thead", {}, createElement("tr", {}, headers));
  return createElement("figure", { class: "table" },
    table.title !== group.title && createElement("figcaption", {}, table.title),
    createElement("div", { class: "scroll" }, createElement("table", { "aria-label": table.title }, head, body)),
    createFooter(table, table.notes, { csv: "CSV", md: "Markdown", tex: "LaTeX" }));
}
