"""A column of times as people type it."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import timezone

import numpy as np
import pandas as pd

from nodecast.data.timeaxis import ELAPSED_UNITS
from nodecast.errors import NodecastError
from nodecast.readers.numbers import GROUPED, find_decimal, looks_numeric, to_numbers
from nodecast.readers.options import Options
from nodecast.readers.weeks import week_dates

MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)"
)
# Patterns are matched against whole cells in lower case.
CLOCK = r"(?:(\d+)(?: days?,? |\.)|1900-01-(\d\d) )?(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?: ?([ap])m)?"
UNITS = {"s": "second", "sec": "second", "min": "minute", "h": "hour", "hr": "hour", "d": "day"}
UNITS |= {unit: unit for unit in ELAPSED_UNITS}
WITH_UNIT = rf"(-?\d+(?:[.,]\d+)?) ?({'|'.join(UNITS)})s?"
NUMBERED = r"(?:(?:day|week|month|year|hour|time)[ _]?|\d{4} \[yr)(-?\d+(?:\.\d+)?)\]?"
WEEK = r"(\d{4})[-_ ]?(?:w|wk|kw|ew|week) ?(\d\d?)"
PERIOD = r"(\d{4})[- ]?([mqsh])(\d\d?)(?:d(\d\d))?"
QUARTER_FIRST = r"q([1-4])[-/ ](\d{4})"
YEAR_AND_NUMBER = r"((?:1[6-9]|2\d)\d\d)[-/_](\d\d?)"
DAY_AND_MONTH = r"^(\d{1,2})[/.\- ]+(\d{1,2})[/.\- ]+(\d{4}|\d{2})\b"
YEAR_FIRST = r"\d{4}([-/.])\d\d?[-/.]\d\d?(?:\D.*)?"
SPELLED = rf"(?:.*[^a-z])?{MONTH}(?:[^a-z].*)?\d\d.*|\d{{4}}\W{MONTH}|\d\d?[/-]\d{{4}}"
OFFSET = r"^(.*:\d\d(?:\.\d+)?(?: ?[AP]M)?) ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$"
COMPACT_DATE = r"(?:18|19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d(?:[0-2]\d(?:[0-5]\d){0,2})?"
COMPACT_YEAR_AND_NUMBER = r"((?:19|20)\d\d)(0[1-9]|[1-4]\d|5[0-3])"
MONTHS_IN = {"m": 1, "q": 3, "s": 6, "h": 6}
EPOCH_SECONDS = (3e8, 4.1e9)  # 1979 to 2099
FIRST_SHEET_DAY = 20_000  # 1954
SAMPLE = 100  # cells that settle a column's form

_DATE = re.compile("|".join([WEEK, PERIOD, QUARTER_FIRST, YEAR_AND_NUMBER, DAY_AND_MONTH + ".*", YEAR_FIRST, SPELLED]))
_ELAPSED = re.compile("|".join([CLOCK, WITH_UNIT, NUMBERED]))


def looks_like_date(cell: str) -> bool:
    return _DATE.fullmatch(cell.lower()) is not None


def looks_elapsed(cell: str) -> bool:
    return _ELAPSED.fullmatch(cell.lower()) is not None


def parse_times(cells: pd.Series, place: str, options: Options) -> tuple[pd.Series, str | None]:
    """Dates or numbers, and the unit of elapsed times. The cells' index holds their lines, for messages."""
    if cells.dtype.kind in "mM" or isinstance(cells.dtype, pd.PeriodDtype):
        return cells, None
    if cells.dtype.kind == "f" and not (cells % 1).any() and cells.abs().max() < 2**63:
        cells = cells.astype(np.int64)
    if cells.dtype.kind in "iuf" and not options.date_format and not _may_be_coded(cells):
        return require_times(cells.where(np.isfinite(cells)), cells, place), None
    text = cells.astype(str).str.strip()
    times, unit = _parse(text, place, options)
    return require_times(times, text, place), unit


def require_times(times: pd.Series, cells: pd.Series, place: str) -> pd.Series:
    if times.isna().any():
        row = int(np.argmax(times.isna()))
        raise NodecastError(
            f"{place} {cells.index[row]}: {str(cells.iloc[row])!r} is not a time like the others. Correct it, delete "
            "the row, or pass --time or --date-format."
        )
    return times


def clock_hours(text: pd.Series) -> pd.Series:
    """`h:mm:ss` in hours. A spreadsheet writes what lies past 24 hours as a day in January 1900."""
    parts = _extract(text, CLOCK)
    days, sheet_days, hours, minutes, seconds = (parts[column].astype(float) for column in range(5))
    hours = hours.mask(parts[5] == "a", hours % 12).mask(parts[5] == "p", hours % 12 + 12)
    return 24 * days.fillna(sheet_days).fillna(0) + hours + minutes / 60 + seconds.fillna(0) / 3600


def _may_be_coded(numbers: pd.Series) -> bool:
    """Whether numbers are large enough to spell dates. The smallest that do are a spreadsheet's."""
    return bool(numbers.median() >= FIRST_SHEET_DAY)


def _parse(text: pd.Series, place: str, options: Options) -> tuple[pd.Series, str | None]:
    """Most cells settle the form, so that the one that is mistyped is the one reported."""
    sample = text.iloc[:: len(text) // SAMPLE + 1].str.lower()

    def mostly(pattern: str) -> bool:
        return bool(sample.str.fullmatch(pattern).mean() > 0.5)

    if options.date_format == "excel":
        days = pd.Series(to_numbers(text, place, options), text.index)
        return pd.to_datetime(days, unit="D", origin="1899-12-30").dt.round("s"), None
    if options.date_format:
        return pd.to_datetime(text, format=options.date_format, errors="coerce"), None
    if mostly(CLOCK):
        return clock_hours(text), "hour"
    if mostly(WITH_UNIT):
        return _with_units(text)
    forms: dict[str, Callable[[], pd.Series]] = {
        NUMBERED: lambda: _extract(text, NUMBERED)[0].astype(float),
        WEEK: lambda: week_dates(*_number_pair(text, WEEK), "ISO", options.weeks, "iso"),
        PERIOD: lambda: _periods(text),
        QUARTER_FIRST: lambda: _periods(text.str.lower().str.replace(QUARTER_FIRST, r"\2q\1", regex=True)),
        YEAR_AND_NUMBER: lambda: _months_or_weeks(text, YEAR_AND_NUMBER, place, options),
        COMPACT_DATE: lambda: pd.to_datetime(text.str.ljust(14, "0"), format="%Y%m%d%H%M%S", errors="coerce"),
        COMPACT_YEAR_AND_NUMBER: lambda: _months_or_weeks(text, COMPACT_YEAR_AND_NUMBER, place, options),
    }
    for pattern, parse in forms.items():
        if mostly(pattern):
            return parse(), None
    if mostly(rf"{MONTH}\W\d\d"):
        raise NodecastError(
            f"{place} {text.index[0]}: {text.iloc[0]!r} may end in a day or a year. Pass --date-format."
        )
    if looks_numeric(sample.iloc[0]) and not looks_like_date(sample.iloc[0]):
        return _numbers(text, place, options), None
    if text.str.match(DAY_AND_MONTH).any():
        return _day_and_month(text, place, options.day_first), None
    return _year_first_or_spelled(text), None


def _extract(text: pd.Series, pattern: str) -> pd.DataFrame:
    return text.str.lower().str.extract(f"^(?:{pattern})$")


def _number_pair(text: pd.Series, pattern: str) -> tuple[pd.Series, pd.Series]:
    parts = _extract(text, pattern).astype(float)
    return parts[0], parts[1]


def _first_days(years: pd.Series, months: pd.Series, days: pd.Series | int = 1) -> pd.Series:
    return pd.to_datetime(pd.DataFrame({"year": years, "month": months, "day": days}), errors="coerce")


def _with_units(text: pd.Series) -> tuple[pd.Series, str]:
    """In the unit that most cells have."""
    parts = _extract(text, WITH_UNIT)
    units = parts[1].map(UNITS)
    unit = units.mode()[0]
    return parts[0].str.replace(",", ".").astype(float) * (units.map(ELAPSED_UNITS) / ELAPSED_UNITS[unit]), unit


def _periods(text: pd.Series) -> pd.Series:
    parts = _extract(text, PERIOD)
    months = (parts[2].astype(float) - 1) * parts[1].map(MONTHS_IN) + 1
    return _first_days(parts[0].astype(float), months, parts[3].astype(float).fillna(1))


def _months_or_weeks(text: pd.Series, pattern: str, place: str, options: Options) -> pd.Series:
    """`2024-05` is a month or a week: whichever the column's name says, or else leaves fewer gaps."""
    years, numbers = _number_pair(text, pattern)
    name = str(text.name).lower()
    if len(text) > 1 and ((years + 1) % 100 == numbers).all():  # 2019/20, 2020/21
        return years
    as_months, as_weeks = (
        _filled((12 * years + numbers)[numbers <= 12], len(text)),
        _filled(52 * years + numbers, len(text)),
    )
    if options.weeks or re.search("week|wk|woche", name) or (as_weeks > as_months and "month" not in name):
        return week_dates(years, numbers, str(text.name), options.weeks, "iso")
    if pattern == COMPACT_YEAR_AND_NUMBER and as_weeks == as_months and not re.search("month|mm", name):
        raise NodecastError(
            f"{place} {text.index[0]}: {text.iloc[0]!r} may be a year with a month or with a week. Pass "
            "--date-format %Y%m for months, or --weeks iso or --weeks mmwr."
        )
    return _first_days(years, numbers)


def _filled(steps: pd.Series, cells: int) -> float:
    """The share of their span that these steps fill, times the share of the cells that gave a step."""
    return steps.count() ** 2 / (steps.max() - steps.min() + 1) / cells if steps.count() else 0.0


def _numbers(text: pd.Series, place: str, options: Options) -> pd.Series:
    if "date" in str(text.name).lower() and text.str.fullmatch(r"[2-6]\d{4}([.,]\d+)?").all():
        raise NodecastError(
            f"{place} {text.index[0]}: {text.iloc[0]!r} may be a spreadsheet's day number. Pass --date-format excel, "
            "or rename the column if it is a plain number."
        )
    # A header's times may have points where the values have commas. Only 1.000 could then be misread.
    grouped = text.str.fullmatch(GROUPED % "[.,]").any()
    decimal = options.decimal if grouped and options.decimal else find_decimal([text])
    numbers = pd.Series(to_numbers(text, place, replace(options, decimal=decimal)), text.index)
    for power, unit in enumerate(("s", "ms", "us", "ns")):
        if (numbers / 1000**power).between(*EPOCH_SECONDS).all():
            exact = text.astype(np.int64) if text.str.isdigit().all() else numbers
            return pd.to_datetime(exact, unit=unit).dt.round("us")
    return numbers.where(np.isfinite(numbers))


def _day_and_month(text: pd.Series, place: str, day_first: bool | None) -> pd.Series:
    full = text
    for century, years in (("19", r"69|[7-9]\d"), ("20", r"\d\d")):
        parts = full.str.extract(rf"^(\d\d?[/.\- ]+\d\d?[/.\- ]+)((?:{years})\b.*)")
        full = (parts[0] + century + parts[1]).fillna(full) if parts[0].notna().any() else full
    by_day, by_month = (
        _year_first_or_spelled(full.str.replace(DAY_AND_MONTH, order, regex=True))
        for order in (r"\3-\2-\1", r"\3-\1-\2")
    )
    if day_first is None and by_day.count() == by_month.count() == len(text) and not by_day.equals(by_month):
        row = int(np.argmax(by_day != by_month))
        raise NodecastError(
            f"{place} {text.index[row]}: {text.iloc[row]!r} may have the day or the month first, and every other "
            "date fits both. Pass --day-first or --month-first."
        )
    if day_first is None:
        day_first = by_day.count() >= by_month.count()
    return by_day if day_first else by_month


def _year_first_or_spelled(text: pd.Series) -> pd.Series:
    text = text.str.replace(r"^\d{4}-\d\d-\d\d/(\d{4}-\d\d-\d\d)$", r"\1", regex=True)  # a week is named by its end
    zoned = text.str.match(OFFSET).astype(bool)
    bare = text.str.replace(OFFSET, r"\1", regex=True) if zoned.any() else text
    wall = pd.to_datetime(bare, format="ISO8601", errors="coerce").dt.as_unit("us").copy()
    # The lenient parser would swap an impossible month with its day, so such a date never reaches it.
    rest = bare[wall.isna() & ~bare.str.match(r"\d{4}\W(1[3-9]|[2-9]\d)").astype(bool)]
    if spelled := [line for line, cell in rest.items() if looks_like_date(cell)]:
        wall.loc[spelled] = pd.to_datetime(rest[spelled], format="mixed", errors="coerce")
    if not zoned.any():
        return wall
    offsets = text.str.replace(OFFSET, r"\2", regex=True).where(zoned).replace({"UTC": "Z", "GMT": "Z"})
    shifts = offsets.map(
        {each: pd.Timestamp(f"2000-01-01T00:00{each}").utcoffset() for each in offsets[zoned].unique()}
    )
    moments = wall - pd.to_timedelta(shifts)
    if moments.isna().any():
        return moments
    zone = timezone(shifts.iloc[moments.argmax()])
    # Daily rows stay at their hour on the clock, though the offset changes with the season.
    daily = (wall - wall.dt.normalize()).nunique() == 1
    return wall.dt.tz_localize(zone) if daily else moments.dt.tz_localize("UTC").dt.tz_convert(zone)
