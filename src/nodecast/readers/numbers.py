"""Numbers as people type them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd
from jaxtyping import Float

from nodecast.errors import NodecastError
from nodecast.readers.options import Options, flags

BLANKS = {"", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "<na>", "?", ":"}
BLANKS |= {"-", "--", "---", "–", "—", ".", "..", "...", "***"}
TRUTHS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
NUMBER = re.compile(r"[+\-−]?((\d[\d.,' \xa0\u202f]*|[.,]\d+)([eE][+-]?\d+)?|inf)")
GROUPED = r"[+\-−]?[1-9]\d{0,2}(?:%s\d{3})+"
GROUP_DIGITS = 3
FLAG = r"([\d:])(?:\s+[a-z]{1,3}|\s*[*#]+)$"  # a footnote on a value, as in `50 p` and `7.1*`
DECORATION = re.compile(r"^[<>~$€£(]\s*|\s*[%$€£)*#]$|\s+[a-zµ°/]{1,5}$")
# Instruments write these for a missing value. One counts as such where nothing else in its column comes near it.
SENTINELS = (-99999, -9999.9, -9999, -999.99, -999.9, -999, -99.99, -99.9, 999.9, 9999.9)
NEAR_SENTINEL = 0.5  # as a share of it


def is_blank(cell: str, declared: Collection[str] | None = None) -> bool:
    """A capital X is how the CDC withholds a value. A small one is more likely a slip."""
    return cell.lower() in BLANKS or cell == "X" or cell in (declared or ())


def looks_numeric(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def meant_as_number(cell: str) -> bool:
    """Also `12%` and `$5`, which must be reported, and not dropped as text."""
    return looks_numeric(cell) or looks_numeric(DECORATION.sub("", cell.lower()))


def clear_decimal(columns: Iterable[Collection[str]], separator: str | None) -> tuple[str | None, str | None]:
    """The decimal mark that these cells show, or else a cell such as `1,234`, whose mark may be of either kind."""
    unsure, pointed = None, False
    for column in columns:
        if not re.search("[.,]", "".join(column)):
            continue
        grouped, most_digits = None, 0
        for cell in filter(looks_numeric, column):
            marks = re.findall("[.,]", cell)
            if not marks:
                most_digits = max(most_digits, len(cell.lstrip("+-−")))
            elif len(set(marks)) == 2:
                return marks[-1], None
            elif not re.fullmatch(GROUPED % re.escape(marks[0]), cell):
                if len(marks) == 1:
                    return marks[0], None
            elif len(marks) > 1:
                return "." if marks[0] == "," else ",", None
            else:
                grouped = cell
        # A point is a decimal point, except in a file with semicolons or where 987 is followed by 1.023.
        if grouped and ("," in grouped or separator == ";" or most_digits == GROUP_DIGITS):
            unsure = grouped
        elif grouped:
            pointed = True
    return ("." if pointed and not unsure else None), unsure


def find_decimal(columns: Iterable[Collection[str]], separator: str | None = None) -> str:
    mark, unsure = clear_decimal(columns, separator)
    if unsure:
        raise NodecastError(
            f"In {unsure!r} the mark may be a decimal or a thousands mark. Pass --decimal '.' or --decimal ','."
        )
    return mark or "."


def to_numbers(column: pd.Series, place: str, options: Options) -> Float[np.ndarray, " row"]:
    """`place` is how a message names a row, such as `Line`."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan)
    decimal = options.decimal or "."
    codes, cells = pd.factorize(column)
    spelt = [str(cell).replace(".", decimal) if isinstance(cell, float) else str(cell).strip() for cell in cells]
    typed = pd.Series(spelt, dtype=str)
    if options.drop_flags:
        typed = typed.str.replace(FLAG, r"\1", regex=True)
    numbers = _parse(typed, decimal)
    for unread in np.flatnonzero(np.isnan(numbers)):
        if not is_blank(cell := typed[unread], options.blanks):
            line = column.index[np.argmax(codes == unread)]
            raise NodecastError(f"{place} {line}, column {column.name!r}: {cell!r} is not a number. {_remedy(cell)}")
    return np.append(numbers, np.nan)[codes]


def without_markers(
    cells: Float[np.ndarray, "row column"], declared: Collection[str] | None
) -> tuple[Float[np.ndarray, "row column"], list[float]]:
    """Blank the numbers that stand for a blank: those declared, or else sentinels. Also gives those that were found."""
    marked = np.zeros(cells.shape, bool)
    if declared is not None:
        marked = np.isin(cells, _parse(pd.Series(list(declared), dtype=str).str.replace(",", "."), "."))
    else:
        for extremes in (np.fmin.reduce(cells), np.fmax.reduce(cells)):
            for column in np.flatnonzero(np.isin(extremes, SENTINELS)):
                shares = cells[:, column] / extremes[column]
                if not np.any((shares > NEAR_SENTINEL) & (shares < 1)):
                    marked[:, column] |= shares == 1
    return (np.where(marked, np.nan, cells), np.unique(cells[marked]).tolist()) if marked.any() else (cells, [])


def _parse(typed: pd.Series, decimal: str) -> Float[np.ndarray, " cell"]:
    text = typed.str.lower().str.replace("−", "-").replace(TRUTHS)
    thousands = "[%s' \xa0\u202f]" % ("," if decimal == "." else ".")
    grouped = text.str.fullmatch(GROUPED % thousands + rf"(?:{re.escape(decimal)}\d*)?").astype(bool)
    text = text.mask(grouped, text.str.replace(thousands, "", regex=True))
    if decimal == ",":
        text = text.mask(text.str.contains(".", regex=False).astype(bool), "").str.replace(",", ".")
    return pd.to_numeric(text, errors="coerce").to_numpy(float)


def _remedy(cell: str) -> str:
    if re.search(FLAG, cell):
        return "Correct it, or pass --drop-flags if what follows the number is only a footnote."
    if not re.search(r"\d", cell):
        return f"Correct it, or pass {flags('blank', [cell])} if it marks a blank."
    return "Correct it or leave it blank, or name the columns to read with --value."
