"""What the network is shown of the past: the latest steps, and the matching stretches of earlier seasons."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from nodecast.data.season import find_seasons
from nodecast.data.series import Series
from nodecast.data.windows import Origins

RECENT = 160  # steps
LONGEST_SHORT = 26  # six short seasons fit in the recent steps
WEEK = 7  # tried where no short season is known, as the network checks every season against the data
CYCLES = 6  # earlier long seasons
AROUND = np.array([-16, -12, -8, -6, -4, -2, -1, 0, 1, 2, 4, 6, 8, 12, 16, 22])  # the origin, in earlier seasons
# The year in weeks and in days; the day in half-hours, quarters, ten and five minutes; the week in hours.
USUAL_PERIODS = (365.25 / 7, 365.25, 48.0, 96.0, 144.0, 288.0, 168.0)
USUAL_SHORT = (4, 7, 12, 24)
NEAR = 0.04  # a season that was found this near to a calendar's is taken to be that one


@dataclass(frozen=True)
class Seasons:
    """In steps; 0 for none. They are hints, which the data need not bear out."""

    short: int = 0
    long: float = 0.0

    @classmethod
    def of(cls, series: Series, found: list[int] | None = None) -> Seasons:
        """The calendar's seasons come first if the data shows them or shows no other."""
        found = find_seasons(series) if found is None else found
        known = (*series.periods, *USUAL_PERIODS)
        shown = [next((usual for usual in known if abs(usual - lag) <= NEAR * usual), float(lag)) for lag in found]
        # A short season that is weaker than a long one is mostly an overtone of it.
        shown = shown[:1] + [period for period in shown[1:] if period > LONGEST_SHORT or period in USUAL_SHORT]
        hints = sorted([*shown, *series.periods], key=lambda period: period not in series.periods)
        short = next((round(period) for period in hints if round(period) <= LONGEST_SHORT), 0)
        longs = [period for period in hints if round(period) > LONGEST_SHORT]
        reached = [period for period in longs if period < series.lengths.max()]
        return cls(short, next(iter(reached or longs), 0.0))


@dataclass(frozen=True, eq=False)
class History:
    """Values as they were observed, with NaN for blanks. Time comes first, so that sums over it are fast."""

    recent: Float[np.ndarray, "lag origin node"]  # the last first
    around: Float[np.ndarray, "cycle offset origin node"]
    ahead: Float[np.ndarray, "cycle tap lead origin node"]  # just before, at and just after each lead
    leads: Int[np.ndarray, " lead"]
    seasons: Seasons

    @classmethod
    def read(cls, origins: Origins, target: int, leads: Int[np.ndarray, " lead"], seasons: Seasons) -> History:
        recent, period = observed(origins, target, np.arange(RECENT)), seasons.long
        if not period:
            blank = np.full((1, 1, *recent.shape[1:]), np.nan, recent.dtype)
            return cls(
                recent, blank.repeat(len(AROUND), 1), blank[None].repeat(3, 1).repeat(len(leads), 2), leads, seasons
            )
        cycles = np.arange(1, CYCLES + 1)[:, None]
        around = cycles * period - offsets(period)
        ahead = (cycles + (leads - 1) // period) * period - leads
        ahead = ahead[:, None] + max(1, round(period / 100)) * np.array([1, 0, -1])[:, None]
        earlier = (observed(origins, target, lags.round().astype(int).clip(0)) for lags in (around, ahead))
        return cls(recent, next(earlier), next(earlier), leads, seasons)


def offsets(period: float) -> Int[np.ndarray, " offset"]:
    """AROUND, stretched for a long season."""
    return AROUND * int(np.clip(round(period / 100), 1, 3))


def observed(origins: Origins, target: int, lags: Int[np.ndarray, "*lag"]) -> Float[np.ndarray, "*lag origin node"]:
    series = origins.series
    if series.regular:
        rows = origins.rows - lags[..., None]
        values = series.values[origins.runs, rows.clip(0), :, target]
        values[rows < 0] = np.nan
        return values
    values = np.where(origins.seen(lags.ravel()), origins.past(lags.ravel()), np.nan)[..., target]
    return values.swapaxes(0, 1).reshape(*lags.shape, len(origins), series.nodes)


def future(origins: Origins, target: int, leads: Int[np.ndarray, " lead"]) -> Float[np.ndarray, "lead origin node"]:
    series = origins.series
    if not series.regular:
        return origins.future(leads.max())[..., target].swapaxes(0, 1)[leads - 1]
    rows = origins.rows + leads[:, None]
    values = series.values[origins.runs, np.minimum(rows, series.values.shape[1] - 1), :, target]
    values[rows >= series.lengths[origins.runs]] = np.nan
    return values
