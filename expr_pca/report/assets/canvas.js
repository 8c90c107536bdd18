// The page's data, and what every figure is drawn with: axes, marks, labels and the pointer's tip.
// Users' text enters the page through `append` only, never as markup.

/** Arrays of numbers come as {f32: base64}. */
function unpack(_, value) {
  if (value?.f32 === undefined) return value;
  const text = atob(value.f32);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Float32Array(bytes.buffer);
}

const DATA = JSON.parse(document.getElementById("data").textContent, unpack);
const PALETTE = DATA.palette;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const range = (n) => Array.from({ length: n }, (_, i) => i);
const shorten = (text, limit) =>
  text.length <= limit ? text : `${text.slice(0, limit / 2 - 1)}…${text.slice(-limit / 2)}`;
const plain = (value, digits = 6) =>
  value.toLocaleString("en-US", { maximumSignificantDigits: digits }).replace("-", "−");
const percent = (share) => `${(100 * share).toFixed(1)}%`;

/** The range of the finite values, widened at both ends by a share of itself. */
function extent(values, margin = 0.06) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  if (low > high) return [0, 1];
  const pad = high > low ? margin * (high - low) : 1;
  return [low - pad, high + pad];
}

function roundTicks([low, high]) {
  const rough = (high - low) / 7;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  return range(Math.floor(high / step + 1e-9) - first + 1).map((i) => (first + i) * step + 0);
}

const polygon = (corners, radius, turn) => (r) =>
  range(corners)
    .map((i) => 2 * Math.PI * (i / corners + turn))
    .map((angle, i) => `${i ? "L" : "M"}${radius * r * Math.sin(angle)},${-radius * r * Math.cos(angle)}`)
    .join("") + "z";

// Outlines of radius r about the origin, under matplotlib's names for them.
const SHAPES = {
  o: (r) => `M${-r},0a${r},${r} 0 1 0 ${2 * r},0a${r},${r} 0 1 0 ${-2 * r},0`,
  "^": polygon(3, 1.4, 0),
  s: polygon(4, 1.25, 1 / 8),
  D: polygon(4, 1.3, 0),
  v: polygon(3, 1.4, 1 / 2),
  ">": polygon(3, 1.4, 1 / 4),
};

const radiusFor = (n) => (n <= 30 ? 5.5 : n <= 300 ? 4.2 : n <= 1500 ? 2.9 : 1.9);
const mark = ({ color, marker = "o" }, x, y, radius) =>
  svg("path", { d: SHAPES[marker](radius), transform: `translate(${x.toFixed(1)} ${y.toFixed(1)})`, fill: color });

const tip = document.body.appendChild(html("div", { id: "tip", role: "tooltip", hidden: "" }));

function showTip(event, [title, ...lines]) {
  tip.replaceChildren(html("b", {}, title), ...lines.map((line) => html("div", {}, line)));
  tip.hidden = false;
  tip.style.left = `${Math.max(4, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.max(4, Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 8))}px`;
}

/** A pair of axes. Each of `x` and `y` has a `domain` and a `label`, and may have `ticks` and their `format`. */
class Plot {
  constructor({ wide, height = wide ? 270 : 330, left = 56, below = 0, x, y }) {
    const [width, foot] = [wide ? 900 : 440, x.ticks?.length === 0 ? 26 : 42];
    Object.assign(this, { left, right: width - 10, top: 10, bottom: height - foot, targets: [], taken: [] });
    const scale =
      ([low, high], from, to) =>
      (value) =>
        from + ((value - low) / (high - low)) * (to - from);
    this.x = scale(x.domain, this.left, this.right);
    this.y = scale(y.domain, this.bottom, this.top);
    const label = `${y.label} against ${x.label}`;
    this.node = svg("svg", { viewBox: `0 0 ${width} ${height + below}`, role: "img", "aria-label": label });
    this.axes(x, y, height + below);
    for (const type of ["pointermove", "pointerdown"]) this.node.addEventListener(type, (event) => this.point(event));
    this.node.addEventListener("pointerleave", () => this.rest());
  }

  add(node) {
    return this.node.appendChild(node);
  }

  axes(x, y, height) {
    const { left, right, top, bottom } = this;
    for (const tick of y.ticks ?? roundTicks(y.domain)) {
      this.path(`M${left},${this.y(tick)}H${right}`, "grid");
      this.text((y.format ?? plain)(tick), left - 6, this.y(tick) + 4, "end", "tick");
    }
    for (const tick of x.ticks ?? roundTicks(x.domain)) {
      this.path(`M${this.x(tick)},${bottom}v4`, "axis");
      this.text((x.format ?? plain)(tick), this.x(tick), bottom + 17, "middle", "tick");
    }
    this.path(`M${left},${top}V${bottom}H${right}`, "axis");
    this.text(x.label, (left + right) / 2, height - 6, "middle");
    this.text(y.label, -(top + bottom) / 2, left - 43, "middle").setAttribute("transform", "rotate(-90)");
  }

  path(d, kind) {
    return this.add(svg("path", { d, class: `line ${kind}` }));
  }

  text(content, x, y, anchor, kind = "") {
    return this.add(svg("text", { x, y, "text-anchor": anchor, class: kind }, content));
  }

  /** A line through points given in the data's units. */
  line(xs, ys, kind) {
    return this.path(Array.from(xs, (x, i) => `${i ? "L" : "M"}${this.x(x)},${this.y(ys[i])}`).join(""), kind);
  }

  box(x0, x1, y0, y1, color, opacity = 1) {
    const [x, y] = [this.x(x0), this.y(y1)];
    this.add(svg("rect", { x, y, width: this.x(x1) - x, height: this.y(y0) - y, fill: color, opacity }));
  }

  /** Points, in the order given. One that would only cover its like is left out, but can still be pointed at. */
  points(order, xs, ys, style, describe, radius = radiusFor(order.length)) {
    const group = this.add(svg("g", { class: radius > 2 ? "points outlined" : "points" }));
    const covered = new Map();
    for (const i of order) {
      const [x, y, look] = [this.x(xs[i]), this.y(ys[i]), style(i)];
      if (!Number.isFinite(x + y)) continue;
      this.targets.push([x, y, () => describe(i)]);
      const cell = 1000 * Math.round(x / 1.5) + Math.round(y / 1.5);
      if (covered.get(cell) !== look) group.append(mark(look, x, y, radius));
      covered.set(cell, look);
    }
  }

  /** Keep names off a point. */
  reserve(x, y) {
    this.taken.push([this.x(x) - 3, this.y(y) + 4, 6]);
  }

  /** Name a point, on a side where the name neither leaves the plot nor covers another. */
  label(text, xValue, yValue) {
    const [x, y] = [this.x(xValue), this.y(yValue)];
    const width = 6.2 * text.length;
    const spots = [4, -7, 15].flatMap((dy) => [
      [x + 10, y + dy],
      [x - 10 - width, y + dy],
    ]);
    const clear = ([a, b]) => this.taken.every(([c, d, w]) => a > c + w || a + width < c || Math.abs(b - d) >= 11);
    const inside = ([a, b]) => a > this.left && a + width < this.right && b > this.top && b < this.bottom;
    const spot = spots.find((spot) => inside(spot) && clear(spot));
    if (!spot) return;
    this.taken.push([...spot, width]);
    this.text(text, spot[0] > x ? spot[0] : x - 10, spot[1], spot[0] > x ? "start" : "end", "name");
  }

  /** Describe the target nearest the pointer. A target without a y is a whole column. */
  point(event) {
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.node.getScreenCTM().inverse());
    let [best, reach] = [null, 22];
    for (const target of this.targets) {
      const distance = Math.hypot(target[0] - at.x, (target[1] ?? at.y) - at.y);
      if (distance <= reach) [best, reach] = [target, distance];
    }
    this.rest();
    if (!best) return;
    const [x, y, describe] = best;
    this.cursor = y === null ? this.path(`M${x},${this.top}V${this.bottom}`, "guide") : this.ring(x, y);
    showTip(event, describe());
  }

  ring(cx, cy) {
    return this.add(svg("circle", { cx, cy, r: 7.5, class: "ring" }));
  }

  rest() {
    this.cursor?.remove();
    tip.hidden = true;
  }
}

const swatch = (look) => svg("svg", { viewBox: "-7 -7 14 14", class: "points outlined" }, mark(look, 0, 0, 4.6));
const stroke = (kind) => svg("svg", { viewBox: "0 0 14 14" }, svg("path", { d: "M0,7H14", class: `line ${kind}` }));

/** A legend from [symbol, text, the text in full]. */
function legend(entries, title) {
  const items = entries.map(([symbol, text, full = text]) => html("span", { title: full }, symbol, text));
  return html("div", { class: "legend" }, ...(title ? [html("b", { title }, shorten(title, 44))] : []), ...items);
}
