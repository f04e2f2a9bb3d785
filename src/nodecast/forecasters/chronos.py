"""`chronos-2`: Amazon's pretrained model (Ansari et al., 2025), to compare with. It is never part of `auto`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np

from nodecast.data.node_change import NodeChange
from nodecast.data.windows import Origins, Window
from nodecast.errors import NodecastError
from nodecast.forecasters.base import LEVELS, MEDIAN, Forecaster, Outlook
from nodecast.forecasters.spec import ModelSpec
from nodecast.scoring.task import Task

PUBLISHED = "amazon/chronos-2"
CONTEXT = 1024  # steps


@cache
def _pipeline() -> Any:
    try:
        from chronos import Chronos2Pipeline
    except ImportError:
        raise NodecastError(
            "Model 'chronos-2' needs a package that is not installed. Install nodecast with its extra `chronos`."
        ) from None
    try:
        return Chronos2Pipeline.from_pretrained(PUBLISHED, device_map="cpu")
    except OSError as error:
        raise NodecastError(
            f"Model 'chronos-2' could not load its weights, {PUBLISHED}: {str(error).splitlines()[0]} They are "
            "downloaded on first use, so check the connection, or use model 'prior', which works offline."
        ) from None


@dataclass(frozen=True, eq=False)
class Chronos(Forecaster):
    """Reads every target of every node jointly, and learns nothing. Its weights are not kept in a model file."""

    any_horizon = True

    @classmethod
    def fit(cls, task: Task) -> Self:
        _pipeline()
        return cls()

    def with_nodes(self, change: NodeChange, task: Task) -> Self:
        return self

    def predict(self, origins: Origins, steps: int) -> Window:
        return self.outlook(origins, steps).points

    def outlook(self, origins: Origins, steps: int) -> Outlook:
        quantiles = np.stack([_quantiles(origin, steps) for origin in origins.batches(1)], axis=1)
        return Outlook(quantiles[MEDIAN].copy(), quantiles)


def _quantiles(origin: Origins, steps: int) -> np.ndarray:
    """From one origin: (level, step, node, target)."""
    series = origin.series
    lags = np.arange(min(CONTEXT, int(series.times[origin.runs[0], origin.rows[0]]) + 1))[::-1]
    history = np.where(origin.seen(lags), origin.past(lags), np.nan)[0, ..., : series.targets]
    variates = history.reshape(len(lags), -1).T.astype(np.float32)
    (answer,), _ = _pipeline().predict_quantiles([variates], prediction_length=steps, quantile_levels=LEVELS.tolist())
    return np.sort(np.asarray(answer, float).T, axis=0).reshape(len(LEVELS), steps, series.nodes, series.targets)


CHRONOS = ModelSpec(fit=Chronos.fit, stores={"Chronos": Chronos})
