// The tab of a survey: what was seen where, and when.

import { facts, run } from "fac/data.js";
import { el, nothing, press, scrolling, section } from "fac/dom.js";
import { tile } from "fac/pictures.js";
import { number, sentence, sum } from "fac/text.js";
import { openCategory } from "fac/view.js";

const DARKEST = 45; // percent of the accent colour

export function SpeciesTab() {
  const species = facts("species");
  if (!species) return nothing("Working it out…");
  if ("reason" in species) return nothing(`There are no records: ${species.reason}.`);
  const { names, sites, isCut } = species;
  if (!names.length) return nothing("Every image is empty or junk.");
  const cut = isCut ? " Only the commonest names and the busiest sites are shown." : "";
  if (!species.dates)
    return tally("By site", `No image has a time, so these are counts of images.${cut}`, names, sites);

  const { gap, days, bases, notes, dates, hours, firsts } = species;
  const { checked = 0, unreviewed = 0, doubtful = 0 } = bases;
  const about = `Independent records, at least ${gap} minutes apart. A person has checked a frame of ${number(checked)}; ${number(unreviewed)} are unreviewed, and ${number(doubtful)} rest on doubtful frames alone.${cut}`;
  const period = days > 1 ? `Each column is ${days} days, from that date on.` : "Each column is a day.";
  const rows = firsts.map((first) => first.image);
  const sightings = firsts.map(({ name, site, time, image }) =>
    el("div.first", {}, tile(image, rows), toPhotos(name), el("span.muted", {}, time), el("span.muted", {}, site)),
  );
  return [
    tally("By site", [about, ...notes.map(sentence)].join(" "), names, sites),
    tally("By date", `${period} Those without a record are left out.`, names, dates),
    tally("By hour of the day", "On the camera's clock.", names, hours),
    firsts.length > 0 &&
      section("First sightings", "Of each category that came after session 0.", el("div.firsts", {}, sightings)),
  ];
}

/** A name that only a package gives has no category to open. @param {string} name */
function toPhotos(name) {
  const category = run.categories.find((category) => category.name === name);
  return category
    ? press(name, () => openCategory(category.id), { class: "link", title: `Show the photos of ${name}` })
    : name;
}

/**
 * A row for each name. A cell is shaded by its share of the row's largest.
 * @param {string} title @param {string} about @param {string[]} names @param {Tally} tally
 */
function tally(title, about, names, { columns, counts }) {
  const rows = counts.map((values, place) => {
    const most = Math.max(...values, 1);
    const cells = values.map((value) => {
      const background = `color-mix(in oklab, var(--accent) ${Math.round((DARKEST * value) / most)}%, transparent)`;
      return el("td", { style: { background } }, value ? number(value) : "");
    });
    return el(
      "tr",
      {},
      el("th", { scope: "row" }, toPhotos(names[place])),
      el("td", {}, el("strong", {}, number(sum(values)))),
      cells,
    );
  });
  const header = el(
    "tr",
    {},
    ["Name", "All", ...columns].map((column) => el("th", { scope: "col" }, column || "No site")),
  );
  return section(title, about, scrolling(title, el("table.tally", {}, el("thead", {}, header), el("tbody", {}, rows))));
}
