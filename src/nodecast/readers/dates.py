"""A time column as people type it."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd
from jaxtyping import Int

from nodecast.errors import NodecastError
from nodecast.readers.numbers import looks_numeric, to_numbers

MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DAY_AND_MONTH = r"^(\d{1,2})[/.\- ]+(\d{1,2})[/.\- ]+(\d{4}|\d{2})\b"
WEEK = r"^(\d{4})[- ]?[wW](\d{1,2})$"
OFFSET = r"(?<=:\d\d)(?:\.\d+)? ?(Z|UTC|[+-]\d\d:?\d\d)$"
DATE = re.compile(
    rf"{DAY_AND_MONTH}|{WEEK}|^\d{{4}}([/-]\d\d?|\.\d\d?\.\d|[- ]?q[1-4]$)|^\d\d?/\d{{4}}$|(?<![a-z]){MONTH}\W.*\d\d",
    re.IGNORECASE,
)


def looks_like_date(cell: object) -> bool:
    return hasattr(cell, "year") or (isinstance(cell, str) and DATE.search(cell.strip()) is not None)


def parse_times(
    column: pd.Series,
    place: str,
    decimal: str = ".",
    day_first: bool | None = None,
    date_format: str | None = None,
    timezone: str | None = None,
) -> tuple[Int[np.ndarray, " row"], pd.Index]:
    """Each row's position among the sorted, distinct times, and those times."""
    codes, cells = pd.factorize(column)
    if (codes < 0).any():
        raise NodecastError(
            f"{place} {column.index[np.argmin(codes)]}: the time is blank. Fill it in or delete the row."
        )
    first_rows = np.searchsorted(np.maximum.accumulate(codes), np.arange(len(cells)))
    distinct = pd.Series(cells, column.index[first_rows], name=column.name)
    if isinstance(distinct.dtype, pd.CategoricalDtype):
        distinct = distinct.astype(distinct.cat.categories.dtype)
    if distinct.dtype.kind in "mMfiu" or isinstance(distinct.dtype, pd.PeriodDtype):
        distinct = distinct.astype(str) if distinct.dtype.kind in "iu" else distinct
    else:
        distinct = distinct.astype(str).str.strip()
    times = _parse(distinct, place, decimal, day_first, date_format) if distinct.dtype == "str" else pd.Index(distinct)
    if timezone and isinstance(times, pd.DatetimeIndex):
        try:
            times = times.tz_convert(timezone) if times.tz else times.tz_localize(timezone)
        except (ValueError, KeyError) as error:
            raise NodecastError(f"Cannot put the times in zone {timezone!r}: {error}. Check --timezone.") from None
    if times.is_monotonic_increasing and times.is_unique:
        return codes, times
    order, times = pd.factorize(times, sort=True)
    return order[codes], times


def _parse(text: pd.Series, place: str, decimal: str, day_first: bool | None, date_format: str | None) -> pd.Index:
    first = text.iloc[0]
    if date_format is None and text.str.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d").all():
        date_format = "%Y%m%d"
    if date_format is None and "date" in str(text.name).lower() and text.str.fullmatch(r"[2-6]\d{4}(\.\d+)?").all():
        raise NodecastError(
            f"{place} {text.index[0]}: {first!r} may be a spreadsheet's day number. Pass --date-format excel, or "
            "rename the column if it is a plain number."
        )
    if date_format == "excel":
        dates = pd.to_datetime(
            pd.Series(to_numbers(text, decimal, place), text.index), unit="D", origin="1899-12-30"
        ).dt.round("s")
    elif date_format:
        dates = pd.to_datetime(text, format=date_format, errors="coerce")
    elif looks_numeric(first) and not looks_like_date(first):
        if text.str.fullmatch(r"(19|20)\d\d(0[1-9]|[1-4]\d|5[0-3])").all() and text.str[:4].nunique() > 1:
            raise NodecastError(
                f"{place} {text.index[0]}: {first!r} may be a year with a month or with a week. "
                "Pass --date-format %Y%m, or write weeks as 2024-W05."
            )
        numbers = to_numbers(text, decimal, place)
        dates = pd.Series(np.where(np.isfinite(numbers), numbers, np.nan), text.index)
    elif text.str.match(DAY_AND_MONTH).any():
        dates = _day_and_month(text, place, day_first)
    elif re.match(WEEK, first):
        dates = pd.to_datetime(text.str.replace(WEEK, r"\1-\2-1", regex=True), format="%G-%V-%u", errors="coerce")
    elif re.fullmatch(rf"{MONTH}\W\d\d", first, re.IGNORECASE):
        raise NodecastError(f"{place} {text.index[0]}: {first!r} may end in a day or a year. Pass --date-format.")
    else:
        dates = _year_first_or_spelled(text)
    if dates.isna().any():
        row = int(np.argmax(dates.isna()))
        raise NodecastError(
            f"{place} {text.index[row]}: {text.iloc[row]!r} is not a time like the others. Correct it, delete the "
            "row, or pass --time or --date-format."
        )
    return pd.Index(dates)


def _day_and_month(text: pd.Series, place: str, day_first: bool | None) -> pd.Series:
    def iso(match: re.Match[str], first: bool) -> str:
        day, month = (match[1], match[2]) if first else (match[2], match[1])
        year = match[3] if len(match[3]) == 4 else ("19" if match[3] > "68" else "20") + match[3]
        return f"{year}-{month:0>2}-{day:0>2}"

    by_day, by_month = (
        _year_first_or_spelled(
            text.str.replace(DAY_AND_MONTH, lambda match, first=first: iso(match, first), regex=True)
        )
        for first in (True, False)
    )
    if day_first is None and by_day.count() == by_month.count() == len(text) and not by_day.equals(by_month):
        row = int(np.argmax(by_day != by_month))
        raise NodecastError(
            f"{place} {text.index[row]}: {text.iloc[row]!r} may have the day or the month first, and every other "
            "date fits both. Pass --day-first or --month-first."
        )
    return by_day if (by_day.count() >= by_month.count() if day_first is None else day_first) else by_month


def _year_first_or_spelled(text: pd.Series) -> pd.Series:
    offsets = text.str.extract(OFFSET)[0]
    bare = text.str.replace(OFFSET, "", regex=True)
    wall = pd.to_datetime(bare, format="ISO8601", errors="coerce")
    # The lenient parser would swap an impossible month with its day, so such a date never reaches it.
    spelled = wall.isna() & bare.map(looks_like_date) & ~bare.str.match(r"\d{4}\W(1[3-9]|[2-9]\d)")
    if spelled.any():
        wall = wall.astype("datetime64[us]").mask(
            spelled, pd.to_datetime(bare[spelled], format="mixed", errors="coerce")
        )
    if offsets.isna().all():
        return wall
    moments = pd.to_datetime(text.where(offsets.notna()), format="mixed", utc=True, errors="coerce")
    if moments.isna().any():
        return moments
    zone = pd.Timestamp(text.iloc[moments.argmax()]).tz
    # Daily rows stay at their hour on the clock, though the offset changes with the season.
    return wall.dt.tz_localize(zone) if wall.dt.time.nunique() == 1 else moments.dt.tz_convert(zone)
