// Elements are made here alone, and strings become text nodes: nothing is ever parsed as markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export const byId = (id) => document.getElementById(id);

export const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Leaves an unchanged part alone, so that text in it can be selected. */
export function show(parent, ...children) {
  const isSame = children.length === parent.childNodes.length &&
    children.every((child, i) => child.isEqualNode(parent.childNodes[i]));
  if (!isSame) parent.replaceChildren(...children);
}

/** `columns` maps each heading to its cells' class. */
export function table(columns, rows, ifEmpty) {
  if (rows.length === 0) return html("p", { class: "quiet" }, ifEmpty);
  const classes = Object.values(columns);
  const line = (tag, cells) =>
    html("tr", {}, ...cells.map((cell, i) => html(tag, { class: classes[i] }, cell)));
  return html("table", {}, html("thead", {}, line("th", Object.keys(columns))),
    html("tbody", {}, ...rows.map((cells) => line("td", cells))));
}
