// Each pot at its place in the chamber, coloured by how far its plant lies from the median of its peers.

// Shares and rates lie near zero, where a ratio to the median means nothing.
const HEAT_TRAITS = Object.keys(data.charted).filter((trait) => !/fraction|rate/.test(trait));
const [HEAT_LOW, HEAT_MIDDLE, HEAT_HIGH] = [[166, 97, 26], [243, 242, 238], [1, 133, 113]];

function heatColour(share) {
  const end = share < 0 ? HEAT_LOW : HEAT_HIGH;
  return `rgb(${HEAT_MIDDLE.map((value, channel) => Math.round(value + Math.min(1, Math.abs(share)) * (end[channel] - value)))})`;
}

function departures(pots, trait, day) {
  const found = new Map();
  const medians = new Map();
  const againstAll = $("heat-base").value === "all";
  for (const pot of pots.filter((pot) => pot.plant?.experiment === $("experiment").value)) {
    const { sheet, sown } = pot.plant;
    const key = againstAll ? "" : JSON.stringify([sheet.accession, sheet.treatment, sown]);
    if (!medians.has(key)) medians.set(key, quantile(valuesOn(againstAll ? state.plants : peersOf(pot.plant).plants, trait, day), 0.5));
    const value = valueOn(pot.plant, trait, day);
    if (value !== null && medians.get(key) > 0) found.set(pot, value / medians.get(key) - 1);
  }
  return found;
}

function edgeSummary(found, pots, pitch) {
  const inside = boxOf(pots, -pitch);
  const isInner = ({ x, y }) => x > inside.x && y > inside.y && x < inside.x + inside.width && y < inside.y + inside.height;
  const [inner, outer] = [true, false].map((wanted) => [...found].filter(([pot]) => isInner(pot) === wanted).map(([, share]) => share));
  if (!inner.length || !outer.length) return "";
  return ` The outermost pots average ${percent(mean(outer))} (n = ${outer.length}) and the inner ones ${percent(mean(inner))} (n = ${inner.length}).`;
}

function drawHeat() {
  const pots = state.photo ? potsOf(state.photo) : [];
  $("position").hidden = !pots.length;
  if (!pots.length) return;
  const { day } = state.photo;
  const { pitch } = pictureOf(state.photo);
  const trait = $("heat-trait").value;
  const found = departures(pots, trait, day);
  // The colours span most plants, but never less than 10%, so that noise is not painted as an effect.
  const span = Math.max(0.1, Math.ceil(20 * (quantile([...found.values()].map(Math.abs), 0.9) || 0)) / 20);
  const box = boxOf(pots, pitch);
  const trays = traysOf(pots);
  // Trays that touch are drawn a little smaller, to leave room for their names.
  const shrink = Math.min(...trays.map((tray) => 1 / (1 + (0.45 * pitch) / boxOf(tray, pitch).height)));
  const drawing = svg("svg", { viewBox: `${box.x} ${box.y} ${box.width} ${box.height}`, role: "img", "aria-label": "Heat map of the trays" });
  for (const tray of trays) {
    const { x, y, width, height } = boxOf(tray, pitch);
    const [middle, bottom] = [x + width / 2, y + height];
    const shares = tray.filter((pot) => found.has(pot)).map((pot) => found.get(pot));
    const name = clipped(tray[0].tray ?? "unassigned", 26) + (shares.length ? `  ${percent(mean(shares))}` : "");
    const marks = tray.map((pot) => {
      const share = found.get(pot);
      const known = share !== undefined;
      const paint = known ? { fill: heatColour(share / span) } : { fill: "#fff", stroke: "#c5cfc8", "stroke-dasharray": "3 3" };
      const ink = Math.abs(share / span) > 0.7 ? "#fff" : "#3c4841";
      const text = svg("text", { x: pot.x, y: pot.y, "font-size": pitch / 4.2, fill: ink }, known ? percent(share) : "");
      return potMark(pot, 0.88 * pitch, paint, known ? number(valueOn(pot.plant, trait, day)) : pot.holds, text);
    });
    const title = svg("text", { x: middle, y: y - 0.16 * pitch, "font-size": pitch / 4.2, "font-weight": 600 }, name);
    drawing.append(svg("g", { transform: `translate(${middle} ${bottom}) scale(${shrink}) translate(${-middle} ${-bottom})` }, title, ...marks));
  }
  drawing.style.maxWidth = `${(70 * box.width) / pitch}px`;
  drawing.classList.toggle("wide", box.width > 10 * pitch);
  $("heat").replaceChildren(drawing);
  $("heat-low").textContent = percent(-span);
  $("heat-high").textContent = percent(span);
  const base = $("heat-base").value === "all" ? "all plants" : `its accession and treatment (of its treatment, where it has fewer than ${MIN_PEERS} plants)`;
  $("heat-caption").textContent = `${data.days[day]}, as chosen with the slider. Each plant against the median of ${base}; each tray with its mean.`
    + edgeSummary(found, pots, pitch);
}
