"""What-if runs. The baseline is the best forecast, and the mechanism adds the effect of an intervention to it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import scipy

from nodecast.data.windows import WHOLE, Window, at_leads
from nodecast.errors import NodecastError, listed
from nodecast.mechanism.effects import EffectModel
from nodecast.mechanism.intervention import Intervention
from nodecast.mechanism.links import FOUND, Links
from nodecast.mechanism.regression import RegressionEvidence
from nodecast.pipeline.covariate_effect import covariate_effect
from nodecast.pipeline.prediction import Prediction
from nodecast.pipeline.request import Request
from nodecast.pipeline.scenario import Scenario
from nodecast.uncertainty.calibration import Calibration
from nodecast.uncertainty.distribution import Draws, Scores

if TYPE_CHECKING:
    from nodecast.pipeline.model import Model

OUTSIDE = 0.05  # widths of the data's range beyond it, from which a scenario is an extrapolation
WHAT_WOULD_TELL = (
    "The difference's interval holds what the data cannot rule out. A longer history would tell more, and most of all "
    "runs in which the source is disturbed."
)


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
        free = self.centre + self.changed.doubt * _in_mean_errors(scores)
        free = free.clip(bounds.low - baseline, bounds.high - baseline)
        return free if self.changed.held is None else np.where(self.changed.held, self.changed.centre - baseline, free)


def _in_mean_errors(scores: Scores) -> Scores:
    """From normal scores to logistic ones of mean size 1. The shape of a forecast's errors is not an effect's."""
    return (scipy.special.log_ndtr(scores) - scipy.special.log_ndtr(-scores)) / np.log(4)


def what_if(model: Model, baseline: Prediction, scenario: Scenario) -> tuple[Prediction, list[str]]:
    """The forecast under a scenario, and words of caution."""
    request, intervention, effects = baseline.request, scenario.intervention, model.mechanism
    if intervention.acts and not (effects and effects.intervenes):
        raise NodecastError(
            f"Model {model.name!r} cannot hold, push or cut here. Fit 'auto', with the same nodes in every run and no "
            "cumulative target."
        )
    effect, notes = covariate_effect(model, baseline, scenario)
    path = baseline.path + effect.size
    if effects and intervention.acts:
        under = scenario.on(baseline.origins)
        effect = effect.plus(effects.of_intervention(under, path, intervention, model.links))
        path = intervention.pin(baseline.path + effect.size)
        notes += _unconnected(request, intervention, effects, model.links)
    doubt = effect.doubt
    if not np.isfinite(path).all():
        raise NodecastError(
            f"The scenario diverges for {request.first_place(~np.isfinite(path))}. Ask for a smaller change."
        )
    held = np.take_along_axis(intervention.held, np.ceil(request.leads - WHOLE).astype(int)[..., None, None], 1)
    result = baseline.changed(path, at_leads(np.zeros_like(doubt[:, :1]), doubt, request.leads), held)
    return result, notes + _extrapolations(baseline, path, scenario)


def _unconnected(request: Request, intervention: Intervention, effects: EffectModel, links: Links | None) -> list[str]:
    """Where the data shows no link for an effect to take."""
    if links is None:
        return []
    if effects.mechanism is not None and links.method == RegressionEvidence.method:
        return [
            "This file's network model did not forecast held-out data clearly better than the others, so take this "
            "what-if as a guess. Fit again, and it will move only what the data connects."
        ]
    if effects.mechanism is not None and not effects.only_found:
        return []
    name, notes = request.node_name, []
    senders = links.sources[links.stability >= FOUND]
    if lone := [name(node) for node in np.setdiff1d(np.flatnonzero(intervention.touched), senders).tolist()]:
        notes.append(f"The data shows no link from {listed(lone)}, so that moves no other node. {WHAT_WOULD_TELL}")
    for source, target in (pair for pair in intervention.cuts if not links.found(*pair)):
        link = f"from {name(source)!r} to {name(target)!r}"
        notes.append(f"The data shows no link {link}, so cutting it moves nothing. {WHAT_WOULD_TELL}")
    return notes


def _extrapolations(baseline: Prediction, path: Window, scenario: Scenario) -> list[str]:
    request, bounds, places = baseline.request, baseline.bounds, []
    outside = (bounds.excess(path) > OUTSIDE) & ~(bounds.excess(baseline.path) > OUTSIDE)
    if outside.any():
        places.append(f", first for {request.first_place(outside)}")
    if name := bounds.limits.unseen_covariate(scenario.origins.known(request.steps), request.schema.roles.known):
        places.append(f" for the covariate {name!r}")
    return [f"The scenario leaves the range of the data{place}, so it is an extrapolation." for place in places]
