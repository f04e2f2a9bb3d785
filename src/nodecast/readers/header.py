"""Where a table starts among titles, notes and settings, and what separates its cells."""

from __future__ import annotations

import csv
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple, Self

import pandas as pd

from nodecast.errors import NodecastError, listed
from nodecast.readers.table import Content, content_of
from nodecast.readers.time_columns import evenly_spaced
from nodecast.readers.words import Strength, hint

SEPARATORS = ("\t", ";", ",", "|", " ")
LOOKED_AT = 40  # the first columns, which are enough to tell a header from data
LINE_START = 800  # characters that show a line's separator
SPACED_SHARE = 1 / 3  # of the lines, which spaces must cut
NEARLY_ALL = 0.9
MOST_TITLE_CELLS = 3
DATA = (Content.NUMBER, Content.DATE, Content.ELAPSED)

Lines = list[list[str]]  # each cut into its cells


class Header(NamedTuple):
    names: list[str]
    start: int  # how many lines lie above the data


def split(lines: list[str], separator: str) -> Lines:
    lines = [line.strip() for line in lines] if separator == " " else lines
    return [list(map(str.strip, row)) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)]


def find_separator(lines: list[str]) -> str:
    """The first that cuts numbers or dates out of many lines. Spaces are in any title, so they must cut more."""
    filled = [line[:LINE_START] for line in lines if line.strip()]

    def cuts(separator: str) -> int:
        rows = split([line for line in filled if separator in line], separator)
        return sum(len(row) > 1 and any(content_of(cell) in DATA for cell in row) for row in rows)

    counts = {separator: cuts(separator) for separator in SEPARATORS}
    if counts[" "] < SPACED_SHARE * len(filled):
        counts[" "] = 0
    if not any(counts.values()):  # a table of text alone
        counts = {separator: sum(separator in line for line in filled) for separator in SEPARATORS[:-1]}
    return next((separator for separator, count in counts.items() if 2 * count > max(counts.values())), ",")


@dataclass(frozen=True)
class _Row:
    number: int
    cells: list[str]
    contents: list[Content]

    @property
    def data(self) -> int:
        return sum(content in DATA for content in self.contents)


@dataclass(frozen=True)
class _Body:
    """What the table's rows of data are like: their length, and what each column in use holds."""

    length: int
    contents: dict[int, Content]

    @classmethod
    def of(cls, rows: list[_Row]) -> Self:
        most = max(row.data for row in rows)
        fullest = [row for row in rows if 2 * row.data > most] or rows
        typical = fullest[len(fullest) // 2 :]
        seen: dict[int, Counter[Content]] = {}
        for row in typical:
            for column, content in enumerate(row.contents):
                if content is not Content.BLANK:
                    seen.setdefault(column, Counter())[content] += 1
        length = Counter(len(row.cells) for row in typical).most_common(1)[0][0]
        return cls(length, {column: counts.most_common(1)[0][0] for column, counts in sorted(seen.items())})

    def coverage(self, row: _Row) -> float:
        """The share of the columns in which the row has a cell. The corner may be empty; stray cells count against."""
        cells = ["corner", *row.cells[1:]] if any(row.cells[1:]) else row.cells
        covered = sum(column < len(cells) and bool(cells[column]) for column in self.contents)
        return covered / max(len(self.contents) + sum(map(bool, row.cells[self.length :])), 1)

    def agreement(self, row: _Row) -> dict[int, bool]:
        """For each of the row's cells in a column of numbers or times, whether it is one too."""
        return {
            column: row.contents[column] is content
            for column, content in self.contents.items()
            if content in DATA and column < len(row.contents) and row.contents[column] is not Content.BLANK
        }

    def names_in(self, row: _Row) -> int:
        """How many different cells do not belong in their columns."""
        return len({row.cells[column] for column, agrees in self.agreement(row).items() if not agrees})

    def holds(self, row: _Row) -> bool:
        """Whether this is a row of data. It may have a mistyped number, but not in front, and no mistyped time."""
        agreement = self.agreement(row)
        vital = [*list(agreement)[:1], *(column for column in agreement if self.contents[column] is not Content.NUMBER)]
        return (
            bool(vital) and all(agreement[column] for column in vital) and self.names_in(row) <= sum(agreement.values())
        )


def find_header(lines: Lines, header: bool | None) -> Header:
    """The header is the row above the data that names its columns best. `header` says whether there is one."""
    uncommented = (
        [cells[0].removeprefix("# "), *cells[1:]] if cells and cells[0] != "#" else cells[1:] for cells in lines
    )
    rows = [
        _Row(number, cells, [content_of(cell) for cell in cells[:LOOKED_AT]])
        for number, cells in enumerate(uncommented)
        if any(cells)
    ]
    if not rows:
        raise NodecastError("The file is empty. Give a header and a row for each time.")
    body = _Body.of(rows)
    top = next((index for index, row in enumerate(rows) if body.coverage(row) >= NEARLY_ALL), 0)
    first = next((index for index in range(top, len(rows)) if body.holds(rows[index])), top + 1)
    if first == top and header is not False and _names_times_or_nodes(rows[top], body):
        first += 1
    elif first == top:  # rows with blanks, and a header with gaps, may lie above the first full row
        while first and body.holds(rows[first - 1]):
            first -= 1
        top = first - 1 if first and body.coverage(rows[first - 1]) > 0.5 else first
    if header is False or (top == first and not header):
        start = rows[min(first, len(rows) - 1)]
        if header is None and not {Content.DATE, Content.ELAPSED} & set(start.contents):
            raise NodecastError(
                f"Line {start.number + 1} holds numbers ({listed(start.cells, 3)}), which may be names or data. Pass "
                "--header or --no-header."
            )
        return Header([str(column + 1) for column in range(len(start.cells))], start.number)
    return _best_header(rows[top : max(first, top + 1)], rows[first:], body)


def _best_header(above: list[_Row], below: list[_Row], body: _Body) -> Header:
    def merit(row: _Row) -> tuple[float, bool, int]:
        names = body.names_in(row)
        return min(body.coverage(row), NEARLY_ALL), names > 0 and _has_usual_name(row), names

    # Only the first row that is mostly numbers may be a header. Those under it are data, with a slip.
    numeric = [row for row in above if row.data > len(body.contents) / 2]
    choice = [row for row in above if row not in numeric[1:]]
    # Of two rows that do equally well, the upper is a title if the table is narrow, and else the lower holds units.
    order = choice if len(body.contents) > MOST_TITLE_CELLS else choice[::-1]
    best = max(order, key=merit) if any(map(body.names_in, above)) else above[0]
    last = best
    for row in above[above.index(best) + 1 :]:
        if row.data or not body.names_in(row):
            break
        last = row  # units, or the like
    lacks_corner = len(best.cells) == body.length - 1 and any(row.cells[-1] for row in below)
    return Header(["", *best.cells] if lacks_corner else best.cells, last.number + 1)


def _has_usual_name(row: _Row) -> bool:
    return any(hint(cell).strength >= Strength.USUAL for cell in row.cells[:LOOKED_AT])


def _names_times_or_nodes(row: _Row, body: _Body) -> bool:
    """Whether a row that could be data is a header of years, or of numbered nodes."""
    if {Content.DATE, Content.ELAPSED} & {body.contents.get(column) for column in body.agreement(row)}:
        return False
    if body.names_in(row) or _has_usual_name(row):
        return True
    if Content.TEXT not in body.contents.values():
        return False
    numbers = pd.to_numeric(pd.Series(row.cells).str.replace(",", "."), errors="coerce").dropna().to_numpy()
    return not row.cells[0] or evenly_spaced(numbers) or evenly_spaced(numbers[::-1])
