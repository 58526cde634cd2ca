// Keys that are pressed while a decision is on its way wait for it, and then do what they would have done afterwards.

import { arrived } from "fac/data.js";
import { redraw } from "fac/redraw.js";

/** @type {KeyboardEvent[]} */
export const heldKeys = [];
let underWay = 0;
let isReplaying = false;

/** Whether what is on the screen is about to be replaced. */
export const isWaiting = () => underWay > 0;

/**
 * Keys wait until `decide` has ended and its result has been drawn. If it fails they are dropped, as they counted on it.
 * @param {() => Promise<boolean>} decide resolves to whether it was saved
 */
export async function beforeOtherKeys(decide) {
  underWay += 1;
  redraw();
  const isSaved = await decide();
  if (isSaved) await arrived();
  else heldKeys.length = 0;
  underWay -= 1;
  redraw();
  replay();
  return isSaved;
}

async function replay() {
  if (isReplaying) return;
  isReplaying = true;
  while (heldKeys.length && !isWaiting()) {
    await new Promise((drawn) => setTimeout(drawn));
    const event = isWaiting() ? undefined : heldKeys.shift();
    if (event) pressAgain(event);
    redraw();
  }
  isReplaying = false;
}

/** A browser does nothing of its own for a key that a script presses, so typing is done here too. @param {KeyboardEvent} event */
function pressAgain({ key, shiftKey, ctrlKey, metaKey }) {
  const target = document.activeElement ?? document.body;
  const again = new KeyboardEvent("keydown", { key, shiftKey, ctrlKey, metaKey, bubbles: true, cancelable: true });
  if (!target.dispatchEvent(again)) return;
  if (target instanceof HTMLInputElement && target.type === "text") {
    if (key === "Enter") target.form?.requestSubmit();
    else if (key === "Backspace") document.execCommand("delete");
    else if ([...key].length === 1 && !ctrlKey && !metaKey) document.execCommand("insertText", false, key);
  } else if (target instanceof HTMLElement && target.matches("button, input") && ["Enter", " "].includes(key)) {
    target.click();
  }
}

/** The browser's own keys, such as Tab and Control with R, never wait. @param {KeyboardEvent} event */
function mayWait({ key, ctrlKey, metaKey, altKey }) {
  if (ctrlKey !== altKey || metaKey) return !altKey && /^[az]$/i.test(key); // both together are AltGr, which types
  return /^(.|Enter|Escape|Backspace|Home|End|Page.*|Arrow.*)$/u.test(key);
}

/** @param {() => boolean} isAsking whether a dialog waits for an answer, which no earlier key may give */
export function holdEarlyKeys(isAsking) {
  /** @param {KeyboardEvent} event */
  function onKey(event) {
    if (!event.isTrusted || isAsking() || !(isWaiting() || heldKeys.length) || !mayWait(event)) return;
    event.preventDefault();
    event.stopPropagation();
    if (!event.repeat) heldKeys.push(event);
    redraw();
  }
  window.addEventListener("keydown", onKey, true);
  // After a click elsewhere, they would act on something that they were not meant for.
  window.addEventListener("pointerdown", () => isAsking() || heldKeys.splice(0), true);
}
