// Growth curves by group, and the table of groups under them.

const SPREADS = {
  "mean ± SD": (values) => around(mean(values), deviation(values)),
  "mean ± SE": (values) => around(mean(values), deviation(values) / Math.sqrt(values.length)),
  "median and quartiles": (values) => [0.5, 0.25, 0.75].map((share) => quantile(values, share)),
};
const around = (middle, spread) => (Number.isNaN(spread) ? [middle] : [middle, middle - spread, middle + spread]);
let groups = [];

const levelOf = (plant, factor) => (factor === "tray" ? plant.tray : plant.sheet[factor]) ?? "(none)";
const sheetColumns = () => Object.keys(data.plants[0]?.sheet ?? {});

// Each as a list of factors. One that has a single level, or a level for every plant, compares nothing.
function groupings() {
  const levels = (factor) => new Set(state.plants.map((plant) => levelOf(plant, factor))).size;
  const named = state.plants.some((plant) => plant.sheet.accession);
  const factors = [...sheetColumns(), "tray"].filter((factor) =>
    factor === "accession" ? named : levels(factor) > 1 && levels(factor) < state.plants.length);
  const crossed = named ? factors.filter((factor) => !["accession", "tray"].includes(factor)) : [];
  return [...factors.map((factor) => [factor]), ...crossed.map((factor) => ["accession", factor]), []];
}

function regroup() {
  const factors = $("group").value.split(" ").filter((factor) => factor !== "*");
  const measured = state.plants.filter((plant) => plant.latest);
  const byName = groupBy(measured, (plant) => factors.map((factor) => levelOf(plant, factor)).join(" · ") || "All plants");
  groups = [...byName].map(([name, plants]) => ({ name, plants })).sort((a, b) => naturally(a.name, b.name));
  const largest = [...groups].sort((a, b) => b.plants.length - a.plants.length).slice(0, PALETTE.length);
  for (const group of groups) group.shown = largest.includes(group);
  groups.sort((a, b) => b.shown - a.shown);
  groups.forEach((group, index) => (group.colour = PALETTE[index % PALETTE.length]));
  drawGrowth();
}

function summarised(plants, trait, summary, byAge) {
  const samples = [];
  for (const plant of plants) {
    const start = byAge ? dayNumber(plant.sown) : 0;
    plant.values[trait].forEach((value, index) => {
      if (value !== null && !isExcluded(plant, plant.days[index])) samples.push([dayNumbers[plant.days[index]] - start, value]);
    });
  }
  return new Map([...groupBy(samples, ([x]) => x)].map(([x, pairs]) => [x, summary(pairs.map(([, value]) => value))]));
}

function drawCurves() {
  const byAge = groups.every((group) => group.plants.every((plant) => plant.sown));
  for (const side of ["left", "right"]) {
    const lines = groups.filter((group) => group.shown).map(({ name, colour, plants }) => (
      { label: name, colour, points: summarised(plants, $(`trait-${side}`).value, SPREADS[$("spread").value], byAge) }
    ));
    drawChart($(`curve-${side}`), lines, { byAge, height: 290 });
  }
}

function summaryText(values) {
  if (!values.length) return "–";
  const [middle, low, high] = SPREADS[$("spread").value](values);
  if (values.length === 1) return number(middle);
  return $("spread").value.startsWith("mean") ? `${number(middle)} ± ${number(high - middle)}` : `${number(middle)} (${number(low)} to ${number(high)})`;
}

function drawGroups() {
  const traits = [$("trait-left").value, $("trait-right").value];
  const day = state.plants.reduce((last, plant) => Math.max(last, plant.latest?.day ?? 0), 0);
  const everyone = valuesOn(state.plants, traits[0], day);
  const [least, most] = [Math.min(0, ...everyone), Math.max(...everyone)];
  const rows = groups.map((group) => {
    const values = traits.map((trait) => valuesOn(group.plants, trait, day));
    const box = html("input", { type: "checkbox", style: `accent-color: ${group.colour}` });
    box.checked = group.shown;
    box.onchange = () => {
      group.shown = box.checked;
      drawCurves();
    };
    const dots = values[0].map((value) =>
      svg("circle", { cx: `${(98 * (value - least)) / (most - least || 1)}%`, cy: 10, r: 4, fill: group.colour, opacity: 0.55 }));
    const cells = [html("label", {}, box, ` ${group.name}`), values[0].length, ...values.map(summaryText), svg("svg", {}, ...dots)];
    return html("tr", {}, ...cells.map((cell) => html("td", {}, cell)));
  });
  const titles = [`On ${data.days[day]}`, "n", ...traits.map((trait) => data.charted[trait]), `Each plant, from ${number(least)} to ${number(everyone.length ? most : null)}`];
  $("groups").replaceChildren(html("tr", {}, ...titles.map((title) => html("th", {}, title))), ...rows);
  const excluded = state.plants.filter((plant) => plant.excluded_from !== null).length;
  $("groups-caption").textContent = `Lines, bands and table: ${$("spread").value} of the plants measured that day.`
    + (excluded ? ` Left out from the day of their exclusion: ${plural(excluded, "plant")}.` : "")
    + (groups.length > PALETTE.length ? ` The ${PALETTE.length} largest of ${groups.length} groups are drawn at first; tick others to add them.` : "");
}

function drawGrowth() {
  drawCurves();
  drawGroups();
}
