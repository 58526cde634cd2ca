// The whole page, drawn from its facts (data.js), its view (view.js) and what is being saved (saving.js).

import { AccuracyTab } from "fac/accuracy.js";
import { AuditTab } from "fac/audit.js";
import { CardsTab } from "fac/cards.js";
import { CategoryWindow } from "fac/category.js";
import { Closeup } from "fac/closeup.js";
import { CountTab } from "fac/count.js";
import { categories, editable, images, run, trouble } from "fac/data.js";
import { el, nothing, press } from "fac/dom.js";
import { FilesTab } from "fac/files.js";
import { Help } from "fac/help.js";
import { focusTop, isTyping, useKeys } from "fac/layers.js";
import { LogTab } from "fac/log.js";
import { LookalikesWindow } from "fac/lookalikes.js";
import { MapTab } from "fac/map.js";
import { flipBrightness } from "fac/pictures.js";
import { PreviewDialog } from "fac/preview.js";
import { QuestionsTab } from "fac/questions.js";
import { drawWith, redraw } from "fac/redraw.js";
import { asking, pending, redo, refresh, undo } from "fac/saving.js";
import { dropHidden } from "fac/selection.js";
import { SpeciesTab } from "fac/species.js";
import { StatusLine } from "fac/status.js";
import { SuggestedTab } from "fac/suggested.js";
import { sentence } from "fac/text.js";
import { holdEarlyKeys } from "fac/typeahead.js";
import { adjust, go, view } from "fac/view.js";
import { h, render } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";

/** @type {Record<string, [title: string, content: import("preact").FunctionComponent<{isTop: boolean}>]>} */
const TABS = {
  categories: ["Categories", CardsTab],
  suggested: ["Suggested names", SuggestedTab],
  questions: ["Questions", QuestionsTab],
  map: ["Map", MapTab],
  count: ["Class count", CountTab],
  accuracy: ["Accuracy", AccuracyTab],
  files: ["Files", FilesTab],
  log: ["Decisions", LogTab],
  species: ["Species", SpeciesTab],
  audit: ["Audit", AuditTab],
};
const RETRY = 2000; // milliseconds between tries to reach a server that has stopped
const darkness = matchMedia("(prefers-color-scheme: dark)");
const theme = () => view.theme || (darkness.matches ? "dark" : "light");

function Page() {
  const category = view.category ? categories.get(Number(view.category)) : undefined;
  const row = view.photo in images.ids ? Number(view.photo) : null;
  const like = view.like in images.ids ? Number(view.like) : null;
  const layers = { tabs: true, category, lookalikes: like !== null, closeup: row !== null, help: view.help, asking };
  const top = Object.entries(layers).findLast(([, isOpen]) => isOpen)?.[0];
  const deciding = editable ? { u: undo, "Control+z": undo, "Shift+u": redo, "Control+Shift+z": redo } : {};
  useKeys({ "?": () => go({ help: "keys" }), b: flipBrightness, ...deciding }, !asking);

  // What a window covers is left as it is, so that no decision waits for it to be drawn.
  const tabs = useRef(/** @type {Children} */ (null));
  const wasCovered = useRef(false);
  const isCovered = category !== undefined || like !== null || row !== null;
  if (!isCovered || !wasCovered.current) tabs.current = h(Tabs, { isTop: top === "tabs" });
  wasCovered.current = isCovered;
  document.documentElement.dataset.covered = String(isCovered);

  useLayoutEffect(() => dropHidden(row));

  const names = useMemo(namesToType, [run]);
  return [
    tabs.current,
    category && h(CategoryWindow, { key: `${run.rows} ${category.id}`, category, isTop: top === "category" }),
    like !== null && h(LookalikesWindow, { key: `${run.rows} like ${like}`, row: like, isTop: top === "lookalikes" }),
    row !== null && h(Closeup, { key: "closeup", row, isTop: top === "closeup" }),
    view.help ? h(Help, { key: "help", isTop: top === "help" }) : null,
    asking && h(PreviewDialog, { key: JSON.stringify(asking.change), ...asking }),
    editable && h(StatusLine, { key: "status" }),
    editable && names,
  ];
}

/** @param {{isTop: boolean}} props */
function Tabs({ isTop }) {
  const suggested = run.categories.some(({ fits }) => fits);
  const offered = Object.keys(TABS).filter(
    (tab) => ({ suggested, species: run.isSurvey, audit: run.audits > 0 })[tab] ?? true,
  );
  const current = offered.includes(view.tab) ? view.tab : offered[0];
  const goTo = (/** @type {string} */ tab) => () => {
    go({ tab });
    document.getElementById(`tab-${tab}`)?.focus();
  };
  function search() {
    if (current !== "map" && current !== "categories") go({ tab: "categories" });
    queueMicrotask(() => document.getElementById("search")?.focus());
  }
  // In review, the digits are names.
  const byDigit = editable ? [] : offered.map((tab, place) => [place + 1, goTo(tab)]);
  useKeys({ ...Object.fromEntries(byDigit), "/": search }, isTop);

  /** @param {KeyboardEvent} event */
  function onKeyDown(event) {
    const step = { ArrowLeft: offered.length - 1, ArrowRight: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    goTo(offered[(offered.indexOf(current) + step) % offered.length])();
  }
  const buttons = offered.map((tab) =>
    press(TABS[tab][0], goTo(tab), {
      id: `tab-${tab}`,
      role: "tab",
      "aria-controls": "panel",
      "aria-selected": tab === current,
      tabIndex: tab === current ? 0 : -1,
    }),
  );
  return el(
    "div.tabs",
    { class: current !== offered[0] && "brief", inert: !isTop },
    header(),
    el("nav", {}, el("div", { role: "tablist", "aria-label": "Sections", onKeyDown }, buttons)),
    el(
      "main",
      {},
      el(
        "div",
        { id: "panel", role: "tabpanel", tabIndex: -1, "aria-labelledby": `tab-${current}` },
        h(TABS[current][1], { key: current, isTop }),
      ),
    ),
  );
}

/** What every field for a name offers as it is typed in. */
function namesToType() {
  const given = run.categories.filter(({ named }) => named).map(({ name }) => name);
  const options = [...new Set([...given, ...run.checklist])].map((value) => el("option", { value }));
  return el("datalist", { id: "names" }, options);
}

function header() {
  const isDark = theme() === "dark";
  return el(
    "header",
    {},
    el(
      "div.top",
      {},
      el("span.brand", {}, "fac"),
      el("span.muted.made", {}, `${editable ? "Review" : "Report"} of ${run.run} · ${run.made}`),
      press("Keys", () => go({ help: "keys" }), { class: "quiet" }),
      press(isDark ? "Light" : "Dark", () => adjust({ theme: isDark ? "light" : "dark" }), { class: "quiet" }),
    ),
    el("h1", {}, run.headline),
    el("p.sentences", {}, run.sentences.join(" ")),
    run.notes.length > 0 &&
      el(
        "ul",
        { id: "notes" },
        run.notes.map((note) => el("li", {}, sentence(note))),
      ),
  );
}

/** The second click of a double-click, and a held Enter, are no second decision. @param {Event} event */
function onceOnly(event) {
  const isSecondClick =
    event instanceof MouseEvent &&
    event.detail > 1 &&
    event.target instanceof Element &&
    event.target.closest("button:not(.repeats)");
  const isHeld = event instanceof KeyboardEvent && event.repeat && event.key === "Enter";
  if (!isSecondClick && !isHeld) return;
  event.preventDefault();
  event.stopPropagation();
}

drawWith(() => {
  Object.assign(document.documentElement.dataset, { theme: theme(), bright: view.bright, editable });
  if (run) document.title = `${run.headline} · fac ${editable ? "review" : "report"}`;
  render(
    run ? h(Page, {}) : nothing(trouble ? sentence(trouble) : "Loading…"),
    /** @type {HTMLElement} */ (document.getElementById("page")),
  );
});
document.addEventListener("click", onceOnly, true);
document.addEventListener("keydown", onceOnly, true);
document.addEventListener("keydown", (event) => {
  // Escape in a field leaves the field, and closes nothing.
  if (event.key !== "Escape" || !isTyping(event) || !(event.target instanceof HTMLElement)) return;
  event.preventDefault();
  event.target.blur();
  if (event.target.closest(".layer")) focusTop();
});
darkness.addEventListener("change", redraw);
if (editable) {
  window.addEventListener("focus", refresh);
  window.addEventListener("beforeunload", (event) => pending.size > 0 && event.preventDefault());
  setInterval(() => trouble && !pending.size && refresh(), RETRY);
  holdEarlyKeys(() => asking !== null);
}
redraw();
refresh();
