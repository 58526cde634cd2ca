// The tab with a card for each category.

import { sessionBars } from "fac/charts.js";
import { categoryOf, editable, newest, run, sizeOf } from "fac/data.js";
import { choice, el, nothing, press, section } from "fac/dom.js";
import { NameField } from "fac/field.js";
import { useKeys } from "fac/layers.js";
import { badges, giveName, isNew, sizeInWords, suggestions } from "fac/naming.js";
import { picture, tiles } from "fac/pictures.js";
import { categoriesFound, imagesFound, searchBox } from "fac/search.js";
import { counted, number } from "fac/text.js";
import { adjust, openCategory, view } from "fac/view.js";
import { h } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";

const IMAGES_FOUND = 12; // that are shown at once

const inNewest = (/** @type {Category} */ category) => category.sizes[newest()];
const unsureShare = (/** @type {Category} */ category) =>
  (category.doubtful + category.unfamiliar) / Math.max(sizeOf(category), 1);

/** @type {Record<string, [string, (category: Category) => unknown]>} */
const FILTERS = {
  all: ["All", () => true],
  new: ["New in this session", isNew],
  returning: ["Seen again in this session", (category) => !isNew(category) && inNewest(category)],
  unnamed: ["Without a name", (category) => !category.named && !category.junk],
  named: ["Named", (category) => category.named],
  unsure: ["With doubtful or unfamiliar images", unsureShare],
  junk: ["Junk", (category) => category.junk],
};

/** @type {Record<string, [string, (a: Category, b: Category) => number]>} */
export const SORTS = {
  newest: [
    "Newest first",
    (a, b) => Number(isNew(b)) - Number(isNew(a)) || inNewest(b) - inNewest(a) || b.born - a.born,
  ],
  largest: ["Largest first", (a, b) => sizeOf(b) - sizeOf(a)],
  smallest: ["Smallest first", (a, b) => sizeOf(a) - sizeOf(b)],
  unsure: ["Least sure first", (a, b) => unsureShare(b) - unsureShare(a)],
  name: ["By name", (a, b) => a.name.localeCompare(b.name, undefined, { numeric: true })],
};

const titles = (/** @type {Record<string, [string, unknown]>} */ entries) =>
  Object.fromEntries(Object.entries(entries).map(([key, [title]]) => [key, title]));

/** Those that the filter and the search leave, in their order. */
export function listedCategories(found = imagesFound()) {
  const [byName, holding] = [categoriesFound(), new Set(found.map(categoryOf))];
  const [[, passes], [, compare]] = [FILTERS[view.show] ?? FILTERS.all, SORTS[view.sort] ?? SORTS.newest];
  const listed = run.categories.filter(
    (category) => passes(category) && (byName.has(category.id) || holding.has(category.id)),
  );
  return listed.sort((a, b) => Number(byName.has(b.id)) - Number(byName.has(a.id)) || compare(a, b) || a.id - b.id);
}

/** @param {{isTop: boolean}} props */
export function CardsTab({ isTop }) {
  // From outside the cards, as after a reload, the arrows lead into them. Up and down still scroll.
  const enter = () => document.querySelector(/** @type {"button"} */ (".cover"))?.focus();
  useKeys({ ArrowLeft: enter, ArrowRight: enter }, isTop);
  const found = useMemo(imagesFound, [view.search, run.rows]);
  const listed = listedCategories(found);
  // A card that has been named may leave the list. The focus then goes to the one that takes its place.
  const focused = useRef(-1);
  const onFocusIn = (/** @type {FocusEvent & {currentTarget: Element, target: Element}} */ event) => {
    focused.current = [...event.currentTarget.children].findIndex((card) => card.contains(event.target));
  };
  useLayoutEffect(() => {
    const heir = document.querySelectorAll(".card")[focused.current];
    if (document.activeElement === document.body) heir?.querySelector("input")?.focus({ preventScroll: true });
  }, [listed.length]);
  const share = listed.length < run.categories.length ? `${number(listed.length)} of ` : "";
  const rest = found.length > IMAGES_FOUND && "Enlarge one to step through them all.";
  return [
    el(
      "div.row.tools",
      {},
      searchBox(),
      choice("Show", titles(FILTERS), view.show, (show) => adjust({ show })),
      choice("Sort", titles(SORTS), view.sort, (sort) => adjust({ sort })),
      el("span.grows"),
      el("span.muted", { "aria-live": "polite" }, share + counted(run.categories.length, "category", "categories")),
    ),
    found.length > 0 &&
      el(
        "div.found",
        {},
        section(`${counted(found.length, "image")} found`, rest, tiles(found.slice(0, IMAGES_FOUND), found)),
      ),
    el(
      "div.cards",
      { class: !run.hasPhotos && "wordy-cards", onKeyDown: moveAmongCards, onFocusIn },
      listed.map((category) => h(Card, { key: category.id, category })),
    ),
    !listed.length && nothing("No category matches."),
  ];
}

/** There may be thousands, so one is drawn again only if what it shows has changed. @param {{category: Category}} props */
function Card({ category }) {
  return useMemo(() => card(category), [run.rows, JSON.stringify({ ...category, nearest: null })]);
}

/** @param {Category} category */
function card(category) {
  const { id, name, named } = category;
  const onName = (/** @type {string} */ value) => giveName(category, value);
  const title = editable
    ? h(NameField, {
        label: `Name of category ${id}`,
        value: named ? name : "",
        placeholder: name,
        onName,
        savesOnLeaving: true,
      })
    : el("h2.minor", { title: name }, name);
  const isFrame = run.hasPhotos && category.leastSure.length > 0;
  return el(
    "article.card",
    { class: category.junk && "junk", "data-category": id },
    el(
      "button.plain.cover",
      { class: isFrame && "one-frame", "aria-label": `Open ${name}`, onClick: () => openCategory(id) },
      isFrame ? picture(category.leastSure[0], "medium") : category.typical.map((row) => picture(row)),
    ),
    el("div.row", {}, el("div.grows", {}, title), badges(category)),
    el("div.row", {}, el("span.muted.grows", {}, sizeInWords(category)), sessionBars(category)),
    isFrame &&
      el(
        "div.row",
        {},
        press("Look for missed animals", () => openCategory(id), { class: "small" }),
      ),
    suggestions(category, onName),
  );
}

/** @param {KeyboardEvent & {currentTarget: HTMLElement}} event */
function moveAmongCards(event) {
  const covers = [...event.currentTarget.querySelectorAll(/** @type {"button"} */ (".cover"))];
  const place = covers.indexOf(/** @type {HTMLButtonElement} */ (event.target));
  const across = getComputedStyle(event.currentTarget).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[event.key];
  if (place < 0 || !step) return;
  event.preventDefault();
  covers[place + step]?.focus();
}
