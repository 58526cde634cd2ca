// One category, in a dialog.

const IMAGES_AT_FIRST = 60;
const detail = { id: null, members: [], shown: 0, selected: new Set(), bar: el("div.selection") };

function openDetail(id) {
  Object.assign(detail, { id, members: [], shown: IMAGES_AT_FIRST, selected: new Set() });
  refreshDetail();
  if (!byId("detail").open) byId("detail").showModal();
  byId("detail").scrollTop = 0;
  byId("detail-name").focus();
}

async function refreshDetail() {
  const [id, version] = [detail.id, run.version];
  if (!categories.has(id)) return byId("detail").close();
  drawDetail();
  const { members } = await load(`members/${id}`);
  if (id !== detail.id || version !== run.version) return;
  detail.members = members;
  detail.selected = new Set(members.filter((row) => detail.selected.has(row)));
  fill(byId("every-image"), everyImage());
  drawSelection();
}

function drawDetail() {
  const [dialog, category] = [byId("detail"), categories.get(detail.id)];
  const rivalry = (place) => category.rivals[place] !== category.id && `near ${nameOf(category.rivals[place])}`;
  const sessions = category.sizes.flatMap((size, session) => (size ? [`${number(size)} in session ${session}`] : []));
  const toast = dialog.querySelector("#toast");
  keepingFocus(() => fill(dialog,
    el("div.row.heading", {},
      el("h2", { id: "detail-name", tabindex: -1, "data-key": "heading" }, category.name), badges(category), el("span.grows"),
      press("Close", () => dialog.close())),
    el("p.row.muted", {}, sessionBars(category), `Category ${category.id} · ${counted(sizeOf(category), "image")}: ${sessions.join(", ")}`),
    editable && categoryActions(category),
    section("Typical", null, el("div.tiles.big", {}, category.typical.map((row) => selectable(row, category.typical)))),
    category.borderline.length > 0 && section("Borderline", "The images that are nearest to being something else.",
      el("div.tiles.big", {}, category.borderline.map((row, place) => selectable(row, category.borderline, rivalry(place))))),
    category.nearest.length > 0 && section("Nearest categories", null, el("div.neighbours", {}, category.nearest.map(neighbour))),
    el("div", { id: "every-image" }, everyImage()), detail.bar, toast));
  if (dialog.open && !document.querySelector("dialog :focus")) byId("detail-name").focus({ preventScroll: true });
  drawSelection();
}

function categoryActions(category) {
  const of = { category: category.id };
  return el("div.row.actions", {},
    ask("Name", "Name", { value: category.named ? category.name : "", placeholder: "What is it?", list: "names" }, (value) => decideAndFollow("name", category, value)),
    ask("Merge into", "Merge", { placeholder: "Merge into…", list: "all-names" }, (value) => decideAndFollow("merge", category, value)),
    el("span.grows"),
    press("Split in two", () => order("split", of)),
    category.junk ? press("Not junk", () => order("confirm", of)) : press("Mark as junk", () => order("junk", of)),
    !category.junk && !category.kept && press("Looks right", () => order("confirm", of)));
}

/** Where the category goes into another, the dialog follows it there. */
async function decideAndFollow(action, category, value) {
  if (!(await order(action, { category: category.id, value })) || categories.has(category.id)) return;
  const heir = run.categories.find((candidate) => candidate.id === value || candidate.name.toLowerCase() === String(value).toLowerCase());
  if (heir) openDetail(heir.id);
}

function neighbour([id, gap]) {
  const other = categories.get(id);
  const open = el("button.plain", { "aria-label": `Open ${other.name}`, onclick: () => openDetail(id) },
    el("span.strip", {}, other.typical.slice(0, 3).map((row) => picture(row))), el("strong", { title: other.name }, other.name));
  const merge = editable && el("button.small", { "aria-label": `Merge with ${other.name}`, onclick: () => decideAndFollow("merge", categories.get(detail.id), id) }, "Merge");
  return el("div.neighbour", {}, open, el("div.row", {}, el("span.muted.grows", {}, `distance ${Math.max(gap, 0).toFixed(2)}`), merge));
}

function everyImage() {
  const rows = detail.members.filter((row) => address(row) || !run.hasPhotos).concat(detail.members.filter((row) => !address(row) && run.hasPhotos));
  if (!rows.length) return null;
  const unlisted = sizeOf(categories.get(detail.id)) - rows.length;
  const more = () => {
    detail.shown *= 4;
    keepingFocus(() => fill(byId("every-image"), everyImage()), byId("detail-name"));
  };
  return section("All images", `From the most typical to the least.${unlisted > 0 ? ` fac review shows ${number(unlisted)} more.` : ""}`,
    el("div.tiles", {}, rows.slice(0, detail.shown).map((row) => selectable(row, rows))),
    rows.length > detail.shown && el("p", {}, press("Show more", more)));
}

function selectable(row, among, caption) {
  const onclick = ({ target, shiftKey }) => {
    const ends = [among.indexOf(row), shiftKey && among.includes(detail.last) ? among.indexOf(detail.last) : among.indexOf(row)];
    for (const between of among.slice(Math.min(...ends), Math.max(...ends) + 1)) detail.selected[target.checked ? "add" : "delete"](between);
    detail.last = row;
    drawSelection();
  };
  const label = `Select ${images.get(row).id}`;
  const box = editable && el("input", { type: "checkbox", "aria-label": label, "data-row": row, checked: detail.selected.has(row), onclick });
  return tile(row, among, caption, box);
}

function drawSelection() {
  const rows = [...detail.selected];
  for (const box of byId("detail").querySelectorAll("[data-row]")) box.checked = detail.selected.has(Number(box.dataset.row));
  const clear = () => {
    detail.selected.clear();
    keepingFocus(drawSelection, byId("detail-name"));
  };
  const act = async (action, value = "") => (await order(action, { images: rows, value })) && clear();
  const along = el("input", { type: "checkbox" });
  fill(detail.bar, rows.length > 0 && [
    el("strong", {}, `${number(rows.length)} selected`),
    press("Confirm", () => act("confirm")),
    ask("Move to", "Move", { placeholder: "Move to…", list: "all-names" }, (value) => act(along.checked ? "label" : "move", value)),
    el("label.choice", {}, along, "with lookalikes"),
    press(rows.length > 1 ? "New category" : "New category, with lookalikes", () => act("split")),
    press("Junk", () => act("junk")),
    el("span.grows"),
    press("Clear", clear, ".quiet"),
  ]);
}
