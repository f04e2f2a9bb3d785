"""What a scenario's covariates do to the forecast, each by the model that held-out data showed to know it best."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nodecast.data.windows import Origins
from nodecast.errors import NodecastError, listed
from nodecast.forecasters.registry import AUTO, spec_of
from nodecast.forecasters.rollout import roll_out
from nodecast.forecasters.treated import with_treatments
from nodecast.mechanism.effects import FORECASTER, NOTHING, REGRESSION, Effect, effect_error
from nodecast.pipeline.prediction import Prediction
from nodecast.pipeline.scenario import Scenario

if TYPE_CHECKING:
    from nodecast.pipeline.model import Model

WHAT_WOULD_TELL = "Data in which it is switched more often, and at different times in different runs, would tell."


def covariate_effect(model: Model, baseline: Prediction, scenario: Scenario) -> tuple[Effect, list[str]]:
    """The effect, and words of caution."""
    effects, origins, roles = model.mechanism, baseline.origins, baseline.request.schema.roles
    by_reader: dict[str, list[int]] = {}
    for column in scenario.covariates:
        by_reader.setdefault(effects.readers[column] if effects and effects.readers else FORECASTER, []).append(column)
    total, notes = Effect(np.zeros_like(baseline.path), np.zeros_like(baseline.path)), []
    for reader, columns in by_reader.items():
        changed = scenario.on(origins, columns)
        names = listed(roles.order[origins.series.unknown + column] for column in columns)
        if reader == NOTHING:
            raise NodecastError(f"The held-out data shows no effect of {names}. {WHAT_WOULD_TELL}")
        if reader == FORECASTER or effects is None:
            effect = _by_forecaster(model, baseline, changed)
        else:
            effect = effects.of_covariates(reader, origins, changed, baseline.path)
            if reader == REGRESSION and effects.covariates and not effects.covariates.found[columns].any():
                notes.append(f"The data shows no effect of {names}, so it moves no node. {WHAT_WOULD_TELL}")
        total = total.plus(effect)
    return total._replace(size=np.where(baseline.history.unfamiliar, 0, total.size)), notes


def _by_forecaster(model: Model, baseline: Prediction, changed: Origins) -> Effect:
    """Members that are blind to covariates have no say in their effect."""
    reading = sum(each.weight for each in model.candidates if spec_of(each.name).reads_future)
    if not reading:
        raise NodecastError(
            f"No candidate that reads future covariates earned any weight. {WHAT_WOULD_TELL}"
            if model.name == AUTO
            else f"Model {model.name!r} does not read future covariates. Fit 'auto' to change one."
        )
    forecaster = with_treatments(model.forecaster, model.mechanism)
    path = roll_out(forecaster, changed, baseline.request.steps, baseline.calibration.horizon).points
    size = (path - baseline.path) / reading
    return Effect(size, effect_error(baseline.calibration.relative_error, size))
