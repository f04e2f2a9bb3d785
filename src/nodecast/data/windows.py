"""Origins, and the windows before and after them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy
from jaxtyping import Bool, Float, Int

from nodecast.data.series import Series

Window = Float[np.ndarray, "origin step node variable"]
Leads = Float[np.ndarray, "origin step"]
WHOLE = 1e-6  # a lead this close to a whole step is one
SELDOM = 0.3  # a variable that is observed in a smaller share of the rows is silent as a rule


@dataclass(frozen=True, eq=False)
class Origins:
    """Rows of a Series to forecast from. Only `future` and `truth` return a target from after an origin."""

    series: Series
    runs: Int[np.ndarray, " origin"]
    rows: Int[np.ndarray, " origin"]

    @classmethod
    def between(cls, series: Series, first: int | Int[np.ndarray, " run"], ahead: int) -> Origins:
        """Every row from `first` on with `ahead` rows after it. A run too short for that still gives one."""
        first = np.minimum(first, series.lengths - 2)
        last = np.maximum(series.lengths - 1 - ahead, first)
        rows = np.arange(series.values.shape[1])
        return cls(series, *np.nonzero((rows >= first[:, None]) & (rows <= last[:, None])))

    def __len__(self) -> int:
        return len(self.runs)

    def __getitem__(self, index: slice | Int[np.ndarray, " kept"]) -> Origins:
        return replace(self, runs=self.runs[index], rows=self.rows[index])

    def thin(self, most: int) -> Origins:
        return self if len(self) <= most else self[np.linspace(0, len(self) - 1, most).round().astype(int)]

    def batches(self, size: int) -> Iterator[Origins]:
        """Batches of one size, so that they share compiled code. The last is filled up with repeats."""
        for start in range(0, len(self), size):
            yield self[np.minimum(np.arange(start, start + size), len(self) - 1)]

    def on(self, series: Series) -> Origins:
        return replace(self, series=series)

    def apart(self, steps: int) -> Origins:
        """Each origin at the end of a run of its own, followed by `steps` rows that hold only the known covariates."""
        series, runs, rows = self.series, self.runs[:, None], np.arange(self.rows.max() + steps + 1)
        ahead = (rows - self.rows[:, None]).clip(0)
        values = series.values[runs, np.minimum(rows, series.lengths[runs] - 1)]
        values[ahead > 0, :, : series.unknown] = np.nan
        times, lengths = series.times[runs, rows - ahead] + ahead, self.rows + steps + 1
        return Origins(replace(series, values=values, times=times, lengths=lengths), np.arange(len(self)), self.rows)

    def recent(self, width: int) -> tuple[Window, Leads]:
        """The last rows as they were observed, and their times from the origin. Rows before the start are blank."""
        return self._rows(np.arange(1 - width, 1))

    def truth(self, count: int) -> tuple[Window, Leads]:
        """The targets of the next rows as they were observed, and their leads."""
        values, leads = self._rows(np.arange(1, count + 1))
        return values[..., : self.series.targets], leads

    def past(self, lags: Int[np.ndarray, " step"]) -> Window:
        """Values so many steps before the origin. Blanks are bridged from the history alone; NaN if it has none."""
        return self._sample(-lags, self.rows)

    def last(self) -> Float[np.ndarray, "origin 1 node target"]:
        """The targets' last observed values; NaN if there are none."""
        return self.past(np.arange(1))[..., : self.series.targets]

    def last_rows(self) -> Int[np.ndarray, "origin node target"]:
        """Where those values stand, or -1."""
        series = self.series
        if np.all(self.rows < series.full_rows[self.runs]):
            return np.broadcast_to(self.rows[:, None, None], (len(self), series.nodes, series.targets))
        return series.neighbours[0][self.runs, self.rows, :, : series.targets]

    def silence(self) -> Float[np.ndarray, "origin node target"]:
        """The steps since each target was last observed, or since its run began."""
        times, runs = self.series.times, self.runs[:, None, None]
        return times[runs, self.rows[:, None, None]] - times[runs, self.last_rows().clip(0)]

    def ages(self) -> Float[np.ndarray, "origin node target"]:
        """The steps since each target was first observed."""
        times, runs = self.series.times, self.runs[:, None, None]
        return times[runs, self.rows[:, None, None]] - times[runs, self.series.first_rows[self.runs]]

    def extremes(self) -> tuple[Window, Window]:
        """The targets' lowest and highest values in each origin's whole run."""
        values = self.series.values[..., : self.series.targets]
        return np.fmin.reduce(values, 1, keepdims=True)[self.runs], np.fmax.reduce(values, 1, keepdims=True)[self.runs]

    def seen(self, lags: Int[np.ndarray, " step"]) -> Bool[np.ndarray, "origin step node variable"]:
        """Whether `past` rests on an observation there."""
        rows = self._row_at(-lags)
        return ~np.isnan(self.series.values[self.runs[:, None], rows.clip(0)]) & (rows >= 0)[..., None, None]

    def future(self, steps: int) -> Window:
        """The targets at whole steps ahead, to learn from. Uneven times are interpolated."""
        if self.series.regular:
            return self.truth(steps)[0]
        values = self._sample(np.arange(1, steps + 1), self.series.lengths[self.runs] - 1, hold=False)
        return values[..., : self.series.targets]

    def reporting(self) -> Bool[np.ndarray, "origin 1 node target"]:
        """The targets that were observed at the origin, and those that seldom are.

        A silent one is estimated before it is forecast, so its held last value is no fair example.
        """
        return self.seen(np.arange(1))[..., : self.series.targets] | (self.series.observed_share < SELDOM)

    def lessons(self, steps: int) -> Window:
        """The `future` of the reporting targets."""
        return np.where(self.reporting(), self.future(steps), np.nan)

    def known(self, steps: int) -> Window:
        """The known covariates at whole steps ahead."""
        rows = np.minimum(self._row_at(np.arange(1, steps + 1)), self.series.lengths[self.runs, None] - 1)
        return self.series.values[..., self.series.unknown :][self.runs[:, None], rows]

    def _rows(self, offsets: Int[np.ndarray, " step"]) -> tuple[Window, Leads]:
        series, runs = self.series, self.runs[:, None]
        rows = self.rows[:, None] + offsets
        inside = rows.clip(0, series.values.shape[1] - 1)
        values = series.values[runs, inside]
        values[rows != inside] = np.nan
        return values, series.times[runs, inside] + (rows - inside) - series.times[runs, self.rows[:, None]]

    def _row_at(self, offsets: Int[np.ndarray, " step"]) -> Int[np.ndarray, "origin step"]:
        """The last row at or before each offset; negative before the start."""
        if self.series.regular:
            return self.rows[:, None] + offsets
        pairs = zip(self.series.times[self.runs], self.rows, strict=True)
        return np.array([np.searchsorted(times, times[row] + offsets + 1e-9) - 1 for times, row in pairs])

    def _sample(
        self, offsets: Int[np.ndarray, " step"], limit: Int[np.ndarray, " origin"], hold: bool = True
    ) -> Window:
        """Interpolate between observed rows, up to row `limit`. Outside them, `hold` the nearest."""
        series, rows = self.series, self._row_at(offsets)
        last = series.values.shape[1] - 1
        if series.regular and np.all(limit < series.full_rows[self.runs]):
            return series.values[self.runs[:, None], rows.clip(0, last)]
        runs = self.runs[:, None]
        before = series.neighbours[0][runs, np.minimum(rows.clip(0), limit[:, None])]
        after = series.neighbours[1][runs, (rows + 1).clip(0, last)]
        has_before, has_after = before >= 0, (after <= limit[:, None, None, None]) & (rows < last)[..., None, None]
        before, after = np.where(has_before, before, after).clip(0, last), np.where(has_after, after, before).clip(0)
        run, cell = runs[..., None, None], np.indices(series.values.shape[2:], sparse=True)
        start, end = series.times[run, before], series.times[run, after]
        wanted = (series.times[runs, self.rows[:, None]] + offsets)[..., None, None]
        share = ((wanted - start) / np.maximum(end - start, 1e-12)).clip(0, 1)
        values = (1 - share) * series.values[run, before, *cell] + share * series.values[run, after, *cell]
        valid = has_before | has_after if hold else has_before & (has_after | (wanted - start < 1e-9))
        return np.where(valid, values, np.nan)


def at_leads(
    now: Float[np.ndarray, "origin 1 node variable"], path: Window, leads: Float[np.ndarray, "origin time"]
) -> Float[np.ndarray, "origin time node variable"]:
    """Read a forecast at whole steps ahead at any leads, through a curve that does not overshoot."""
    leads = leads.clip(0, path.shape[1])
    if np.all(np.abs(leads - leads.round()) < WHOLE) and leads.min() > 0.5:
        return np.take_along_axis(path, leads.round().astype(int)[..., None, None] - 1, axis=1)
    knots = np.concatenate([np.where(np.isnan(now), path[:, :1], now), path], axis=1)
    steps = np.arange(knots.shape[1])
    curves = np.stack(
        [
            scipy.interpolate.PchipInterpolator(steps, np.nan_to_num(run))(at)
            for run, at in zip(knots, leads, strict=True)
        ]
    )
    return np.where(np.isfinite(knots).all(1, keepdims=True), curves, np.nan)
