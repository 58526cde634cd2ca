// Any number of tiles, of which only those near the window are drawn. A tile is the rows of one burst.

import { categoryOf, editable, images, nameOf, statusOf } from "fac/data.js";
import { el } from "fac/dom.js";
import { useKeys } from "fac/layers.js";
import { among, enlarge, picture, startsClose, statusMark, stepAmong } from "fac/pictures.js";
import { redraw } from "fac/redraw.js";
import { allSelected, select, selected, selectOnly } from "fac/selection.js";
import { view } from "fac/view.js";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

const GAP = 6; // pixels between tiles
const THUMBNAIL = 160; // pixels
const FRAME_SHAPE = 3 / 4; // its height over its width, as in style.css
const SPARE_LINES = 2; // drawn above and below the window, so that their pictures are there in time
const LEAST_DRAG = 6; // pixels, below which a press is a click
const EDGE = 30; // pixels from the top or bottom, within which a drag scrolls

/** @typedef {{x: number, y: number}} Point within the whole grid */

/** The rows in their order, with each burst's together at the place of its first. @param {number[]} rows */
export function asTiles(rows) {
  /** @type {Map<number, number[]>} */
  const byGroup = new Map();
  for (const row of rows) byGroup.get(images.groups[row])?.push(row) ?? byGroup.set(images.groups[row], [row]);
  return [...byGroup.values()];
}

/**
 * The place of the tile at the cursor. It stays with its tile as others leave, and follows the photo that is enlarged.
 * If its tile leaves, it is on the one that takes its place.
 * @param {number[][]} tiles @returns {[number, (place: number) => void]}
 */
export function useCursor(tiles) {
  const [cursor, setCursorAt] = useState({ row: -1, place: -1 });
  const placeOf = (/** @type {number} */ row) => tiles.findIndex((rows) => rows.includes(row));
  const found = useMemo(() => placeOf(cursor.row), [cursor, tiles]);
  const setCursor = (/** @type {number} */ place) => setCursorAt({ row: tiles[place]?.[0] ?? -1, place });
  useLayoutEffect(() => {
    const enlarged = view.photo ? placeOf(Number(view.photo)) : -1;
    if (enlarged < 0) return;
    setCursor(enlarged);
    if (among.length) return;
    stepAmong(tiles.map(([first]) => first)); // as after a reload
    redraw();
  }, [view.photo, tiles.length > 0]);
  return [found >= 0 ? found : Math.min(cursor.place, tiles.length - 1), setCursor];
}

/**
 * @param {object} props
 * @param {number[][]} props.tiles
 * @param {number} props.side the least that a tile should have, in pixels
 * @param {number} props.cursor the place of the tile at the cursor, or -1
 * @param {(place: number) => void} props.setCursor
 * @param {boolean} props.isTop
 * @param {boolean} [props.hasNames] whether each tile says which category it is in
 * @param {boolean} [props.hasWholeFrames] whether the pictures are shown uncut, in the shape of a camera's frame
 */
export function Grid({ tiles, side, cursor, setCursor, isTop, hasNames, hasWholeFrames }) {
  const frame = useRef(/** @type {HTMLElement | null} */ (null));
  const [seen, setSeen] = useState({ top: 0, width: 0, height: 0 });
  const [band, setBand] = useState(/** @type {Record<string, number> | null} */ (null));
  const drag = useRef(/** @type {{from: Point, before: ReadonlySet<number>, hasMoved: boolean} | null} */ (null));

  const columns = Math.max(Math.floor(seen.width / side), 1);
  const pitch = Math.max(seen.width / columns, GAP + 1);
  const lineHeight = hasWholeFrames ? GAP + (pitch - GAP) * FRAME_SHAPE : pitch;
  const lines = Math.ceil(tiles.length / columns);

  function measure() {
    const { scrollTop = 0, clientHeight = 0, firstElementChild } = frame.current ?? {};
    // In steps of half a tile, so that most frames of a scroll draw nothing.
    const now = {
      top: scrollTop - (scrollTop % (side / 2)),
      width: firstElementChild?.clientWidth ?? 0,
      height: clientHeight,
    };
    setSeen((before) => (JSON.stringify(before) === JSON.stringify(now) ? before : now));
  }
  useLayoutEffect(() => {
    const observer = new ResizeObserver(measure);
    if (frame.current) observer.observe(frame.current);
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(() => {
    if (!frame.current || cursor < 0 || !seen.width) return;
    const top = Math.floor(cursor / columns) * lineHeight;
    frame.current.scrollTop = Math.min(
      Math.max(frame.current.scrollTop, top + lineHeight + 2 * GAP - seen.height),
      top,
    );
  }, [cursor, seen.width]);

  const open = (/** @type {number} */ place) =>
    enlarge(
      tiles[place][0],
      tiles.map(([first]) => first),
    );
  const flip = (/** @type {number} */ place) => select(tiles[place], !allSelected(tiles[place]));
  function selectThrough(/** @type {number} */ place) {
    const from = Math.max(cursor, 0);
    select(tiles.slice(Math.min(from, place), Math.max(from, place) + 1).flat(), true);
  }

  const goTo = (/** @type {number} */ wanted) => (/** @type {KeyboardEvent} */ event) => {
    const place = Math.min(Math.max(wanted, 0), tiles.length - 1);
    if (event.shiftKey && editable) selectThrough(place);
    setCursor(place);
    frame.current?.focus({ preventScroll: true });
  };
  const stepBy = (/** @type {number} */ step) =>
    goTo(cursor < 0 ? Math.ceil(seen.top / lineHeight) * columns : cursor + step);
  const aScreen = columns * Math.max(Math.floor(seen.height / lineHeight), 1);
  useKeys(
    {
      ArrowLeft: stepBy(-1),
      ArrowRight: stepBy(1),
      ArrowUp: stepBy(-columns),
      ArrowDown: stepBy(columns),
      PageUp: stepBy(-aScreen),
      PageDown: stepBy(aScreen),
      Home: goTo(0),
      End: goTo(tiles.length),
      Enter: () => open(Math.max(cursor, 0)),
      " ": editable && cursor >= 0 && (() => flip(cursor)),
      "Control+a": editable && (() => select(tiles.flat(), true)),
    },
    isTop && tiles.length > 0,
  );

  /** @param {PointerEvent} event @returns {Point} */
  function pointOf({ clientX, clientY }) {
    const { left = 0, top = 0 } = frame.current?.firstElementChild?.getBoundingClientRect() ?? {};
    return { x: clientX - left, y: clientY - top };
  }

  /** @param {PointerEvent} event */
  function onPointerDown(event) {
    const mayDrag = editable && event.pointerType === "mouse" && event.button === 0 && pointOf(event).x < seen.width;
    drag.current = mayDrag ? { from: pointOf(event), before: selected, hasMoved: false } : null;
  }

  /** A drag adds the tiles that its rectangle touches. @param {PointerEvent} event */
  function onPointerMove(event) {
    if (!drag.current || !frame.current || !event.buttons) return;
    const [from, to] = [drag.current.from, pointOf(event)];
    if (!drag.current.hasMoved && Math.hypot(to.x - from.x, to.y - from.y) < LEAST_DRAG) return;
    drag.current.hasMoved = true;
    frame.current.setPointerCapture(event.pointerId);
    const shown = frame.current.getBoundingClientRect();
    frame.current.scrollTop +=
      Math.max(event.clientY - shown.bottom + EDGE, 0) + Math.min(event.clientY - shown.top - EDGE, 0);

    const [left, right] = [from.x, to.x].map((x) => Math.min(Math.max(x, 0), seen.width - 1)).sort((a, b) => a - b);
    const [top, bottom] = [from.y, to.y].map((y) => Math.min(Math.max(y, 0), lines * lineHeight)).sort((a, b) => a - b);
    const touched = [];
    for (let line = Math.floor(top / lineHeight); line * lineHeight <= bottom; line++) {
      touched.push(
        tiles.slice(line * columns + Math.floor(left / pitch), line * columns + Math.floor(right / pitch) + 1),
      );
    }
    selectOnly([...drag.current.before, ...touched.flat(2)]);
    setBand({ left, top, width: right - left, height: bottom - top });
  }

  /** @param {number} place @param {MouseEvent} event */
  function onClick(place, { target, shiftKey }) {
    if (drag.current?.hasMoved) return;
    if (!editable || (target instanceof Element && target.matches(".magnifier"))) open(place);
    else if (shiftKey) selectThrough(place);
    else flip(place);
    setCursor(place);
  }

  /** @param {number} row */
  function sizeFor(row) {
    if (!hasWholeFrames && side <= THUMBNAIL) return "thumbnail";
    return startsClose(row) ? "closeup" : "medium";
  }

  const first = Math.max(Math.floor(seen.top / lineHeight) - SPARE_LINES, 0) * columns;
  const end = seen.width ? (Math.ceil((seen.top + seen.height) / lineHeight) + SPARE_LINES) * columns : 0;
  const drawn = tiles.slice(first, end).map((rows, offset) => {
    const place = first + offset;
    const chosen = rows.filter((row) => selected.has(row)).length;
    const classes = [
      place === cursor && "cursor",
      chosen > 0 && chosen < rows.length && "partly",
      statusOf(rows[0]) === "junk" && "faded",
    ];
    const attributes = {
      key: rows[0],
      id: `tile-${place}`,
      class: classes.filter(Boolean).join(" "),
      role: "option",
      title: images.ids[rows[0]],
      "aria-selected": chosen > 0,
      "aria-posinset": place + 1,
      "aria-setsize": tiles.length,
      style: {
        left: `${(place % columns) * pitch}px`,
        top: `${Math.floor(place / columns) * lineHeight}px`,
        width: `${pitch - GAP}px`,
      },
      onClick: (/** @type {MouseEvent} */ event) => onClick(place, event),
      onDblClick: () => editable && open(place),
    };
    return el(
      "div.tile",
      attributes,
      picture(rows[0], sizeFor(rows[0])),
      statusMark(rows[0]),
      hasNames && el("span.burst", {}, nameOf(categoryOf(rows[0]))),
      rows.length > 1 && el("span.burst", {}, `×${rows.length}`),
      editable && el("span.magnifier", { "aria-hidden": true, title: "Enlarge" }),
    );
  });

  const attributes = {
    ref: frame,
    role: "listbox",
    tabIndex: 0,
    "data-first": true,
    "aria-label": "Images",
    "aria-multiselectable": editable,
    "aria-activedescendant": cursor >= first && cursor < first + drawn.length ? `tile-${cursor}` : null,
    onScroll: measure,
    onPointerDown,
    onPointerMove,
    onPointerUp: () => setBand(null),
  };
  const rectangle =
    band &&
    el("div.band", {
      key: "band",
      style: Object.fromEntries(Object.entries(band).map(([name, pixels]) => [name, `${pixels}px`])),
    });
  return el(
    "div.grid",
    attributes,
    el(
      "div.sheet",
      { class: hasWholeFrames && "whole-frames", style: { height: `${lines * lineHeight}px` } },
      drawn,
      rectangle,
    ),
  );
}
