// The tab where suggested names are checked against their photos, and accepted together.

import { editable, nameOf, run, sizeOf } from "fac/data.js";
import { el, nothing, press, toggle } from "fac/dom.js";
import { tiles } from "fac/pictures.js";
import { pending, save } from "fac/saving.js";
import { counted } from "fac/text.js";
import { openCategory } from "fac/view.js";
import { useState } from "preact/hooks";

const CLOSE_SECOND = 0.1; // the share from which the next best name is shown too

/** @param {Category} category */
const nameFor = (category) => category.suggested[0][0];
const keyOf = (/** @type {Category} */ category) => `${category.id} ${nameFor(category)}`;

export function SuggestedTab() {
  const [ticks, setTicks] = useState(/** @type {Record<string, boolean>} */ ({}));
  const listed = run.categories.filter(({ fits }) => fits).sort((a, b) => a.suggested[0][1] - b.suggested[0][1]);
  if (!listed.length) return nothing("No suggested name is left.");

  // A name that would merge two categories is left for the person to tick.
  const isTicked = (/** @type {Category} */ category) => ticks[keyOf(category)] ?? category.namesake === null;
  const chosen = listed.filter(isTicked);
  const tickAll = (/** @type {boolean} */ tick) => () =>
    setTicks(Object.fromEntries(listed.map((category) => [keyOf(category), tick])));
  const accept = () => save({ names: chosen.map((category) => [category.id, nameFor(category)]) });

  /** @param {Category} category */
  function entry(category) {
    const [name, other, second] = [nameFor(category), category.namesake, category.suggested[1]];
    const tick = (/** @type {boolean} */ ticked) => setTicks({ ...ticks, [keyOf(category)]: ticked });
    return el(
      "article.question",
      { key: category.id, "data-suggested": category.id },
      el(
        "div.row.tools",
        {},
        el("h2.minor", {}, editable ? toggle(name, isTicked(category), tick) : name),
        el(
          "span.muted.grows",
          {},
          `Suggested for ${counted(sizeOf(category), "image")}.`,
          second?.[1] >= CLOSE_SECOND && ` It may also be ${second[0]}.`,
          other !== null && ` With this name it becomes one category with ${nameOf(other)}.`,
        ),
        press(`Open ${category.name}`, () => openCategory(category.id), { class: "small" }),
      ),
      tiles(category.typical),
    );
  }
  return [
    el(
      "div.row.tools",
      {},
      editable && [
        press(`Accept ${counted(chosen.length, "name")}`, accept, {
          class: "main",
          disabled: !chosen.length || pending.size > 0,
        }),
        press("Tick all", tickAll(true)),
        press("Tick none", tickAll(false)),
      ],
      el(
        "span.muted.grows",
        {},
        "These names are a model's guesses until they are accepted. The least sure come first.",
      ),
    ),
    listed.map(entry),
  ];
}
