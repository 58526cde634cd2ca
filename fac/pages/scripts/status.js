// The line at the foot of the review page: whether all is saved, what was done last, and the way back.

import { trouble } from "fac/data.js";
import { el, keyed, press } from "fac/dom.js";
import { asking, pending, redo, redoable, refresh, save, told, undo, undoable } from "fac/saving.js";
import { counted, sentence } from "fac/text.js";
import { heldKeys } from "fac/typeahead.js";

export function StatusLine() {
  const isSaving = pending.size > 0 && !asking;
  const words = told?.failed
    ? told.text
    : trouble
      ? sentence(trouble)
      : (told?.text ?? "Each decision is saved as you make it.");
  const [text, change] = (!trouble && told?.reverse) || [];
  return el(
    "footer",
    { class: (trouble || told?.failed) && "failed", inert: asking !== null },
    el("span.said", { role: "status", title: words, "aria-busy": isSaving }, words),
    text && change && press(text, () => save(change), { class: "small" }),
    trouble && press("Try again", refresh, { class: "small" }),
    el(
      "span.grows.saving",
      {},
      isSaving && "Saving…",
      heldKeys.length > 0 && ` ${counted(heldKeys.length, "key")} to follow`,
    ),
    keyed("Undo", "U", undo, { class: "small", disabled: !undoable(), title: undoable()?.text }),
    press("Redo", redo, { class: "small", disabled: !redoable(), title: redoable()?.text }),
  );
}
