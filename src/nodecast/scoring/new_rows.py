"""The task of an update. Its held-out truths are the rows that have come since the model last learnt."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from jaxtyping import Int

from nodecast.data.graph import GraphPrior
from nodecast.data.series import Series
from nodecast.data.windows import Leads, Origins, Window
from nodecast.progress import Monitor
from nodecast.scoring.task import (
    FEWEST_ORIGINS,
    FEWEST_RUNS,
    FIRST_ORIGIN,
    HELD_OUT_TIME,
    MOST_ORIGINS,
    Task,
    default_window,
)

USUAL_ORIGINS, FEWEST_FORECASTS = 32, 640  # a small network gets more origins, to make up so many nodes' forecasts
MOST_CELLS = 200_000


@dataclass(frozen=True, eq=False)
class NewRows(Task):
    """`train` is the whole history. There may be no held-out origin, if rows were only revised."""

    known: Int[np.ndarray, " run"] = field(kw_only=True)  # how many rows of each run are not new
    effort: float = field(default=0.0, kw_only=True)  # the share of its fit's training steps that a network may take
    options: Mapping[str, Any] = field(default_factory=dict, kw_only=True)  # those of the fit

    @classmethod
    def of(
        cls,
        series: Series,
        known: Int[np.ndarray, " run"],
        horizon: int,
        window: int | None,
        metric: str,
        same_nodes: bool,
        seed: int,
    ) -> Self:
        lengths, longest = series.lengths, int(series.lengths.max())
        by_run = bool(np.sum(lengths > 1) >= FEWEST_RUNS)
        least_history = window or min(default_window(longest, horizon), int(FIRST_ORIGIN * longest) + 1)
        first = np.maximum(known - horizon, least_history - 1)
        if not by_run:  # a fit would look no further back either
            first = np.maximum(first, lengths - np.ceil(HELD_OUT_TIME * lengths).astype(int) - horizon)
        origins = Origins.between(series, first, 1)
        # A wholly new run is forecast as a held-out one is, a whole horizon at a time.
        last = np.where(known > 0, lengths, np.maximum(lengths - 1 - horizon, first))
        used = (known < lengths)[origins.runs] & (origins.rows <= last[origins.runs])
        count = series.nodes * series.targets
        wanted = np.clip(FEWEST_FORECASTS // count, USUAL_ORIGINS, MOST_ORIGINS)
        most = np.clip(MOST_CELLS // (horizon * count), FEWEST_ORIGINS, wanted)
        origins = origins[np.flatnonzero(used)].thin(int(most))
        return cls(series, origins, horizon, window, metric, same_nodes, seed, Monitor(), by_run, known=known)

    @cached_property
    def answers(self) -> tuple[Window, Leads]:
        """Without the truths that the model has learnt from, as its errors there would flatter it."""
        truth, leads = super().answers
        rows = self.held_out.rows[:, None] + np.arange(1, self.horizon + 1)
        new = rows >= self.known[self.held_out.runs, None]
        return np.where(new[..., None, None], truth, np.nan), leads

    def as_in_a_fit(self, graph: GraphPrior | None) -> Task:
        settings = self.horizon, self.window, self.metric, self.same_nodes, self.seed, self.monitor
        return replace(Task.split(self.train, *settings), graph=graph)

    @property
    def memory(self) -> float:
        """How many rows count as recent: as many as a fit would hold out."""
        return HELD_OUT_TIME * float(self.train.lengths.sum())

    @property
    def share(self) -> float:
        """Of the recent rows, those that are new."""
        return min(float(np.sum(self.train.lengths - self.known)) / self.memory, 1.0)
