// The network around the chosen node: a map, its sources and targets, and the list of all links.

const MAP_SHAPE = 0.9, MAP_PER_NODE = 30, LOWEST_MAP = 240; // its most height over its width; and pixels
const MAP_MARGIN = {x: 44, y: 24};
const NODE_RADIUS = 4.5, ARROW = 7, BEND = 0.12; // a bend keeps a link apart from its reverse
const LONGEST_LABEL = 16; // letters
const MOST_AROUND = 12; // sources, and as many targets, where the whole network is too large to draw

const signStyle = link => link.weight > 0 ? "up" : "down";
const strongestFirst = links => links.toSorted((one, other) => Math.abs(other.weight) - Math.abs(one.weight));
const shortened = name => [...name].length > LONGEST_LABEL ? `${[...name].slice(0, LONGEST_LABEL - 1).join("")}…` : name;

function linkColumns(network, ends) {
  const titles = {source: "Source", target: "Target"};
  const end = name => ({title: titles[name], style: "text name", value: link => link[name], cell: link => nodeLink({node: link[name]})});
  return [
    ...ends.map(end),
    {title: "Weight", value: link => Math.abs(link.weight), cell: link => html("span", {class: signStyle(link)}, signed(link.weight))},
    !network.latent && {title: "Stability", value: link => link.stability, cell: link => percent(link.stability)},
    network.given && ends.length > 1 && {title: "In your graph", style: "text", value: link => link.given, cell: link => link.given},
  ].filter(Boolean);
}

/** Returns the function that shows a choice. */
function makeNetwork(network) {
  const columns = linkColumns(network, ["source", "target"]);
  makeTable(byId("link-list"), {columns, words: link => [link.source, link.target], things: "links"}).show(network.links);
  return ({node}) => {
    const inward = strongestFirst(network.links.filter(link => link.target === node));
    const outward = strongestFirst(network.links.filter(link => link.source === node));
    refill(byId("neighbours"), network.totals.includes(node)
      ? html("p", {}, `${node} is a sum of other nodes, so it has no links of its own.`)
      : [neighbourList(network, `Sources of ${node}`, inward, "source"), neighbourList(network, `Targets of ${node}`, outward, "target")]);
    const whole = network.places.length > 0, [sources, targets] = [inward, outward].map(links => links.slice(0, MOST_AROUND));
    if (whole) drawMap(network, node, network.places, network.links, inward.length + outward.length ? `${node} in the network` : "The whole network");
    else drawMap(network, node, placesAround(node, sources, targets), [...sources, ...targets], `The strongest links of ${node}`);
  };
}

function neighbourList(network, heading, links, end) {
  const holder = html("div", {id: `${end}s`});
  if (links.length) makeTable(holder, {columns: linkColumns(network, [end])}).show(links);
  else refill(holder, html("p", {class: "quiet"}, network.found ? "None was found." : "None."));
  return html("div", {}, html("h3", {}, heading), holder);
}

/** Sources on the left and targets on the right. A node that is both stands on the left. */
function placesAround(node, inward, outward) {
  const sources = inward.map(link => link.source);
  const targets = outward.map(link => link.target).filter(name => !sources.includes(name));
  const side = (names, x) => names.map((name, index) => [name, x, (2 * index + 1) / names.length - 1]);
  return [[node, 0, 0], ...side(sources, -1), ...side(targets, 1)];
}

function drawMap(network, chosen, places, links, title) {
  const figure = byId("map"), width = figure.clientWidth;
  const height = Math.max(Math.min(MAP_SHAPE * width, MAP_PER_NODE * places.length), LOWEST_MAP);
  const span = axis => network.places.length ? extent(places.map(place => place[axis])) : [-1, 1];
  const x = scale(span(1), [MAP_MARGIN.x, width - MAP_MARGIN.x]), y = scale(span(2), [MAP_MARGIN.y, height - MAP_MARGIN.y]);
  const points = new Map(places.map(([name, across, down]) => [name, [x(across), y(down)]]));
  const isOwn = link => link.source === chosen || link.target === chosen;
  const own = strongestFirst(links.filter(isOwn)), near = new Set(own.flatMap(link => [link.source, link.target]));
  const strongest = extent(links.map(link => Math.abs(link.weight)))[1];
  const draw = link => arrow(points.get(link.source), points.get(link.target), Math.abs(link.weight) / strongest,
    `${signStyle(link)} ${isOwn(link) ? "own" : own.length ? "far" : ""} ${network.found || network.latent ? "" : "guess"}`);
  const names = [...new Set([chosen, ...near, ...points.keys()])].filter(name => points.has(name));
  const labels = labelPlaces(names, points, width);
  const dot = name => svg("a", {href: addressOf({node: name}), class: name === chosen ? "centre" : near.has(name) ? "near" : null},
    svg("title", {}, name),
    svg("circle", {cx: points.get(name)[0], cy: points.get(name)[1], r: NODE_RADIUS}),
    labels.has(name) && svg("text", {...labels.get(name), "text-anchor": "middle"}, shortened(name)));
  refill(figure, html("h3", {}, title),
    keys([["raises its target", lineKey("up")], ["lowers its target", lineKey("down")]]),
    svg("svg", {viewBox: `0 0 ${width} ${height}`, width, role: "group", "aria-label": title},
      links.filter(link => !isOwn(link)).map(draw), own.map(draw), names.toReversed().map(dot)));
}

function arrow([x1, y1], [x2, y2], strength, style) {
  const bend = [(x1 + x2) / 2 + BEND * (y2 - y1), (y1 + y2) / 2 - BEND * (x2 - x1)];
  const angle = Math.atan2(y2 - bend[1], x2 - bend[0]);
  const short = distance => [x2 - distance * Math.cos(angle), y2 - distance * Math.sin(angle)];
  const placed = `translate(${short(NODE_RADIUS + 2)}) rotate(${angle * 180 / Math.PI})`;
  return svg("g", {class: style},
    svg("path", {class: "link", d: `M${x1},${y1}Q${bend} ${short(NODE_RADIUS + ARROW)}`, "stroke-width": 1 + 2.5 * strength}),
    svg("path", {class: "dot", d: `M0,0L${-ARROW - 2},4V-4Z`, transform: placed}));
}

/** Above its node or below it, for each name in turn that finds room. */
function labelPlaces(names, points, width) {
  const labels = new Map(), taken = [];
  for (const name of names) {
    const [across, down] = points.get(name), half = textWidth(shortened(name)) / 2;
    const x = Math.max(half, Math.min(across, width - half));
    const free = y => taken.every(other => Math.abs(other.x - x) > other.half + half || Math.abs(other.y - y) > LINE_HEIGHT);
    const y = [down - 2 * NODE_RADIUS, down + NODE_RADIUS + LINE_HEIGHT].find(free);
    if (y === undefined) continue;
    taken.push({x, y, half});
    labels.set(name, {x, y});
  }
  return labels;
}
