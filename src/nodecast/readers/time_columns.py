"""Which columns may hold the time."""

from __future__ import annotations

import re
from itertools import takewhile

import numpy as np
import pandas as pd
from jaxtyping import Float

from nodecast.errors import NodecastError
from nodecast.readers.dates import COMPACT_DATE, MONTH
from nodecast.readers.options import Columns, flags
from nodecast.readers.table import Content, Table
from nodecast.readers.words import DATE_PARTS, UNNAMED, Hint, Strength, bare, hint, is_one_of

LEADING = 12  # an unknown name is tried as a key only among the first columns
YEARS = (1700, 2200)
PART_RANGES = {
    "year": (1000, 9999),
    "quarter": (1, 4),
    "month": (1, 12),
    "week": (1, 53),
    "day": (1, 366),
    "hour": (0, 24),
    "minute": (0, 59),
    "second": (0, 60),
}
# The ways in which parts make up a date. The first that a table has is taken.
PART_CHAINS = (("year", "month", "day"), ("year", "week"), ("year", "day"), ("year", "month"), ("year", "quarter"))
MOSTLY = 0.9
SURE_TIME = Hint("time", Strength.SURE)
FEWEST_EVEN = 3  # values that can show an even spacing

Numbers = Float[np.ndarray, " row"]
PART_NAMES = {name for names in DATE_PARTS.values() for name in " ".join(names).split()}


def candidates(table: Table) -> list[list[Columns]]:
    """Sets of columns that may be the time, in ranks. A lower rank is tried only if a higher explains nothing."""
    free = [] if table.untimed else table.free
    dates = [name for name in free if _holds_dates(table, name)]
    others = [name for name in free if name not in dates and table.content(name) in (Content.NUMBER, Content.ELAPSED)]
    parts = date_parts(table, [name for name in free if name not in dates])
    clock = _time_of_day(table, parts, others)
    moving = [name for name in dates if table.count(name) > 1 and hint(name).role != "vintage"]
    sure = [name for name in dates if hint(name) == SURE_TIME]
    chain = next((tuple(parts[part] for part in chain) for chain in PART_CHAINS if set(chain) <= set(parts)), ())
    daily = "day" in parts and parts["day"] in chain
    in_parts = [(*chain, *clock) if daily else chain, chain, chain[:1]]

    def with_clock(names: list[str]) -> list[Columns]:
        plain = [(name,) for name in names if name in moving]
        return plain + ([(name, *clock) for name in names] if clock else [])

    ranks: list[list[Columns]] = [
        with_clock(sure),
        with_clock(sorted((name for name in moving if name not in sure), key=lambda name: "end" not in name.lower())),
        [time for time in in_parts if table.count(*time) > 1] or in_parts[:1] if chain else [],
        [(date, name) for date in moving for name in others if table.content(name) is Content.ELAPSED],
        [(name,) for name in others if hint(name) == SURE_TIME],
        [(name,) for name in others if hint(name) != SURE_TIME and _shows_time(table, name, parts)],
        [(parts["day"], *clock)] if "day" in parts and clock and not chain else [],
        [(name,) for name in dates if name not in moving],
    ]
    return [list(dict.fromkeys(rank)) for rank in ranks if rank]


def unnamed_time(table: Table) -> list[list[Columns]]:
    """Where nothing is plainly the time, a first column of row numbers or years is. Other suspects are asked about."""
    leading = table.free[:LEADING]
    numbers = [name for name in leading if table.content(name) is Content.NUMBER]
    labels = [
        *(name for name in leading if table.content(name) is Content.TEXT),
        *table.options.node,
        *table.options.run,
    ]
    for name in numbers:
        if _named_like_time(table, name) or _steps_of_each(table, name, labels):
            raise _may_be_time(name)
    first = table.columns[0]
    if first not in numbers or not runs_like_time(cells := table.rough_numbers(first)):
        return []
    counts_rows = numbers_rows(table, first) and cells[0] in (0, 1)
    if counts_rows and any(hint(label).role in ("node", "run") for label in labels):
        return []
    years = YEARS[0] <= cells.min() and cells.max() <= YEARS[1] and evenly_spaced(np.unique(cells))
    if first.startswith(UNNAMED) and years:
        return [[(first,)]]
    if evenly_spaced(cells) and not (counts_rows or first.startswith(UNNAMED)):
        raise _may_be_time(first)
    return [[(first,)]] if evenly_spaced(cells) else []


def date_parts(table: Table, names: list[str]) -> dict[str, str]:
    """For each part of a date, the column that has its name and its range."""
    parts: dict[str, str] = {}
    names = [name for name in names if bare(name) in PART_NAMES]
    for part, (long, short) in DATE_PARTS.items():
        for name in sorted(names, key=lambda name: not is_one_of(name, long)):
            if part in parts or name in parts.values() or not is_one_of(name, f"{long} {short}"):
                continue
            # MO is Missouri too, so a short name must stay the same, or tell apart rows that the larger parts do not.
            divides = table.count(*parts.values(), name) > table.count(*parts.values())
            if _fits(table, name, part) and (is_one_of(name, long) or divides or table.count(name) == 1):
                parts[part] = name
    return parts


def is_vintage(table: Table, name: str) -> bool:
    if hint(name).role != "vintage":
        return False
    coded = table.content(name) is Content.NUMBER and bool(np.all(table.rough_numbers(name) >= YEARS[0]))
    return table.content(name) is Content.DATE or coded or hint(name).strength is Strength.SURE


def numbers_rows(table: Table, name: str) -> bool:
    """Row numbers that were saved with a table may be shuffled or have gaps, but then they have no name."""
    numbers = table.rough_numbers(name)
    if len(numbers) < len(table):
        return False
    counts = numbers[0] in (0, 1) and np.all(np.diff(numbers) == 1)
    return bool(counts or (name.startswith(UNNAMED) and not np.any(numbers % 1) and table.count(name) == len(table)))


def one_way(numbers: Numbers) -> bool:
    """Whether numbers mostly rise, or mostly fall."""
    changes = np.diff(numbers)
    rises, falls = np.sum(changes > 0), np.sum(changes < 0)
    return len(numbers) > 0 and bool(max(rises, falls) >= MOSTLY * (rises + falls))


def falls_to_start(numbers: Numbers) -> bool:
    """Whether numbers fall only to start again."""
    return len(numbers) > 0 and bool(np.all(numbers[1:][np.diff(numbers) < 0] == numbers.min()))


def runs_like_time(numbers: Numbers) -> bool:
    """Times are in order. Shuffled, they still come equally often: several times each, or once and evenly spaced."""
    if one_way(numbers) or falls_to_start(numbers):
        return True
    counts = pd.Series(numbers).value_counts()
    equally_often = len(counts) > 0 and np.mean(counts == counts.max()) > 0.5
    return bool(equally_often and (counts.max() > 1 or evenly_spaced(np.sort(numbers))))


def evenly_spaced(numbers: Numbers) -> bool:
    gaps = np.diff(numbers)
    return len(numbers) >= FEWEST_EVEN and bool(gaps[0] > 0 and np.allclose(gaps, gaps[0], rtol=1e-6, atol=0))


def _named_like_time(table: Table, name: str) -> bool:
    """A usual name whose numbers are in no order, or a loose one whose numbers rise unevenly."""
    role, strength = hint(name)
    if role != "time":
        return False
    numbers = table.rough_numbers(name)
    return strength >= Strength.USUAL or (len(numbers) >= FEWEST_EVEN and bool(np.all(np.diff(numbers) > 0)))


def _steps_of_each(table: Table, name: str, labels: list[str]) -> bool:
    """Whether every series has each of a column's evenly spaced numbers once."""
    if hint(name).role or table.count(name) == len(table) or not evenly_spaced(np.unique(table.rough_numbers(name))):
        return False
    return any(table.count(name) * table.count(label) == table.count(name, label) == len(table) for label in labels)


def _may_be_time(name: str) -> NodecastError:
    return NodecastError(
        f"Column {name!r} may be the time, or a measurement. Pass {flags('time', [name])}, or --time none."
    )


def _shows_time(table: Table, name: str, parts: dict[str, str]) -> bool:
    """The weaker a name, the more its numbers must show."""
    role, strength = hint(name)
    if table.content(name) is Content.ELAPSED or name == parts.get("year"):
        return True
    if role != "time" or not runs_like_time(numbers := table.rough_numbers(name)):
        return False
    if strength >= Strength.USUAL:
        return True
    gaps = np.diff(np.unique(numbers))
    mostly_even = len(gaps) > 0 and np.mean(np.isclose(gaps, np.median(gaps), rtol=1 - MOSTLY)) > MOSTLY
    return bool(mostly_even or 2 * table.count(name) <= len(table)) and table.count(name) > 1


def _holds_dates(table: Table, name: str) -> bool:
    if table.content(name) is not Content.NUMBER:
        return table.content(name) is Content.DATE
    if hint(name).role != "time" and name not in table.columns[:LEADING]:
        return False
    compact = re.compile(rf"{COMPACT_DATE}(\.0)?")
    if not compact.fullmatch(str(table.frame[name].iloc[0]).strip()):
        return False
    cells = table.distinct(name).cells.astype(str)
    return (hint(name).role == "time" or len(cells) >= FEWEST_EVEN) and cells.str.fullmatch(
        compact.pattern
    ).mean() > MOSTLY


def _fits(table: Table, name: str, part: str) -> bool:
    cells = table.distinct(name).cells.astype(str).str.lower()
    if table.content(name) is not Content.NUMBER:
        spelled = {"month": MONTH + r"\.?", "quarter": "q[1-4]", "week": r"w(?:eek)? ?\d\d?"}
        return part in spelled and len(cells) > 0 and bool(cells.str.fullmatch(spelled[part]).mean() > 0.5)
    numbers = table.rough_numbers(name)
    low, high = PART_RANGES[part]
    return len(numbers) > 0 and bool(np.mean((low <= numbers) & (numbers <= high) & (numbers % 1 == 0)) > MOSTLY)


def _time_of_day(table: Table, parts: dict[str, str], others: list[str]) -> Columns:
    """The columns that may give a date its hour."""
    clocks = [name for name in others if table.content(name) is Content.ELAPSED and hint(name).role == "time"]
    if clocks:
        return (clocks[0],)
    return tuple(takewhile(bool, (parts.get(part, "") for part in ("hour", "minute", "second"))))
