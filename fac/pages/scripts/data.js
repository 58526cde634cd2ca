// Where the page's facts come from: a report holds them all, and the review page asks its server.

import { redraw } from "fac/redraw.js";
import { sum } from "fac/text.js";

/** @type {Embedded | null} */
export const embedded = JSON.parse(document.getElementById("data")?.textContent ?? "null");
export const editable = embedded === null;

/** @type {Overview} */
export let run;
/** @type {Facts["images"]} */
export let images;
/** @type {Map<number, Category>} */
export let categories = new Map();
/** Why the last request failed, until one succeeds. */
export let trouble = "";
/** How often something other than this tab has been seen to change the store. */
export let outsideChanges = 0;

/** By row. @type {{categories: Int32Array, status: Uint8Array, confidence: Uint8Array}} */
let assigned;
/** By row, whether a box was found in its frame. */
let closeUps = new Uint8Array();
/** @type {Map<string, {version: string, facts?: unknown}>} */
const loaded = new Map();
/** The version that each name was last asked for at. @type {Map<string, string>} */
const requested = new Map();

/** The requests for what a decision has changed. @type {Set<Promise<unknown>>} */
const arriving = new Set();

const UNREACHABLE = "fac review is not running; start it again, and this page carries on";
const MOVED = "fac review now has another address; open the one that it printed";

/** @param {string} path @param {RequestInit} [options] */
export async function request(path, options) {
  const response = await fetch(path, options).catch(() => null);
  const before = trouble;
  trouble = !response || response.status === 503 ? UNREACHABLE : response.status === 404 ? MOVED : "";
  if (trouble !== before) redraw();
  if (!response || trouble) throw new Error(trouble);
  const reply = await response.json().catch(() => ({ error: `the request failed (${response.status})` }));
  if (reply.error) throw new Error(reply.error);
  return reply;
}

/** @param {string} text in base 64 */
export function unpacked(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let place = 0; place < bytes.length; place++) bytes[place] = letters.charCodeAt(place);
  return bytes;
}

/** @param {Overview} overview */
export async function adopt(overview) {
  if (overview.rows !== run?.rows) {
    images = embedded?.images ?? (await request("images"));
    closeUps = unpacked(images.hasCloseUp);
    loaded.clear();
    requested.clear();
  }
  run = overview;
  assigned = {
    categories: new Int32Array(unpacked(run.assigned.categories).buffer),
    status: unpacked(run.assigned.status),
    confidence: unpacked(run.assigned.confidence),
  };
  categories = new Map(run.categories.map((category) => [category.id, category]));
  redraw();
}

/** Take in what other tabs and commands have done, and ask again for whatever could not be had. */
export async function catchUp() {
  if (trouble) requested.clear();
  try {
    const known = run?.version;
    const overview = embedded?.overview ?? (await request("overview"));
    if (known !== run?.version) return; // this tab has changed it meanwhile
    if (overview.version !== known) outsideChanges += 1;
    await adopt(overview);
  } catch (error) {
    fail(error);
  }
}

/** @param {unknown} error */
function fail(error) {
  trouble = /** @type {Error} */ (error).message;
  redraw();
}

/**
 * The newest that has come under this name, if any has. It is asked for again whenever `version` changes.
 * @template {keyof Facts} Name @param {Name} name @returns {Facts[Name] | undefined}
 */
export function facts(name, version = run.version) {
  if (embedded) return embedded[name];
  if (requested.get(name) !== version) {
    requested.set(name, version);
    const arrival = request(name).then((reply) => {
      if (requested.get(name) === version) loaded.set(name, { version, facts: reply });
      redraw();
    }, fail);
    if (version === run.version) arriving.add(arrival);
    arrival.then(() => arriving.delete(arrival));
  }
  return /** @type {Facts[Name] | undefined} */ (loaded.get(name)?.facts);
}

/** Resolves once the page has all that it has asked for since the last decision. */
export const arrived = () => Promise.all(arriving);

/** @param {keyof Facts} name */
export const isFresh = (name) => !editable || loaded.get(name)?.version === run.version;

/** So that it is loaded anew when it is next wanted. @param {keyof Facts} name */
export function forget(name) {
  loaded.delete(name);
  requested.delete(name);
}

export const newest = () => run.sessions.length - 1;
/** @param {Category} category */
export const sizeOf = (category) => sum(category.sizes);
/** @param {number} id */
export const nameOf = (id) => categories.get(id)?.name ?? `new-${id}`;
/** @param {number} row */
export const categoryOf = (row) => assigned.categories[row];
/** @param {number} row */
export const hasCloseUp = (row) => closeUps[row] > 0 && (!embedded || row in embedded.closeUps);
/** @param {number} row */
export const isCalledEmpty = (row) => categories.get(categoryOf(row))?.empty ?? false;
/** @param {number} row */
export const statusOf = (row) => run.statuses[assigned.status[row]];
/** @param {number} row */
export const confidenceOf = (row) => assigned.confidence[row] / 100;
/** @param {number} row */
export const isChecked = (row) => ["labelled", "reviewed", "junk"].includes(statusOf(row));

/** @param {number} row */
export function sessionOf(row) {
  let end = 0;
  return run.sessions.findIndex((size) => {
    end += size;
    return row < end;
  });
}

/** @param {(row: number) => boolean} wanted */
export function rowsWhere(wanted) {
  const rows = [];
  for (let row = 0; row < images.ids.length; row++) if (wanted(row)) rows.push(row);
  return rows;
}
