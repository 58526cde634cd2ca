// A field for a name. It always shows whether what is in it has been saved.

import { el, fieldOf } from "fac/dom.js";
import { unanswered } from "fac/saving.js";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

const LONGEST_NAME = 200;

/**
 * Enter saves, or tries again, and Escape cancels. Where it has a `value`, emptying it saves an empty name.
 * @param {object} props
 * @param {string} props.label
 * @param {(name: string) => Promise<boolean>} props.onName resolves to whether it was saved
 * @param {string} [props.value] what is in the store
 * @param {string} [props.placeholder]
 * @param {string} [props.button]
 * @param {string} [props.id]
 * @param {boolean} [props.savesOnLeaving]
 * @param {boolean} [props.disabled]
 */
export function NameField({ label, onName, value = "", placeholder, button, id, savesOnLeaving, disabled }) {
  const [draft, setDraft] = useState(/** @type {string | null} */ (null));
  const [state, setState] = useState(/** @type {"" | "saving" | "unsaved"} */ (""));
  const leave = useRef(() => {});
  const field = useRef(/** @type {HTMLInputElement | null} */ (null));
  // Going back, or on to the next category, takes the field away without a blur.
  useLayoutEffect(() => () => leave.current(), []);
  // What was marked as not saved may turn out to have been.
  useLayoutEffect(() => {
    if (state === "unsaved" && draft?.trim() === value) cancel();
  }, [value]);
  leave.current = () => savesOnLeaving && !state && submit();

  function cancel() {
    leave.current = () => {};
    setDraft(null);
    setState("");
  }

  async function submit() {
    if (draft === null || state === "saving" || disabled) return;
    if (draft.trim() === value) return cancel();
    leave.current = () => {};
    setState("saving");
    if (!(await onName(draft.trim()))) return setState("unsaved");
    cancel();
    // Or the next key, such as U for undo, would be typed into the name and saved with it.
    if (savesOnLeaving) field.current?.blur();
  }

  const input = el("input", {
    id,
    ref: field,
    type: "text",
    list: "names",
    autocomplete: "off",
    maxLength: LONGEST_NAME,
    "aria-label": label,
    "aria-invalid": state === "unsaved",
    placeholder,
    value: draft ?? value,
    readOnly: state === "saving",
    onInput: (/** @type {Event} */ event) => setDraft(fieldOf(event).value),
    // Going to another window is not leaving the field.
    onBlur: () => document.hasFocus() && leave.current(),
    onKeyDown: (/** @type {KeyboardEvent} */ event) => event.key === "Escape" && cancel(),
  });
  const onSubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    submit();
  };
  const warning = `${unanswered ? "Perhaps not saved" : "Not saved"}. Enter tries again.`;
  const mark = state === "unsaved" && el("span.unsaved", { role: "alert" }, warning);
  return el("form.name", { onSubmit, class: state }, input, button && el("button.main", { disabled }, button), mark);
}
