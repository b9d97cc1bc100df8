"use strict";

const readData = (id) => JSON.parse(document.getElementById(id).textContent);
const report = readData("report-data");

/** Create an element. String children become text nodes, so no name from the data is ever parsed as HTML. */
function createElement(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value !== null) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child));
  return element;
}

function createNote(...children) {
  return createElement("p", { class: "note" }, ...children);
}

/** Return the notes of a table or chart, and links to its files. `formats` maps a suffix to a label. */
function createFooter(item, notes, formats) {
  const links = Object.entries(formats).map(([suffix, label]) =>
    createElement("a", { href: `${item.stem}.${suffix}` }, label));
  const paragraphs = [notes[0], notes.slice(1).join(" "), item.definitions.join(" ")].filter((text) => text);
  return [...paragraphs.map((text) => createNote(text)), item.stem && createElement("p", { class: "files" }, links)];
}
