"""Two sources of evidence for links: the network ODE's own couplings, and a sparse regression on last values."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np
import scipy
from jaxtyping import Float, Int

from nodecast.data.scaling import Scaling
from nodecast.data.series import Series
from nodecast.data.windows import Origins
from nodecast.mechanism.base import Mechanism
from nodecast.mechanism.screening import candidate_sources, partial_out
from nodecast.scoring.task import Task

Columns = Float[np.ndarray, "row column"]
Regression = tuple[Columns, Float[np.ndarray, " row"], Columns]  # pushes, their outcome, and controls
ODE_STEPS = 3  # a link may act through hidden states, which takes a few steps to show


class Evidence(ABC):
    """The first target's scaled values around a spread of origins."""

    sources: Int[np.ndarray, "target source"]
    weights: Float[np.ndarray, "target source"]

    def __init__(self, task: Task, scaling: Scaling, steps: int) -> None:
        series, self.steps = task.everything, steps
        origins = Origins.between(series, min(2, int(series.lengths.max()) // 4), steps)
        self.origins = origins = origins.thin(int(np.clip(2e6 // series.nodes, 300, 2400)))
        self.past = np.nan_to_num(scaling.apply(origins.past(np.arange(3)))[..., 0])
        later = scaling.apply(origins.future(steps))[:, -1, :, 0]
        self.later, self.varies = np.nan_to_num(later), self.past[:, 0].std(0) > 1e-9
        # A bridged value is a guess that a neighbour can improve on, without driving anything.
        self.seen = ~np.isnan(later) & self.varies & origins.seen(np.arange(1))[:, 0, :, 0]
        self.count = min(series.nodes - 1, 120 if series.nodes <= 500 else 20)
        self._drivers = np.nan_to_num(scaling.apply(origins.known(1), series.unknown))[:, 0]
        self._shared = [np.ones((len(origins), 1))]
        for season in task.seasons[:2]:
            cycles = series.times[origins.runs, origins.rows] * _frequency(series, scaling, season)
            angles = 2 * np.pi * np.outer(cycles, np.arange(1, min(season // 2, 6) + 1))
            self._shared += [np.cos(angles), np.sin(angles)]

    @abstractmethod
    def regression(self, target: int, slots: Int[np.ndarray, " link"]) -> Regression:
        """The test of some of a target's links. A true link has a positive coefficient."""

    def common_causes(self, target: int) -> Columns:
        """What moves nodes together without a link: seasons, and known covariates."""
        return np.column_stack([*self._shared, self._drivers[:, target]])


class MechanismEvidence(Evidence):
    def __init__(self, task: Task, mechanism: Mechanism) -> None:
        super().__init__(task, mechanism.scaling, min(ODE_STEPS, task.horizon))
        forecast = mechanism.paths(self.origins, self.steps).mean(0)
        self._misses = self.later - mechanism.scaling.apply(forecast)[:, -1, :, 0]
        self._effects = mechanism.link_effects(self.origins, self.steps)
        self._slots = slots = np.argsort(-self._effects.sizes, axis=1)[:, : self.count]
        self.sources = np.take_along_axis(self._effects.sources, slots, 1)
        self.weights = np.zeros(slots.shape)
        values = self.past[:, 0] - self.past[:, 0].mean(0)
        for target in np.flatnonzero(self.varies).tolist():
            pushes, sources = self._pushes(target, np.arange(slots.shape[1])), self.sources[target]
            signs = (pushes * values[:, sources]).sum(0)
            self.weights[target] = np.copysign(pushes.std(0), signs) / self.steps * self.varies[sources]

    def regression(self, target: int, slots: Int[np.ndarray, " link"]) -> Regression:
        pushes = self._pushes(target, slots)
        return pushes, self._misses[:, target] + pushes.sum(1), self.common_causes(target)

    def _pushes(self, target: int, slots: Int[np.ndarray, " link"]) -> Columns:
        return self._effects.on(target, self._slots[target, slots])


class RegressionEvidence(Evidence):
    def __init__(self, task: Task) -> None:
        super().__init__(task, Scaling.fit(task.everything, True, 0.5, 0.5), 1)
        self.sources = candidate_sources(self.past, self.later, self.count)
        self._totals = np.column_stack([self.later.sum(1), self.past[:, 0].sum(1)])
        grams = np.zeros((len(self.sources), self.count + 1, self.count + 1))
        for target, sources in enumerate(self.sources):
            rows = self.seen[:, target]
            columns = np.column_stack([self.past[:, 0, sources] * self.varies[sources], self.later[:, target]])
            left = partial_out(self._controls(target)[rows], columns[rows])
            grams[target] = left.T @ left
        self.weights = _sparse_weights(grams, self.seen.sum(0), self.sources)

    def regression(self, target: int, slots: Int[np.ndarray, " link"]) -> Regression:
        pushes = self.past[:, 0, self.sources[target, slots]] * np.sign(self.weights[target, slots])
        controls = self._controls(target)
        if len(self.sources) >= 8:  # among many nodes, the others' mean stands for a common cause that was not measured
            others = self._totals - np.column_stack([self.later[:, target], self.past[:, 0, target]])
            controls = np.column_stack([controls, others])
        return pushes, self.later[:, target], controls

    def _controls(self, target: int) -> Columns:
        return np.column_stack([self.common_causes(target), self.past[:, :, target]])


def _sparse_weights(
    grams: Float[np.ndarray, "target source+1 source+1"],
    rows: Int[np.ndarray, " target"],
    sources: Int[np.ndarray, "target source"],
) -> Float[np.ndarray, "target source"]:
    """Ridge, with each link's prior set again and again from its last weight, so that few links stay large.

    A source that drives some nodes is likelier to drive others, so its links share a part of their prior.
    """
    noise = np.sqrt(grams[:, -1, -1] / np.maximum(rows, 1))[:, None] + 1e-9
    inputs, moments = grams[:, :-1, :-1], grams[:, :-1, -1] / noise
    floor = 0.03 / len(sources)
    prior = np.full(sources.shape, floor)
    for _ in range(5):
        weights = np.linalg.solve(inputs + np.eye(sources.shape[1]) / prior[..., None], moments[..., None])[..., 0]
        influence = np.bincount(sources.ravel(), weights.ravel() ** 2, len(sources))
        prior = weights**2 + floor * (influence / (influence.mean() + 1e-30) + 1e-3)[sources]
    return weights * noise


def _frequency(series: Series, scaling: Scaling, season: int) -> float:
    """A season is seldom a whole number of steps, and over many cycles the rest adds up."""
    run = np.array([series.lengths.argmax()])
    end = Origins(series, run, series.lengths[run] - 1)
    x = np.nan_to_num(scaling.apply(end.past(np.arange(int(series.times[run[0], end.rows[0]]))))[0, :, :64, 0])
    band = [1 / (1.04 * season + 0.5), 1 / (0.96 * season - 0.5)]
    power = (np.abs(scipy.signal.zoom_fft(x - x.mean(0), band, 1024, fs=1, endpoint=True, axis=0)) ** 2).sum(1)
    return float(np.linspace(band[0], band[1], 1024)[power.argmax()])
