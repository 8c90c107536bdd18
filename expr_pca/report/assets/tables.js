// Gene tables that sort and search, and the page's buttons. The page holds each table's first rows as plain HTML.

const GENES = DATA.genes;
const geneName = (row) => GENES.symbols?.[row] || GENES.ids[row];

const significant = (value, digits) =>
  value
    .toLocaleString("en-US", { minimumSignificantDigits: digits, maximumSignificantDigits: digits })
    .replace("-", "−");

/** A cell as report/formats.py writes it. P-values come as their log10, since they can be too small for float32. */
function cellText({ values, format }, i) {
  const value = values[i];
  if (Number.isNaN(value)) return "–";
  if (format === "share") return percent(value);
  if (format !== "p") return significant(value, 3);
  if (value < -300) return "<1e-300";
  return value < -3 ? (10 ** value).toExponential(1) : significant(10 ** value, 2);
}

function geneTable(node) {
  const { rows, columns } = DATA.tables[node.dataset.table];
  const texts = [GENES.ids, GENES.symbols].filter(Boolean);
  const [body, headers] = [node.querySelector("tbody"), [...node.querySelectorAll("th")]];
  const pageSize = body.rows.length;
  const search = html("input", { type: "search", placeholder: "Search genes", "aria-label": "Search genes" });
  const [count, more] = [html("span", { role: "status" }), html("button", { type: "button" }, "Show more")];
  let [order, shown] = [range(rows.length), pageSize];

  function show() {
    const wanted = search.value.trim().toLowerCase();
    const having = (test) => order.filter((i) => texts.some((names) => test(names[rows[i]].toLowerCase())));
    const matches = () => [
      ...new Set([...having((name) => name === wanted), ...having((name) => name.includes(wanted))]),
    ];
    const found = wanted ? matches() : order;
    const line = (i) => [
      ...texts.map((names) => html("td", {}, names[rows[i]])),
      ...columns.map((column) => html("td", { class: "number" }, cellText(column, i))),
    ];
    body.replaceChildren(...found.slice(0, shown).map((i) => html("tr", {}, ...line(i))));
    count.textContent = `${plain(Math.min(shown, found.length))} of ${plain(found.length)}`;
    more.hidden = shown >= found.length;
  }

  function sort(position) {
    const sign = headers[position].ariaSort === "ascending" ? -1 : 1;
    headers.forEach((header, k) => (header.ariaSort = k !== position ? null : sign > 0 ? "ascending" : "descending"));
    const [names, values] = [texts[position], columns[position - texts.length]?.values];
    const byName = new Intl.Collator("en", { numeric: true }).compare;
    const lacks = (i) => (names ? !names[rows[i]] : Number.isNaN(values[i]));
    const compare = (a, b) => (names ? byName(names[rows[a]], names[rows[b]]) : values[a] - values[b]);
    order = range(rows.length).sort((a, b) => lacks(a) - lacks(b) || sign * compare(a, b) || 0);
    show();
  }

  headers.forEach((header, position) => {
    header.replaceChildren(html("button", { type: "button" }, header.textContent));
    header.addEventListener("click", () => sort(position));
  });
  search.addEventListener("input", () => ((shown = pageSize), show()));
  more.addEventListener("click", () => ((shown += 50), show()));
  node.querySelector(".scroll").before(html("div", { class: "controls" }, search, count, more));
  show();
}

document.querySelectorAll("[data-table]").forEach(geneTable);

// In a notebook's frame a link to "#section" would load the notebook's own address.
for (const link of window === top ? [] : document.querySelectorAll('a[href^="#"]')) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    scrollBy(0, document.getElementById(link.hash.slice(1)).getBoundingClientRect().top);
  });
}

// Paper cannot be unfolded.
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((details) => (details.open = true)));
