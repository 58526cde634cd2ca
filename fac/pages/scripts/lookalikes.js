// One image and those that look most like it, from any category, filling the window.

import { editable, facts, forget, images } from "fac/data.js";
import { el, keyed, nothing, press } from "fac/dom.js";
import { Grid, useCursor } from "fac/grid.js";
import { Layer } from "fac/layers.js";
import { brighten } from "fac/pictures.js";
import { SelectionBar, selected, selectOnly, useSelectable } from "fac/selection.js";
import { go, view } from "fac/view.js";
import { h } from "preact";
import { useLayoutEffect, useMemo } from "preact/hooks";

const SIDE = 150; // pixels

const close = () => go({ like: "" });

/** A report has them only for the images that it shows. @param {number | undefined} row */
export function showLookalikes(row) {
  if (row === undefined || !(editable || facts(`lookalikes/${row}`))) return undefined;
  return () => go({ like: String(row), photo: "" });
}

/** @param {number | undefined} row */
export function moreLikeThis(row) {
  const show = showLookalikes(row);
  return keyed("More like this", "L", () => show?.(), { disabled: !show });
}

/** @param {{row: number, isTop: boolean}} props */
export function LookalikesWindow({ row, isTop }) {
  const found = facts(`lookalikes/${row}`, "once")?.rows;
  const rows = useMemo(() => (found ? [row, ...found] : []), [found]);
  const tiles = useMemo(() => rows.map((row) => [row]), [rows]);
  const [cursor, setCursor] = useCursor(tiles);
  useSelectable(rows, true);
  useLayoutEffect(() => {
    selectOnly([]); // what was selected beneath it
    return () => forget(`lookalikes/${row}`);
  }, []);

  // The tiles stay where they are after a decision, so the cursor moves on by itself.
  const onDone = (/** @type {boolean} */ hadSelection) => setCursor(hadSelection ? -1 : cursor + 1);
  const title = `Like ${images.ids[row]}`;
  return h(
    Layer,
    {
      label: title,
      kind: view.photo && !isTop ? "full beneath" : "full",
      isTop,
      onClose: () => (selected.size ? selectOnly([]) : close()),
    },
    el(
      "div.row.heading",
      {},
      el("h2.minor", {}, title),
      el("span.muted", {}, "It comes first, and then the most alike, from every category."),
      el("span.grows"),
      brighten(),
      press("Close", close),
    ),
    el(
      "div.beside",
      {},
      found || editable
        ? h(Grid, { tiles, side: SIDE, cursor, setCursor, isTop, hasNames: true })
        : nothing("This report has no picture of it."),
    ),
    editable && h(SelectionBar, { atCursor: tiles[cursor] ?? [], isTop, onDone }),
  );
}
