// The list of all nodes.

function nodeColumns(data) {
  const value = name => row => row[name];
  const shown = name => row => valueOf(row)(row[name]);
  const way = row => ({1: "up", "-1": "down"})[row.direction] ?? "quiet";
  const column = (title, name, cell, style) => ({title, value: value(name), cell, style});
  const tag = row => (row.total || row.changed) && html("small", {}, row.total ? " total" : " changed");
  const node = column("Node", "node", row => [nodeLink({node: row.node}, true), tag(row)], "text name");
  const spark = {title: "", cell: row => sparkline(data.forecast.clocks[row.run], data.forecast.curves[row.id])};
  const change = column("Change", "change", row => html("span", {class: way(row)}, signed(row.change, row.whole)));
  const share = column("%", "share", row => html("span", {class: way(row)}, signedPercent(row.share)), "minor");
  if (data.backtest) {
    const score = (title, name, text) => {
      const value = row => data.backtest.scores[row.id][name];
      return {title, value, cell: row => text(value(row))};
    };
    return [
      node,
      spark,
      score("Error against the last value", "ratio", times),
      score("In the 95% interval", "cover95", percent),
      ...(data.kind === "history" ? [] : [{...change, title: "Change ahead", style: "minor"}]),
    ];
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
    if (!sameRows)
      list.show(largestFirst(data.series.filter(row => row.run === choice.run && row.variable === choice.variable)));
    list.follow();
  };
}

const largestFirst = rows => rows.toSorted((one, other) => Math.abs(other.change ?? 0) - Math.abs(one.change ?? 0));
