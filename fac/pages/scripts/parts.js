// A mixed category as its sub-groups, each of which is named or moved at once.

import { categoryOf, facts, forget, sizeOf, statusOf } from "fac/data.js";
import { el, nothing, press } from "fac/dom.js";
import { NameField } from "fac/field.js";
import { asTiles } from "fac/grid.js";
import { tiles } from "fac/pictures.js";
import { markUsed } from "fac/recent.js";
import { order } from "fac/saving.js";
import { selectOnly } from "fac/selection.js";
import { counted } from "fac/text.js";
import { adjust, view } from "fac/view.js";
import { h } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

const SHOWN = 24; // tiles of a sub-group
const MOST_PARTS = 24;

/** @param {{category: Category}} props */
export function Parts({ category }) {
  const name = /** @type {const} */ (`parts/${category.id}/${Math.max(Number.parseInt(view.parts, 10) || 0, 0)}`);
  // They keep their places while images leave, and are cut anew only if some come back.
  const largest = useRef(0);
  largest.current = Math.max(largest.current, sizeOf(category));
  const parts = facts(name, String(largest.current))?.parts;
  useLayoutEffect(() => () => forget(name), [name]);
  if (!parts) return el("div.parts", {}, nothing("Working it out…"));

  const recut = (/** @type {number} */ count) => () => adjust({ parts: String(count) });
  const left = parts.map((rows) => rows.filter((row) => categoryOf(row) === category.id && statusOf(row) !== "junk"));
  return el(
    "div.parts",
    {},
    el(
      "div.row.tools",
      {},
      el(
        "span.muted",
        {},
        `${counted(parts.length, "sub-group")}, each shown from its most typical image to its least.`,
      ),
      press("Fewer", recut(parts.length - 1), { disabled: parts.length <= 2, class: "small repeats" }),
      press("More", recut(parts.length + 1), { disabled: parts.length >= MOST_PARTS, class: "small repeats" }),
    ),
    left.map((rows, place) => rows.length > 0 && part(rows, place + 1)),
  );
}

/** @param {number[]} rows @param {number} number */
function part(rows, number) {
  const firsts = asTiles(rows).map(([first]) => first);
  const step = Math.max((firsts.length - 1) / (SHOWN - 1), 1);
  const shown = Array.from({ length: Math.min(firsts.length, SHOWN) }, (_, place) => firsts[Math.round(place * step)]);
  // Only what has been seen counts as judged. The others go along as its lookalikes.
  const whole = { images: shown, followers: rows };

  async function onName(/** @type {string} */ value) {
    const isSaved = await order("move", { ...whole, value });
    if (isSaved) markUsed(categoryOf(shown[0]));
    return isSaved;
  }
  function selectInGrid() {
    selectOnly(rows);
    adjust({ parts: "" });
  }
  return el(
    "article.group",
    { key: number, "aria-label": `Sub-group ${number}` },
    el(
      "div.row.tools",
      {},
      el("strong", {}, counted(rows.length, "image")),
      h(NameField, { label: `Name of sub-group ${number}`, placeholder: "What are these?", button: "Move", onName }),
      press("New category", () => order("split", whole)),
      press("Junk", () => order("junk", { images: rows })),
      press("Select in the grid", selectInGrid),
    ),
    tiles(shown, firsts),
  );
}
