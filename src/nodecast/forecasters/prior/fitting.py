"""`prior` and `prior-tuned`. JAX is imported only where there is something to learn."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nodecast.data.series import Series
from nodecast.data.windows import Origins
from nodecast.forecasters.base import LEVELS
from nodecast.forecasters.prior.forecaster import Prior, shipped_weights
from nodecast.forecasters.prior.history import Seasons
from nodecast.forecasters.spec import ModelSpec, always
from nodecast.nn.prior import Weights
from nodecast.scoring.task import Task

TRUST = 0.5  # the share of the way to the tuned weights that is taken; the whole way overfits
MARGIN = 0.005  # the share of the loss that tuning must save to be kept
CHECKED_CELLS, FEWEST_CHECKED, MOST_CHECKED = 30_000, 4, 160  # tuning is checked at so many cells, and origins


@dataclass(frozen=True, eq=False)
class TunedPrior(Prior):
    """A Prior that gained from the user's own data, and so learns from the held-out part too."""

    heeds_related: bool = False

    def refit(self, task: Task) -> Self:
        seasons, related = Seasons.of(task.everything), task.related if self.heeds_related else ()
        return replace(self, weights=_tuned((task.everything, *related), seasons, task, "refit"), seasons=seasons)


def fit_prior(task: Task) -> Prior:
    plain = _plain(task)
    return _taught(plain, task) or plain


def fit_tuned(task: Task) -> Prior:
    plain = _plain(task)
    taught = _taught(plain, task)
    related, untuned = (task.related, taught) if taught else ((), plain)
    tuned = TunedPrior(_tuned((task.train, *related), plain.seasons, task, "tuned"), plain.seasons, bool(related))
    return tuned if _gains(tuned, untuned, task, task.held_out) else untuned


def _plain(task: Task) -> Prior:
    return Prior(shipped_weights(), Seasons.of(task.train, task.seasons))


def _taught(plain: Prior, task: Task) -> Prior | None:
    """Related histories are heeded only if, by themselves, they make the forecasts of the user's data better."""
    if not task.related:
        return None
    taught = Prior(_tuned(task.related, plain.seasons, task, "related"), plain.seasons)
    return taught if _gains(taught, plain, task, task.origins(task.everything)) else None


def _tuned(histories: tuple[Series, ...], seasons: Seasons, task: Task, label: str) -> Weights:
    from nodecast.forecasters.prior.tuning import tuned

    start = shipped_weights()
    end = tuned(start, histories, seasons, task, f"prior-{label}")
    return {name: (TRUST * end[name] + (1 - TRUST) * start[name]).astype(np.float16) for name in start}


def _gains(new: Prior, old: Prior, task: Task, origins: Origins) -> bool:
    """By the pinball loss, in units of each node's spread."""
    cells = task.horizon * origins.series.nodes * origins.series.targets
    origins = origins.thin(int(np.clip(CHECKED_CELLS // cells, FEWEST_CHECKED, MOST_CHECKED)))
    truth, levels = origins.future(task.horizon), LEVELS.reshape(-1, 1, 1, 1, 1)
    misses = ((truth - model.outlook(origins, task.horizon).quantiles) / task.spread for model in (new, old))
    new_loss, old_loss = (np.nansum(miss * (levels - (miss < 0))) for miss in misses)
    return bool(new_loss < (1 - MARGIN) * old_loss)


STORES = {"Prior": Prior, "PriorSeasons": Seasons}
PRIOR = ModelSpec(fit=fit_prior, stores=STORES, suits=always, usual_weight=1, learns_from_related=True)
PRIOR_TUNED = ModelSpec(
    fit=fit_tuned,
    stores=STORES | {"TunedPrior": TunedPrior},
    suits=always,
    improves="prior",
    usual_weight=1,
    learns_from_related=True,
)
