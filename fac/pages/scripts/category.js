// One category, filling the window.

import { listedCategories } from "fac/cards.js";
import { sessionBars } from "fac/charts.js";
import {
  categories,
  categoryOf,
  editable,
  facts,
  forget,
  images,
  isChecked,
  newest,
  rowsWhere,
  run,
  sessionOf,
  sizeOf,
} from "fac/data.js";
import { choice, el, keyed, nothing, press, toggle } from "fac/dom.js";
import { NameField } from "fac/field.js";
import { asTiles, Grid } from "fac/grid.js";
import { Layer, useKeys } from "fac/layers.js";
import { badges, giveName, heirOf, sizeInWords, suggestions } from "fac/naming.js";
import { Parts } from "fac/parts.js";
import { address, brighten, picture } from "fac/pictures.js";
import { order } from "fac/saving.js";
import { SelectionBar, selected, selectOnly } from "fac/selection.js";
import { counted } from "fac/text.js";
import { adjust, go, openCategory, view } from "fac/view.js";
import { h } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

const ORDERS = { likeness: "Likeness", doubt: "Doubt" };
const ONLY = { all: "All", unchecked: "Unchecked", newest: "Newest" };
/** In pixels. @type {Record<string, number>} */
const SIDES = { small: 90, medium: 125, large: 190 };

const close = () => go({ category: "", parts: "" });

/** @param {{category: Category, isTop: boolean}} props */
export function CategoryWindow({ category, isTop }) {
  const [cursor, setCursorAt] = useState({ row: -1, place: -1 });
  // Its order is asked for once, so that no tile changes places while a person works through them.
  const members = facts(`members/${category.id}`, "once");
  const rows = useMemo(
    () => (members ? shownRows(category.id, view.order === "doubt" ? members.doubt : members.likeness) : []),
    [members, run, view.order, view.only],
  );
  const tiles = useMemo(() => (view.bursts === "yes" ? asTiles(rows) : rows.map((row) => [row])), [rows, view.bursts]);
  const hasBursts = useMemo(() => new Set(rows.map((row) => images.groups[row])).size < rows.length, [rows]);
  const placeOf = (/** @type {number} */ row) => tiles.findIndex((rows) => rows.includes(row));
  // The cursor stays with its tile as others leave. If that leaves, it is on the one that takes its place.
  const found = useMemo(() => placeOf(cursor.row), [cursor, tiles]);
  const place = found >= 0 ? found : Math.min(cursor.place, tiles.length - 1);
  const setCursor = (/** @type {number} */ place) => setCursorAt({ row: tiles[place]?.[0] ?? -1, place });
  useLayoutEffect(() => {
    const enlarged = view.photo ? placeOf(Number(view.photo)) : -1;
    if (enlarged >= 0) setCursor(enlarged);
  }, [view.photo]);
  useLayoutEffect(() => setCursor(-1), [view.order, view.only, view.bursts]);
  const latest = useRef(category);
  latest.current = category;
  useLayoutEffect(
    () => () => {
      forget(`members/${category.id}`);
      selectOnly([]);
      // Where its images have gone into another, the window follows them there.
      const isGone = view.category === String(category.id) && !categories.has(category.id);
      if (isGone) adjust({ category: String(heirOf(latest.current)), parts: "" });
    },
    [],
  );

  const listed = useMemo(() => listedCategories().map(({ id }) => id), []);
  const following = listed.slice(listed.indexOf(category.id) + 1).find((id) => categories.has(id));
  const preceding = listed.slice(0, Math.max(listed.indexOf(category.id), 0)).findLast((id) => categories.has(id));
  const turnTo = (/** @type {number | undefined} */ id) => () => id !== undefined && openCategory(id);
  const isInParts = editable && view.parts !== "";
  const flipParts = () => adjust({ parts: isInParts ? "" : "0" });
  useKeys(
    {
      "[": turnTo(preceding),
      "]": turnTo(following),
      g: editable && flipParts,
      r: editable && !isInParts && acceptRun,
    },
    isTop,
  );

  /** What is selected has been picked out as wrong, and is left for the next step. */
  async function acceptRun() {
    const passed = tiles
      .slice(0, place + 1)
      .flat()
      .filter((row) => !isChecked(row) && !selected.has(row));
    if (passed.length && (await order("confirm", { images: passed })) && view.only === "unchecked") setCursor(-1);
  }

  // After a selection has gone, a second press of the key must not take whichever tile has moved up.
  const onDone = (/** @type {boolean} */ hadSelection) => hadSelection && setCursor(-1);
  const onClose = () => (selected.size ? selectOnly([]) : close());
  const withoutPicture = editable || view.only !== "all" ? 0 : sizeOf(category) - rows.length;
  const grid =
    tiles.length || !members
      ? h(Grid, {
          key: view.order + view.only,
          tiles,
          side: SIDES[view.tiles] ?? SIDES.medium,
          cursor: place,
          setCursor,
          isTop,
        })
      : el(
          "div.grid",
          {},
          nothing(
            view.only === "unchecked" ? "Every image here has been checked." : "There is no such image to show here.",
          ),
        );
  return h(
    Layer,
    { label: category.name, kind: view.photo && !isTop ? "full beneath" : "full", isTop, onClose },
    el(
      "div.row.heading",
      {},
      el("h2", { id: "category-name" }, category.name),
      badges(category),
      el("span.muted", {}, `Category ${category.id} · ${sizeInWords(category)}`),
      sessionBars(category),
      el("span.grows"),
      brighten(),
      keyed("Previous", "[", turnTo(preceding), { disabled: preceding === undefined, class: "repeats" }),
      keyed("Next", "]", turnTo(following), { disabled: following === undefined, class: "repeats" }),
      press("Close", close),
    ),
    el(
      "div.row.tools",
      {},
      editable ? wholeActions(category) : suggestions(category, () => {}),
      el("span.grows"),
      el(
        "div.row.showing",
        {},
        !isInParts && [
          hasBursts && toggle("Stack bursts", view.bursts === "yes", (isOn) => adjust({ bursts: isOn ? "yes" : "no" })),
          choice("Order", ORDERS, view.order, (order) => adjust({ order })),
          choice("Images", ONLY, view.only, (only) => adjust({ only })),
          choice("Tiles", { small: "Small", medium: "Medium", large: "Large" }, view.tiles, (tiles) =>
            adjust({ tiles }),
          ),
        ],
        editable && keyed(isInParts ? "As one grid" : "Sub-groups", "G", flipParts),
      ),
    ),
    withoutPicture > 0 &&
      el(
        "p.muted.reason",
        {},
        `This report has no picture of ${counted(withoutPicture, "more image")}, to keep it small or to leave out people. fac review shows them all.`,
      ),
    el(
      "div.beside",
      {},
      isInParts ? h(Parts, { key: view.parts, category }) : grid,
      category.nearest.length > 0 &&
        el(
          "div.neighbours",
          {},
          el("h3", {}, "Nearest categories"),
          category.nearest.map(([id, gap]) => neighbour(category, id, gap)),
        ),
    ),
    editable &&
      !isInParts &&
      h(
        SelectionBar,
        { atHand: tiles[place] ?? [], isTop, onDone },
        keyed("Right up to here", "R", acceptRun, {
          disabled: place < 0,
          title: "Confirm every tile up to the one at hand, except those selected",
        }),
      ),
  );
}

/** Those in `ordered` that are still its own, then any that have come since. @param {number} id @param {number[]} ordered */
function shownRows(id, ordered) {
  const isShown = (/** @type {number} */ row) =>
    categoryOf(row) === id &&
    (view.only !== "unchecked" || !isChecked(row)) &&
    (view.only !== "newest" || sessionOf(row) === newest()) &&
    (editable || !run.hasPhotos || address(row) !== null);
  const known = new Set(ordered);
  return [...ordered.filter(isShown), ...(editable ? rowsWhere((row) => isShown(row) && !known.has(row)) : [])];
}

/** @param {Category} category */
function wholeActions(category) {
  const of = { category: category.id };
  const onName = (/** @type {string} */ value) => giveName(category, value);
  return [
    h(NameField, {
      label: "Name",
      value: category.named ? category.name : "",
      placeholder: "Name or merge…",
      button: "Name",
      onName,
    }),
    suggestions(category, onName),
    !category.junk && !category.kept && press("Looks right", () => order("confirm", of)),
    press("Split in two", () => order("split", of)),
    category.junk ? press("Not junk", () => order("restore", of)) : press("Mark as junk", () => order("junk", of)),
  ];
}

/** @param {Category} category @param {number} id @param {number} gap */
function neighbour(category, id, gap) {
  const other = categories.get(id);
  if (!other) return null;
  const merge = () => order("merge", { category: category.id, value: id });
  return el(
    "div.neighbour",
    { key: id },
    el(
      "button.plain",
      { "aria-label": `Go to ${other.name}`, onClick: () => openCategory(id) },
      el(
        "span.strip",
        {},
        other.typical.slice(0, 3).map((row) => picture(row)),
      ),
      el("strong", { title: other.name }, other.name),
    ),
    el(
      "div.row",
      {},
      el("span.muted.grows", {}, `distance ${Math.max(gap, 0).toFixed(2)}`),
      editable && press("Merge", merge, { class: "small", "aria-label": `Merge into ${other.name}` }),
    ),
  );
}
