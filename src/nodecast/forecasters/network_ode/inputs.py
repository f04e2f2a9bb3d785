"""Windows and interventions, in the form that an Observer takes."""

from __future__ import annotations

import numpy as np
from jaxtyping import Bool, Float, Int

from nodecast.data.scaling import Scaling
from nodecast.data.windows import Origins
from nodecast.mechanism.intervention import Intervention
from nodecast.nn.network.forcing import Forcing
from nodecast.nn.network.observer import Observations


def as_observations(
    values: Float[np.ndarray, "origin row node variable"],
    gaps: Float[np.ndarray, "origin row"],
    shown: Int[np.ndarray, " origin"],
    last_real: Float[np.ndarray, "origin 1 node unknown"],
) -> tuple[Observations, Bool[np.ndarray, "row unknown origin node"]]:
    """Scaled sequences of which the first `shown` rows are seen, and which of their cells are there to be scored.

    A node starts from its first observation, even if that comes later, or with none from its `last_real` value.
    """
    unknown = last_real.shape[-1]
    cells = _features_first(values).astype(np.float32, order="C")
    there = ~np.isnan(cells[:, :unknown])
    seen = there & (np.arange(len(cells))[:, None] < shown)[:, None, :, None]
    first = np.take_along_axis(cells[:, :unknown], seen.argmax(0)[None], 0)
    cells[:1, :unknown] = np.where(seen.any(0), first, _features_first(last_real))
    cells[np.isnan(cells)] = 0
    gaps = gaps.T[..., None].astype(np.float32)
    return Observations(cells[:, :unknown], seen.astype(np.float32), gaps, cells[:, unknown:]), there


def last_real_values(origins: Origins) -> Float[np.ndarray, "origin 1 node unknown"]:
    return origins.past(np.arange(1))[..., : origins.series.unknown]


def history_then_blanks(origins: Origins, scaling: Scaling, warmup: int, steps: int) -> Observations:
    """The `warmup` rows up to each origin, and `steps` rows that hold only the known covariates."""
    history, times = origins.recent(warmup)
    future = np.full((len(origins), steps, *history.shape[2:]), np.nan)
    future[..., origins.series.unknown :] = origins.known(steps)
    started = origins.rows[:, None] > np.arange(warmup)[::-1]  # no time passes before a run starts
    gaps = np.where(started, np.diff(times, prepend=times[:, :1]), 0)
    return as_observations(
        scaling.apply(np.concatenate([history, future], 1)),
        np.concatenate([gaps, np.ones((len(origins), steps))], 1),
        np.full(len(origins), warmup),
        scaling.apply(last_real_values(origins)),
    )[0]


def as_forcing(intervention: Intervention, origins: Origins, scaling: Scaling, warmup: int) -> Forcing:
    """Nothing is forced before the origin, which is the last row of the warm-up. The scaling must be a straight one."""
    held, values = intervention.held[origins.runs, :-1], intervention.values[origins.runs, :-1]
    levels = scaling.apply(values)
    pushes = levels - scaling.apply(np.zeros_like(values))
    margins = ((0, 0), (warmup - 1, 0), (0, 0), (0, origins.series.unknown - held.shape[-1]))
    held, scaled = (_features_first(np.pad(part, margins)) for part in (held, np.where(held, levels, pushes)))
    return Forcing(held, scaled.astype(np.float32), np.arange(len(held)) >= warmup - 1)


def _features_first(cells: np.ndarray) -> np.ndarray:
    """From (origin, row, node, variable) to (row, variable, origin, node)."""
    return cells.transpose(1, 3, 0, 2)
