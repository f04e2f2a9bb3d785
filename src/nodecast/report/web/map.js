// The picture of the network, in which the chosen node's links stand out.

const MAP_SHAPE = 0.9; // its height over its width, at the most
const MAP_PER_NODE = 30; // pixels, as are the next four
const LOWEST_MAP = 240;
const MAP_MARGIN = {x: 44, y: 24};
const NODE_RADIUS = 4.5;
const ARROW = 7;
const BEND = 0.12; // a bend keeps a link apart from its reverse
const LONGEST_LABEL = 16; // letters
const MOST_AROUND = 12; // sources, and as many targets, where the whole network is too large to draw

const shortened = name =>
  [...name].length > LONGEST_LABEL ? `${[...name].slice(0, LONGEST_LABEL - 1).join("")}…` : name;

/** `inward` and `outward` are the node's links, the strongest first. */
function showMap(network, node, inward, outward) {
  const [sources, targets] = [inward, outward].map(links => links.slice(0, MOST_AROUND));
  const own = [...sources, ...targets];
  if (network.places.length) {
    const title = own.length ? `${node} in the network` : "The whole network";
    drawMap(network, node, network.places, network.links, title);
  } else if (own.length) {
    drawMap(network, node, placesAround(node, sources, targets), own, `The strongest links of ${node}`);
  } else {
    const advice = "The network is too large to draw whole. Choose a node that has links.";
    refill(byId("map"), html("p", {class: "quiet"}, advice));
  }
}

/** Sources on the left and targets on the right. A node that is both stands on the left. */
function placesAround(node, inward, outward) {
  const sources = inward.map(link => link.source);
  const targets = outward.map(link => link.target).filter(name => !sources.includes(name));
  const side = (names, x) => names.map((name, index) => [name, x, (2 * index + 1) / names.length - 1]);
  return [[node, 0, 0], ...side(sources, -1), ...side(targets, 1)];
}

function drawMap(network, chosen, places, links, title) {
  const figure = byId("map");
  const width = figure.clientWidth;
  const height = Math.max(Math.min(MAP_SHAPE * width, MAP_PER_NODE * places.length), LOWEST_MAP);
  const span = axis => (network.places.length ? extent(places.map(place => place[axis])) : [-1, 1]);
  const x = scale(span(1), [MAP_MARGIN.x, width - MAP_MARGIN.x]);
  const y = scale(span(2), [MAP_MARGIN.y, height - MAP_MARGIN.y]);
  const points = new Map(places.map(([name, across, down]) => [name, [x(across), y(down)]]));
  const isOwn = link => link.source === chosen || link.target === chosen;
  const own = strongestFirst(links.filter(isOwn));
  const near = new Set(own.flatMap(link => [link.source, link.target]));
  const guessed = !network.found && !network.latent;
  const strongest = extent(links.map(link => Math.abs(link.weight)))[1];
  const draw = link => {
    const style = [signStyle(link), isOwn(link) && "own", !isOwn(link) && own.length && "far", guessed && "guess"];
    const strength = Math.abs(link.weight) / strongest;
    return arrow(points.get(link.source), points.get(link.target), strength, style.filter(Boolean).join(" "));
  };
  const names = [...new Set([chosen, ...near, ...points.keys()])].filter(name => points.has(name));
  const labels = labelPlaces(names, points, width);
  const dot = name =>
    svg(
      "a",
      {href: addressOf({node: name}), class: name === chosen ? "centre" : near.has(name) ? "near" : null},
      svg("title", {}, name),
      svg("circle", {cx: points.get(name)[0], cy: points.get(name)[1], r: NODE_RADIUS}),
      labels.has(name) && svg("text", {...labels.get(name), "text-anchor": "middle"}, shortened(name)),
    );
  refill(
    figure,
    html("h3", {}, title),
    keys([
      ["raises its target", lineKey("up")],
      ["lowers its target", lineKey("down")],
    ]),
    svg(
      "svg",
      {viewBox: `0 0 ${width} ${height}`, width, role: "group", "aria-label": title},
      links.filter(link => !isOwn(link)).map(draw),
      own.map(draw),
      names.toReversed().map(dot),
    ),
  );
}

function arrow([x1, y1], [x2, y2], strength, style) {
  const bend = [(x1 + x2) / 2 + BEND * (y2 - y1), (y1 + y2) / 2 - BEND * (x2 - x1)];
  const angle = Math.atan2(y2 - bend[1], x2 - bend[0]);
  const short = distance => [x2 - distance * Math.cos(angle), y2 - distance * Math.sin(angle)];
  const placed = `translate(${short(NODE_RADIUS + 2)}) rotate(${(angle * 180) / Math.PI})`;
  return svg(
    "g",
    {class: style},
    svg("path", {
      class: "link",
      d: `M${x1},${y1}Q${bend} ${short(NODE_RADIUS + ARROW)}`,
      "stroke-width": 1 + 2.5 * strength,
    }),
    svg("path", {class: "dot", d: `M0,0L${-ARROW - 2},4V-4Z`, transform: placed}),
  );
}

/** Above its node or below it, for each name in turn that finds room. */
function labelPlaces(names, points, width) {
  const labels = new Map();
  const taken = [];
  for (const name of names) {
    const [across, down] = points.get(name);
    const half = textWidth(shortened(name)) / 2;
    const x = Math.max(half, Math.min(across, width - half));
    const free = y =>
      taken.every(other => Math.abs(other.x - x) > other.half + half || Math.abs(other.y - y) > LINE_HEIGHT);
    const y = [down - 2 * NODE_RADIUS, down + NODE_RADIUS + LINE_HEIGHT].find(free);
    if (y === undefined) continue;
    taken.push({x, y, half});
    labels.set(name, {x, y});
  }
  return labels;
}
