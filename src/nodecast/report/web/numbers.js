// Numbers as a reader wants them. wording.py does the same for the page's own words.

const USUAL_DIGITS = 3;
const MOST_DIGITS = 12; // enough for any axis, and too few to show a float's rounding errors
const SMALLEST_PLAIN = 1e-5;
const LARGEST_PLAIN = 1e15;
const BLANK = "–";
const MINUS = "−";

const known = value => value !== null && value !== undefined;
const formats = Array.from(
  {length: 21},
  (_, decimals) => new Intl.NumberFormat("en", {minimumFractionDigits: decimals, maximumFractionDigits: decimals}),
);

/** To so many significant digits, but with all of those before the point. Counts get one decimal at most. */
function number(value, digits = USUAL_DIGITS, whole = false) {
  if (!known(value)) return BLANK;
  const size = whole ? Number(Math.abs(value).toFixed(Math.abs(value) < 10 ? 1 : 0)) : Math.abs(value);
  let text = size.toExponential(digits - 1);
  if (!size || (size >= SMALLEST_PLAIN && size < LARGEST_PLAIN)) {
    const decimals = whole || !size ? Number(size % 1 > 0) : digits - 1 - text.split("e")[1];
    text = formats[Math.max(decimals, 0)].format(size);
  }
  return value < 0 && size ? MINUS + text : text;
}

/** A round number or a count, with no zeros after the point. */
const exact = value => number(value, MOST_DIGITS).replace(/(\.\d*?[1-9])0*(e|$)|\.0+(e|$)/, "$1$2$3");

function signed(value, whole = false) {
  const text = number(value, USUAL_DIGITS, whole);
  return value > 0 && text !== "0" ? `+${text}` : text;
}

const percent = share => (known(share) ? `${Math.round(100 * share)}%` : BLANK);
const signedPercent = share => (known(share) ? `${signed(100 * share, true)}%` : BLANK);
const times = ratio => (known(ratio) ? `${ratio.toFixed(2)}×` : BLANK);
const valueOf = series => value => number(value, series.digits, series.whole);

/** The least and the greatest of the values that are not blank. */
function extent(values) {
  const present = values.filter(known);
  return [present.reduce((a, b) => Math.min(a, b), Infinity), present.reduce((a, b) => Math.max(a, b), -Infinity)];
}
