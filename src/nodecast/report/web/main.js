// Putting the page together. The scripts before this one are joined with it into one module.

const data = JSON.parse(byId("data").textContent);
const everyName = field => [...new Set(data.series.map(series => series[field]))];
const linked = data.network?.links.flatMap(link => [link.source, link.target]) ?? [];
const names = {
  node: [...new Set([...everyName("node"), ...linked])].sort(collator.compare),
  variable: everyName("variable"),
  run: everyName("run"),
};

byId("explorer").classList.add("ready");
const views = [
  makeCharts(data),
  makeNodeList(data),
  byId("map") && makeNetwork(data.network),
  data.equations.length && makeEquations(data.equations),
  data.backtest && (choice => drawLeads(data.backtest, choice)),
].filter(Boolean);

let shownChoice, shownWidth;
function showChoice(choice) {
  [shownChoice, shownWidth] = [choice, document.body.clientWidth];
  for (const view of views) view(choice);
}

if (data.anomalies.length) makeAnomalyList(data, () => showChoice(shownChoice));
// That a what-if moves the node that it changes is no news, so the page opens at another, if any other moves.
const ranked = largestFirst(data.series.filter(series => series.variable === names.variable[0]));
followChoice(names, ranked.find(series => !series.changed && series.change) ?? ranked[0], showChoice);
// Charts are drawn at the width that they have, so a new width needs new ones.
new ResizeObserver(() => {
  if (document.body.clientWidth !== shownWidth) requestAnimationFrame(() => showChoice(shownChoice));
}).observe(document.body);
