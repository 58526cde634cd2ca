// Building blocks. Text reaches the page only as text nodes and attribute values, never as markup.

import { h } from "preact";

/**
 * el("button.quiet", {onClick}, "Text")
 * @param {string} name @param {Record<string, unknown>} attributes @param {Children[]} children
 */
export function el(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  return h(
    tag,
    { ...attributes, class: [...classes, attributes.class].filter(Boolean).join(" ") || null },
    ...children,
  );
}

/** @param {string} text @param {() => unknown} onClick */
export const press = (text, onClick, attributes = {}) => el("button", { type: "button", onClick, ...attributes }, text);

/** A button that shows its key. @param {string} text @param {string} key @param {() => unknown} onClick */
export function keyed(text, key, onClick, attributes = {}) {
  const hint = el("kbd", { "aria-hidden": true }, key);
  return el("button", { type: "button", onClick, "aria-keyshortcuts": key, ...attributes }, el("span", {}, text), hint);
}

/**
 * @param {string} label @param {Record<string, string>} options by value
 * @param {string} chosen @param {(value: string) => void} changed
 */
export function choice(label, options, chosen, changed) {
  const entries = Object.entries(options).map(([value, text]) => el("option", { value }, text));
  const onChange = (/** @type {Event} */ event) => changed(fieldOf(event).value);
  const select = el("select", { "aria-label": label, value: chosen, onChange }, entries);
  return el("label.choice", {}, el("span.muted", {}, label), select);
}

/** @param {string} label @param {boolean} checked @param {(checked: boolean) => void} changed */
export function toggle(label, checked, changed) {
  const onChange = (/** @type {Event} */ event) => changed(fieldOf(event).checked);
  return el("label.choice", {}, el("input", { type: "checkbox", checked, onChange }), label);
}

/** @param {Event} event */
export const fieldOf = (event) => /** @type {HTMLInputElement} */ (event.target);

/** @param {string} title @param {Children} about @param {Children[]} body */
export function section(title, about, ...body) {
  return el("section", {}, el("h2.minor", {}, title), about && el("p.muted", {}, about), body);
}

/** @param {Children[]} words */
export const nothing = (...words) => el("p.empty", {}, ...words);

/** What may be wider than the window. @param {string} label @param {Children} content */
export const scrolling = (label, content) =>
  el("div.scrolls", { tabIndex: 0, role: "group", "aria-label": label }, content);

/** The columns after the first `textColumns` hold figures. @param {string[]} header @param {Children[][]} rows */
export function table(header, rows, textColumns = 1) {
  /** @param {string} tag @param {Children[]} row */
  const line = (tag, row) =>
    el(
      "tr",
      {},
      row.map((cell, column) => el(column < textColumns ? tag : `${tag}.figure`, {}, cell)),
    );
  const body = el(
    "tbody",
    {},
    rows.map((row) => line("td", row)),
  );
  return scrolling(header.join(", "), el("table", {}, el("thead", {}, line("th", header)), body));
}

/** Colours of successive positions are a golden angle apart. @param {number} position */
export const hue = (position) => `oklch(0.68 0.14 ${(position * 137.508 + 200) % 360})`;
