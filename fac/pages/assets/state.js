// Where the page's facts come from: a report holds them all, and the review page asks its server.

const embedded = JSON.parse(byId("data").textContent);
const editable = embedded === null;
const images = new Map(); // by row
let run = null; // the overview
let categories = new Map(); // by id
let lastChange = Promise.resolve();

const newest = () => run.sessions.length - 1;
const sizeOf = (category) => sum(category.sizes);
const nameOf = (id) => categories.get(id)?.name ?? `new-${id}`;

function remember(reply) {
  for (const [row, [id, session, category, status, confidence]] of Object.entries(reply.images ?? {})) {
    images.set(Number(row), { id, session, category, status, confidence });
  }
  return reply;
}

async function request(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("fac review is no longer running; start it again, and open the address that it prints");
  });
  const reply = await response.json().catch(() => ({ error: `the request failed (${response.status}); reload the page` }));
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

async function load(name) {
  if (!editable) return remember(embedded[name]);
  const reply = await request(name);
  if (name !== "overview" && reply.version !== run.version) lastChange.then(catchUp);
  return remember(reply);
}

/** The ids of the categories that hold an image whose id has this text in it. */
async function holding(text) {
  if (editable) return new Set((await load(`find?text=${encodeURIComponent(text)}`)).categories);
  return new Set([...images.values()].filter((image) => image.id.toLowerCase().includes(text)).map((image) => image.category));
}

function adopt(overview) {
  if (run && overview.rows !== run.rows) byId("detail").close();
  run = remember(overview);
  categories = new Map(run.categories.map((category) => [category.id, category]));
  drawAll();
}

async function catchUp() {
  try {
    const overview = await load("overview");
    if (overview.version !== run?.version) adopt(overview);
  } catch (error) {
    tell(sentence(error.message), { failed: true });
  }
}

/** Changes go one after another. Resolves to whether it was made. */
function change(body) {
  const seenRows = run.rows;
  lastChange = lastChange.then(async () => {
    document.body.classList.add("busy");
    try {
      if (seenRows !== run.rows) throw new Error("the store has changed since, so nothing was done; look again");
      const headers = { "Content-Type": "application/json" };
      const reply = await request("change", { method: "POST", headers, body: JSON.stringify({ ...body, version: run.version }) });
      adopt(reply.overview);
      const said = reply.outcome.decisions[0];
      tell(body.undo ? `Undone: ${said}` : said ?? "That was so already", { undoable: Boolean(said) && !body.undo });
      return true;
    } catch (error) {
      await catchUp();
      tell(sentence(error.message), { failed: true });
      return false;
    } finally {
      document.body.classList.remove("busy");
    }
  });
  return lastChange;
}

const order = (action, details) => change({ order: { action, ...details } });
const undo = () => run.undoable && change({ undo: true });

let toastTimer;
function tell(text, { failed = false, undoable = false } = {}) {
  const toast = byId("toast");
  // Whatever is outside an open dialog can be neither clicked nor heard.
  (document.querySelector("#detail[open]") ?? document.body).append(toast);
  toast.className = failed ? "failed" : "";
  fill(toast, el("span", {}, text), undoable && el("button", { onclick: undo }, "Undo that"));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(toast), failed ? 15000 : 6000);
}
