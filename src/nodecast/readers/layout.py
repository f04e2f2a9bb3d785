"""The layout that explains a table: which columns hold the time, the keys and the values.

Under the right layout no two rows stand in one place, and the grid is well filled. Names only choose among layouts
that do equally well. Where two remain, the table is refused with the flags for each.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from nodecast.errors import NodecastError, listed
from nodecast.readers.keys import ROLES, Keys, assign_roles, find_labels, given_keys, needed_labels, untimed_labels
from nodecast.readers.numbers import looks_numeric
from nodecast.readers.options import Columns, flags
from nodecast.readers.table import Content, Table, content_of
from nodecast.readers.time_columns import candidates, one_way, unnamed_time
from nodecast.readers.values import measures, worth_forecasting
from nodecast.readers.words import Strength, hint

NEARLY_UNIQUE = 0.9  # of the rows. The rest are then doubles to report, and no reason for another layout.
CLEARLY_FULLER = 1.25  # times another reading's share of its grid


@dataclass(frozen=True)
class Layout:
    """In a transposed table, `values` are the columns whose names are times."""

    kind: str
    time: Columns
    keys: Keys
    values: Columns

    @property
    def timed(self) -> bool:
        return bool(self.time) or self.kind == "transposed"

    def describe(self, table: Table) -> str:
        roles = {"time": self.time} | {f"{role}s": self.keys[role] for role in ("node", "run", "variable", "vintage")}
        used = {*self.values, *table.options.covariates, *(name for names in roles.values() for name in names)}
        parts = [f"{self.kind} table"]
        parts += [f"{role} in {' and '.join(map(repr, names))}" for role, names in roles.items() if names]
        if not self.timed:
            parts.append("no time column")
        if unused := [name for name in table.columns if name not in used]:
            parts.append(f"leaving out {listed(unused)}")
        return ", ".join([*parts, *table.notes])


class _Reading(NamedTuple):
    time: Columns
    labels: list[str]  # all that could name series
    needed: list[str]  # those that tell rows apart
    unique: float  # the share of the rows that have a place of their own
    fill: float


def infer_layout(table: Table) -> Layout:
    options = table.options
    ranks = [[options.time]] if options.time else candidates(table)
    if across := _times_across(table, ranks):
        return _transposed(table, across)
    if not ranks and not table.untimed:
        ranks = unnamed_time(table)
    reading = _best_reading(table, ranks) if ranks else _untimed_reading(table)
    values = options.value or measures(table, reading.time, reading.needed)
    keys = assign_roles(table, reading.needed, reading.labels, values, options.layout)
    if options.layout == "long" and not keys["node"]:
        raise NodecastError("A long table needs a column of node names. Name it with --node.")
    values = options.value or worth_forecasting(table, values, keys)
    if not values:
        raise NodecastError(
            f"There is no column of numbers among {listed(table.columns)}. Check --separator and --value."
        )
    values = tuple(name for name in values if name not in options.covariates)
    return Layout("long" if keys["node"] else "wide", reading.time, keys, values)


def _reading(table: Table, time: Columns, others: set[str]) -> _Reading:
    """`others` may be times too, and so name no series."""
    columns = [name for name in table.free if name not in time and (name not in others or hint(name).role == "vintage")]
    labels = find_labels(table, time, columns)
    needed = needed_labels(table, time, labels, columns)
    keys = [*given_keys(table), *needed]
    named = [name for name in labels if hint(name).role == "node" and table.content(name) is Content.TEXT]
    fill = table.fill(time, keys or named[:1])
    return _Reading(time, labels, needed, table.count(*time, *keys) / len(table), fill)


def _best_reading(table: Table, ranks: list[list[Columns]]) -> _Reading:
    timelike = {name for rank in ranks for time in rank for name in time}
    for rank in ranks:
        readings = [_reading(table, time, timelike) for time in rank]
        if readings := [reading for reading in readings if reading.unique >= NEARLY_UNIQUE]:
            most = max(reading.unique for reading in readings)
            readings = [reading for reading in readings if reading.unique == most]
            fullest = max(reading.fill for reading in readings)
            best, *rivals = [reading for reading in readings if reading.fill * CLEARLY_FULLER > fullest]
            for rival in rivals:
                # Two columns that group the rows alike, such as a week's start and its end, are one reading.
                if not table.count(*best.time) == table.count(*rival.time) == table.count(*best.time, *rival.time):
                    raise NodecastError(
                        f"{listed(best.time)} and {listed(rival.time)} may each be the time. Pass "
                        f"{flags('time', best.time)}, or {flags('time', rival.time)}."
                    )
            return best
    return max((_reading(table, time, timelike) for time in ranks[0]), key=lambda reading: reading.unique)


def _untimed_reading(table: Table) -> _Reading:
    labels = find_labels(table, (), table.free)
    needed = untimed_labels(table, labels)
    each_row = [name for name in labels if table.content(name) is Content.TEXT and table.count(name) == len(table) > 1]
    reading = _Reading((), [name for name in labels if table.count(name) == 1], needed, 1.0, 1.0)
    if needed or not each_row or table.untimed or given_keys(table):
        return reading
    values = table.options.value or measures(table, reading.time, reading.needed)
    if hint(each_row[0]).role in ROLES and (len(values) == 1 or hint(each_row[0]).strength is Strength.SURE):
        return reading._replace(needed=each_row[:1])
    raise NodecastError(
        f"There are no times: each row has its own {each_row[0]!r}, and the header holds {listed(values, 3)}. If these "
        "are samples, not times, pass --samples with a table of each sample's name, time and subject. If the rows are "
        "steps in time, pass --time none."
    )


def _times_across(table: Table, ranks: list[list[Columns]]) -> Columns:
    """The columns whose names are times, if the table is transposed."""
    options, names = table.options, [*table.free, *table.options.value]
    if options.layout != "transposed" and (options.layout or options.time or table.untimed):
        return ()
    dated = tuple(name for name in names if content_of(name) in (Content.DATE, Content.ELAPSED))
    numbered = tuple(name for name in names if looks_numeric(name) and content_of(name) is Content.NUMBER)
    if options.layout:
        if not (dated or numbered):
            raise NodecastError("A transposed table needs times in its header. Check --layout.")
        return max(dated, numbered, key=len)
    text = [name for name in table.free if table.content(name) is Content.TEXT]
    if len(dated) > max(len(numbered), 1):
        # A column of dates is the time, unless each row is a node, whose first or last report it dates.
        time_down = any(table.count(*time) > 1 for rank in ranks for time in rank)
        return () if time_down and table.count(*text) < len(table) else dated
    labelled = text or given_keys(table) or any(hint(name).role == "node" for name in names)
    if ranks or not labelled or len(numbered) <= max(len(names) / 2, 1):
        return ()
    numbers = pd.to_numeric(pd.Series(numbered).str.replace(",", "."), errors="coerce")
    return numbered if one_way(numbers.to_numpy(float)) else ()


def _transposed(table: Table, times: Columns) -> Layout:
    across = set(times)
    columns = [name for name in table.free if name not in across]
    labels = find_labels(table, (), columns)
    needed = needed_labels(table, (), labels, columns)
    keys = assign_roles(table, needed, labels, ("value",), "transposed")
    if not keys["node"]:
        spare = [name for name in (*labels, *columns) if name not in keys["run"]]
        if not spare:
            raise NodecastError("A transposed table needs a column of node names. Name it with --node.")
        keys["node"] = (spare[0],)
    return Layout("transposed", (), keys, tuple(name for name in times if name in table.options.value) or times)
