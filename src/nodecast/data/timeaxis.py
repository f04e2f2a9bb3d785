"""The time axis: between the user's dates or numbers and the steps that models count in."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone

import numpy as np
import pandas as pd
from jaxtyping import Float, Shaped

from nodecast.data.opening import count_open, find_opening, open_per_day, open_time

DAY = 86400.0
STEP_DIGITS = 3  # a time that is a number is spelt to a thousandth of a step
ON_GRID = 0.02  # times this close to a whole step are on it: files round their times
CALENDARS = {
    "MS": "month",
    "ME": "month",
    "BMS": "month",
    "BME": "month",
    "SMS": "half-month",
    "SME": "half-month",
    "B": "working day",
}
YEAR = 365.2425  # days
PERIODS: dict[str, tuple[float, ...]] = {
    "number": (),
    "second": (DAY, 7 * DAY, YEAR * DAY),
    "day": (7, YEAR),
    "working day": (5, YEAR * 5 / 7),
    "half-month": (24,),
    "month": (12,),
}
ELAPSED_UNITS = {"second": 1.0, "minute": 60.0, "hour": 3600.0, "day": DAY}
LARGER_UNITS = (("second", 60, "minute"), ("minute", 60, "hour"), ("hour", 24, "day"), ("day", 7, "week"))
OPEN_TIME = "open time"
SINGLE_STEPS = 0.25  # of the gaps must be one step, for a step to be the grid's
LAST_COMMON_DAY = 28  # that every month has
KEPT_DIGITS = 9  # of a numeric time, after its step's first
EPOCH = np.datetime64("1970-01-01", "us")

Times = Shaped[np.ndarray, "*#shape"]  # floats, or datetime64 (UTC where there is a zone)
Steps = Float[np.ndarray, "*#shape"]


@dataclass(frozen=True)
class TimeAxis:
    """A time is `origin + step * position`, counted in `unit`.

    The unit is `number`, elapsed `second`s, wall-clock `day`s, a key of CALENDARS, or the `open time`s of a week
    that is closed at others. The dates of a calendar lie `shift` seconds after its own, which is how the 15th of each
    month is written.
    """

    unit: str = "number"
    step: float = 1.0
    origin: float = 0.0
    shift: float = 0.0
    zone: str | None = None
    regular: bool = True
    opening: tuple[float, ...] = ()  # the open times, in seconds from Monday on the wall clock
    elapsed: str | None = None  # what numbers count, if the times were typed with a unit

    @classmethod
    def infer(cls, times: Shaped[np.ndarray, "run time"], zone: str | None = None) -> TimeAxis:
        axis = cls._for_dates(_distinct(times), zone) if times.dtype.kind == "M" else cls()
        counts = axis._count(times)
        gaps = np.diff(counts, axis=1)
        gaps = gaps[gaps > 0]
        axis = replace(axis, origin=float(np.nanmin(counts)))
        if not gaps.size:
            return axis
        for guess in (np.median(gaps), gaps.min()):
            multiples = np.maximum(np.round(gaps / guess), 1)
            step = gaps.sum() / multiples.sum()
            if np.abs(gaps / step - multiples).max() < 2 * ON_GRID and np.mean(multiples == 1) >= SINGLE_STEPS:
                return replace(axis, step=float(step))
        step = float(np.median(gaps))
        return replace(axis, step=step if axis.unit in ("number", "second") else float(round(step)), regular=False)

    @classmethod
    def _for_dates(cls, times: Times, zone: str | None) -> TimeAxis:
        wall = cls("day", zone=zone).labels(times).tz_localize(None)
        days = wall.normalize()
        if (wall - days).nunique() > 1:
            return cls._unless_closed("second", wall, zone)
        clock, gaps = (wall - days)[0].total_seconds(), np.diff(days) / np.timedelta64(1, "D")
        if not len(gaps):
            return cls("day", zone=zone)
        if days.day.nunique() == 1 and days.day[0] <= LAST_COMMON_DAY:
            return cls("MS", shift=clock + DAY * (days.day[0] - 1), zone=zone)
        for calendar in CALENDARS:
            offset = pd.tseries.frequencies.to_offset(calendar)
            # Weekdays are a calendar only once a weekend was skipped, and weekly dates can fall on month ends.
            likely = gaps.min() == 1 and np.any(gaps == 3) if calendar == "B" else np.any(gaps % 7 != 0)
            if likely and all(map(offset.is_on_offset, days)):
                return cls(calendar, shift=clock, zone=zone)
        return cls._unless_closed("day", wall, zone)

    @classmethod
    def _unless_closed(cls, unit: str, wall: pd.DatetimeIndex, zone: str | None) -> TimeAxis:
        opening = find_opening(wall)
        return cls(OPEN_TIME if opening else unit, zone=zone, opening=opening)

    @property
    def dated(self) -> bool:
        return self.unit != "number"

    @property
    def periods(self) -> tuple[float, ...]:
        """The day, the week and the year in steps, where they span at least two."""
        counts: tuple[float, ...]
        if self.opening:
            counts = (open_per_day(self.opening) or 0, len(self.opening), len(self.opening) * YEAR / 7)
        else:
            counts = PERIODS[CALENDARS.get(self.unit, self.unit)]
        return tuple(count / self.step for count in counts if count >= 2 * self.step)

    @property
    def within_day(self) -> bool:
        """Whether a day may hold several times."""
        return self.unit == "second" or len({second % DAY for second in self.opening}) > 1

    def positions(self, times: Times) -> Steps:
        return (self._count(times) - self.origin) / self.step

    def after(self, start: Times, steps: Steps) -> Times:
        """The times that lie so many steps after `start`."""
        counts = self._count(start) + self.step * steps
        if not self.dated:
            return np.round(counts, KEPT_DIGITS - int(np.floor(np.log10(self.step))))
        if self.unit in CALENDARS:
            first, days = self._calendar(start, int(np.max(np.abs(steps)) * self.step) + 2)
            counts = np.interp(counts, first + np.arange(len(days)), days)
        if self.unit == OPEN_TIME:
            counts = open_time(self.opening, counts) / DAY
        seconds = counts if self.unit == "second" else np.round(counts * DAY, 3)
        moments = EPOCH + np.round(seconds * 1e6).astype("timedelta64[us]")
        if self.unit == "second" or self.zone is None:
            return moments
        local = pd.DatetimeIndex(moments.ravel()).tz_localize(self.zone, ambiguous=True, nonexistent="shift_forward")
        return local.tz_convert(None).to_numpy().reshape(moments.shape)

    def labels(self, times: Times) -> pd.Index:
        """The times as the user knows them, flattened."""
        flat = np.ravel(times)
        if not self.dated:
            whole = np.all(flat == np.round(flat)) and np.all(np.abs(flat) < 2**53)
            return pd.Index(flat.astype(np.int64) if whole else flat)
        dates = pd.DatetimeIndex(flat)
        return dates.tz_localize("UTC").tz_convert(self.zone) if self.zone else dates

    def text(self, time: Times | np.generic) -> str:
        if self.dated:
            return str(self.labels(np.asarray(time)).astype(str)[0])
        decimals = max(STEP_DIGITS - int(np.floor(np.log10(self.step))), 0)
        return np.format_float_positional(float(np.ravel(time)[0]), decimals, trim="-")

    def describe(self) -> str:
        size, unit = self.step, self.elapsed or CALENDARS.get(self.unit, self.unit)
        if self.opening:
            size, unit = np.diff(self.opening, append=self.opening[0] + 7 * DAY).min(), "second"
        for small, factor, large in LARGER_UNITS:
            if unit == small and size % factor == 0 and not self.elapsed:
                size, unit = size / factor, large
        step = f"{size:.6g}" if unit == "number" else f"1 {unit}" if size == 1 else f"{size:.6g} {unit}s"
        if self.opening:
            step += f" while open, {len(self.opening)} times a week"
        return f"a step of {step}" if self.regular else f"uneven, with a typical step of {step}"

    def _count(self, times: Times) -> Steps:
        if not self.dated:
            return np.asarray(times, float)
        if self.unit == "second":
            return (times - EPOCH) / np.timedelta64(1, "s")
        wall = self.labels(times).tz_localize(None).to_numpy().reshape(np.shape(times))
        if self.unit == OPEN_TIME:
            return count_open(self.opening, (wall - EPOCH) / np.timedelta64(1, "s"))
        days = (wall - EPOCH) / np.timedelta64(1, "D")
        if self.unit == "day":
            return days
        first, grid = self._calendar(times, 2)
        return np.interp(days, grid, first + np.arange(len(grid)))

    def _calendar(self, times: Times, extra: int) -> tuple[int, Float[np.ndarray, " date"]]:
        """The calendar's dates around `times`, as days since 1970, and the running number of the first."""
        offset = pd.tseries.frequencies.to_offset(self.unit)
        start = offset.rollback(pd.Timestamp(np.nanmin(times)).normalize()) - extra * offset
        end = offset.rollforward(pd.Timestamp(np.nanmax(times)).normalize()) + (extra + 1) * offset
        first = 12 * start.year + start.month
        if self.unit == "B":
            first = int(np.busday_count("1970-01-01", start.date()))
        elif self.unit in ("SMS", "SME"):
            second_half = start.day >= (15 if self.unit == "SMS" else LAST_COMMON_DAY)
            first = 2 * first + int(second_half)
        dates = pd.date_range(start, end, freq=offset).to_numpy()
        return first, (dates - EPOCH) / np.timedelta64(1, "D") + self.shift / DAY


def _distinct(times: Times) -> Shaped[np.ndarray, " time"]:
    ordered = np.sort(times[~np.isnat(times)])
    return ordered[np.append(True, ordered[1:] > ordered[:-1])]


def as_times(values: object) -> tuple[Shaped[np.ndarray, " time"], str | None]:
    """Numbers or dates in the form that a Panel keeps them, and the name of their zone."""
    index = pd.Index(values)
    if isinstance(index, pd.PeriodIndex):  # a week is named by its last day, as its frequency is
        index = index.to_timestamp(how="end").normalize() if "W-" in index.freqstr else index.to_timestamp()
    if isinstance(index, pd.TimedeltaIndex):
        index = index / pd.Timedelta(days=1)
    if pd.api.types.is_numeric_dtype(index):
        return index.to_numpy(float), None
    if index.dtype == object and len(index) and isinstance(last := index[-1], datetime) and last.tzinfo:
        index = pd.to_datetime(index, utc=True).tz_convert(_zone_name(last))  # their offsets may differ
    dates = pd.DatetimeIndex(index).as_unit("us")
    if dates.tz is None:
        return dates.to_numpy(), None
    return dates.tz_convert(None).to_numpy(), _zone_name(dates.max())


def _zone_name(moment: datetime) -> str:
    """The name that zoneinfo, pytz or dateutil has for the zone, or else its offset at this moment."""
    zone = moment.tzinfo
    _, in_database, from_file = str(getattr(zone, "_filename", "")).rpartition("zoneinfo/")
    name = getattr(zone, "key", None) or getattr(zone, "zone", None) or (from_file if in_database else None)
    return name or str(timezone(moment.utcoffset() or timedelta()))
