"""Tuning in closed form: a ridge on the network's last layer, and on the node's other variables, moves the quantiles.

The network never learnt from the user's data, so its errors at every origin of that data are fair examples.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from nodecast.data.series import Series
from nodecast.data.windows import Origins
from nodecast.forecasters.base import LEVELS, MEDIAN
from nodecast.forecasters.prior.history import RECENT, future, observed
from nodecast.forecasters.prior.reading import Reading
from nodecast.forecasters.prior.ruler import TINY, Ruler
from nodecast.forecasters.prior.summaries import split_blanks, weighted_means
from nodecast.scoring.task import Task
from nodecast.seeds import Stream

ByLead = Float[np.ndarray, "origin node lead"]
Inputs = Float[np.ndarray, "origin node lead _input"]
Reader = Callable[[Origins, int, Int[np.ndarray, " lead"]], Reading]  # of a target, at some leads

BAND = np.searchsorted(LEVELS, [0.2, 0.8])  # its width says how unsure the network is
BLOCK_EDGES = np.array([0, 1, 2, 3, 4, 7, 14, 28, 56])  # each variable's past is read as means between these lags
LARGEST_ELASTICITY = 6.0  # ruler units for a change by a factor of e
LEAD_KNOTS = 3  # a variable's effect is free at so many leads, and straight between them
SMALL_MISS = 0.3  # of the band, so that a row that is hit exactly does not take all the weight
STRIDE = 1.6  # one round of reweighting goes only part of the way to least absolute errors
SMALLEST_INPUT = 1e-8  # of the largest one's mean square: less is rounding error
MOST_CELLS, MOST_LEADS = 60_000, 8  # origins × nodes × leads that are learnt from
NODES_A_PART, ROWS_A_PART = 56, 512
SHORTEST_PAST = 8  # steps, where the history has three times as many


@dataclass(frozen=True, eq=False)
class Adjustment:
    moments: Float[np.ndarray, "target column column"]  # weighted sums of products of the inputs and, last, the miss
    horizon: int
    penalty: float = 1.0  # on each input, by its own size

    @classmethod
    def fit(cls, read: Reader, origins: Origins, task: Task, portion: float = 1.0) -> Adjustment:
        """A sample of the origins and nodes stands for all of them, so that later ones can be added.

        Origins that are only a `portion` of the history get that portion of the sample.
        """
        leads, series = np.linspace(1, task.horizon, min(task.horizon, MOST_LEADS)).round().astype(int), origins.series
        parts = _sample(origins, portion * MOST_CELLS / len(leads), task.rng(Stream.PRIOR_TUNING))
        moments = [
            sum(_moments(read(part, target, leads), target, task.horizon) for part in parts)
            for target in range(series.targets)
        ]
        share = sum(len(part) * part.series.nodes for part in parts) / (len(origins) * series.nodes)
        return cls((np.array(moments) / share).astype(np.float32), task.horizon)

    def shift(self, reading: Reading, target: int) -> ByLead:
        """On the reading's ruler. It fades beyond the leads that it was learnt at."""
        shift = _inputs(reading, self.horizon) @ self._weights[target]
        return shift * np.minimum(self.horizon / reading.history.leads, 1)

    @cached_property
    def _weights(self) -> Float[np.ndarray, "target input"]:
        grams, products = self.moments[:, :-1, :-1].astype(float), self.moments[:, :-1, -1:]
        sizes = np.diagonal(grams, axis1=1, axis2=2)
        sizes = sizes + SMALLEST_INPUT * sizes.max(1, keepdims=True) + TINY
        penalties = self.penalty * sizes[:, None] * np.eye(sizes.shape[1])
        return (STRIDE * np.linalg.solve(grams + penalties, products)[..., 0]).astype(np.float32)


def lessons(series: Series, task: Task, ahead: int) -> Origins:
    """The origins with a fair past, and `ahead` rows after them."""
    past = task.window or min(SHORTEST_PAST, int(series.lengths.max()) // 3 + 1)
    origins = Origins.between(series, past - 1, ahead)
    return origins[np.flatnonzero(origins.rows >= 0)]


def _sample(origins: Origins, rows: float, rng: np.random.Generator) -> list[Origins]:
    """Nodes err together, so more times teach more than more nodes: each part has only some nodes."""
    series, nodes = origins.series, min(origins.series.nodes, NODES_A_PART)
    origins = origins.thin(max(int(rows / nodes), 1))
    count = -(-len(origins) * nodes // ROWS_A_PART)
    if nodes == series.nodes:
        return [origins[part::count] for part in range(count)]
    chosen = (np.sort(rng.choice(series.nodes, nodes, replace=False)) for _ in range(count))
    parts = (series.with_values(series.values[:, :, some]) for some in chosen)
    return [origins[part::count].on(some) for part, some in enumerate(parts)]


def _inputs(reading: Reading, horizon: int) -> Inputs:
    """All are in the ruler's units, as the shift is."""
    median, band = reading.quantiles[..., MEDIAN, None], _band(reading)[..., None]
    knots = np.linspace(0, 1, LEAD_KNOTS)
    along = (reading.history.leads - 1) / max(horizon - 1, 1)
    shares = np.stack([np.interp(along, knots, own) for own in np.eye(LEAD_KNOTS)], 1).astype(np.float32)
    courses = np.einsum("bon,lk->onlbk", _courses(reading), shares).reshape(*median.shape[:3], -1)
    return np.concatenate([band, median, reading.features.lead_inputs - median, band * reading.hidden, courses], -1)


def _moments(reading: Reading, target: int, horizon: int) -> Float[np.ndarray, "column column"]:
    ruler = reading.features.ruler
    truth = ruler.read(future(reading.origins, target, reading.history.leads)).transpose(1, 2, 0)
    misses = truth - reading.quantiles[..., MEDIAN]
    weights = ruler.importance(reading.history.recent)[..., None] / (np.abs(misses) + SMALL_MISS * _band(reading))
    known = weights > 0
    rows = np.concatenate([_inputs(reading, horizon), misses[..., None]], -1)[known]
    rows *= np.sqrt(weights[known, None])
    return (rows.T @ rows).astype(float)


def _band(reading: Reading) -> ByLead:
    return np.maximum(reading.quantiles[..., BAND[1]] - reading.quantiles[..., BAND[0]], 1e-6)


def _courses(reading: Reading) -> Float[np.ndarray, "block origin node"]:
    """Where each variable stood before, from where it stands now.

    Amounts are read as logarithms, since a leading indicator that has doubled moves its target by a factor too.
    """
    own, lags = reading.features.ruler, np.arange(RECENT)
    elasticity = np.minimum(own.anchor / own.spread / 2, LARGEST_ELASTICITY).clip(0)
    blocks = np.searchsorted(BLOCK_EDGES[1:], lags, "right") == np.arange(len(BLOCK_EDGES) - 1)[:, None]
    courses = []
    for variable in range(reading.origins.series.unknown):
        recent = observed(reading.origins, variable, lags)
        ruler, (values, seen) = Ruler.fit(recent), split_blanks(recent)
        readings = ruler.read(weighted_means(blocks, values, seen.astype(float)))
        course = np.where(ruler.signed | own.signed, readings, elasticity * ruler.logs(readings))
        courses.append(np.where(np.tensordot(blocks, seen, 1) > 0, course, 0))
    return np.concatenate(courses, dtype=np.float32)
