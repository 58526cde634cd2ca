// The tab on accuracy and forgetting, where there are true classes.

import { chart } from "fac/charts.js";
import { facts } from "fac/data.js";
import { el, nothing, section, table } from "fac/dom.js";
import { counted, sentence } from "fac/text.js";

/** @typedef {import("fac/charts.js").Series} Series */

const percent = (/** @type {Percent} */ value) => (value === null ? "–" : `${value.toFixed(1)}%`);

/** @param {string} name @param {(Percent | undefined)[]} values @returns {Series} */
function bySession(name, values) {
  return { name, points: values.flatMap((value, session) => (typeof value === "number" ? [[session, value]] : [])) };
}

/** @param {string} title @param {string} about @param {Series[]} series */
function plot(title, about, series) {
  const drawn = series.filter((curve) => curve.points.length);
  return chart(
    title,
    about,
    drawn,
    { title: "Session", whole: true },
    { title: "Right, in percent", from: 0, to: 100 },
  );
}

export function AccuracyTab() {
  const accuracy = facts("accuracy");
  if (!accuracy) return nothing("Working it out…");
  if ("reason" in accuracy) return nothing(`There is no test score: ${accuracy.reason}.`);
  const { figures, hasTestSet } = accuracy;
  const headlines = {
    "All classes": figures.last,
    "Session 0's classes": figures.old,
    "Later classes": figures.new,
    Forgetting: figures.forgetting,
    "Count error": figures.count_error,
    "Rightly named": figures.rightly_named,
    "Wrongly named": figures.wrongly_named,
  };
  const rows = figures.overall.map((overall, session) => {
    const found = session ? `${figures.found[session - 1]} of ${figures.true[session - 1]}` : "–";
    return [String(session), found, percent(figures.assigned[session]), percent(overall)];
  });
  const header = [
    "Session",
    "Categories found, of true classes",
    "Own images",
    hasTestSet ? "Test images" : "All unlabelled images",
  ];
  const own = bySession("The session's own images", figures.assigned);
  return [
    el(
      "div.figures",
      {},
      Object.entries(headlines).map(([title, value]) =>
        el("div", {}, el("strong", {}, percent(value)), el("span.muted", {}, title)),
      ),
    ),
    el(
      "div.charts",
      {},
      hasTestSet
        ? testPlots(figures, own)
        : plot("Each session's own images", "The share that are in the category of their true class.", [own]),
    ),
    section("Every session", figures.notes.map(sentence).join(" "), table(header, rows)),
  ];
}

/** @param {Figures} figures @param {Series} own */
function testPlots({ test_images, overall, matrix }, own) {
  const cohorts = matrix.map((_, first) =>
    bySession(
      `From session ${first}`,
      matrix.map((row) => row[first]),
    ),
  );
  return [
    plot("Accuracy", `On ${counted(test_images, "test image")}, after each session.`, [
      bySession("Test images of all classes so far", overall),
      own,
    ]),
    plot(
      "Forgetting",
      "Each line follows the classes that one session brought. A falling line is forgetting.",
      cohorts,
    ),
  ];
}
