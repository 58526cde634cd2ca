function address(row, size = "thumbnail") {
  if (editable) return run.hasPhotos ? `${size}/${run.rows}/${row}` : null;
  return row in embedded.thumbnails ? `data:image/webp;base64,${embedded.thumbnails[row]}` : null;
}

/** An image's picture or, where there is none, its id. */
function picture(row, size) {
  const [id, src] = [images.get(row).id, address(row, size)];
  const inWords = () => el("span.picture.wordy", { title: id }, el("span", {}, id));
  if (!src) return inWords();
  const onload = ({ target }) => target.classList.toggle("coarse", target.naturalWidth < 40);
  return el("img.picture", { loading: "lazy", src, alt: id, onload, onerror: ({ target }) => target.replaceWith(inWords()) });
}

/** A picture that can be enlarged, and stepped on from to the others ``among`` which it stands. */
function tile(row, among, caption = null, extra = null) {
  const { id, status } = images.get(row);
  const open = el("button.plain", { type: "button", "aria-label": `Enlarge ${id}`, title: id, onclick: () => enlarge(row, among) }, picture(row));
  const mark = ["doubtful", "unfamiliar", "reviewed", "junk"].includes(status) && el(`span.mark.${status}`, {}, status);
  return el("figure.tile", {}, open, mark, extra, caption && el("figcaption", { title: caption }, caption));
}

function enlarge(row, among) {
  const [overlay, image, place] = [byId("overlay"), images.get(row), among.indexOf(row)];
  const step = (by) => among[place + by] !== undefined && enlarge(among[place + by], among);
  const sureness = ["labelled", "reviewed", "junk"].includes(image.status) ? "" : `, confidence ${image.confidence.toFixed(2)}`;
  const facts = `${nameOf(image.category)} · session ${image.session} · ${image.status}${sureness}`;
  const buttons = [press("Previous", () => step(-1)), press("Next", () => step(1)), press("Close", () => overlay.close())];
  overlay.onkeydown = (event) => event.key.startsWith("Arrow") && step(["ArrowLeft", "ArrowUp"].includes(event.key) ? -1 : 1);
  keepingFocus(() => {
    const words = el("div.grows", {}, el("strong", {}, image.id), el("div.muted", {}, facts));
    fill(overlay, el("div.large", {}, picture(row, "enlargement")), el("div.row", {}, words, buttons));
  });
  if (!overlay.open) overlay.showModal();
}
