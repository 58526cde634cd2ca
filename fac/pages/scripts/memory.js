// What one tab of the review page remembers across reloads. The path is secret, and so tells stores apart.

import { editable } from "fac/data.js";

/** @param {string} name */
export const recalled = (name) =>
  editable ? JSON.parse(sessionStorage.getItem(location.pathname + name) ?? "null") : null;

/** @param {string} name @param {unknown} value */
export const keep = (name, value) => sessionStorage.setItem(location.pathname + name, JSON.stringify(value));
