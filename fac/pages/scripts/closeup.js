// One photo as large as the window allows, with its burst beside it.

import {
  categoryOf,
  confidenceOf,
  editable,
  embedded,
  facts,
  hasCloseUp,
  images,
  isCalledEmpty,
  isChecked,
  nameOf,
  rowsWhere,
  run,
  sessionOf,
  statusOf,
} from "fac/data.js";
import { el, keyed, press, toggle } from "fac/dom.js";
import { Layer, useKeys } from "fac/layers.js";
import { moreLikeThis, showLookalikes } from "fac/lookalikes.js";
import { address, among, brighten, picture, startsClose, stepAmong, whyLeftOut } from "fac/pictures.js";
import { redraw } from "fac/redraw.js";
import { imagesFound } from "fac/search.js";
import { allSelected, SelectionBar, select, selected } from "fac/selection.js";
import { adjust, go, openCategory, view } from "fac/view.js";
import { h } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

const MOST_ZOOM = 16;
const MOST_FRAMES = 60; // of a burst, around the one that is shown
const MISSING = "The photo is missing, having moved or changed. If it has moved, run fac relink OLD NEW.";
const WHOLE = { zoom: 1, x: 0, y: 0 }; // x and y are how far it has been moved from the middle, in pixels

const close = () => go({ photo: "" });
const show = (/** @type {number | undefined} */ row) => () => row !== undefined && adjust({ photo: String(row) });

/** @param {{row: number, isTop: boolean}} props */
export function Closeup({ row, isTop }) {
  const [takesBurst, setTakesBurst] = useState(!isCalledEmpty(row)); // an animal may be in just one frame
  const burst = useMemo(
    () => rowsWhere((other) => images.groups[other] === images.groups[row]),
    [images.groups[row], run.rows],
  );
  const atCursor = takesBurst ? burst.filter((other) => categoryOf(other) === categoryOf(row)) : [row];
  const frame = burst.indexOf(row);
  const place = among.includes(row) ? among.indexOf(row) : among.findIndex((other) => burst.includes(other));
  const [previous, next] = place < 0 ? [] : [among[place - 1], among[place + 1]];
  const flip = () => select(atCursor, !allSelected(atCursor));
  useKeys(
    {
      ArrowLeft: show(previous),
      ArrowRight: show(next),
      ArrowUp: show(burst[frame - 1]),
      ArrowDown: show(burst[frame + 1]),
      " ": editable && flip,
      l: showLookalikes(row),
    },
    isTop,
  );
  useLayoutEffect(() => {
    // After a reload, or from a bookmark, nothing has said what it stands among. A window's grid will.
    if (place < 0 && (!(view.category || view.like) || view.parts)) stepAmong(companyOf(row));
    redraw();
  }, []);
  const { site, time } = (run.isSurvey && (embedded ? embedded.details?.[row] : facts(`details/${row}`, "once"))) || {};

  const onDone = () => view.photo === String(row) && show(takesBurst ? next : (burst[frame + 1] ?? next))();
  const sureness = isChecked(row) ? "" : `, confidence ${confidenceOf(row).toFixed(2)}`;
  const about = [site, time, `session ${sessionOf(row)}`, statusOf(row) + sureness];
  const start = Math.max(frame - MOST_FRAMES / 2, 0);
  const frames = burst.slice(start, start + MOST_FRAMES).map((other) =>
    el(
      "button.plain.tile",
      {
        key: other,
        class: selected.has(other) && "chosen",
        "aria-label": `Show ${images.ids[other]}`,
        "aria-current": other === row,
        onClick: show(other),
      },
      picture(other),
      categoryOf(other) !== categoryOf(row) && el("span.mark", {}, nameOf(categoryOf(other))),
    ),
  );
  return h(
    Layer,
    { label: "Close-up", kind: "full closeup", isTop, onClose: close, origin: `[data-row="${row}"]` },
    el(
      "div.row.heading",
      {},
      el("h2.minor", {}, images.ids[row]),
      press(nameOf(categoryOf(row)), () => openCategory(categoryOf(row)), {
        class: "link",
        title: "Open its category",
      }),
      el("span.muted", {}, about.filter(Boolean).join(" · ")),
      el("span.grows"),
      editable && burst.length > 1 && toggle("Whole burst", takesBurst, setTakesBurst),
      editable &&
        keyed(allSelected(atCursor) ? "Selected" : "Select", "Space", flip, {
          class: allSelected(atCursor) ? "main" : "",
        }),
      moreLikeThis(row),
      brighten(),
      press("Previous", show(previous), { disabled: previous === undefined, class: "repeats" }),
      press("Next", show(next), { disabled: next === undefined, class: "repeats" }),
      press("Close", close),
    ),
    el(
      "div.beside",
      {},
      h(Photo, { row, isTop }),
      burst.length > 1 && el("div.frames", { role: "group", "aria-label": "Its burst" }, frames),
    ),
    editable && h(SelectionBar, { atCursor, isOutOfSight: !selected.has(row), isTop, onDone }),
  );
}

/** What the search finds, if it is one of them, or else its category. @param {number} row */
function companyOf(row) {
  const found = imagesFound();
  return found.includes(row) ? found : rowsWhere((other) => categoryOf(other) === categoryOf(row));
}

/** Why there is less to see than the photo has, if there is. @param {number} row @param {boolean} isBroken */
function shortfall(row, isBroken) {
  if (!run.hasPhotos) return "This store has features, and no photos.";
  if (isBroken || whyLeftOut(row) === "missing") return MISSING;
  if (!embedded || row in embedded.enlargements) return null;
  if (whyLeftOut(row) === "people") return "This report has no picture of it, because it may show people.";
  return `This report has ${address(row) ? "only a small" : "no"} picture of it. fac review shows the photo itself.`;
}

/** The zoom stays from frame to frame of a burst. @param {{row: number, isTop: boolean}} props */
function Photo({ row, isTop }) {
  const [{ zoom, x, y }, setPose] = useState(WHOLE);
  const [broken, setBroken] = useState(-1);
  const stage = useRef(/** @type {HTMLElement | null} */ (null));
  // What the person has chosen holds from photo to photo.
  const [wantsClose, setWantsClose] = useState(/** @type {boolean | null} */ (null));
  const isClose = hasCloseUp(row) && (wantsClose ?? startsClose(row));
  const flipFrame = () => setWantsClose(!isClose);
  useLayoutEffect(() => setPose(WHOLE), [images.groups[row], isClose]);

  /** @param {number} zoom @param {number} x @param {number} y */
  function pose(zoom, x, y) {
    const { clientWidth = 0, clientHeight = 0 } = stage.current ?? {};
    const within = (/** @type {number} */ offset, /** @type {number} */ side) =>
      Math.min(Math.max(offset, (-side * (zoom - 1)) / 2), (side * (zoom - 1)) / 2);
    setPose({ zoom, x: within(x, clientWidth), y: within(y, clientHeight) });
  }
  /** What is under the pointer stays there. @param {number} factor @param {MouseEvent} [event] */
  function zoomBy(factor, event) {
    const { left = 0, top = 0, width = 0, height = 0 } = stage.current?.getBoundingClientRect() ?? {};
    const [across, down] = event ? [event.clientX - left - width / 2, event.clientY - top - height / 2] : [0, 0];
    const ratio = Math.min(Math.max(zoom * factor, 1), MOST_ZOOM) / zoom;
    pose(zoom * ratio, across + (x - across) * ratio, down + (y - down) * ratio);
  }
  const [zoomIn, zoomOut] = [() => zoomBy(2), () => zoomBy(1 / 2)];
  useKeys({ "+": zoomIn, "=": zoomIn, "-": zoomOut, f: hasCloseUp(row) && flipFrame }, isTop);

  const reason = embedded && isClose ? null : shortfall(row, broken === row);
  const src = address(row, isClose ? "closeup" : "enlargement");
  const style = { transform: `translate(${x}px, ${y}px) scale(${zoom})` };
  const attributes = {
    ref: stage,
    class: reason ? "modest" : zoom > 1 && "zoomed",
    tabIndex: -1,
    "data-first": true,
    onWheel: (/** @type {WheelEvent} */ event) => zoomBy(Math.exp(-event.deltaY / 300), event),
    onDblClick: (/** @type {MouseEvent} */ event) => zoomBy(zoom > 1 ? 1 / zoom : 3, event),
    onPointerMove: (/** @type {PointerEvent} */ event) =>
      event.buttons && pose(zoom, x + event.movementX, y + event.movementY),
  };
  return el(
    "div.photo",
    {},
    el(
      "div.stage",
      attributes,
      src &&
        broken !== row &&
        el("img", { key: row, src, alt: images.ids[row], style, draggable: false, onError: () => setBroken(row) }),
      // The photo at its full size comes on top, once it is needed and has loaded.
      editable &&
        src &&
        !reason &&
        !isClose &&
        zoom > 1 &&
        el("img", { key: `whole ${row}`, src: address(row, "whole"), alt: "", style, draggable: false }),
    ),
    el(
      "div.row",
      {},
      el("span.muted.grows", {}, reason),
      hasCloseUp(row) && keyed(isClose ? "Whole frame" : "Close-up", "F", flipFrame, { class: "small repeats" }),
      src && [
        keyed("Zoom in", "+", zoomIn, { class: "small repeats" }),
        keyed("Zoom out", "-", zoomOut, { class: "small repeats" }),
      ],
    ),
  );
}
