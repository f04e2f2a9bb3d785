// Which node, variable and run are chosen. The address alone holds that, so Back, a reload and a shared link agree.

const FIELDS = ["node", "variable", "run"];

const addressOf = choice => `#${new URLSearchParams(FIELDS.filter(f => f in choice).map(f => [f, choice[f]]))}`;

const sameSeries = (one, other) => FIELDS.every(field => one[field] === other[field]);

/** A node's name, which chooses it. With `reveal`, its chart is also brought into view. */
function nodeLink(choice, reveal) {
  return html("a", {href: addressOf(choice), "data-reveal": reveal ? "" : null}, choice.node);
}

/** Calls `show` with the choice, now and whenever it changes. `names` lists what each field may be. */
function followChoice(names, usual, show) {
  const read = (address, otherwise) => {
    const given = new URLSearchParams(address.slice(1));
    return Object.fromEntries(FIELDS.map(f => [f, names[f].includes(given.get(f)) ? given.get(f) : otherwise[f]]));
  };
  const current = () => read(location.hash, usual);
  const update = () => {
    const choice = current();
    for (const field of FIELDS) byId(field).selectedIndex = names[field].indexOf(choice[field]);
    show(choice);
  };
  for (const field of FIELDS) {
    refill(
      byId(field),
      names[field].map(name => html("option", {}, name)),
    );
    byId(field).addEventListener("change", ({target}) => {
      location.hash = addressOf({...current(), [field]: names[field][target.selectedIndex]});
    });
  }
  // A link names only what it changes.
  document.addEventListener("click", event => {
    const link = event.target.closest("a[href^='#']");
    if (!link || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    location.hash = addressOf(read(link.getAttribute("href"), current()));
    if (link.hasAttribute("data-reveal")) reveal(byId("charts"));
  });
  // A browser may put back a picker's old value after the script has run, and before `pageshow`.
  for (const event of ["hashchange", "pageshow"]) addEventListener(event, update);
  update();
}

function reveal(element) {
  const {top} = element.getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) element.scrollIntoView();
}
