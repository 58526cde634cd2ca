// The map's tab: moving about on it, and opening its images.

import { legend } from "fac/charts.js";
import { categoryOf, facts, images, nameOf, run, unpacked } from "fac/data.js";
import { choice, el, nothing, press, toggle } from "fac/dom.js";
import { useKeys } from "fac/layers.js";
import { centresOf, colouring, onScreen, paint, pictureAt, spanOf } from "fac/map_canvas.js";
import { address, enlarge, picture } from "fac/pictures.js";
import { redraw } from "fac/redraw.js";
import { categoriesFound, imagesFound, searchBox } from "fac/search.js";
import { counted, number, sum } from "fac/text.js";
import { adjust, view } from "fac/view.js";
import { h } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

/** @typedef {import("fac/map_canvas.js").Dot} Dot */

const COLOURS = { category: "Category", age: "New or known", session: "Session", status: "Doubt" };
const MOST_ZOOM = 60;
const ZOOM_STEP = 1.5;
const MOST_ADDED = 500; // dots, for images that a search finds outside the sample
const SETTLED = 150; // milliseconds without a move, after which the pose goes into the address
// In pixels.
const KEY_STEP = 40;
const REACH = 16;
const LEAST_DRAG = 6;
const TIP = { width: 186, height: 240 };

/** @param {{isTop: boolean}} props */
export function MapTab({ isTop }) {
  const map = facts("map", "once");
  const byFile = useMemo(() => new Set(imagesFound()), [view.search, run.rows]);
  const dots = useMemo(() => map && dotsOf(map, byFile), [map, byFile]);
  return dots ? h(Chart, { dots, byFile, isTop }) : nothing("Drawing the map…");
}

/** The sample, and each other image that is `found`, at the place of one like it. @param {Facts["map"]} map @param {Set<number>} found */
function dotsOf({ points, standIns }, found) {
  const dots = points.map(([row, x, y]) => ({ row, x, y }));
  if (!found.size) return dots;
  const places = new Int16Array(unpacked(standIns).buffer);
  const others = [...found].filter((row) => places[row] >= 0 && dots[places[row]].row !== row);
  return [...dots, ...others.slice(0, MOST_ADDED).map((row) => ({ ...dots[places[row]], row }))];
}

/** The pose that has them all in view, and is no closer than `zoom`. @param {Dot[]} dots @param {number} zoom */
function poseAround(dots, zoom) {
  const [xs, ys] = [dots.map(({ x }) => x), dots.map(({ y }) => y)];
  const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
  return {
    zoom: Math.min(zoom, 1 / Math.max(right - left, bottom - top)),
    x: (left + right) / 2,
    y: (top + bottom) / 2,
  };
}

function poseInView() {
  const [zoom, x, y] = view.map.split(",").map(Number);
  return [zoom, x, y].every(Number.isFinite) && zoom >= 1 ? { zoom, x, y } : { zoom: 1, x: 0.5, y: 0.5 };
}

/** @param {Dot[]} dots @param {number} x @param {number} y */
function nearest(dots, x, y, reach = Infinity) {
  const distances = dots.map((dot) => Math.hypot(dot.x - x, dot.y - y));
  const least = Math.min(...distances);
  return least < reach ? dots[distances.indexOf(least)] : undefined;
}

/** @param {{dots: Dot[], byFile: Set<number>, isTop: boolean}} props */
function Chart({ dots, byFile, isTop }) {
  const node = useRef(/** @type {HTMLCanvasElement | null} */ (null));
  const [pose, setPose] = useState(poseInView);
  const [marked, setMarked] = useState(/** @type {Dot | undefined} */ (undefined));
  const [isByKeys, setByKeys] = useState(false);
  const painted = useRef({ dots: /** @type {Dot[]} */ ([]), pictures: /** @type {Dot[]} */ ([]) });
  const drag = useRef({ x: 0, y: 0, moved: 0 });
  const centres = useMemo(() => centresOf(dots), [dots, run]);
  const byName = useMemo(categoriesFound, [view.search, run]);
  const searchAtFirst = useRef(view.search);
  const isFound = (/** @type {number} */ row) => byName.has(categoryOf(row)) || byFile.has(row);

  useLayoutEffect(() => {
    const canvas = node.current;
    if (!canvas) return;
    const placed = onScreen(dots, canvas, pose);
    const labels = onScreen(
      centres.filter(({ category }) => byName.has(category.id)),
      canvas,
      pose,
    );
    painted.current = {
      dots: placed.filter(({ row }) => isFound(row)),
      pictures: paint(canvas, placed, labels, isFound, pose.zoom),
    };
  });
  useLayoutEffect(() => {
    const canvas = node.current;
    if (isByKeys && canvas) setMarked(nearest(painted.current.dots, canvas.clientWidth / 2, canvas.clientHeight / 2));
  }, [isByKeys, pose]);
  useLayoutEffect(() => {
    const [canvas, found] = [node.current, view.search ? dots.filter(({ row }) => isFound(row)) : []];
    if (!canvas) return;
    const inView = painted.current.dots.filter(
      ({ x, y }) => x > 0 && y > 0 && x < canvas.clientWidth && y < canvas.clientHeight,
    ).length;
    // A pose from the address is kept if it shows any of them.
    const wanted = view.search === searchAtFirst.current ? Math.min(found.length, 1) : found.length;
    const next = inView < wanted ? poseAround(found, pose.zoom) : pose;
    setPose(next);
    setMarked(found.length === 1 ? onScreen(found, canvas, next)[0] : undefined);
  }, [view.search]);
  useEffect(() => {
    const timer = setTimeout(
      () => adjust({ map: [pose.zoom, pose.x, pose.y].map((value) => Number(value.toFixed(4))).join(",") }),
      SETTLED,
    );
    return () => clearTimeout(timer);
  }, [pose]);
  useEffect(() => {
    window.addEventListener("resize", redraw);
    return () => window.removeEventListener("resize", redraw);
  }, []);

  /** By so many pixels. @param {number} across @param {number} down */
  function move(across, down, zoom = pose.zoom) {
    if (!node.current) return;
    const [width, height] = spanOf(node.current, pose.zoom);
    const within = (/** @type {number} */ value) => Math.min(Math.max(value, 0), 1);
    setPose({ zoom, x: within(pose.x + across / width), y: within(pose.y + down / height) });
    setMarked(undefined);
  }
  /** The point that is so far from the middle stays where it is. @param {number} factor */
  function zoomBy(factor, across = 0, down = 0) {
    const zoom = Math.min(Math.max(pose.zoom * factor, 1), MOST_ZOOM);
    const kept = 1 - pose.zoom / zoom;
    move(across * kept, down * kept, zoom);
  }
  /** @param {MouseEvent} event */
  const dotAt = ({ offsetX, offsetY }) =>
    pictureAt(painted.current.pictures, offsetX, offsetY) ?? nearest(painted.current.dots, offsetX, offsetY, REACH);
  /** @param {Dot | undefined} dot */
  const open = (dot) =>
    dot &&
    enlarge(
      dot.row,
      dots.map(({ row }) => row).filter((row) => categoryOf(row) === categoryOf(dot.row)),
    );

  /** @param {PointerEvent} event */
  function onPointerMove(event) {
    setByKeys(false);
    if (!event.buttons) return setMarked(dotAt(event));
    const [across, down] = [drag.current.x - event.clientX, drag.current.y - event.clientY];
    drag.current = { x: event.clientX, y: event.clientY, moved: drag.current.moved + Math.hypot(across, down) };
    move(across, down);
  }
  // From outside the map, as after a reload, the arrows lead into it.
  function enter(/** @type {KeyboardEvent} */ event) {
    node.current?.focus();
    onKeyDown(event);
  }
  useKeys({ ArrowLeft: enter, ArrowRight: enter, ArrowUp: enter, ArrowDown: enter }, isTop);
  /** @param {KeyboardEvent} event */
  function onKeyDown(event) {
    const action = {
      ArrowLeft: () => move(-KEY_STEP, 0),
      ArrowRight: () => move(KEY_STEP, 0),
      ArrowUp: () => move(0, -KEY_STEP),
      ArrowDown: () => move(0, KEY_STEP),
      "+": () => zoomBy(ZOOM_STEP),
      "=": () => zoomBy(ZOOM_STEP),
      "-": () => zoomBy(1 / ZOOM_STEP),
      Enter: () => open(marked),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    setByKeys(true);
    action();
  }
  const canvas = el("canvas", {
    ref: node,
    tabIndex: 0,
    "data-first": true,
    role: "application",
    "aria-label":
      "Map. Arrows move it, plus and minus zoom, and Enter opens the marked image, which is nearest the middle.",
    onKeyDown,
    onPointerMove,
    onPointerDown: (/** @type {PointerEvent} */ { clientX, clientY }) =>
      Object.assign(drag.current, { x: clientX, y: clientY, moved: 0 }),
    onPointerLeave: () => isByKeys || setMarked(undefined),
    // Not when the pointer is lifted: a tap's click comes after that, and would land on whatever had opened.
    onClick: (/** @type {MouseEvent} */ event) => drag.current.moved < LEAST_DRAG && open(dotAt(event)),
    onWheel: (/** @type {WheelEvent & {target: HTMLElement}} */ event) => {
      event.preventDefault();
      zoomBy(
        Math.exp(-event.deltaY / 400),
        event.offsetX - event.target.clientWidth / 2,
        event.offsetY - event.target.clientHeight / 2,
      );
    },
    onFocus: () => setByKeys(node.current?.matches(":focus-visible") ?? false),
    onBlur: () => {
      setByKeys(false);
      setMarked(undefined);
    },
  });

  const found = view.search
    ? ` The search finds ${number(dots.filter(({ row }) => isFound(row)).length)} of them.`
    : "";
  const about = `${number(dots.length)} of ${counted(sum(run.sessions), "image")}, laid out by t-SNE.${found} Neighbours look alike; longer distances mean little. Drag to move, scroll to zoom, click to open.`;
  return [
    el(
      "div.row.tools",
      {},
      searchBox(),
      choice("Colour by", COLOURS, view.colour, (colour) => adjust({ colour })),
      run.hasPhotos && toggle("Pictures", view.pictures === "yes", (isOn) => adjust({ pictures: isOn ? "yes" : "no" })),
      el("span.grows"),
      press("Zoom in", () => zoomBy(ZOOM_STEP), { class: "repeats" }),
      press("Zoom out", () => zoomBy(1 / ZOOM_STEP), { class: "repeats" }),
      press("Reset", () => setPose({ zoom: 1, x: 0.5, y: 0.5 })),
    ),
    el("div.map", { class: isByKeys && "aiming" }, canvas, marked && node.current && marker(marked, node.current)),
    legend(colouring()[0]),
    el("p.muted", {}, about),
  ];
}

/** A ring around the image, and its picture beside that. @param {Dot} dot @param {HTMLCanvasElement} canvas */
function marker({ row, x, y }, { clientWidth, clientHeight }) {
  const left = Math.max(x + (x > clientWidth - TIP.width - REACH ? -TIP.width : REACH), 0);
  const top = Math.max(Math.min(y, clientHeight - TIP.height), 0);
  return [
    el("span.ring", { style: { left: `${x}px`, top: `${y}px` } }),
    el(
      "div.tip",
      { style: { left: `${left}px`, top: `${top}px` } },
      address(row) && picture(row),
      el("strong", {}, nameOf(categoryOf(row))),
      el("span.muted", {}, images.ids[row]),
    ),
  ];
}
