"""The evidence for links, and how a mechanism's own couplings give it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from nodecast.data.scaling import Scaling
from nodecast.data.series import Series
from nodecast.data.windows import Origins
from nodecast.mechanism.base import Mechanism
from nodecast.mechanism.clock import Clock, Columns
from nodecast.scoring.task import Task

MOST_ORIGIN_NODES, FEWEST_ORIGINS, MOST_ORIGINS = 2_000_000, 300, 2400
MOST_SOURCES, LARGE_NETWORK, LARGE_NETWORK_SOURCES = 120, 500, 20  # that are listed for each target
MOST_TESTED = 10  # of a target's links, only the strongest are tested for stability
OWN_LAGS = 3
CONSTANT = 1e-9  # a scaled node with less spread than this never varies
MECHANISM_STEPS = 3  # a link may act through hidden states, which takes a few steps to show


class Regression(NamedTuple):
    """The test of some of a target's links. A true link has a positive coefficient."""

    pushes: Float[np.ndarray, "origin link"]
    outcome: Float[np.ndarray, " origin"]
    controls: Columns


def spread_of_origins(series: Series, steps: int) -> Origins:
    origins = Origins.between(series, min(OWN_LAGS - 1, int(series.lengths.max()) // 4), steps)
    return origins.thin(int(np.clip(MOST_ORIGIN_NODES // series.nodes, FEWEST_ORIGINS, MOST_ORIGINS)))


class Evidence(ABC):
    """The first target's scaled values around a spread of origins, and the links' weights that follow from them."""

    method: str
    sources: Int[np.ndarray, "target source"]
    weights: Float[np.ndarray, "target source"]
    shared_shocks = False
    stability: Float[np.ndarray, "target source"] | None = None  # where the links come tested

    def __init__(self, task: Task, scaling: Scaling, steps: int) -> None:
        series, self.steps = task.everything, steps
        self.origins = origins = spread_of_origins(series, steps)
        self.past = np.nan_to_num(scaling.apply(origins.past(np.arange(OWN_LAGS)))[..., 0])
        later = scaling.apply(origins.future(steps))[:, -1, :, 0]
        self.later, self.varies = np.nan_to_num(later), self.past[:, 0].std(0) > CONSTANT
        # A bridged value is a guess that a neighbour can improve on, without driving anything.
        self.seen = ~np.isnan(later) & self.varies & origins.seen(np.arange(1))[:, 0, :, 0]
        self.count = min(series.nodes - 1, MOST_SOURCES if series.nodes <= LARGE_NETWORK else LARGE_NETWORK_SOURCES)
        self.most_tested = MOST_TESTED
        self.drivers = np.nan_to_num(scaling.apply(origins.known(1), series.unknown))[:, 0]
        self.clock = Clock.at(origins, scaling)

    @abstractmethod
    def regression(self, target: int, slots: Int[np.ndarray, " link"]) -> Regression: ...

    def typical_changes(self) -> Float[np.ndarray, " target"]:
        """The root mean square of each target's change per step."""
        squares = np.where(self.seen, self.later - self.past[:, 0], 0) ** 2
        return np.sqrt(squares.sum(0) / np.maximum(self.seen.sum(0), 1)) / self.steps


class MechanismEvidence(Evidence):
    def __init__(self, task: Task, mechanism: Mechanism) -> None:
        super().__init__(task, mechanism.scaling, min(MECHANISM_STEPS, task.horizon))
        self.method, self._mechanism = mechanism.name, mechanism
        self._effects = mechanism.link_effects(self.origins, self.steps)
        self._slots = np.argsort(-self._effects.sizes, axis=1)[:, : self.count]
        self.sources = np.take_along_axis(self._effects.sources, self._slots, 1)
        if self._effects.stability is not None:
            self.stability = np.take_along_axis(self._effects.stability, self._slots, 1)
        self.weights = np.zeros(self.sources.shape)
        values = self.past[:, 0] - self.past[:, 0].mean(0)
        for target in np.flatnonzero(self.varies).tolist():
            pushes, sources = self._effects.on(target, self._slots[target]), self.sources[target]
            sizes = np.copysign(pushes.std(0), (pushes * values[:, sources]).sum(0)) / self.steps
            self.weights[target] = np.where(self.varies[sources], sizes, 0)
        if self._effects.idle_sources and self.varies.sum() > 1:
            # The data says nothing against their links, so each is expected to be as strong as the mean pair's.
            pairs = self.varies[:, None] & self.varies[self.sources]
            self.weights[~self.varies[self.sources]] = self.weights[pairs].mean()

    @cached_property
    def _misses(self) -> Float[np.ndarray, "origin target"]:
        forecast = self._mechanism.paths(self.origins, self.steps).mean(0)
        return self.later - self._mechanism.scaling.apply(forecast)[:, -1, :, 0]

    def regression(self, target: int, slots: Int[np.ndarray, " link"]) -> Regression:
        pushes = self._effects.on(target, self._slots[target, slots])
        outcome, drivers = self._misses[:, target] + pushes.sum(1), self.drivers[:, target]
        clock = self.clock.possible(outcome, drivers, self.seen[:, target])
        return Regression(pushes, outcome, np.column_stack([drivers, *clock]))
