"""Which model knows best what each known covariate does.

Held-out data tells wherever a covariate changes in it. The blend forecasts as if the covariate had stayed as it was,
and each model adds what it takes the change to do. It must beat both adding nothing and the regression.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float

from nodecast.data.windows import Origins, Window
from nodecast.forecasters.base import Forecaster
from nodecast.forecasters.blend import Blend
from nodecast.forecasters.registry import spec_of
from nodecast.forecasters.treated import Treated
from nodecast.mechanism.effects import FORECASTER, MECHANISM, NOTHING, REGRESSION, EffectModel
from nodecast.mechanism.exposure import CovariateResponse
from nodecast.pipeline.attempt import Attempt
from nodecast.pipeline.choice import Choice
from nodecast.scoring.task import Task
from nodecast.seeds import Stream

MOST_ORIGINS, ORIGINS_AT_ONCE = 40, 10
NO_HARM = 1.02  # of the held-out error
CLEAR_T, CLEAR_GAIN = 2.0, 0.01  # over the held-out episodes, and as a share of the error


def with_covariates(effects: EffectModel | None, task: Task, choice: Choice, mechanism: Attempt | None) -> EffectModel:
    """Without `effects`, the data suits no regression, and a covariate that no model clearly knows is refused."""
    if effects is None:
        return EffectModel(None, np.ones(1), readers=_best_readers(task, choice, mechanism, None))
    rng = task.rng(Stream.COVARIATE_RESPONSE)
    trained, whole = (CovariateResponse.fit(series, rng) for series in (task.train, task.everything))
    readers = _best_readers(task, choice, mechanism, trained)
    columns = [column for column, reader in enumerate(readers) if reader == REGRESSION and whole.found[column]]
    return replace(effects, covariates=whole, readers=readers, treatments=_harmless(task, choice, trained, columns))


def _best_readers(
    task: Task, choice: Choice, mechanism: Attempt | None, regression: CovariateResponse | None
) -> tuple[str, ...]:
    weights = {candidate.name: candidate.weight for candidate in choice.candidates}
    blended = {
        each: weights[each.name] for each in choice.attempts if weights[each.name] and spec_of(each.name).reads_future
    }
    readers = []
    for column, changing in enumerate(_changes(task).T):
        chosen = np.flatnonzero(changing)
        chosen = chosen[:: -(-len(chosen) // MOST_ORIGINS) or 1]
        reader = None
        if len(chosen) and (blended or mechanism):
            trial, forecast = replace(task, held_out=task.held_out[chosen]), choice.held_out.points[chosen]
            reader = _best(trial, _forecasts(trial, forecast, column, blended, mechanism, regression))
        readers.append(reader or (REGRESSION if regression else NOTHING))
    return tuple(readers)


def _harmless(task: Task, choice: Choice, regression: CovariateResponse, columns: list[int]) -> tuple[int, ...]:
    """Those covariates whose effects the regression can add to the held-out forecasts without harm.

    One that never changes there cannot be faulted there: that would judge its whole effect by what lingers of it.
    """
    if not columns:
        return ()
    blend = Blend.of([each.model for each in choice.attempts], [each.weight for each in choice.candidates])

    def error(forecaster: Forecaster) -> float:
        return task.error(forecaster.outlook(task.held_out, task.horizon).completed(task.held_out, task.mean).points)

    allowed, tested = NO_HARM * error(blend), np.flatnonzero(_changes(task).any(0))
    return tuple(
        each for each in columns if each not in tested or error(Treated(blend, regression, (each,))) <= allowed
    )


def _changes(task: Task) -> Bool[np.ndarray, "origin known"]:
    """Whether each covariate changes within the horizon of each held-out origin."""
    return np.asarray(np.nan_to_num(task.held_out.known(task.horizon) - _present(task.held_out)).any((1, 2)))


def _present(origins: Origins) -> Window:
    return origins.past(np.arange(1))[..., origins.series.unknown :]


def _forecasts(
    task: Task,
    forecast: Window,
    column: int,
    blended: dict[Attempt, float],
    mechanism: Attempt | None,
    regression: CovariateResponse | None,
) -> dict[str, Window]:
    """The held-out forecast with each reader's effect of the covariate's changes in place of its own."""
    steps, origins = task.horizon, task.held_out
    effects = {each: np.zeros_like(forecast) for each in [*blended, *([mechanism] if mechanism else [])]}
    straight = np.zeros_like(forecast)
    for start in range(0, len(origins), ORIGINS_AT_ONCE):
        part = slice(start, start + ORIGINS_AT_ONCE)
        known = origins[part].known(steps)
        steady = np.where(np.arange(known.shape[-1]) == column, _present(origins[part]), known)
        actual, unchanged = (_with_future(origins[part], values) for values in (known, steady))
        for each, effect in effects.items():
            effect[part] = np.nan_to_num(each.model.predict(actual, steps) - each.model.predict(unchanged, steps))
        if regression:
            straight[part] = -regression.effects(actual, unchanged, forecast[part])[0]
    own = sum(weight * effects[each] for each, weight in blended.items())
    offers = {NOTHING: 0, REGRESSION: straight}
    offers |= {FORECASTER: own / sum(blended.values())} if blended else {}
    offers |= {MECHANISM: effects[mechanism]} if mechanism else {}
    return {reader: forecast - own + effect for reader, effect in offers.items()}


def _with_future(origins: Origins, known: Window) -> Origins:
    apart = origins.apart(known.shape[1])
    rows = apart.rows[:, None] + np.arange(1, known.shape[1] + 1)
    apart.series.values[apart.runs[:, None], rows, :, apart.series.unknown :] = known
    return apart


def _best(task: Task, forecasts: dict[str, Window]) -> str | None:
    errors = {reader: _episode_errors(task, forecast) for reader, forecast in forecasts.items()}
    without = errors.pop(NOTHING)
    best = min(errors, key=lambda reader: errors[reader].sum())
    gains = without - errors[best]
    if best == REGRESSION or len(gains) < 2 or gains.sum() <= CLEAR_GAIN * without.sum():
        return None
    return best if gains.mean() * np.sqrt(len(gains)) > CLEAR_T * gains.std(ddof=1) else None


def _episode_errors(task: Task, forecast: Window) -> Float[np.ndarray, " episode"]:
    errors = np.nansum(np.abs(task.answers[0] - task.aligned(forecast)) / task.spread, (1, 2, 3))
    return np.array([part.sum() for part in np.array_split(errors, task.episodes)])
