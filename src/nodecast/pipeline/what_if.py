"""What-if runs. The baseline is the best forecast, and the mechanism adds the effect of an intervention to it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from nodecast.data.windows import WHOLE, Origins, Window, at_leads
from nodecast.errors import NodecastError
from nodecast.forecasters.base import Forecaster
from nodecast.forecasters.registry import AUTO, spec_of
from nodecast.forecasters.rollout import roll_out
from nodecast.mechanism.effects import effect_error
from nodecast.pipeline.prediction import Prediction
from nodecast.pipeline.request import Request
from nodecast.pipeline.scenario import Scenario
from nodecast.uncertainty.calibration import Calibration
from nodecast.uncertainty.distribution import Draws, Scores
from nodecast.uncertainty.tables import look_up

if TYPE_CHECKING:
    from nodecast.pipeline.model import Model

OUTSIDE = 0.05  # widths of the data's range beyond it, from which a scenario is an extrapolation


@dataclass(frozen=True, eq=False)
class Difference:
    """What would happen in a scenario, less what will happen without it."""

    baseline: Prediction
    changed: Prediction

    @property
    def request(self) -> Request:
        return self.baseline.request

    @property
    def calibration(self) -> Calibration:
        return self.baseline.calibration

    @property
    def centre(self) -> Window:
        return self.changed.centre - self.baseline.centre

    def at(self, scores: Scores, whole_paths: bool) -> Draws:
        """A held cell's difference is as unsure as its baseline. No other may take its node out of bounds."""
        baseline, bounds = self.baseline.at(-scores, whole_paths), self.baseline.bounds
        free = self.centre + self.changed.doubt * look_up(self.calibration.draws, scores)
        free = free.clip(bounds.low - baseline, bounds.high - baseline)
        return free if self.changed.held is None else np.where(self.changed.held, self.changed.centre - baseline, free)


def covariate_effect(baseline: Prediction, scenario: Scenario, forecaster: Forecaster) -> Window:
    origins, horizon = _under(scenario, baseline.origins), baseline.calibration.horizon
    changed = roll_out(forecaster, origins, baseline.request.steps, horizon).points
    return np.where(baseline.history.unfamiliar, 0, changed - baseline.path)


def what_if(model: Model, baseline: Prediction, scenario: Scenario) -> tuple[Prediction, list[str]]:
    """The forecast under a scenario, and words of caution."""
    request, intervention, notes = baseline.request, scenario.intervention, []
    effects, links = model.mechanism, model.links
    if scenario.intervention.acts and effects is None:
        raise NodecastError(
            f"Model {model.name!r} cannot hold, push or cut here. Fit 'auto' or 'network-ode', with the same "
            "nodes in every run and no cumulative target."
        )
    shift = np.zeros_like(baseline.path)
    if scenario.changes_covariates:
        reading = sum(each.weight for each in model.candidates if spec_of(each.name).reads_future)
        if not reading:
            raise NodecastError(
                "No candidate that reads future covariates earned any weight, so the held-out data shows no effect "
                "of them. Fit 'ridge' to see one all the same."
                if model.name == AUTO
                else f"Model {model.name!r} does not read future covariates. Fit 'auto' to change one."
            )
        # Members that are blind to covariates have no say in their effect.
        shift = covariate_effect(baseline, scenario, model.forecaster) / reading
    path, doubt = baseline.path + shift, effect_error(baseline.calibration.relative_error, shift)
    if effects is not None and intervention.acts:
        effect, effect_doubt = effects.effect(_under(scenario, baseline.origins), path, intervention, links)
        path, doubt = intervention.pin(path + effect), np.hypot(doubt, effect_doubt)
        if not effects.trusted:
            notes.append(
                "The network model did not forecast held-out data better than the others, so take this what-if "
                "as a guess."
            )
    if not np.isfinite(path).all():
        raise NodecastError(
            f"The scenario diverges for {request.first_place(~np.isfinite(path))}. Ask for a smaller change."
        )
    held = np.take_along_axis(intervention.held, np.ceil(request.leads - WHOLE).astype(int)[..., None, None], 1)
    result = baseline.changed(path, at_leads(np.zeros_like(doubt[:, :1]), doubt, request.leads), held)
    return result, notes + _extrapolations(baseline, path, scenario)


def _under(scenario: Scenario, origins: Origins) -> Origins:
    """The history as the forecaster reads it, with the scenario's known covariates."""
    values, known = origins.series.values.copy(), np.s_[..., origins.series.unknown :]
    values[known] = scenario.origins.series.values[known]
    return origins.on(origins.series.with_values(values))


def _extrapolations(baseline: Prediction, path: Window, scenario: Scenario) -> list[str]:
    request, bounds, places = baseline.request, baseline.bounds, []
    outside = (bounds.excess(path) > OUTSIDE) & ~(bounds.excess(baseline.path) > OUTSIDE)
    if outside.any():
        places.append(f", first for {request.first_place(outside)}")
    if name := bounds.limits.unseen_covariate(scenario.origins.known(request.steps), request.schema.roles.known):
        places.append(f" for the covariate {name!r}")
    return [f"The scenario leaves the range of the data{place}, so it is an extrapolation." for place in places]
