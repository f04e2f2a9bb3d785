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
  makeCharts(data, !byId("run").parentElement.hidden),
  makeNodeList(data),
  byId("map") && makeNetwork(data.network),
  data.backtest && (choice => drawLeads(data.backtest, choice)),
].filter(Boolean);

let shownChoice, shownWidth;
function showChoice(choice) {
  [shownChoice, shownWidth] = [choice, document.body.clientWidth];
  for (const view of views) view(choice);
}

followChoice(names, largestFirst(data.series.filter(series => series.variable === names.variable[0]))[0], showChoice);
new ResizeObserver(() => document.body.clientWidth !== shownWidth && requestAnimationFrame(() => showChoice(shownChoice)))
  .observe(document.body);
