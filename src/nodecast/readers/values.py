"""Which columns hold values to forecast."""

from __future__ import annotations

import numpy as np
import pandas as pd

from nodecast.readers.keys import ROLES, Keys, given_keys
from nodecast.readers.options import Columns
from nodecast.readers.table import Content, Table
from nodecast.readers.time_columns import PART_NAMES, Numbers, falls_to_start, is_vintage, numbers_rows, one_way
from nodecast.readers.times import read_times
from nodecast.readers.words import MAIN_VALUES, ROW_NUMBERS, UNNAMED, Strength, bare, hint, is_one_of

FEWEST_TO_VARY = 3  # rows of a series, before a column that stays the same counts as one that never changes
SHORT_NAME = 2  # letters
FIRST_LOOK = 10_000  # rows in which most columns already vary


def measures(table: Table, time: Columns, keys: list[str]) -> Columns:
    """The columns of numbers that are neither keys nor the time over again."""
    taken = {*time, *keys, *given_keys(table), *table.options.covariates}

    def is_measure(name: str) -> bool:
        if name in taken or table.content(name) not in (Content.NUMBER, Content.BLANK):
            return False
        return not (_numbers_rows(table, name) or is_vintage(table, name) or _retells_time(table, name, time))

    return tuple(name for name in table.columns if name in table.options.targets or is_measure(name))


def worth_forecasting(table: Table, values: Columns, keys: Keys) -> Columns:
    """Without codes and coordinates. In a wide table each column is a node, so there it takes a name to mark one."""
    series, wanted = [name for role in ROLES for name in keys[role]], table.options.targets
    values = tuple(name for name in values if name not in series)
    if len(values) < 2:
        return values
    if keys["variable"] and (main := [name for name in values if is_one_of(name, MAIN_VALUES)]):
        return tuple(name for name in values if name == main[0] or name in wanted)
    if keys["node"]:
        idle = {name for name in values if _is_blank(table, name) or _never_varies(table, name, series)}
    else:
        marked = [name for name in values if hint(name).role in (*ROLES, "code", "place")]
        idle = {name for name in marked if _never_varies(table, name, series)}
    return tuple(name for name in values if name in wanted or name not in idle) or values


def _numbers_rows(table: Table, name: str) -> bool:
    named = name.startswith(UNNAMED) or is_one_of(name, ROW_NUMBERS)
    return named and name == table.columns[0] and numbers_rows(table, name)


def _retells_time(table: Table, name: str, time: Columns) -> bool:
    """Such as a year or a week beside the date. A short name is too often a measurement that happens to rise."""
    role, strength = hint(name)
    usual = (role == "time" and strength >= Strength.USUAL) or bare(name) in PART_NAMES
    if not time or not usual or len(bare(name)) <= SHORT_NAME or table.content(name) is Content.BLANK:
        return False
    numbers = table.rough_numbers(name)
    if _counts_on(numbers) or len(numbers) < len(table):
        return _counts_on(numbers)
    codes, times, _ = read_times(table, time)
    day_of_month = isinstance(times, pd.DatetimeIndex) and np.array_equal(times.day[codes], numbers)
    return day_of_month or _counts_on(numbers[np.argsort(codes, kind="stable")])


def _counts_on(numbers: Numbers) -> bool:
    changes = np.diff(numbers)
    return one_way(numbers) or (falls_to_start(numbers) and len(np.unique(changes[changes > 0])) == 1)


def _is_blank(table: Table, name: str) -> bool:
    return table.content(name) is Content.BLANK or bool(table.frame[name].isna().all())


def _never_varies(table: Table, name: str, series: list[str]) -> bool:
    """Zeros alone do not count: they are of something that has not happened yet."""
    if len(table) < FEWEST_TO_VARY * table.count(*series):
        return False
    for rows in (slice(FIRST_LOOK), slice(None)):
        cells = table.frame[name].iloc[rows]
        groups = [table.distinct(key).codes[rows] for key in series] or np.zeros(len(cells))
        if cells.groupby(groups).nunique().max() > 1:
            return False
    return bool(table.rough_numbers(name).any() and table.frame[name].count() > table.count(*series))
