"""How the latest values of versioned data get revised: by how much as a rule, and how far from that."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from nodecast.data.node_change import NodeChange
from nodecast.data.scaling import Moment, Runs, by_series, moments
from nodecast.data.series import Series

SETTLED = 12  # steps, after which a value is taken to be final
FEWEST_REPORTS = 3  # of one age, each with a later version to compare with
FLOOR = 0.1  # of a series' mean, so that a revision from zero is not endless
PRIOR_REPORTS = 2.0  # a node's own scatter starts from that of all nodes, as if seen so often
WILDEST = 1.0  # of the value, so that one restatement does not set the scatter
FEWEST_TAMED = 5  # reports, from which the extreme ones can be spared
HALF_LIVES = (32, 8, 3)  # in reports: reporting changes its ways

Ages = Int[np.ndarray, "run time"]  # steps before the newest row; negative for a row that is not there yet
Changes = Float[np.ndarray, "report _node target"]
ByAge = Float[np.ndarray, "age #node target"]


class Report(NamedTuple):
    """The targets as one version had them."""

    values: Runs
    ages: Ages


@dataclass(frozen=True, eq=False)
class Revisions:
    """A revision is a share of the value, of its growth for a running total, or of the spread for a signed series."""

    shifts: ByAge
    scatter: ByAge  # the mean absolute revision around the shift
    floor: Moment
    signed: Bool[np.ndarray, " target"]
    cumulative: Bool[np.ndarray, " target"]
    newest: float  # the position in time of the newest row that it has seen

    @classmethod
    def fit(
        cls, reports: Sequence[Report], cumulative: Bool[np.ndarray, " target"], per_node: bool, newest: float
    ) -> Self | None:
        """From versions in their order. None if they show no revision."""
        amounts = _amounts(reports[-1].values, cumulative)
        signed, (mean, spread) = np.any(reports[-1].values < 0, (0, 1, 2)), moments(amounts, per_node)
        floor = _floor(mean, spread, signed)
        shifts, scatter = np.zeros((2, SETTLED, *floor.shape))
        learnt = cls(shifts, scatter, floor, signed, cumulative, newest)
        bases = [learnt._bases(report.values) for report in reports]
        for age in reversed(range(SETTLED)):  # a recent report's later value is itself young, and is settled first
            changes = [learnt._changes(reports[k:], bases[k:], age) for k in range(len(reports) - 1)]
            if len(changes := [cells for cells in changes if len(cells)]) >= FEWEST_REPORTS:
                shifts[age], scatter[age] = _usual(by_series(np.concatenate(changes)[None], per_node))
        return learnt if scatter.any() or shifts.any() else None

    def settled(self, series: Series, ages: Ages) -> Series:
        """With the young values as they are likely to end up."""
        return self._moved(series, ages, self.shifts)

    def unsettled(self, series: Series, ages: Ages) -> Series:
        """With the young values raised by their scatter."""
        return self._moved(series, ages, self.scatter)

    def for_nodes(self, change: NodeChange, series: Series) -> Self:
        """A new node is revised as the others are on average."""
        mean, spread = moments(_amounts(series.values[..., : series.targets], self.cumulative), per_node=True)
        shifts, scatter = (change.carried(part, axis=1) for part in (self.shifts, self.scatter))
        return replace(self, shifts=shifts, scatter=scatter, floor=_floor(mean, spread, self.signed))

    def _moved(self, series: Series, ages: Ages, shares: ByAge) -> Series:
        values, young = series.values.copy(), (ages >= 0) & (ages < SETTLED)
        targets = values[..., : series.targets]
        moved = targets[young] + self._bases(targets)[young] * shares[ages[young]]
        targets[young] = np.where(self.signed, moved, np.maximum(moved, np.minimum(targets[young], 0)))
        return series.with_values(values)

    def _bases(self, values: Runs) -> Runs:
        return np.where(self.signed, 0, np.fmax(_amounts(values, self.cumulative), 0)) + self.floor

    def _changes(
        self, reports: Sequence[Report], bases: Sequence[Runs], age: int
    ) -> Float[np.ndarray, "row node target"]:
        """From the first report's values of that age to those of the first version in which they had settled."""
        rows = reports[0].ages == age
        later = next((k for k, report in enumerate(reports) if np.all(report.ages[rows] >= SETTLED)), len(reports) - 1)
        rows &= reports[later].ages > age
        shifts = np.pad(self.shifts, ((0, 1), (0, 0), (0, 0)))[np.minimum(reports[later].ages[rows], SETTLED)]
        final = reports[later].values[rows] + bases[later][rows] * shifts
        return (final - reports[0].values[rows]) / bases[0][rows]


def _amounts(values: Runs, cumulative: Bool[np.ndarray, " target"]) -> Runs:
    return np.where(cumulative, np.diff(values, axis=1, prepend=np.nan), values) if cumulative.any() else values


def _floor(mean: Moment, spread: Moment, signed: Bool[np.ndarray, " target"]) -> Moment:
    return np.where(signed | (mean <= 0), spread, FLOOR * mean)


def _usual(changes: Changes) -> tuple[Moment, Moment]:
    """Each node's mean change and its scatter, drawn towards all nodes' as far as chance explains the rest."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a node may have no report
        tamed = _without_extremes(changes)
        overall = np.nanmean(tamed, 1, keepdims=True)  # the nodes of one version are revised together
        weights = _recency(overall[:, 0])[:, None, None]
        common, doubt = _mean_and_doubt(overall, weights)
        common = np.nan_to_num(common * np.maximum(1 - doubt / (common**2 + 1e-300), 0))
        own, doubt = _mean_and_doubt(tamed - overall, weights)
        between = np.maximum(np.nanmean(own**2 - doubt, 0), 0)
        shifts = common + np.nan_to_num(own * between / (between + doubt + 1e-300))
        sizes, seen = np.minimum(np.abs(changes - shifts), WILDEST), weights * ~np.isnan(changes)
        totals, counts = np.nansum(weights * sizes, 0), seen.sum(0)
        scatter = (totals + PRIOR_REPORTS * totals.sum(0) / counts.sum(0)) / (counts + PRIOR_REPORTS)
        return shifts, np.nan_to_num(scatter)


def _without_extremes(changes: Changes) -> Changes:
    """A node's lowest and highest change count as its next lowest and highest."""
    ordered, counts = np.sort(changes, 0), np.sum(~np.isnan(changes), 0, keepdims=True)  # blanks come last
    spared = (counts >= FEWEST_TAMED).astype(int)
    return changes.clip(*(np.take_along_axis(ordered, rank, 0) for rank in (spared, counts - 1 - spared)))


def _recency(overall: Float[np.ndarray, "report target"]) -> Float[np.ndarray, " report"]:
    """Weights that fade with the half-life that would have foretold each report's changes best from those before."""
    overall, back = np.nan_to_num(overall), np.subtract.outer(np.arange(len(overall)), np.arange(len(overall)))

    def miss(half_life: float) -> float:
        weights = np.tril(0.5 ** (np.abs(back) / half_life), -1)[1:]
        return float(np.abs(weights @ overall / weights.sum(1, keepdims=True) - overall[1:]).sum())

    return 0.5 ** (back[-1] / min(HALF_LIVES, key=miss))


def _mean_and_doubt(changes: Changes, weights: Float[np.ndarray, "report 1 1"]) -> tuple[Moment, Moment]:
    """The weighted mean, and its variance."""
    weights = weights * ~np.isnan(changes)
    weights = weights / weights.sum(0)
    mean, concentration = np.nansum(weights * changes, 0), np.sum(weights**2, 0)
    variance = np.nansum(weights * (changes - mean) ** 2, 0) / (1 - concentration)
    return mean, variance * concentration
