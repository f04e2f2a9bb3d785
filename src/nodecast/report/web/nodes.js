// The list of all nodes, and the charts and numbers of the chosen one.

const CHART_SHAPE = 0.68, LOWEST_CHART = 260; // its height over its width; and pixels
const SECOND_CHART = 0.55; // of that height, where there are two
const LATEST_CUTOFFS = 4, NARROW_CHART = 500; // under so many pixels, a backtest's chart starts with those alone

function nodeColumns(data) {
  const value = name => row => row[name], shown = name => row => valueOf(row)(row[name]);
  const way = row => ({1: "up", "-1": "down"})[row.direction] ?? "quiet";
  const column = (title, name, cell, style) => ({title, value: value(name), cell, style});
  const tag = row => (row.total || row.changed) && html("small", {}, row.total ? " total" : " changed");
  const node = column("Node", "node", row => [nodeLink({node: row.node}, true), tag(row)], "text name");
  const spark = {title: "", cell: row => sparkline(data.forecast.clocks[row.run], data.forecast.curves[row.id])};
  const change = column("Change", "change", row => html("span", {class: way(row)}, signed(row.change, row.whole)));
  const share = column("%", "share", row => html("span", {class: way(row)}, signedPercent(row.share)), "minor");
  if (data.backtest) {
    return [node, spark,
      column("Error against the last value", "ratio", row => times(row.ratio)),
      column("In the 95% interval", "cover95", row => percent(row.cover95)),
      ...(data.kind === "history" ? [] : [{...change, title: "Change ahead", style: "minor"}])];
  }
  if (data.kind === "history") return [node, spark, column("Latest", "latest", shown("latest"))];
  const after = column(data.kind === "what-if" ? "Scenario" : "Forecast", "after", shown("after"));
  return [node, spark, after, change, share];
}

/** Returns the function that shows a choice. */
function makeNodeList(data) {
  let chosen = {};
  const list = makeTable(byId("node-list"), {
    columns: nodeColumns(data),
    words: row => [row.node],
    things: "nodes",
    isCurrent: row => row.node === chosen.node,
  });
  byId("node-list").addEventListener("click", ({target}) => {
    if (!target.closest("a")) target.closest("tbody tr")?.querySelector("a").click();
  });
  return choice => {
    const sameRows = choice.run === chosen.run && choice.variable === chosen.variable;
    chosen = choice;
    if (sameRows) list.mark();
    else list.show(largestFirst(data.series.filter(row => row.run === choice.run && row.variable === choice.variable)));
  };
}

const largestFirst = rows => rows.toSorted((one, other) => Math.abs(other.change ?? 0) - Math.abs(one.change ?? 0));

/** Returns the function that shows a choice. */
function makeCharts(data, severalRuns) {
  return choice => {
    const series = data.series.find(row => FIELDS.every(field => row[field] === choice[field]));
    const title = `${choice.node}: ${new Map(data.quantities).get(choice.variable)}${severalRuns ? `, run ${choice.run}` : ""}`;
    for (const part of byId("charts").querySelectorAll("figure, #numbers")) part.hidden = !series && part.id !== "chart";
    if (!series) {
      return refill(byId("chart"), html("h2", {}, title), html("p", {class: "note"}, "The page does not hold this series."));
    }
    const clock = data.forecast.clocks[series.run], at = reader(clock, data.forecast.curves[series.id]);
    const full = Math.max(CHART_SHAPE * byId("charts").clientWidth, LOWEST_CHART), text = valueOf(series);
    const height = data.backtest || data.kind === "what-if" ? Math.max(SECOND_CHART * full, LOWEST_CHART) : full;
    const names = {observed: "observed", forecast: data.kind === "what-if" ? "scenario" : "forecast"};
    drawFans(byId("chart"), {title, spans: spansOf(clock), height, clock, at, names, text});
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
  const names = {forecast: "scenario less baseline"}, text = value => signed(value, series.whole);
  drawFans(byId("difference"), {title: `The effect on ${title}`, spans: [["Ahead", origin]], height, clock, at, names, text});
}

function drawPastForecasts(backtest, series, title, height) {
  const figure = byId("past-forecasts"), clock = backtest.clocks[series.run];
  figure.hidden = !clock;
  if (!clock) return;
  const names = {observed: "what happened", forecast: `${backtest.model}, from each cutoff`};
  const latest = clock.origins.length > LATEST_CUTOFFS ? [["Latest", clock.origins.at(-LATEST_CUTOFFS)]] : [];
  const spans = figure.clientWidth < NARROW_CHART ? [...latest, ["All", 0]] : [["All", 0], ...latest];
  const at = reader(clock, backtest.curves[series.id]);
  drawFans(figure, {title: `Backtest of ${title}`, spans, height, clock, at, names, text: valueOf(series)});
}

function numbersTable(clock, at, name, series) {
  const text = valueOf(series), rows = rowsFrom(clock.origins[0] + 1, clock.steps.length);
  const has = curve => rows.some(row => known(at(curve, row)));
  const columns = [
    [name[0].toUpperCase() + name.slice(1), row => text(at("forecast", row))],
    ...[80, 95].map(level => [`${level}% interval`, row => interval(at, row, level, text)]),
    has("baseline") && ["Baseline", row => text(at("baseline", row))],
    has("difference") && ["Difference", row => signed(at("difference", row), series.whole)],
    has("truth") && ["What happened", row => text(at("truth", row))],
  ].filter(Boolean);
  const line = row => html("tr", {}, html("td", {}, clock.labels[row]), columns.map(([, cell]) => html("td", {}, cell(row))));
  return html("table", {},
    html("thead", {}, html("tr", {}, html("th", {}, "Time"), columns.map(([title]) => html("th", {}, title)))),
    html("tbody", {}, rows.map(line)));
}
