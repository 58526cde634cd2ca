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

/** Whether nothing that can be used has the focus. Firefox sends no keys from a button that has become disabled. */
export const isFocusLost = () => document.activeElement?.matches("body, :disabled, [inert] *") ?? true;

/** To the first of these that is still there and takes it. @param {(Element | null | undefined)[]} candidates */
function focusFirst(...candidates) {
  for (const candidate of candidates) {
    if (!(candidate instanceof HTMLElement) || candidate === document.body) continue;
    candidate.focus({ preventScroll: true });
    if (document.activeElement === candidate) return;
  }
}

/** To where the keys work, in whatever is on top. */
export function focusTop() {
  const top = [...document.querySelectorAll(".layer:not([inert])")].at(-1) ?? document.getElementById("panel");
  focusFirst(top?.querySelector("[data-first]"), top);
}

/**
 * It gives the focus to its part that has `data-first`. When it closes, it hands it to what matches `origin`, or else back.
 * @param {{label: string, kind: string, isTop: boolean, onClose: () => void, origin?: string, children?: Children}} props
 */
export function Layer({ label, kind, isTop, onClose, origin, children }) {
  const node = useRef(/** @type {HTMLElement | null} */ (null));
  const opener = useRef(document.activeElement);
  const latestOrigin = useRef(origin);
  latestOrigin.current = origin;
  const takeFocus = () => focusFirst(node.current?.querySelector("[data-first]"), node.current);
  function handBack() {
    const isNear = !latestOrigin.current || opener.current?.matches(latestOrigin.current);
    const standIn = latestOrigin.current ? document.querySelector(`${latestOrigin.current}:not([inert] *)`) : null;
    focusFirst(...(isNear ? [opener.current, standIn] : [standIn, opener.current]));
    if (isFocusLost()) focusTop();
  }
  useLayoutEffect(() => {
    if (isTop && isFocusLost()) takeFocus(); // what had it is gone
  });
  useLayoutEffect(() => {
    takeFocus();
    return () => queueMicrotask(handBack); // what lies beneath is inert until the drawing is over
  }, []);
  useKeys({ Escape: onClose }, isTop);
  return el(
    "div.layer",
    { ref: node, class: kind, role: "dialog", "aria-label": label, tabIndex: -1, inert: !isTop },
    children,
  );
}
