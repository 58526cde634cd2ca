// Line and dot charts.

import { el, hue, section } from "fac/dom.js";
import { number } from "fac/text.js";

const PLOT = { width: 560, height: 300, left: 52, right: 16, top: 14, bottom: 46 };
const MOST_DOTS = 40; // on a line
const MOST_BARS = 12;

/**
 * @typedef {{name: string, points: [x: number, y: number, words?: string][], dots?: boolean, guide?: boolean}} Series
 *   A line, unless it has `dots`.
 * @typedef {{title: string, whole?: boolean, from?: number, to?: number, names?: string[]}} Axis
 *   It may have only `whole` numbers, or `names` for 0, 1, ….
 */

/** Round numbers from at most `low` to at least `high`. @param {number} low @param {number} high */
function ticks(low, high, whole = false) {
  const rough = (high - low || 1) / 6;
  const power = 10 ** Math.floor(Math.log10(rough));
  const factor = [1, 2, 5].find((factor) => factor * power >= rough) ?? 10;
  const step = Math.max(factor * power, whole ? 1 : 0);
  const first = Math.floor(low / step);
  const length = Math.max(Math.ceil(high / step) - first, 1) + 1;
  return Array.from({ length }, (_, place) => Number(((first + place) * step).toPrecision(6)));
}

/** @param {Axis} axis @param {number[]} values @param {number} from in pixels @param {number} to */
function scale(axis, values, from, to) {
  const marks =
    axis.names?.map((_, place) => place) ??
    ticks(axis.from ?? Math.min(...values), axis.to ?? Math.max(...values), axis.whole);
  const [low, high] = axis.names ? [-0.5, marks.length - 0.5] : [marks[0], marks[marks.length - 1]];
  return { marks, at: (/** @type {number} */ value) => from + ((value - low) / (high - low)) * (to - from) };
}

/** @param {string} title @param {string} about @param {Series[]} series @param {Axis} xAxis @param {Axis} yAxis */
export function chart(title, about, series, xAxis, yAxis) {
  const [right, bottom] = [PLOT.width - PLOT.right, PLOT.height - PLOT.bottom];
  const points = series.flatMap((curve) => curve.points);
  const x = scale(
    xAxis,
    points.map((point) => point[0]),
    PLOT.left,
    right,
  );
  const y = scale(
    yAxis,
    points.map((point) => point[1]),
    bottom,
    PLOT.top,
  );
  const colours = series.map((curve, place) => (curve.guide ? "var(--muted)" : hue(place)));

  const curves = series.map(({ name, points, dots, guide }, place) => {
    const path = `M${points.map(([a, b]) => `${x.at(a)},${y.at(b)}`).join("L")}`;
    const circles = points.map(([a, b, words]) =>
      el("circle", { cx: x.at(a), cy: y.at(b), r: 4 }, el("title", {}, words ?? `${name}: ${b.toFixed(1)}`)),
    );
    return el(
      "g",
      { style: { color: colours[place] } },
      !dots && el(guide ? "path.guide" : "path", { d: path }),
      !guide && (dots || points.length < MOST_DOTS) && circles,
    );
  });
  const drawing = el(
    "svg",
    { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img", "aria-label": title },
    y.marks.map((mark) => el("line", { x1: PLOT.left, x2: right, y1: y.at(mark), y2: y.at(mark) })),
    y.marks.map((mark) => el("text.left", { x: PLOT.left - 8, y: y.at(mark) + 4 }, number(mark))),
    x.marks.map((mark) => el("text", { x: x.at(mark), y: bottom + 18 }, xAxis.names?.[mark] ?? number(mark))),
    el("text", { x: (PLOT.left + right) / 2, y: PLOT.height - 6 }, xAxis.title),
    el("text", { transform: `translate(12,${(PLOT.top + bottom) / 2}) rotate(-90)` }, yAxis.title),
    curves,
  );
  const key = series.length > 1 && !xAxis.names && legend(series.map(({ name }, place) => [name, colours[place]]));
  return el("div.chart", {}, section(title, about, drawing, key));
}

/** @param {string[][]} entries each a name and its colour */
export function legend(entries) {
  return el(
    "div.key",
    {},
    entries.map(([name, background]) => el("span", {}, el("i", { style: { background } }), name)),
  );
}

/** A category's size in each session. @param {Category} category */
export function sessionBars({ sizes }) {
  const most = Math.max(...sizes, 1);
  const words = sizes.flatMap((size, session) => (size ? [`${number(size)} in session ${session}`] : [])).join(", ");
  const bars = sizes
    .slice(-MOST_BARS)
    .map((size) => el(size ? "i" : "i.none", { style: { height: `${size ? 15 + (85 * size) / most : 10}%` } }));
  return el("span.bars", { role: "img", "aria-label": words, title: words }, bars);
}
