// A figure's place on the page. It is drawn at the width that it has, so its text is never scaled down.

const VIEWS = [];
/** The widths of a figure on paper: across a third of the page, half of it, and all. */
const PRINTED = { third: 290, half: 440, whole: 900 };
/** Axes need this width. In less, a figure is scaled down after all. */
const NARROWEST = 220;

class View {
  /** `make(view)` gives the nodes to show, at `view.width`. */
  constructor(node, make) {
    this.node = node;
    this.make = make;
    /** The legend entries that are singled out. */
    this.pressed = new Set();
    node.addEventListener("click", (event) => this.press(event.target.closest(".legend button")));
    VIEWS.push(this);
  }

  draw(width = this.width) {
    this.width = width;
    this.node.replaceChildren(...this.make(this));
    if (this.pressed.size) this.fade();
  }

  press(entry) {
    if (!entry) return;
    if (!this.pressed.delete(entry.value)) this.pressed.add(entry.value);
    this.fade();
  }

  /** Fade each mark whose legend has entries singled out, unless it is one of them. A key is "legend:entry". */
  fade() {
    const legendOf = (key) => key.split(":")[0];
    const active = new Set();
    for (const entry of this.node.querySelectorAll(".legend button")) {
      entry.ariaPressed = this.pressed.has(entry.value);
      if (this.pressed.has(entry.value)) active.add(legendOf(entry.value));
    }
    const isOut = (key) => active.has(legendOf(key)) && !this.pressed.has(key);
    for (const node of this.node.querySelectorAll("[data-keys]"))
      node.classList.toggle("faded", node.dataset.keys.split(" ").some(isOut));
  }
}

/** Draw the views whose width is new. All are measured first, so that the page is laid out once. */
function fitViews(widthOf = (view) => view.node.clientWidth) {
  const widths = VIEWS.map((view) => Math.max(widthOf(view) || PRINTED.half, NARROWEST));
  VIEWS.forEach((view, i) => widths[i] !== view.width && view.draw(widths[i]));
  markScrolling();
}

addEventListener("resize", () => fitViews());
addEventListener("afterprint", () => fitViews());
addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details")) details.open = true; // paper cannot be unfolded
  fitViews(({ node }) => {
    if (node.closest(".thirds")) return PRINTED.third;
    return node.closest(".wide, #gene") ? PRINTED.whole : PRINTED.half;
  });
});

const swatch = (look) =>
  svg("svg", { viewBox: "-7 -7 14 14", class: "points outlined" }, mark({ ...look, key: null }, 0, 0, 4.6));
const stroke = (kind) => svg("svg", { viewBox: "0 0 14 14" }, svg("path", { d: "M0,7H14", class: `line ${kind}` }));

/** A colour scale between its two ends' names, as a legend entry. */
function scaleEntry(colorAt, low, high) {
  const steps = range(32).map((x) => svg("rect", { x, width: 1.5, height: 1, fill: colorAt(x / 31) }));
  const bar = svg("svg", { viewBox: "0 0 32 1", preserveAspectRatio: "none", class: "ramp" }, ...steps);
  return { before: low, symbol: bar, text: high };
}

/** The legend entry of a look: a colour, a marker, and the key under which its marks are singled out. */
const entry = (look, text, full) => ({ symbol: swatch(look), key: look.key, text, full });

function legend(entries, title) {
  const items = entries.map(({ before = "", symbol = "", text, full, key }) => {
    const parts = [before, symbol, text].filter(Boolean);
    if (!key) return html("span", { title: full }, ...parts);
    return html("button", { type: "button", value: key, title: full, "aria-pressed": false }, ...parts);
  });
  return html("div", { class: "legend" }, title ? html("b", {}, ...breakable(title)) : "", ...items);
}
