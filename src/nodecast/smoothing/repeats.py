"""Sensors that repeat a value, or have stopped reporting, for longer than their record makes likely."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import scipy
from jaxtyping import Bool, Float, Int

from nodecast.smoothing.bend import grains_of
from nodecast.smoothing.clock import Cells, Clock, Mask, PerSeries, Variables, count_of, mean_of

SHORTEST = 3  # rows of a stretch that may be a fault
NEARBY = 12  # stretches on each side, which show how often values repeat there
JEFFREYS = 0.5  # the prior's repeats, and its changes
GENTLE_GRAINS, GENTLE_SPREAD = 5, 0.02  # a change is gentle if it is within either
NEARLY_GENTLE = 2.0  # times a gentle change that has led to the same value
LIMIT_VISITS = 3  # to a series' very lowest or highest value, which make that a limit
# Long stretches are a habit if there are so many others of the same value, or if the others hold a share of the cells.
HABIT_COUNT, HABIT_SHARE, ANY_VALUE_SHARE = 4, 0.1, 0.25
LENGTH_DOUBT = 0.15  # the least standard deviation of a habit's log lengths

Numbers = Float[np.ndarray, " stretch"]
Groups = Int[np.ndarray, " stretch"]
Choice = Bool[np.ndarray, " stretch"]


@dataclass(frozen=True, eq=False)
class Stretches:
    """Of equal values in a row, blanks aside. Most hold a single value."""

    series: Groups
    runs: Groups
    values: Numbers
    lengths: Groups

    @classmethod
    def of(cls, cells: Cells, clock: Clock) -> Self:
        series, rows = np.nonzero(~np.isnan(cells))
        keys = series, clock.runs[rows], cells[series, rows]
        starts = np.flatnonzero(np.any([np.diff(key, prepend=np.nan) != 0 for key in keys], 0))
        return cls(keys[0][starts], keys[1][starts], keys[2][starts], np.diff(starts, append=len(rows)))

    @property
    def entries(self) -> Numbers:
        """The change into each, or out of one that opens a run; NaN for one that is a whole run."""
        joined = (np.diff(self.series) == 0) & (np.diff(self.runs) == 0)
        changes = np.pad(np.where(joined, np.abs(np.diff(self.values)), np.nan), 1, constant_values=np.nan)
        return np.where(np.isnan(changes[:-1]), changes[1:], changes[:-1])

    @cached_property
    def levels(self) -> Groups:
        """A number for each value of each series."""
        codes, distinct = pd.factorize(self.values)
        return pd.factorize(self.series * len(distinct) + codes)[0]

    def by_coincidence(self) -> Numbers:
        """The chance that a cell lies in so long a stretch, if values repeat as often as in the stretches nearby.

        Only the first repeats of those count, so that one stuck stretch does not excuse the next. A series with few
        stretches borrows from the series beside it.
        """
        places = np.arange(len(self.lengths))
        first, end = (np.searchsorted(self.series, self.series, side) for side in ("left", "right"))
        few = end - first < NEARBY
        start = np.maximum(places - NEARBY, np.where(few, 0, first))
        stop = np.minimum(places + NEARBY + 1, np.where(few, len(places), end))

        def nearby(counts: np.ndarray) -> Numbers:
            totals = np.append(0, np.cumsum(counts))
            return totals[stop] - totals[start] - counts + JEFFREYS

        repeats, changes = nearby(np.minimum(self.lengths, SHORTEST) - 1), nearby(self.lengths < SHORTEST)
        logs = scipy.special.betaln(repeats + self.lengths - 1, changes) - scipy.special.betaln(repeats, changes)
        return np.minimum(self.lengths * np.exp(logs), 1)

    def by_habit(self, chosen: Choice, groups: Groups, cells: Numbers, least_count: float = np.inf) -> Numbers:
        """That chance by the lengths of the other `chosen` stretches of a group, or 0 where those make no habit.

        They do by their number, or by holding more than so many `cells`.
        """

        def others(amounts: np.ndarray) -> Numbers:
            return np.bincount(groups, chosen * amounts)[groups] - chosen * amounts

        logs = np.log(self.lengths)
        count = others(np.ones_like(logs))
        habit = chosen & ((count >= least_count) | (others(self.lengths) > cells))
        count = count.clip(1)
        mean = others(logs) / count
        variance = (others(logs**2) / count - mean**2 + LENGTH_DOUBT**2) * (1 + 1 / count)
        # A cell is likelier to lie in a long stretch, which moves a lognormal up by its variance.
        return np.where(habit, scipy.special.stdtr(count, (mean + variance - logs) / np.sqrt(variance)), 0)


def repeat_chances(values: Cells, variables: Variables, known: tuple[PerSeries, PerSeries], clock: Clock) -> Cells:
    """For each value, the chance that a sound series repeats it for so long. `known` is the range of earlier data."""
    found, seen = np.ones_like(values), ~np.isnan(values)
    if not seen.any():
        return found
    stretches = Stretches.of(values, clock)
    series = stretches.series
    long = (stretches.lengths >= SHORTEST) & ~_resting(stretches, values, known)
    cells = count_of(values)[:, 0]
    in_variable = np.bincount(variables, cells)[variables[series]]
    reasons = [
        stretches.by_coincidence(),
        stretches.by_habit(long, stretches.levels, HABIT_SHARE * cells[series], HABIT_COUNT),
        stretches.by_habit(long, series, ANY_VALUE_SHARE * cells[series]),
        stretches.by_habit(long & (stretches.values == 0), variables[series], HABIT_SHARE * in_variable),
    ]
    found[seen] = np.where(long, np.max(reasons, 0), 1).repeat(stretches.lengths)
    return found


def _resting(stretches: Stretches, values: Cells, known: tuple[PerSeries, PerSeries]) -> Choice:
    """True zeros, floors and ceilings: a series settles on them gently, or comes back to the same limit."""
    series, value, levels = stretches.series, stretches.values, stretches.levels
    low, high = (end[series, 0] for end in known)
    floor, ceiling = np.fmin(np.fmin.reduce(values, 1)[series], low), np.fmax(np.fmax.reduce(values, 1)[series], high)
    entries = np.fmax(stretches.entries, np.maximum(low - value, value - high))
    spreads = mean_of(np.abs(values - mean_of(values)))
    gentle = ~(entries > np.maximum(GENTLE_GRAINS * grains_of(values), GENTLE_SPREAD * spreads)[series, 0])
    steepest = np.zeros(levels.max() + 1)
    np.fmax.at(steepest, levels[gentle], entries[gentle])
    gentle |= entries <= NEARLY_GENTLE * steepest[levels]
    visits = np.bincount(levels)[levels]
    return np.where(value == 0, gentle, ((value == floor) | (value == ceiling)) & (gentle | (visits >= LIMIT_VISITS)))


def silence_chances(seen: Mask, reporting: Mask, variables: Variables, clock: Clock) -> Cells:
    """For the blanks since a series' last value, the share of cells in gaps so long that did end.

    Only the `reporting` cells count as silent.
    """
    latest, soonest = clock.latest(seen), clock.soonest(seen)
    silent = reporting & (soonest < 0)
    ended = np.where((latest >= 0) & (soonest >= 0), soonest - latest - 1, 0).clip(0)
    found, lengths = np.ones(seen.shape), np.add.reduceat(silent, np.unique(clock.first), axis=1, dtype=int)
    pooled = {variable: np.sort(ended[variables == variable], axis=None) for variable in np.unique(variables)}
    for series, run in np.argwhere(lengths >= SHORTEST):
        length, gaps = lengths[series, run], pooled[variables[series]]
        share = (len(gaps) - np.searchsorted(gaps, length) + 1) / (len(gaps) + 1)
        found[series, silent[series] & (clock.runs == run)] = max(share, np.mean(ended[series] >= length))
    return found
