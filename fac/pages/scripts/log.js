// The tab with the review log, from which any entry is undone or redone.

import { editable, facts } from "fac/data.js";
import { nothing, press, section, table } from "fac/dom.js";
import { save } from "fac/saving.js";
import { number } from "fac/text.js";

const STATES = {
  holds: "Holds",
  undone: "Undone",
  waits: "Made after a later session",
  lost: "Does not apply",
  disputed: "In dispute",
  replaced: "Replaced",
};

export function LogTab() {
  const log = facts("log");
  if (!log) return nothing("Working it out…");
  if (!log.total) return nothing("Nothing has been decided yet.");
  const rows = log.lines.map((line, place) => {
    const startsEntry = line.entry !== log.lines[place - 1]?.entry;
    const state = STATES[line.state] + (line.reason && `: ${line.reason}`);
    const cells = [
      line.text,
      state,
      line.source,
      new Date(line.time).toLocaleString(),
      String(line.session),
      String(line.entry),
    ];
    return editable ? [...cells, startsEntry && reverse(line)] : cells;
  });
  const header = ["Decision", "In this run", "From", "When", "After session", "Entry", ...(editable ? ["Change"] : [])];
  const cut =
    log.total > rows.length ? ` These are ${rows.length} of ${number(log.total)}; fac review log lists them all.` : "";
  return section("Decisions", `The newest first.${cut}`, table(header, rows, 4));
}

/** @param {Logged} line */
function reverse({ entry, state }) {
  const [text, change] = state === "undone" ? ["Redo", { redo: entry }] : ["Undo", { undo: entry }];
  return press(text, () => save(change), { class: "small", "aria-label": `${text} entry ${entry}` });
}
