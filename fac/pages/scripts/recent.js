// The names on the keys 1 to 9. A name keeps its key until it is the one that has gone longest unused.

import { categories, run, sizeOf } from "fac/data.js";
import { el, keyed } from "fac/dom.js";
import { useKeys } from "fac/layers.js";
import { keep, recalled } from "fac/memory.js";

const KEYS = 9;

/** @type {{id: number, used: number}[]} */
const slots = recalled("recent") ?? [];

/** The category on each key, if it is still there. Keys that are free go to the largest that have names. */
function recentCategories() {
  const keyless = run.categories.filter(
    ({ id, named, junk }) => named && !junk && !slots.some((slot) => slot.id === id),
  );
  const largest = keyless.sort((a, b) => sizeOf(b) - sizeOf(a)).slice(0, KEYS - slots.length);
  slots.push(...largest.map(({ id }, place) => ({ id, used: -place })));
  return slots.map(({ id }) => categories.get(id));
}

/** @param {number} id */
export function markUsed(id) {
  const ages = slots.map((slot) => (categories.has(slot.id) ? slot.used : -Infinity));
  let place = slots.findIndex((slot) => slot.id === id);
  if (place < 0) place = slots.length < KEYS ? slots.length : ages.indexOf(Math.min(...ages));
  slots[place] = { id, used: Date.now() };
  keep("recent", slots);
}

/** A button and a key for each. @param {{choose: (id: number) => unknown, isTop: boolean, disabled?: boolean}} props */
export function RecentNames({ choose, isTop, disabled }) {
  const offers = recentCategories().flatMap((category, place) =>
    category ? { name: category.name, key: String(place + 1), action: () => choose(category.id) } : [],
  );
  useKeys(Object.fromEntries(offers.map(({ key, action }) => [key, action])), isTop && !disabled);
  const buttons = offers.map(({ name, key, action }) =>
    keyed(name, key, action, { disabled, class: "small", title: name }),
  );
  return el("div.row.recent", {}, buttons);
}
