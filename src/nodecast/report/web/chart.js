// A chart's frame: its axes, and the readout that follows a pointer, a finger or the arrow keys.

const LETTER_WIDTH = 7;
const LINE_HEIGHT = 14; // pixels, of the axes' text
const TICK_SPACING = 55;
const LABEL_GAP = 24;
const LEAST_LABEL_GAP = 6;
const READOUT_GAP = 12;
const HEADROOM = 0.04; // of the values' range
const NEARLY_ZERO = 0.2; // of the highest value; an axis that would start so near to zero starts there

const scale =
  ([from, to], [start, end]) =>
  value =>
    start + ((end - start) * (value - from)) / (to - from || 1);
const textWidth = text => LETTER_WIDTH * text.length;

function roundTicks(low, high, count) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find(factor => factor * power >= rough * 0.8);
  const first = Math.ceil(low / step);
  return Array.from({length: Math.floor(high / step) - first + 1}, (_, index) => (first + index) * step);
}

function paddedExtent(values) {
  const [low, high] = extent(values);
  const flat = high - low <= Math.abs(high) * 10 ** -MOST_DIGITS;
  const margin = flat ? Math.abs(high) / 10 || 1 : HEADROOM * (high - low);
  return [low >= 0 && low <= NEARLY_ZERO * high ? 0 : low - margin, high + margin];
}

/** The `step` and `lines` of each label that has room. Dates are the data's own: the `anchor` row's, the last, and others. */
function timeTicks(clock, rows, anchor, across, width) {
  const [first, last] = [rows[0], rows.at(-1)].map(row => clock.steps[row]);
  const tick = (step, label) => {
    const lines = label.split(" ");
    const half = Math.max(...lines.map(textWidth)) / 2;
    return {step, lines, half, middle: Math.max(half, Math.min(across(step), width - half))};
  };
  const ofRow = row => tick(clock.steps[row], clock.labels[row]);
  if (!clock.dated && rows.length > 1) {
    const count = Math.min(Math.max(width / (2 * ofRow(anchor).half + TICK_SPACING), 1), rows.length - 1);
    return roundTicks(first, last, count).map(step => tick(step, exact(step).replaceAll(",", "")));
  }
  const kept = [];
  const outwards = rows.toSorted((one, other) => Math.abs(one - anchor) - Math.abs(other - anchor));
  for (const [some, gap] of [
    [[anchor, rows.at(-1)], LEAST_LABEL_GAP],
    [outwards, LABEL_GAP],
  ]) {
    for (const next of some.map(ofRow)) {
      if (kept.every(other => Math.abs(next.middle - other.middle) >= next.half + other.half + gap)) kept.push(next);
    }
  }
  return kept;
}

/** A path through [x, y] points, which breaks at each null. */
function pathThrough(points) {
  const step = (point, index) => (point ? `${points[index - 1] ? "L" : "M"}${point.map(z => z.toFixed(1))}` : "");
  return points.map(step).join("");
}

/**
 * Draws the given `rows` of a clock (its `steps` and `labels`, `dated` or in a `unit`), with room for all the `values`.
 * `marks(x, y)` draws within it, from a row's and a value's place. `readout(row)` gives [name, text] pairs.
 */
function plot({width, height, clock, rows, anchor, values, marks, readout, description}) {
  const range = paddedExtent(values);
  const top = 6;
  const bottom = height - 8 - LINE_HEIGHT * clock.labels[anchor].split(" ").length;
  const ticks = roundTicks(...range, Math.max((bottom - top) / TICK_SPACING, 3));
  const left = extent(ticks.map(tick => textWidth(exact(tick))))[1] + 8;
  const right = width - 6;
  const across = scale([clock.steps[rows[0]], clock.steps[rows.at(-1)]], [left + 4, right]);
  const x = row => across(clock.steps[row]);
  const y = scale(range, [bottom, top]);

  const valueAxis = ticks.map(tick => [
    svg("line", {class: tick === 0 ? "zero" : "grid", x1: left, x2: right, y1: y(tick), y2: y(tick)}),
    svg("text", {x: left - 6, y: y(tick) + 4, "text-anchor": "end"}, exact(tick)),
  ]);
  const timeAxis = timeTicks(clock, rows, anchor, across, width).map(({step, lines, middle}) => [
    svg("line", {class: "zero", x1: across(step), x2: across(step), y1: bottom, y2: bottom + 4}),
    lines.map((line, index) =>
      svg("text", {x: middle, y: bottom + 3 + LINE_HEIGHT * (index + 1), "text-anchor": "middle"}, line),
    ),
  ]);
  const cursor = svg("line", {class: "cursor", y1: top, y2: bottom, visibility: "hidden"});
  const picture = svg(
    "svg",
    {viewBox: `0 0 ${width} ${height}`, width, role: "img", "aria-label": description},
    valueAxis,
    timeAxis,
    marks(x, y, [top, bottom]),
    cursor,
  );
  const heading = row => `${clock.dated ? "" : `${clock.unit} `}${clock.labels[row]}`;
  return withReadout(picture, cursor, {width, rows, anchor, x, heading, readout});
}

function withReadout(picture, cursor, {width, rows, anchor, x, heading, readout}) {
  const box = html("div", {class: "readout", role: "status", hidden: ""});
  let shown = anchor;

  function show(row) {
    shown = row;
    const entries = readout(row).filter(Boolean);
    refill(
      box,
      html("strong", {}, heading(row)),
      entries.length ? null : "no value",
      entries.map(([name, text]) => [html("span", {class: "quiet"}, name), html("span", {class: "value"}, text)]),
    );
    box.hidden = false;
    const beside = x(row) > width / 2 ? x(row) - box.offsetWidth - READOUT_GAP : x(row) + READOUT_GAP;
    box.style.left = `${Math.max(0, Math.min(beside, width - box.offsetWidth))}px`;
    filled(cursor, {x1: x(row), x2: x(row), visibility: "visible"}, []);
  }

  function hide() {
    box.hidden = true;
    cursor.setAttribute("visibility", "hidden");
  }

  function point({clientX}) {
    const distance = row => Math.abs(x(row) - (clientX - picture.getBoundingClientRect().left));
    show(rows.reduce((best, row) => (distance(row) < distance(best) ? row : best)));
  }

  function keydown(event) {
    const step = {ArrowLeft: -1, ArrowRight: 1}[event.key];
    if (step) show(rows[rows.indexOf(shown) + step] ?? shown);
  }

  // A finger leaves as soon as it is lifted, and its readout should stay.
  const pointerleave = ({pointerType}) => pointerType === "mouse" && hide();
  const events = {pointerdown: point, pointermove: point, pointerleave, pointercancel: hide, blur: hide, keydown};
  return html("div", {class: "plot", tabindex: 0, ...events}, picture, box);
}
