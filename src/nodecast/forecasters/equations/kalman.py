"""The Kalman filter and smoother of a law that is made linear about a path.

Doubt is tracked within blocks of nodes. With one block of all nodes that is exact. With a block for each node, the
others are taken to be where the path has them, and the cost grows only with the number of nodes.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from nodecast.forecasters.equations import seeding
from nodecast.forecasters.equations.flow import FEWEST_SUBSTEPS, MOST_SUBSTEPS, Flow, by_node, in_blocks
from nodecast.forecasters.equations.segments import Segments
from nodecast.forecasters.equations.space import Noise, Space

Path = Float[np.ndarray, "segment row node coordinate"]
Steps = Float[np.ndarray, "segment step node coordinate"]
FAST_QUANTILE, FASTEST_SUBSTEP = 0.995, 0.75  # a substep is short enough where nearly all rates times it are below this
FASTEST_TRACKED = 1.5  # faster rates in a substep are cut to this, where a poor law would ruin the covariances
MOST_DOUBT = 10.0  # of a state, in standard deviations of the data
MOST_JOINT_CELLS = 64
MOST_WAITING = 500_000  # cells of innovations that are gathered for one product


@dataclass(frozen=True, eq=False)
class Smoothed:
    path: Path
    filtered: Path
    pull: Steps  # the gradient of the log likelihood by the slope in each step
    grip: Steps  # its variance
    measurement: Float[np.ndarray, "2 node variable"]  # sums of squares of the smoothed noise: found, and expected
    process: Float[np.ndarray, "2 node coordinate"]


class Filter:
    """The gains, which do not depend on the measurements. Means are reckoned as departures from the path.

    A `rough` filter is for a law that is not known yet. It takes each step's slope halfway between its ends, and the
    measured cells there as given. A `seeded` one keeps a node empty until something reaches it.
    """

    def __init__(
        self, flow: Flow, noise: Noise, data: Segments, path: Path, size: int, rough: bool = False, seeded: bool = False
    ) -> None:
        space, gaps = flow.space, data.gaps[..., None, None]
        self.path, self.size, self.gaps, self.measured = path, size, gaps, data.variables * size
        if rough:
            self.halfway = (path[:, :-1] + path[:, 1:]) / 2
            ends = path[:, :-1] + gaps * flow.slope(self.halfway, data.drivers)
        else:
            self.halfway, ends = flow.step(path[:, :-1], data.drivers, gaps, space.bounds(path[:, :-1]))
        jacobian = flow.jacobian(self.halfway, data.drivers, size)
        if rough:
            jacobian[..., : self.measured] = 0
        exponents = jacobian * gaps[..., None]
        rates = _rates(exponents)
        self.substeps = _substeps(rates)
        exponents /= np.maximum(rates / (FASTEST_TRACKED * flow.substeps), 1)[..., None]
        self._moves, self._means = _exponentials(exponents, flow.substeps)
        mean, variance = seeding.sparse_start(space, data, path[:, 0]) if seeded else space.start(data)
        self._start, self._offsets = (in_blocks(x, size)[..., None] for x in (mean - path[:, 0], ends - path[:, 1:]))
        misses = np.nan_to_num(space.points(data.values) - path[..., : data.variables])
        self._misses, self._seen = in_blocks(misses, size), in_blocks(data.seen, size)
        self._measurement = in_blocks(noise.measurement * space.shape(path)[..., : data.variables], size)
        shape = seeding.process_shape(space, self.halfway) if seeded else space.shape(self.halfway)
        self._process = in_blocks(noise.process * shape * gaps, size)
        self.counts = in_blocks(data.seen.sum((0, 1)) * data.varies, size).sum(1)
        self._most_variance = in_blocks(MOST_DOUBT * space.spread, size) ** 2
        self._find_gains(in_blocks(variance, size))

    def _find_gains(self, start: Float[np.ndarray, "segment block cell"]) -> None:
        measured, cells = self.measured, np.arange(start.shape[-1])
        covariance = start[..., None] * np.eye(len(cells))
        variances = np.where(self._seen, self._measurement, 1)
        self._whiteners, self._gains, self._covariances, roots = [], [], [], []
        for row in range(self.path.shape[1]):
            if row:
                move = self._moves[:, row - 1]
                covariance = _times(_times(move, covariance), move.mT)
                excess = covariance[..., cells, cells] / self._most_variance
                if excess.max() > 1:  # a law that runs away would ruin the arithmetic
                    shrink = np.maximum(excess, 1)[..., None] ** -0.5
                    move *= shrink
                    self._means[:, row - 1] *= shrink
                    covariance *= shrink * shrink.mT
                covariance[..., cells, cells] += self._process[:, row - 1]
            seen = self._seen[:, row, :, None]
            surprise = covariance[..., :measured, :measured] * (seen & seen.mT)
            surprise[..., cells[:measured], cells[:measured]] += variances[:, row]
            whitener = surprise**-0.5 if measured == 1 else np.linalg.inv(np.linalg.cholesky(surprise))
            roots.append(whitener.diagonal(0, -2, -1))
            whitener = whitener * seen
            gain = _times(covariance[..., :measured], whitener.mT)
            covariance = (covariance + covariance.mT) / 2 - _times(gain, gain.mT)
            self._whiteners.append(whitener)
            self._gains.append(gain)
            self._covariances.append(covariance)
        self.log_variances = -2 * np.log(roots).sum((0, 1, 3))  # of the innovations, summed over each block

    def grams(
        self, slopes: Callable[[int], Float[np.ndarray, "segment block cell slot"]], slots: int, folds: int = 1
    ) -> Float[np.ndarray, "fold block column column"]:
        """The squared innovations as a quadratic form in changes of the parameters and a last 1 (de Jong, 1991).

        `slopes` gives a step's derivatives of the slope by the parameters. Folds are stretches of time.
        """
        rows, blocks = self.path.shape[1], self._start.shape[1]
        means = np.concatenate([np.zeros((*self._start.shape[:-1], slots)), self._start], -1)
        grams = np.zeros((folds, blocks, slots + 1, slots + 1))
        waiting = []
        for row in range(rows):
            if row:
                means = _times(self._moves[:, row - 1], means)
                means[..., :-1] += _times(self._means[:, row - 1] * self.gaps[:, row - 1, None], slopes(row - 1))
                means[..., -1:] += self._offsets[:, row - 1]
            misses = means[..., : self.measured, :].copy()
            misses[..., -1] -= self._misses[:, row]
            innovations = _times(self._whiteners[row], misses)
            means -= _times(self._gains[row], innovations)
            waiting.append(innovations.swapaxes(0, 1).reshape(blocks, -1, slots + 1))
            fold = row * folds // rows
            if (row + 1) * folds // rows > fold or len(waiting) * innovations.size > MOST_WAITING:
                stacked, waiting = np.concatenate(waiting, 1), []
                grams[fold] += stacked.mT @ stacked
        return grams

    def _forward(self, change: Steps | None) -> tuple[np.ndarray, list[np.ndarray]]:
        offsets = self._offsets
        if change is not None:
            offsets = offsets + _times(self._means, in_blocks(change * self.gaps, self.size)[..., None])
        mean, means, innovations = self._start, [], []
        for row in range(self.path.shape[1]):
            if row:
                mean = _times(self._moves[:, row - 1], mean) + offsets[:, row - 1]
            miss = self._misses[:, row, :, :, None] - mean[..., : self.measured, :]
            innovations.append(_times(self._whiteners[row], miss))
            mean = mean + _times(self._gains[row], innovations[-1])
            means.append(mean)
        return np.stack(means, 1), innovations

    def _backward(self, means: np.ndarray, innovations: list[np.ndarray], rows: int) -> tuple[np.ndarray, ...]:
        """The means given the first `rows` rows, and the gradients by the state and the measurement (Bierman, 1977)."""
        means, pull = means.copy(), np.zeros_like(self._start)
        pulls, errors = [], []
        for row in reversed(range(rows)):
            means[:, row] += _times(self._covariances[row], pull)
            errors.append(_times(self._whiteners[row].mT, innovations[row] - _times(self._gains[row].mT, pull)))
            pull = pull.copy()
            pull[..., : self.measured, :] += errors[-1]
            pulls.append(pull)
            if row:
                pull = _times(self._moves[:, row - 1].mT, pull)
        return means, np.stack(pulls[::-1], 1)[..., 0], np.stack(errors[::-1], 1)[..., 0]

    def _variances(self) -> tuple[np.ndarray, np.ndarray]:
        """Those of the gradients that `_backward` gives."""
        measured, identity = self.measured, np.eye(self._start.shape[-2])
        grip = np.zeros_like(self._covariances[0])
        grips, errors = [], []
        for row in reversed(range(self.path.shape[1])):
            whitener = self._whiteners[row]
            precision, gain = _times(whitener.mT, whitener), _times(self._gains[row], whitener)
            errors.append(precision.diagonal(0, -2, -1) + (gain * _times(grip, gain)).sum(-2))
            kept = np.broadcast_to(identity, grip.shape).copy()
            kept[..., :measured] -= gain
            grip = _times(_times(kept.mT, grip), kept)
            grip[..., :measured, :measured] += precision
            grips.append(grip.diagonal(0, -2, -1))
            if row:
                move = self._moves[:, row - 1]
                grip = _times(_times(move.mT, grip), move)
        return np.stack(grips[::-1], 1), np.stack(errors[::-1], 1)

    def causal(self, rows: int) -> tuple[Path, Path]:
        """The path with its first `rows` rows smoothed among themselves and the rest filtered; and all filtered."""
        means, innovations = self._forward(None)
        smoothed = self._backward(means, innovations, min(rows, self.path.shape[1]))[0]
        return self._on_path(smoothed), self._on_path(means)

    def smoothed(self, change: Steps | None = None) -> Smoothed:
        """`change` is added to the slope."""
        means, innovations = self._forward(change)
        smoothed, pulls, errors = self._backward(means, innovations, self.path.shape[1])
        grips, error_variances = self._variances()
        pulls, grips = pulls[:, 1:], grips[:, 1:]
        measurement = (self._measurement * np.stack([errors**2, error_variances])).sum((1, 2))
        process = (self._process * np.stack([pulls**2, grips])).sum((1, 2))
        pull, grip, measurement, process = (by_node(x, self.size) for x in (pulls, grips, measurement, process))
        pull, grip = pull * self.gaps, grip * self.gaps**2
        return Smoothed(self._on_path(smoothed), self._on_path(means), pull, grip, measurement, process)

    def _on_path(self, means: np.ndarray) -> Path:
        return self.path + by_node(means[..., 0], self.size)


def block_size(space: Space) -> int:
    """All nodes where they are few enough, and otherwise one."""
    return len(space.centre) if space.centre.size <= MOST_JOINT_CELLS else 1


def _times(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """A product of stacked matrices. NumPy's is slow for the smallest."""
    return left * right if left.shape[-1] == 1 else left @ right


def _rates(exponents: np.ndarray) -> np.ndarray:
    """How fast each cell responds, free of the nodes' units: the root of the loops that lead back to it."""
    return np.sqrt(np.abs(exponents * exponents.mT).sum(-1))


def _substeps(rates: np.ndarray) -> int:
    rate = np.quantile(rates, FAST_QUANTILE)
    if not np.isfinite(rate):
        raise FloatingPointError("the law's slope is not finite")
    return int(2 ** np.ceil(np.log2(np.clip(rate / FASTEST_SUBSTEP, FEWEST_SUBSTEPS, MOST_SUBSTEPS))))


def _exponentials(exponents: np.ndarray, substeps: int) -> tuple[np.ndarray, np.ndarray]:
    """exp(M), and the mean of exp(tM) for t from 0 to 1, by a short series and doubling."""
    identity, small = np.eye(exponents.shape[-1]), exponents / substeps
    mean = identity + _times(small, identity / 2 + small / 6)
    move = identity + _times(small, mean)
    for _ in range(substeps.bit_length() - 1):
        mean, move = (mean + _times(move, mean)) / 2, _times(move, move)
    return move, mean
