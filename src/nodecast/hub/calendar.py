"""Which round a forecast is for, which data it may use, and the dates that the hub's horizons stand for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from nodecast.data.timeaxis import ON_GRID, TimeAxis
from nodecast.errors import NodecastError
from nodecast.hub.tasks import HORIZON, Hub, Rounds
from nodecast.panel import Panel
from nodecast.pipeline.schema import STEP_TOLERANCE

UNIT_DAYS = {"day": 1, "week": 7, "month": 30.44}
LATEST_STEPS, LATEST_DAYS = 2, 7  # a round that lies further than both after the data is not taken for granted
WEEKS_IN_YEAR = 52  # a season that is moved keeps its weekdays


@dataclass(frozen=True, eq=False)
class Calendar:
    rounds: Rounds
    panel: Panel  # as it stood before the round
    reference: pd.Timestamp
    zero: pd.Timestamp  # the date of horizon 0

    @classmethod
    def of(cls, hub: Hub, panel: Panel, reference_date: Any, horizon_zero: Any) -> Self:
        if not panel.axis.dated or panel.axis.within_day or not panel.axis.regular or len(panel.runs) > 1:
            raise NodecastError("A hub's data is one run, with evenly spaced dates as time. Give it in that form.")
        by_date = {pd.Timestamp(date): rounds for rounds in hub.rounds for date in rounds.dates}
        if reference_date is None:
            reference = _next_round(by_date, panel)
        elif (reference := as_date(reference_date)) not in by_date:
            nearest = min(by_date, key=lambda date: abs(date - reference))
            raise NodecastError(f"The hub has no round on {iso(reference)}. The nearest is on {iso(nearest)}.")
        rounds = by_date[reference]
        known = _known_before(panel, _first_unknown(rounds, reference))
        return cls(rounds, known, reference, reference if horizon_zero is None else as_date(horizon_zero))

    @property
    def last(self) -> pd.Timestamp:
        return last_date(self.panel)

    def date_of(self, horizon: int, unit: str | None) -> pd.Timestamp:
        step = self._position(self.last + pd.Timedelta(days=UNIT_DAYS.get(unit or "", 0))) - self._position(self.last)
        if unit not in UNIT_DAYS or abs(step - 1) > STEP_TOLERANCE:
            raise NodecastError(
                f"The hub counts horizons by the {unit}, and the data has {self.panel.axis.describe()}. Give it a row "
                f"for each {unit}."
            )
        date = self.zero + pd.DateOffset(**{f"{unit}s": horizon})
        return date + pd.offsets.MonthEnd(0) if unit == "month" and self.zero.is_month_end else date

    def lead_of(self, date: pd.Timestamp) -> int:
        lead = self.steps_to(date)
        if abs(lead - round(lead)) > ON_GRID:
            raise NodecastError(
                f"The hub asks for {date:%A} {iso(date)}, and the data's rows fall on other days, the last on "
                f"{self.last:%A} {iso(self.last)}. Date the rows as the hub does or, if its horizon 0 is not its "
                "round's date, give that with --horizon-zero."
            )
        return round(lead)

    def steps_to(self, date: pd.Timestamp) -> float:
        return self._position(date) - self._position(self.last)

    def season_like(self, dates: Sequence[str]) -> tuple[pd.Timestamp, pd.Timestamp]:
        """From the first of the dates to the last, in the year that is nearest to the round."""
        first, last, year = pd.Timestamp(min(dates)), pd.Timestamp(max(dates)), pd.Timedelta(weeks=WEEKS_IN_YEAR)
        shift = year * round((self.reference - (first + (last - first) / 2)) / year)
        return first + shift, last + shift

    def _position(self, date: pd.Timestamp) -> float:
        axis = replace(self.panel.axis, zone=None)  # a hub's dates are on the wall clock
        return float(axis.positions(np.array([date.to_datetime64()]))[0])


def as_date(value: Any) -> pd.Timestamp:
    try:
        date = pd.to_datetime(str(value), format="ISO8601")
    except ValueError:
        date = pd.NaT
    if pd.isna(date):
        raise NodecastError(f"{value!r} is not a date. Write it as 2025-01-11.")
    return date.tz_localize(None).normalize()


def iso(date: pd.Timestamp) -> str:
    return f"{date:%Y-%m-%d}"


def days(axis: TimeAxis, times: np.ndarray) -> pd.DatetimeIndex:
    return axis.labels(times).tz_localize(None).normalize()


def last_date(panel: Panel) -> pd.Timestamp:
    return days(panel.axis, panel.times)[_reported_rows(panel) - 1]


def _targets(panel: Panel) -> list[int]:
    return [panel.variables.index(name) for name in panel.roles.targets]


def _reported_rows(panel: Panel) -> int:
    rows = np.flatnonzero(panel.mask[0][..., _targets(panel)].any((1, 2)))
    if not len(rows):
        raise NodecastError("The data has no values from before the round. Choose a later --reference-date.")
    return int(rows[-1]) + 1


def _first_unknown(rounds: Rounds, reference: pd.Timestamp) -> pd.Timestamp:
    """Where horizons start at 1, the round's own date is the last that is known."""
    horizons = [horizon for task in rounds.tasks for horizon in task.values(HORIZON)]
    return reference + pd.Timedelta(days=int(min(horizons, default=0) >= 1))


def _next_round(by_date: dict[pd.Timestamp, Rounds], panel: Panel) -> pd.Timestamp:
    last = last_date(panel)
    later = [date for date, rounds in by_date.items() if _first_unknown(rounds, date) > last]
    soon = days(
        panel.axis, panel.axis.after(panel.times[0, [_reported_rows(panel) - 1]], np.array([LATEST_STEPS * 1.0]))
    )
    if later and min(later) <= max(soon[0], last + pd.Timedelta(days=LATEST_DAYS)):
        return min(later)
    earlier = [date for date in by_date if date not in later]
    near = [
        f"{word} is on {iso(pick(dates))}"
        for word, pick, dates in (("last", max, earlier), ("next", min, later))
        if dates
    ]
    raise NodecastError(
        f"The data ends on {iso(last)}, and no round follows it closely: the {' and the '.join(near)}. Bring the data "
        "and tasks.json up to date, or choose a round with --reference-date."
    )


def _known_before(panel: Panel, first_unknown: pd.Timestamp) -> Panel:
    """Without later values. Of versioned data, the last version that had none."""
    rows = int(np.sum(days(panel.axis, panel.times) < first_unknown))
    if rows < _reported_rows(panel) and panel.versions is not None:
        version = int(panel.versions.first_reports()[0, rows:].min())
        panel = panel.as_of(panel.versions.dates[version - 1]) if version else panel
    if rows < _reported_rows(panel):
        values = panel.values.copy()
        values[0, rows:, :, _targets(panel)] = np.nan
        panel = replace(panel, values=values, versions=None)
    if panel.roles.known or _reported_rows(panel) == panel.lengths[0]:
        return panel
    return panel.select(lengths=_reported_rows(panel))
