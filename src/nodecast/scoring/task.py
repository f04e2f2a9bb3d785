"""What a forecaster learns from, and the held-out origins on which it is judged."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int

from nodecast.data.graph import GraphPrior
from nodecast.data.scaling import by_series, counts, extremes, moments
from nodecast.data.season import find_seasons
from nodecast.data.series import Series
from nodecast.data.windows import WHOLE, Leads, Origins, Window, at_leads
from nodecast.progress import Monitor
from nodecast.scoring.metrics import cell_errors, score
from nodecast.seeds import Stream

FEWEST_RUNS = 4  # from which whole runs are held out
HELD_OUT_RUNS = 1 / 6  # the paper validates on 20 of 120
HELD_OUT_TIME = 0.25
FEWEST_ORIGINS, MOST_ORIGINS, MOST_HELD_OUT_CELLS = 4, 160, 1_200_000
PARTS = 3  # neither the window, the horizon nor the held-out end takes more than one of so many parts of a history
LEAST_HISTORY, FIRST_ORIGIN = 1 / 8, 1 / 4  # of a replicate run, where no window is promised
SHORTEST_WINDOW, LONGEST_WINDOW = 16, 32
FOLDS, FEWEST_FOLD_ORIGINS = 4, 2
FEWEST_FOR_SCALE = 12  # values
NARROW = 0.1  # of a node's whole range: a training part that spans less does not show its scale


@dataclass(frozen=True, eq=False)
class Task:
    train: Series
    held_out: Origins  # on the whole series, at origins whose futures `train` does not hold
    horizon: int  # as far as the data lets a model learn to see at once
    window: int | None
    metric: str
    same_nodes: bool
    seed: int
    monitor: Monitor
    holds_out_runs: bool = False  # or else the latest times
    related: tuple[Series, ...] = ()  # other histories of the same kind, which only teach
    least_future: float = 1.0  # the share of the horizon that must follow an origin for it to be learnt from
    graph: GraphPrior | None = None  # the links that the user believes in or rules out

    @classmethod
    def split(
        cls,
        series: Series,
        horizon: int,
        window: int | None,
        metric: str,
        same_nodes: bool,
        seed: int,
        monitor: Monitor,
        validation: Sequence[int] = (),
    ) -> Task:
        """Hold out the `validation` runs, or some runs if there are at least four, or else the latest times."""
        runs = np.flatnonzero(series.lengths > 1)
        holds_out_runs = bool(validation) or len(runs) >= FEWEST_RUNS
        if holds_out_runs:
            order = np.random.default_rng(seed).permutation(runs)
            held = np.array(validation or order[: max(1, round(HELD_OUT_RUNS * len(runs)))])
            train, origins, horizon = _hold_out_runs(series, runs, held, horizon, window)
        else:
            train, origins, horizon = _hold_out_latest(series, runs, horizon, window)
        fitting = MOST_HELD_OUT_CELLS // (horizon * series.nodes * series.targets)
        origins = origins.thin(int(np.clip(fitting, FEWEST_ORIGINS, MOST_ORIGINS)))
        return cls(train, origins, horizon, window, metric, same_nodes, seed, monitor, holds_out_runs)

    @property
    def everything(self) -> Series:
        return self.held_out.series

    @property
    def width(self) -> int:
        """How many steps of history a model reads."""
        return self.window or default_window(int(self.train.lengths.max()), self.horizon)

    def origins(self, series: Series | None = None) -> Origins:
        """Origins to learn from. Without a promised window, short histories are examples too."""
        series = series or self.train
        origins = Origins.between(
            series, (self.window or (self.width + 1) // 2) - 1, round(self.least_future * self.horizon)
        )
        return origins[np.flatnonzero(origins.rows >= 0)]

    def rng(self, stream: Stream, *numbers: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream, *numbers])

    def on(self, train: Series, everything: Series) -> Self:
        return replace(self, train=train, held_out=self.held_out.on(everything))

    @cached_property
    def seasons(self) -> list[int]:
        return [] if self.window else find_seasons(self.train)

    @cached_property
    def reference(self) -> Series:
        """The values to take scales from: the training part's, but all of them for a node that starts or wakes late."""
        train, everything = self.train.values, self.everything.values
        (low, high), (lowest, highest) = (extremes(values, self.same_nodes) for values in (train, everything))
        enough = np.minimum(FEWEST_FOR_SCALE, counts(everything, self.same_nodes) // 2 + 1)
        late = (counts(train, self.same_nodes) < enough) | (high - low < NARROW * (highest - lowest))
        if not late.any():
            return self.train
        values = np.where(late, everything, np.nan)
        np.copyto(values[: len(train), : train.shape[1]], train, where=~late)
        return self.everything.with_values(values)

    @cached_property
    def varies(self) -> Bool[np.ndarray, "#node target"]:
        lowest, highest = extremes(self.everything.values[..., : self.train.targets], self.same_nodes)
        return highest > lowest

    @cached_property
    def mean(self) -> Float[np.ndarray, "#node target"]:
        return moments(self.reference.values, self.same_nodes)[0][:, : self.train.targets]

    @cached_property
    def spread(self) -> Float[np.ndarray, "#node target"]:
        return moments(self.reference.values, self.same_nodes)[1][:, : self.train.targets]

    @cached_property
    def step(self) -> Float[np.ndarray, "#node target"]:
        """The mean change from one row to the next. The spread counts as one more change, so it is never zero."""
        changes = np.abs(np.diff(self.everything.values[..., : self.train.targets], axis=1))
        total, count = np.nansum(by_series(changes, self.same_nodes), 0), counts(changes, self.same_nodes)
        return (total + self.spread) / (count + 1)

    @cached_property
    def answers(self) -> tuple[Window, Leads]:
        """The held-out truths within the horizon, and their leads."""
        truth, leads = self.held_out.truth(self.horizon)
        truth = np.where((leads <= self.horizon + WHOLE)[..., None, None], truth, np.nan)
        of_reporting = np.where(self.held_out.reporting(), truth, np.nan)
        return truth if np.isnan(of_reporting).all() else of_reporting, leads

    @cached_property
    def episodes(self) -> int:
        """About how many of the held-out origins have errors of their own: neighbours share most of theirs."""
        return len(set(zip(self.held_out.runs, self.held_out.rows // max(self.horizon // 2, 1), strict=True)))

    @property
    def evidence(self) -> float:
        """About how many independent errors they give. Nodes err together, so they count by their number's root."""
        return self.episodes * float(np.sqrt(self.train.nodes * self.train.targets))

    @cached_property
    def folds(self) -> list[Bool[np.ndarray, " origin"]]:
        """Stretches of the held-out origins, so that each can be judged by what was chosen on the others."""
        truth = self.answers[0]
        scored = ~np.isnan(cell_errors(self.metric, truth, np.zeros_like(truth))).all((1, 2, 3))
        if scored.sum() < FOLDS * FEWEST_FOLD_ORIGINS:
            return []
        numbers = (scored.cumsum() - 1).clip(0) * FOLDS // scored.sum()
        return [numbers == number for number in range(FOLDS)]

    def aligned(self, path: Window) -> Window:
        """A forecast from the held-out origins, read at the leads of their truths."""
        return at_leads(self.held_out.last(), path, self.answers[1])

    def error(self, path: Window, leads: int | None = None) -> float:
        """The held-out error in units of each node's spread, so that no node counts more for its units."""
        truth, forecast = (cells[:, :leads] / self.spread for cells in (self.answers[0], self.aligned(path)))
        return score(self.metric, truth, forecast)


def default_window(length: int, horizon: int) -> int:
    return int(max(1, min(np.clip(2 * horizon, SHORTEST_WINDOW, LONGEST_WINDOW), length // PARTS)))


def _hold_out_runs(
    series: Series, runs: Int[np.ndarray, " run"], held: Int[np.ndarray, " held"], horizon: int, window: int | None
) -> tuple[Series, Origins, int]:
    """The series to learn from, the held-out origins, and the horizon that they allow."""
    longest = int(series.lengths.max())
    horizon = min(horizon, longest - (window or max(1, int(LEAST_HISTORY * longest))))
    history = window or min(default_window(longest, horizon), int(FIRST_ORIGIN * longest) + 1)
    origins = Origins.between(series, history - 1, horizon)
    return series.select(np.setdiff1d(runs, held)), origins[np.flatnonzero(np.isin(origins.runs, held))], horizon


def _hold_out_latest(
    series: Series, runs: Int[np.ndarray, " run"], horizon: int, window: int | None
) -> tuple[Series, Origins, int]:
    longest = int(series.lengths.max())
    horizon = max(1, min(horizon, longest // PARTS, (longest - (window or 0)) // 2))
    wanted = np.maximum(horizon, np.round(HELD_OUT_TIME * series.lengths).astype(int))
    cuts = np.maximum(series.lengths - np.minimum(wanted, series.lengths // PARTS + 1), 2)
    origins = Origins.between(series, cuts - 1, (horizon + 1) // 2)
    return series.select(runs, cuts[runs]), origins[np.flatnonzero(np.isin(origins.runs, runs))], horizon
