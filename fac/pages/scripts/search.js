// One search, of categories' names and of images' ids and paths, for the cards and the map alike.

import { images, rowsWhere, run } from "fac/data.js";
import { el, fieldOf } from "fac/dom.js";
import { folded } from "fac/text.js";
import { adjust, view } from "fac/view.js";

/** By row, its id and its path, each after a slash and before a line break. @type {WeakMap<string[], string[]>} */
const searchedTexts = new WeakMap();

export function searchBox() {
  const label = "Search names and files";
  const onInput = (/** @type {Event} */ event) => adjust({ search: fieldOf(event).value });
  return el("input", {
    id: "search",
    type: "search",
    placeholder: label,
    "aria-label": label,
    value: view.search,
    onInput,
  });
}

/** The ids of the categories that the search finds by name or number: all of them, if it is empty. */
export function categoriesFound() {
  const text = folded(view.search);
  const found = run.categories.filter(({ id, name }) => folded(name).includes(text) || String(id) === text);
  return new Set(found.map(({ id }) => id));
}

/** The rows that it finds, led by those whose file it names exactly. */
export function imagesFound() {
  const text = folded(view.search).replace(/^(["'])(.*)\1$/, "$2"); // a copied path may come in quotes
  if (!text) return [];
  const texts =
    searchedTexts.get(images.ids) ??
    images.ids.map((id, row) => [id, images.paths[row]].map((name) => (name ? `\n/${folded(name)}\n` : "")).join(""));
  searchedTexts.set(images.ids, texts);
  const holding = (/** @type {string} */ part) => rowsWhere((row) => texts[row].includes(part));

  const found = text === "/" ? [] : holding(text);
  const isExact = (/** @type {number} */ row) => texts[row].includes(`/${text}.`) || texts[row].includes(`/${text}\n`);
  if (found.length) return [...found.filter(isExact), ...found.filter((row) => !isExact(row))];

  // The page knows only the end of each path, so a longer one is cut from the front until it fits.
  const steps = text.split("/").filter(Boolean);
  for (let first = 1; first < steps.length; first++) {
    const end = `\n/${steps.slice(first).join("/")}`;
    const fitting = [...holding(`${end}\n`), ...holding(`${end}/`)];
    if (fitting.length) return fitting;
  }
  return [];
}
