// Gene tables that sort and search, their plots, and the gene that is marked in all of them.
// A gene is its position in DATA.genes.

const GENES = DATA.genes;
const geneName = (gene) => GENES.symbols?.[gene] || GENES.ids[gene];
const geneTitle = (gene) =>
  geneName(gene) === GENES.ids[gene] ? geneName(gene) : `${geneName(gene)} (${GENES.ids[gene]})`;

/** Each table's genes, the strongest first, and its columns by gene. Only the first `listed` are shown as rows. */
const TABLES = DATA.tables.map(({ rows, listed, columns }) => {
  const byGene = (values) => {
    const placed = new Float32Array(GENES.ids.length).fill(NaN);
    for (let i = 0; i < rows.length; i++) placed[rows[i]] = values[i];
    return placed;
  };
  const spread = (column) => ({ ...column, values: column.values ? byGene(column.values) : GENES.average });
  return { genes: Array.from(rows), listed, columns: columns.map(spread) };
});

/** The gene that was picked, those that are pointed at or searched for, and the selection. */
const marked = { picked: null, pointed: [], selected: [] };

function markGenes(change) {
  Object.assign(marked, change);
  document.dispatchEvent(new CustomEvent("marked", { detail: change }));
}
const onMarked = (listen) => document.addEventListener("marked", (event) => listen(event.detail));
onMarked((change) => VIEWS.forEach((view) => view.remark?.(change)));

/** Those of some genes whose id or symbol holds the text, whatever its case: whole matches, then starts, then the rest. */
function matching(names, genes, text) {
  names.lower ??= [names.ids, names.symbols].filter(Boolean).map((list) => list.map((name) => name.toLowerCase()));
  const wanted = text.toLowerCase();
  const [whole, starts, rest] = [[], [], []];
  for (const gene of genes) {
    if (!names.lower.some((list) => list[gene].includes(wanted))) continue;
    if (names.lower.some((list) => list[gene] === wanted)) whole.push(gene);
    else (names.lower.some((list) => list[gene].startsWith(wanted)) ? starts : rest).push(gene);
  }
  return { whole, partial: [...starts, ...rest] };
}

const significant = (value, digits) =>
  value
    .toLocaleString("en-US", { minimumSignificantDigits: digits, maximumSignificantDigits: digits })
    .replace("-", "−");

/** A cell as report/formats.py writes it. P-values come as their log10, since they can be too small for float32. */
function cellText({ values, format }, gene) {
  const value = values[gene];
  if (Number.isNaN(value)) return "–";
  if (format === "share") return percent(value);
  if (format !== "p") return significant(value, 3);
  if (value < -300) return "<1e-300";
  return value < -3 ? (10 ** value).toExponential(1) : significant(10 ** value, 2);
}

/** Each name's place in alphabetical order, with numbers by their value. Intl.Collator takes twice as long. */
function alphabetical(names) {
  const keys = names.map((name) => name.toLowerCase().replace(/\d+/g, (digits) => digits.padStart(12, "0")));
  const places = new Int32Array(names.length);
  const sorted = range(names.length).sort((a, b) => (keys[a] < keys[b] ? -1 : 1));
  sorted.forEach((gene, place) => (places[gene] = place));
  return places;
}

const FIRST_ROWS = 12;
const MORE_ROWS = 50;
/** A search rings its matches if they are at most this many. */
const MOST_RINGS = 20;

/**
 * Make a table's rows live. `node` holds a .scroll box with the table. `subset` may give { genes, name } to list only
 * those. Gives a function that lists them again.
 */
function geneTable(node, { genes, listed, columns }, subset = () => null) {
  const texts = [GENES.ids, GENES.symbols].filter(Boolean);
  const headings = [...["Gene", "Symbol"].slice(0, texts.length), ...columns.map((column) => column.name)];
  const search = html("input", { type: "search", placeholder: "Search this table", "aria-label": "Search this table" });
  const more = button({}, ["Show more"], () => list(shown + MORE_ROWS));
  const status = html("p", { role: "status", class: "remark" });
  const body = html("tbody");
  const ranked = genes.slice(0, listed);
  let [order, sorting, shown, searched] = [ranked, "the strongest first", FIRST_ROWS, []];

  function row(gene) {
    const [id, ...others] = texts.map((names) => breakable(names[gene]));
    const cells = [
      html("td", {}, html("button", { type: "button" }, ...id)),
      ...others.map((name) => html("td", {}, ...name)),
      ...columns.map((column) => html("td", { class: "number" }, cellText(column, gene))),
    ];
    return html("tr", { "data-gene": gene, class: gene === marked.picked ? "picked" : null }, ...cells);
  }

  function list(n = FIRST_ROWS) {
    const [wanted, only] = [search.value.trim(), subset()];
    const chosen = only && new Set(only.genes);
    let found = chosen ? order.filter((gene) => chosen.has(gene)) : order;
    searched = [];
    if (wanted) {
      const { whole, partial } = matching(GENES, found, wanted);
      found = [...whole, ...partial];
      searched = whole.length ? whole : found;
      if (searched.length > MOST_RINGS) searched = [];
    }
    shown = n;
    body.replaceChildren(...found.slice(0, shown).map(row));
    const scope = `${only ? ` in ${only.name}` : ""}${wanted ? ` matching “${wanted}”` : ""}`;
    const state = wanted && order === ranked ? "the best match first" : sorting;
    status.textContent = found.length
      ? `${plain(Math.min(shown, found.length))} of ${counted(found.length, "gene")}${scope}, ${state}`
      : `No gene${scope} is in this table`;
    more.hidden = shown >= found.length;
  }

  /** A heading sorts up, then down, then gives the first order back. */
  function sort(position) {
    const next = { ascending: "descending", descending: null };
    const direction = headers[position].ariaSort ? next[headers[position].ariaSort] : "ascending";
    headers.forEach((header, k) => (header.ariaSort = k === position ? direction : null));
    const [names, values] = [texts[position], columns[position - texts.length]?.values];
    const lacks = (gene) => (names ? !names[gene] : Number.isNaN(values[gene]));
    const keys = names ? alphabetical(names) : values;
    const sign = direction === "ascending" ? 1 : -1;
    order = direction ? ranked.toSorted((a, b) => lacks(a) - lacks(b) || sign * (keys[a] - keys[b]) || 0) : ranked;
    sorting = direction ? `sorted by ${headings[position]}, ${direction}` : "the strongest first";
    list(shown);
  }

  const headers = headings.map((heading, position) => {
    const kind = position < texts.length ? null : "number";
    return html(
      "th",
      { scope: "col", class: kind },
      button({}, [heading], () => sort(position)),
    );
  });
  const geneAt = (event) => Number(event.target.closest("tr").dataset.gene);
  body.addEventListener("click", (event) => markGenes({ picked: geneAt(event) }));
  for (const type of ["mouseover", "focusin"])
    body.addEventListener(type, (event) => markGenes({ pointed: [geneAt(event)] }));
  for (const type of ["mouseleave", "focusout"]) body.addEventListener(type, () => markGenes({ pointed: searched }));
  search.addEventListener("input", () => {
    list();
    markGenes({ pointed: searched });
    markScrolling();
  });
  node.querySelector("table").replaceChildren(html("thead", {}, html("tr", {}, ...headers)), body);
  node.querySelector(".table-controls")?.remove();
  const controls = html("div", { class: "controls" }, search, more);
  node.querySelector(".cue").before(html("div", { class: "table-controls" }, controls, status));
  list();
  return list;
}

onMarked((change) => {
  if (!("picked" in change)) return;
  for (const row of document.querySelectorAll("tr[data-gene]"))
    row.classList.toggle("picked", Number(row.dataset.gene) === marked.picked);
});

const NAMED_GENES = 6;
const SELECTED = { color: PALETTE.ink };

/** A table's genes by their standing. `adjusted` and `effect` are positions of its columns; an F test has no effect. */
function standings({ table, adjusted, effect }) {
  const { genes, columns } = TABLES[table];
  const standing = (gene) => {
    if (!(columns[adjusted]?.values[gene] < Math.log10(0.05))) return "others";
    if (effect === null) return "significant";
    return columns[effect].values[gene] > 0 ? "up" : "down";
  };
  return Object.groupBy(genes, standing);
}

/** Two columns of a gene table, the significant genes in colour and the first few named. */
function genePlot(spec, view, select) {
  const { genes, columns } = TABLES[spec.table];
  const drawn = ({ values, format }) => (format === "p" ? values.map((log) => -log) : values);
  const [xs, ys] = [drawn(columns[spec.x]), drawn(columns[spec.y])];
  const isDrawn = (gene) => gene !== null && Number.isFinite(xs[gene] + ys[gene]);
  const plot = new Plot({
    width: view.width,
    height: 330,
    x: { domain: extent(xs), label: spec.xLabel },
    y: { domain: extent(ys), label: spec.yLabel },
  });
  const groups = standings(spec);
  const colors = spec.effect === null ? { significant: PALETTE.accent } : { down: PALETTE.main, up: PALETTE.accent };
  const looks = Object.entries({ others: PALETTE.missing, ...colors }).map(([name, color]) => {
    const look = { color, key: `genes:${name}` };
    plot.cloud(groups[name] ?? [], xs, ys, look, genes.length > 1500 ? 1.6 : 2.6);
    return entry(look, name);
  });
  if (spec.y === spec.effect)
    plot.path(`M${plot.left},${clamp(plot.y(0), plot.top, plot.bottom)}H${plot.right}`, "guide");
  const name = (gene, options) => plot.label(shorten(geneName(gene), 20), xs[gene], ys[gene], options);
  const named = genes.slice(0, NAMED_GENES).filter((gene) => isDrawn(gene) && name(gene).length);
  plot.aim({
    items: genes,
    x: (gene) => xs[gene],
    y: (gene) => ys[gene],
    describe: (gene) => [geneTitle(gene), ...columns.map((column) => `${column.name}: ${cellText(column, gene)}`)],
    pick: (gene) => markGenes({ picked: gene }),
    select,
  });

  const [selection, rings] = [plot.add(svg("g")), plot.add(svg("g"))];
  const selectionKey = legend([entry(SELECTED, "selected")]);
  view.remark = (change) => {
    if ("selected" in change) {
      selection.replaceChildren(plot.cloud(marked.selected, xs, ys, SELECTED, 2));
      selectionKey.hidden = !marked.selected.length;
    }
    plot.names.length = named.length;
    const ringed = [...new Set([marked.picked, ...marked.pointed])].filter(isDrawn);
    const nodes = ringed.flatMap((gene) => [
      plot.ring(plot.x(xs[gene]), plot.y(ys[gene]), gene === marked.picked ? "gene picked" : "gene"),
      ...(named.includes(gene) || (ringed.length > NAMED_GENES && gene !== marked.picked)
        ? []
        : name(gene, { needed: true })),
    ]);
    rings.replaceChildren(...nodes);
  };
  view.remark(marked);
  return [plot.node, spec.adjusted === null ? "" : legend(looks.reverse(), "At 5% FDR"), selectionKey];
}
