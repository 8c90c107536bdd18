// The explorer: one comparison, one gene and one selection, which every panel follows.

const COMPARISONS = DATA.comparisons;
const FACTORS = COLUMNS.filter((column) => column.levels);
const NONE = [null, "None"];
const columnNamed = (name) => COLUMNS.find((column) => column.name === name) ?? null;
const asked = new URLSearchParams(location.hash.slice(1));

const firstPair = COMPARISONS.find(({ effect, columns }) => effect !== null && columns.length);
let comparison = COMPARISONS[asked.get("comparison") - 1] ?? firstPair ?? COMPARISONS[0];
let selectionName = "";
let listGenes;
const table = () => TABLES[comparison.table];

const part = (id, selector) => byId(id).querySelector(selector);
const setCaption = (id, text) => part(id, "figcaption").replaceChildren(...breakable(text));
const setMenus = (id, menus) => part(id, ".menus").replaceChildren(...menus);

/** A view in one of the page's figures, with buttons that save it. `naming` gives the file's name, and any title. */
function savedView(id, naming, make) {
  const view = new View(part(id, ".view"), make);
  const saver = (format, save) =>
    button({ "aria-label": `Save as ${format}` }, [format], () => save(view, ...naming()));
  part(id, "figcaption").after(html("div", { class: "controls save" }, saver("SVG", saveSvg), saver("PNG", savePng)));
  return view;
}

// The comparison's plots.

const plotViews = ["first-plot", "second-plot"].map((id, i) => {
  const naming = () => [`${comparison.name} ${comparison.plots[i].title}`, comparison.direction];
  return savedView(id, naming, (view) => {
    const plot = comparison.plots[i];
    view.remark = null;
    return plot ? genePlot(plot.spec, view, (genes) => select(genes, "the region")) : [];
  });
});

// The gene.

const geneOptions = {};
const geneView = savedView(
  "gene-values",
  () => [geneName(marked.picked)],
  (view) => (marked.picked === null ? [] : geneFigure(marked.picked, geneOptions, view.width)),
);

/** How many different values, or sets of values, the samples have in some columns. */
const nDistinct = (...columns) => new Set(EVERY_SAMPLE.map((i) => columns.map(({ values }) => values[i]).join())).size;

/**
 * Group by what the comparison is about, colour by its second column or the next phenotype, and shape by batch.
 * If subjects stay in their group but are followed over shared times, the times go along the axis.
 */
function defaultGeneOptions() {
  const { phenotype, batch, covariates, block } = DATA.roles;
  const named = [...new Set([...comparison.columns, ...phenotype])].map(columnNamed).filter(Boolean);
  const [by = COLUMNS[0] ?? null] = named;
  const [shape = null, join] = [batch.map(columnNamed).find((column) => column?.levels), columnNamed(block)];
  const colour = [named[1], by].find((column) => column?.levels) ?? null;
  const changes = (column) => nDistinct(join, column) > nDistinct(join);
  if (!join || changes(by)) return { by, colour, shape, join };
  const isTime = (column) => column && changes(column) && 2 * nDistinct(column) <= EVERY_SAMPLE.length;
  const time = [...named, ...covariates.map(columnNamed)].find(isTime);
  return time ? { by: time, colour: by, shape, join } : { by, colour, shape, join: null };
}

function resetGeneOptions() {
  Object.assign(geneOptions, defaultGeneOptions());
  const menu = (label, option, columns) =>
    optionMenu(geneView, geneOptions, label, option, [NONE, ...columnOptions(columns)]);
  setMenus("gene-values", [
    menu("Group by", "by", COLUMNS),
    menu("Colour", "colour", COLUMNS),
    menu("Shape", "shape", FACTORS),
    menu("Join", "join", FACTORS),
  ]);
}

const BY_GENE = "gene";
const scoreOptions = {
  source: 0,
  x: 0,
  y: Math.min(1, DATA.scores[0].scores.length - 1),
  colour: BY_GENE,
  shape: null,
};
const scoreView = savedView(
  "gene-scores",
  () => ["scores"],
  ({ width }) => {
    const ofGene = marked.picked === null ? null : geneColumn(marked.picked);
    return scorePlot({
      ...scoreOptions,
      colour: scoreOptions.colour === BY_GENE ? ofGene : scoreOptions.colour,
      width,
    });
  },
);
setMenus("gene-scores", [
  optionMenu(scoreView, scoreOptions, "Colour", "colour", [[BY_GENE, "The gene"], ...columnOptions(COLUMNS)]),
  optionMenu(scoreView, scoreOptions, "Shape", "shape", [NONE, ...columnOptions(FACTORS)]),
  ...componentMenus(scoreView, scoreOptions),
]);

function resultRow(gene, { title, table, effect, adjusted }) {
  const cell = (position) => (position === null ? "–" : cellText(TABLES[table].columns[position], gene));
  const numbers = [effect, adjusted].map((position) => html("td", { class: "number" }, cell(position)));
  return html("tr", {}, html("td", {}, ...breakable(title)), ...numbers);
}

function showGene() {
  const gene = marked.picked;
  byId("gene-name").replaceChildren(...(gene === null ? ["No gene is chosen"] : breakable(geneTitle(gene))));
  for (const id of ["gene-values", "gene-results"]) byId(id).hidden = gene === null;
  const rows = gene === null ? [] : COMPARISONS.map((each) => resultRow(gene, each));
  part("gene-results", "tbody").replaceChildren(...rows);
}

// The selection.

const mapOptions = { read: valuesOf };
const mapView = savedView(
  "heat-map",
  () => [`${comparison.name} heat map`, mapOptions.read === valuesOf ? "" : "After the trial correction"],
  (view) => {
    const chosen = new Set(marked.selected);
    const genes = chosen.size ? table().genes.filter((gene) => chosen.has(gene)) : table().genes.slice(0, 30);
    const shown = genes.slice(0, MOST_ROWS);
    const share = shown.length < genes.length ? `: the strongest ${shown.length} of ${plain(genes.length)}` : "";
    setCaption(
      "heat-map",
      `Heat map of ${chosen.size ? selectionName + share : `the ${shown.length} strongest genes`}`,
    );
    const names = [...comparison.columns, ...DATA.roles.phenotype, ...DATA.roles.batch];
    const columns = [...new Set(names)].map(columnNamed).filter(Boolean).slice(0, 4);
    return heatMap({ genes: shown, columns, read: mapOptions.read }, view);
  },
);
if (changeOf) {
  const sources = [
    [valuesOf, "Before correction"],
    [correctedOf, "After the trial correction"],
  ];
  setMenus("heat-map", [optionMenu(mapView, mapOptions, "Values", "read", sources)]);
}

/** Select some genes, or none. The menu of selections shows `option`, or else a line for this one. */
function select(genes, name, option = null) {
  selectionName = name;
  markGenes({ selected: genes });
  if (!option) showSelections();
  byId("save-table").textContent = genes.length ? `Save these ${counted(genes.length, "gene")}` : "Save all genes";
  listGenes();
  mapView.draw();
}

/** The menu of selections: the comparison's significant genes, and the gene sets, those that changed first. */
function showSelections() {
  const standing = standings(comparison);
  const titles = { significant: "the significant set", up: "the up-regulated set", down: "the down-regulated set" };
  const ready = Object.entries(titles).map(([key, name]) => ({ name, genes: standing[key] ?? [] }));
  const notes = new Map(comparison.changedSets);
  const sets = [...new Set([...notes.keys(), ...DATA.sets.keys()])].map((i) => ({
    ...DATA.sets[i],
    note: notes.get(i),
  }));
  const own = marked.selected.length ? [{ name: selectionName, genes: marked.selected }] : [];
  const text = ({ name, genes, note }) => `${name} (${[plain(genes.length), note].filter(Boolean).join(", ")})`;
  const options = [...own, ...ready, ...sets]
    .filter(({ genes }) => genes.length)
    .map((option) => [option, text(option)]);
  const choose = (option) => select(Array.from(option?.genes ?? []), option?.name, option);
  const menu = chooser("Select", [NONE, ...options], own[0] ?? null, choose);
  const hadFocus = byId("selections").contains(document.activeElement);
  byId("selections").replaceChildren(menu);
  if (hadFocus) menu.querySelector("select").focus();
}

byId("save-table").addEventListener("click", () => {
  const [genes, name] = marked.selected.length ? [marked.selected, selectionName] : [table().genes, "genes"];
  saveTable(table(), genes, `${comparison.name} ${name}`);
});
// A finger on a plot scrolls the page, unless this is pressed.
byId("drag").addEventListener("click", ({ currentTarget }) => {
  currentTarget.ariaPressed = byId("comparison").classList.toggle("dragging");
});

// The comparison.

function showComparison() {
  byId("summary").textContent = comparison.summary;
  ["first-plot", "second-plot"].forEach((id, i) => {
    byId(id).hidden = !comparison.plots[i];
    byId(id).classList.toggle("wide", comparison.plots.length === 1);
    setCaption(id, comparison.plots[i]?.title ?? "");
  });
  const subset = () => (marked.selected.length ? { genes: marked.selected, name: selectionName } : null);
  listGenes = geneTable(byId("table"), table(), subset);
  resetGeneOptions();
  showSelections();
}

function changeComparison(chosen) {
  comparison = chosen;
  tip.hide();
  showComparison();
  for (const view of [...plotViews, geneView, mapView]) view.width = null;
  fitViews();
  keepAddress();
}

/** The page's address names what it shows, so that it can be reloaded or passed on. */
function keepAddress() {
  const gene = marked.picked === null ? {} : { gene: GENES.ids[marked.picked] };
  history.replaceState(
    null,
    "",
    `#${new URLSearchParams({ comparison: COMPARISONS.indexOf(comparison) + 1, ...gene })}`,
  );
}

const titled = COMPARISONS.map((each) => [each, shorten(each.title, 80)]);
byId("comparisons").append(chooser("Comparison", titled, comparison, changeComparison));
const find = geneSearch(() => table().genes, select);
const askedGene = GENES.ids.indexOf(asked.get("gene"));
marked.picked = askedGene >= 0 ? askedGene : table().genes[0];
showComparison();
showGene();
fitViews();
onMarked((change) => {
  if (!("picked" in change)) return;
  showGene();
  for (const view of [geneView, scoreView]) view.width = null;
  fitViews();
  keepAddress();
});
addEventListener("hashchange", () => location.reload());
if (asked.has("gene") && askedGene < 0) find(asked.get("gene"));
