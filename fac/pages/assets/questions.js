// The queue. A report lists it, and the review page asks one question at a time.

const KINDS = { all: "Most useful first", merge: "Likely merges", split: "Likely splits", name: "Names", doubt: "Doubtful images" };
const LISTED_IN_A_REPORT = 20;

function wording({ kind, category, other, size, others }) {
  const [subject, rival] = [nameOf(category), nameOf(other)];
  const why = {
    merge: `${subject} and ${rival} may be one category.`,
    split: others
      ? `${counted(size, "image")} of ${subject} stand apart from the rest.`
      : `It is in ${subject}, where it and ${counted(size - 1, "lookalike")} stand apart. They will go where it goes.`,
    name: `It is typical of ${subject}, so your answer names all ${number(sizeOf(categories.get(category)))} of its images.`,
    doubt: `It is in ${subject}${other === category ? ", but unlike the others" : `, but is close to ${rival}`}.`,
  };
  return [others ? "Are these two the same?" : "What is this?", why[kind]];
}

function side(rows, category, title) {
  const lead = el("button.plain", { "aria-label": `Enlarge ${images.get(rows[0]).id}`, onclick: () => enlarge(rows[0], rows) }, picture(rows[0], "enlargement"));
  return el("div.side", {},
    el("button.link", { onclick: () => openDetail(category) }, title),
    el("div.lead", {}, lead),
    rows.length > 1 && el("div.tiles", {}, rows.slice(1).map((row) => tile(row, rows))));
}

/** A known category's typical images, to hold an answer against. */
function reference(id, answer) {
  const rows = categories.get(id).typical;
  return el("div", {},
    el("div.row", {}, el("button.link.grows", { onclick: () => openDetail(id) }, nameOf(id)), answer && el("button.small", { "aria-label": `It is ${nameOf(id)}`, onclick: () => answer(id) }, "It is this")),
    el("div.tiles", {}, rows.map((row) => tile(row, rows))));
}

function questionCard(question, skip) {
  const { kind, category, other, images: rows, others } = question;
  const [title, why] = wording(question);
  // A second key press must not answer the same question again.
  const once = (answer) => (value) => document.body.classList.contains("busy") || answer(value);
  const label = editable && once((value) => order("label", { images: [rows[0]], value }));
  const compare = once((same) => change({ compared: [rows[0], others[0], same] }));
  const nearest = categories.get(category).nearest.map(([id]) => id);
  const references = [...new Set([...(kind === "name" ? [] : [category, other]), ...nearest])].slice(0, 3);
  const keyed = (text, key, onclick) => el("button", { onclick, "aria-keyshortcuts": key, "data-key": text }, text);
  const answers = editable && el("div.row.actions", {},
    others
      ? [keyed("Yes, the same", "y", () => compare(true)), keyed("No, different", "n", () => compare(false))]
      : ask("Your answer", "Answer", { placeholder: "Type a name", list: "names" }, label),
    kind === "name" && press("Junk", () => order("junk", { category })),
    kind === "doubt" && press("Junk", () => order("junk", { images: rows })),
    el("span.grows"), keyed("Skip", "s", skip));
  return el("article.question", {}, el("h2", {}, title), el("p.muted", {}, why), answers,
    el("div.sides", {},
      side(rows, category, kind === "split" ? `Part of ${nameOf(category)}` : nameOf(category)),
      others ? side(others, other, kind === "split" ? `The rest of ${nameOf(other)}` : nameOf(other)) : el("div.references", {}, references.map((id) => reference(id, label)))));
}

function questionsTab() {
  const [node, skipped] = [el("div"), new Set()];
  const keyOf = (question) => `${run.rows} ${question.kind} ${question.images[0]} ${question.other}`;
  let kind = "all";

  function draw() {
    const wasAnswering = node.querySelector(".question")?.contains(document.activeElement);
    const open = run.questions.filter((question) => ["all", question.kind].includes(kind) && !skipped.has(keyOf(question)));
    const options = Object.fromEntries(Object.entries(KINDS).map(([key, text]) => [key, key === "all" ? text : `${text} (${number(run.asked[key] ?? 0)})`]));
    const again = (step) => (value) => {
      step(value);
      draw();
    };
    const hint = editable ? "Each answer changes what is asked next." : "To answer these, run fac review.";
    keepingFocus(() => fill(node,
      el("div.row.tools", {}, choice("Ask about", options, kind, again((value) => (kind = value))), el("span.grows"), el("span.muted", {}, hint)),
      open.slice(0, editable ? 1 : LISTED_IN_A_REPORT).map((question) => questionCard(question, again(() => skipped.add(keyOf(question))))),
      !open.length && el("p.empty", {}, "There is nothing more to ask. ", skipped.size > 0 && press("Ask the skipped ones again", again(() => skipped.clear())))));
    if (wasAnswering) node.querySelector(".actions input, .actions button")?.focus({ preventScroll: true });
  }
  return { node, draw };
}
