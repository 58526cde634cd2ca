// What is being looked at. It lives in the address, so Back, reloading and bookmarks all keep it.

import { redraw } from "fac/redraw.js";

const DEFAULTS = {
  tab: "categories",
  theme: "", // the system's
  search: "",
  show: "all",
  sort: "newest",
  kind: "all", // of question
  session: "", // whose class count is explained
  colour: "category",
  pictures: "yes",
  map: "1,0.5,0.5", // the zoom, and the point in the middle
  category: "", // that fills the window
  like: "", // the row whose lookalikes fill the window
  order: "doubt",
  only: "all",
  tiles: "", // their size, if it is not the one that suits the category
  bursts: "", // "yes" or "no" to each being one tile, likewise
  bright: "",
  parts: "", // how many sub-groups it is shown as; 0 leaves the number to the server
  photo: "", // the row in the close-up
  help: "",
};

/** @typedef {typeof DEFAULTS} View */

/** @returns {View} */
function read() {
  // Most values are looked up in objects, all of which have a "constructor".
  const given = [...new URLSearchParams(location.hash.slice(1))].filter(
    ([name, value]) => name === "search" || !(value in {}),
  );
  return { ...DEFAULTS, ...Object.fromEntries(given) };
}

export let view = read();

/** @param {Partial<View>} changes */
function addressWith(changes) {
  view = { ...view, ...changes };
  redraw();
  const unusual = Object.entries(view).filter(([name, value]) => value !== DEFAULTS[/** @type {keyof View} */ (name)]);
  return `#${new URLSearchParams(unusual)}`;
}

/** A step that Back takes back. @param {Partial<View>} changes */
export const go = (changes) => history.pushState(null, "", addressWith(changes));

/** A change within the same step. @param {Partial<View>} changes */
export const adjust = (changes) => history.replaceState(null, "", addressWith(changes));

/** @param {number} id */
export const openCategory = (id, parts = "") => go({ category: String(id), parts, like: "", photo: "" });

window.addEventListener("popstate", () => {
  view = read();
  redraw();
});
