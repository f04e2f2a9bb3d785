"""Runs that start with most nodes empty, as an outbreak or an invasion does.

A plain filter leaves an empty node a trace of the measurements' noise, of either sign, and a law of growth soon makes
that large. When the node's turn comes, and what a cut link spares it, then hang on noise.
"""

from __future__ import annotations

import numpy as np

from nodecast.forecasters.equations.segments import Segments
from nodecast.forecasters.equations.space import RELATIVE, Noise, Points, Space

EMPTY_SHARE, EMPTY_DEVIATIONS = 0.5, 2.0  # so many first values lie within so much measurement noise of zero
FILLED_DEVIATIONS = 3.0  # and the median node's mean lies so far above it
SEED_WIDTH = 0.5  # of a first value's last estimate; one that is within 2 / this of its errors from zero falls to zero


def is_seeded(data: Segments, space: Space, noise: Noise) -> bool:
    first = data.values[data.fresh, 0]
    if space.kind == RELATIVE or np.isnan(first).all():
        return False
    deviation = np.sqrt(noise.measurement * space.shape(0 * space.centre)[:, : data.variables])
    empty = np.abs(first) <= EMPTY_DEVIATIONS * deviation
    filled = np.median(space.centre[:, : data.variables] / deviation) > FILLED_DEVIATIONS
    return bool(filled and empty.sum() >= EMPTY_SHARE * np.sum(~np.isnan(first)))


def sparse_start(space: Space, data: Segments, first: Points) -> tuple[Points, Points]:
    """The mean and the variance of a prior about zero that is as wide as the last estimate (FOCUSS)."""
    mean, variance = space.start(data)
    sparse = data.fresh[:, None, None] & (np.arange(first.shape[-1]) < space.variables)
    return np.where(sparse, 0, mean), np.where(sparse, (SEED_WIDTH * first.clip(0)) ** 2, variance)


def process_shape(space: Space, points: Points) -> Points:
    """Below a node's mean, the noise of the process falls with its level, as that of births and deaths does."""
    shape, measured = space.shape(points), slice(space.variables)
    shape[..., measured] *= (points[..., measured] / np.abs(space.centre[:, measured]).clip(1e-300)).clip(0, 1)
    return shape
