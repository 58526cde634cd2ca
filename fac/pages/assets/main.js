const TABS = [["Categories", categoriesTab], ["Questions", questionsTab], ["Map", mapTab], ["Class count", countTab], ["Accuracy", accuracyTab], ["Files", filesTab], ["Decisions", logTab], ["Species", speciesTab]];
const KEYS = [
  ["1 to 8", "Go to a tab"], ["/", "Search"], ["Arrows", "Move among cards, tabs or enlarged images, or move the map"], ["Enter", "Open"], ["Escape", "Close, or leave a field"],
  ["+ and -", "Zoom the map"], ...(editable ? [["Y, N, S", "Answer yes or no, or skip"], ["U", "Undo"], ["Shift and click", "Select a range of images"]] : []),
];
const opened = [];
let current = 0;
const shownTabs = () => TABS.length - (run.isSurvey ? 0 : 1);

async function showTab(place) {
  current = place;
  [...byId("tabs").children].forEach((tab, position) => {
    tab.setAttribute("aria-selected", position === place);
    tab.tabIndex = position === place ? 0 : -1;
  });
  const tab = (opened[place] ??= TABS[place][1]());
  if (!tab.node.isConnected) fill(byId("panel"), tab.node).setAttribute("aria-label", TABS[place][0]);
  try {
    let drawing;
    keepingFocus(() => (drawing = tab.draw()));
    await drawing;
  } catch (error) {
    tell(sentence(error.message), { failed: true });
  }
}

function drawAll() {
  document.title = `${run.headline} · fac ${editable ? "review" : "report"}`;
  fill(byId("headline"), run.headline);
  fill(byId("sentences"), run.sentences.join(" "));
  fill(byId("made"), `${editable ? "Review" : "Report"} of ${run.run} · ${run.made}`);
  fill(byId("notes"), run.notes.map((note) => el("li", {}, sentence(note))));
  const options = (listed) => listed.map(({ name }) => el("option", { value: name }));
  if (editable) {
    fill(byId("names"), options(run.categories.filter((category) => category.named)));
    fill(byId("all-names"), options(run.categories));
  }
  Object.assign(byId("undo"), { hidden: !editable, disabled: !run.undoable, title: run.undoable ?? "Nothing has been decided since the last session" });
  byId("tabs").lastChild.hidden = !run.isSurvey;
  showTab(current);
  if (byId("detail").open) refreshDetail();
}

function goToTab(place) {
  showTab(place);
  byId("tabs").children[place].focus();
}

function onKey(event) {
  const isTyping = event.target.matches("input[type=text], input[type=search], select");
  if (isTyping && event.key === "Escape" && !byId("detail").open) event.target.blur();
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || event.repeat || byId("overlay").open) return;
  const key = event.key.toLowerCase();
  if (key === "u" && editable) return void undo();
  if (byId("detail").open) return;
  if (/^[1-9]$/.test(key) && Number(key) <= shownTabs()) goToTab(Number(key) - 1);
  else if (key === "?") showKeys();
  else if (key === "/") {
    if (!document.querySelector("input[type=search]")) showTab(0);
    document.querySelector("input[type=search]").focus();
  } else if (/^[yns]$/.test(key)) document.querySelector(`[aria-keyshortcuts=${key}]`)?.click();
  else return;
  event.preventDefault();
}

function showKeys() {
  byId("overlay").onkeydown = null;
  fill(byId("overlay"), table(["Key", "What it does"], KEYS, 2), el("p", {}, press("Close", () => byId("overlay").close()))).showModal();
}

function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  fill(byId("theme"), isDark ? "Light" : "Dark").onclick = () => setTheme(!isDark);
  if (run) showTab(current);
}

function start() {
  fill(byId("tabs"), TABS.map(([title], place) => el("button", { role: "tab", "aria-controls": "panel", onclick: () => showTab(place) }, title)));
  byId("tabs").onkeydown = ({ key }) => {
    const step = { ArrowLeft: shownTabs() - 1, ArrowRight: 1 }[key];
    if (step) goToTab((current + step) % shownTabs());
  };
  for (const dialog of document.querySelectorAll("dialog")) {
    dialog.onmousedown = ({ clientX: x, clientY: y, target }) => {
      const { left, right, top, bottom } = dialog.getBoundingClientRect();
      if (target === dialog && (x < left || x > right || y < top || y > bottom)) dialog.close();
    };
  }
  byId("detail").onclose = () => byId("detail").open || document.body.append(byId("toast"));
  byId("undo").onclick = undo;
  byId("keys").onclick = showKeys;
  const darkness = matchMedia("(prefers-color-scheme: dark)");
  darkness.onchange = () => setTheme(darkness.matches);
  setTheme(darkness.matches);
  document.addEventListener("keydown", (event) => run && onKey(event));
  if (editable) window.addEventListener("focus", () => lastChange.then(catchUp));
  catchUp();
}

start();
