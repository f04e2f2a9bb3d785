"""The pretrained network as a Forecaster. It needs NumPy alone."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.resources import files
from typing import Self

import numpy as np
import safetensors.numpy
from jaxtyping import Float, Int

from nodecast.data.node_change import NodeChange
from nodecast.data.windows import Origins, Window
from nodecast.forecasters.base import LEVELS, MEDIAN, Forecaster, Outlook
from nodecast.forecasters.prior.features import Features
from nodecast.forecasters.prior.history import History, Seasons
from nodecast.nn.prior import Weights, decode, encode, knot_shares
from nodecast.scoring.task import Task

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

    def predict(self, origins: Origins, steps: int) -> Window:
        return self._quantiles(origins, steps, np.array([MEDIAN]))[0]

    def outlook(self, origins: Origins, steps: int) -> Outlook:
        quantiles = self._quantiles(origins, steps, np.arange(len(LEVELS)))
        return Outlook(quantiles[MEDIAN].copy(), quantiles)

    def refit(self, task: Task) -> Self:
        """The whole history may show a season that the training part was too short for."""
        return self if task.window else replace(self, seasons=Seasons.of(task.everything))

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
        for first in range(0, max(len(rest), 1), rows):
            nodes = np.concatenate([speakers, rest[first : first + rows]])
            part = origins.on(replace(series, values=series.values[:, :, nodes])) if len(rest) else origins
            size = max(1, rows // len(nodes))
            for start in range(0, len(origins), size):
                for target in range(series.targets):
                    cells = self._target(part[start : start + size], target, steps, len(speakers), levels)
                    quantiles[..., target][:, start : start + size, :, nodes] = cells
        return quantiles

    def _target(
        self, origins: Origins, target: int, steps: int, speakers: int, levels: Int[np.ndarray, " level"]
    ) -> Float[np.ndarray, "level origin step node"]:
        leads, weights = np.arange(1, steps + 1), self._single_precision
        history = History.read(origins, target, leads, self.seasons)
        features = Features.of(history, speakers)
        states = encode(weights, features.inputs, np.zeros((1, 1, speakers), np.float32))
        readings = decode(weights, states, knot_shares(leads.astype(float)), features.lead_inputs)
        # Rounding may swap two quantiles that all but meet.
        readings = np.sort(readings, -1)[..., levels].transpose(3, 2, 0, 1).astype(float)
        quantiles = features.ruler.undo(readings).swapaxes(1, 2)
        silent = np.isnan(history.recent).all(0)
        if silent.any():  # for longer than the network looks back
            return np.where(silent[:, None], origins.past(np.arange(1))[..., target], quantiles)
        return quantiles
