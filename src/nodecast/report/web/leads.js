// A backtest's error by steps ahead, with a line for each model.

const MODEL_COLOURS = ["var(--accent)", "#d9822b", "#2da44e", "#a475f9", "#cf3f7f", "#1b9aaa", "#9a6700"];
const NAIVE = "last-value";
const NAIVE_COLOUR = "#8b949e";
const LEADS_HEIGHT = 200;

function drawLeads(backtest, {variable}) {
  const figure = byId("leads");
  const scores = backtest.leads.filter(score => score.variable === variable);
  if (!scores.length) return refill(figure);
  const leads = [...new Set(scores.map(score => score.lead))].sort((one, other) => one - other);
  const models = [...new Set([backtest.model, ...scores.map(score => score.model)])];
  const errors = models.map(model => new Map(scores.filter(s => s.model === model).map(s => [s.lead, s.error])));
  const colours = models.map((model, index) =>
    model === NAIVE ? NAIVE_COLOUR : MODEL_COLOURS[index % MODEL_COLOURS.length],
  );
  const rows = rowsFrom(0, leads.length);
  const title = `${backtest.metric.toUpperCase()} by steps ahead${byId("variable").length > 1 ? `: ${variable}` : ""}`;
  const marks = (x, y) =>
    errors
      .map((error, index) => {
        const points = rows.filter(row => error.has(leads[row])).map(row => [x(row), y(error.get(leads[row]))]);
        return svg(
          "g",
          {style: `color:${colours[index]}`},
          svg("path", {class: "line", d: pathThrough(points)}),
          points.map(([cx, cy]) => svg("circle", {class: "dot", cx, cy, r: 2.5})),
        );
      })
      .reverse();
  refill(
    figure,
    html("h3", {}, title),
    keys(models.map((model, index) => [model, lineKey("", colours[index])])),
    plot({
      width: figure.clientWidth,
      height: LEADS_HEIGHT,
      clock: {steps: leads, labels: leads.map(String), unit: "step"},
      rows,
      anchor: 0,
      values: [0, ...scores.map(score => score.error)],
      marks,
      readout: row => models.map((model, index) => [model, number(errors[index].get(leads[row]))]),
      description: title,
    }),
  );
}
