"""Numbers as people type them."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from jaxtyping import Float

from nodecast.errors import NodecastError

BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", ".", "..", "?", "<na>")
TRUTHS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
NUMBER = re.compile(r"[+\-−]?((\d[\d.,' \xa0\u202f]*|[.,]\d+)([eE][+-]?\d+)?|inf)")
GROUPED = r"[+\-−]?[1-9]\d{0,2}(?:%s\d{3})+"


def looks_numeric(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def find_decimal(cells: Iterable[str], separator: str | None = None) -> str:
    """The decimal mark of these cells. In `1,234` the comma may be either kind of mark, so that alone is refused."""
    unsure, whole = None, False
    for cell in filter(looks_numeric, cells):
        marks = re.findall("[.,]", cell)
        whole |= not marks
        if len(set(marks)) == 2:
            return marks[-1]
        if marks and not re.fullmatch(GROUPED % re.escape(marks[0]), cell):
            if len(marks) == 1:
                return marks[0]
        elif len(marks) > 1:
            return "." if marks[0] == "," else ","
        elif marks:
            unsure = cell
    if unsure and ("," in unsure or (separator == ";" and whole)):
        raise NodecastError(
            f"In {unsure!r} the mark may be a decimal or a thousands mark. Pass --decimal '.' or --decimal ','."
        )
    return "."


def to_numbers(column: pd.Series, decimal: str, place: str) -> Float[np.ndarray, " row"]:
    """`place` is how a message names a row, such as `cases.csv, line`."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan)
    codes, cells = pd.factorize(column)
    text = pd.Series([str(c).replace(".", decimal) if isinstance(c, float) else str(c) for c in cells], dtype="str")
    text = text.str.strip().str.lower().str.replace("−", "-").replace(TRUTHS)
    thousands = "[%s' \xa0\u202f]" % ("," if decimal == "." else ".")
    grouped = text.str.fullmatch(GROUPED % thousands + rf"(?:{re.escape(decimal)}\d*)?")
    plain = text.mask(grouped, text.str.replace(thousands, "", regex=True))
    if decimal == ",":
        plain = plain.str.replace(".", "not a number").str.replace(",", ".")
    numbers = pd.to_numeric(plain, errors="coerce").to_numpy(float)
    wrong = np.flatnonzero(np.isnan(numbers) & ~text.isin(BLANKS).to_numpy())
    if len(wrong):
        raise NodecastError(
            f"{place} {column.index[np.argmax(codes == wrong[0])]}, column {column.name!r}: {cells[wrong[0]]!r} is "
            "not a number. Correct it or leave it blank, or name the columns to read with --value."
        )
    return np.append(numbers, np.nan)[codes]
