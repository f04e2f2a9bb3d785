"""The pretrained network as a Forecaster. It needs NumPy alone."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from importlib.resources import files
from typing import Self

import numpy as np
import safetensors.numpy
from jaxtyping import Float, Int

from nodecast.data.node_change import NodeChange
from nodecast.data.series import Series
from nodecast.data.windows import Origins, Window
from nodecast.forecasters.base import LEVELS, MEDIAN, Forecaster, Outlook
from nodecast.forecasters.prior.adjustment import Adjustment, lessons
from nodecast.forecasters.prior.history import Seasons
from nodecast.forecasters.prior.reading import Reading
from nodecast.nn.prior import Weights
from nodecast.scoring.new_rows import NewRows
from nodecast.scoring.task import Task
from nodecast.threads import in_parallel

MOST_SPEAKERS = 256  # of a larger network, so many nodes speak for all
ROWS, CELLS = 2048, 32_768  # nodes, and nodes × leads, that are worked on at once


@cache
def shipped_weights() -> Weights:
    return safetensors.numpy.load(files(__package__).joinpath("weights.safetensors").read_bytes())


@dataclass(frozen=True, eq=False)
class Prior(Forecaster):
    any_horizon = True

    weights: Weights  # in half precision; they are its own, so it answers the same after others ship
    seasons: Seasons
    adjustment: Adjustment | None = None
    coupled: bool = True

    def predict(self, origins: Origins, steps: int) -> Window:
        return self._quantiles(origins, steps, np.array([MEDIAN]))[0]

    def outlook(self, origins: Origins, steps: int) -> Outlook:
        quantiles = self._quantiles(origins, steps, np.arange(len(LEVELS)))
        return Outlook(quantiles[MEDIAN].copy(), quantiles)

    def refit(self, task: Task) -> Self:
        """The whole history may show a season that the training part was too short for."""
        prior = self if task.window else replace(self, seasons=Seasons.of(task.everything))
        return prior if self.adjustment is None else prior.adjusted(task.everything, task, self.adjustment.penalty)

    def update(self, task: NewRows) -> Self:
        """The adjustment adds the origins whose futures have now come to those that it knows."""
        if self.adjustment is None:
            return self.refit(task)
        origins = lessons(task.everything, task, task.horizon)
        new = origins[np.flatnonzero(origins.rows + task.horizon >= task.known[origins.runs])]
        if not len(new):
            return self
        moments = self.adjustment.moments + Adjustment.fit(self._read, new, task, len(new) / len(origins)).moments
        return replace(self, adjustment=replace(self.adjustment, moments=moments))

    def adjusted(self, series: Series, task: Task, penalty: float) -> Self:
        origins = lessons(series, task, (task.horizon + 1) // 2)
        return replace(self, adjustment=replace(Adjustment.fit(self._read, origins, task), penalty=penalty))

    def with_nodes(self, change: NodeChange, task: Task) -> Self:
        return self

    @cached_property
    def _single_precision(self) -> Weights:
        return {name: array.astype(np.float32) for name, array in self.weights.items()}

    def _quantiles(
        self, origins: Origins, steps: int, levels: Int[np.ndarray, " level"]
    ) -> Float[np.ndarray, "level origin step node target"]:
        """Each target is forecast on its own, a few origins and nodes at a time."""
        series = origins.series
        quantiles = np.empty((len(levels), len(origins), steps, series.nodes, series.targets))
        speakers = np.linspace(0, series.nodes - 1, min(series.nodes, MOST_SPEAKERS)).round().astype(int)
        rest = np.setdiff1d(np.arange(series.nodes), speakers)
        rows = int(np.clip(CELLS // steps, 2 * MOST_SPEAKERS, ROWS))

        def fill(part: Origins, nodes: Int[np.ndarray, " node"], some: slice) -> None:
            for target in range(series.targets):
                quantiles[..., target][:, some, :, nodes] = self._target(part[some], target, steps, levels)

        # Every part writes the speakers' cells, so parts take turns, and only their origins run side by side.
        for first in range(0, max(len(rest), 1), rows):
            nodes = np.concatenate([speakers, rest[first : first + rows]])
            part = origins.on(replace(series, values=series.values[:, :, nodes])) if len(rest) else origins
            size = max(1, rows // len(nodes))
            batches = [slice(start, start + size) for start in range(0, len(origins), size)]
            in_parallel(partial(fill, part, nodes), batches)
        return quantiles

    def _read(self, origins: Origins, target: int, leads: Int[np.ndarray, " lead"]) -> Reading:
        speakers = min(origins.series.nodes, MOST_SPEAKERS)
        return Reading.of(self._single_precision, self.seasons, origins, target, leads, speakers, self.coupled)

    def _target(
        self, origins: Origins, target: int, steps: int, levels: Int[np.ndarray, " level"]
    ) -> Float[np.ndarray, "level origin step node"]:
        reading = self._read(origins, target, np.arange(1, steps + 1))
        on_ruler = reading.quantiles[..., levels].astype(float)
        if self.adjustment is not None:
            on_ruler += self.adjustment.shift(reading, target)[..., None]
        quantiles = reading.features.ruler.undo(on_ruler.transpose(3, 2, 0, 1)).swapaxes(1, 2)
        silent = np.isnan(reading.history.recent).all(0)
        if silent.any():  # for longer than the network looks back
            return np.where(silent[:, None], origins.past(np.arange(1))[..., target], quantiles)
        return quantiles
