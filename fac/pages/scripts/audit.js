// The tab on audits. The review page asks what each image of the sample is, and shows nothing of fac's guess.

import { categoryOf, editable, facts, forget, isFresh, run } from "fac/data.js";
import { el, keyed, nothing, press, section, table } from "fac/dom.js";
import { NameField } from "fac/field.js";
import { useKeys } from "fac/layers.js";
import { address, brighten, picture } from "fac/pictures.js";
import { markUsed, RecentNames } from "fac/recent.js";
import { redraw } from "fac/redraw.js";
import { pending, save } from "fac/saving.js";
import { counted, number, sentence } from "fac/text.js";
import { h } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** The answers that the server's list may not show yet, so that the next image need not wait. @type {Set<number>} */
const answered = new Set();
/** @type {Set<number>} */
const skipped = new Set();
/** What those rows belong to. */
let sample = "";
/** Whether the last name was typed. The next image then starts in its field, and otherwise listens to the keys. */
let wasTyped = false;

const percent = (/** @type {number | null} */ share) => `${(100 * (share ?? 0)).toFixed(1)}%`;
const span = (/** @type {Estimate} */ { low, high }) => `${percent(low)} to ${percent(high)}`;

/** @param {{isTop: boolean}} props */
export function AuditTab({ isTop }) {
  const [isPaused, setPaused] = useState(false);
  const current = `${run.rows} ${run.audits}`;
  const panel = facts("audit");
  if (current !== sample) {
    if (sample) forget("audit");
    sample = current;
    answered.clear();
    skipped.clear();
    redraw();
  }
  if (!panel) return nothing("Working it out…");
  if (!panel.audits.length) return nothing("No sample had been drawn by this session.");
  const isSettled = isFresh("audit") && !pending.size;
  if (isSettled) answered.clear();

  const unanswered = editable ? panel.unanswered.filter((row) => !answered.has(row)) : [];
  const row = unanswered.find((row) => !skipped.has(row));
  const { drawn } = panel.audits[0];
  if (row !== undefined && !isPaused) {
    const progress = `${number(drawn - unanswered.length)} of ${counted(drawn, "image")} answered.`;
    return h(AuditCard, { key: row, row, progress, isTop, pause: () => setPaused(true) });
  }
  if (!isSettled) return nothing("Working it out…");
  const resume = () => {
    skipped.clear();
    setPaused(false);
    redraw();
  };
  return [
    unanswered.length > 0 &&
      el(
        "div.row.tools",
        {},
        press(`Label the other ${counted(unanswered.length, "image")}`, resume, { class: "main" }),
      ),
    panel.audits.map(result),
  ];
}

/** @param {{row: number, progress: string, isTop: boolean, pause: () => void}} props */
function AuditCard({ row, progress, isTop, pause }) {
  const card = useRef(/** @type {HTMLElement | null} */ (null));
  const toField = () => card.current?.querySelector("input")?.focus({ preventScroll: true });
  useLayoutEffect(() => {
    if (wasTyped && document.activeElement === document.body) toField();
  }, []);

  /** @param {Order} order */
  async function answer(order, isTyped = false) {
    wasTyped = isTyped;
    answered.add(row);
    // A preview would name the image's category, and nothing moves but the image itself.
    const isSaved = await save({ order: { ...order, images: [row], is_blind: true }, accepted: true });
    if (!isSaved) answered.delete(row);
    else if (order.action === "move") markUsed(categoryOf(row));
    redraw();
    return isSaved;
  }
  const label = (/** @type {number | string} */ value, isTyped = false) => answer({ action: "move", value }, isTyped);
  const junk = () => answer({ action: "junk" });
  const skip = () => {
    wasTyped = false;
    skipped.add(row);
    redraw();
  };
  useKeys({ m: toField, j: junk, s: skip }, isTop);

  const whole = address(row, "unmarked");
  return el(
    "article.question.audit",
    { ref: card },
    el("h2", {}, "What is this?"),
    el("p.muted", {}, `${progress} The name that fac gave it is hidden, so that it cannot sway you.`),
    el(
      "div.row.tools",
      {},
      h(NameField, {
        label: "Your answer",
        placeholder: "Type a name (M)",
        button: "Answer",
        onName: (name) => label(name, true),
      }),
      keyed("Junk", "J", junk),
      keyed("I cannot tell", "S", skip),
      el("span.grows"),
      brighten(),
      whole && el("a", { href: whole, target: "_blank" }, "Larger"),
      press("Figures so far", pause, { class: "quiet" }),
    ),
    h(RecentNames, { choose: label, isTop }),
    el("div.lead", {}, picture(row, "unmarked")),
  );
}

/** @param {Audit} audit */
function result(audit) {
  const headlines = {
    "Names that were right": percent(audit.accuracy),
    "95% interval": span(audit),
    "Images checked": `${number(audit.checked)} of ${number(audit.drawn)}`,
  };
  const figures = Object.entries(headlines).map(([title, value]) =>
    el("div", {}, el("strong", {}, value), el("span.muted", {}, title)),
  );
  const header = ["Name at the draw", "Wrong ones were", "Checked", "Right", "95% interval"];
  const rows = audit.names.map((each) => [
    each.name,
    each.mistakes,
    number(each.checked),
    percent(each.accuracy),
    span(each),
  ]);
  return section(
    `Audit ${audit.number}`,
    [audit.summary, ...audit.notes.map(sentence)].join(" "),
    audit.checked > 0 && el("div.figures", {}, figures),
    rows.length > 0 && table(header, rows, 2),
  );
}
