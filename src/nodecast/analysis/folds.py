"""A backtest's folds: which rows a model is fitted on, and from where it forecasts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float, Int

from nodecast.data.timeaxis import ON_GRID, TimeAxis
from nodecast.errors import NodecastError
from nodecast.panel import Panel
from nodecast.pipeline.related import FEWEST_ROWS

RUN_FOLDS, ORIGINS_PER_RUN = 3, 8
# Without a window, a held-out run is first forecast after this share of it, or after this many steps if that is sooner.
FIRST_ORIGIN_SHARE, FIRST_ORIGIN_STEPS = 0.25, 15


@dataclass(frozen=True, eq=False)
class Fold:
    """It only points into the panel, so that a cluster gets the data once."""

    runs: Int[np.ndarray, " run"]  # to fit on
    lengths: Int[np.ndarray, " run"] | None  # how many of their rows, if not all
    origins: list[tuple[int, int]]  # a run of the panel, and how many of its rows are history

    def training_data(self, panel: Panel) -> Panel:
        """Versioned data comes as it stood at the cutoff."""
        if self.lengths is None:
            return panel.select(self.runs)
        lengths = np.zeros(len(panel.runs), int)
        lengths[self.runs] = self.lengths
        train = panel.known_at(lengths)
        # Even the step must not be inferred from later rows.
        return replace(train, axis=replace(TimeAxis.infer(train.times, panel.axis.zone), elapsed=panel.axis.elapsed))

    def histories(self, panel: Panel, train: Panel) -> Iterator[tuple[Panel, Panel]]:
        """For each origin, the whole run and what was known of it."""
        for run, length in self.origins:
            known = panel.select(run) if self.lengths is None else train.select(train.runs.index(panel.runs[run]))
            yield panel.select(run), replace(known.select(lengths=length), axis=panel.axis)

    def related_then(self, panel: Panel, related: Sequence[Panel]) -> list[Panel]:
        """Without the rows that are dated after the cutoff. One without dates cannot be placed, and stays whole."""
        if self.lengths is None or not panel.axis.dated:
            return list(related)
        cutoff, known = panel.times[self.runs, self.lengths - 1].max(), []
        for history in related:
            if not history.axis.dated:
                known.append(history)
            elif (lengths := np.sum(history.times <= cutoff, 1)).max() >= FEWEST_ROWS:
                known.append(history.known_at(lengths))
        return known


def by_time(panel: Panel, cutoffs: Float[np.ndarray, " fold"]) -> list[Fold]:
    """One cutoff holds for all runs, so that no run lends a later time to another."""
    positions, folds = panel.axis.positions(panel.times), []
    for cutoff in cutoffs:
        lengths = np.sum(positions <= cutoff + ON_GRID, 1)
        origins = [(run, int(length)) for run, length in enumerate(lengths) if 0 < length < panel.lengths[run]]
        folds.append(Fold(np.flatnonzero(lengths), lengths[lengths > 0], origins))
    return folds


def by_run(
    panel: Panel, horizon: int, window: int | None, count: int | None, seed: int, seen: Bool[np.ndarray, " run"]
) -> list[Fold]:
    """Every run is held out once, but those that a saved model has `seen`. A single fold holds out half of them."""
    if len(panel.runs) < 2:
        raise NodecastError("Holding out runs needs at least two. Use --by time.")
    if seen.all():
        raise NodecastError("The saved model has learnt from all of these runs. Give it new ones, or use --by time.")
    count, order = count or RUN_FOLDS, np.random.default_rng(seed).permutation(len(panel.runs))
    parts = [np.flatnonzero(~seen)] if seen.any() else np.array_split(order, min(max(count, 2), len(order)))[:count]
    positions, folds = panel.axis.positions(panel.times), []
    for held in parts:
        origins = [
            (run, length)
            for run in np.sort(held).tolist()
            for length in _history_lengths(positions[run, : panel.lengths[run]], horizon, window)
        ]
        folds.append(Fold(np.setdiff1d(order, held), None, origins))
    return folds


def _history_lengths(positions: Float[np.ndarray, " row"], horizon: int, window: int | None) -> list[int]:
    """Origins about a horizon apart."""
    age = positions - positions[0]
    first = window - 1 if window else min(FIRST_ORIGIN_STEPS, np.floor(FIRST_ORIGIN_SHARE * (age[-1] + 1)))
    count = int(np.clip((age[-1] - first) // horizon, 1, ORIGINS_PER_RUN))
    rows = np.searchsorted(age, np.linspace(first, max(age[-1] - horizon, first), count) - ON_GRID)
    return [row + 1 for row in np.unique(rows).tolist() if row + 1 < len(age)]
