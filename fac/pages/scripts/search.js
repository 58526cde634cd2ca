// One search, of categories' names and of images' ids, for the cards and the map alike.

import { images, rowsWhere, run } from "fac/data.js";
import { el, fieldOf } from "fac/dom.js";
import { folded } from "fac/text.js";
import { adjust, view } from "fac/view.js";

/** @type {WeakMap<string[], string[]>} */
const foldedIds = new WeakMap();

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
  const text = folded(view.search);
  if (!text) return [];
  const ids = foldedIds.get(images.ids) ?? images.ids.map(folded);
  foldedIds.set(images.ids, ids);
  const isExact = (/** @type {number} */ row) => `/${ids[row]}.`.includes(`/${text}.`);
  return [
    ...rowsWhere((row) => ids[row].includes(text) && isExact(row)),
    ...rowsWhere((row) => ids[row].includes(text) && !isExact(row)),
  ];
}
