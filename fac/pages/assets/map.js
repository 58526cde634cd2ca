// The map: a dot for each image, and as many categories' pictures and names as there is room for.

const MAP_MARGIN = 44;
const MAP_COLOURS = { category: "Category", age: "New or known", session: "Session", status: "Doubt" };

function mapTab() {
  const view = { zoom: 1, x: 0.5, y: 0.5, colour: "category", text: "", pictures: true };
  const canvas = el("canvas", { tabindex: 0, role: "application", "aria-label": "Map. Arrows move it, plus and minus zoom, and Enter opens the category nearest the middle." });
  const [tip, about, key] = [el("div.tip", { hidden: true }), el("p.muted", {}, "Drawing the map…"), el("div.key")];
  const loaded = new Map();
  let [points, centres, marked, waiting, drag] = [[], [], [], false, null];

  const span = () => [canvas.clientWidth, canvas.clientHeight].map((side) => (side - 2 * MAP_MARGIN) * view.zoom);
  function onScreen() {
    const [[across, down], width, height] = [span(), canvas.clientWidth, canvas.clientHeight];
    return (point) => [width / 2 + (point.x - view.x) * across, height / 2 + (point.y - view.y) * down];
  }
  const matches = (id) => nameOf(id).toLowerCase().includes(view.text);

  function legend() {
    if (view.colour === "session") return run.sessions.map((_, session) => [`Session ${session}`, hue(session)]);
    const pair = { age: ["Known before", "New"], status: ["Sure", "Doubtful or unfamiliar"] }[view.colour];
    return pair ? [[pair[0], "oklch(0.7 0.02 250)"], [pair[1], "oklch(0.68 0.18 45)"]] : [];
  }
  function colourOf(image, colours) {
    if (view.colour === "category") return hue(image.category);
    const place = { session: image.session, age: categories.get(image.category)?.born === newest(), status: ["doubtful", "unfamiliar"].includes(image.status) };
    return colours[Number(place[view.colour])][1];
  }

  function paintSoon() {
    if (!waiting) requestAnimationFrame(paint);
    waiting = true;
  }
  function paint() {
    waiting = false;
    const [width, height, pen, style] = [canvas.clientWidth, canvas.clientHeight, canvas.getContext("2d"), getComputedStyle(canvas)];
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    const [colours, place] = [legend(), onScreen()];
    for (const point of points) {
      const image = images.get(point.row);
      [pen.fillStyle, pen.globalAlpha] = [colourOf(image, colours), matches(image.category) ? 0.85 : 0.1];
      pen.beginPath();
      pen.arc(...place(point), Math.min(2 + view.zoom / 2, 6), 0, 2 * Math.PI);
      pen.fill();
    }
    Object.assign(pen, { globalAlpha: 1, font: `600 11px ${style.fontFamily}`, textAlign: "center", lineWidth: 3, lineJoin: "round" });
    marked = [];
    for (const centre of centres.filter((candidate) => matches(candidate.id))) {
      const [[x, y], name] = [place(centre), nameOf(centre.id).replace(/^(.{22}).{2,}$/u, "$1…")];
      const half = Math.max(pen.measureText(name).width / 2, 26) + 10;
      if (x < 0 || y < 0 || x > width || y > height) continue;
      if (marked.some((placed) => Math.abs(placed.x - x) < placed.half + half && Math.abs(placed.y - y) < (view.pictures && run.hasPhotos ? 80 : 22))) continue;
      const shown = view.pictures && pictureOf(categories.get(centre.id).typical[0]);
      marked.push({ id: centre.id, x, y, half, shown });
      if (shown) {
        const side = Math.min(shown.naturalWidth, shown.naturalHeight);
        pen.drawImage(shown, (shown.naturalWidth - side) / 2, (shown.naturalHeight - side) / 2, side, side, x - 20, y - 50, 40, 40);
        pen.strokeStyle = view.colour === "category" ? hue(centre.id) : style.backgroundColor;
        pen.strokeRect(x - 20, y - 50, 40, 40);
      }
      [pen.strokeStyle, pen.fillStyle] = [style.backgroundColor, style.color];
      pen.strokeText(name, x, y + 20);
      pen.fillText(name, x, y + 20);
    }
    fill(key, colours.map(([name, background]) => el("span", {}, el("i", { style: { background } }), name)));
  }
  function pictureOf(row) {
    const src = address(row);
    if (src && !loaded.has(src)) loaded.set(src, el("img", { src, onload: paintSoon }));
    return loaded.get(src)?.naturalWidth ? loaded.get(src) : null;
  }

  function zoomBy(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
    const before = span();
    view.zoom = Math.min(Math.max(view.zoom * factor, 1), 60);
    const kept = 1 - before[0] / span()[0];
    panBy((x - canvas.clientWidth / 2) * kept, (y - canvas.clientHeight / 2) * kept, before);
  }
  function panBy(across, down, sides = span()) {
    const within = (value) => Math.min(Math.max(value, 0), 1);
    Object.assign(view, { x: within(view.x + across / sides[0]), y: within(view.y + down / sides[1]) });
    tip.hidden = true;
    paintSoon();
  }
  function rowAt(x, y, reach) {
    const over = marked.find((placed) => placed.shown && Math.abs(placed.x - x) < 20 && Math.abs(placed.y - 30 - y) < 20);
    if (over) return categories.get(over.id)?.typical[0];
    const place = onScreen();
    const distances = points.map((point) => Math.hypot(place(point)[0] - x, place(point)[1] - y));
    const least = Math.min(...distances);
    return least < reach ? points[distances.indexOf(least)].row : undefined;
  }
  const open = (row) => row !== undefined && openDetail(images.get(row).category);

  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoomBy(Math.exp(-event.deltaY / 400), event.offsetX, event.offsetY);
  });
  canvas.onpointerdown = (event) => {
    drag = { x: event.offsetX, y: event.offsetY, moved: 0 };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointerup = ({ offsetX: x, offsetY: y }) => {
    if (drag?.moved < 5) open(rowAt(x, y, 12));
    drag = null;
  };
  canvas.onpointerleave = () => (tip.hidden = true);
  canvas.onpointermove = ({ offsetX: x, offsetY: y }) => {
    if (drag) {
      panBy(drag.x - x, drag.y - y);
      drag = { x, y, moved: drag.moved + Math.hypot(drag.x - x, drag.y - y) };
      return;
    }
    const row = rowAt(x, y, 12);
    if ((tip.hidden = row === undefined)) return;
    fill(tip, address(row) && picture(row), el("strong", {}, nameOf(images.get(row).category)), el("span.muted", {}, images.get(row).id));
    Object.assign(tip.style, { left: `${x + (x > canvas.clientWidth - 200 ? -186 : 14)}px`, top: `${Math.max(Math.min(y, canvas.clientHeight - tip.offsetHeight), 0)}px` });
  };
  canvas.onkeydown = (event) => {
    const step = { ArrowLeft: [-80, 0], ArrowRight: [80, 0], ArrowUp: [0, -80], ArrowDown: [0, 80] }[event.key];
    const factor = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 }[event.key];
    if (event.ctrlKey || event.metaKey || !(step || factor || event.key === "Enter")) return;
    event.preventDefault();
    if (step) panBy(...step);
    else if (factor) zoomBy(factor);
    else open(rowAt(canvas.clientWidth / 2, canvas.clientHeight / 2, Infinity));
  };
  new ResizeObserver(paintSoon).observe(canvas);

  const set = (changes) => {
    Object.assign(view, changes);
    paintSoon();
  };
  const tools = el("div.row.tools", {},
    el("input", { type: "search", placeholder: "Find a category", "aria-label": "Find a category", oninput: ({ target }) => set({ text: target.value.trim().toLowerCase() }) }),
    choice("Colour by", MAP_COLOURS, view.colour, (colour) => set({ colour })),
    run.hasPhotos && el("label.choice", {}, el("input", { type: "checkbox", checked: true, onchange: ({ target }) => set({ pictures: target.checked }) }), "Pictures"),
    el("span.grows"), press("Zoom in", () => zoomBy(1.5)), press("Zoom out", () => zoomBy(1 / 1.5)), press("Reset", () => set({ zoom: 1, x: 0.5, y: 0.5 })));

  async function draw() {
    centres = centres.filter((centre) => categories.has(centre.id));
    points = (await load("map")).points.map(([row, x, y]) => ({ row, x, y }));
    const groups = new Map(run.categories.map((category) => [category.id, []]));
    for (const point of points) groups.get(images.get(point.row).category)?.push(point);
    const middle = (cloud, axis) => cloud.map((point) => point[axis]).sort((a, b) => a - b)[cloud.length >> 1];
    const first = [...run.categories].sort(ORDERS.newest[1]).filter(({ id }) => groups.get(id).length);
    centres = first.map(({ id }) => ({ id, x: middle(groups.get(id), "x"), y: middle(groups.get(id), "y") }));
    about.textContent = `${number(points.length)} of ${counted(sum(run.sessions), "image")}, laid out by t-SNE. Neighbours look alike; longer distances mean little. Drag to move, scroll to zoom, click to open.`;
    paintSoon();
  }
  return { node: el("div", {}, tools, el("div.map", {}, canvas, tip), key, about), draw };
}
