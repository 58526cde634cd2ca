// The one way in which anything is saved: in turn, once, and after a look at whatever else it would move.

import { adopt, catchUp, outsideChanges, request, run, trouble } from "fac/data.js";
import { keep, recalled } from "fac/memory.js";
import { redraw } from "fac/redraw.js";
import { sentence } from "fac/text.js";
import { beforeOtherKeys } from "fac/typeahead.js";

/** @typedef {{change: Change, uid: string}} Sent */

const STALE = "the store has changed since this page was drawn, so nothing was done; look again";

/** By their JSON, the changes on their way. @type {Map<string, Promise<boolean>>} */
export const pending = new Map();
/** This tab's own entries of the log, the newest last. They outlast a reload. @type {{made: Entry[], undone: Entry[]}} */
const own = recalled("own") ?? { made: [], undone: [] };
/** The change that was sent and has had no answer, so that it may be in the store or not. It outlasts a reload too. */
export let unanswered = /** @type {Sent | null} */ (recalled("unanswered"));
/** @type {Promise<unknown>} */
let last = Promise.resolve();

/** The change that waits for a yes, or for another in its place. */
export let asking = /** @type {{change: Change, preview: Preview, answer: (change: Change | null) => void} | null} */ (
  null
);
/** What came of the last change, and how to take it back. */
export let told = /** @type {{text: string, failed?: boolean, reverse?: [string, Change]} | null} */ (null);

/** After all that was asked for earlier. @template Result @param {() => Promise<Result>} step */
function inTurn(step) {
  const result = last.then(step).finally(redraw);
  last = result.catch(() => {});
  return result;
}

/** Resolves to whether it is in the store. @param {Change} change */
export function save(change) {
  const key = JSON.stringify(change);
  const seen = outsideChanges;
  const saving = pending.get(key) ?? inTurn(() => attempt(change, seen).finally(() => pending.delete(key)));
  pending.set(key, saving);
  redraw();
  return saving;
}

/** @param {Change} change @param {number} seen the outside changes that the person had seen */
async function attempt(change, seen) {
  const earlier = await findOut();
  if (earlier?.isSaved && JSON.stringify(earlier.change) === JSON.stringify(change)) return true;
  try {
    if (unanswered) throw new Error(trouble);
    return await send(change, change, seen);
  } catch (error) {
    const reason = sentence(/** @type {Error} */ (error).message);
    if (!unanswered) await catchUp();
    else if ((await findOut())?.isSaved) return true;
    told = {
      text: `${unanswered ? "It is not known yet whether that was saved" : "Not saved"}. ${reason}`,
      failed: true,
    };
    return false;
  }
}

/** @param {Change} asked as the person first put it @param {Change} change @param {number} seen @returns {Promise<boolean>} */
async function send(asked, change, seen) {
  if (seen !== outsideChanges && !change.undo && !change.redo) throw new Error(STALE);
  const uid = crypto.getRandomValues(new BigUint64Array(1))[0].toString(16).padStart(16, "0");
  const body = JSON.stringify({ ...change, version: run.version, uid });
  setUnanswered({ change: asked, uid });
  /** @type {Reply} */
  const reply = await request("change", { method: "POST", headers: { "Content-Type": "application/json" }, body });
  if ("preview" in reply) {
    setUnanswered(null);
    const chosen = await ask(change, reply.preview);
    return chosen !== null && send(asked, chosen, seen);
  }
  await adopt(reply.overview);
  note(change, reply.outcome.entry, reply.outcome.decisions.join(". "));
  setUnanswered(null);
  return true;
}

/** @param {Sent | null} sent */
function setUnanswered(sent) {
  unanswered = sent;
  // A browser has no room to keep a selection of a million rows, and the uid is enough.
  const order = sent?.change.order;
  const isLarge = (order?.images?.length ?? 0) + (order?.followers?.length ?? 0) > 1000;
  keep("unanswered", sent && isLarge ? { ...sent, change: {} } : sent);
}

/** What the log says of the unanswered change. Null if there is none, or if the server still cannot be asked. */
async function findOut() {
  if (!unanswered) return null;
  const { change, uid } = unanswered;
  const reversed = change.undo ?? change.redo;
  await catchUp();
  /** @type {{entry: number | null, decisions: string[]} | null} */
  const found = trouble ? null : await request(`entry/${reversed ?? `uid/${uid}`}`).catch(() => null);
  if (!found) return null;
  const isSaved = reversed ? run.undone.includes(reversed) === Boolean(change.undo) : found.entry !== null;
  setUnanswered(null);
  if (!isSaved) {
    told = { text: "Connected again. Your last change was not saved, so make it again.", failed: true };
  } else {
    note(change, found.entry, found.decisions.join(". "));
    told = { ...told, text: `That was saved. ${told?.text}` };
  }
  return { change, isSaved };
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

/** @param {"undo" | "redo"} way @param {() => Entry | undefined} entryToReverse */
const reverse = (way, entryToReverse) => () =>
  beforeOtherKeys(async () => {
    const earlier = await inTurn(findOut); // what is on its way, or has had no answer, is what is meant
    // If that was the same request and went through, or was a decision and did not, then all is as it is wanted.
    const isDone = earlier && earlier.isSaved === Boolean(earlier.change[way]);
    const entry = entryToReverse();
    return !unanswered && !isDone && entry !== undefined && save({ [way]: entry.number });
  });
export const undo = reverse("undo", undoable);
export const redo = reverse("redo", redoable);

/** Catch up, once nothing is on its way. */
export const refresh = () =>
  inTurn(async () => {
    const wasInTrouble = trouble;
    if (unanswered) return findOut();
    await catchUp();
    if (wasInTrouble && !trouble) told = { text: "Connected again." };
  });
