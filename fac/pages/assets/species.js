// The tab of a survey: what was seen where, and when.

/** A row for each name. A cell is shaded by its share of the row's largest. */
function tally(names, { columns, counts }) {
  const row = (name, values) => {
    const most = Math.max(...values, 1);
    const shade = (value) => ({ background: `color-mix(in oklab, var(--accent) ${Math.round((45 * value) / most)}%, transparent)` });
    const cells = values.map((value) => el("td", { style: shade(value) }, value ? number(value) : ""));
    return el("tr", {}, el("th", { scope: "row" }, name), el("td", {}, el("strong", {}, number(sum(values)))), cells);
  };
  const header = el("tr", {}, ["Name", "All", ...columns].map((title) => el("th", { scope: "col" }, title || "No site")));
  const body = el("tbody", {}, names.map((name, place) => row(name, counts[place])));
  return el("div.scrolls", { tabindex: 0 }, el("table.tally", {}, el("thead", {}, header), body));
}

const speciesTab = () => loadedTab("species", ({ names, sites, isCut, gap, days, bases, notes, dates, hours, firsts }) => {
  if (!names.length) return el("p.empty", {}, "Every image is empty or junk.");
  const cut = isCut ? " Only the commonest names and the busiest sites are shown." : "";
  if (!dates) return section("By site", `No image has a time, so these are counts of images.${cut}`, tally(names, sites));
  const { checked = 0, unreviewed = 0, doubtful = 0 } = bases;
  const about = `Independent records, at least ${gap} minutes apart. A person has checked a frame of ${number(checked)}; ${number(unreviewed)} are unreviewed, and ${number(doubtful)} rest on doubtful frames alone.${cut}`;
  const sightings = firsts.map(({ name, site, time, image }) =>
    el("div.first", {}, tile(image, firsts.map((first) => first.image)), el("strong", {}, name), el("span.muted", {}, time), el("span.muted", {}, site)));
  return [
    section("By site", [about, ...notes.map(sentence)].join(" "), tally(names, sites)),
    section("By date", `${days > 1 ? `Each column is ${days} days, from that date on.` : "Each column is a day."} Those without a record are left out.`, tally(names, dates)),
    section("By hour of the day", "On the camera's clock.", tally(names, hours)),
    firsts.length > 0 && section("First sightings", "Of each category that came after session 0.", el("div.firsts", {}, sightings)),
  ];
});
