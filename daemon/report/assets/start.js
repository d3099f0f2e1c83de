// Fill the controls, and draw the newest experiment.

const pairs = (names) => names.map((name) => [name, name]);

function showCamera() {
  state.camera = Number($("camera").value);
  const several = $("experiment").length > 1;
  const first = several ? Math.min(...state.plants.map((plant) => plant.days[0])) : 0;
  const last = several ? Math.max(...state.plants.map((plant) => plant.days.at(-1))) : Infinity;
  state.photos = data.cameras[state.camera].photos.filter((photo) => photo.day >= first && photo.day <= last);
  stopPlaying();
  $("day").max = Math.max(0, state.photos.length - 1);
  $("play").disabled = $("day").disabled = state.photos.length < 2;
  showDay(state.photos.length - 1);
  drawQuality(first, last);
}

function showTotals() {
  const distinct = (values) => new Set(values.filter((value) => value !== null)).size;
  const totals = {
    plant: state.plants.filter((plant) => plant.latest).length,
    accession: distinct(state.plants.map((plant) => plant.sheet.accession)),
    day: distinct(state.plants.flatMap((plant) => plant.days)),
    alert: document.querySelectorAll(".alerts li").length,
  };
  $("totals").replaceChildren(...Object.entries(totals).map(([name, count]) => term(count === 1 ? name : `${name}s`, count)));
}

function showExperiment() {
  state.plants = data.plants.filter((plant) => plant.experiment === $("experiment").value);
  state.plants.sort((a, b) => naturally(a.id, b.id));
  showTotals();
  setOptions($("group"), groupings().map((factors) => [factors.join(" ") || "*", factors.join(" × ") || "nothing"]));
  setOptions($("plant"), state.plants.map((plant) => (
    [plant.id, [plant.tray, plant.id.split("/").at(-1), plant.sheet.accession].filter(Boolean).join(" · ")]
  )));
  const cameras = new Set(state.plants.map((plant) => plant.sheet.camera));
  if (!cameras.has(data.cameras[$("camera").value].name)) $("camera").value = Math.max(0, data.cameras.findIndex(({ name }) => cameras.has(name)));
  showCamera();
  regroup();
  showPlant(state.plants.find((plant) => alerted.has(plant.id)) ?? state.plants.find((plant) => plant.latest) ?? state.plants[0]);
}

data.cameras.forEach((camera, index) => camera.photos.forEach((photo, place) => (photo.id = `${index}-${place}`)));
const newestFirst = [...data.plants].sort((a, b) => b.days.at(-1) - a.days.at(-1) || b.days[0] - a.days[0]);
setOptions($("experiment"), pairs([...new Set(newestFirst.map((plant) => plant.experiment))]));
setOptions($("camera"), data.cameras.map((camera, index) => [String(index), camera.name]));
for (const select of [$("experiment"), $("camera")]) select.hidden = select.length < 2;
setOptions($("names"), pairs([...sheetColumns().filter((name) => name !== "camera"), "cell", "none"]), innerWidth < 720 ? "cell" : "accession");
setOptions($("spread"), pairs(Object.keys(SPREADS)));
setOptions($("trait-left"), Object.entries(data.charted), AREA);
setOptions($("trait-right"), Object.entries(data.charted), "leaf_count");
setOptions($("heat-trait"), HEAT_TRAITS.map((trait) => [trait, data.charted[trait]]));

$("experiment").onchange = showExperiment;
$("camera").onchange = showCamera;
$("day").oninput = () => showDay(Number($("day").value));
$("play").onclick = play;
for (const id of ["outlines", "names", "zoom"]) $(id).onchange = drawPhoto;
$("group").onchange = regroup;
for (const id of ["spread", "trait-left", "trait-right"]) $(id).onchange = drawGrowth;
for (const id of ["heat-trait", "heat-base"]) $(id).onchange = drawHeat;
$("plant").onchange = () => showPlant(plantById.get($("plant").value));
$("previous").onclick = () => stepPlant(-1);
$("next").onclick = () => stepPlant(1);
for (const [id, items] of alerted) for (const item of items) item.querySelector("a").onclick = () => openPlant(plantById.get(id));

showExperiment();
