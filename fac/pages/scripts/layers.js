// The page is a stack: the tabs, a category, a close-up, a dialog. Only the top one has the focus and the keys.

import { el } from "fac/dom.js";
import { useLayoutEffect, useRef } from "preact/hooks";

/** @param {Event} event */
export const isTyping = (event) =>
  event.target instanceof Element && event.target.matches("[type=text], [type=search]");

/**
 * While `isActive`, each key calls its action: "c", "Enter", "Shift+u", "Control+a". A held key repeats only arrows.
 * @param {Record<string, ((event: KeyboardEvent) => unknown) | false | undefined>} actions
 */
export function useKeys(actions, isActive = true) {
  useLayoutEffect(() => {
    if (!isActive) return;
    /** @param {KeyboardEvent} event */
    function onKey(event) {
      if (event.defaultPrevented || event.altKey || isTyping(event) || isTheControlsOwn(event)) return;
      const action = actions[spelt(event)];
      if (!action) return;
      event.preventDefault();
      if (!event.repeat || event.key.startsWith("Arrow")) action(event);
    }
    document.addEventListener("keydown", onKey);
    return () => document.removeEventListener("keydown", onKey);
  });
}

/** @param {KeyboardEvent} event */
function spelt({ key = "", shiftKey, ctrlKey, metaKey }) {
  const isLetter = /^[a-z]$/i.test(key);
  return `${ctrlKey || metaKey ? "Control+" : ""}${isLetter && shiftKey ? "Shift+" : ""}${isLetter ? key.toLowerCase() : key}`;
}

/** @param {KeyboardEvent} event */
function isTheControlsOwn({ key, target }) {
  if (!(target instanceof Element)) return false;
  if (target.matches("select")) return /^(Arrow|Enter$| $)/.test(key);
  return target.matches("button, input") && ["Enter", " "].includes(key);
}

/**
 * It gives the focus to its part that has `data-first`, and hands it back when it closes.
 * @param {{label: string, kind: string, isTop: boolean, onClose: () => void, children?: Children}} props
 */
export function Layer({ label, kind, isTop, onClose, children }) {
  const node = useRef(/** @type {HTMLElement | null} */ (null));
  const opener = useRef(document.activeElement);
  function takeFocus() {
    const first = node.current?.querySelector("[data-first]") ?? node.current;
    if (first instanceof HTMLElement) first.focus({ preventScroll: true });
  }
  useLayoutEffect(() => {
    if (isTop && document.activeElement === document.body) takeFocus(); // what had it is gone
  });
  useLayoutEffect(() => {
    takeFocus();
    // What lies beneath is inert until the drawing is over.
    return () =>
      queueMicrotask(() => opener.current instanceof HTMLElement && opener.current.focus({ preventScroll: true }));
  }, []);
  useKeys({ Escape: onClose }, isTop);
  return el(
    "div.layer",
    { ref: node, class: kind, role: "dialog", "aria-label": label, tabIndex: -1, inert: !isTop },
    children,
  );
}
