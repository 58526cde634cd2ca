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
} from "fac/data.js";
import { choice, el, keyed, nothing, press, toggle } from "fac/dom.js";
import { NameField } from "fac/field.js";
import { asTiles, Grid, useCursor } from "fac/grid.js";
import { Layer, useKeys } from "fac/layers.js";
import { moreLikeThis, showLookalikes } from "fac/lookalikes.js";
import { badges, giveName, heirOf, sizeInWords, suggestions } from "fac/naming.js";
import { Parts } from "fac/parts.js";
import { address, brighten, picture, whyLeftOut } from "fac/pictures.js";
import { order } from "fac/saving.js";
import { SelectionBar, selected, selectOnly, useSelectable } from "fac/selection.js";
import { counted } from "fac/text.js";
import { beforeOtherKeys, isWaiting } from "fac/typeahead.js";
import { adjust, go, openCategory, view } from "fac/view.js";
import { h } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";

const ORDERS = { doubt: "Doubtful first", likeness: "Typical first" };
const ONLY = { all: "All", unchecked: "Unchecked", newest: "Newest" };
/** In pixels. @type {Record<string, number>} */
const SIDES = { small: 90, medium: 125, large: 190, huge: 380 };
const SIZES = { small: "Small", medium: "Medium", large: "Large", huge: "Huge" };
/** What a report says of the images that it has no picture of. */
const LEFT_OUT = {
  missing: "because their photos are missing. If they have moved, run fac relink OLD NEW.",
  people: "because they may show people.",
  size: "to keep it small. fac review shows them all.",
};

const close = () => go({ category: "", parts: "" });

/** @param {{category: Category, isTop: boolean}} props */
export function CategoryWindow({ category, isTop }) {
  // An animal may be small, and in just one frame of a burst.
  const hasWholeFrames = category.empty && run.hasPhotos;
  const size = view.tiles in SIDES ? view.tiles : hasWholeFrames ? "huge" : "medium";
  const stacks = view.bursts ? view.bursts === "yes" : !hasWholeFrames;
  // Its order is asked for once, so that no tile changes places while a person works through them.
  const members = facts(`members/${category.id}`, "once");
  const rows = useMemo(
    () => (members ? shownRows(category.id, view.order === "likeness" ? members.likeness : members.doubt) : []),
    [members, run, view.order, view.only],
  );
  const tiles = useMemo(() => (stacks ? asTiles(rows) : rows.map((row) => [row])), [rows, stacks]);
  const hasBursts = useMemo(() => new Set(rows.map((row) => images.groups[row])).size < rows.length, [rows]);
  const [place, setCursor] = useCursor(tiles);
  useLayoutEffect(() => () => setCursor(-1), [view.order, view.only, stacks]);
  const isInParts = editable && view.parts !== "";
  useSelectable(rows, !isInParts && !view.like);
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
  const rowAtCursor = isInParts ? undefined : tiles[place]?.[0];
  const flipParts = () => adjust({ parts: isInParts ? "" : "0" });
  useKeys(
    {
      "[": turnTo(preceding),
      "]": turnTo(following),
      g: editable && flipParts,
      l: showLookalikes(rowAtCursor),
      r: editable && !isInParts && acceptRun,
    },
    isTop,
  );

  /** What is selected has been picked out as wrong, and is left for the next step. */
  function acceptRun() {
    const passed = tiles
      .slice(0, place + 1)
      .flat()
      .filter((row) => !isChecked(row) && !selected.has(row));
    if (!passed.length || isWaiting()) return;
    beforeOtherKeys(async () => {
      const isSaved = await order("confirm", { images: passed });
      if (isSaved && view.only === "unchecked") setCursor(-1);
      return isSaved;
    });
  }

  // After a selection has gone, a second press of the key must not take whichever tile has moved up.
  const onDone = (/** @type {boolean} */ hadSelection) => hadSelection && setCursor(-1);
  const onClose = () => (selected.size ? selectOnly([]) : close());
  const leftOut = useMemo(() => (editable || view.only !== "all" ? [] : leftOutOf(category, rows)), [rows]);
  const grid =
    tiles.length || !members
      ? h(Grid, {
          key: view.order + view.only,
          tiles,
          side: SIDES[size],
          hasWholeFrames,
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
    {
      label: category.name,
      kind: (view.photo || view.like) && !isTop ? "full beneath" : "full",
      isTop,
      onClose,
      origin: `[data-category="${category.id}"] .cover`,
    },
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
          hasBursts && toggle("Stack bursts", stacks, (isOn) => adjust({ bursts: isOn ? "yes" : "no" })),
          choice("Order", ORDERS, view.order, (order) => adjust({ order })),
          choice("Images", ONLY, view.only, (only) => adjust({ only })),
          choice("Tiles", SIZES, size, (tiles) => adjust({ tiles })),
          editable && moreLikeThis(rowAtCursor),
        ],
        editable && keyed(isInParts ? "As one grid" : "Sub-groups", "G", flipParts),
      ),
    ),
    leftOut.map((text) => el("p.muted.reason", {}, text)),
    editable &&
      hasWholeFrames &&
      !isInParts &&
      el("p.muted.reason", {}, "If a frame has an animal, click it and then the animal's name below."),
    el(
      "div.beside",
      {},
      isInParts ? h(Parts, { key: view.parts, category }) : grid,
      category.nearest.length > 0 &&
        !hasWholeFrames &&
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
        { atCursor: tiles[place] ?? [], isTop, onDone },
        keyed("Right up to here", "R", acceptRun, {
          disabled: place < 0,
          title: "Confirm every tile up to the cursor, except those selected",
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

/** A sentence for each reason that a report has for not showing all. @param {Category} category @param {number[]} shown */
function leftOutOf(category, shown) {
  const isShown = new Set(shown);
  const reasons = rowsWhere((row) => categoryOf(row) === category.id && !isShown.has(row)).map(whyLeftOut);
  return Object.entries(LEFT_OUT).flatMap(([reason, words]) => {
    const count = reasons.filter((other) => other === reason).length;
    return count
      ? `This report has no picture of ${counted(count, shown.length ? "more image" : "image")}, ${words}`
      : [];
  });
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
      savesOnLeaving: true,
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
