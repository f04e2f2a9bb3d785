"""A forecast in the model's own order: from a request to points, and on demand to each cell's distribution."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from jaxtyping import Bool, Float

from nodecast.data.windows import Origins, Window, at_leads
from nodecast.errors import NodecastError
from nodecast.forecasters.base import Forecaster, Quantiles
from nodecast.forecasters.rollout import roll_out
from nodecast.pipeline.familiarity import Familiarity
from nodecast.pipeline.request import Request
from nodecast.pipeline.revising import as_revised, revision_errors
from nodecast.pipeline.silence import fill_silence
from nodecast.uncertainty.calibration import Calibration
from nodecast.uncertainty.distribution import Distribution, Draws, Scores
from nodecast.uncertainty.limits import Bounds, Limits
from nodecast.uncertainty.recent import Recent
from nodecast.uncertainty.unfamiliar import walk_sizes

AtLeads = Float[np.ndarray, "origin time node target"]
RUNAWAY = 5.0  # widths of the data's range
UNSEEN = 0.25  # of that width: the error of a node that has no value in this history
REACH = 3.0  # widths of the data's range: no bound within the horizon lies further from the forecast


@dataclass(frozen=True, eq=False)
class Prediction:
    request: Request
    calibration: Calibration
    bounds: Bounds
    history: Familiarity
    origins: Origins  # as the forecaster read them
    recent: Recent
    path: Window  # at whole steps, and not yet bounded
    own_offsets: Quantiles | None  # the forecaster's own quantiles less its points, for as many steps as it gave
    doubt: AtLeads | float = 0.0  # a what-if's further error
    held: Bool[np.ndarray, "origin time node target"] | None = None  # cells that a what-if fixes
    unsettled: Window | None = None  # the error that comes of the revisions still to come

    @classmethod
    def make(cls, request: Request, forecaster: Forecaster, calibration: Calibration, limits: Limits) -> Self:
        history = Familiarity.of(as_revised(request, calibration.revisions), limits, forecaster.knows_empty_nodes)
        origins, recent = fill_silence(history.origins, forecaster, calibration)
        middle = np.nan_to_num(limits.lowest + limits.highest) / 2
        outlook = roll_out(forecaster, origins, request.steps, calibration.horizon).completed(origins, middle)
        path, offsets = outlook.points, None
        if outlook.quantiles is not None:
            steps = outlook.quantiles.shape[2]
            if recent.silence.any():  # estimates are smoother than observations, and would narrow the quantiles
                outlook = forecaster.outlook(history.origins, steps).completed(origins, middle)
            offsets = outlook.quantiles - outlook.points[:, :steps]
        if history.carried.any():
            np.copyto(path, history.observed.last(), where=history.carried)
        if not np.isfinite(path).all():
            raise NodecastError(
                f"The forecast diverges for {request.first_place(~np.isfinite(path))}. Ask for a shorter horizon, or "
                "use another model."
            )
        bounds = Bounds.of(limits, history.observed, history.unfamiliar)
        unsettled = revision_errors(request, origins, path, forecaster, calibration)
        return cls(request, calibration, bounds, history, origins, recent, path, offsets, unsettled=unsettled)

    @cached_property
    def centre(self) -> Window:
        unbounded = at_leads(self.start, self.path, self.request.leads)
        centre = self.bounds.whole_paths(unbounded)
        return centre if self.held is None else np.where(self.held, unbounded, centre)

    def at(self, scores: Scores, whole_paths: bool) -> Draws:
        values = self._distribution.at(scores)
        values = self.bounds.whole_paths(values) if whole_paths else self.bounds.cells(values)
        return values if self.held is None else np.where(self.held, self.centre, values)

    def notes(self) -> tuple[str, ...]:
        ends = np.stack([self.path.min(1), self.path.max(1)], 1)
        if not np.any(self.bounds.excess(self.bounds.cells(ends)) > RUNAWAY):  # a quick first look
            return self.history.notes
        place = self.request.first_place(self.bounds.excess(self.bounds.cells(self.path)) > RUNAWAY)
        note = f"The forecast diverges from the range of the data, first for {place}. Do not rely on it from there."
        return (*self.history.notes, note)

    def changed(self, path: Window, doubt: AtLeads, held: Bool[np.ndarray, "origin time node target"]) -> Self:
        return replace(self, path=path, doubt=doubt, held=held)

    @property
    def start(self) -> Window:
        return np.where(self.history.unfamiliar, self.bounds.last, self.origins.last())

    @cached_property
    def _distribution(self) -> Distribution:
        calibration, leads, unfamiliar = self.calibration, self.request.leads, self.history.unfamiliar
        sizes, offsets = calibration.sizes(self.recent, self.centre, leads), self._offsets_at_leads()
        if self.unsettled is not None:
            wider = np.hypot(1, at_leads(self.unsettled[:, :1], self.unsettled, leads) / sizes)
            sizes, offsets = sizes * wider, None if offsets is None else offsets * wider
        if offsets is not None:
            sizes *= 1 - calibration.own.share
            offsets *= np.where(unfamiliar, 0, calibration.own.share * calibration.own.stretch)
        sizes = np.where(np.isnan(self.recent.last), np.fmax(sizes, UNSEEN * self.bounds.width(self.centre)), sizes)
        horizons = np.maximum((leads[..., None, None] + self.recent.silence) / calibration.horizon, 1)
        reach = REACH * self.bounds.width(self.centre) * np.sqrt(horizons)
        if unfamiliar.any():
            sizes = np.where(unfamiliar, walk_sizes(self.history.observed, leads), sizes)
            reach = np.where(unfamiliar, np.inf, reach)
        events = calibration.intermittence.events(
            self.history.observed, self.centre, leads, rare_only=offsets is not None
        )
        return Distribution(
            self.centre, np.hypot(sizes, self.doubt), calibration.draws, reach, self.history.jumps, offsets, events
        )

    def _offsets_at_leads(self) -> Quantiles | None:
        """Past the steps that the forecaster gave them for, they grow as other errors do."""
        if self.own_offsets is None:
            return None
        leads, given, growth = self.request.leads, self.own_offsets.shape[2], self.calibration.sizes.growth
        offsets = np.stack([at_leads(level[:, :1], level, leads) for level in self.own_offsets])
        beyond = growth(leads / self.calibration.horizon) / growth(np.minimum(leads, given) / self.calibration.horizon)
        return np.sort(offsets, axis=0) * beyond[..., None, None]
