// Bring the report to life. Without this script it still holds its text, maps and each table's first rows.

/** In a notebook's frame there is no explore.html beside the page, and "#section" is the notebook's own address. */
const IS_FRAMED = window !== top;

function scoreControls(view, state, caption) {
  const menus = componentMenus(view, state);
  if (COLUMNS.length) {
    const colour = optionMenu(view, state, "Colour", "colour", columnOptions(COLUMNS));
    colour.addEventListener("change", () => caption.replaceChildren(...breakable(`By ${state.colour.name}`)));
    menus.unshift(colour);
  }
  return html("div", { class: "controls" }, ...menus);
}

for (const node of document.querySelectorAll("[data-figure]")) {
  const spec = DATA.figures[node.dataset.figure];
  const axes = spec.kind === "scores" ? { x: 0, y: Math.min(1, DATA.scores[spec.source].scores.length - 1) } : {};
  const state = { ...axes, ...spec, colour: COLUMNS[spec.colour], shape: COLUMNS[spec.shape] };
  const view = new View(node, (view) => FIGURES[spec.kind]({ ...state, width: view.width }, view));
  if (spec.kind === "scores" && !spec.fixed) node.before(scoreControls(view, state, node.previousElementSibling));
}

for (const node of document.querySelectorAll("[data-table]")) geneTable(node, TABLES[node.dataset.table]);

// Links to the explorer carry the picked gene along.
const explorerLinks = [...document.querySelectorAll("a[data-comparison]")];
onMarked((change) => {
  if (!("picked" in change)) return;
  for (const link of explorerLinks) {
    link.hash = new URLSearchParams({ comparison: link.dataset.comparison, gene: GENES.ids[marked.picked] });
    link.textContent = `See the values of ${geneName(marked.picked)} in the explorer`;
  }
});
if (IS_FRAMED) for (const node of document.querySelectorAll(".explore")) node.remove();

for (const link of document.querySelectorAll('a[href^="#"]')) {
  link.addEventListener("click", (event) => {
    const target = byId(link.hash.slice(1));
    byId("menu").hidePopover();
    if (target.matches("details")) target.open = true;
    if (!IS_FRAMED) return;
    event.preventDefault();
    scrollBy(0, target.getBoundingClientRect().top - parseFloat(getComputedStyle(target).scrollMarginTop));
  });
}

const copied = html("span", { role: "status" });
const copy = button({}, ["Copy"], () => {
  getSelection().selectAllChildren(byId("paste"));
  // The newer clipboard interface is refused in a notebook's frame.
  copied.textContent = document.execCommand("copy") ? "Copied" : "Selected: copy it with your keys";
});
byId("paste").before(html("div", { class: "controls" }, copy, copied));

fitViews();
