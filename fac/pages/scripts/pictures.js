// An image's picture, in the sizes that there are.

import { embedded, hasCloseUp, images, isCalledEmpty, run, statusOf } from "fac/data.js";
import { el, keyed } from "fac/dom.js";
import { adjust, go, view } from "fac/view.js";
import { h } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** @typedef {"thumbnail" | "closeup" | "medium" | "enlargement" | "whole" | "unmarked"} Size */

/** The rows that the close-up steps through. @type {number[]} */
export let among = [];

/** @param {number} row @param {number[]} rows */
export function enlarge(row, rows) {
  stepAmong(rows);
  go({ photo: String(row) });
}

/** @param {number[]} rows */
export function stepAmong(rows) {
  among = rows;
}

const [missing, withheld] = [new Set(embedded?.missing), new Set(embedded?.withheld)];

/** Why a report has no picture of it, or only a small one. @param {number} row */
export const whyLeftOut = (row) => (withheld.has(row) ? "people" : missing.has(row) ? "missing" : "size");

export const flipBrightness = () => adjust({ bright: view.bright ? "" : "yes" });

/** For frames taken at night. */
export const brighten = () =>
  run.hasPhotos &&
  keyed("Brighten", "B", flipBrightness, { "aria-pressed": Boolean(view.bright), class: view.bright && "main" });

/** @param {number} row @param {Size} size */
export function address(row, size = "thumbnail") {
  if (!embedded) return run.hasPhotos ? `${size}/${run.rows}/${row}` : null;
  const larger = size === "closeup" ? embedded.closeUps : embedded.enlargements;
  const held = (size !== "thumbnail" && larger[row]) || embedded.thumbnails[row];
  return held ? `data:image/webp;base64,${held}` : null;
}

/** An animal is shown from close by. A frame that is called empty is whole, as one may be anywhere in it. @param {number} row */
export const startsClose = (row) => hasCloseUp(row) && !isCalledEmpty(row);

/** Or its id, where there is no picture. @param {{row: number, size?: Size}} props */
function Picture({ row, size }) {
  const [id, src] = [images.ids[row], address(row, size)];
  const [broken, setBroken] = useState("");
  const node = useRef(/** @type {HTMLImageElement | null} */ (null));
  // One that has been scrolled past must not keep the server from the next.
  useLayoutEffect(() => () => node.current?.complete || node.current?.removeAttribute("src"), []);
  if (!src || src === broken) return el("span.picture.wordy", { title: id }, el("span", {}, id));
  return el("img.picture", {
    ref: node,
    decoding: "async",
    loading: "lazy",
    draggable: false,
    src,
    alt: id,
    onError: () => setBroken(src),
  });
}

/** @param {number} row @param {Size} [size] */
export const picture = (row, size) => h(Picture, { key: row, row, size });

/** @param {number} row */
export function statusMark(row) {
  const status = statusOf(row);
  return ["doubtful", "unfamiliar", "reviewed", "junk"].includes(status) && el(`span.mark.${status}`, {}, status);
}

/** A picture that can be enlarged. @param {number} row @param {number[]} rows that it stands among @param {Size} [size] */
export function tile(row, rows, size) {
  const id = images.ids[row];
  const onClick = () => enlarge(row, rows);
  return el(
    "button.plain.tile",
    { key: row, type: "button", "aria-label": `Enlarge ${id}`, title: id, "data-row": row, onClick },
    picture(row, size),
    statusMark(row),
  );
}

/** Frames that are called empty are large, so that an animal in one can be seen. @param {number[]} rows */
export function tiles(rows, all = rows, isLarge = run.hasPhotos && rows.length > 0 && rows.every(isCalledEmpty)) {
  return el(
    "div.tiles",
    { class: isLarge && "whole-frames" },
    rows.map((row) => tile(row, all, isLarge ? "medium" : "thumbnail")),
  );
}
