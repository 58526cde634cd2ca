// What a category's card, its window and its question share: badges, counts, and the ways to name it.

import { categories, categoryOf, editable, newest, run, sizeOf } from "fac/data.js";
import { el, press } from "fac/dom.js";
import { markUsed } from "fac/recent.js";
import { order } from "fac/saving.js";
import { counted, number } from "fac/text.js";

const MOST_OFFERED = 3;
const LEAST_SCORE = 0.02;

/** @param {Category} category */
export const isNew = (category) => category.born === newest();

/** @param {Category} category */
export function badges(category) {
  const words = [
    category.junk && "junk",
    category.kept && !category.junk && "confirmed",
    isNew(category) && newest() > 0 && "new",
  ];
  return words.filter(Boolean).map((word) => el(`span.badge.${word}`, {}, word));
}

/** @param {Category} category */
export function sizeInWords(category) {
  const { doubtful, unfamiliar } = category;
  const parts = [
    counted(sizeOf(category), "image"),
    doubtful && `${number(doubtful)} doubtful`,
    unfamiliar && `${number(unfamiliar)} unfamiliar`,
  ];
  return parts.flatMap((part) => (part ? part.replace(" ", "\u00a0") : [])).join(" · ");
}

/** An empty name clears the one that it has. @param {Category} category @param {string} value */
export async function giveName(category, value) {
  // A field that goes with its category must not rename the one that this was merged into.
  if (!categories.has(category.id)) return false;
  if (!value) return order("unname", { category: category.id });
  const isSaved = await order("name", { category: category.id, value });
  if (isSaved) markUsed(heirOf(category));
  return isSaved;
}

/** The id of the category that its images are in now. @param {Category} category */
export const heirOf = (category) => (categories.has(category.id) ? category.id : categoryOf(category.typical[0]));

/** A model's names for it, none of which counts until it is pressed. @param {Category} category @param {(name: string) => unknown} choose */
export function suggestions(category, choose) {
  if (!category.suggested.length) return null;
  const likely = category.suggested.slice(0, MOST_OFFERED).filter(([, score], place) => !place || score >= LEAST_SCORE);
  const offers = likely.map(([name, score]) => {
    const title = `${name}: ${Math.round(100 * score)}% among your names, by ${run.suggestedBy}`;
    return editable ? press(name, () => choose(name), { class: "small", title }) : el("span.offer", { title }, name);
  });
  const lead = category.fits ? "A model suggests" : "No listed name fits. The nearest:";
  return el("div.row.suggested", {}, el("span.muted", {}, lead), offers);
}
