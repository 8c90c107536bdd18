// The report's kinds of figure. Each takes its spec from the page's data, with the `width` to draw at, and gives the
// nodes to show.

const SHARE_AXIS = { domain: [0, 1.02], format: (share) => `${plain(100 * share)}%` };
const lineEntry = (kind, text) => ({ symbol: stroke(kind), text });

const FIGURES = {
  scores: scorePlot,
  genes: genePlot,

  scree({ ratio, noise, target, width }) {
    const pcs = range(ratio.length).map((i) => i + 1);
    const cumulative = pcs.map((pc) => sum(ratio.slice(0, pc)));
    const across = [0.4, pcs.length + 0.6];
    const plot = new Plot({
      width,
      x: { domain: across, label: "Component", ticks: pcs.filter((pc) => pcs.length <= 12 || pc % 2) },
      y: { ...SHARE_AXIS, label: "Share of variance" },
    });
    pcs.forEach((pc, i) => plot.box(pc - 0.38, pc + 0.38, 0, ratio[i], MAIN));
    plot.line(across, [target, target], "guide");
    plot.line(pcs, cumulative, "trend");
    pcs.forEach((pc, i) => plot.add(mark({ color: PALETTE.ink }, plot.x(pc), plot.y(cumulative[i]), 2.4)));
    const describe = (pc) => [`PC${pc}: ${percent(ratio[pc - 1])}`, `cumulative: ${percent(cumulative[pc - 1])}`];
    plot.aim({ items: pcs, x: (pc) => pc, describe });
    const entries = [
      entry({ ...MAIN, marker: "s" }, "each"),
      lineEntry("trend", "cumulative"),
      lineEntry("guide", `${plain(100 * target)}%`),
    ];
    if (noise) {
      plot.line(across, [noise, noise], "accent");
      entries.push(lineEntry("accent", "noise floor"));
    }
    return [plot.node, legend(entries)];
  },

  /** Counts of p-values in equal bins. */
  histogram({ counts, label, width }) {
    const bin = 1 / counts.length;
    const y = { domain: [0, 1.05 * Math.max(...counts, 1)], label: "Genes" };
    const plot = new Plot({ width, height: 330, x: { domain: [0, 1], label }, y });
    counts.forEach((count, i) => plot.box((i + 0.04) * bin, (i + 0.96) * bin, 0, count, MAIN));
    plot.line([0, 1], [mean(counts), mean(counts)], "guide");
    const describe = (i) => [counted(counts[i], "gene"), `p from ${plain(i * bin)} to ${plain((i + 1) * bin)}`];
    plot.aim({ items: range(counts.length), x: (i) => (i + 0.5) * bin, describe });
    return [plot.node, legend([lineEntry("guide", "expected if no gene differs")])];
  },

  /** For each name, its parts one on another: shares of 1, or else counts. */
  stacks({ stacks, yLabel, counts, ...spec }) {
    const places = range(spec.names.length);
    const most = Math.max(...places.map((at) => sum(stacks.map(({ values }) => values[at]))));
    const domain = [0, 1.04 * Math.max(most, 1)];
    const y = counts ? { domain, ticks: roundTicks(domain).filter(Number.isInteger) } : { ...SHARE_AXIS, domain };
    const plot = namedPlot(spec, { ...y, label: yLabel });
    const looks = stacks.map(({ color }, k) => ({ color, marker: "s", key: `stack:${k}` }));
    for (const at of places) {
      let height = 0;
      stacks.forEach(({ values }, k) => {
        const top = height + Math.max(values[at], 0);
        plot.box(at - 0.38, at + 0.38, height, top, looks[k]);
        height = top;
      });
    }
    const write = counts ? plain : percent;
    const parts = (at) => stacks.map(({ name, values }) => `${name}: ${write(values[at])}`);
    plot.aim({ items: places, x: (at) => at, describe: (at) => [`${spec.xLabel} ${spec.names[at]}`, ...parts(at)] });
    return [plot.node, legend(stacks.map(({ name }, k) => entry(looks[k], name)))];
  },

  /** For each name, a box of shares from their five quantiles. */
  spreads({ quantiles: [low, q1, median, q3, high], colors, yLabel, ...spec }) {
    const plot = namedPlot(spec, { ...SHARE_AXIS, label: yLabel });
    const step = plot.x(1) - plot.x(0);
    const half = Math.min(0.3, 45 / step);
    colors.forEach((color, at) => {
      plot.box(at - 0.7 / step, at + 0.7 / step, low[at], high[at], { color });
      plot.box(at - half, at + half, q1[at], q3[at], { color }, 0.75);
      plot.line([at - half, at + half], [median[at], median[at]], "trend");
    });
    const describe = (at) => [spec.names[at], `median gene: ${percent(median[at])}`];
    plot.aim({ items: range(colors.length), x: (at) => at, describe });
    return [plot.node];
  },

  /** Two estimates for each of some genes, with the line on which they agree. */
  agreement({ x, y, xLabel, yLabel, names, width }) {
    const domain = extent([...x, ...y]);
    const plot = new Plot({ width, x: { domain, label: xLabel }, y: { domain, label: yLabel } });
    const describe = (i) => [names[i], `${xLabel}: ${plain(x[i], 3)}`, `${yLabel}: ${plain(y[i], 3)}`];
    const items = range(x.length).sort((a, b) => x[a] - x[b] || 0);
    plot.cloud(items, x, y, MAIN, 1.7);
    plot.line(domain, domain, "guide");
    plot.aim({ items, x: (i) => x[i], y: (i) => y[i], describe });
    return [plot.node];
  },

  /** Two values for each sample. */
  samples({ x, y, xLabel, yLabel, colour, width }) {
    const plot = new Plot({ width, x: { domain: extent(x), label: xLabel }, y: { domain: extent(y), label: yLabel } });
    const { lookOf, key } = colouring(colour);
    const values = (i) => [`${xLabel}: ${plain(x[i], 3)}`, `${yLabel}: ${plain(y[i], 3)}`];
    drawSamples(plot, x, y, lookOf, (i) => [...aboutSample(i, colour), ...values(i)]);
    return [plot.node, key];
  },

  /** A value for each sample, the samples side by side. */
  row({ y, yLabel, colour, line, grouped = true, width }) {
    const { order, axis } = lineUp(grouped ? colour : null);
    const domain = extent(line ? [...y, line.at] : y, 0.08);
    const plot = new Plot({ width, height: 220, x: axis, y: { domain, label: yLabel } });
    const { lookOf, key } = colouring(colour);
    const x = [];
    order.forEach((i, at) => (x[i] = at));
    if (line) plot.line(axis.domain, [line.at, line.at], "guide");
    drawSamples(plot, x, y, lookOf, (i) => [...aboutSample(i, colour), `${yLabel}: ${plain(y[i], 3)}`]);
    return [plot.node, key, line ? legend([lineEntry("guide", line.name)]) : ""];
  },

  /** A box for each sample, from its five quantiles. */
  boxes({ quantiles: [low, q1, median, q3, high], colour, label, width }) {
    const { order, axis } = lineUp(colour);
    const below = heightOf(SAMPLES.labels, width);
    const plot = new Plot({
      width,
      height: 220,
      below,
      x: axis,
      y: { domain: extent([...low, ...high], 0.08), label },
    });
    const { lookOf, key } = colouring(colour);
    const step = plot.x(1) - plot.x(0);
    const [half, whisker] = [Math.min(0.4, 22 / step), 0.5 / step];
    order.forEach((i, at) => {
      const look = lookOf(i);
      plot.box(at - whisker, at + whisker, low[i], high[i], look, step > 4 ? 1 : 0.5);
      plot.box(at - half, at + half, q1[i], q3[i], look);
      plot.add(mark({ ...look, color: PALETTE.ink }, plot.x(at), plot.y(median[i]), Math.min(2.4, 0.4 + step / 5)));
    });
    if (below)
      namesBelow(
        plot,
        order.map((i) => SAMPLES.labels[i]),
        plot.bottom + 5,
      );
    else for (const i of NAMED) plot.label(SAMPLES.labels[i], order.indexOf(i), high[i]);
    const describe = (at) => [...aboutSample(order[at], colour), `median: ${plain(median[order[at]], 2)}`];
    plot.aim({ items: EVERY_SAMPLE, x: (at) => at, describe });
    return [plot.node, key];
  },

  /** A dendrogram from SciPy's linkage matrix, over a strip for each of some columns. */
  tree({ left, right, height, colours, width }) {
    const n = left.length + 1;
    const [leaves, stack] = [[], [2 * n - 2]];
    while (stack.length) {
      const node = stack.pop();
      if (node < n) leaves.push(node);
      else stack.push(right[node - n], left[node - n]);
    }
    const columns = colours.map((position) => COLUMNS[position]);
    const [strips, names] = [STRIP.height * columns.length + 2, heightOf(SAMPLES.labels, width - 50)];
    const x = { domain: [-0.5, n - 0.5], label: "Samples", ticks: [] };
    const y = { domain: [0, 1.03 * extent(height, 0)[1]], label: "Distance" };
    const plot = new Plot({ width, left: STRIP.left, below: strips + names, x, y });
    const at = [];
    leaves.forEach((leaf, position) => (at[leaf] = [plot.x(position), plot.bottom]));
    const joins = range(n - 1).map((i) => {
      const [[x0, y0], [x1, y1], top] = [at[left[i]], at[right[i]], plot.y(height[i])];
      at[n + i] = [(x0 + x1) / 2, top];
      return `M${x0},${y0}V${top}H${x1}V${y1}`;
    });
    plot.path(joins.join(""), "branch");
    const keys = drawStrips(plot, columns, leaves, plot.bottom + 4);
    if (names)
      namesBelow(
        plot,
        leaves.map((i) => SAMPLES.labels[i]),
        plot.bottom + strips + 4,
      );
    plot.aim({ items: range(n), x: (position) => position, describe: (k) => aboutSample(leaves[k], ...columns) });
    return [plot.node, ...keys];
  },
};
