"""Where a backtest by time cuts the data. Cutoffs are positions on its time axis, and in order."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float

from nodecast.data.timeaxis import ON_GRID
from nodecast.errors import NodecastError, warn
from nodecast.panel import Panel
from nodecast.panel.versions import lengths_by_version

Cutoffs = Float[np.ndarray, " _fold"]
USUAL_FOLDS = 12
FEWEST_STEPS = 24  # of history, for the baselines, where the table starts after a saved model's data
USUAL_START, EARLIEST_START = 2 / 3, 1 / 2  # the share of the history before the first cutoff


def choose_cutoffs(panel: Panel, horizon: int, count: int | None, learnt: float | None = None) -> Cutoffs:
    """So many a horizon apart, or by default spread over the last third. A saved model has `learnt` up to some row."""
    positions = panel.axis.positions(panel.times)
    observed = panel.mask[..., [panel.variables.index(name) for name in panel.roles.targets]].any((2, 3))
    start, end = float(np.nanmin(positions)), float(positions[observed].max(initial=np.nanmin(positions)))
    last = end - horizon
    if learnt is not None:
        if learnt >= end - ON_GRID:
            raise NodecastError(
                "The data ends no later than the saved model's did. Give it newer rows to be scored on."
            )
        first = earliest = max(learnt, start + min(EARLIEST_START * (end - start), FEWEST_STEPS))
        last = max(last, first)
    else:
        earliest = start + EARLIEST_START * (end - start) if count is None else start
        first = min(max(min(start + USUAL_START * (end - start), last - USUAL_FOLDS + 1), earliest), last)
    if len(ends := _ends_of_versions(panel, positions, earliest, last)):
        return _spread(ends) if count is None else _apart(ends, horizon)[-count:]
    if count is None:
        cutoffs = _spread(last - np.arange(int(last - first + ON_GRID), -1.0, -1))
    else:
        cutoffs = last - horizon * np.arange(count - 1, -1.0, -1)
        cutoffs = cutoffs if learnt is None else cutoffs[cutoffs >= first - ON_GRID]
    if np.sum(positions <= cutoffs[0] + ON_GRID, 1).max() < 2:
        raise NodecastError(
            f"No history is left to fit on before the last {end - cutoffs[0]:.0f} steps. Give more data, or use fewer "
            "folds or a shorter horizon."
        )
    return cutoffs


def _ends_of_versions(panel: Panel, positions: Float[np.ndarray, "run time"], first: float, last: float) -> Cutoffs:
    """Only there is it known what had been reported: any other row first stands in a version with later ones."""
    if panel.versions is None:
        return np.zeros(0)
    lengths = lengths_by_version(panel.versions)
    ends = np.unique(np.where(lengths > 0, positions[np.arange(len(positions)), lengths - 1], -np.inf).max(1))
    ends = ends[(ends >= first - ON_GRID) & (ends <= last + ON_GRID)]
    if not len(ends) and len(lengths) > 1:
        warn(
            "No version is old enough to forecast from, so the folds see values that were revised after their cutoffs."
        )
    return ends


def _spread(choices: Cutoffs) -> Cutoffs:
    return choices[np.linspace(0, len(choices) - 1, min(len(choices), USUAL_FOLDS)).round().astype(int)]


def _apart(choices: Cutoffs, horizon: int) -> Cutoffs:
    """From the last back, those that lie at least a horizon apart."""
    kept = [choices[-1]]
    for choice in choices[::-1]:
        if choice <= kept[-1] - horizon + ON_GRID:
            kept.append(choice)
    return np.array(kept[::-1])
