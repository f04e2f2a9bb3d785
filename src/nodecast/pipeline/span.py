"""A span of time over a forecast's paths. It may begin in the history, and then what was seen counts too."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

from nodecast.data.timeaxis import ON_GRID
from nodecast.data.windows import Origins
from nodecast.errors import NodecastError, listed, warn

if TYPE_CHECKING:
    from nodecast.pipeline.forecast import Forecast

Ends = Float[np.ndarray, " run"]
PerPath = Float[np.ndarray, "path run node variable"]
YEAR = np.timedelta64(365, "D")


@dataclass(frozen=True, eq=False)
class Span:
    """A cumulative variable counts by its increments. Rows are the history's, and then the forecast's in order."""

    forecast: Forecast
    first: Ends  # as leads
    last: Ends

    @classmethod
    def of(cls, forecast: Forecast, start: Any, end: Any, usual_start: Ends) -> Self:
        request = forecast.source.request
        first = usual_start if start is None else request.leads_of(start)
        last = request.leads[:, -1] if end is None else request.leads_of(end)
        if np.any(last > request.leads[:, -1] + ON_GRID):
            reach = forecast.axis.text(forecast.times.max(1).min())
            raise NodecastError(
                f"The span ends at {end}, and the forecast at {reach}. Forecast further, or end sooner."
            )
        span = cls(forecast, first - ON_GRID, last + ON_GRID)
        if not span.inside.any(1).all():
            raise NodecastError(
                f"No time of the data or the forecast lies from {'its start' if start is None else start} to "
                f"{'its end' if end is None else end}. Give a start and a later end."
            )
        return span

    @property
    def times(self) -> Shaped[np.ndarray, "run row"]:
        return np.concatenate([_past_times(self.forecast), self.forecast.times[:, _rising(self.forecast)]], 1)

    @property
    def leads(self) -> Float[np.ndarray, "run row"]:
        return np.concatenate([_past_leads(self.forecast), self.forecast.source.request.leads], 1)

    @property
    def inside(self) -> Bool[np.ndarray, "run row"]:
        return self._holds(self.leads)

    def peaks(self) -> tuple[PerPath, Int[np.ndarray, "path run node variable"]]:
        """Each path's highest value, and its row. Of equal values, the first counts."""
        forecast, rows = self.forecast, self.forecast.history.times.shape[1]
        if _cumulative(forecast).any():
            self._require_every_step(np.zeros_like(self.first))
        past, inside = _observed(forecast), self.inside[..., None, None]
        past = np.where(_cumulative(forecast), np.diff(past, axis=1, prepend=np.nan), past)
        past = np.where(inside[:, :rows] & ~np.isnan(past), past, -np.inf)
        highest, when = past.max(1), past.argmax(1)
        sizes, places = [], []
        for batch in self._ahead():
            ahead = np.where(inside[:, rows:] & ~np.isnan(batch), batch, -np.inf)
            sizes.append(np.maximum(ahead.max(2), highest))
            places.append(np.where(sizes[-1] > highest, rows + ahead.argmax(2), when))
        size = np.concatenate(sizes)
        return np.where(np.isfinite(size), size, np.nan), np.concatenate(places)

    def sums(self) -> tuple[Float[np.ndarray, "run node variable"], Float[np.ndarray, "run node variable"], PerPath]:
        """Over the whole steps of the span: of what was seen, with the forecast's own values, and on each path."""
        forecast, leads = self.forecast, self.forecast.source.request.leads
        self._require_every_step(np.zeros_like(self.first) if _cumulative(forecast).any() else self.first)
        seen, counted = self._sum_so_far(), (self._holds(leads) & _is_whole(leads))[..., None, None]
        centre = self._amounts(forecast.values[None])[0]
        paths = np.concatenate([np.where(counted, batch, 0).sum(2) for batch in self._ahead()])
        return seen, seen + np.where(counted, centre, 0).sum(1), seen + paths

    def _holds(self, leads: Float[np.ndarray, "#run lead"]) -> Bool[np.ndarray, "run lead"]:
        return (leads >= self.first[:, None]) & (leads <= self.last[:, None])

    def _ahead(self) -> Iterator[Float[np.ndarray, "_path run lead node variable"]]:
        return map(self._amounts, self.forecast.batches())

    def _amounts(
        self, paths: Float[np.ndarray, "path run time node variable"]
    ) -> Float[np.ndarray, "path run lead node variable"]:
        paths, cumulative = paths[:, :, _rising(self.forecast)], _cumulative(self.forecast)
        if not cumulative.any():
            return paths
        now = np.broadcast_to(self.forecast.latest, paths[:, :, :1].shape)
        return np.where(cumulative, np.diff(paths, axis=2, prepend=now), paths)

    def _sum_so_far(self) -> Float[np.ndarray, "run node variable"]:
        forecast = self.forecast
        begun = np.nanmin(_past_leads(forecast), 1)
        if np.any(self.first < begun - 1):
            first = forecast.axis.text(_past_times(forecast)[:, 0].max())
            raise NodecastError(f"The span starts before the data, which starts at {first}. Start it later.")
        lags = np.arange(max(int(-self.first.min()) + 1, 0) + 1)
        past, seen = recent_past(forecast, lags)
        amounts = np.where(_cumulative(forecast), past[:, :-1] - past[:, 1:], past[:, :-1])
        counted = self._holds(-1.0 * lags[None, :-1])[..., None, None]
        if (estimated := np.flatnonzero((counted & ~seen[:, :-1] & ~np.isnan(amounts)).any((0, 1, 3)))).size:
            warn(f"The span has blanks for {listed(np.array(forecast.nodes)[estimated])}, which count as estimates.")
        return np.where(counted, amounts, 0).sum(1)

    def _require_every_step(self, first: Ends) -> None:
        leads = self.forecast.source.request.leads
        given = np.sum((leads >= first[:, None]) & (leads <= self.last[:, None]) & _is_whole(leads), 1)
        if np.any(given < np.floor(self.last) - np.ceil(np.maximum(first, 1)) + 1):
            raise NodecastError("The forecast skips some steps of the span. Ask for it by a horizon, not at times.")


def wave_start(forecast: Forecast) -> Ends:
    """Where the nodes were lowest together in the last year of a longer history, or else the history's start."""
    times, leads = _past_times(forecast), _past_leads(forecast)
    starts = leads[:, 0].copy()
    if not (forecast.axis.dated and forecast.sums.bounded):
        return starts
    past = _observed(forecast)
    past = np.where(_cumulative(forecast), np.diff(past, axis=1, prepend=np.nan), past)
    for run, length in enumerate(forecast.history.lengths):
        rows = np.flatnonzero(times[run] >= times[run, length - 1] - YEAR)
        cells = past[run, rows].reshape(len(rows), -1)
        lowest, highest = np.fmin.reduce(cells), np.fmax.reduce(cells)
        heights = (cells - lowest) / np.where(highest > lowest, highest - lowest, np.nan)
        counts = np.sum(~np.isnan(heights), 1)
        if rows[0] > 0 and counts.any():
            means = np.where(counts > 0, np.nansum(heights, 1) / np.maximum(counts, 1), np.inf)
            starts[run] = leads[run, rows[means.argmin()]]
    return starts


def recent_past(
    forecast: Forecast, lags: Int[np.ndarray, " lag"]
) -> tuple[Float[np.ndarray, "run lag node variable"], Bool[np.ndarray, "run lag node variable"]]:
    """The values so many steps before the forecast, with estimates for blanks, and which of them were observed."""
    schema, history = forecast.source.request.schema, forecast.history
    series = schema.series(schema.runs(history, np.arange(len(history.nodes))))
    given = Origins(series, np.arange(len(history.runs)), series.lengths - 1)
    values, seen = (cells[..., schema.target_order] for cells in (given.past(lags), given.seen(lags)))
    if not forecast.sums.bounded:
        return np.zeros_like(values), np.ones_like(seen)
    estimates = forecast.source.origins.past(lags)[..., : series.targets]  # type: ignore[union-attr]
    return np.where(seen, values, forecast.sums.in_user_order(estimates)), seen


def _observed(forecast: Forecast) -> Float[np.ndarray, "run row node variable"]:
    """A scenario has made no difference so far."""
    history = forecast.history
    values = history.values[..., [history.variables.index(name) for name in forecast.variables]]
    return values if forecast.sums.bounded else np.zeros_like(values)


def _past_times(forecast: Forecast) -> Shaped[np.ndarray, "run row"]:
    return forecast.source.request.schema.local(forecast.history.times, forecast.history.axis.zone)


def _past_leads(forecast: Forecast) -> Float[np.ndarray, "run row"]:
    positions = forecast.axis.positions(_past_times(forecast))
    return positions - np.nanmax(positions, 1, keepdims=True)


def _rising(forecast: Forecast) -> Int[np.ndarray, " lead"]:
    """The forecast's times in order, each once."""
    return np.unique(forecast.source.request.asked, return_index=True)[1]


def _cumulative(forecast: Forecast) -> Bool[np.ndarray, " variable"]:
    kinds = forecast.source.request.schema.roles.kinds
    return np.array([name in kinds and kinds[name].cumulative for name in forecast.variables])


def _is_whole(leads: Float[np.ndarray, "run lead"]) -> Bool[np.ndarray, "run lead"]:
    return np.abs(leads - leads.round()) < ON_GRID
