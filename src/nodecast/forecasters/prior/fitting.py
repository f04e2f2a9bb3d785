"""`prior` and `prior-tuned`. JAX is imported only to learn from related histories."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from nodecast.data.windows import Origins
from nodecast.forecasters.base import LEVELS
from nodecast.forecasters.prior.adjustment import Adjustment
from nodecast.forecasters.prior.forecaster import Prior, shipped_weights
from nodecast.forecasters.prior.history import Seasons
from nodecast.forecasters.spec import ModelSpec
from nodecast.scoring.metrics import pinball
from nodecast.scoring.task import Task

PENALTIES = (1.0, 0.03, 0.001)  # the first suits real series; a weaker one must earn its place
CLEAR_GAIN = 0.03  # of the held-out loss
TRUST = 0.5  # the share of the way to the taught weights that is taken; the whole way overfits
MARGIN = 0.02  # the share of the loss that related histories must save: chance alone moves it by a hundredth
CHECKED_CELLS, FEWEST_CHECKED, MOST_CHECKED = 12_000, 4, 160  # a gain is checked at so many cells, and origins


def fit_prior(task: Task, coupled: bool = True) -> Prior:
    """Related histories are heeded only if, by themselves, they make the forecasts of the user's data better."""
    plain = Prior(shipped_weights(), Seasons.of(task.train, task.seasons), coupled=coupled)
    if not task.related:
        return plain
    from nodecast.forecasters.prior.teaching import taught

    end = taught(plain.weights, task.related, plain.seasons, task)
    weights = {name: (TRUST * end[name] + (1 - TRUST) * old).astype(np.float16) for name, old in plain.weights.items()}
    pupil, origins = replace(plain, weights=weights), task.origins(task.everything)
    return pupil if _loss(pupil, task, origins) < (1 - MARGIN) * _loss(plain, task, origins) else plain


def fit_tuned(task: Task, start: Prior | None = None, coupled: bool = True) -> Prior:
    best = (start or fit_prior(task, coupled)).adjusted(task.train, task, PENALTIES[0])
    assert best.adjustment is not None
    least, adjustment = _loss(best, task, task.held_out), best.adjustment
    for penalty in PENALTIES[1:]:
        trial = replace(best, adjustment=replace(adjustment, penalty=penalty))
        if (loss := _loss(trial, task, task.held_out)) >= (1 - CLEAR_GAIN) * least:
            break
        best, least = trial, loss
    return best


def _loss(prior: Prior, task: Task, origins: Origins) -> float:
    """The pinball loss, in units of each node's spread."""
    cells = task.horizon * origins.series.nodes * origins.series.targets
    origins = origins.thin(int(np.clip(CHECKED_CELLS // cells, FEWEST_CHECKED, MOST_CHECKED)))
    misses = (origins.future(task.horizon) - prior.outlook(origins, task.horizon).quantiles) / task.spread
    return float(np.nansum(pinball(misses, LEVELS.reshape(-1, 1, 1, 1, 1))))


PRIOR = ModelSpec(
    fit=fit_prior,
    stores={"Prior": Prior, "PriorAdjustment": Adjustment, "PriorSeasons": Seasons},
    options=("coupled",),
    pretrained=True,
    usual_weight=1,
    learns_from_related=True,
)
PRIOR_TUNED = replace(PRIOR, fit=fit_tuned, improves="prior", usual_weight=3)
