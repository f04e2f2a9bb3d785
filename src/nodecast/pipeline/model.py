"""Model: a fitted forecaster with all that it needs to answer a user."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from jaxtyping import Float

from nodecast.data.windows import Origins, Window, at_leads
from nodecast.errors import NodecastError, require_known, warn
from nodecast.files import PathLike
from nodecast.forecasters.base import Forecaster
from nodecast.forecasters.cumulative import Cumulative
from nodecast.forecasters.registry import AUTO, spec_of
from nodecast.mechanism.effects import EffectModel, effect_error
from nodecast.mechanism.links import Links
from nodecast.panel import FutureLike, Panel, as_future, require_panel
from nodecast.pipeline import model_file
from nodecast.pipeline.choice import Candidate
from nodecast.pipeline.forecast import Band, Forecast
from nodecast.pipeline.request import Request
from nodecast.pipeline.scenario import Place, Scenario
from nodecast.pipeline.schema import Schema
from nodecast.uncertainty.calibration import Calibration
from nodecast.uncertainty.limits import Limits

RUNAWAY = 5.0  # widths of the data's range


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    name: str
    horizon: int
    window: int | None
    metric: str
    schema: Schema
    forecaster: Forecaster
    candidates: tuple[Candidate, ...]
    calibration: Calibration
    limits: Limits
    mechanism: EffectModel | None
    links: Links | None

    @property
    def scores(self) -> pd.DataFrame:
        """Each candidate's held-out error, its weight in the forecast, and why it failed, if it did."""
        return pd.DataFrame([vars(candidate) for candidate in self.candidates]).rename(columns={"name": "model"})

    def describe(self) -> str:
        used = sorted((c for c in self.candidates if c.weight), key=lambda c: -c.weight)
        errors = ", ".join(f"{c.name} {'failed' if c.failure else format(c.error, '.3g')}" for c in self.candidates)
        chosen = f"auto chose {' + '.join(f'{c.weight:.0%} {c.name}' for c in used)}. " if self.name == "auto" else ""
        unit = "" if self.metric == "mape" else " in standard deviations"
        return f"{chosen}Held-out {self.metric.upper()}{unit}: {errors}"

    def forecast(
        self,
        panel: Panel,
        horizon: int | None = None,
        at: Sequence[Any] | None = None,
        *,
        future: FutureLike | None = None,
        clamp: Mapping[Place, Any] | None = None,
        push: Mapping[Place, Any] | None = None,
        cut: Sequence[tuple[str, str]] = (),
        covariates: Mapping[Place, Any] | None = None,
    ) -> Forecast:
        """Forecast from the end of each run, for `horizon` steps or `at` any later times.

        `future` gives the known covariates. The other arguments ask what if: `clamp` holds nodes at values, `push`
        moves them once, `cut` removes links, and `covariates` sets known covariates to other values.
        """
        if horizon is not None and at is not None:
            raise NodecastError("Give a horizon or times to forecast at, not both.")
        request = self._request(panel, self.horizon if horizon is None else horizon, at, future)
        path = self._path(request.origins, request.steps)
        if not (clamp or push or cut or covariates):
            return self._forecast(request, path)
        scenario = Scenario.of(request, self.links, clamp or {}, push or {}, cut, covariates or {})
        return self._what_if(request, path, scenario)

    def network(self, panel: Panel | None = None, run: str | None = None, lead: float = 0) -> nx.DiGraph:
        """Who drives whom: edge j -> i has a signed `weight` and a `stability`, and counts as found at 0.8.

        The paper's models give the latent edges of one `run` of a `panel` instead, `lead` steps after its end.
        """
        if self._has_latent_edges:
            if panel is None:
                raise NodecastError(f"The latent edges of {self.name} belong to a run. Pass it, as network(panel).")
            graph = nx.from_numpy_array(
                self.latent_edges(panel, run, [lead])[0].T, create_using=nx.DiGraph, nodelist=panel.nodes
            )
            graph.graph.update(
                kind="latent", note="Latent edges serve the forecast, and need not match the true links."
            )
            return graph
        if self.links is None or self.schema.nodes is None:
            raise NodecastError(
                f"Model {self.name!r} has no network here. Fit 'auto' or 'network-ode' on at least two nodes that are "
                "the same in every run, or 'tagode' for the latent edges of each run."
            )
        graph = self.links.graph(self.schema.nodes)
        if graph.graph["note"]:
            warn(graph.graph["note"])
        return graph

    def latent_edges(
        self, panel: Panel, run: str | None = None, leads: Sequence[float] | None = None
    ) -> Float[np.ndarray, "time target source"]:
        """The latent edges at each lead, by default from 0 to the horizon. Only `tagode-ve`'s change over time."""
        if not self._has_latent_edges:
            raise NodecastError(
                f"Model {self.name!r} has no latent edges. Use network(), or fit 'tagode' or 'tagode-ve'."
            )
        run = panel.runs[0] if run is None else str(run)
        require_known("run", run, panel.runs)
        series = self.schema.series(self.schema.runs(self.schema.on_own_clock(panel).select(panel.runs.index(run))))
        origin, source = Origins(series, np.zeros(1, int), series.lengths - 1), self.forecaster
        if isinstance(source, Cumulative):
            origin, source = source.increments(origin), source.inner
        times = np.arange(self.calibration.horizon + 1.0) if leads is None else np.asarray(leads, float)
        order = np.argsort(self.schema.node_order(panel))
        return source.edges(origin, times)[:, order[:, None], order].astype(float)  # type: ignore[attr-defined]

    def save(self, path: PathLike) -> None:
        model_file.save(path, self)

    def __repr__(self) -> str:
        return f"<Model {self.name}, horizon {self.horizon}. {self.describe()}>"

    @property
    def _has_latent_edges(self) -> bool:
        return self.name != AUTO and spec_of(self.name).latent_edges

    def _request(self, panel: Panel, horizon: int, at: Sequence[Any] | None, future: FutureLike | None) -> Request:
        panel = self.schema.on_own_clock(require_panel(panel))
        known = None if future is None else as_future(future, self.schema.roles)
        request = Request.of(self.schema, panel, horizon, at, known)
        if self.window and request.origins.rows.min() + 1 < self.window and self.schema.axis.regular:
            short = int(request.origins.rows.argmin())
            raise NodecastError(
                f"Run {panel.runs[short]!r} has {request.origins.rows[short] + 1} steps of history, and the model was "
                f"promised {self.window}. Give a longer history, or fit with a shorter window."
            )
        return request

    def _path(self, origins: Origins, steps: int) -> Window:
        """Past the horizon that was learnt, the forecast so far serves as history."""
        reach = self.calibration.horizon
        parts: list[Window] = []
        for start in range(0, steps, reach):
            if parts:
                values = origins.series.values.copy()
                rows = origins.rows[:, None] + np.arange(1, reach + 1)
                values[origins.runs[:, None], rows, :, : origins.series.targets] = parts[-1].clip(-1e100, 1e100)
                origins = Origins(origins.series.with_values(values), origins.runs, origins.rows + reach)
            with np.errstate(all="ignore"):
                parts.append(self.forecaster.predict(origins, min(reach, steps - start)))
        return np.concatenate(parts, 1) if len(parts) > 1 else parts[0]

    def _forecast(
        self, request: Request, path: Window, scenario: Scenario | None = None, doubt: Window | float = 0.0
    ) -> Forecast:
        origins, targets = request.origins, request.origins.series.targets
        last = origins.past(np.arange(1))[..., :targets]
        if not np.isfinite(path).all():
            run, step, node, _ = np.argwhere(~np.isfinite(path))[0]
            raise NodecastError(
                f"The forecast diverges for {request.place(run, step + 1.0, node)}. Ask for a shorter horizon, or use "
                "another model."
            )
        negative = np.fmin.reduce(origins.series.values[..., :targets], 1, keepdims=True) < 0
        centre = at_leads(last, path, request.leads)
        held = np.zeros(1, bool)
        if scenario is not None:
            held = np.take_along_axis(
                scenario.intervention.held, np.ceil(request.leads - 1e-6).astype(int)[..., None, None], 1
            )

        def constrain(cells: np.ndarray, paths: bool) -> np.ndarray:
            cells = self.limits.bound(cells, last, negative)
            cells = self.limits.normalise(cells) if paths else cells
            return np.where(held, centre, cells) if held.any() else cells

        def sizes() -> Window:
            return np.hypot(self.calibration.sizes(origins, centre, request.leads), doubt)

        values = constrain(centre, True)
        band = Band(
            values,
            cache(sizes),
            request.leads,
            self.calibration,
            lambda *drawn: request.in_user_order(constrain(*drawn)),
        )
        return Forecast(
            request.in_user_order(values).copy(),  # a user's edits must not move the intervals
            request.times,
            request.axis,
            request.history,
            self.name,
            band,
            notes=self._runaway(request, path, last, negative),
        )

    def _runaway(self, request: Request, path: Window, last: Window, negative: np.ndarray) -> tuple[str, ...]:
        def far(cells: Window) -> np.ndarray:
            return self.limits.excess(self.limits.bound(cells, last, negative), last) > RUNAWAY

        if not far(np.stack([path.min(1), path.max(1)], 1)).any():  # a quick first look
            return ()
        run, step, node, _ = np.argwhere(far(path))[0]
        place = request.place(run, step + 1.0, node)
        note = f"The forecast diverges from the range of the data, first for {place}. Do not rely on it from there."
        warn(note)
        return (note,)

    def _what_if(self, request: Request, path: Window, scenario: Scenario) -> Forecast:
        """The baseline is the best forecast, and the network ODE adds the effect of an intervention to it."""
        changed, notes = path, []
        if scenario.changes_covariates:
            if not any(spec_of(each.name).reads_future for each in self.candidates):
                raise NodecastError(f"Model {self.name!r} does not read future covariates. Fit 'auto' to change one.")
            changed = self._path(scenario.origins, request.steps)
        doubt = effect_error(self.calibration.relative_error, changed - path)
        if scenario.intervention.acts:
            if self.mechanism is None:
                raise NodecastError(
                    f"Model {self.name!r} cannot hold, push or cut here. Fit 'auto' or 'network-ode', with the same "
                    "nodes in every run and no cumulative target."
                )
            effect, effect_doubt = self.mechanism.effect(
                scenario.origins, request.steps, scenario.intervention, self.links
            )
            changed, doubt = scenario.intervention.pin(changed + effect), np.hypot(doubt, effect_doubt)
            if not self.mechanism.trusted:
                notes.append(
                    "The network model did not forecast held-out data better than the others, so take this what-if "
                    "as a guess."
                )
        last = request.origins.past(np.arange(1))[..., : request.origins.series.targets]
        outside = (self.limits.excess(changed, last) > 0.05) & ~(self.limits.excess(path, last) > 0.05)
        if outside.any():
            run, step, node, _ = np.argwhere(outside)[0]
            notes.append(
                f"The scenario leaves the range of the data, first for {request.place(run, step + 1.0, node)}, so it "
                "is an extrapolation."
            )
        if name := self.limits.unseen_covariate(scenario.origins.known(request.steps), self.schema.roles.known):
            notes.append(
                f"The scenario leaves the range of the data for the covariate {name!r}, so it is an extrapolation."
            )
        for note in notes:
            warn(note)
        doubt = at_leads(np.zeros_like(last), doubt, request.leads)
        baseline, result = self._forecast(request, path), self._forecast(request, changed, scenario, doubt)
        gap = result.band.centre - baseline.band.centre
        band = Band(
            gap, lambda: doubt, request.leads, self.calibration, lambda cells, paths: request.in_user_order(cells)
        )
        difference = replace(baseline, values=request.in_user_order(gap).copy(), band=band, notes=())
        return replace(result, baseline=baseline, difference=difference, notes=(*result.notes, *notes))


def load(path: PathLike) -> Model:
    """Open a saved model. No code in the file is run."""
    return model_file.load(path, Model)
