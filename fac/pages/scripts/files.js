// The tab on skipped files, copies and bursts.

import { categoryOf, facts, images, nameOf, sessionOf } from "fac/data.js";
import { el, nothing, section, table } from "fac/dom.js";
import { tiles } from "fac/pictures.js";
import { counted, number } from "fac/text.js";

export function FilesTab() {
  const files = facts("files");
  if (!files) return nothing("Working it out…");
  const { skipped, skippedTotal, copies, bursts } = files;
  const more = skippedTotal > skipped.length ? " fac status --skipped lists them all." : "";
  const about = skippedTotal ? `${counted(skippedTotal, "file")} could not be read.${more}` : "None.";
  return [
    section("Skipped files", about, skippedTotal > 0 && table(["In", "File", "Why"], skipped, 3)),
    listing("Duplicates", copies, "The files of a group are identical."),
    listing("Bursts and near-duplicates", bursts, "The images of a group counted as one."),
  ];
}

/** @param {string} title @param {Listing} listing @param {string} meaning */
function listing(title, { total, images, groups }, meaning) {
  const cut = groups.length < total ? `, of which ${groups.length} are shown` : "";
  const about = total ? `${counted(images, "image")} in ${counted(total, "group")}${cut}. ${meaning}` : "None.";
  return section(title, about, el("div.groups", {}, groups.map(group)));
}

/** @param {[size: number, rows: number[]]} group */
function group([size, rows]) {
  const lines = rows.map((row) =>
    el("li", {}, images.ids[row], el("span.muted", {}, ` · session ${sessionOf(row)} · ${nameOf(categoryOf(row))}`)),
  );
  return el(
    "div.group",
    {},
    new Set(rows.map(categoryOf)).size > 1 && el("span.badge.junk", {}, "in different categories"),
    tiles(rows, rows, false),
    el("ul", {}, lines, size > rows.length && el("li.muted", {}, `and ${number(size - rows.length)} more`)),
  );
}
