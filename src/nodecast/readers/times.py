"""From a table's time columns to its times."""

from __future__ import annotations

import calendar
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from nodecast.errors import NodecastError, listed
from nodecast.readers.dates import clock_hours, parse_times, require_times
from nodecast.readers.options import Columns, Options
from nodecast.readers.table import Codes, Content, Table
from nodecast.readers.time_columns import date_parts
from nodecast.readers.weeks import week_dates
from nodecast.readers.words import is_one_of

# A time at either end is a slip if it lies this many times the longest other gap away. Numbers are often spaced
# ever wider on purpose, so they get more room.
FAR_DATE, FAR_NUMBER = 20, 100
STRAY_SHARE = 0.01  # of the times, which may be such slips
FEWEST_TO_JUDGE = 8
HOURS_IN = {"hour": 1, "minute": 1 / 60, "second": 1 / 3600}
MONTH_NUMBERS = {name.lower(): str(number) for number, name in enumerate(calendar.month_abbr) if name}


class Times(NamedTuple):
    """The different times in order, which of them each row has, and the unit of elapsed times."""

    codes: Codes
    times: pd.Index
    unit: str | None = None


def read_times(table: Table, columns: Columns) -> Times:
    times, lines = _read(table, columns)
    return _require_no_stray(times, lines, table.place)


def read_moments(table: Table, column: str) -> Times:
    """The times of reports or events, which may lie any way apart."""
    return _read(table, (column,))[0]


def _read(table: Table, columns: Columns) -> tuple[Times, pd.Series]:
    for name in columns:
        if table.has_gaps(name):
            line = table.line(table.distinct(name).codes.argmin())
            raise NodecastError(f"{line}: the time is blank. Fill it in or delete the row.")
    codes = table.distinct(columns[0]).codes if len(columns) == 1 else pd.factorize(table.groups(columns))[0]
    # Codes count up as they first appear, so their running maximum finds each one's first row.
    rows = np.searchsorted(np.maximum.accumulate(codes), np.arange(codes.max() + 1))
    cells = {name: _cells(table, name, rows) for name in columns}
    if len(columns) == 1:
        times, unit = parse_times(cells[columns[0]], table.place, table.options)
        _require_no_wrap(times, unit, table.frame.index[rows], table.place)
    else:
        times, unit = _joined(table, cells), None
    return _in_order(codes, times.set_axis(table.frame.index[rows]), unit, table.options)


def header_times(names: Columns, options: Options) -> Times:
    place = "The header's time"
    times, unit = parse_times(pd.Series(names, range(1, len(names) + 1), name="the header"), place, options)
    return _require_no_stray(*_in_order(np.arange(len(names)), times, unit, options), place)


def _in_order(codes: Codes, times: pd.Series, unit: str | None, options: Options) -> tuple[Times, pd.Series]:
    """`times` are those of the `codes`, and their index holds their lines. Also gives each sorted time's line."""
    index = pd.Index(times)
    if options.timezone and isinstance(index, pd.DatetimeIndex):
        try:
            index = index.tz_convert(options.timezone) if index.tz else index.tz_localize(options.timezone)
        except (ValueError, KeyError) as error:
            raise NodecastError(
                f"Cannot put the times in zone {options.timezone!r}: {error}. Check --timezone."
            ) from None
    order, distinct = np.arange(len(index)), index
    if not (index.is_monotonic_increasing and index.is_unique):
        order, distinct = pd.factorize(index, sort=True)
        codes = order[codes]
    return Times(codes, distinct, unit), pd.Series(times.index, order)


def _require_no_stray(times: Times, lines: pd.Series, place: str) -> Times:
    if (stray := _far_off(times.times)) is not None:
        text = times.times.astype(str)
        others = (text[0], text[stray - 1]) if 2 * stray > len(text) else (text[stray + 1], text[-1])
        raise NodecastError(
            f"{place} {lines.loc[[stray]].iloc[0]}: the time {text[stray]} lies far from the others, "
            f"which run from {others[0]} to {others[1]}. Correct it or delete it."
        )
    return times


def _cells(table: Table, name: str, rows: Codes) -> pd.Series:
    codes, cells = table.distinct(name)
    lines = table.frame.index[rows]
    return pd.Series(cells[codes[rows]], lines if lines.is_unique else None, name=name)


def _far_off(times: pd.Index) -> int | None:
    if len(times) < FEWEST_TO_JUDGE:
        return None
    dated = times.dtype.kind not in "iuf"
    gaps = np.diff(times.asi8 if dated else times.to_numpy(float)).astype(float)
    few = int(STRAY_SHARE * len(times)) + 1
    far = np.flatnonzero(gaps > (FAR_DATE if dated else FAR_NUMBER) * gaps[few:-few].max())
    if not len(far):
        return None
    late = far[far >= few]
    return int(late[0] + 1 if len(late) else far[-1])


def _require_no_wrap(times: pd.Series, unit: str | None, lines: pd.Index, place: str) -> None:
    """Weeks 51, 52, 1, 2 must not be sorted as 1, 2, 51, 52. Nor must the hours around midnight."""
    if times.dtype.kind not in "iuf" or not (unit == "hour" or is_one_of(str(times.name), "week month day hour")):
        return
    changes = np.diff(times.to_numpy(float))
    falls = np.flatnonzero(changes < 0)
    if len(falls) == 1 and len(changes) > 2 and times.iloc[-1] < times.iloc[0] - np.median(changes):
        raise NodecastError(
            f"{place} {lines[falls[0] + 1]}: the time starts again. Add a column of years or dates, or sort the rows."
        )


def _joined(table: Table, cells: dict[str, pd.Series]) -> pd.Series:
    """A date, or a year with its parts, and then perhaps the time of day."""
    parts = {part: _part_numbers(cells[name]) for part, name in date_parts(table, list(cells)).items()}
    rest = [name for name in cells if name not in date_parts(table, list(cells)).values()]
    clocks = [name for name in rest if table.content(name) is Content.ELAPSED]
    dates = [name for name in rest if name not in clocks]
    if len(dates) + ("year" in parts or "day" in parts) != 1:
        raise NodecastError(
            f"The columns {listed(cells)} do not make up a time. Give a date and a time of day, or columns called "
            "year, month, week, day, hour and minute."
        )
    hours = sum(parts[part] * size for part, size in HOURS_IN.items() if part in parts)
    hours = hours + sum(clock_hours(cells[name].astype(str)) for name in clocks)
    if dates:
        days = parse_times(cells[dates[0]], table.place, table.options)[0]
    else:
        days = _from_year(parts, " ".join(cells), table.options) if "year" in parts else parts["day"]
    times = days + (pd.to_timedelta(np.round(hours * 3600, 3), unit="s") if days.dtype.kind == "M" else hours / 24)
    typed = pd.DataFrame(cells)[times.isna()].astype(str)
    require_times(times[times.isna()], pd.Series([" ".join(row) for row in typed.to_numpy()], typed.index), table.place)
    return times


def _part_numbers(cells: pd.Series) -> pd.Series:
    """Also from `March`, `Q1` and `W05`."""
    if cells.dtype.kind in "iuf":
        return cells.astype(float)
    text = cells.astype(str).str.lower()
    digits = text.str[:3].map(MONTH_NUMBERS).fillna(text.str.replace(r"^(q|week|w) ?", "", regex=True))
    return pd.to_numeric(digits, errors="coerce").astype(float)


def _from_year(parts: dict[str, pd.Series], name: str, options: Options) -> pd.Series:
    def dates(month: pd.Series | int, day: pd.Series | int) -> pd.Series:
        return pd.to_datetime(pd.DataFrame({"year": parts["year"], "month": month, "day": day}), errors="coerce")

    if "week" in parts:
        return week_dates(parts["year"], parts["week"], name, options.weeks, "mmwr")
    if "month" in parts:
        return dates(parts["month"], parts.get("day", 1))
    if "quarter" in parts:
        return dates(3 * parts["quarter"] - 2, 1)
    return dates(1, 1) + pd.to_timedelta(parts.get("day", 1) - 1, unit="D")


def requested_times(times: Sequence[object]) -> tuple[pd.Index, str | None]:
    """Times that a user asks for, and their unit if they are elapsed ones."""
    cells = pd.Series(list(times), range(1, len(times) + 1), name="time")
    parsed, unit = parse_times(cells, "Requested time", Options())
    return pd.Index(parsed), unit
