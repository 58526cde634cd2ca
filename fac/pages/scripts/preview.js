// What a change would do beyond what was selected, shown before it is made.

import { images, run } from "fac/data.js";
import { el, press } from "fac/dom.js";
import { Layer } from "fac/layers.js";
import { picture } from "fac/pictures.js";
import { counted, number, sum } from "fac/text.js";
import { h } from "preact";
import { useState } from "preact/hooks";

/** @typedef {{change: Change, preview: Preview, answer: (change: Change | null) => void}} Asking */

const FIRST = { class: "main", "data-first": true };

/** @param {Asking} props */
export function PreviewDialog(props) {
  if (props.preview.is_number) return numberOrName(props);
  return props.preview.meant ? spelling(props) : h(Consequences, props);
}

/** @param {string} title @param {() => void} onClose @param {Children[]} content */
function dialog(title, onClose, ...content) {
  return h(
    Layer,
    { label: title, kind: "veil", isTop: true, onClose },
    el("div.dialog", {}, el("h2", {}, title), ...content),
  );
}

/** @param {Change} change @param {Partial<Order>} details @returns {Change} */
const altered = (change, details) => ({ ...change, order: change.order && { ...change.order, ...details } });

/** @param {Asking} props */
function spelling({ change, preview: { meant }, answer }) {
  const cancel = () => answer(null);
  return dialog(
    `Did you mean ${meant}?`,
    cancel,
    el(
      "div.row.tools",
      {},
      press(`Yes, ${meant}`, () => answer(altered(change, { value: meant ?? "" })), FIRST),
      press(`No, ${change.order?.value}`, () => answer({ ...change, spelt: true })),
      press("Cancel", cancel),
    ),
  );
}

/** @param {Asking} props */
function numberOrName({ change, preview: { meant, meant_id: id }, answer }) {
  const { action, value } = change.order ?? {};
  const cancel = () => answer(null);
  const asName = () => answer({ ...change, spelt: true });
  const asNumber = () => answer(altered(change, { action: action === "name" ? "merge" : action, value: id ?? "" }));
  return dialog(
    id === null ? `There is no category ${value}` : `Did you mean category ${id}, ${meant}?`,
    cancel,
    el(
      "div.row.tools",
      {},
      id !== null && press(`Yes, ${action === "name" ? "merge into " : ""}${meant}`, asNumber, FIRST),
      press(`Use ${value} as a name`, asName),
      press("Cancel", cancel, id === null ? FIRST : {}),
    ),
  );
}

/** @param {Asking} props */
function Consequences({ change, preview: { warnings, size, moves, has_followers }, answer }) {
  const [spared, setSpared] = useState(/** @type {number[]} */ ([]));
  const cancel = () => answer(null);
  const teaches = size > 0 && (change.order?.action === "label" || change.order?.lookalikes);
  // A question about a whole category is still answered for all of it.
  const chosen = change.shown === undefined ? { action: "move", lookalikes: false } : { followers: [] };
  const mayPick = has_followers && change.order !== undefined;

  /** @param {number} row @param {boolean} isLarge */
  function follower(row, isLarge) {
    const shown = picture(row, isLarge ? "medium" : "thumbnail");
    if (!mayPick) return shown;
    const isSpared = spared.includes(row);
    const onClick = () => setSpared(isSpared ? spared.filter((other) => other !== row) : [...spared, row]);
    return el(
      "button.plain.tile.repeats",
      { key: row, "aria-label": `Leave ${images.ids[row]} where it is`, "aria-pressed": isSpared, onClick },
      shown,
      isSpared && el("span.mark", {}, "stays"),
    );
  }
  const unlisted = size - sum(moves.map((move) => move.size));
  return dialog(
    !warnings.length ? `This moves ${counted(size - spared.length, "more image")}` : "Are you sure?",
    cancel,
    warnings.map((warning) => el("p.warning", {}, warning)),
    el(
      "div.row.tools",
      {},
      press("Go ahead", () => answer({ ...altered(change, { spared }), accepted: true }), warnings.length ? {} : FIRST),
      teaches && press("Only what I chose", () => answer(altered(change, chosen))),
      press("Cancel", cancel, warnings.length ? FIRST : {}),
      mayPick && el("span.muted", {}, "Click any that should stay."),
    ),
    moves.map(({ source, target, size, images }) => {
      const sample = images.length < size ? `, such as these ${images.length}` : "";
      const isLarge = run.categories.some(({ name, empty }) => empty && [source, target].includes(name));
      return el(
        "section",
        {},
        el("h3", {}, `${number(size)} from ${source} to ${target}${sample}`),
        el(
          "div.tiles",
          { class: isLarge && "whole-frames" },
          images.map((row) => follower(row, isLarge)),
        ),
      );
    }),
    unlisted > 0 && el("p.muted", {}, `And ${number(unlisted)} more, among other categories.`),
  );
}
