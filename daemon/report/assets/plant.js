// One plant: its leaves, filmstrip, curves, traits and class probabilities.

const THUMBNAIL_PX = 208;
const CROP_PITCHES = 1.25;
const FILMSTRIP_FRAMES = 12;

function viewsOf(plant) {
  const photos = data.cameras.flatMap((camera) => camera.photos).filter((photo) => plant.days.includes(photo.day));
  const views = photos.map((photo) => ({ photo, pot: potsOf(photo).find((pot) => pot.plant === plant) }));
  return views.filter((view) => view.pot).sort((a, b) => a.photo.day - b.photo.day);
}

function drawThumbnail(canvas, { photo, pot }) {
  const picture = pictureOf(photo);
  const image = new Image();
  image.onload = () => {
    const scale = image.width / picture.width;
    const size = CROP_PITCHES * picture.pitch * scale;
    canvas.getContext("2d").drawImage(image, pot.x * scale - size / 2, pot.y * scale - size / 2, size, size, 0, 0, THUMBNAIL_PX, THUMBNAIL_PX);
    canvas.classList.add("drawn");
  };
  image.src = picture.image;
}

function drawPortrait(plant, view) {
  $("portrait").replaceChildren();
  $("portrait-caption").textContent = "The report holds no photo of this plant.";
  if (!view) return;
  const { photo, pot } = view;
  const picture = pictureOf(photo);
  const size = CROP_PITCHES * picture.pitch;
  const box = { viewBox: `${pot.x - size / 2} ${pot.y - size / 2} ${size} ${size}`, role: "img", "aria-label": "The plant with its leaves outlined" };
  $("portrait").append(svg("svg", box, backdrop(picture), outlineOf(pot, picture, true, 0.08)));
  const leaves = plant.values.leaf_count[plant.days.indexOf(photo.day)];
  const what = pot.holds !== "plant" ? pot.holds : leaves === null ? "leaves not counted" : `${leaves} ${leaves === 1 ? "leaf" : "leaves"} counted`;
  $("portrait-caption").textContent = `${data.days[photo.day]}: ${what}`;
}

// Evenly spaced days. The slider under the portrait reaches all the others.
function drawFilmstrip(plant, views) {
  const show = (index) => {
    $("plant-day").value = index;
    drawPortrait(plant, views[index]);
  };
  const count = Math.min(views.length, FILMSTRIP_FRAMES);
  $("filmstrip").replaceChildren(...Array.from({ length: count }, (_, frame) => {
    const index = Math.round((frame * (views.length - 1)) / (count - 1 || 1));
    const canvas = html("canvas", { width: THUMBNAIL_PX, height: THUMBNAIL_PX });
    setTimeout(() => canvas.isConnected && drawThumbnail(canvas, views[index]));
    return html("button", { type: "button", onclick: () => show(index) }, canvas, dayName(dayNumbers[views[index].photo.day]));
  }));
  Object.assign($("plant-day"), { max: views.length - 1, hidden: views.length < 2, oninput: () => show(Number($("plant-day").value)) });
  const lastSeen = views.findLastIndex((view) => view.pot.holds === "plant");
  show(lastSeen < 0 ? views.length - 1 : lastSeen);
}

function drawFacts(plant) {
  const { latest } = plant;
  const named = Object.entries({ tray: plant.tray, cell: plant.cell, ...plant.sheet, sown: plant.sown })
    .filter(([name, value]) => value && (name !== "camera" || data.cameras.length > 1));
  const measured = latest ? Object.entries(data.charted).map(([trait, title]) => [title, plant.values[trait][plant.days.indexOf(latest.day)]]) : [];
  $("facts").replaceChildren(
    ...named.map(([name, value]) => term(name[0].toUpperCase() + name.slice(1).replaceAll("_", " "), value)),
    ...measured.filter(([, value]) => value !== null).map(([title, value]) => term(title, number(value))),
  );
  const urgent = (alerted.get(plant.id) ?? []).map((item) => item.querySelector(".message").textContent);
  const notes = [
    ...(plant.holds === "plant" ? [] : [`The pot is ${plant.holds} in its latest photo.${latest ? ` These values are of ${data.days[latest.day]}.` : ""}`]),
    ...plant.events.map(({ day, event, reason }) => `${day}: ${event}${reason ? ` (${reason})` : ""}.`),
    ...(latest?.flags ?? []).map((flag) => `${data.flags[flag] ?? flag}.`),
  ];
  $("plant-notes").replaceChildren(
    ...urgent.map((text) => html("p", { class: "note urgent" }, text)),
    ...notes.map((text) => html("p", { class: "note" }, text)),
  );
  $("traits").hidden = !latest;
  if (!latest) return;
  $("traits").firstChild.textContent = `All traits on ${data.days[latest.day]}`;
  $("traits").lastChild.replaceChildren(...data.traits.map(([name, unit, formula], index) =>
    term(name, number(latest.traits[index]), { title: unit ? `${formula} (${unit})` : formula })));
}

function classLines(plant) {
  const lines = Object.entries(plant.classes).map(([label, chances], index) => (
    { label, colour: PALETTE[index % PALETTE.length], points: pointsOf(plant.days, chances) }
  )).filter((line) => line.points.size);
  for (const line of lines) line.last = [...line.points.values()].at(-1)[0];
  return lines.sort((a, b) => b.last - a.last).slice(0, PALETTE.length);
}

function drawClasses(plant, lines) {
  const verdict = plant.latest?.predicted ? `The model takes it for ${plant.latest.predicted}` : "It is unlike the model's training plants";
  $("classes").hidden = !lines.length;
  $("classes").replaceChildren(html("h3", {}, verdict), ...lines.map(({ label, colour, last }) => {
    const bar = html("i", { style: `width: ${100 * last}%; background: ${colour}` });
    return html("div", { class: "chance" }, html("span", {}, label), html("span", {}, bar), html("span", {}, `${Math.round(100 * last)}%`));
  }));
}

function showPlant(plant) {
  state.plant = plant;
  $("plants").hidden = !plant;
  if (!plant) return;
  $("plant").value = plant.id;
  drawFilmstrip(plant, viewsOf(plant));
  drawFacts(plant);
  const peers = peersOf(plant);
  const specs = [AREA, "leaf_count"].map((trait) => [data.charted[trait], [
    { label: "This plant", colour: PALETTE[2], points: pointsOf(plant.days, plant.values[trait]) },
    { label: `${peers.kin ? "Its accession" : "Other plants"}: median, quartiles`, colour: "#6b6b6b", dash: [5, 4],
      points: summarised(peers.plants, trait, SPREADS["median and quartiles"], false) },
  ]]);
  const classes = classLines(plant);
  drawClasses(plant, classes);
  drawCharts($("plant-curves"), classes.length ? [...specs, ["Class probabilities", classes, { top: 1.04 }]] : specs);
}

function openPlant(plant) {
  if (plant.experiment !== $("experiment").value) {
    $("experiment").value = plant.experiment;
    showExperiment();
  }
  showPlant(plant);
  $("plants").scrollIntoView();
}

const stepPlant = (by) => showPlant(state.plants.at((state.plants.indexOf(state.plant) + by) % state.plants.length));
