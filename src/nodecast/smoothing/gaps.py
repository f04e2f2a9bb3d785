"""Estimates of blanks, with errors measured on gaps of the same shapes that are cut where the values are known."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from nodecast.smoothing.bend import Bend
from nodecast.smoothing.clock import Cells, Clock, Mask, Variables, count_of
from nodecast.smoothing.estimate import Estimate
from nodecast.smoothing.sizes import Sizes
from nodecast.smoothing.tail import FALLBACK_DEGREES, Errors

ROUNDS = 2
FEWEST_VALUES = 4  # from which a series can be estimated
TRIAL_SHARE = 0.1  # of the cells, which a trial hides
MOST_TRIALS, ENOUGH_ERRORS = 6, 5000
PRIOR_ERRORS = 40  # Student's t counts as so many of the trials' errors, which are far from independent


@dataclass(frozen=True, eq=False)
class Gaps:
    bend: Bend
    means: Cells  # on the bent scale
    sizes: Cells
    variables: Variables
    errors: dict[int, Errors]  # of the trials, for each variable, in units of their sizes

    @classmethod
    def estimate(cls, values: Cells, wanted: Mask, variables: Variables, clock: Clock) -> Self:
        """Errors are measured for the `wanted` blanks. The series go node by node, with the variables of each."""
        bend = Bend.fit(values, variables, clock)
        estimate = Estimate.of(bend.apply(values), clock, ROUNDS)
        grains = bend.grains_at(estimate.means)
        sizes, signs, errors = estimate.deviations(grains), estimate.signs(grains), {}
        trial_variables, trial_signs, trial_errors = _trials(estimate.values, wanted, variables, bend, clock)
        for variable in np.unique(variables).tolist():
            tried, cells = trial_variables == variable, wanted & (variables == variable)[:, None]
            law = Sizes.fit(trial_signs[tried], trial_errors[tried])
            sizes[cells] *= law(signs[:, cells].T)
            errors[variable] = trial_errors[tried] / law(trial_signs[tried])
        return cls(bend, estimate.means, sizes, variables, errors)

    @property
    def values(self) -> Cells:
        return self.bend.undo(self.means)

    def quantile(self, level: float) -> Cells:
        prior = scipy.special.stdtrit(FALLBACK_DEGREES, level)
        multiples = np.full(len(self.variables), prior)
        for variable, errors in self.errors.items():
            if len(errors):
                measured = [np.quantile(errors, level), prior]
                multiples[self.variables == variable] = np.average(measured, weights=[len(errors), PRIOR_ERRORS])
        return self.bend.undo(self.means + multiples[:, None] * self.sizes)


def _trials(
    scaled: Cells, wanted: Mask, variables: Variables, bend: Bend, clock: Clock
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each cell that a trial hid: its variable, its signs, and its error in deviations."""
    rng, parts, count = np.random.default_rng(0), [], 0
    for _ in range(MOST_TRIALS):
        hidden = _moved_gaps(wanted, variables.max() + 1, clock, rng) & ~np.isnan(scaled)
        trial = Estimate.of(np.where(hidden, np.nan, scaled), clock, ROUNDS)
        hidden &= count_of(trial.values) >= FEWEST_VALUES
        grains = bend.grains_at(trial.means)
        errors = (scaled - trial.means) / trial.deviations(grains)
        parts.append((variables[np.nonzero(hidden)[0]], trial.signs(grains)[:, hidden].T, errors[hidden]))
        count += hidden.sum()
        if count >= ENOUGH_ERRORS:
            break
    tried, signs, errors = map(np.concatenate, zip(*parts, strict=True))
    return tried, signs, errors


def _moved_gaps(gaps: Mask, variables: int, clock: Clock, rng: np.random.Generator) -> Mask:
    """Copies of the gaps at other times and nodes. Gaps that begin together stay together."""
    series, rows = np.nonzero(gaps)
    starts = np.where((latest := clock.latest(~gaps)) < 0, clock.first, latest + 1)[series, rows]
    distinct, begins_at = np.unique(starts, return_inverse=True)
    needed = TRIAL_SHARE * gaps.size / variables / np.bincount(series % variables).max()
    copies = int(np.ceil(needed))
    kept = (rng.random((copies, len(distinct))) < needed / copies)[:, begins_at]
    nodes, later = (rng.integers(count, size=(copies, 1)) for count in (len(gaps) // variables, gaps.shape[1]))
    moved = np.zeros_like(gaps)
    moved[((series + variables * nodes) % len(gaps))[kept], ((rows + later) % gaps.shape[1])[kept]] = True
    return moved
