"""Forecasting past the horizon that was learnt, with the forecast so far as history."""

from __future__ import annotations

import numpy as np

from nodecast.data.windows import Origins, Window
from nodecast.forecasters.base import Forecaster, Outlook
from nodecast.forecasters.blend import Blend, mix

LARGEST = 1e100  # a runaway is fed back no larger, so that it stays finite


def roll_out(forecaster: Forecaster, origins: Origins, steps: int, horizon: int) -> Outlook:
    """Each origin has a run to itself, with `steps` rows after it. Own quantiles may cover only the first stretch.

    A blend's members that see far by themselves do so from the origins: fed their own medians, they would lose a
    season's shape. The others go on from the blend's path.
    """
    with np.errstate(all="ignore"):
        if forecaster.any_horizon or steps <= horizon:
            return forecaster.outlook(origins, steps)
        blend = forecaster if isinstance(forecaster, Blend) else Blend((forecaster,), (1.0,))
        distant = [member.outlook(origins, steps) if member.any_horizon else None for member in blend.members]
        parts: list[Outlook] = []
        for start in range(0, steps, horizon):
            origins = _advanced(origins, parts[-1].points) if parts else origins
            stretch = slice(start, min(start + horizon, steps))
            outlooks = (_over(stretch, *each, origins) for each in zip(blend.members, distant, strict=True))
            parts.append(mix(outlooks, blend.weights))
    quantiles = [part.quantiles for part in parts if part.quantiles is not None]
    points = np.concatenate([part.points for part in parts], 1)
    return Outlook(points, np.concatenate(quantiles, 2) if quantiles else None)


def _over(stretch: slice, member: Forecaster, distant: Outlook | None, origins: Origins) -> Outlook:
    if distant is not None:
        quantiles = None if distant.quantiles is None else distant.quantiles[:, :, stretch]
        return Outlook(distant.points[:, stretch], quantiles)
    steps = stretch.stop - stretch.start
    return Outlook(member.predict(origins, steps)) if stretch.start else member.outlook(origins, steps)


def _advanced(origins: Origins, path: Window) -> Origins:
    values, steps = origins.series.values.copy(), path.shape[1]
    rows = origins.rows[:, None] + np.arange(1, steps + 1)
    values[origins.runs[:, None], rows, :, : origins.series.targets] = path.clip(-LARGEST, LARGEST)
    return Origins(origins.series.with_values(values), origins.runs, origins.rows + steps)
