// The chamber photo with outlines and names, and the slider over days.

const LEAF_COLOURS = ["#ffe14d", "#4dd2ff", "#ff7ad9", "#ff9f43", "#b69cff", "#7dffb3", "#ff6b6b"];
const PLAY_STEP_MS = 350;
let playing = null;

function potsOf(photo) {
  photo.pots ??= stored(`pots-${photo.id}`).map(([id, tray, position, place, cell, holds, x, y, left, top]) => (
    { plant: plantById.get(id), tray, position, place, cell, holds, x, y, left, top }
  ));
  return photo.pots;
}

const pictureOf = (photo) => stored(`picture-${photo.id}`);
const backdrop = ({ image, width, height }) => svg("image", { href: image, width, height, preserveAspectRatio: "none" });
const traysOf = (pots) => [...groupBy(pots, (pot) => pot.position).values()];

function boxOf(pots, pitch) {
  const [xs, ys] = [pots.map((pot) => pot.x), pots.map((pot) => pot.y)];
  const [x, y] = [Math.min(...xs) - pitch / 2, Math.min(...ys) - pitch / 2];
  return { x, y, width: Math.max(...xs) + pitch / 2 - x, height: Math.max(...ys) + pitch / 2 - y };
}

function outlineOf(pot, picture, byLeaf, fillOpacity = 0) {
  const [whole, ...leaves] = picture.outlines[`${pot.position}-${pot.place}`] ?? [""];
  const paths = (byLeaf ? leaves : [whole]).map((d, index) => {
    const colour = LEAF_COLOURS[index % LEAF_COLOURS.length];
    return svg("path", { d, stroke: colour, fill: colour, "fill-opacity": fillOpacity });
  });
  const transform = `translate(${(pot.left ?? 0) + 0.5} ${(pot.top ?? 0) + 0.5}) scale(${picture.step})`;
  return svg("g", { class: "outline", transform }, ...paths);
}

// The square that shows a pot in the photo and in the heat map. A click opens its plant.
function potMark(pot, size, paint, hint, ...children) {
  const title = [pot.tray ?? "Unassigned", pot.cell, pot.plant?.sheet.accession, hint].filter(Boolean).join(" · ");
  const square = svg("rect", { x: pot.x - size / 2, y: pot.y - size / 2, width: size, height: size, rx: size / 12, ...paint });
  const mark = svg("g", { class: "pot" }, svg("title", {}, title), square, ...children);
  if (pot.plant) mark.onclick = () => openPlant(pot.plant);
  return mark;
}

const clipped = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

function potName(pot, field) {
  if (field === "none") return "";
  if (field === "cell") return pot.cell;
  return `${pot.cell} ${pot.plant?.sheet[field] ?? ""}`;
}

function drawPhoto() {
  const { photo } = state;
  if (!photo) return $("photo").replaceChildren();
  const [picture, pots] = [pictureOf(photo), potsOf(photo)];
  const { pitch } = picture;
  const whole = { x: 0, y: 0, width: picture.width, height: picture.height };
  const near = pots.length ? boxOf(pots, pitch * 1.9) : whole;
  const zoom = Number($("zoom").value);
  const drawing = svg("svg", { viewBox: `${near.x} ${near.y} ${near.width} ${near.height}`, role: "img", "aria-label": "The chamber from above" }, backdrop(picture));
  drawing.classList.toggle("zoomed", zoom > 1);
  drawing.style.width = `${zoom * 100}%`;
  if ($("outlines").value !== "none") drawing.append(...pots.map((pot) => outlineOf(pot, picture, $("outlines").value === "leaves")));
  const fontSize = Math.min(pitch / 6, near.width / 85);
  for (const pot of pots) {
    const name = clipped(potName(pot, $("names").value), Math.round((1.8 * pitch) / fontSize));
    const caption = svg("text", { x: pot.x, y: pot.y + 0.44 * pitch, "font-size": fontSize }, name);
    const mark = potMark(pot, 0.96 * pitch, { fill: "transparent" }, pot.holds === "plant" ? "" : pot.holds, caption);
    mark.classList.toggle("alerted", alerted.has(pot.plant?.id) && photo === state.photos.at(-1));
    drawing.append(mark);
  }
  for (const tray of $("names").value === "none" ? [] : traysOf(pots)) {
    const box = boxOf(tray, pitch);
    const place = { x: box.x + box.width / 2, y: box.y + 0.2 * fontSize, "font-size": 1.3 * fontSize, "font-weight": 700 };
    drawing.append(svg("text", place, clipped(`${tray[0].position}: ${tray[0].tray ?? "unassigned"}`, 34)));
  }
  $("photo").replaceChildren(drawing);
}

function showDay(index) {
  state.photo = state.photos[index] ?? null;
  $("day").value = index;
  $("day-name").textContent = state.photo ? `${data.days[state.photo.day]} ${state.photo.time}` : "No photo of this experiment";
  drawPhoto();
  drawHeat();
}

function stopPlaying() {
  clearInterval(playing);
  playing = null;
  $("play").textContent = "Play";
}

function play() {
  if (playing) return stopPlaying();
  const last = state.photos.length - 1;
  if (Number($("day").value) === last) showDay(0);
  $("play").textContent = "Pause";
  playing = setInterval(() => (Number($("day").value) < last ? showDay(Number($("day").value) + 1) : stopPlaying()), PLAY_STEP_MS);
}
