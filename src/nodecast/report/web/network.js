// The network around the chosen node: its sources and targets, and the list of all links.

const signStyle = link => (link.weight > 0 ? "up" : "down");
const strongestFirst = links => links.toSorted((one, other) => Math.abs(other.weight) - Math.abs(one.weight));

function linkColumns(network, ends) {
  const titles = {source: "Source", target: "Target"};
  const end = name => ({
    title: titles[name],
    style: "text name",
    value: link => link[name],
    cell: link => nodeLink({node: link[name]}),
  });
  return [
    ...ends.map(end),
    {
      title: "Weight",
      value: link => Math.abs(link.weight),
      cell: link => html("span", {class: signStyle(link)}, signed(link.weight)),
    },
    !network.latent && {title: "Stability", value: link => link.stability, cell: link => percent(link.stability)},
    network.given &&
      ends.length > 1 && {title: "In your graph", style: "text", value: link => link.given, cell: link => link.given},
  ].filter(Boolean);
}

/** Returns the function that shows a choice. */
function makeNetwork(network) {
  const columns = linkColumns(network, ["source", "target"]);
  const list = makeTable(byId("link-list"), {columns, words: link => [link.source, link.target], things: "links"});
  list.show(network.links);
  return ({node}) => {
    const inward = strongestFirst(network.links.filter(link => link.target === node));
    const outward = strongestFirst(network.links.filter(link => link.source === node));
    refill(
      byId("neighbours"),
      network.totals.includes(node)
        ? html("p", {}, `${node} is a sum of other nodes, so it has no links of its own.`)
        : [
            neighbourList(network, `Sources of ${node}`, inward, "source"),
            neighbourList(network, `Targets of ${node}`, outward, "target"),
          ],
    );
    showMap(network, node, inward, outward);
  };
}

function neighbourList(network, heading, links, end) {
  const holder = html("div", {id: `${end}s`});
  if (links.length) makeTable(holder, {columns: linkColumns(network, [end])}).show(links);
  else refill(holder, html("p", {class: "quiet"}, network.found ? "None was found." : "None."));
  return html("div", {}, html("h3", {}, heading), holder);
}
