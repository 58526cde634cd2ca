// The tab with a card for each category.

const isNew = (category) => category.born === newest();
const unsureShare = (category) => category.unsure / Math.max(sizeOf(category), 1);
const FILTERS = {
  all: ["All", () => true],
  new: ["New in this session", isNew],
  returning: ["Seen again in this session", (category) => !isNew(category) && category.sizes.at(-1)],
  unnamed: ["Without a name", (category) => !category.named && !category.junk],
  named: ["Named", (category) => category.named],
  unsure: ["With doubtful images", (category) => category.unsure],
  junk: ["Junk", (category) => category.junk],
};
const ORDERS = {
  newest: ["Newest first", (a, b) => isNew(b) - isNew(a) || b.sizes.at(-1) - a.sizes.at(-1) || b.born - a.born],
  largest: ["Largest first", (a, b) => sizeOf(b) - sizeOf(a)],
  smallest: ["Smallest first", (a, b) => sizeOf(a) - sizeOf(b)],
  unsure: ["Most doubtful first", (a, b) => unsureShare(b) - unsureShare(a)],
  name: ["By name", (a, b) => a.name.localeCompare(b.name, undefined, { numeric: true })],
};
const titles = (entries) => Object.fromEntries(Object.entries(entries).map(([key, [title]]) => [key, title]));

function badges(category) {
  const words = [category.junk && "junk", category.kept && !category.junk && "confirmed", isNew(category) && newest() > 0 && "new"];
  return words.filter(Boolean).map((word) => el(`span.badge.${word}`, {}, word));
}

function card(category) {
  const cover = el("button.plain.cover", { "aria-label": `Open ${category.name}`, "data-key": `open ${category.id}`, onclick: () => openDetail(category.id) },
    category.typical.map((row) => picture(row)));
  const name = editable
    ? ask(`Name of category ${category.id}`, null, { value: category.named ? category.name : "", placeholder: category.name, list: "names" }, () => {})
    : el("h3", { title: category.name }, category.name);
  // It also counts when the field is left without Enter.
  name.addEventListener("change", ({ target }) => {
    if (target.value.trim()) order("name", { category: category.id, value: target.value });
    else target.value = target.defaultValue;
  });
  const size = counted(sizeOf(category), "image") + (category.unsure && !category.kept ? ` · ${number(category.unsure)} doubtful` : "");
  return el(category.junk ? "article.card.junk" : "article.card", { "data-category": category.id }, cover,
    el("div.row", {}, el("div.grows", {}, name), badges(category)),
    el("div.row", {}, el("span.muted.grows", {}, size), sessionBars(category)));
}

function categoriesTab() {
  const view = { text: "", filter: "all", order: "newest", holding: new Set() };
  const [grid, tally] = [el("div.cards", { onkeydown: moveAmongCards }), el("span.muted", { "aria-live": "polite" })];
  let drawn = new Map();

  function draw() {
    const matches = (category) => category.name.toLowerCase().includes(view.text) || String(category.id) === view.text;
    const shown = run.categories.filter(FILTERS[view.filter][1]).filter((category) => matches(category) || view.holding.has(category.id));
    shown.sort((a, b) => matches(b) - matches(a) || ORDERS[view.order][1](a, b) || a.id - b.id);
    // Cards that have not changed stay in place, with whatever is being typed into them.
    const keyOf = ({ nearest, borderline, rivals, ...drawnFields }) => run.rows + JSON.stringify(drawnFields);
    drawn = new Map(shown.map((category) => [keyOf(category), drawn.get(keyOf(category)) ?? card(category)]));
    const wanted = new Set(drawn.values());
    for (const node of [...grid.children]) if (!wanted.has(node)) node.remove();
    let next = grid.firstElementChild;
    for (const node of wanted) node === next ? (next = next.nextElementSibling) : grid.insertBefore(node, next);
    grid.classList.toggle("wordy-cards", !run.hasPhotos);
    tally.textContent = `${shown.length < run.categories.length ? `${number(shown.length)} of ` : ""}${counted(run.categories.length, "category", "categories")}`;
  }

  async function search({ target }) {
    const text = (view.text = target.value.trim().toLowerCase());
    const found = text.length < 3 ? new Set() : await holding(text);
    if (text === view.text) set("holding")(found);
  }
  const set = (name) => (value) => {
    view[name] = value;
    draw();
  };
  const tools = el("div.row.tools", {},
    el("input", { id: "search", type: "search", placeholder: "Search names and files", "aria-label": "Search names and files", oninput: search }),
    choice("Show", titles(FILTERS), view.filter, set("filter")), choice("Sort", titles(ORDERS), view.order, set("order")), el("span.grows"), tally);
  return { node: el("div", {}, tools, grid), draw };
}

function moveAmongCards(event) {
  if (!event.target.matches(".cover")) return;
  const covers = [...event.currentTarget.querySelectorAll(".cover")];
  const across = getComputedStyle(event.currentTarget).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[event.key];
  if (!step) return;
  event.preventDefault();
  covers[covers.indexOf(event.target) + step]?.focus();
}
