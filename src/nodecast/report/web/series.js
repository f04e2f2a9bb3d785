// The charts and the numbers of the chosen series.

const CHART_SHAPE = 0.68; // its height over its width
const LOWEST_CHART = 260; // pixels
const SECOND_CHART = 0.55; // of that height, where there are two
const LATEST_CUTOFFS = 4;
const NARROW_CHART = 500; // under so many pixels, a backtest's chart starts with the latest cutoffs alone

/** Returns the function that shows a choice. */
function makeCharts(data) {
  return choice => {
    const series = data.series.find(row => sameSeries(row, choice));
    const quantity = new Map(data.quantities).get(choice.variable);
    const title = `${choice.node}: ${quantity}${data.severalRuns ? `, run ${choice.run}` : ""}`;
    for (const part of byId("charts").querySelectorAll("figure, #numbers"))
      part.hidden = !series && part.id !== "chart";
    if (!series) {
      return refill(
        byId("chart"),
        html("h2", {}, title),
        html("p", {class: "note"}, "The page does not hold this series."),
      );
    }
    const clock = data.forecast.clocks[series.run];
    const at = reader(clock, data.forecast.curves[series.id]);
    const full = Math.max(CHART_SHAPE * byId("charts").clientWidth, LOWEST_CHART);
    const text = valueOf(series);
    const height = data.backtest || data.kind === "what-if" ? Math.max(SECOND_CHART * full, LOWEST_CHART) : full;
    const names = {observed: "observed", forecast: data.kind === "what-if" ? "scenario" : "forecast"};
    const anomaly = anomalyReader(data.anomalies, series, clock);
    drawFans(byId("chart"), {title, spans: spansOf(clock), height, clock, at, names, text, anomaly});
    if (data.kind === "what-if") drawDifference(series, title, height, clock, at);
    if (data.backtest) drawPastForecasts(data.backtest, series, title, height);
    if (data.kind !== "history") refill(byId("numbers"), numbersTable(clock, at, names.forecast, series));
  };
}

function drawDifference(series, title, height, clock, cells) {
  const origin = clock.origins[0];
  const at = (name, row) => {
    if (name === "observed") return row === origin ? 0 : null;
    return cells(name === "forecast" ? "difference" : `difference-${name}`, row);
  };
  const names = {forecast: "scenario less baseline"};
  const text = value => signed(value, series.whole);
  drawFans(byId("difference"), {
    title: `The effect on ${title}`,
    spans: [["Ahead", origin]],
    height,
    clock,
    at,
    names,
    text,
  });
}

function drawPastForecasts(backtest, series, title, height) {
  const figure = byId("past-forecasts");
  const clock = backtest.clocks[series.run];
  figure.hidden = !clock;
  if (!clock) return;
  const names = {observed: "what happened", forecast: `${backtest.model}, from each cutoff`};
  const latest = clock.origins.length > LATEST_CUTOFFS ? [["Latest", clock.origins.at(-LATEST_CUTOFFS)]] : [];
  const spans = figure.clientWidth < NARROW_CHART ? [...latest, ["All", 0]] : [["All", 0], ...latest];
  const at = reader(clock, backtest.curves[series.id]);
  drawFans(figure, {title: `Backtest of ${title}`, spans, height, clock, at, names, text: valueOf(series)});
}

function numbersTable(clock, at, name, series) {
  const text = valueOf(series);
  const rows = rowsFrom(clock.origins[0] + 1, clock.steps.length);
  const has = curve => rows.some(row => known(at(curve, row)));
  const columns = [
    ["Time", row => clock.labels[row], "date"],
    [name[0].toUpperCase() + name.slice(1), row => text(at("forecast", row))],
    ["80% interval", row => interval(at, row, 80, text)],
    ["95% interval", row => interval(at, row, 95, text), "minor"],
    has("baseline") && ["Baseline", row => text(at("baseline", row))],
    has("difference") && ["Difference", row => signed(at("difference", row), series.whole)],
    has("truth") && ["What happened", row => text(at("truth", row))],
  ].filter(Boolean);
  const line = row => columns.map(([, cell, style]) => html("td", {class: style}, cell(row)));
  const head = columns.map(([title, , style]) => html("th", {class: style}, title));
  const body = rows.map(row => html("tr", {}, line(row)));
  return html("table", {}, html("thead", {}, html("tr", {}, head)), html("tbody", {}, body));
}
