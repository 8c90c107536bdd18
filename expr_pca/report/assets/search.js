// The explorer's search box. It knows the genes that the page lacks too, and says why it lacks them.

const SUGGESTIONS = 10;

/** The genes that a text may mean, the best first: { gene } for one on the page, { title, absence } for another. */
function candidates(text, genes) {
  const present = matching(GENES, genes, text);
  const found = (gene) => ({ gene, title: geneTitle(gene) });
  const [whole, partial] = [present.whole.map(found), present.partial.slice(0, SUGGESTIONS).map(found)];
  for (const absence of DATA.absent) {
    const { ids, symbols } = absence;
    const lost = (i) => ({
      title: symbols?.[i] && symbols[i] !== ids[i] ? `${symbols[i]} (${ids[i]})` : ids[i],
      absence,
    });
    const absent = matching(absence, ids.keys(), text);
    whole.push(...absent.whole.map(lost));
    partial.push(...absent.partial.slice(0, SUGGESTIONS).map(lost));
  }
  return { whole, partial };
}

/** Select the genes of a pasted list, and say what became of the other names. */
function selectNames(names, select) {
  const index = new Map();
  const note = (name, found) => index.set(name, [...(index.get(name) ?? []), found]);
  const wanted = new Set(names.map((name) => name.toLowerCase()));
  for (const source of [GENES, ...DATA.absent])
    for (const list of [source.ids, source.symbols ?? []])
      list.forEach((name, gene) => wanted.has(name.toLowerCase()) && note(name.toLowerCase(), { source, gene }));
  const matches = (name) => index.get(name.toLowerCase()) ?? [];
  const present = (name) => matches(name).filter(({ source }) => source === GENES);
  const genes = [...new Set(names.flatMap(present).map(({ gene }) => gene))];
  if (genes.length) select(genes, "your list");
  const lacking = names.filter((name) => !present(name).length);
  const byReason = Map.groupBy(lacking, (name) => matches(name)[0]?.source.label ?? "not in the data");
  const said = [...byReason].map(([reason, own]) => ` ${own.join(", ")}: ${reason}.`);
  return `Selected ${counted(genes.length, "gene")}.${said.join("")}`;
}

/** `ranked` gives the genes in the order in which to offer them, and `select` takes a list of genes and its name. */
function geneSearch(ranked, select) {
  const [input, list, status] = [byId("search"), byId("suggestions"), byId("found")];
  let [offered, active] = [[], 0];

  function offer(found) {
    [offered, active] = [found, 0];
    const option = ({ title, absence }, i) =>
      html("li", { role: "option", id: `option-${i}` }, title, absence ? html("i", {}, ` ${absence.label}`) : "");
    list.replaceChildren(...offered.map(option));
    list.hidden = !offered.length;
    input.ariaExpanded = !list.hidden;
    highlight();
  }

  function highlight() {
    [...list.children].forEach((item, i) => (item.ariaSelected = i === active));
    input.ariaActiveDescendantElement = list.children[active] ?? null;
  }

  function take({ gene = null, title, absence }) {
    offer([]);
    markGenes({ picked: gene });
    status.textContent = absence ? `${title} ${absence.why}` : "";
  }

  function suggest() {
    const text = input.value.trim();
    const { whole, partial } = text ? candidates(text, ranked()) : { whole: [], partial: [] };
    offer([...whole, ...partial].slice(0, SUGGESTIONS));
  }

  function submit() {
    if (!offered.length) suggest();
    const names = [...new Set(input.value.split(/[\s,;]+/).filter(Boolean))];
    if (offered.length) take(offered[active]);
    else if (names.length > 1) status.textContent = selectNames(names, select);
    else if (names.length) {
      markGenes({ picked: null });
      status.textContent = `No gene in the data has “${names[0]}” in its id${GENES.symbols ? " or symbol" : ""}.`;
    }
  }

  input.addEventListener("input", suggest);
  input.addEventListener("blur", () => offer([]));
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && offered.length) {
      active = (active + step + offered.length) % offered.length;
      highlight();
    } else if (event.key === "Enter") submit();
    else if (event.key === "Escape" && offered.length) offer([]);
    else return;
    event.preventDefault();
  });
  list.addEventListener("mousedown", (event) => event.preventDefault()); // or the box would lose the focus first
  list.addEventListener("click", (event) => take(offered[[...list.children].indexOf(event.target.closest("li"))]));
  onMarked((change) => "picked" in change && status.replaceChildren());

  /** Show the gene with this id or symbol, or say why not. */
  return (name) => {
    input.value = name;
    submit();
  };
}
