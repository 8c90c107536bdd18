// The page's data, and small helpers. Users' text enters the page through `append` only, never as markup.

/** Arrays of numbers come as {f32: base64}. */
function unpack(_, value) {
  if (value?.f32 === undefined) return value;
  const text = atob(value.f32);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Float32Array(bytes.buffer);
}

const byId = (id) => document.getElementById(id);
const DATA = JSON.parse(byId("data").textContent, unpack);
const PALETTE = DATA.palette;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) if (value != null) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function button(attributes, children, act) {
  const node = html("button", { type: "button", ...attributes }, ...children);
  node.addEventListener("click", act);
  return node;
}

/** A labelled menu of [value, text] pairs. */
function chooser(label, options, chosen, choose) {
  const select = html("select", { "aria-label": label }, ...options.map(([, text]) => html("option", {}, text)));
  select.selectedIndex = options.findIndex(([value]) => value === chosen);
  select.addEventListener("change", () => choose(options[select.selectedIndex][0]));
  return html("label", {}, label, select);
}

const range = (n) => Array.from({ length: n }, (_, i) => i);
const sum = (values) => values.reduce((a, b) => a + b, 0);
const mean = (values) => sum(values) / values.length;
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
/** Spreads 0, 1, 2, ... evenly over [0, 1), in no visible order. */
const scattered = (i) => (i * 0.618034) % 1;

const shorten = (text, limit) =>
  text.length <= limit ? text : `${text.slice(0, limit / 2 - 1)}…${text.slice(-limit / 2)}`;
const plain = (value, digits = 6) =>
  value.toLocaleString("en-US", { maximumSignificantDigits: digits }).replace("-", "−");
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const counted = (n, noun) => `${plain(n)} ${noun}${n === 1 ? "" : "s"}`;

/** Text that may break after a name's punctuation, as report/formats.py's `breakable`. */
const breakable = (text) =>
  text.length <= 24 ? [text] : text.split(/(?<=[_./|:])(?=\D)/).flatMap((part) => [part, html("wbr")]);

/** The range of the finite values, widened at both ends by a share of itself. */
function extent(values, margin = 0.06) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (!Number.isFinite(value)) continue;
    low = Math.min(low, value);
    high = Math.max(high, value);
  }
  if (low > high) return [0, 1];
  const pad = high > low ? margin * (high - low) : 1;
  return [low - pad, high + pad];
}

/** The note that names what is pointed at, tapped or stepped to. It stays until something else is. */
const tip = {
  node: document.querySelector("main").appendChild(html("div", { id: "tip", "aria-live": "polite" })),
  show(x, y, [title, ...lines], cursor) {
    this.hide();
    this.cursor = cursor;
    this.node.replaceChildren(html("b", {}, title), ...lines.map((line) => html("div", {}, line)));
    this.node.style.left = "0";
    const { offsetWidth: width, offsetHeight: height } = this.node;
    const top = y + 16 + height < innerHeight ? y + 16 : y - 16 - height;
    this.node.style.left = `${scrollX + clamp(x + 14, 4, document.documentElement.clientWidth - width - 4)}px`;
    this.node.style.top = `${scrollY + top}px`;
  },
  hide() {
    this.cursor?.remove();
    this.node.replaceChildren();
  },
};
addEventListener("pointerdown", () => tip.hide(), { capture: true });
addEventListener("keydown", (event) => event.key === "Escape" && tip.hide());
// A finger cannot hover, so a tap shows a cell's hint.
addEventListener("click", ({ target, clientX, clientY }) => {
  const cell = target.closest("td[title], th[title]");
  if (cell) tip.show(clientX, clientY, [cell.title]);
});

/** Say of each table that is wider than its place that it scrolls, and let the keyboard scroll it. */
function markScrolling() {
  const boxes = [...document.querySelectorAll(".scroll")];
  const overflows = boxes.map((box) => box.scrollWidth > box.clientWidth + 1);
  boxes.forEach((box, i) => {
    box.previousElementSibling.hidden = !overflows[i];
    if (overflows[i]) box.tabIndex = 0;
    else box.removeAttribute("tabindex");
  });
}
addEventListener("toggle", markScrolling, { capture: true });
