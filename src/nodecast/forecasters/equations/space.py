"""The coordinates in which a law is solved and filtered, and the noise in them."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Float

from nodecast.data.scaling import extremes, moments
from nodecast.forecasters.equations.segments import Segments, bridged

ADDITIVE, COUNTS, RELATIVE = "additive", "counts", "relative"  # the noise's variance goes with 1, the level, its square
Points = Float[np.ndarray, "*#batch node coordinate"]
ByNode = Float[np.ndarray, "node coordinate"]

MOST_ZEROS = 0.25  # the share of values that may be zero where logs are taken
LEAST_FLOOR = 1e-3  # of a node's mean, for counts
FLOOR_SHARES = {ADDITIVE: 0.0, COUNTS: 0.25, RELATIVE: 0.5}  # of the smallest value above zero
MARGIN, LOG_MARGIN = 2.0, 0.5  # how far a state may leave the data, in widths of its range
START_WIDTH = 2.0  # the doubt of a segment's first state, in standard deviations of the data
FINEST = 1e-8  # the least variance of measurement noise, as a share of the data's
LEAST_PROCESS, FIRST_PROCESS = 1e-5, 0.3  # as shares of the measurement noise
OWN_WEIGHT, POOLED_WEIGHT = 1.0, 5.0  # the degrees of freedom that a variance's old value, and all nodes', count for
LARGEST_FACTOR = 10.0  # by which one update changes a variance
HASTE = 2.0  # the process noise's update is raised to this power, as it falls only slowly towards zero


@dataclass(frozen=True, eq=False)
class Space:
    """The data's units, or their logs where the noise is relative. A hidden coordinate is never logged."""

    kind: str
    floor: Float[np.ndarray, "node variable"]  # what stands in for zero
    centre: ByNode
    spread: ByNode
    low: ByNode
    high: ByNode
    first: Float[np.ndarray, "2 node hidden"]  # the mean and the deviation of a hidden coordinate when a run begins

    @classmethod
    def of(cls, data: Segments, kind: str) -> Self:
        smallest = np.fmin.reduce(np.where(data.values > 0, data.values, np.nan), (0, 1))
        floor = FLOOR_SHARES[kind] * np.nan_to_num(smallest, nan=1.0)
        if kind == COUNTS:
            floor = np.maximum(floor, LEAST_FLOOR * moments(data.values, True)[0])
        values = np.log(np.maximum(data.values, floor)) if kind == RELATIVE else data.values
        centre, spread = moments(values, True)
        low, high = (np.where(np.isnan(edge), centre, edge) for edge in extremes(values, True))
        unscaled = (centre == 0) | (kind == RELATIVE)  # such as a town that no outbreak has reached yet
        spread, width = (np.where(unscaled, data.usual(size), size) for size in (spread, high - low))
        return cls(kind, floor, centre, spread, low, low + width, np.zeros((2, data.nodes, 0)))

    def with_hidden(self, centre: np.ndarray, spread: np.ndarray, first: tuple[np.ndarray, np.ndarray]) -> Self:
        parts = {"centre": centre, "spread": spread, "low": centre - 2 * spread, "high": centre + 2 * spread}
        joined = {name: np.column_stack([getattr(self, name), part]) for name, part in parts.items()}
        return replace(self, first=np.array(first)[..., None], **joined)  # type: ignore[arg-type]

    @property
    def variables(self) -> int:
        return self.floor.shape[1]

    @property
    def variance(self) -> ByNode:
        """That of the data, in the units of a Noise."""
        return self.spread**2 / self.shape(self.centre)

    def points(self, state: np.ndarray) -> np.ndarray:
        """From the data's units, with or without the hidden coordinate."""
        if self.kind != RELATIVE:
            return state
        measured, hidden = np.split(state, [self.variables], -1)
        return np.concatenate([np.log(np.where(measured <= 0, self.floor, measured)), hidden], -1)

    def state(self, points: Points) -> Points:
        if self.kind != RELATIVE:
            return points
        state = points.copy()
        np.exp(points[..., : self.variables], out=state[..., : self.variables])
        return state

    def stretch(self, state: Points) -> Points | float:
        """The data's units in one unit of a point."""
        return np.where(np.arange(state.shape[-1]) < self.variables, state, 1) if self.kind == RELATIVE else 1.0

    def shape(self, points: Points) -> Points:
        """How the noise's variance varies."""
        shape = np.ones(points.shape)
        if self.kind == COUNTS:
            shape[..., : self.variables] = points[..., : self.variables].clip(0) + self.floor
        return shape

    def bounds(self, points: Points) -> tuple[Points, Points]:
        """What a step from these points may reach. A law that runs away stops there."""
        margin = (LOG_MARGIN if self.kind == RELATIVE else MARGIN) * np.maximum(self.high - self.low, self.spread)
        low = np.minimum(self.low, points) - margin
        if self.kind == COUNTS:
            low[..., : self.variables] = 0
        return low, np.maximum(self.high, points) + margin

    def start(self, data: Segments) -> tuple[Points, Points]:
        """The mean and the variance of each segment's first point, before it is seen."""
        later = np.stack([self.centre, START_WIDTH * self.spread])
        fresh = np.concatenate([later[..., : self.variables], self.first], -1)
        mean, deviation = np.where(data.fresh[:, None, None], fresh[:, None], later[:, None])
        return mean, deviation**2

    def guess(self, data: Segments, causal: bool = False) -> Float[np.ndarray, "segment row node coordinate"]:
        """The data without blanks, and the hidden coordinate at its start."""
        points = self.start(data)[0][:, None].repeat(data.values.shape[1], 1)
        points[..., : self.variables] = bridged(self.points(data.values), self.centre[:, : self.variables], causal)
        return points

    def straight(self) -> Self:
        """For solving in the data's own units."""
        return replace(self, kind=ADDITIVE)

    def unit_cost(self, data: Segments) -> float:
        """What makes -2 log likelihood here that of the data in its own units."""
        return 2 * float(np.nansum(self.points(data.values))) if self.kind == RELATIVE else 0.0


def noise_kinds(data: Segments) -> list[str]:
    values = data.values[data.seen]
    if np.any(values < 0):
        return [ADDITIVE]
    zeros = np.mean(values == 0)
    counted = zeros > 0 or np.all(values == values.round())
    return [ADDITIVE] + [COUNTS] * bool(counted) + [RELATIVE] * bool(zeros <= MOST_ZEROS)


@dataclass(frozen=True, eq=False)
class Noise:
    """Variances, to be multiplied by a Space's shape."""

    measurement: Float[np.ndarray, "node variable"]
    process: ByNode  # per step

    @classmethod
    def guess(cls, data: Segments, space: Space) -> Self:
        """From how far each value is from the mean of its neighbours."""
        variables, points = space.variables, space.guess(data)
        bends = (np.diff(points, 2, axis=1) ** 2 / space.shape(points)[:, 1:-1])[..., :variables] / 6
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            measurement = np.nanmean(np.where(data.seen[:, 1:-1], bends, np.nan), (0, 1))
        measurement = np.where(np.isnan(measurement), space.variance[:, :variables], measurement)
        measurement = _shared_out(data, space, measurement)
        process = FIRST_PROCESS * _for_every_coordinate(space, measurement)
        process[:, variables:] *= FIRST_PROCESS
        return cls(measurement, process)

    def loosened(self, space: Space, slack: float) -> Self:
        """With more process noise: `slack` times that of the measurements."""
        return replace(self, process=self.process + slack * _for_every_coordinate(space, self.measurement))

    def updated(self, data: Segments, space: Space, measurement: np.ndarray, process: np.ndarray) -> Self:
        """Each part is the smoothed noise's sum of squares, and what that would be if the variance were right.

        Their ratio is the fixed-point update of MacKay (1992). A node's process noise is drawn towards all nodes'.
        """
        variables, (squares, expected) = space.variables, measurement
        factor = ((squares + OWN_WEIGHT) / (expected + OWN_WEIGHT)).clip(1 / LARGEST_FACTOR, LARGEST_FACTOR)
        measured = _shared_out(data, space, self.measurement * factor)
        unit = _for_every_coordinate(space, measured + self.process[:, :variables])
        squares, expected = process * data.varies.any(1, keepdims=True) + np.finfo(float).tiny
        share = self.process / unit
        pooled = (share * squares).sum(0) / expected.sum(0)
        drift = (squares.sum(0) / expected.sum(0)).clip(0, 1) ** (HASTE - 1)
        wanted = drift * (share * squares + POOLED_WEIGHT * pooled) / (expected + POOLED_WEIGHT)
        share = wanted.clip(share / LARGEST_FACTOR, share * LARGEST_FACTOR)
        return type(self)(measured, unit * np.maximum(share, LEAST_PROCESS))


def _for_every_coordinate(space: Space, measured: Float[np.ndarray, "node variable"]) -> ByNode:
    """A hidden coordinate gets the same share of its variance as the first."""
    shares = measured[:, :1] / space.variance[:, :1]
    return np.column_stack([measured, shares * space.variance[:, space.variables :]])


def _shared_out(data: Segments, space: Space, measurement: np.ndarray) -> Float[np.ndarray, "node variable"]:
    """No less than the finest, and like the others' for a series that never varies."""
    spread = space.variance[:, : space.variables]
    unit = 1 if space.kind == COUNTS else spread
    return np.maximum(data.usual(measurement / unit) * unit, FINEST * spread)
