// How samples are coloured, shaped, ordered and named, alike in every figure.

const SAMPLES = DATA.samples;
const COLUMNS = SAMPLES.columns;
for (const column of COLUMNS) column.values = Float64Array.from(column.values, (value) => value ?? NaN);
const EVERY_SAMPLE = range(SAMPLES.names.length);
/** Sheets are sorted by group: drawing in a scrambled order keeps the last group from hiding the rest. */
const SCRAMBLED = EVERY_SAMPLE.toSorted((a, b) => scattered(a) - scattered(b));
/** The samples that figures name: all of a small study, or else the first few that are flagged. */
const NAMED = EVERY_SAMPLE.length <= 12 ? EVERY_SAMPLE : SAMPLES.flagged.slice(0, 4);
const MAIN = { color: PALETTE.main };

/** The colour at a share of the way through some colours. */
function blend(colors, share) {
  const position = clamp(share, 0, 1) * (colors.length - 1);
  const i = Math.min(Math.floor(position), colors.length - 2);
  const channel = (k, at) => parseInt(colors[k].slice(at, at + 2), 16);
  const mixed = [1, 3, 5].map((at) => channel(i, at) + (position - i) * (channel(i + 1, at) - channel(i, at)));
  return `rgb(${mixed.map(Math.round)})`;
}

/** Colours for each of the columns of one figure, no two sharing any: pl/palette.py's `share_out`. */
function shareColors(columns) {
  const most = clamp(Math.floor(PALETTE.colors.length / columns.length), 1, PALETTE.usual);
  const left = [...PALETTE.colors];
  const firstNumber = columns.find((column) => !column.levels);
  return columns.map((column) => {
    if (column.levels) return left.splice(0, Math.min(column.levels.length, most));
    return column === firstNumber ? PALETTE.ramp : [PALETTE.pale, left.shift()];
  });
}

/** A factor's look for each sample and its legend, given the look of each level and how many looks there are. */
function levelLooks(column, name, lookOfLevel, nLooks) {
  const { values, levels, labels } = column;
  const looks = levels.map((_, level) => ({ ...lookOfLevel(level), key: `${name}:${level}` }));
  const missing = { color: PALETTE.missing, key: `${name}:missing` };
  const entries = labels.map((label, level) => entry(looks[level], label, levels[level]));
  if (levels.length > labels.length) entries.push({ text: `and ${levels.length - labels.length} more` });
  if (levels.length > nLooks) entries.push({ text: "(marks repeat)" });
  if (values.some(Number.isNaN)) entries.push(entry(missing, "missing"));
  return { lookOf: (i) => looks[values[i]] ?? missing, key: legend(entries, column.name) };
}

/** How samples look when coloured by a column, if there is one, and the legend that says so. */
function colouring(column, { colors, markers = PALETTE.markers, name = "colour" } = {}) {
  if (!column) return { lookOf: () => MAIN, key: "" };
  if (column.levels) {
    colors ??= PALETTE.colors.slice(0, PALETTE.usual);
    const look = (level) => ({
      color: colors[level % colors.length],
      marker: markers[Math.floor(level / colors.length) % markers.length],
    });
    return levelLooks(column, name, look, colors.length * markers.length);
  }
  const { values } = column;
  const [low, high] = extent(values, 0);
  const colorAt = (share) => blend(colors ?? PALETTE.ramp, share);
  const missing = { color: PALETTE.missing };
  const entries = [scaleEntry(colorAt, plain(low, 3), plain(high, 3))];
  if (values.some(Number.isNaN)) entries.push(entry(missing, "missing"));
  return {
    lookOf: (i) => (Number.isNaN(values[i]) ? missing : { color: colorAt((values[i] - low) / (high - low)) }),
    key: legend(entries, column.name),
  };
}

/** Colours by one column and shapes by another. With shapes in use, levels differ by colour alone. */
function marking(colour, shape) {
  if (!shape?.levels) {
    const { lookOf, key } = colouring(colour);
    return { lookOf, keys: [key] };
  }
  const colours = colouring(colour, { colors: colour?.levels ? PALETTE.colors : undefined, markers: ["o"] });
  const lookOfLevel = (level) => ({ color: "#fff", marker: PALETTE.shapes[level % PALETTE.shapes.length] });
  const shapes = levelLooks(shape, "shape", lookOfLevel, PALETTE.shapes.length);
  shapes.key.classList.add("hollow");
  const lookOf = (i) => {
    const [{ color, key = "" }, { marker, key: shapeKey }] = [colours.lookOf(i), shapes.lookOf(i)];
    return { color, marker, key: `${key} ${shapeKey}` };
  };
  return { lookOf, keys: [colours.key, shapes.key] };
}

/** A sample's name and its values in the study's own columns, and in some others. */
function aboutSample(i, ...others) {
  const shown = new Set([...COLUMNS.filter((column) => column.role), ...others.filter(Boolean)]);
  const text = ({ values, levels, digits = 8 }) =>
    Number.isNaN(values[i]) ? "missing" : (levels?.[values[i]] ?? plain(values[i], digits));
  return [SAMPLES.names[i], ...[...shown].map((column) => `${column.name}: ${text(column)}`)];
}

/** Draw the samples as points that can be pointed at, ring the flagged ones, and name those in `named`. */
function drawSamples(plot, xs, ys, lookOf, describe, named = NAMED) {
  const drawn = (i) => Number.isFinite(xs[i] + ys[i]);
  plot.points(SCRAMBLED, xs, ys, lookOf);
  for (const i of SAMPLES.flagged.filter(drawn)) plot.ring(plot.x(xs[i]), plot.y(ys[i]));
  for (const i of named.filter(drawn)) plot.label(SAMPLES.labels[i], xs[i], ys[i], { needed: true });
  const items = EVERY_SAMPLE.filter(drawn).sort((a, b) => xs[a] - xs[b]);
  plot.aim({ items, x: (i) => xs[i], y: (i) => ys[i], describe });
}

/** The samples in the order of some columns, those without a value last. */
function sortedBy(...columns) {
  const rank = (value) => (Number.isNaN(value) ? Number.MAX_VALUE : value);
  const compare = (a, b) => columns.map(({ values }) => rank(values[a]) - rank(values[b])).find(Boolean) ?? 0;
  return EVERY_SAMPLE.toSorted(compare);
}

/** The samples along an axis, sorted by a column if one is given. */
function lineUp(column) {
  const order = column ? sortedBy(column) : EVERY_SAMPLE;
  const label = column ? `Samples, by ${column.name}` : "Samples, in the order of the matrix";
  const margin = 0.6 + order.length / 150;
  return { order, axis: { domain: [-margin, order.length - 1 + margin], label, ticks: [] } };
}

/** The height of a strip of colour, and the room for its name. */
const STRIP = { height: 16, left: 104 };

/** A strip for each column, from `top` down, under the samples in `order`. Gives their legends. */
function drawStrips(plot, columns, order, top) {
  const [width, colors] = [plot.x(1) - plot.x(0), shareColors(columns)];
  return columns.map((column, row) => {
    const { lookOf, key } = colouring(column, { colors: colors[row], name: `strip${row}` });
    const y = top + STRIP.height * row;
    plot.text(shorten(column.name, 14), plot.left - 4, y + 11, "end", "tick");
    order.forEach((i, at) => {
      const [look, x] = [lookOf(i), plot.x(at)];
      const place = { x: x - width / 2, y, width, height: 13 };
      plot.add(svg("rect", { ...place, fill: look.color, class: "strip", "data-keys": look.key }));
      if ((look.marker ?? "o") !== "o") plot.add(mark({ ...look, color: "#fff" }, x, y + 6.5, Math.min(3, width / 3)));
    });
    return key;
  });
}

/** The samples on two components. `colour` and `shape` are columns. */
function scorePlot({ source, colour, shape, x, y, width }) {
  const { scores, ratio } = DATA.scores[source];
  const axis = (pc) => ({ domain: extent(scores[pc]), label: `PC${pc + 1} (${percent(ratio[pc])})` });
  const plot = new Plot({ width, height: width > 700 ? 440 : 330, x: axis(x), y: axis(y) });
  const { lookOf, keys } = marking(colour, shape);
  drawSamples(plot, scores[x], scores[y], lookOf, (i) => aboutSample(i, colour, shape));
  return [plot.node, ...keys];
}

const columnOptions = (columns) => columns.map((column) => [column, shorten(column.name, 40)]);

/** A menu that sets one of a view's options and draws it again. */
const optionMenu = (view, state, label, option, options) =>
  chooser(label, options, state[option], (value) => {
    state[option] = value;
    view.pressed.clear();
    view.draw();
  });

function componentMenus(view, state) {
  const components = DATA.scores[state.source].scores.map((_, pc) => [pc, `PC${pc + 1}`]);
  return ["x", "y"].map((axis) => optionMenu(view, state, axis, axis, components));
}
