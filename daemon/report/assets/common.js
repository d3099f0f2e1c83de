// The data, what is selected, and the helpers that the sections share. People's text only ever becomes text nodes.

const $ = (id) => document.getElementById(id);
const stored = (id) => JSON.parse($(id).textContent);
const data = stored("data");
const plantById = new Map(data.plants.map((plant) => [plant.id, plant]));
const alerted = groupBy(document.querySelectorAll("#attention [data-plant]"), (item) => item.dataset.plant);

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const state = { plants: [], camera: 0, photos: [], photo: null, plant: null };

// Okabe and Ito's colours, which colour-blind readers tell apart, without their yellow and with two more.
const PALETTE = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5d3a9b", "#6b6b6b"];
const DAY_S = 86400;
const MIN_PEERS = 3;
const AREA = Object.keys(data.charted)[0];

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const term = (name, value, attributes = {}) => html("div", attributes, html("dt", {}, name), html("dd", {}, value));

// Keeps the present choice if it is still among the options.
function setOptions(select, options, preferred) {
  const chosen = [select.value, preferred].find((wanted) => options.some(([value]) => value === wanted));
  select.replaceChildren(...options.map(([value, text]) => html("option", { value }, text)));
  if (chosen !== undefined) select.value = chosen;
}

const naturally = new Intl.Collator("en", { numeric: true }).compare;
const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, maximumFractionDigits: 0, roundingPriority: "morePrecision" });
const shortDay = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });
const number = (value) => (value == null || Number.isNaN(value) ? "–" : threeDigits.format(value));
const percent = (share) => `${Math.round(share * 100) > 0 ? "+" : ""}${Math.round(share * 100)}%`;
const plural = (count, word) => `${count} ${word}${count === 1 ? "" : "s"}`;
const dayNumber = (text) => Date.parse(text) / 1000 / DAY_S;
const dayNumbers = data.days.map(dayNumber);
const dayName = (day) => shortDay.format(day * DAY_S * 1000);

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
function deviation(values) {
  const middle = mean(values);
  return Math.sqrt(values.reduce((sum, value) => sum + (value - middle) ** 2, 0) / (values.length - 1));
}
function quantile(values, share) {
  const sorted = [...values].sort((a, b) => a - b);
  const place = (sorted.length - 1) * share;
  return sorted[Math.floor(place)] + (place % 1) * (sorted[Math.ceil(place)] - sorted[Math.floor(place)]);
}

const isExcluded = (plant, day) => plant.excluded_from !== null && day >= plant.excluded_from;
const valueOn = (plant, trait, day) => (isExcluded(plant, day) ? null : (plant.values[trait][plant.days.indexOf(day)] ?? null));
const valuesOn = (plants, trait, day) => plants.map((plant) => valueOn(plant, trait, day)).filter((value) => value !== null);

// Those of its accession and treatment; or, where they are too few, of its treatment.
function peersOf(plant) {
  const cohort = state.plants.filter((other) => other.sheet.treatment === plant.sheet.treatment && other.sown === plant.sown);
  const kin = cohort.filter((other) => other.sheet.accession === plant.sheet.accession);
  return plant.sheet.accession && kin.length >= MIN_PEERS ? { plants: kin, kin: true } : { plants: cohort, kin: false };
}

const charts = new WeakMap();
const resizing = new ResizeObserver((boxes) => {
  for (const { target } of boxes) {
    const chart = charts.get(target);
    if (target.clientWidth && chart.width !== target.clientWidth) chart.setSize({ width: target.clientWidth, height: chart.height });
  }
});

function clearCharts(box) {
  for (const node of [box, ...box.querySelectorAll("div")]) {
    resizing.unobserve(node);
    charts.get(node)?.destroy();
    charts.delete(node);
  }
  box.replaceChildren();
}

// lines: [{label, colour, points: Map(x => [middle, low, high]), dash}]. x is a day number, or an age in days.
function drawChart(box, lines, { byAge = false, height = 260, top = null } = {}) {
  clearCharts(box);
  const xs = [...new Set(lines.flatMap((line) => [...line.points.keys()]))].sort((a, b) => a - b);
  if (!xs.length) return box.append(html("p", { class: "caption" }, "Nothing has been measured."));
  const xName = byAge ? String : dayName;
  const columns = [xs];
  const series = [{ label: byAge ? "Age" : "Day", value: (_, x) => (x == null ? "" : xName(x)) }];
  const bands = [];
  for (const { label, colour, points, dash } of lines) {
    columns.push(...[0, 1, 2].map((part) => xs.map((x) => points.get(x)?.[part] ?? null)));
    const edge = { class: "band", stroke: "transparent", points: { show: false }, spanGaps: true };
    const dots = { show: xs.length <= 45 && (!dash || xs.length === 1), size: 5, fill: colour };
    series.push({ label, stroke: colour, width: 2, dash, spanGaps: true, points: dots, value: (_, y) => (y == null ? "" : number(y)) }, { ...edge }, { ...edge });
    bands.push({ series: [series.length - 1, series.length - 2], fill: `${colour}22` });
  }
  const axis = { stroke: "#5b6a61", font: "12px system-ui, sans-serif", grid: { stroke: "#edf0ed", width: 1 }, ticks: { show: false } };
  const options = {
    width: box.clientWidth,
    height,
    series,
    bands,
    cursor: { drag: { x: false }, points: { show: false } },
    scales: {
      x: { time: false, range: (_, first, last) => [first - 0.4, last + 0.4] },
      y: { range: (_, least, most) => [Math.min(0, least * 1.05), top ?? (Math.max(0, most * 1.06) || 1)] },
    },
    axes: [
      { ...axis, size: 28, space: 56, incrs: [1, 2, 5, 7, 14, 28, 56, 91, 182, 365], values: (_, ticks) => ticks.map(xName),
        ...(byAge && { label: "Days after sowing", labelFont: axis.font, labelSize: 18 }) },
      { ...axis, size: 56, values: (_, ticks) => ticks.map(number) },
    ],
  };
  charts.set(box, new uPlot(options, columns, box));
  resizing.observe(box);
}

// specs: [title, lines, options], as for drawChart.
function drawCharts(box, specs) {
  clearCharts(box);
  box.append(...specs.map(([title]) => html("figure", {}, html("h3", {}, title), html("div", {}))));
  specs.forEach(([, lines, options], index) => drawChart(box.children[index].lastChild, lines, { height: 190, ...options }));
}

const pointsOf = (days, values) =>
  new Map(days.map((day, index) => [dayNumbers[day], [values[index]]]).filter(([, [value]]) => value !== null));
