"""Numbered weeks. ISO's run from Monday, and the CDC's MMWR weeks from Sunday."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd
from epiweeks import Week

from nodecast.errors import NodecastError

WEEK = pd.Timedelta(days=7)
MONDAY_TO_SATURDAY = pd.Timedelta(days=5)


def week_dates(years: pd.Series, weeks: pd.Series, name: str, given: str | None, usual: str) -> pd.Series:
    """An ISO week is named by its Monday, and an MMWR week by its Saturday. A week that does not exist is blank.

    The two systems put week 53 in different years, which tells them apart. Failing that, the column's `name` does.
    Failing that, `usual` will do as long as both mean the same week, for each holds that Monday and that Saturday.
    """
    dates = {system: _dates(years, weeks, system) for system in ("iso", "mmwr")}
    if given:
        return dates[given]
    if _misfit(dates["iso"]) != _misfit(dates["mmwr"]):
        return min(dates.values(), key=_misfit)
    if re.search("mmwr|epi|cdc", name, re.IGNORECASE):
        return dates["mmwr"]
    if re.search("iso|kw|woche", name, re.IGNORECASE):
        return dates["iso"]
    differ = (dates["mmwr"] - dates["iso"]).dropna() != MONDAY_TO_SATURDAY
    if differ.any():
        raise NodecastError(
            f"In {years[differ.idxmax()]:.0f}, ISO weeks and the CDC's MMWR weeks lie a week apart, and {name!r} may "
            "count either. Pass --weeks iso or --weeks mmwr."
        )
    return dates[usual]


def _dates(years: pd.Series, weeks: pd.Series, system: str) -> pd.Series:
    def date(year: float, number: float) -> object:
        try:
            week = Week(int(year), int(number), "iso" if system == "iso" else "cdc")
        except ValueError:
            return None
        return week.startdate() if system == "iso" else week.enddate()

    return pd.to_datetime(pd.Series(list(map(date, years, weeks)), years.index), errors="coerce")


def _misfit(dates: pd.Series) -> tuple[int, int]:
    """How many weeks do not exist, and how often a single week is skipped."""
    gaps = dates.dropna().drop_duplicates().sort_values().diff()
    return int(dates.isna().sum()), int(np.sum(gaps == 2 * WEEK))
