// Text reaches the page only as text nodes and attribute values, never as markup.

const byId = (id) => document.getElementById(id);

/** el("button.quiet", {onclick}, "Text"). Attributes and children that are null or false are left out. */
function el(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const drawn = ["svg", "g", "line", "path", "circle", "text", "title"].includes(tag);
  const node = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  node.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (key === "style") Object.assign(node.style, value);
    else if (value !== null && value !== undefined && value !== false) node.setAttribute(key, value === true ? "" : value);
  }
  return fill(node, ...children);
}

function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child !== null && child !== undefined && child !== false));
  return node;
}

/** Redraw, and give the focus back to whatever has the same data-key, or else to the fallback. */
function keepingFocus(draw, fallback) {
  const before = document.activeElement;
  draw();
  if (before === document.body || before.isConnected) return;
  const again = [...document.querySelectorAll("[data-key]")].find((node) => node.dataset.key === before.dataset.key);
  (again ?? fallback)?.focus({ preventScroll: true });
}

function choice(label, options, chosen, changed) {
  const entries = Object.entries(options).map(([value, text]) => el("option", { value, selected: value === String(chosen) }, text));
  const select = el("select", { "data-key": label, "aria-label": label, onchange: (event) => changed(event.target.value) }, entries);
  return el("label.choice", {}, el("span.muted", {}, label), select);
}

/** A field and its button, which hands on what was typed. */
function ask(label, button, attributes, submitted) {
  const input = el("input", { type: "text", "aria-label": label, "data-key": label, autocomplete: "off", maxlength: 200, ...attributes });
  const onsubmit = (event) => {
    event.preventDefault();
    if (input.value.trim()) submitted(input.value.trim());
  };
  return el("form.ask", { onsubmit }, input, button && el("button", { "data-key": `${label} button` }, button));
}

const press = (text, onclick, style = "") => el(`button${style}`, { type: "button", onclick, "data-key": text }, text);
const section = (title, about, ...body) => el("section", {}, el("h3", {}, title), about && el("p.muted", {}, about), body);

function table(header, rows, textColumns = 1) {
  const cells = (tag, row) => el("tr", {}, row.map((cell, column) => el(tag + (column < textColumns ? "" : ".figure"), {}, cell)));
  return el("div.scrolls", {}, el("table", {}, el("thead", {}, cells("th", header)), el("tbody", {}, rows.map((row) => cells("td", row)))));
}

const number = (value) => value.toLocaleString("en");
const counted = (value, noun, plural = `${noun}s`) => `${number(value)} ${value === 1 ? noun : plural}`;
const sum = (values) => values.reduce((total, value) => total + value, 0);
const sentence = (text) => (text.startsWith("fac ") ? text : text[0].toUpperCase() + text.slice(1)) + ".";
const hue = (position) => `oklch(0.68 0.14 ${(position * 137.508 + 200) % 360})`;
