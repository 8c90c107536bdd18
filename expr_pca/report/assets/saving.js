// Save a figure as SVG or PNG, and genes as a table.

/** The properties that the style sheet sets on figures. A saved figure carries them as attributes. */
const PAINT = [
  ...["fill", "fill-opacity", "opacity", "stroke", "stroke-width", "stroke-dasharray", "stroke-linecap"],
  ...["stroke-linejoin", "stroke-opacity", "paint-order", "shape-rendering", "font-size", "font-weight"],
];
/** Pixels of a PNG for each pixel of the screen: about 300 to the inch. */
const PNG_SCALE = 3;
const TITLE_HEIGHT = 24;

function download(name, blob) {
  const link = html("a", { href: URL.createObjectURL(blob), download: name.replace(/[^\p{L}\p{N}.+-]+/gu, "_") });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function paintedCopy(original) {
  const copy = original.cloneNode(true);
  const [sources, targets] = [original, copy].map((root) => [...root.querySelectorAll("*")]);
  sources.forEach((source, i) => {
    const style = getComputedStyle(source);
    for (const name of PAINT) targets[i].setAttribute(name, style.getPropertyValue(name));
  });
  for (const name of ["tabindex", "aria-describedby"]) copy.removeAttribute(name);
  return copy;
}

/** A view as one SVG document: its drawings, its headings and legends where the page has them, and a title. */
function standalone(view, title) {
  tip.hide();
  const [shown, above] = [view.node.getBoundingClientRect(), title ? TITLE_HEIGHT : 0];
  const frame = new DOMRect(shown.x, shown.y - above, shown.width, shown.height + above);
  const { width, height } = frame;
  const size = { width, height, viewBox: `0 0 ${width} ${height}` };
  const root = svg("svg", { ...size, "font-family": FONT }, svg("rect", { width, height, fill: "#fff" }));
  if (title) {
    const style = { "font-size": Math.min(13, (13 * (width - 8)) / textWidth(title, 13)), "text-anchor": "middle" };
    root.append(svg("text", { x: width / 2, y: 16, fill: PALETTE.ink, ...style }, title));
  }
  for (const drawing of view.node.querySelectorAll("svg")) {
    if (drawing.closest("[hidden]")) continue;
    const box = drawing.getBoundingClientRect();
    const place = { x: box.x - frame.x, y: box.y - frame.y, width: box.width, height: box.height };
    root.append(fill(paintedCopy(drawing), place, []));
  }
  const texts = document.createTreeWalker(view.node, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const text = texts.currentNode;
    if (!text.data || text.parentElement.closest("svg, [hidden]")) continue;
    const span = new Range();
    span.selectNode(text);
    const [box] = span.getClientRects();
    const { fontSize, fontWeight, color } = getComputedStyle(text.parentElement);
    const place = { x: box.x - frame.x, y: box.y - frame.y + 0.8 * box.height };
    root.append(svg("text", { ...place, "font-size": fontSize, "font-weight": fontWeight, fill: color }, text.data));
  }
  // XML cannot hold control characters, which a name in a file can.
  const markup = new XMLSerializer()
    .serializeToString(root)
    .replace(/\p{Cc}/gu, " ")
    .toWellFormed();
  return { markup, width, height };
}

function saveSvg(view, name, title) {
  download(`${name}.svg`, new Blob([standalone(view, title).markup], { type: "image/svg+xml" }));
}

async function savePng(view, name, title) {
  const { markup, width, height } = standalone(view, title);
  const image = html("img", { src: `data:image/svg+xml,${encodeURIComponent(markup)}` });
  await image.decode();
  const canvas = html("canvas", { width: Math.round(PNG_SCALE * width), height: Math.round(PNG_SCALE * height) });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  canvas.toBlob((blob) => download(`${name}.png`, blob));
}

/** A name as a cell of a TSV file, which a spreadsheet will not run as a formula: io/cells.py's `escape`. */
function textCell(name) {
  const text = /^'*(?![-+;]+$|[-+][\d.]+$)[=+\-@\t\r]/.test(name) ? `'${name}` : name;
  return /["\t\n\r]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function numberCell({ values, format }, gene) {
  if (Number.isNaN(values[gene])) return "";
  return format === "p" ? Number((10 ** values[gene]).toPrecision(4)) : Number(values[gene].toPrecision(6));
}

/** Some genes' rows of a table, the strongest first, under the names that its TSV file has. */
function saveTable({ genes, columns }, chosen, name) {
  const texts = Object.entries({ gene: GENES.ids, symbol: GENES.symbols }).filter(([, names]) => names);
  const header = [...texts.map(([heading]) => heading), ...columns.map((column) => textCell(column.key))];
  const line = (gene) => [
    ...texts.map(([, names]) => textCell(names[gene])),
    ...columns.map((column) => numberCell(column, gene)),
  ];
  const wanted = new Set(chosen);
  const lines = [header, ...genes.filter((gene) => wanted.has(gene)).map(line)];
  download(
    `${name}.tsv`,
    new Blob(
      lines.map((cells) => `${cells.join("\t")}\n`),
      { type: "text/tab-separated-values" },
    ),
  );
}
