// The list of keys.

import { editable } from "fac/data.js";
import { el, press, table } from "fac/dom.js";
import { Layer } from "fac/layers.js";
import { go } from "fac/view.js";
import { h } from "preact";

const LOOKING = [
  ["/", "Search"],
  ["Arrows", "Move among cards, tiles or photos, or move the map. In the close-up, up and down go through the burst."],
  ["Enter", "Open or enlarge"],
  ["Escape", "Cancel, clear the selection, or close"],
  ["[ and ]", "The previous and the next category"],
  ["L", "More like this: the images that look most like the one at the cursor"],
  ["F", "Where a box was found, change between its close-up and the whole frame"],
  ["+ and -", "Zoom"],
  ["B", "Brighten the pictures"],
];
const DECIDING = [
  ["Click, Space", "Select a tile. Drag, or hold Shift, for many. Control and A selects all."],
  ["1 to 9", "Give a recent name to the selection, or else the tile at the cursor, or as an answer"],
  ["M", "Type a name instead"],
  ["C, J, N", "Confirm it, mark it as junk, or make it a new category"],
  ["R", "Right up to here: confirm every tile so far, except those selected"],
  ["G", "Show the category as its sub-groups"],
  ["Y, N, S", "Answer a question with yes or no, or skip it"],
  ["U, Shift and U", "Undo and redo"],
];

/** @param {{isTop: boolean}} props */
export function Help({ isTop }) {
  const onClose = () => go({ help: "" });
  return h(
    Layer,
    { label: "Keys", kind: "veil", isTop, onClose },
    el(
      "div.dialog",
      {},
      el("div.row", {}, el("h2.grows", {}, "Keys"), press("Close", onClose, { "data-first": true })),
      table(["Key", "What it does"], [...LOOKING, ...(editable ? DECIDING : [["1 to 8", "Go to a tab"]])], 2),
    ),
  );
}
