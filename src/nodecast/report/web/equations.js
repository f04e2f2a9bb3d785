// The chosen node's equations, above the page's own list of them all.

/** Returns the function that shows a choice. */
function makeEquations(equations) {
  const lines = new Map(equations);
  return ({node}) =>
    refill(
      byId("own-equations"),
      lines.has(node) && [
        html("h3", {}, `For ${node}`),
        lines.get(node).map(line => html("p", {class: "equation"}, line)),
      ],
    );
}
