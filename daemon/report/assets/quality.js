// How good each day's photo was.

function drawQuality(first, last) {
  const { quality } = data.cameras[state.camera];
  const line = (label, name, colour = PALETTE[0]) => (
    { label, colour, points: pointsOf(quality.days, quality[name].map((value, index) => (quality.days[index] < first || quality.days[index] > last ? null : value))) }
  );
  drawCharts($("quality-charts"), [
    ["Colour error on the card (CIEDE2000)", [line("Before correction", "delta_e_before", PALETTE[1]), line("After", "delta_e_after")]],
    ["Plants found", [line("Plants", "plants")]],
    ["Brightness (0 to 255)", [line("Brightness", "brightness")]],
    ["Sharpness", [line("Sharpness", "sharpness")]],
  ]);
}
