// Charts of one series: its history, and the fans of a forecast, a what-if or a backtest.

const LEVELS = [95, 80];
const FEWEST_ROWS_SHOWN = 8;
const HORIZONS_SHOWN = 2; // of history at first, which leaves the forecast a third of the chart
const LONGER = 4; // times as much history, with each button
const ROOM_FOR_A_DOT = 18; // pixels
const SPARK = {width: 84, height: 24};

const rowsFrom = (first, end) => Array.from({length: Math.max(end - first, 0)}, (_, index) => first + index);

/** A series' curves by the clock's row. Only `observed` starts at the first. */
function reader(clock, curves) {
  return (name, row) => curves[name]?.[name === "observed" ? row : row - clock.origins[0] - 1] ?? null;
}

/** Solid where values follow each other, dotted across blanks, and with a dot on a value that stands alone. */
function observedMarks(at, rows, x, y, dotted) {
  const points = rows.map(row => (known(at("observed", row)) ? [x(row), y(at("observed", row))] : null));
  const dots = points.filter((point, index) => point && (dotted || !(points[index - 1] || points[index + 1])));
  return [
    points.includes(null) && svg("path", {class: "line bridge", d: pathThrough(points.filter(Boolean))}),
    svg("path", {class: "line observed", d: pathThrough(points)}),
    dots.map(([cx, cy]) => svg("circle", {class: "dot observed", cx, cy, r: 2})),
  ];
}

/** A fan for each origin, which opens from the value there. */
function fanMarks(at, origins, last, x, y, levels, dotted) {
  return origins.map((origin, index) => {
    const end = origins[index + 1] ?? last;
    const rows = rowsFrom(origin + 1, end + 1).filter(row => known(at("forecast", row)));
    if (!rows.length) return null;
    const start = known(at("observed", origin)) ? [[x(origin), y(at("observed", origin))]] : [];
    const curve = name => [...start, ...rows.map(row => [x(row), y(at(name, row))])];
    const band = level => pathThrough([...curve(`lo-${level}`), ...curve(`hi-${level}`).reverse()]);
    return [
      levels.map(level => svg("path", {class: `band band-${level}`, d: `${band(level)}Z`})),
      known(at("baseline", rows[0])) && svg("path", {class: "line baseline", d: pathThrough(curve("baseline"))}),
      svg("path", {class: "line forecast", d: pathThrough(curve("forecast"))}),
      dotted && rows.map(row => svg("circle", {class: "dot forecast", cx: x(row), cy: y(at("forecast", row)), r: 3})),
    ];
  });
}

const curveNames = levels => [
  "observed",
  "forecast",
  "baseline",
  "truth",
  ...levels.flatMap(l => [`lo-${l}`, `hi-${l}`]),
];
const valuesIn = (at, rows, levels) => curveNames(levels).flatMap(name => rows.map(row => at(name, row)));
const interval = (at, row, level, text) => `${text(at(`lo-${level}`, row))} to ${text(at(`hi-${level}`, row))}`;

/**
 * `spans` are the [name, first row] of the stretches that the reader can choose; the figure remembers which.
 * `names` says what the `observed` and `forecast` curves are called, if they are to be named at all.
 * `anomaly(row)` gives the kind of anomaly there.
 */
function drawFans(figure, chart) {
  const {title, spans, height, clock, at, names, text, anomaly = () => null} = chart;
  const [span, first] = spans.find(([name]) => name === (figure.dataset.span ?? spans[0][0])) ?? spans.at(-1);
  const rows = rowsFrom(first, clock.steps.length);
  const origins = clock.origins.filter(row => row >= first);
  const values = valuesIn(at, rows, LEVELS);
  const caption = html(
    "figcaption",
    {},
    html("h2", {}, title),
    spanButtons(spans, span, name => {
      figure.dataset.span = name;
      drawFans(figure, chart);
      figure.querySelector("[aria-pressed=true]").focus();
    }),
  );
  if (!values.some(known)) return refill(figure, caption, html("p", {class: "note"}, "There are no values to show."));
  const width = figure.clientWidth;
  const dotted = width / rows.length > ROOM_FOR_A_DOT;
  const has = name => rows.some(row => known(at(name, row)));
  const odd = rows.filter(row => anomaly(row) && known(at("observed", row)));
  const marks = (x, y, [top, bottom]) => [
    has("forecast") && origins.map(row => svg("line", {class: "origin", x1: x(row), x2: x(row), y1: top, y2: bottom})),
    fanMarks(at, origins, rows.at(-1), x, y, LEVELS, dotted),
    observedMarks(at, rows, x, y, dotted),
    odd.map(row => svg("circle", {class: "ring", cx: x(row), cy: y(at("observed", row)), r: 5})),
    rows
      .filter(row => known(at("truth", row)))
      .map(row => svg("circle", {class: "dot truth", cx: x(row), cy: y(at("truth", row)), r: 3})),
  ];
  const labels = {baseline: "baseline", truth: "what happened", ...names};
  const readout = row => [
    ...["observed", "truth", "forecast"].map(
      name => labels[name] && known(at(name, row)) && [labels[name], text(at(name, row))],
    ),
    ...[80, 95].map(level => known(at("forecast", row)) && [`${level}%`, interval(at, row, level, text)]),
    known(at("baseline", row)) && [labels.baseline, text(at("baseline", row))],
    anomaly(row) && ["anomaly", anomaly(row)],
  ];
  const bandKey = level => [`${level}%`, svg("rect", {class: `band band-${level}`, width: 20, height: 10})];
  const legend = keys([
    ...["observed", "forecast", "baseline"].map(name => labels[name] && has(name) && [labels[name], lineKey(name)]),
    ...(has("forecast") ? [80, 95].map(bandKey) : []),
    has("truth") && [labels.truth, dotKey("truth")],
    odd.length > 0 && ["anomaly", dotKey("ring")],
  ]);
  const anchor = has("forecast") ? origins[0] : rows[Math.floor(rows.length / 2)];
  refill(
    figure,
    caption,
    legend,
    plot({width, height, clock, rows, anchor, values, marks, readout, description: title}),
  );
}

function spanButtons(spans, pressed, choose) {
  const button = ([name]) => html("button", {"aria-pressed": name === pressed, click: () => choose(name)}, name);
  return (
    spans.length > 1 && html("div", {class: "spans", role: "group", "aria-label": "How far back"}, spans.map(button))
  );
}

/** The spans of a forecast's history. */
function spansOf(clock) {
  const origin = clock.origins[0];
  const ahead = clock.steps.at(-1) - clock.steps[origin];
  const firstWithin = steps => clock.steps.findIndex(step => step >= clock.steps[origin] - steps);
  const close = Math.max(Math.min(firstWithin(HORIZONS_SHOWN * ahead), origin - FEWEST_ROWS_SHOWN), 0);
  const wider = origin - LONGER * (origin - close);
  return !ahead || !close
    ? [["Recent", 0]]
    : [["Recent", close], ...(wider > 0 ? [["Longer", wider]] : []), ["Longest", 0]];
}

function sparkline(clock, curves) {
  const at = reader(clock, curves);
  const rows = rowsFrom(spansOf(clock)[0][1], clock.steps.length);
  const across = scale([clock.steps[rows[0]], clock.steps.at(-1)], [2, SPARK.width - 2]);
  const x = row => across(clock.steps[row]);
  const y = scale(paddedExtent(valuesIn(at, rows, [80])), [SPARK.height - 1, 1]);
  const past = rows.filter(row => known(at("observed", row))).map(row => [x(row), y(at("observed", row))]);
  return svg(
    "svg",
    {class: "spark", ...SPARK, "aria-hidden": true},
    fanMarks(at, clock.origins, rows.at(-1), x, y, [80], false),
    svg("path", {class: "line observed", d: pathThrough(past)}),
  );
}
