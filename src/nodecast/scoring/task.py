"""What a forecaster learns from, and the held-out origins on which it is judged."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Float

from nodecast.data.scaling import moments
from nodecast.data.season import find_seasons
from nodecast.data.series import Series
from nodecast.data.windows import Leads, Origins, Window, at_leads
from nodecast.progress import Monitor
from nodecast.scoring.metrics import score
from nodecast.seeds import Stream

HELD_OUT_RUNS = 1 / 6  # the paper validates on 20 of 120
HELD_OUT_TIME = 0.25
MOST_ORIGINS, MOST_CELLS = 160, 1_200_000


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
    related: tuple[Series, ...] = ()  # other histories of the same kind, which only teach
    needed: float = 1.0  # the share of the horizon that must follow an origin for it to be learnt from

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
        runs, longest = np.flatnonzero(series.lengths > 1), int(series.lengths.max())
        if validation or len(runs) >= 4:
            horizon = min(horizon, longest - (window or max(1, longest // 8)))
            order = np.random.default_rng(seed).permutation(runs)
            held = np.array(validation or order[: max(1, round(HELD_OUT_RUNS * len(runs)))])
            train = series.select(np.setdiff1d(runs, held))
            origins = Origins.between(
                series, (window or min(default_window(longest, horizon), longest // 4 + 1)) - 1, horizon
            )
            origins = origins[np.flatnonzero(np.isin(origins.runs, held))]
        else:
            horizon = max(1, min(horizon, longest // 3, (longest - (window or 0)) // 2))
            tail = np.minimum(
                np.maximum(horizon, np.round(HELD_OUT_TIME * series.lengths).astype(int)), series.lengths // 3 + 1
            )
            cuts = np.maximum(series.lengths - tail, 2)
            train = series.select(runs, cuts[runs])
            origins = Origins.between(series, cuts - 1, (horizon + 1) // 2)
            origins = origins[np.flatnonzero(np.isin(origins.runs, runs))]
        most = int(np.clip(MOST_CELLS // (horizon * series.nodes * series.targets), 4, MOST_ORIGINS))
        return cls(train, origins.thin(most), horizon, window, metric, same_nodes, seed, monitor)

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
        origins = Origins.between(series, (self.window or (self.width + 1) // 2) - 1, round(self.needed * self.horizon))
        return origins[np.flatnonzero(origins.rows >= 0)]

    def rng(self, stream: Stream, *numbers: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream, *numbers])

    def on(self, train: Series, everything: Series) -> Task:
        return replace(self, train=train, held_out=self.held_out.on(everything))

    @cached_property
    def seasons(self) -> list[int]:
        return [] if self.window else find_seasons(self.train)

    @cached_property
    def spread(self) -> Float[np.ndarray, "#node target"]:
        return moments(self.train.values, self.same_nodes)[1][:, : self.train.targets]

    @cached_property
    def answers(self) -> tuple[Window, Leads]:
        """The held-out truths within the horizon, and their leads."""
        truth, leads = self.held_out.truth(self.horizon)
        return np.where((leads <= self.horizon + 1e-6)[..., None, None], truth, np.nan), leads

    def aligned(self, path: Window) -> Window:
        """A forecast from the held-out origins, read at the leads of their truths."""
        return at_leads(self.held_out.past(np.arange(1))[..., : self.train.targets], path, self.answers[1])

    def error(self, path: Window, leads: int | None = None) -> float:
        """The held-out error in units of each node's spread, so that no node counts more for its units."""
        truth, forecast = (cells[:, :leads] / self.spread for cells in (self.answers[0], self.aligned(path)))
        return score(self.metric, truth, forecast)


def default_window(length: int, horizon: int) -> int:
    return int(max(1, min(np.clip(2 * horizon, 16, 32), length // 3)))
