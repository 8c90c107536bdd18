// The explorer's expression values, and their figures: one gene by group, and a heat map of several.

/**
 * A reader of one of the page's matrices, as report/values.py writes it: for each gene and each distinct sample, two
 * characters that give a step between the gene's least and greatest value.
 */
function matrixReader(id, { low, step, columns, nColumns, first, base }) {
  const text = byId(id).textContent;
  const missing = base * base - 1;
  return (gene) =>
    Float64Array.from(columns, (column) => {
      const at = 2 * (gene * nColumns + column);
      const code = base * (text.charCodeAt(at) - first) + text.charCodeAt(at + 1) - first;
      return code === missing ? NaN : low[gene] + code * step[gene];
    });
}

const valuesOf = matrixReader("values", DATA.values);
const changeOf = DATA.correction && matrixReader("changes", DATA.correction);

function correctedOf(gene) {
  const change = changeOf(gene);
  return valuesOf(gene).map((value, i) => value + change[i]);
}

/** A gene's values as a column to colour by. */
const geneColumn = (gene, values = valuesOf(gene)) => ({ name: geneName(gene), values, digits: 4 });

/** The share of a group's place that its points take. */
const SPREAD = 0.72;

/** Where the samples lie along x: by a number, or in their group's place, which a second factor divides. */
function placesBy(by, colour, join) {
  if (by && !by.levels) return { xs: by.values, centres: by.values };
  const split = colour?.levels && colour !== by && colour.levels.length <= PALETTE.usual ? colour : null;
  const groupOf = (i) => (by ? by.values[i] : 0);
  const partOf = (i) => (split && !Number.isNaN(split.values[i]) ? split.values[i] : -1);
  const groups = Map.groupBy(EVERY_SAMPLE, groupOf);
  const partsIn = new Map(groups.entries().map(([group, all]) => [group, [...new Set(all.map(partOf))].sort()]));
  const widthOf = (i) => SPREAD / partsIn.get(groupOf(i)).length;
  const centres = EVERY_SAMPLE.map(
    (i) => groupOf(i) - SPREAD / 2 + (partsIn.get(groupOf(i)).indexOf(partOf(i)) + 0.5) * widthOf(i),
  );
  // A subject has the same offset in every group, so that its line's slope is true.
  const jitter = (i) => scattered(join && !Number.isNaN(join.values[i]) ? join.values[i] : i) - 0.5;
  return { xs: centres.map((centre, i) => centre + 0.7 * widthOf(i) * jitter(i)), centres, widthOf };
}

/** One gene's values by a column, with each group's mean, and each subject's samples joined. */
function valuePlot({ gene, values, domain, by, colour, shape, join, width }, lookOf) {
  const y = { domain, label: DATA.unit };
  const height = 270;
  const plot =
    by && !by.levels
      ? new Plot({ width, height, x: { domain: extent(by.values), label: by.name }, y })
      : namedPlot({ names: by?.ticks ?? [""], xLabel: by?.name ?? "Samples", width, height }, y);
  const { xs, centres, widthOf } = placesBy(by, colour, join);
  const drawn = EVERY_SAMPLE.filter((i) => Number.isFinite(xs[i] + values[i])).sort((a, b) => xs[a] - xs[b]);
  for (const [subject, own] of join ? Map.groupBy(drawn, (i) => join.values[i]) : []) {
    if (Number.isNaN(subject) || own.length < 2) continue;
    plot.line(
      own.map((i) => xs[i]),
      own.map((i) => values[i]),
      "joined",
    );
  }
  const describe = (i) => aboutSample(i, by, colour, shape, join, geneColumn(gene, values));
  drawSamples(plot, xs, values, lookOf, describe, []);
  for (const [centre, own] of widthOf ? Map.groupBy(drawn, (i) => centres[i]) : []) {
    const [level, half] = [mean(own.map((i) => values[i])), 0.45 * widthOf(own[0])];
    plot.line([centre - half, centre + half], [level, level], "trend");
  }
  return plot.node;
}

/** The gene as it was tested and, if a correction was tried, after it, on one scale. */
function geneFigure(gene, options, width) {
  const name = shorten(geneName(gene), 20);
  const panels = changeOf
    ? [
        [`${name}, before`, valuesOf(gene)],
        ["After correction", correctedOf(gene)],
      ]
    : [[name, valuesOf(gene)]];
  const domain = extent(panels.flatMap(([, values]) => [...values]));
  const { lookOf, keys } = marking(options.colour, options.shape);
  const each = changeOf && width >= 520 ? Math.floor(width / 2) : width;
  const nodes = panels.map(([title, values]) =>
    html(
      "div",
      { style: `width: ${(100 * each) / width}%` },
      html("b", {}, title),
      valuePlot({ ...options, gene, values, domain, width: each }, lookOf),
    ),
  );
  return [html("div", { class: "panels" }, ...nodes), ...keys];
}

/** Standard scores beyond this take the colour scale's ends, as in pl.top_genes. */
const Z_LIMIT = 2.5;
const SHADES = 25;
const ROW_HEIGHT = 13;
const WIDEST_CELL = 48;
/** A heat map's rows: each has a name, and the map is drawn within a click's time. */
const MOST_ROWS = clamp(Math.floor(20_000 / EVERY_SAMPLE.length), 10, 100);

function standardScores(values) {
  const known = values.filter(Number.isFinite);
  const centre = mean(known);
  const spread = Math.sqrt(sum(known.map((value) => (value - centre) ** 2)) / (known.length - 1));
  return values.map((value) => (value - centre) / (spread || 1));
}

/** Genes across the samples, under a strip for each column. Genes that are high in the same samples lie together. */
function heatMap({ genes, columns, read }, view) {
  const order = sortedBy(...columns);
  const width = Math.min(view.width, STRIP.left + Math.max(WIDEST_CELL * order.length, 320));
  view.node.style.setProperty("--drawn", `${width}px`);
  const rows = genes.map((gene) => {
    const values = read(gene);
    const scores = standardScores(values);
    const high = order.map((i) => Math.max(scores[i], 0) || 0);
    return { gene, values, scores, centre: sum(high.map((z, at) => z * at)) / sum(high) || 0 };
  });
  rows.sort((a, b) => a.centre - b.centre);
  const [strips, names] = [STRIP.height * columns.length + 2, heightOf(SAMPLES.labels, width - 50)];
  const plot = new Plot({
    width,
    height: ROW_HEIGHT * rows.length + 36,
    left: STRIP.left,
    below: strips + names,
    x: { domain: [-0.5, order.length - 0.5], label: "Samples", ticks: [] },
    y: { domain: [rows.length - 0.5, -0.5], label: "Genes", ticks: [] },
  });

  // A path for each shade, in units of cells, is far quicker than a rectangle for each cell.
  const shadeOf = (z) => Math.round(clamp((z / Z_LIMIT + 1) / 2, 0, 1) * (SHADES - 1));
  const cells = range(rows.length * order.length);
  const [rowOf, placeOf] = [(cell) => Math.floor(cell / order.length), (cell) => cell % order.length];
  const transform = `translate(${plot.left} ${plot.y(0)}) scale(${plot.x(1) - plot.x(0)} ${ROW_HEIGHT})`;
  const map = plot.add(svg("g", { transform, class: "strip" }));
  for (const [shade, own] of Map.groupBy(cells, (cell) => shadeOf(rows[rowOf(cell)].scores[order[placeOf(cell)]]))) {
    const color = Number.isNaN(shade) ? PALETTE.missing : blend(PALETTE.diverging, shade / (SHADES - 1));
    map.append(svg("path", { d: own.map((cell) => `M${placeOf(cell)} ${rowOf(cell)}h1`).join(""), stroke: color }));
  }
  rows.forEach(({ gene }, row) =>
    plot.text(shorten(geneName(gene), 14), plot.left - 4, plot.y(row) + 4, "end", "small"),
  );
  const keys = drawStrips(plot, columns, order, plot.bottom + 4);
  if (names)
    namesBelow(
      plot,
      order.map((i) => SAMPLES.labels[i]),
      plot.bottom + strips + 4,
    );
  plot.aim({
    items: cells,
    x: placeOf,
    y: rowOf,
    reach: Math.max(REACH, plot.x(1) - plot.x(0)),
    stride: order.length,
    describe: (cell) => {
      const { gene, values } = rows[rowOf(cell)];
      return aboutSample(order[placeOf(cell)], ...columns, geneColumn(gene, values));
    },
    pick: (cell) => markGenes({ picked: rows[rowOf(cell)].gene }),
  });

  const outline = plot.add(svg("g"));
  view.remark = () => {
    const row = rows.findIndex(({ gene }) => gene === marked.picked);
    const box = `M1,${plot.y(row - 0.5)}H${plot.right}v${ROW_HEIGHT}H1z`;
    outline.replaceChildren(...(row < 0 ? [] : [plot.path(box, "ring gene picked")]));
  };
  view.remark();
  const scale = scaleEntry((share) => blend(PALETTE.diverging, share), plain(-Z_LIMIT), plain(Z_LIMIT));
  return [plot.node, legend([scale], "Standard score"), ...keys];
}
