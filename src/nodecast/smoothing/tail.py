"""The chance of an error at least so large, learnt from errors among which some are faults."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy
from jaxtyping import Float

TAIL_SHARE = 0.1  # of the errors
CENSORED_SHARE, FEWEST_CENSORED = 0.01, 3  # the largest errors count as large, whatever their size
FALSE_DISCOVERIES = 0.15  # among the errors that are set aside as faults
ROUNDS = 4
MOST_FITTED = 500  # evenly spaced ranks
SHAPES = np.linspace(0.01, 0.8, 24)[:, None]  # from an exponential tail to that of Student's t with 1.25 degrees
USUAL_SHAPE, SHAPE_DOUBT = 0.25, 0.1  # heavy, so that what is in doubt raises no alarm
SCALES = np.geomspace(0.3, 2, 40)  # of the median excess
FEWEST_ERRORS = 50
FALLBACK_DEGREES = 3  # of the Student's t that stands in for too few errors
TINY = 1e-12

Errors = Float[np.ndarray, " _error"]


def chances(examples: Errors, errors: Errors) -> Errors:
    """That a sound example is at least as large as each of the `errors`, or 1 for those short of the tail.

    Both are in units of their likely size.
    """
    if len(examples) < FEWEST_ERRORS:
        return scipy.special.stdtr(FALLBACK_DEGREES, -errors)
    tail, found = Tail.without_faults(np.sort(examples)[::-1]), np.ones_like(errors)
    found[errors > tail.start] = tail(errors[errors > tail.start])
    return found


@dataclass(frozen=True)
class Tail:
    """The generalised Pareto distribution of the errors beyond `start`."""

    start: float
    shape: float
    scale: float

    @classmethod
    def without_faults(cls, falling: Errors) -> Self:
        """Where far more errors lie than the tail explains, the surplus is set aside and the tail is fitted again."""
        largest, faults = falling[: int(TAIL_SHARE * len(falling))], 0
        ranks = np.arange(1, len(largest) + 1)
        for _ in range(ROUNDS):
            tail = cls.fit(falling[faults:])
            expected = len(falling) * tail(largest)
            faults = round(np.max(ranks - expected, where=expected < FALSE_DISCOVERIES * ranks, initial=0))
        return tail

    @classmethod
    def fit(cls, falling: Errors) -> Self:
        """The posterior mean on a grid, which few errors cannot send astray."""
        count = int(TAIL_SHARE * len(falling))
        censored = max(int(CENSORED_SHARE * len(falling)), FEWEST_CENSORED)
        excess = falling[:count] - falling[count] + TINY
        fitted = excess[np.linspace(censored, count - 1, min(count - censored, MOST_FITTED)).round().astype(int)]
        scales = np.median(excess) * SCALES
        density = -np.log(scales) - (1 / SHAPES + 1) * np.log1p(SHAPES * fitted[:, None, None] / scales).mean(0)
        beyond = -np.log1p(SHAPES * excess[censored] / scales) / SHAPES
        prior = -(((SHAPES - USUAL_SHAPE) / SHAPE_DOUBT) ** 2) / 2
        weights = scipy.special.softmax((count - censored) * density + censored * beyond + prior)
        return cls(float(falling[count]), float(np.sum(weights * SHAPES)), float(np.sum(weights * scales)))

    def __call__(self, errors: Errors) -> Errors:
        return TAIL_SHARE * (1 + self.shape * (errors - self.start).clip(0) / self.scale) ** (-1 / self.shape)
