// The queue. A report lists it, and the review page asks one question at a time.

import { categories, categoryOf, editable, facts, isFresh, nameOf, run, sizeOf } from "fac/data.js";
import { choice, el, keyed, nothing, press } from "fac/dom.js";
import { NameField } from "fac/field.js";
import { useKeys } from "fac/layers.js";
import { suggestions } from "fac/naming.js";
import { startsClose, tile, tiles } from "fac/pictures.js";
import { markUsed, RecentNames } from "fac/recent.js";
import { redraw } from "fac/redraw.js";
import { order, save } from "fac/saving.js";
import { counted, number, sum } from "fac/text.js";
import { beforeOtherKeys, isWaiting } from "fac/typeahead.js";
import { adjust, openCategory, view } from "fac/view.js";
import { h } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

const KINDS = {
  merge: "Likely merges",
  split: "Likely splits",
  name: "Names",
  doubt: "Images that may be misplaced",
  label: "Labels that look wrong",
};
const LISTED_IN_A_REPORT = 20;
const REFERENCES = 3;

/** @type {Set<string>} */
const skipped = new Set();
/** Whether the last name was typed. The next question then starts in its field, and otherwise listens to the keys. */
let wasTyped = false;
const keyOf = (/** @type {Question} */ question) =>
  `${run.rows} ${question.kind} ${question.images[0]} ${question.other}`;

/** @param {{isTop: boolean}} props */
export function QuestionsTab({ isTop }) {
  // While a category covers it, no decision waits for the queue.
  const version = useRef(run.version);
  if (isTop) version.current = run.version;
  const queue = facts("questions", version.current);
  if (!queue) return nothing("Working it out…");

  const { questions, asked, outlook } = queue;
  const kind = view.kind in KINDS ? view.kind : "all";
  const open = questions.filter((question) => ["all", question.kind].includes(kind) && !skipped.has(keyOf(question)));
  const shown = open.slice(0, editable ? 1 : LISTED_IN_A_REPORT);
  const total = kind === "all" ? sum(Object.values(asked)) : (asked[kind] ?? 0);
  const kinds = Object.entries(KINDS).map(([kind, text]) => [kind, `${text} (${number(asked[kind] ?? 0)})`]);
  const listing = shown.length < total ? `These are the first ${shown.length} of ${number(total)}. ` : "";
  const askAgain = () => {
    skipped.clear();
    redraw();
  };
  return [
    el(
      "div.row.tools",
      {},
      choice("Ask about", { all: "Most useful first", ...Object.fromEntries(kinds) }, kind, (kind) => adjust({ kind })),
      el(
        "span.muted.grows.outlook",
        {},
        outlook,
        !editable && total > 0 && ` ${listing}To answer them, run fac review.`,
      ),
    ),
    shown.map((question) => h(QuestionCard, { key: keyOf(question), question, isTop })),
    !open.length &&
      nothing("There is nothing more to ask. ", skipped.size > 0 && press("Ask the skipped ones again", askAgain)),
  ];
}

/** @param {Question} question */
function reasonFor({ kind, category, other, size, others, disagreement }) {
  if (disagreement) return `Two copies of the project were merged, and ${disagreement}.`;
  const [subject, rival] = [nameOf(category), nameOf(other)];
  if (kind === "merge") return `${subject} and ${rival} may be one category.`;
  if (kind === "label") return `It is labelled ${subject}, but looks more like ${rival}.`;
  if (kind === "doubt")
    return `It is in ${subject}${other === category ? ", but unlike the others" : `, but is close to ${rival}`}.`;
  if (kind === "split" && others) return `${counted(size, "image")} of ${subject} stand apart from the rest.`;
  if (kind === "split") return `It is in ${subject}, where it and ${counted(size - 1, "lookalike")} stand apart.`;
  const whole = categories.get(category);
  return `It is typical of ${subject}, so your answer names its ${counted(whole ? sizeOf(whole) : size, "image")}.`;
}

/** @param {{question: Question, isTop: boolean}} props */
function QuestionCard({ question, isTop }) {
  const { kind, category, other, images: rows, others } = question;
  const card = useRef(/** @type {HTMLElement | null} */ (null));
  const toField = () => card.current?.querySelector("input")?.focus({ preventScroll: true });
  useLayoutEffect(() => {
    if (wasTyped && document.activeElement === document.body) toField();
  }, []);

  // A question that has been answered stays until the next has come, and takes no second answer. Keys wait for the next.
  async function answer(/** @type {() => Promise<boolean>} */ saving, isTyped = false) {
    wasTyped = isTyped;
    return isFresh("questions") && !isWaiting() && beforeOtherKeys(saving);
  }
  const shown = kind === "name" || kind === "merge" ? category : undefined;
  async function label(/** @type {number | string} */ value, isTyped = false) {
    const isSaved = await answer(() => save({ order: { action: "label", images: [rows[0]], value }, shown }), isTyped);
    if (isSaved) markUsed(categoryOf(rows[0]));
    return isSaved;
  }
  const compare = (/** @type {boolean} */ same) => () =>
    others && answer(() => save({ compared: [rows[0], others[0], same], shown }));
  const junk = () => answer(() => order("junk", kind === "name" ? { category } : { images: [rows[0]] }));
  const mayStay = !others && kind !== "name";
  const stay = () => label(category);
  const mixed = () => openCategory(category, "0");
  const skip = () => {
    wasTyped = false;
    skipped.add(keyOf(question));
    redraw();
  };
  useKeys(
    { y: compare(true), n: compare(false), g: mixed, s: skip, m: toField, j: !others && junk, c: mayStay && stay },
    isTop && editable,
  );

  const whole = categories.get(category);
  const answers =
    editable &&
    el(
      "div.row.tools",
      {},
      others
        ? [keyed("Yes, the same", "Y", compare(true)), keyed("No, different", "N", compare(false))]
        : [
            h(NameField, {
              label: "Your answer",
              placeholder: "Type a name (M)",
              button: "Answer",
              onName: (name) => label(name, true),
            }),
            mayStay && keyed(`It is ${nameOf(category)}`, "C", stay),
            keyed(kind === "name" ? "All of them are junk" : "Junk", "J", junk),
          ],
      keyed("This is mixed", "G", mixed),
      kind === "name" && whole && suggestions(whole, label),
      el("span.grows"),
      keyed("Skip", "S", skip, { class: "repeats" }),
    );
  const nearest = whole?.nearest.map(([id]) => id) ?? [];
  const references = [...new Set([...(kind === "name" ? [] : [category, other]), ...nearest])].slice(0, REFERENCES);
  return el(
    "article.question",
    { ref: card, "aria-busy": isWaiting() || !isFresh("questions") },
    el("h2", {}, others ? "Are these two the same?" : "What is this?"),
    el("p.muted", {}, reasonFor(question)),
    answers,
    editable && !others && h(RecentNames, { choose: label, isTop }),
    el(
      "div.sides",
      {},
      side(rows, category, kind === "split" ? "Part of " : ""),
      others
        ? side(others, other, kind === "split" ? "The rest of " : "")
        : el(
            "div.references",
            {},
            references.map((id) => reference(id, label)),
          ),
    ),
  );
}

/** @param {number[]} rows @param {number} category @param {string} lead */
function side(rows, category, lead) {
  return el(
    "div",
    {},
    press(lead + nameOf(category), () => openCategory(category), { class: "link" }),
    el(
      "div.lead",
      {},
      startsClose(rows[0]) && el("div", {}, tile(rows[0], rows, "closeup")),
      tile(rows[0], rows, "enlargement"),
    ),
    tiles(rows.slice(1), rows),
  );
}

/** A category's typical images, to hold an answer against. @param {number} id @param {(id: number) => unknown} answer */
function reference(id, answer) {
  const typical = categories.get(id)?.typical ?? [];
  return el(
    "div",
    { key: id },
    el(
      "div.row",
      {},
      press(nameOf(id), () => openCategory(id), { class: "link grows" }),
      editable && press("It is this", () => answer(id), { class: "small", "aria-label": `It is this: ${nameOf(id)}` }),
    ),
    tiles(typical, typical, false),
  );
}
