// Making elements. A child that is a string becomes text and never markup, which is what keeps names harmless.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== null && value !== undefined) element.setAttribute(name, value);
  }
  return refill(element, children);
}

/** Children may be nested in arrays. Those that are null, undefined or false are left out. */
function refill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);
const byId = id => document.getElementById(id);

/** A row of keys, each a name and a small drawing. */
function keys(entries) {
  const key = ([name, mark]) => html("span", {}, svg("svg", {width: 20, height: 10}, mark), name);
  return html("div", {class: "keys"}, entries.filter(Boolean).map(key));
}

const lineKey = (style, colour) =>
  svg("path", {class: `line ${style}`, d: "M1,5H19", style: colour && `color:${colour}`});
const dotKey = style => svg("circle", {class: `dot ${style}`, cx: 10, cy: 5, r: 3.5});
