// The one way in which anything is saved: in turn, once, and after a look at whatever else it would move.

import { adopt, catchUp, outsideChanges, request, run, trouble } from "fac/data.js";
import { keep, recalled } from "fac/memory.js";
import { redraw } from "fac/redraw.js";
import { sentence } from "fac/text.js";

const STALE = "the store has changed since this page was drawn, so nothing was done; look again";

/** By their JSON, the changes on their way. @type {Map<string, Promise<boolean>>} */
export const pending = new Map();
/** This tab's own entries of the log, the newest last. They outlast a reload. @type {{made: Entry[], undone: Entry[]}} */
const own = recalled("own") ?? { made: [], undone: [] };
let last = Promise.resolve(true);

/** The change that waits for a yes, or for another in its place. */
export let asking = /** @type {{change: Change, preview: Preview, answer: (change: Change | null) => void} | null} */ (
  null
);
/** What came of the last change, and how to take it back. */
export let told = /** @type {{text: string, failed?: boolean, reverse?: [string, Change]} | null} */ (null);

/** Resolves to whether it is in the store. @param {Change} change */
export function save(change) {
  const key = JSON.stringify(change);
  const same = pending.get(key);
  if (same) return same;
  const seen = outsideChanges;
  last = last
    .then(() => send(change, seen))
    .catch(async (error) => {
      await catchUp();
      told = { text: `Not saved. ${sentence(error.message)}`, failed: true };
      return false;
    })
    .finally(() => {
      pending.delete(key);
      redraw();
    });
  pending.set(key, last);
  redraw();
  return last;
}

/** @param {Change} change @param {number} seen the outside changes that the person had seen @returns {Promise<boolean>} */
async function send(change, seen) {
  if (seen !== outsideChanges && !change.undo && !change.redo) throw new Error(STALE);
  const body = JSON.stringify({ ...change, version: run.version });
  /** @type {Reply} */
  const reply = await request("change", { method: "POST", headers: { "Content-Type": "application/json" }, body });
  if ("preview" in reply) {
    const chosen = await ask(change, reply.preview);
    return chosen !== null && send(chosen, seen);
  }
  await adopt(reply.overview);
  note(change, reply.outcome.entry, reply.outcome.decisions.join(". "));
  return true;
}

/** @param {Change} change @param {Preview} preview @returns {Promise<Change | null>} */
async function ask(change, preview) {
  const chosen = await new Promise((answer) => {
    asking = { change, preview, answer };
    redraw();
  });
  asking = null;
  redraw();
  return chosen;
}

/** @param {Change} change @param {number | null} entry @param {string} text */
function note(change, entry, text) {
  const number = change.undo ?? change.redo ?? entry;
  if (number === null) {
    told = { text: "That was so already" };
    return;
  }
  own.made = own.made.filter((made) => made.number !== number);
  own.undone = own.undone.filter((undone) => undone.number !== number);
  (change.undo ? own.undone : own.made).push({ number, text });
  keep("own", own);
  if (change.undo) told = { text: `Undone: ${text}`, reverse: ["Redo that", { redo: number }] };
  else told = { text: change.redo ? `Redone: ${text}` : text, reverse: ["Undo that", { undo: number }] };
}

/** @param {string} action @param {Omit<Order, "action">} details */
export const order = (action, details) => save({ order: { action, ...details } });

// Another tab or command may have undone or redone one meanwhile.
export const undoable = () => own.made.findLast(({ number }) => !run.undone.includes(number));
export const redoable = () => own.undone.findLast(({ number }) => run.undone.includes(number));

export async function undo() {
  await last; // what is on its way is what is meant
  const entry = undoable();
  if (entry) save({ undo: entry.number });
}

export function redo() {
  const entry = redoable();
  if (entry) save({ redo: entry.number });
}

/** Catch up, once nothing is on its way. */
export async function refresh() {
  await last;
  const wasInTrouble = trouble;
  await catchUp();
  if (wasInTrouble && !trouble) told = { text: "Connected again. Whatever is marked as not saved can be tried again." };
  redraw();
}
