// The list of anomalies. A click on one shows it in its node's chart.

function makeAnomalyList(data, redraw) {
  const show = anomaly => {
    const clock = data.forecast.clocks[anomaly.run];
    const spans = spansOf(clock);
    byId("chart").dataset.span = (spans.find(([, row]) => clock.steps[row] <= anomaly.first) ?? spans.at(-1))[0];
    redraw();
  };
  const text = (title, name) => ({title, style: "text", value: row => row[name], cell: row => row[name]});
  const columns = [
    {
      ...text("Node", "node"),
      style: "text name",
      cell: row => html("span", {click: () => show(row)}, nodeLink(row, true)),
    },
    data.quantities.length > 1 && {...text("Variable", "variable"), style: "text name"},
    data.severalRuns && {...text("Run", "run"), style: "text name"},
    {title: "From", style: "date", value: row => row.first, cell: row => row.start},
    {...text("Kind", "kind"), cell: row => (row.count > 1 ? `${row.kind}, ${exact(row.count)} rows` : row.kind)},
    {title: "Value", cell: row => valueOf(row)(row.value)},
    {title: "Expected", cell: row => valueOf(row)(row.expected)},
  ].filter(Boolean);
  makeTable(byId("anomaly-list"), {columns, words: row => [row.node, row.kind], things: "anomalies"}).show(
    data.anomalies,
  );
}

/** Returns the function that gives the kind of anomaly in a row of the clock, if there is one. */
function anomalyReader(anomalies, series, clock) {
  const own = anomalies.filter(anomaly => sameSeries(anomaly, series));
  return row => own.find(({first, last}) => first <= clock.steps[row] && clock.steps[row] <= last)?.kind;
}
