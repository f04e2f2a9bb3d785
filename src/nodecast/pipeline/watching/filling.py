"""Filled: a panel with its blanks estimated, and intervals for those estimates."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from nodecast.errors import NodecastError, listed, warn
from nodecast.panel import Panel, require_panel
from nodecast.pipeline.forecast import LEVELS, Cells, Forecast, interval_quantiles
from nodecast.pipeline.watching.anomalies import require_rate, verdicts
from nodecast.pipeline.watching.guesses import Guesses
from nodecast.pipeline.watching.sheets import cell_table, sheets_of
from nodecast.pipeline.watching.sums import Sums

if TYPE_CHECKING:
    from nodecast.pipeline.model import Model


@dataclass(frozen=True, eq=False)
class Estimates:
    """Of a panel's blanks. The rows after a run's last report are forecast, and the rest are smoothed."""

    model: Model
    panel: Panel
    guesses: list[Guesses]
    forecasts: dict[int, Forecast]  # by run

    @classmethod
    def of(cls, model: Model, panel: Panel) -> Self:
        schema, forecasts = model.schema, {}
        guesses = [Guesses.of(sheet, schema.roles) for sheet in sheets_of(panel, schema, model.limits)]
        reported = reported_lengths(panel, _targets(model, panel))
        for run in np.flatnonzero((reported > 0) & (reported < panel.lengths)).tolist():
            history = panel.select(run, None if schema.roles.known else reported[run])
            times = panel.axis.labels(panel.times[run, reported[run] : panel.lengths[run]])
            with suppress(
                NodecastError
            ):  # what the model cannot forecast from, such as too short a history, is smoothed
                forecasts[run] = model.forecast(history, at=list(times))
        return cls(model, panel, guesses, forecasts)

    @cached_property
    def centre(self) -> Cells:
        return self._sums.mend(self._sums.estimates, 0.5)

    def interval(self, level: float) -> tuple[Cells, Cells]:
        low, high = (self._sums.mend(self._at(end), end) for end in interval_quantiles(level))
        return np.minimum(low, self.centre), np.maximum(high, self.centre)

    @cached_property
    def _sums(self) -> Sums:
        return Sums(self.panel, self.model.schema, self.model.limits, self._at(None))

    def _at(self, level: float | None) -> Cells:
        """A quantile of each blank, or else its estimate, among the observed values."""
        panel, targets = self.panel, _targets(self.model, self.panel)
        cells = np.full_like(panel.values, np.nan)
        for guesses in self.guesses:
            guesses.sheet.put(guesses.at(level), cells)
        for run, forecast in self.forecasts.items():
            ahead = forecast.values[0] if level is None else forecast.quantiles([level])[0, 0]
            last_rows = cells[run, : panel.lengths[run]][-len(ahead) :]
            last_rows[..., targets] = np.where(np.isnan(ahead), last_rows[..., targets], ahead)
        return np.where(panel.mask, panel.values, cells)


@dataclass(frozen=True, eq=False, repr=False)
class Filled:
    """Its arrays are shaped and ordered as the panel's."""

    values: Cells
    filled: Bool[np.ndarray, "run time node variable"]  # which cells are estimates
    panel: Panel  # as it was given
    source: Estimates

    def interval(self, level: float = 80) -> tuple[Cells, Cells]:
        """The central interval that holds `level` percent. At an observed cell, both ends are its value."""
        low, high = self.source.interval(level)
        return _as_given(low, self.panel), _as_given(high, self.panel)

    def to_panel(self) -> Panel:
        return replace(self.panel, values=self.values.copy(), versions=None)

    def to_frame(self, levels: Sequence[float] = LEVELS) -> pd.DataFrame:
        """`node, time, value, filled` and the bounds, with `run` and `variable` in front where there are several."""
        columns = {"value": self.values, "filled": self.filled}
        for level in levels:
            columns[f"lo-{level:g}"], columns[f"hi-{level:g}"] = self.interval(level)
        table = cell_table(self.source.panel, self.panel.mask | self.filled, columns)
        return table if len(self.panel.variables) > 1 else table.drop(columns="variable")

    def __repr__(self) -> str:
        return f"<Filled {self.filled.sum():,} cells: (run, time, node, variable) = {self.values.shape}>"


def fill(model: Model, given: Panel, repair: float | None) -> Filled:
    panel = model.schema.on_own_clock(require_panel(given))
    faulty = np.zeros_like(panel.mask)
    if repair is not None:
        require_rate(repair)
        faulty = verdicts(model, panel)[1] <= repair
    panel = replace(panel, values=np.where(faulty, np.nan, panel.values), versions=None)
    source, blank = Estimates.of(model, panel), ~panel.mask & pd.notna(panel.times)[..., None, None]
    if (lacking := blank & np.isnan(source.centre)).any():
        place = panel.place(*np.argwhere(lacking)[0])
        raise NodecastError(
            f"Nothing can fill {place}: its variable has no value at all. Give it some, or leave it out."
        )
    unseen = np.any(~panel.mask.any((0, 1)), 1) & ~np.isin(panel.nodes, model.schema.total_names)
    if unseen.any():
        warn(
            f"Node {listed(np.array(panel.nodes)[unseen])} has a series without any value. That is filled from its "
            "range at the fit, or else from the other nodes, and is only a guess."
        )
    return Filled(_as_given(source.centre, given).copy(), _as_given(blank, given), given, source)


def reported_lengths(panel: Panel, targets: Sequence[int]) -> Int[np.ndarray, " run"]:
    """Each run's rows up to the last in which any target has a value."""
    reported = panel.mask[..., targets].any((2, 3))
    return np.where(reported, np.arange(1, reported.shape[1] + 1), 0).max(1)


def _targets(model: Model, panel: Panel) -> list[int]:
    """Their places in the panel, in a forecast's order."""
    places = model.schema.variable_order(panel)
    return [places[target] for target in model.schema.target_order]


def _as_given(cells: np.ndarray, given: Panel) -> np.ndarray:
    """Without the variables that the model adds for levels of a category that this data lacks."""
    return cells[..., : len(given.variables)]
