// The tab on how each session's number of new categories was reached.

import { chart } from "fac/charts.js";
import { facts, nameOf, newest, run } from "fac/data.js";
import { choice, el, nothing, section, table } from "fac/dom.js";
import { counted, number } from "fac/text.js";
import { adjust, view } from "fac/view.js";

/** @typedef {import("fac/charts.js").Series} Series */

const COUNTED_BY = { labels: "From the labels", given: "Given with --k", estimated: "Estimated", removed: "Removed" };

export function CountTab() {
  const count = facts("count");
  if (!count) return nothing("Working it out…");
  const chosen = view.session in count.sessions ? Number(view.session) : newest();
  const rows = count.sessions.map(({ how, categories, spread }, session) => {
    const sizes = spread?.map(number) ?? ["–", "–", "–"];
    return [String(session), COUNTED_BY[how], number(run.sessions[session]), number(categories), ...sizes];
  });
  const sessions = Object.fromEntries(rows.map(([session]) => [session, `Session ${session}`]));
  const { rounds, merges } = count.sessions[chosen];
  return [
    el(
      "div.row.tools",
      {},
      choice("Evidence for", sessions, String(chosen), (session) => adjust({ session })),
    ),
    el(
      "div.charts",
      {},
      rounds && roundsChart(rounds),
      merges && mergesChart(merges),
      separationChart(chosen, new Set(count.labelled), count.likelyMerges),
    ),
    section(
      "Every session",
      null,
      table(["Session", "Count", "Images", "New categories", "Smallest", "Median", "Largest"], rows, 2),
    ),
  ];
}

/** @param {number[][]} rounds each the number assumed, and the number found */
function roundsChart(rounds) {
  const found = rounds.map(([, count]) => Math.round(count));
  const [least, most] = [Math.min(...found), Math.max(...found)];
  const verdict =
    least === most
      ? `Every round found ${most}, so the count is firm.`
      : `The rounds found ${least} to ${most}; the narrower that range, the firmer the count.`;
  const about = `Each round assumes a number of classes, groups the images that may be new at that scale, and counts the groups. ${verdict} Groups that turn out to be known categories are then dropped.`;
  /** @type {Series[]} */
  const series = ["Found", "Assumed"].map((name, place) => ({
    name,
    points: rounds.map((round, turn) => [turn + 1, round[1 - place]]),
  }));
  return chart(
    "How the count settled",
    about,
    series,
    { title: "Round", whole: true },
    { title: "Classes", whole: true, from: 0 },
  );
}

/** @param {number[][]} merges each the groups left, the distance bridged, and its limit */
function mergesChart(merges) {
  const about =
    "The images are cut into too many groups, and the closest two are merged again and again. It stops at the first merge that bridges more than the labelled classes did.";
  /** @type {Series[]} */
  const series = [
    { name: "Distance bridged", points: merges.map(([left, distance]) => [left, distance]) },
    { name: "Limit", guide: true, points: merges.map(([left, , limit]) => [left, limit]) },
  ];
  return chart("Where merging stopped", about, series, { title: "Groups left", whole: true }, { title: "Distance" });
}

/** @param {number} session @param {Set<number>} labelled @param {number} likelyMerges */
function separationChart(session, labelled, likelyMerges) {
  const measured = run.categories.filter((category) => category.nearest.length);
  const known = measured.filter(({ id }) => labelled.has(id));
  const found = measured.filter(({ id, born }) => born === session && !labelled.has(id));
  const verdict = likelyMerges
    ? `The Questions tab asks of ${counted(likelyMerges, "pair")} whether the two are the same.`
    : "No two are close enough to be asked about.";
  const about = `Each dot is a category's distance to its nearest neighbour, which is near zero if the two are one class. ${verdict}`;
  const kinds = Object.entries({ "Labelled classes": known, "Discovered in this session": found }).filter(
    ([, ofKind]) => ofKind.length,
  );
  /** @type {Series[]} */
  const series = kinds.map(([name, ofKind], column) => ({
    name,
    dots: true,
    points: ofKind.map(({ name, nearest: [[other, gap]] }, place) => {
      const jitter = 0.6 * ((place * 0.618 + 0.5) % 1) - 0.3;
      return [column + jitter, Math.max(gap, 0), `${name} to ${nameOf(other)}: ${gap.toFixed(2)}`];
    }),
  }));
  const names = kinds.map(([name]) => name);
  return (
    series.length > 0 &&
    chart("How distinct the categories are", about, series, { title: "", names }, { title: "Distance", from: 0 })
  );
}
