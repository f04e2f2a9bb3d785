"""What a model has learnt from, so that it can tell which rows and nodes are new. It holds none of the data."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from nodecast.data.node_change import NodeChange
from nodecast.data.scaling import Moment, extremes
from nodecast.data.series import Series
from nodecast.data.timeaxis import ON_GRID
from nodecast.panel import Panel
from nodecast.pipeline.schema import Schema
from nodecast.scoring.task import HELD_OUT_TIME
from nodecast.uncertainty.limits import Limits

OUTGROWN = 2.5  # times the rows of the fit, from which its choices of window, season and blend are out of date
WIDER = 5.0  # a node whose range has grown by this factor is no longer the one that was scaled
WORTH_TRAINING = 0.08  # the share of the rows that must be new; a few steps for a few rows only stir a network
EFFORT = 0.1  # of the training steps of a fit


@dataclass(frozen=True, eq=False)
class History:
    """A panel's rows up to its last report, in the model's order."""

    series: Series
    positions: Float[np.ndarray, "run time"]  # on the model's time axis
    runs: tuple[str, ...]

    @classmethod
    def of(cls, panel: Panel, schema: Schema) -> Self:
        pairs = zip(schema.runs(panel), schema.history_lengths(panel), strict=True)
        runs = [(times[:length], values[:length]) for (times, values), length in pairs]
        series = schema.series(runs).without_blank_end()
        return cls(series, np.array([times[:1] for times, _ in runs]) + series.times, panel.runs)

    @property
    def rows(self) -> int:
        return int(self.series.lengths.sum())

    def ends(self, lengths: Int[np.ndarray, " run"]) -> dict[str, float]:
        rows = zip(self.runs, self.positions, lengths, strict=True)
        return {run: float(positions[length - 1]) for run, positions, length in rows if length}

    def sums(self, lengths: Int[np.ndarray, " run"]) -> Float[np.ndarray, " run"]:
        return np.array(
            [np.nansum(values[:length]) for values, length in zip(self.series.values, lengths, strict=True)]
        )


@dataclass(frozen=True, eq=False)
class Experience:
    ends: dict[str, float]  # by run, the position of the last row that was learnt from
    rows: int
    rows_at_fit: int
    widths: Moment  # of each node's range when its scale was set; NaN if it had too few values for one
    sums: Float[np.ndarray, " run"] = field(default_factory=lambda: np.zeros(0))  # tell a run from one of the same name
    seed: int = 0
    options: dict[str, Any] | None = None  # of the fit; None if they are not all that it would take to repeat it
    waiting: int = 0  # new rows that no network has been trained on yet

    @classmethod
    def of(cls, history: History, limits: Limits, seed: int, options: dict[str, Any], taught: bool) -> Self:
        """A model that was `taught` by related histories does not keep them."""
        lengths, kept = history.series.lengths, None if taught or not _storable(options) else options
        return cls(
            history.ends(lengths), history.rows, history.rows, _widths(limits), history.sums(lengths), seed, kept
        )

    @classmethod
    def guessed(cls, history: History, limits: Limits, same_nodes: bool) -> Self:
        """For a file that does not say. Its model knows as many first rows as it counted, or all but the latest."""
        lengths = history.series.lengths
        counted = np.max(limits.counts) / (1 if same_nodes else history.series.nodes)
        rows = round(counted if np.isfinite(counted) else (1 - HELD_OUT_TIME) * history.rows)
        known = np.clip(rows - (lengths.cumsum() - lengths), 0, lengths)
        return cls(history.ends(known), rows, rows, _widths(limits), history.sums(known)[known > 0])

    def known_rows(self, history: History) -> Int[np.ndarray, " run"]:
        ends = np.array([self.ends.get(run, -np.inf) for run in history.runs])
        return np.minimum(np.sum(history.positions <= ends[:, None] + ON_GRID, 1), history.series.lengths)

    def seen_runs(self, history: History) -> Bool[np.ndarray, " run"]:
        """Runs that are numbered and not named may be others under the same numbers."""
        sums = dict(zip(self.ends, self.sums, strict=True))
        then = np.array([sums.get(run, np.nan) for run in history.runs])
        return np.isclose(history.sums(self.known_rows(history)), then, rtol=1e-9, atol=0)

    def outgrown(self, history: History) -> bool:
        return history.rows >= OUTGROWN * self.rows_at_fit

    def node_change(self, by_name: NodeChange, series: Series) -> NodeChange | None:
        """A node also counts as new if it has woken, or grown out of its scale. None if all are as they were."""
        lowest, highest = extremes(series.values[..., : series.targets], per_node=True)
        widths, then = highest - lowest, by_name.carried(self.widths, np.nan)
        reborn = ~np.isnan(widths) & ~(widths <= WIDER * then)
        change = by_name.renewing(reborn.any(1))
        return change if change.changes else None

    def effort(self, history: History, change: NodeChange | None) -> float:
        return EFFORT if change is not None or self._waiting(history) >= WORTH_TRAINING * history.rows else 0.0

    def after(self, history: History, limits: Limits, change: NodeChange | None) -> Self:
        lengths, widths = history.series.lengths, self.widths
        if change is not None:
            widths = change.carried(widths, _widths(limits))
        ends, sums = history.ends(lengths), history.sums(lengths)
        waiting = 0 if self.effort(history, change) else self._waiting(history)
        return replace(self, ends=ends, rows=history.rows, widths=widths, sums=sums, waiting=waiting)

    def _waiting(self, history: History) -> int:
        return self.waiting + history.rows - int(self.known_rows(history).sum())


def _widths(limits: Limits) -> Moment:
    return np.where(limits.scanty, np.nan, limits.highest - limits.lowest)


def _storable(options: dict[str, Any]) -> bool:
    try:
        json.dumps(options)
    except TypeError:
        return False
    return True
