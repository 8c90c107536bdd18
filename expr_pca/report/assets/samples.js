// How samples are coloured, ordered and named, alike in every figure.

const SAMPLES = DATA.samples;
for (const column of SAMPLES.columns) column.values = Float64Array.from(column.values, (value) => value ?? NaN);
/** The samples that figures name: all of a small study, or else the first few that are flagged. */
const NAMED = SAMPLES.names.length <= 12 ? range(SAMPLES.names.length) : SAMPLES.flagged.slice(0, 4);
const MAIN = { color: PALETTE.main };
const MUTED = { color: PALETTE.missing };

function ramp(share) {
  const position = share * (PALETTE.ramp.length - 1);
  const i = Math.min(Math.floor(position), PALETTE.ramp.length - 2);
  const channel = (k, at) => parseInt(PALETTE.ramp[k].slice(at, at + 2), 16);
  const mixed = [1, 3, 5].map((at) => channel(i, at) + (position - i) * (channel(i + 1, at) - channel(i, at)));
  return `rgb(${mixed.map(Math.round)})`;
}

/** How samples look when coloured by a column (its position, or null), and the legend that says so. */
function colouring(position) {
  const column = SAMPLES.columns[position];
  if (!column) return { style: () => MAIN, key: "" };
  const { name, values, levels, labels } = column;
  const missing = values.some(Number.isNaN) ? [[swatch(MUTED), "missing"]] : [];
  if (levels) {
    const look = (level) => PALETTE.levels[level % PALETTE.levels.length];
    const entries = labels.map((label, i) => [swatch(look(i)), label, levels[i]]);
    const more = levels.length - entries.length;
    if (more) entries.push(["", `and ${more} more, which repeat these marks`]);
    return { style: (i) => look(values[i]) ?? MUTED, key: legend([...entries, ...missing], name) };
  }
  const [low, high] = extent(values, 0);
  const bar = html("i", { class: "ramp", style: `background: linear-gradient(to right, ${PALETTE.ramp})` });
  return {
    style: (i) => (Number.isNaN(values[i]) ? MUTED : { color: ramp((values[i] - low) / (high - low)) }),
    key: legend([["", plain(low, 3)], [bar, plain(high, 3)], ...missing], name),
  };
}

/** A sample's name and its values in the study's own columns, and in the one that colours it. */
function aboutSample(i, colour) {
  const shown = SAMPLES.columns.filter((column, position) => column.role || position === colour);
  const text = ({ values, levels }) =>
    Number.isNaN(values[i]) ? "missing" : (levels?.[values[i]] ?? plain(values[i], 8));
  return [SAMPLES.names[i], ...shown.map((column) => `${column.name}: ${text(column)}`)];
}

/** Ring the flagged samples, and write the names. */
function nameSamples(plot, xs, ys) {
  const drawn = (i) => Number.isFinite(xs[i] + ys[i]);
  for (const i of SAMPLES.flagged.filter(drawn)) plot.ring(plot.x(xs[i]), plot.y(ys[i]));
  const named = NAMED.filter(drawn);
  for (const i of named) plot.reserve(xs[i], ys[i]);
  for (const i of named) plot.label(SAMPLES.labels[i], xs[i], ys[i]);
}

/** The samples along an axis, sorted by a column if one is given. */
function lineUp(position) {
  const [column, order] = [SAMPLES.columns[position], range(SAMPLES.names.length)];
  if (column) order.sort((a, b) => column.values[a] - column.values[b]);
  const label = column ? `Samples, by ${shorten(column.name, 44)}` : "Samples, in the order of the matrix";
  const margin = 0.6 + order.length / 150;
  return { order, axis: { domain: [-margin, order.length - 1 + margin], label, ticks: [] } };
}

/** The height that names take, upright under a plot; 0 if they are too many to write. */
const heightOf = (names) => (names.length > 72 ? 0 : 6 + 6.2 * Math.max(...names.map((name) => name.length)));
const NAMES_HEIGHT = heightOf(SAMPLES.labels);

function namesBelow(plot, names, y) {
  if (!heightOf(names)) return;
  names.forEach((name, at) =>
    plot.text(name, -y, plot.x(at) + 3.5, "end", "small").setAttribute("transform", "rotate(-90)"),
  );
}

/** A plot with a named place along x for each of some things. The names lie flat if they fit. */
function namedPlot({ names, xLabel, wide }, y) {
  const flat = heightOf(names) > 0 && 1.1 * heightOf(names) * names.length < (wide ? 830 : 370);
  const ticks = flat ? range(names.length) : [];
  const x = { domain: [-0.6, names.length - 0.4], label: xLabel, ticks, format: (at) => names[at] };
  const plot = new Plot({ wide, x, y, below: flat ? 0 : heightOf(names) });
  if (!flat) namesBelow(plot, names, plot.bottom + 5);
  return plot;
}
