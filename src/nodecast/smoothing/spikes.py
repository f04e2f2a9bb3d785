"""How unlikely each value is, given all the others."""

from __future__ import annotations

import numpy as np
from jaxtyping import Bool, Float, Int

from nodecast.smoothing.bend import Bend
from nodecast.smoothing.clock import Cells, Clock, Mask, Variables, quantile_of
from nodecast.smoothing.estimate import Estimate
from nodecast.smoothing.sizes import Sizes
from nodecast.smoothing.tail import Errors, chances

PASSES = 3
SUSPECT = 0.003  # a value with a lower chance is hidden from the next pass
CRUDE = 8.0  # median errors; in the first pass, faults still spoil the chances
SPACINGS, AROUND = (1, 4, 16), 3  # a median is of so many rows on each side, which lie so far apart
OTHER_SCALE = 4.0  # times the median, or that share of it
GROSS, USUAL_CHANGE = 4.0, 0.75  # times this quantile of the changes over a spacing
ALIKE = 0.5  # of an expected value


def judge(values: Cells, judged: Mask, variables: Variables, clock: Clock) -> tuple[Cells, Cells]:
    """Every cell's expected value, and for the `judged` ones the chance of a sound value so far from it.

    A fault makes the cells around it look wrong too. So the worst of each stretch is hidden, and all are judged again.
    """
    bend = Bend.fit(values, variables, clock)
    scaled = bend.apply(values)
    suspect = judged & _out_of_scale(scaled, bend, clock)
    # The examples are spread over their grain, or the many exact hits of small counts would make any miss look large.
    blur = np.random.default_rng(0).uniform(-0.5, 0.5, values.shape)
    for turn in range(PASSES):
        estimate = Estimate.of(np.where(suspect, np.nan, scaled), clock)
        grains = bend.grains_at(estimate.means)
        deviations, signs = estimate.deviations(grains), estimate.signs(grains)
        errors = (scaled - estimate.means) / deviations
        examples, found = errors + blur * grains / deviations, np.ones_like(values)
        # Suspects in a row lack their neighbours, which must not pass for a sign of large errors.
        typical = ~(suspect & (suspect[:, clock.moved(-1)] | suspect[:, clock.moved(1)]))
        for variable in np.unique(variables[judged.any(1)]):
            cells = judged & (variables == variable)[:, None]
            own_signs = signs.reshape(len(signs), -1).compress(cells.ravel(), 1).T
            found[cells] = _two_sided(own_signs, typical[cells], examples[cells], errors[cells])
        sizes = np.where(judged, np.abs(errors), 0)
        unlikely = found < SUSPECT
        if turn == 0:
            unlikely |= sizes > CRUDE * quantile_of(np.abs(examples), 0.5)
        shown = np.where(suspect, 0, sizes)
        suspect = unlikely & (sizes >= np.maximum(shown[:, clock.moved(-1)], shown[:, clock.moved(1)]))
    expected = bend.undo(estimate.means)
    for series in np.flatnonzero(bend.leaps):
        zeros = judged[series] & (values[series] == 0)
        found[series, zeros] = np.maximum(
            found[series, zeros], _like_it(expected[series, zeros]) / judged[series].sum()
        )
    return expected, found


def _out_of_scale(scaled: Cells, bend: Bend, clock: Clock) -> Mask:
    """Values several times larger or smaller than the rows around them, in a series that does not change so.

    Where a fault spans several rows or all nodes, each of its cells would otherwise vouch for the others.
    """
    values, grains, found = np.abs(bend.undo(scaled)), bend.grains_at(scaled), np.zeros(scaled.shape, bool)
    for spacing in SPACINGS:
        around = np.stack([clock.shifted(scaled, spacing * place) for place in range(-AROUND, AROUND + 1)], -1)
        medians = quantile_of(around.reshape(scaled.size, -1), 0.5).reshape(scaled.shape)
        usual = quantile_of(np.abs(scaled - clock.shifted(scaled, spacing)), USUAL_CHANGE)
        levels = np.abs(bend.undo(medians))
        other_scale = np.maximum(values, levels) > OTHER_SCALE * np.minimum(values, levels)
        found |= other_scale & (np.abs(scaled - medians) > GROSS * np.maximum(usual, grains))
    return found


def _like_it(expected: Errors) -> Int[np.ndarray, " _error"]:
    """For each zero of a series that is often there, how many others came about as unexpectedly."""
    return len(expected) - 1 - np.searchsorted(np.sort(np.abs(expected)), ALIKE * np.abs(expected))


def _two_sided(
    signs: Float[np.ndarray, "cell sign"], typical: Bool[np.ndarray, " cell"], examples: Errors, errors: Errors
) -> Errors:
    """Each side has sizes and a tail of its own, and half of the chance."""
    found = np.ones_like(errors)
    for side in (1, -1):
        on_side = typical & (side * examples > 0)
        sizes = side * Sizes.fit(signs[on_side], examples[on_side])(signs)
        found = np.minimum(found, 2 * chances(examples / sizes, errors / sizes))
    return found
