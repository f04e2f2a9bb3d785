"""Forecasting past the horizon that was learnt, with the forecast so far as history."""

from __future__ import annotations

import numpy as np

from nodecast.data.windows import Origins, Window
from nodecast.forecasters.base import Forecaster, Outlook

LARGEST = 1e100  # a runaway is fed back no larger, so that it stays finite


def roll_out(forecaster: Forecaster, origins: Origins, steps: int, horizon: int) -> Outlook:
    """Each origin has a run to itself, with `steps` rows after it. Own quantiles cover only the first stretch."""
    with np.errstate(all="ignore"):
        first = forecaster.outlook(origins, steps if forecaster.any_horizon else min(steps, horizon))
        parts = [first.points]
        for start in range(first.points.shape[1], steps, horizon):
            origins = _advanced(origins, parts[-1])
            parts.append(forecaster.predict(origins, min(horizon, steps - start)))
    return Outlook(np.concatenate(parts, 1), first.quantiles) if len(parts) > 1 else first


def _advanced(origins: Origins, path: Window) -> Origins:
    values, steps = origins.series.values.copy(), path.shape[1]
    rows = origins.rows[:, None] + np.arange(1, steps + 1)
    values[origins.runs[:, None], rows, :, : origins.series.targets] = path.clip(-LARGEST, LARGEST)
    return Origins(origins.series.with_values(values), origins.runs, origins.rows + steps)
