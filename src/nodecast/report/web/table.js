// A list that can be sorted and searched. Rows are made as they are scrolled to, so thousands stay quick.

const ROWS_AT_ONCE = 150;
const NEAR_THE_END = 300; // pixels

const collator = new Intl.Collator("en", {numeric: true});
const folded = text =>
  text
    .normalize("NFD")
    .replace(/\p{Mark}/gu, "")
    .toLowerCase();

/** Blanks go last, whichever the direction. */
function compare(one, other, direction) {
  if (!known(one) || !known(other)) return known(other) - known(one);
  return direction * (typeof one === "string" ? collator.compare(one, other) : one - other);
}

/**
 * A column has a `title`, a `cell(row)`, and perhaps a `style` and a `value(row)` to sort by.
 * With `words(row)` there is a search box. `order` is the title of a column and 1 or -1.
 */
function makeTable(holder, {columns, words, things, order = [], isCurrent = () => false}) {
  let rows = [];
  let matches = [];
  let made = [];
  let [sortedBy, direction] = order;
  const body = html("tbody");
  const count = html("span", {class: "quiet small", role: "status"});
  const more = html("button", {class: "more", click: extend}, "Show more");
  const label = `Search the ${things}`;
  const box = html("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    autocomplete: "off",
    input: list,
  });
  const heads = columns.map(({title, style, value}) =>
    html("th", {class: style, scope: "col"}, value ? html("button", {click: () => sort(title, style)}, title) : title),
  );
  const scroller = html(
    "div",
    {class: "rows", scroll},
    html("table", {}, html("thead", {}, html("tr", {}, heads)), body),
    more,
  );
  refill(holder, words && html("div", {class: "search"}, box, count), scroller);

  function sort(title, style = "") {
    direction = title === sortedBy ? -direction : style.includes("text") ? 1 : -1;
    sortedBy = title;
    list();
  }

  function list() {
    const wanted = folded(box.value.trim());
    const column = columns.find(({title}) => title === sortedBy);
    matches = rows.filter(row => !wanted || words(row).some(word => folded(word).includes(wanted)));
    if (column) matches.sort((one, other) => compare(column.value(one), column.value(other), direction));
    heads.forEach((head, index) => {
      head.ariaSort = columns[index] !== column ? null : direction > 0 ? "ascending" : "descending";
    });
    count.textContent = wanted ? `${exact(matches.length)} of ${exact(rows.length)}` : exact(rows.length);
    made = [];
    refill(body);
    scroller.scrollTop = 0;
    extend();
  }

  function extend() {
    for (const row of matches.slice(made.length, made.length + ROWS_AT_ONCE)) {
      made.push(
        body.appendChild(
          html(
            "tr",
            {},
            columns.map(({cell, style}) => html("td", {class: style}, cell(row))),
          ),
        ),
      );
    }
    more.hidden = made.length === matches.length;
    mark();
  }

  function scroll() {
    if (!more.hidden && scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_THE_END) extend();
  }

  function mark() {
    made.forEach((element, index) => element.setAttribute("aria-current", isCurrent(matches[index])));
  }

  /** Marks the current row, and scrolls the list to it if it has been made. */
  function follow() {
    mark();
    const row = made[matches.findIndex(isCurrent)];
    if (!row) return;
    const [inner, outer] = [row, scroller].map(element => element.getBoundingClientRect());
    if (inner.top < outer.top || inner.bottom > outer.bottom)
      scroller.scrollTop += inner.top - outer.top - outer.height / 2;
  }

  return {
    follow,
    show(newRows) {
      rows = newRows;
      list();
    },
  };
}
