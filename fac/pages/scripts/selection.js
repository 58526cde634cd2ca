// The images that are selected, and the bar that acts on them.

import { categoryOf, images, statusOf } from "fac/data.js";
import { el, keyed, press, toggle } from "fac/dom.js";
import { NameField } from "fac/field.js";
import { useKeys } from "fac/layers.js";
import { markUsed, RecentNames } from "fac/recent.js";
import { redraw } from "fac/redraw.js";
import { order } from "fac/saving.js";
import { counted } from "fac/text.js";
import { beforeOtherKeys, isWaiting } from "fac/typeahead.js";
import { h } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";

/** @type {ReadonlySet<number>} */
export let selected = new Set();
/** Those of the grid on top. @type {ReadonlySet<number>} */
let selectable = new Set();
let takesLookalikes = false;

/** @param {Iterable<number>} rows */
export function selectOnly(rows) {
  selected = new Set(rows);
  redraw();
}

/** @param {number[]} rows @param {boolean} isOn */
export function select(rows, isOn) {
  const changed = new Set(selected);
  for (const row of rows) changed[isOn ? "add" : "delete"](row);
  selectOnly(changed);
}

/** For a window that shows these rows, while it `isShown`. @param {number[]} rows @param {boolean} isShown */
export function useSelectable(rows, isShown) {
  const own = useMemo(() => new Set(rows), [rows]);
  useLayoutEffect(() => {
    if (!isShown) return;
    selectable = own;
    return () => {
      if (selectable === own) selectable = new Set();
    };
  }, [own, isShown]);
}

/** What is in neither the grid nor the burst of the `enlarged` row cannot be seen, and must not be moved. @param {number | null} enlarged */
export function dropHidden(enlarged) {
  const burst = enlarged === null ? null : images.groups[enlarged];
  const seen = [...selected].filter((row) => selectable.has(row) || images.groups[row] === burst);
  if (seen.length < selected.size) selectOnly(seen);
}

/** @param {number[]} rows */
export const allSelected = (rows) => rows.every((row) => selected.has(row));

/**
 * It acts on the selection or, where there is none or that `isOutOfSight`, on the images `atCursor`.
 * @param {{atCursor: number[], isOutOfSight?: boolean, isTop: boolean, onDone?: (hadSelection: boolean) => void, children?: Children}} props
 */
export function SelectionBar({ atCursor, isOutOfSight, isTop, onDone, children }) {
  const bar = useRef(/** @type {HTMLElement | null} */ (null));
  const rows = selected.size && !isOutOfSight ? [...selected] : atCursor;
  const disabled = !rows.length;

  /** @param {string} action @param {Omit<Order, "action">} details */
  async function act(action, details = {}) {
    // Until the last change has shown, what is at the cursor may be what that one is about.
    return !disabled && !isWaiting() && beforeOtherKeys(() => decide(action, details));
  }
  /** @param {string} action @param {Omit<Order, "action">} details */
  async function decide(action, details) {
    if (!(await order(action, { images: rows, ...details }))) return false;
    if ("value" in details) markUsed(categoryOf(rows[0]));
    select(rows, false);
    bar.current
      ?.closest(".layer")
      ?.querySelector(/** @type {"div"} */ ("[data-first]"))
      ?.focus({ preventScroll: true });
    onDone?.(rows !== atCursor);
    return true;
  }
  const move = (/** @type {number | string} */ value) => act("move", { value, lookalikes: takesLookalikes });
  const split = () => act("split", { followers: [] });
  const isJunk = !disabled && rows.every((row) => statusOf(row) === "junk");
  const junk = () => act(isJunk ? "restore" : "junk");
  const setLookalikes = (/** @type {boolean} */ isOn) => {
    takesLookalikes = isOn;
    redraw();
  };

  const toField = () => bar.current?.querySelector("input")?.focus();
  useKeys({ c: () => act("confirm"), j: junk, n: split, m: toField }, isTop);

  const subject = disabled
    ? "Nothing selected"
    : `${counted(rows.length, "image")} ${rows === atCursor ? "at the cursor" : "selected"}`;
  return el(
    "div.selection",
    { ref: bar, role: "group", "aria-label": "Selection" },
    el(
      "div.row",
      {},
      el("strong.subject", {}, subject),
      h(NameField, { label: "Move to", placeholder: "Move to… (M)", button: "Move", onName: move, disabled }),
      toggle("with lookalikes", takesLookalikes, setLookalikes),
      keyed("Confirm", "C", () => act("confirm"), { disabled }),
      children,
      keyed("New category", "N", split, { disabled }),
      keyed(isJunk ? "Not junk" : "Junk", "J", junk, { disabled }),
      selected.size > 0 && press("Clear", () => selectOnly([]), { class: "quiet" }),
    ),
    h(RecentNames, { choose: move, isTop, disabled }),
  );
}
