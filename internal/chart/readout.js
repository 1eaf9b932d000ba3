// Gives any chart's values at one time, by pointer, touch or keyboard. The server has already
// written them out, in data-times and data-values. The readout is kept outside the charts, so a page
// may change those as it likes.

const gapPx = 10; // between the readout and the cursor, or the edge of the page
const pageSteps = 10; // presses of Page Up or Page Down that cross a chart

const cursor = document.body.appendChild(document.createElement("div"));
const readout = document.body.appendChild(document.createElement("div"));
cursor.id = "chart-cursor";
readout.id = "chart-readout";
readout.role = "status";

/** @type {{ chart: Element, index: number } | undefined} */
let shown;
const changes = new MutationObserver(redraw);

/**
 * @param {Element} element
 * @param {"times" | "values"} name
 */
function list(element, name) {
  return element.getAttribute(`data-${name}`)?.split("|") ?? [];
}

/**
 * Finds the plot of whichever drawing suits the screen.
 * @param {Element} chart
 */
function plotOf(chart) {
  const boxes = [...chart.querySelectorAll(".plot")].map((plot) => plot.getBoundingClientRect());
  return boxes.find((box) => box.width > 0);
}

/** @param {Event} event */
function chartOf(event) {
  return event.target instanceof Element ? event.target.closest("[data-times]") : null;
}

/**
 * @param {Element} chart
 * @param {number} index
 */
function rows(chart, index) {
  const time = document.createElement("b");
  time.textContent = list(chart, "times")[index];
  const series = [...chart.querySelectorAll("[data-values]")].map((entry) => {
    const row = document.createElement("div");
    const value = document.createElement("b");
    value.textContent = list(entry, "values")[index] || "none";
    row.append(...entry.cloneNode(true).childNodes, " ", value);
    return row;
  });
  return [time, ...series];
}

/**
 * @param {Element} chart
 * @param {number} wanted the index of a time, which may be past either end
 */
function show(chart, wanted) {
  const plot = plotOf(chart);
  const last = list(chart, "times").length - 1;
  if (!plot || last < 0) return hide();
  const index = Math.max(0, Math.min(Math.round(wanted), last));
  shown = { chart, index };
  changes.observe(chart, { subtree: true, attributes: true });
  readout.replaceChildren(...rows(chart, index));
  readout.className = cursor.className = "shown";

  const x = plot.left + plot.width * (last ? index / last : 0.5);
  const width = readout.offsetWidth;
  const fits = x + width + 2 * gapPx < document.documentElement.clientWidth;
  const left = fits ? x + gapPx : Math.max(gapPx, x - gapPx - width);
  readout.style.left = `${scrollX + left}px`;
  cursor.style.left = `${scrollX + x}px`;
  readout.style.top = cursor.style.top = `${scrollY + plot.top}px`;
  cursor.style.height = `${plot.height}px`;
}

function hide() {
  shown = undefined;
  changes.disconnect();
  readout.className = cursor.className = "";
}

function redraw() {
  if (shown) show(shown.chart, shown.index);
}

/** @param {PointerEvent} event */
function point(event) {
  const chart = chartOf(event);
  const plot = chart && plotOf(chart);
  if (!chart || !plot) return hide();
  show(chart, ((event.clientX - plot.left) / plot.width) * (list(chart, "times").length - 1));
}

/** @param {KeyboardEvent} event */
function press(event) {
  if (event.key === "Escape") return hide();
  const chart = chartOf(event);
  if (!chart || event.altKey || event.ctrlKey || event.metaKey) return;
  const count = list(chart, "times").length;
  const page = Math.ceil(count / pageSteps);
  const moves = { ArrowLeft: -1, ArrowRight: 1, PageUp: -page, PageDown: page };
  const move = { ...moves, Home: -count, End: count }[event.key];
  if (move === undefined) return;
  event.preventDefault();
  show(chart, (shown?.chart === chart ? shown.index : count - 1) + move);
}

// A finger leaves as soon as it lifts, so its readout stays until the next touch.
addEventListener("pointerdown", point);
addEventListener("pointermove", point);
addEventListener("pointercancel", hide);
addEventListener("keydown", press);
addEventListener("resize", redraw);
addEventListener("focusin", (event) => {
  const chart = chartOf(event);
  if (chart && chart !== shown?.chart) show(chart, Infinity);
});
addEventListener("focusout", (event) => {
  if (chartOf(event) === shown?.chart) hide();
});
