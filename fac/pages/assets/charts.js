const PLOT = { width: 560, height: 300, left: 52, right: 16, top: 14, bottom: 46 };

/** Round numbers from at most ``low`` to at least ``high``. */
function ticks(low, high, whole) {
  const rough = (high - low || 1) / 6;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max([1, 2, 5, 10].find((factor) => factor * power >= rough) * power, whole ? 1 : 0);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.max(Math.ceil(high / step) - first, 1) + 1 }, (_, n) => Number(((first + n) * step).toPrecision(6)));
}

/**
 * Each series has a name and points [x, y, words], and is a line unless it has ``dots``.
 * An axis has a title, and may have ``whole`` numbers, a ``from`` and ``to``, or ``names`` for 0, 1, ….
 */
function chart(title, about, series, xAxis, yAxis) {
  const scale = (axis, column, from, to) => {
    const values = series.flatMap((curve) => curve.points.map((point) => point[column]));
    const marks = axis.names?.map((_, place) => place) ?? ticks(axis.from ?? Math.min(...values), axis.to ?? Math.max(...values), axis.whole);
    const [low, high] = axis.names ? [-0.5, marks.length - 0.5] : [marks[0], marks.at(-1)];
    return [marks, (value) => from + ((value - low) / (high - low)) * (to - from)];
  };
  const [right, bottom] = [PLOT.width - PLOT.right, PLOT.height - PLOT.bottom];
  const [[xMarks, x], [yMarks, y]] = [scale(xAxis, 0, PLOT.left, right), scale(yAxis, 1, bottom, PLOT.top)];
  const colour = (curve, place) => (curve.guide ? "var(--muted)" : hue(place));
  const drawn = series.map((curve, place) =>
    el("g", { style: { color: colour(curve, place) } },
      !curve.dots && el(curve.guide ? "path.guide" : "path", { d: `M${curve.points.map(([a, b]) => `${x(a)},${y(b)}`).join("L")}` }),
      !curve.guide && (curve.dots || curve.points.length < 40) && curve.points.map(([a, b, words]) =>
        el("circle", { cx: x(a), cy: y(b), r: 4 }, el("title", {}, words ?? `${curve.name}: ${b.toFixed(1)}`)))));
  const drawing = el("svg", { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img", "aria-label": title },
    yMarks.map((mark) => [
      el("line", { x1: PLOT.left, x2: right, y1: y(mark), y2: y(mark) }),
      el("text", { x: PLOT.left - 8, y: y(mark) + 4, "text-anchor": "end" }, number(mark)),
    ]),
    xMarks.map((mark) => el("text", { x: x(mark), y: bottom + 18, "text-anchor": "middle" }, xAxis.names?.[mark] ?? number(mark))),
    el("text", { x: (PLOT.left + right) / 2, y: PLOT.height - 6, "text-anchor": "middle" }, xAxis.title),
    el("text", { transform: `translate(12,${(PLOT.top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, yAxis.title),
    drawn);
  const key = series.map((curve, place) => el("span", {}, el("i", { style: { background: colour(curve, place) } }), curve.name));
  return el("div.chart", {}, section(title, about, drawing, series.length > 1 && !xAxis.names && el("div.key", {}, key)));
}

/** A category's size in each session. */
function sessionBars(category) {
  const most = Math.max(...category.sizes, 1);
  const words = category.sizes.flatMap((size, session) => (size ? [`${number(size)} in session ${session}`] : [])).join(", ");
  const bars = category.sizes.slice(-12).map((size) => el(size ? "i" : "i.none", { style: { height: `${size ? 15 + (85 * size) / most : 10}%` } }));
  return el("span.bars", { role: "img", "aria-label": words, title: words }, bars);
}
