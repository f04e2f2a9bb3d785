"""The blanks of one sheet, by what suits each series: smoothed, held, or for want of values, guessed."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Bool

from nodecast.data.roles import Roles, level_name
from nodecast.pipeline.watching.sheets import Sheet
from nodecast.smoothing.clock import Cells, PerSeries, count_of, mean_of, quantile_of
from nodecast.smoothing.gaps import FEWEST_VALUES, Gaps


@dataclass(frozen=True, eq=False)
class Guesses:
    sheet: Sheet
    held: Bool[np.ndarray, "series 1"]  # treatments, constants and categories stay as they are until next recorded
    gaps: Gaps | None  # if there is nothing to smooth

    @classmethod
    def of(cls, sheet: Sheet, roles: Roles) -> Self:
        levels = [level_name(name, level) for name, levels in roles.categories.items() for level in levels]
        held = np.isin(sheet.names, [*roles.known, *roles.static, *levels])[sheet.variables, None]
        values = np.where(held, _held(sheet), np.where(sheet.wild, np.nan, sheet.values))
        wanted = np.isnan(sheet.values) & sheet.given & ~held & (count_of(values) >= FEWEST_VALUES)
        return cls(sheet, held, Gaps.estimate(values, wanted, sheet.variables, sheet.clock) if wanted.any() else None)

    def at(self, level: float | None) -> Cells:
        """A quantile of each blank, or else its estimate. The other cells mean nothing."""
        sheet = self.sheet
        lowest, cells, highest = self._rough
        if level is not None:  # as if spread evenly on each side
            cells = cells + abs(2 * level - 1) * ((lowest if level < 0.5 else highest) - cells)
        cells = np.broadcast_to(cells, sheet.values.shape)
        if self.gaps is not None:
            smoothed = self.gaps.values if level is None else self.gaps.quantile(level)
            cells = np.where(~self.held & (count_of(sheet.values) >= FEWEST_VALUES), smoothed, cells)
        if self.held.any():
            cells = np.where(self.held & ~np.isnan(recorded := _held(sheet)), recorded, cells)
        return sheet.bounded(np.where(sheet.totals, _rising(cells, sheet), cells) if sheet.totals.any() else cells)

    @cached_property
    def _rough(self) -> tuple[PerSeries, PerSeries, PerSeries]:
        """A low end, a guess and a high end for a series of too few values: by the fit, or else by other nodes."""
        sheet = self.sheet
        pooled = np.stack([sheet.values[sheet.variables == variable].ravel() for variable in range(len(sheet.names))])
        least, median, most = (quantile_of(pooled, level)[sheet.variables] for level in (0, 0.5, 1))
        low, high = sheet.fitted
        middle = np.where(np.isnan(low), median, (low + high) / 2)
        guess = np.where(count_of(sheet.values) > 0, mean_of(sheet.values), middle)
        varied = high > low
        return np.fmin(np.where(varied, low, least), guess), guess, np.fmax(np.where(varied, high, most), guess)


def _held(sheet: Sheet) -> Cells:
    before, after = sheet.clock.brackets(sheet.values)
    return np.where(np.isnan(before), after, before)


def _rising(cells: Cells, sheet: Sheet) -> Cells:
    """A running total never falls within a gap, and stays between the reports on its two sides."""
    before, after = sheet.clock.brackets(sheet.values)
    low, high = np.where(np.isnan(before), -np.inf, before), np.where(np.isnan(after), np.inf, after)
    between = cells.clip(np.minimum(low, high), np.maximum(low, high))
    gaps = np.cumsum(~np.isnan(sheet.values) | (sheet.clock.rows == sheet.clock.first))
    return pd.Series(between.ravel()).groupby(gaps).cummax().to_numpy().reshape(cells.shape)
