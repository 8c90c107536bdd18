// What every figure is drawn with: axes, marks and names, and how its points answer a mouse, a finger and the keys.

function roundTicks([low, high], most = 7) {
  const rough = (high - low) / most;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  return range(Math.floor(high / step + 1e-9) - first + 1).map((i) => (first + i) * step + 0);
}

/** An outline whose corners lie at these distances from the origin, in turn. */
const polygon = (corners, radii, turn) => (r) => {
  const points = range(corners).map((i) => {
    const [angle, reach] = [2 * Math.PI * (i / corners + turn), r * radii[i % radii.length]];
    return `${(reach * Math.sin(angle)).toFixed(2)},${(-reach * Math.cos(angle)).toFixed(2)}`;
  });
  return `M${points.join("L")}z`;
};

// Outlines of radius r about the origin, under matplotlib's names for them.
const SHAPES = {
  o: (r) => `M${-r},0a${r},${r} 0 1 0 ${2 * r},0a${r},${r} 0 1 0 ${-2 * r},0`,
  "^": polygon(3, [1.4], 0),
  s: polygon(4, [1.25], 1 / 8),
  D: polygon(4, [1.3], 0),
  v: polygon(3, [1.4], 1 / 2),
  ">": polygon(3, [1.4], 1 / 4),
  "<": polygon(3, [1.4], 3 / 4),
  P: polygon(12, [1.3, 0.6, 1.3], 1 / 24),
  X: polygon(12, [1.3, 0.6, 1.3], 1 / 6),
  "*": polygon(10, [1.6, 0.7], 0),
};

const radiusFor = (n) => (n <= 30 ? 5.5 : n <= 300 ? 4.2 : n <= 1500 ? 2.9 : 1.9);

function mark({ color, marker = "o", key }, x, y, radius) {
  const transform = `translate(${x.toFixed(1)} ${y.toFixed(1)})`;
  return svg("path", { d: SHAPES[marker](radius), transform, fill: color, "data-keys": key });
}

const ruler = html("canvas").getContext("2d");
const FONT = getComputedStyle(document.body).fontFamily;

function textWidth(text, size = 11.5) {
  ruler.font = `${size}px ${FONT}`;
  return ruler.measureText(text).width;
}

/** How far from a point, in pixels, the pointer still finds it. */
const REACH = 22;
/** The side of the squares in which a plot notes where it has points, to keep names off them. */
const CELL = 2;
/** Where a name is tried: how far from its point, and in which direction (in turns, level ones first). */
const LEADERS = [13, 22, 33, 46, 62, 80, 105, 135];
const TURNS = [0, 8, 1, 7, 15, 9, 2, 6, 14, 10, 3, 5, 13, 11, 4, 12].map((k) => k / 16);

/** A pair of axes. Each of `x` and `y` has a `domain` and a `label`, and may have `ticks` and their `format`. */
class Plot {
  constructor({ width, height = width > 600 ? 280 : Math.min(330, 0.9 * width), left = 56, below = 0, x, y }) {
    const foot = x.ticks?.length === 0 ? 26 : 42;
    Object.assign(this, { width, left, right: width - 12, top: 10, bottom: height - foot });
    const scale =
      ([low, high], from, to) =>
      (value) =>
        from + ((value - low) / (high - low)) * (to - from);
    this.x = scale(x.domain, this.left, this.right);
    this.y = scale(y.domain, this.bottom, this.top);
    this.filled = new Set();
    this.radius = 0;
    /** Where the large points are. A line across one would seem to name it. */
    this.large = [];
    /** The room that names take: for each, its box and spots along its line, all as [x0, y0, x1, y1]. */
    this.names = [];
    const label = `${y.label} against ${x.label}`;
    this.node = svg("svg", { viewBox: `0 0 ${width} ${height + below}`, role: "img", "aria-label": label });
    this.axes(x, y, height + below);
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
    for (const tick of x.ticks ?? roundTicks(x.domain, clamp((right - left) / 42, 4, 8))) {
      this.path(`M${this.x(tick)},${bottom}v4`, "axis");
      this.text((x.format ?? plain)(tick), this.x(tick), bottom + 17, "middle", "tick");
    }
    this.path(`M${left},${top}V${bottom}H${right}`, "axis");
    this.text(shorten(x.label, Math.floor((right - left) / 6)), (left + right) / 2, height - 6, "middle");
    if (y.ticks?.length === 0) return;
    this.text(y.label, -(top + bottom) / 2, left - 43, "middle").setAttribute("transform", "rotate(-90)");
  }

  path(d, kind) {
    return this.add(svg("path", { d, class: `line ${kind}` }));
  }

  text(content, x, y, anchor, kind) {
    return this.add(svg("text", { x, y, "text-anchor": anchor, class: kind }, content));
  }

  /** A line through points given in the data's units. */
  line(xs, ys, kind) {
    return this.path(Array.from(xs, (x, i) => `${i ? "L" : "M"}${this.x(x)},${this.y(ys[i])}`).join(""), kind);
  }

  box(x0, x1, y0, y1, { color, key }, opacity) {
    const [x, y] = [this.x(x0), this.y(y1)];
    const size = { width: this.x(x1) - x, height: this.y(y0) - y };
    this.add(svg("rect", { x, y, ...size, fill: color, "fill-opacity": opacity, "data-keys": key }));
  }

  ring(cx, cy, kind = "") {
    return this.add(svg("circle", { cx, cy, r: 7.5, class: `ring ${kind}` }));
  }

  /** Note that a point is drawn at these pixels, and give the number of its square. */
  occupy(x, y) {
    const cell = 10_000 * Math.round(x / CELL) + Math.round(y / CELL);
    this.filled.add(cell);
    return cell;
  }

  /** Points with a look each, the first at the bottom. */
  points(order, xs, ys, lookOf, radius = radiusFor(order.length)) {
    const group = this.add(svg("g", { class: radius > 2 ? "points outlined" : "points" }));
    this.radius = radius;
    for (const i of order) {
      const [x, y] = [this.x(xs[i]), this.y(ys[i])];
      if (!Number.isFinite(x + y)) continue;
      this.occupy(x, y);
      this.large.push([x, y]);
      group.append(mark(lookOf(i), x, y, radius));
    }
  }

  /** Thousands of dots of one look, as one path. A dot that would only cover another is left out. */
  cloud(items, xs, ys, { color, key }, radius) {
    const dots = new Map();
    this.radius = Math.max(this.radius, radius);
    for (const i of items) {
      const [x, y] = [this.x(xs[i]), this.y(ys[i])];
      if (!Number.isFinite(x + y)) continue;
      const cell = this.occupy(x, y);
      if (!dots.has(cell)) dots.set(cell, `M${x.toFixed(1)} ${y.toFixed(1)}h.01`);
    }
    const d = [...dots.values()].join("");
    return this.add(svg("path", { d, class: "cloud", stroke: color, "stroke-width": 2 * radius, "data-keys": key }));
  }

  coversPoint([x0, y0, x1, y1]) {
    const cell = (pixel, side) => Math.round((pixel + side * (this.radius + 1)) / CELL);
    for (let column = cell(x0, -1); column <= cell(x1, 1); column++)
      for (let row = cell(y0, -1); row <= cell(y1, 1); row++) if (this.filled.has(10_000 * column + row)) return true;
    return false;
  }

  /** The places for a name of this width, the nearest first: inside the axes, and it and its line clear of others. */
  *places(x, y, width) {
    const meets = (boxes, [x0, y0, x1, y1]) => boxes.some(([a, b, c, d]) => x0 < c && x1 > a && y0 < d && y1 > b);
    const [texts, everything] = [
      this.names.map(({ box }) => box),
      this.names.flatMap(({ box, line }) => [box, ...line]),
    ];
    for (const length of LEADERS) {
      for (const turn of TURNS) {
        const [dx, dy] = [Math.cos(2 * Math.PI * turn), -Math.sin(2 * Math.PI * turn)];
        const along = (reach) => [x + reach * dx, y + reach * dy];
        const [endX, endY] = along(length);
        const side = Math.abs(dx) < 0.1 ? 0 : Math.sign(dx);
        const [x0, y0] = [endX + side + ((side - 1) * width) / 2, endY - 7 + (side ? 0 : 7 * Math.sign(dy))];
        const box = [x0, y0, x0 + width, y0 + 14];
        const inside = x0 > this.left + 2 && box[2] < this.width && y0 > 0 && box[3] < this.bottom;
        const line = range(Math.ceil(length / 10)).map((k) => [...along(10 * k), ...along(10 * k)]);
        if (!inside || meets(everything, box) || line.some((spot) => meets(texts, spot))) continue;
        const isOnLine = ([a, b]) => {
          const [ahead, aside] = [(a - x) * dx + (b - y) * dy, (a - x) * dy - (b - y) * dx];
          return ahead > 0.5 && ahead < length && Math.abs(aside) < this.radius;
        };
        yield { box, line, crosses: this.large.some(isOnLine), leader: `M${along(this.radius)}L${endX},${endY}` };
      }
    }
  }

  /** Name a point, with a line to it. A name that would touch a point is left out, unless it is `needed`. */
  label(text, xValue, yValue, { needed = false } = {}) {
    const places = () => this.places(this.x(xValue), this.y(yValue), textWidth(text, 11) + 2);
    const place =
      places().find(({ box, crosses }) => !crosses && !this.coversPoint(box)) ?? (needed && places().next().value);
    if (!place) return [];
    this.names.push(place);
    return [this.path(place.leader, "leader"), this.text(text, place.box[0] + 1, place.box[1] + 11, "start", "name")];
  }

  /**
   * Let the `items` be pointed at, tapped, and stepped through with the arrow keys, in their order.
   * `x` and `y` give an item's place in the data's units; without `y` it is a whole column.
   * `pick` is told of one that is clicked, and `select` of those in a region that is dragged out.
   * The up and down keys move by `stride` items.
   */
  aim({ items, x, y, describe, pick, select, reach = REACH, stride = 1 }) {
    const { node } = this;
    const drawn = items.filter((i) => Number.isFinite(x(i) + (y?.(i) ?? 0)));
    const pixels = (i) => ({ x: this.x(x(i)), y: y ? this.y(y(i)) : (this.top + this.bottom) / 2 });
    const within = (event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(node.getScreenCTM().inverse());
    let current = -1;
    let [corner, frame, dragged] = [null, null, false];

    const show = (position) => {
      current = position;
      if (position < 0) return tip.hide();
      const at = pixels(drawn[position]);
      const cursor = y ? this.ring(at.x, at.y) : this.path(`M${at.x},${this.top}V${this.bottom}`, "guide");
      const screen = new DOMPoint(at.x, at.y).matrixTransform(node.getScreenCTM());
      tip.show(screen.x, screen.y, describe(drawn[position]), cursor);
    };
    const showNearest = (event) => {
      const to = within(event);
      let [best, least] = [-1, reach];
      drawn.forEach((i, position) => {
        const at = pixels(i);
        const distance = Math.hypot(at.x - to.x, y ? at.y - to.y : 0);
        if (distance < least) [best, least] = [position, distance];
      });
      show(best);
    };
    const stretchTo = (to) => {
      frame?.remove();
      frame = this.path(`M${corner.x},${corner.y}H${to.x}V${to.y}H${corner.x}z`, "region");
    };
    const dropRegion = () => {
      frame?.remove();
      [corner, frame] = [null, null];
    };
    const selectTo = (to) => {
      const between = (at, axis) => (at[axis] - corner[axis]) * (at[axis] - to[axis]) <= 0;
      const inside = drawn.filter((i) => between(pixels(i), "x") && between(pixels(i), "y"));
      dropRegion();
      select(inside);
    };

    node.addEventListener("pointerdown", (event) => {
      dragged = false;
      if (select && event.button === 0) corner = within(event);
    });
    node.addEventListener("pointermove", (event) => {
      const to = within(event);
      if (corner && event.buttons && (frame || Math.hypot(to.x - corner.x, to.y - corner.y) > 8)) {
        node.setPointerCapture(event.pointerId);
        stretchTo(to);
      } else if (event.pointerType !== "touch") showNearest(event);
    });
    node.addEventListener("pointerup", (event) => {
      dragged = Boolean(corner && frame);
      if (dragged) selectTo(within(event));
      else dropRegion();
    });
    node.addEventListener("pointercancel", dropRegion);
    node.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && tip.hide());
    node.addEventListener("blur", () => node.contains(tip.cursor ?? null) && tip.hide());
    node.addEventListener("click", (event) => {
      if (dragged) return;
      showNearest(event);
      if (current >= 0) pick?.(drawn[current]);
    });
    node.addEventListener("keydown", (event) => {
      const page = Math.ceil(drawn.length / 20);
      const steps = {
        ArrowRight: 1,
        ArrowLeft: -1,
        ArrowDown: stride,
        ArrowUp: -stride,
        PageDown: page,
        PageUp: -page,
      };
      const step = { ...steps, Home: -Infinity, End: Infinity }[event.key];
      if (step && drawn.length) {
        show(clamp(current + step, 0, drawn.length - 1));
        if (corner) stretchTo(pixels(drawn[current]));
      } else if (event.key === "Enter" && current >= 0) pick?.(drawn[current]);
      else if (event.key === " " && select && current >= 0) {
        if (corner) selectTo(pixels(drawn[current]));
        else stretchTo((corner = pixels(drawn[current])));
      } else if (event.key === "Escape") dropRegion();
      else return;
      event.preventDefault();
    });
    node.setAttribute("tabindex", 0);
    node.setAttribute("aria-describedby", "keys");
  }
}

/** The most names that are written upright under a plot: each needs a line's height. */
const namesThatFit = (width) => (width - 70) / 11.5;

/** The height that names take, upright under a plot of this width; 0 if they are too many to write. */
const heightOf = (names, width) =>
  names.length > namesThatFit(width) ? 0 : 8 + Math.max(...names.map((name) => textWidth(name, 10.5)));

function namesBelow(plot, names, y) {
  names.forEach((name, at) =>
    plot.text(name, -y, plot.x(at) + 3.5, "end", "small").setAttribute("transform", "rotate(-90)"),
  );
}

/** A plot with a named place along x for each of some things. The names lie flat if they fit. */
function namedPlot({ names, xLabel, width, height }, y) {
  const upright = heightOf(names, width);
  const flat = upright > 0 && 1.1 * upright * names.length < width - 70;
  const ticks = flat ? range(names.length) : [];
  const x = { domain: [-0.6, names.length - 0.4], label: xLabel, ticks, format: (at) => names[at] };
  const plot = new Plot({ width, height, x, y, below: flat ? 0 : upright });
  if (upright && !flat) namesBelow(plot, names, plot.bottom + 5);
  return plot;
}
