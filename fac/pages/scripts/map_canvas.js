// Painting the map: a dot for each image, and as many categories' pictures and names as there is room for.

import { SORTS } from "fac/cards.js";
import { categories, categoryOf, newest, run, sessionOf, statusOf } from "fac/data.js";
import { hue } from "fac/dom.js";
import { address } from "fac/pictures.js";
import { redraw } from "fac/redraw.js";
import { view } from "fac/view.js";

// In pixels.
const MARGIN = 44;
const PICTURE = 40;
const LINE = 22;

const PLAIN = "oklch(0.7 0.02 250)";
const MARKED = "oklch(0.68 0.18 45)";

/**
 * @typedef {{zoom: number, x: number, y: number}} Pose x and y, from 0 to 1, are the point in the middle
 * @typedef {{row: number, x: number, y: number}} Dot
 * @typedef {{category: Category, x: number, y: number}} Centre
 */

/** @type {Map<string, HTMLImageElement>} */
const pictures = new Map();

/** The width and height of the whole map, in pixels. @param {HTMLCanvasElement} canvas @param {number} zoom */
export const spanOf = (canvas, zoom) =>
  [canvas.clientWidth, canvas.clientHeight].map((side) => (side - 2 * MARGIN) * zoom);

/** @template {{x: number, y: number}} Point @param {Point[]} points @param {HTMLCanvasElement} canvas @param {Pose} pose */
export function onScreen(points, canvas, pose) {
  const [[across, down], width, height] = [spanOf(canvas, pose.zoom), canvas.clientWidth, canvas.clientHeight];
  return points.map((point) => ({
    ...point,
    x: width / 2 + (point.x - pose.x) * across,
    y: height / 2 + (point.y - pose.y) * down,
  }));
}

/** The median point of each category, the newest first. @param {Dot[]} dots @returns {Centre[]} */
export function centresOf(dots) {
  /** @type {Map<number, Dot[]>} */
  const clouds = new Map(run.categories.map(({ id }) => [id, []]));
  for (const dot of dots) clouds.get(categoryOf(dot.row))?.push(dot);
  const median = (/** @type {number[]} */ values) => values.sort((a, b) => a - b)[values.length >> 1];
  return run.categories.toSorted(SORTS.newest[1]).flatMap((category) => {
    const cloud = clouds.get(category.id) ?? [];
    return cloud.length ? { category, x: median(cloud.map(({ x }) => x)), y: median(cloud.map(({ y }) => y)) } : [];
  });
}

/** The legend of the chosen colouring, and each image's colour. @returns {[string[][], (row: number) => string]} */
export function colouring() {
  if (view.colour === "session") {
    return [run.sessions.map((_, session) => [`Session ${session}`, hue(session)]), (row) => hue(sessionOf(row))];
  }
  if (view.colour === "age") {
    return [
      [
        ["Known before", PLAIN],
        ["New", MARKED],
      ],
      (row) => (categories.get(categoryOf(row))?.born === newest() ? MARKED : PLAIN),
    ];
  }
  if (view.colour === "status") {
    return [
      [
        ["Sure", PLAIN],
        ["Doubtful or unfamiliar", MARKED],
      ],
      (row) => (["doubtful", "unfamiliar"].includes(statusOf(row)) ? MARKED : PLAIN),
    ];
  }
  return [[], (row) => hue(categoryOf(row))];
}

/**
 * Returns where it has put pictures. `dots` and `centres` are on the screen.
 * @param {HTMLCanvasElement} canvas @param {Dot[]} dots @param {Centre[]} centres
 * @param {(row: number) => boolean} isFound @param {number} zoom
 */
export function paint(canvas, dots, centres, isFound, zoom) {
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, canvas.clientHeight * devicePixelRatio];
  pen.scale(devicePixelRatio, devicePixelRatio);
  const [, colourOf] = colouring();
  const radius = Math.min(2 + zoom / 2, 6);
  for (const { row, x, y } of dots) {
    [pen.fillStyle, pen.globalAlpha] = [colourOf(row), isFound(row) ? 0.85 : 0.1];
    pen.beginPath();
    pen.arc(x, y, view.search && isFound(row) ? radius + 2 : radius, 0, 2 * Math.PI);
    pen.fill();
  }
  return paintLabels(pen, centres);
}

/** @param {CanvasRenderingContext2D} pen @param {Centre[]} centres @returns {Dot[]} */
function paintLabels(pen, centres) {
  const { clientWidth, clientHeight } = pen.canvas;
  const { fontFamily, color, backgroundColor } = getComputedStyle(pen.canvas);
  Object.assign(pen, {
    globalAlpha: 1,
    font: `600 11px ${fontFamily}`,
    textAlign: "center",
    lineWidth: 3,
    lineJoin: "round",
  });
  const hasPictures = view.pictures === "yes" && run.hasPhotos;
  const height = hasPictures ? 2 * PICTURE : LINE;
  /** @type {{x: number, y: number, half: number}[]} */
  const placed = [];
  const shown = [];
  for (const { category, x, y } of centres) {
    const name = category.name.replace(/^(.{22}).{2,}$/u, "$1…");
    const half = Math.max(pen.measureText(name).width, PICTURE) / 2 + 12;
    const isOutside = x < 0 || y < 0 || x > clientWidth || y > clientHeight;
    if (
      isOutside ||
      placed.some((other) => Math.abs(other.x - x) < other.half + half && Math.abs(other.y - y) < height)
    )
      continue;
    placed.push({ x, y, half });
    const picture = hasPictures && pictureOf(category.typical[0]);
    if (picture) {
      const [side, left, top] = [
        Math.min(picture.naturalWidth, picture.naturalHeight),
        x - PICTURE / 2,
        y - PICTURE - 10,
      ];
      pen.drawImage(
        picture,
        (picture.naturalWidth - side) / 2,
        (picture.naturalHeight - side) / 2,
        side,
        side,
        left,
        top,
        PICTURE,
        PICTURE,
      );
      pen.strokeStyle = view.colour === "category" ? hue(category.id) : backgroundColor;
      pen.strokeRect(left, top, PICTURE, PICTURE);
      shown.push({ row: category.typical[0], x, y: top + PICTURE / 2 });
    }
    [pen.strokeStyle, pen.fillStyle] = [backgroundColor, color];
    pen.strokeText(name, x, y + LINE);
    pen.fillText(name, x, y + LINE);
  }
  return shown;
}

/** @param {Dot[]} shown as from `paint` @param {number} x @param {number} y */
export const pictureAt = (shown, x, y) =>
  shown.find((dot) => Math.max(Math.abs(dot.x - x), Math.abs(dot.y - y)) < PICTURE / 2);

/** Null until it has loaded. @param {number} row */
function pictureOf(row) {
  const src = address(row);
  if (!src) return null;
  const picture = pictures.get(src) ?? Object.assign(new Image(), { src, onload: redraw });
  pictures.set(src, picture);
  return picture.naturalWidth ? picture : null;
}
