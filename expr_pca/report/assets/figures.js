// The kinds of figure. Each takes its spec from the page's data and gives the nodes to show.

const SHARE_AXIS = { domain: [0, 1.02], format: (share) => `${plain(100 * share)}%` };

function chooser(label, options, chosen, choose) {
  const items = options.map((text, value) => html("option", { value }, shorten(text, 40)));
  const select = html("select", { "aria-label": label }, ...items);
  select.value = chosen;
  select.addEventListener("change", () => choose(Number(select.value)));
  return html("label", {}, label, select);
}

function scorePlot({ source, colour, x, y, wide }) {
  const { scores, ratio } = DATA.scores[source];
  const axis = (pc) => ({ domain: extent(scores[pc]), label: `PC${pc + 1} (${percent(ratio[pc])})` });
  const plot = new Plot({ wide, height: wide ? 440 : 330, x: axis(x), y: axis(y) });
  const { style, key } = colouring(colour);
  // Sheets are sorted by group: a scrambled order keeps the last group from hiding the rest.
  const order = range(SAMPLES.names.length).sort((a, b) => ((a * 0.618034) % 1) - ((b * 0.618034) % 1));
  plot.points(order, scores[x], scores[y], style, (i) => aboutSample(i, colour));
  nameSamples(plot, scores[x], scores[y]);
  return [plot.node, key];
}

const FIGURES = {
  scores(spec) {
    const components = DATA.scores[spec.source].scores.map((_, pc) => `PC${pc + 1}`);
    const state = { x: 0, y: Math.min(1, components.length - 1), ...spec };
    const view = html("div", {}, ...scorePlot(state));
    const columns = SAMPLES.columns.map((column) => column.name);
    const setter = (option) => (value) => {
      view.replaceChildren(...scorePlot(Object.assign(state, { [option]: value })));
      if (option === "colour") view.closest("figure").querySelector("figcaption").textContent = `By ${columns[value]}`;
    };
    const controls = [
      columns.length ? chooser("Colour", columns, state.colour, setter("colour")) : "",
      chooser("x", components, state.x, setter("x")),
      chooser("y", components, state.y, setter("y")),
    ];
    return [spec.fixed ? "" : html("div", { class: "controls" }, ...controls), view];
  },

  scree({ ratio, noise, target, wide }) {
    const pcs = range(ratio.length).map((i) => i + 1);
    let sum = 0;
    const cumulative = Array.from(ratio, (share) => (sum += share));
    const plot = new Plot({
      wide,
      x: { domain: [0.4, pcs.length + 0.6], label: "Component", ticks: pcs.filter((pc) => pcs.length <= 15 || pc % 2) },
      y: { ...SHARE_AXIS, label: "Share of variance" },
    });
    pcs.forEach((pc, i) => {
      plot.box(pc - 0.38, pc + 0.38, 0, ratio[i], PALETTE.main);
      plot.targets.push([
        plot.x(pc),
        null,
        () => [`PC${pc}: ${percent(ratio[i])}`, `cumulative: ${percent(cumulative[i])}`],
      ]);
    });
    plot.line([0.4, pcs.length + 0.6], [target, target], "guide");
    plot.line(pcs, cumulative, "trend");
    pcs.forEach((pc, i) => plot.add(mark({ color: PALETTE.ink }, plot.x(pc), plot.y(cumulative[i]), 2.4)));
    const entries = [
      [swatch({ ...MAIN, marker: "s" }), "each"],
      [stroke("trend"), "cumulative"],
    ];
    entries.push([stroke("guide"), `${plain(100 * target)}%`]);
    if (noise) {
      plot.line([0.4, pcs.length + 0.6], [noise, noise], "accent");
      entries.push([stroke("accent"), "noise floor"]);
    }
    return [plot.node, legend(entries)];
  },

  /** Counts of p-values in equal bins. */
  histogram({ counts, label, wide }) {
    const [width, total] = [1 / counts.length, counts.reduce((a, b) => a + b)];
    const y = { domain: [0, 1.05 * Math.max(...counts, 1)], label: "Genes" };
    const plot = new Plot({ wide, x: { domain: [0, 1], label }, y });
    counts.forEach((count, i) => {
      plot.box((i + 0.04) * width, (i + 0.96) * width, 0, count, PALETTE.main);
      const describe = () => [`${plain(count)} genes`, `p from ${plain(i * width)} to ${plain((i + 1) * width)}`];
      plot.targets.push([plot.x((i + 0.5) * width), null, describe]);
    });
    plot.line([0, 1], [total * width, total * width], "guide");
    return [plot.node, legend([[stroke("guide"), "expected if no gene differs"]])];
  },

  /** Two columns of a gene table, the significant genes in colour and the first few named. */
  genes({ table, x, y, xLabel, yLabel, adjusted, wide }) {
    const { rows, columns } = DATA.tables[table];
    const drawn = ({ values, format }) => (format === "p" ? values.map((log) => -log) : values);
    const [xs, ys] = [drawn(columns[x]), drawn(columns[y])];
    const plot = new Plot({
      wide,
      x: { domain: extent(xs), label: xLabel },
      y: { domain: extent(ys, 0.04), label: yLabel },
    });
    const hit = { color: PALETTE.accent };
    const style = (i) => (columns[adjusted].values[i] < Math.log10(0.05) ? hit : MUTED);
    const describe = (i) => [geneName(rows[i]), ...columns.map((column) => `${column.name}: ${cellText(column, i)}`)];
    plot.points(range(rows.length).reverse(), xs, ys, style, describe);
    const named = range(Math.min(6, rows.length));
    for (const i of named) plot.reserve(xs[i], ys[i]);
    for (const i of named) plot.label(shorten(geneName(rows[i]), 20), xs[i], ys[i]);
    return [
      plot.node,
      legend([
        [swatch(hit), "adjusted p < 0.05"],
        [swatch(MUTED), "others"],
      ]),
    ];
  },

  /** For each name, its parts one on another: shares of 1, or else counts. */
  stacks({ stacks, yLabel, counts, ...spec }) {
    const places = range(spec.names.length);
    const most = Math.max(...places.map((at) => stacks.reduce((sum, { values }) => sum + values[at], 0)));
    const domain = [0, 1.04 * most];
    const y = counts
      ? { domain, ticks: roundTicks(domain).filter(Number.isInteger) }
      : { ...SHARE_AXIS, domain: [0, 1.02 * Math.max(most, 1)] };
    const [plot, write] = [namedPlot(spec, { ...y, label: yLabel }), counts ? plain : percent];
    for (const at of places) {
      let height = 0;
      for (const { values, color } of stacks)
        plot.box(at - 0.38, at + 0.38, height, (height += Math.max(values[at], 0)), color);
      const parts = () => stacks.map(({ name, values }) => `${name}: ${write(values[at])}`);
      plot.targets.push([plot.x(at), null, () => [`${spec.xLabel} ${spec.names[at]}`, ...parts()]]);
    }
    return [plot.node, legend(stacks.map(({ name, color }) => [swatch({ color, marker: "s" }), name]))];
  },

  /** For each name, a box of shares from their five quantiles. */
  spreads({ quantiles: [low, q1, median, q3, high], colors, yLabel, ...spec }) {
    const plot = namedPlot(spec, { ...SHARE_AXIS, label: yLabel });
    const step = plot.x(1) - plot.x(0);
    const half = Math.min(0.3, 45 / step);
    spec.names.forEach((name, at) => {
      plot.box(at - 0.7 / step, at + 0.7 / step, low[at], high[at], colors[at]);
      plot.box(at - half, at + half, q1[at], q3[at], colors[at], 0.75);
      plot.line([at - half, at + half], [median[at], median[at]], "trend");
      plot.targets.push([plot.x(at), null, () => [name, `median gene: ${percent(median[at])}`]]);
    });
    return [plot.node];
  },

  /** Two estimates for each of some genes, with the line on which they agree. */
  agreement({ x, y, xLabel, yLabel, names, wide }) {
    const domain = extent([...x, ...y]);
    const plot = new Plot({ wide, x: { domain, label: xLabel }, y: { domain, label: yLabel } });
    const describe = (i) => [names[i], `${xLabel}: ${plain(x[i], 3)}`, `${yLabel}: ${plain(y[i], 3)}`];
    plot.points(range(x.length), x, y, () => MAIN, describe, 1.9);
    plot.line(domain, domain, "guide");
    return [plot.node];
  },

  /** A value for each sample, the samples side by side. */
  row({ y, yLabel, colour, line, grouped = true, wide }) {
    const { order, axis } = lineUp(grouped ? colour : null);
    const domain = extent(line ? [...y, line.at] : y, 0.08);
    const plot = new Plot({ wide, height: 220, x: axis, y: { domain, label: yLabel } });
    const { style, key } = colouring(colour);
    const x = [];
    order.forEach((i, at) => (x[i] = at));
    if (line) plot.line(axis.domain, [line.at, line.at], "guide");
    plot.points(order, x, y, style, (i) => [...aboutSample(i, colour), `${yLabel}: ${plain(y[i], 3)}`]);
    nameSamples(plot, x, y);
    return [plot.node, key, line ? legend([[stroke("guide"), line.name]]) : ""];
  },

  /** A box for each sample, from its five quantiles. */
  boxes({ quantiles: [low, q1, median, q3, high], colour, label, wide }) {
    const { order, axis } = lineUp(colour);
    const plot = new Plot({
      wide,
      height: 220,
      below: NAMES_HEIGHT,
      x: axis,
      y: { domain: extent([...low, ...high], 0.08), label },
    });
    const { style, key } = colouring(colour);
    const step = plot.x(1) - plot.x(0);
    const [half, whisker] = [Math.min(0.4, 22 / step), 0.5 / step];
    order.forEach((i, at) => {
      plot.box(at - whisker, at + whisker, low[i], high[i], style(i).color, step > 4 ? 1 : 0.5);
      plot.box(at - half, at + half, q1[i], q3[i], style(i).color);
      plot.add(mark({ ...style(i), color: PALETTE.ink }, plot.x(at), plot.y(median[i]), Math.min(2.4, 0.4 + step / 5)));
      plot.targets.push([plot.x(at), null, () => [...aboutSample(i, colour), `median: ${plain(median[i], 2)}`]]);
    });
    namesBelow(plot, order.map((i) => SAMPLES.labels[i]), plot.bottom + 5);
    for (const i of NAMES_HEIGHT ? [] : NAMED) plot.label(SAMPLES.labels[i], order.indexOf(i), high[i]);
    return [plot.node, key];
  },

  /** A dendrogram from SciPy's linkage matrix, over a strip for each of some columns. */
  tree({ left, right, height, colours, wide }) {
    const n = left.length + 1;
    const [leaves, stack] = [[], [2 * n - 2]];
    while (stack.length) {
      const node = stack.pop();
      if (node < n) leaves.push(node);
      else stack.push(right[node - n], left[node - n]);
    }
    const x = { domain: [-0.5, n - 0.5], label: "Samples", ticks: [] };
    const y = { domain: [0, 1.03 * extent(height, 0)[1]], label: "Distance" };
    const plot = new Plot({ wide, left: 104, below: 16 * colours.length + 2 + NAMES_HEIGHT, x, y });
    const at = [];
    leaves.forEach((leaf, position) => (at[leaf] = [plot.x(position), plot.bottom]));
    const joins = range(n - 1).map((i) => {
      const [[x0, y0], [x1, y1], top] = [at[left[i]], at[right[i]], plot.y(height[i])];
      at[n + i] = [(x0 + x1) / 2, top];
      return `M${x0},${y0}V${top}H${x1}V${y1}`;
    });
    plot.path(joins.join(""), "branch");
    for (const leaf of leaves) plot.targets.push([at[leaf][0], null, () => aboutSample(leaf)]);
    const width = plot.x(1) - plot.x(0);
    const keys = colours.map((colour, row) => {
      const [{ style, key }, y] = [colouring(colour), plot.bottom + 4 + 16 * row];
      plot.text(shorten(SAMPLES.columns[colour].name, 14), plot.left - 4, y + 11, "end", "tick");
      for (const leaf of leaves) {
        const [look, x] = [style(leaf), at[leaf][0]];
        plot.add(svg("rect", { x: x - width / 2, y, width, height: 13, fill: look.color, class: "strip" }));
        if ((look.marker ?? "o") !== "o")
          plot.add(mark({ ...look, color: "#fff" }, x, y + 6.5, Math.min(3, width / 3)));
      }
      return key;
    });
    namesBelow(plot, leaves.map((i) => SAMPLES.labels[i]), plot.bottom + 16 * colours.length + 6);
    return [plot.node, ...keys];
  },
};

for (const node of document.querySelectorAll("[data-figure]")) {
  const spec = DATA.figures[node.dataset.figure];
  node.replaceChildren(...FIGURES[spec.kind](spec));
}
