// The tabs that only show: the class count, accuracy, files and the log.

/** A tab that is drawn from what is loaded under its name. */
function loadedTab(name, content) {
  const node = el("div", {}, el("p.empty", {}, "Working it out…"));
  const draw = async () => {
    const facts = await load(name);
    keepingFocus(() => fill(node, content(facts, draw)));
  };
  return { node, draw };
}

const COUNTED_BY = { labels: "From the labels", given: "Given with --k", estimated: "Estimated" };

function countTab() {
  let chosen = newest();
  return loadedTab("count", ({ sessions, labelled }, draw) => {
    const born = (session) => run.categories.filter((category) => category.born === session);
    const rows = sessions.map(({ how }, session) => {
      const sizes = born(session).map((category) => category.sizes[session]).sort((a, b) => a - b);
      const spread = [sizes[0], sizes[sizes.length >> 1], sizes.at(-1)].map((size) => (size === undefined ? "–" : number(size)));
      return [`Session ${session}`, COUNTED_BY[how], number(run.sessions[session]), number(sizes.length), ...spread];
    });
    const { rounds, merges } = sessions[(chosen = Math.min(chosen, newest()))];
    const pick = (session) => {
      chosen = Number(session);
      draw();
    };
    return [
      el("div.row.tools", {}, choice("Evidence for", Object.fromEntries(rows.map(([title], session) => [session, title])), chosen, pick)),
      el("div.charts", {}, rounds && roundsChart(rounds), merges && mergesChart(merges), separationChart(born(chosen), new Set(labelled))),
      section("Every session", null, table(["", "Count", "Images", "New categories", "Smallest", "Median", "Largest"], rows, 2)),
    ];
  });
}

function roundsChart(rounds) {
  const [least, most] = [Math.min, Math.max].map((pick) => pick(...rounds.map(([, count]) => Math.round(count))));
  const about = `Each round assumes a number of classes, groups the images that may be new at that scale, and counts the groups. ${least === most ? `Every round found ${most}, so the count is firm.` : `The rounds found ${least} to ${most}; the narrower that range, the firmer the count.`} Groups that turn out to be known categories are then dropped.`;
  const series = ["Found", "Assumed"].map((name, place) => ({ name, points: rounds.map((round, turn) => [turn + 1, round[1 - place]]) }));
  return chart("How the count settled", about, series, { title: "Round", whole: true }, { title: "Classes", whole: true, from: 0 });
}

function mergesChart(merges) {
  const about = "The images are cut into too many groups, and the closest two are merged again and again. It stops at the first merge that bridges more than the labelled classes did.";
  const series = [
    { name: "Distance bridged", points: merges.map(([left, distance]) => [left, distance]) },
    { name: "Limit", guide: true, points: [merges[0], merges.at(-1)].map(([left, , limit]) => [left, limit]) },
  ];
  return chart("Where merging stopped", about, series, { title: "Groups left", whole: true }, { title: "Distance" });
}

function separationChart(born, labelled) {
  const measured = (ofKind) => ofKind.filter((category) => category.nearest.length);
  const kinds = [["Labelled classes", measured(run.categories.filter(({ id }) => labelled.has(id)))], ["Discovered in this session", measured(born.filter(({ id }) => !labelled.has(id)))]];
  const [known, found] = kinds.map(([, ofKind]) => ofKind.map((category) => category.nearest[0][1]));
  const close = found.filter((gap) => gap < Math.min(...known)).length;
  const verdict = known.length && found.length ? ` ${close ? `${number(close)} of the ${number(found.length)} discovered lie` : "None of the discovered lies"} closer to a neighbour than every labelled class does${close ? ", and may be duplicates" : ""}.` : "";
  const shown = kinds.filter(([, ofKind]) => ofKind.length);
  const series = shown.map(([name, ofKind], column) => ({
    name, dots: true,
    points: ofKind.map(({ name, nearest: [[other, gap]] }, place) => [column + 0.6 * ((place * 0.618 + 0.5) % 1) - 0.3, Math.max(gap, 0), `${name} to ${nameOf(other)}: ${gap.toFixed(2)}`]),
  }));
  const about = `Each dot is a category's distance to its nearest neighbour, which is near zero if the two are one class.${verdict}`;
  return series.length > 0 && chart("How distinct the categories are", about, series, { title: "", names: shown.map(([name]) => name) }, { title: "Distance", from: 0 });
}

const percent = (value) => (value === null ? "–" : value.toFixed(1));
const bySession = (name, values) => ({ name, points: values.flatMap((value, session) => (value === null || value === undefined ? [] : [[session, value]])) });

const accuracyTab = () => loadedTab("accuracy", ({ figures, hasTestSet, reason }) => {
  const plot = (title, about, series) => chart(title, about, series.filter((curve) => curve.points.length), { title: "Session", whole: true }, { title: "Right, in percent", from: 0, to: 100 });
  if (!figures) return el("p.empty", {}, `There is no test score: ${reason}.`);
  const tiles = [["All classes", figures.last], ["Session 0's classes", figures.old], ["Later classes", figures.new], ["Forgetting", figures.forgetting], ["Count error", figures.count_error]];
  const rows = figures.overall.map((overall, session) => [`Session ${session}`, session ? `${figures.found[session - 1]} of ${figures.true[session - 1]}` : "–", percent(figures.assigned[session]), percent(overall)]);
  return [
    el("div.figures", {}, tiles.map(([title, value]) => el("div", {}, el("strong", {}, value === null ? "–" : `${percent(value)}%`), el("span.muted", {}, title)))),
    !hasTestSet && el("div.charts", {}, plot("Each session's own images", "The share that are in the category of their true class.", [bySession("Right", figures.assigned)])),
    hasTestSet && el("div.charts", {},
      plot("Accuracy", `On ${counted(figures.test_images, "test image")}, after each session.`, [bySession("Test images of all classes so far", figures.overall), bySession("The session's own images", figures.assigned)]),
      plot("Forgetting", "Each line follows the classes that one session brought. A falling line is forgetting.", figures.matrix.map((_, first) => bySession(`From session ${first}`, figures.matrix.map((row) => row[first]))))),
    section("Every session", figures.notes.map(sentence).join(" "), table(["", "Categories found, of true classes", "Own images", hasTestSet ? "Test images" : "All unlabelled images"], rows)),
  ];
});

const filesTab = () => loadedTab("files", ({ skipped, skippedTotal, copies, bursts }) => {
  const groups = (title, { total, images: size, groups: listed }, about) =>
    section(title, total ? `${counted(size, "image")} in ${counted(total, "group")}${listed.length < total ? `, of which ${listed.length} are shown` : ""}. ${about}` : "None.",
      el("div.groups", {}, listed.map(([count, rows]) => el("div.group", {},
        new Set(rows.map((row) => images.get(row).category)).size > 1 && el("span.badge.junk", {}, "in different categories"),
        el("div.tiles", {}, rows.map((row) => tile(row, rows))),
        el("ul", {}, rows.map((row) => el("li", {}, images.get(row).id, el("span.muted", {}, ` · session ${images.get(row).session} · ${nameOf(images.get(row).category)}`))),
          count > rows.length && el("li.muted", {}, `and ${number(count - rows.length)} more`))))));
  const more = skippedTotal > skipped.length ? " fac status --skipped lists them all." : "";
  return [
    section("Skipped files", skippedTotal ? `${counted(skippedTotal, "file")} could not be read.${more}` : "None.", skippedTotal > 0 && table(["In", "File", "Why"], skipped, 3)),
    groups("Duplicates", copies, "The files of a group are identical."),
    groups("Bursts and near-duplicates", bursts, "The images of a group counted as one."),
  ];
});

function logTab() {
  const node = el("div");
  const states = { holds: "Holds", undone: "Undone", waits: "Waits for a later session", lost: "Could not be taken over" };
  const row = (line) => [line.text, states[line.state] + (line.reason && `: ${line.reason}`), line.source, new Date(line.time).toLocaleString(), String(line.session), String(line.entry)];
  const draw = () => fill(node, run.log.length
    ? section("Decisions", "The newest first. fac review log lists them all.", table(["Decision", "In this run", "From", "When", "After session", "Entry"], run.log.map(row).reverse(), 4))
    : el("p.empty", {}, "Nothing has been decided yet."));
  return { node, draw };
}
