"""`auto`: fit the candidates that suit the data, and weigh them on the held-out origins."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from nodecast.errors import NodecastError
from nodecast.forecasters.base import Forecaster, Outlook
from nodecast.forecasters.blend import Blend, Weight, mix
from nodecast.forecasters.cumulative import Cumulative
from nodecast.forecasters.registry import AUTO, NAIVE, QUICK, SLOW, spec_of
from nodecast.forecasters.spec import Twin
from nodecast.forecasters.weighing import Used, towards_usual, weigh, weigh_by_node
from nodecast.mechanism.base import Mechanism
from nodecast.pipeline.attempt import Attempt, attempt
from nodecast.scoring.task import Task

WITHIN_REACH = 1.15  # of the best error: as much as refining a model can make up
# Of the pretrained models' errors: a plain model that does better, or a tuning that gains so much, has found a law.
LEARNT_AHEAD, TUNED_AHEAD = 0.95, 0.85
LITTLE_NOISE = 0.5  # of a naive model's error a step ahead; noise alone leaves 0.71 of it, and a random walk all
# A mechanism whose error over so many steps or more is within this factor of that at one step leaves only noise.
FEWEST_STEADY_STEPS, STEADY = 6, 1.25
AUTO_TWIN = Twin(AUTO, {"coupled": False})


@dataclass(frozen=True)
class Candidate:
    name: str
    error: float
    weight: float
    failure: str = ""


@dataclass(frozen=True, eq=False)
class Choice:
    forecaster: Forecaster
    candidates: tuple[Candidate, ...]
    held_out: Outlook  # by models that have neither learnt from those truths nor been weighed by them
    attempts: tuple[Attempt, ...]
    models: tuple[Forecaster, ...]  # of the attempts, refitted if they have any weight

    @classmethod
    def make(cls, task: Task, name: str, totals: tuple[int, ...], options: dict[str, Any]) -> Self:
        """`totals` are the cumulative targets. One named model is a choice among one."""
        trials, failures = _try_each(task, name, totals, options)
        if not trials:
            raise NodecastError(
                failures[name] if name != AUTO else f"Every candidate failed. {' '.join(failures.values())}"
            )
        weights = _weights(task, trials)
        models = [
            trial.refit(task) if np.any(weight) else trial.model for trial, weight in zip(trials, weights, strict=True)
        ]
        candidates = [
            Candidate(trial.name, trial.error, float(np.mean(weight)))
            for trial, weight in zip(trials, weights, strict=True)
        ]
        candidates += [Candidate(failed, np.nan, 0.0, reason) for failed, reason in failures.items()]
        forecaster = Blend.of(models, weights) if name == AUTO else models[0]
        return cls(forecaster, tuple(candidates), _cross_fitted(task, trials, weights), tuple(trials), tuple(models))

    def error_without_graph(self, task: Task) -> float:
        """The held-out error of the blend that a fit without the user's graph would have chosen."""
        usual = [trial for trial in self.attempts if not spec_of(trial.name).needs_graph]
        trials = [trial.without_graph or trial for trial in usual or self.attempts]
        return task.error(_cross_fitted(task, trials, _weights(task, trials)).points)


def _try_each(
    task: Task, model: str, totals: tuple[int, ...], options: dict[str, Any]
) -> tuple[list[Attempt], dict[str, str]]:
    """The models that could be fitted, and why the others could not."""
    trials: list[Attempt] = []
    failures = {}
    for name in _candidates(task, trials) if model == AUTO else [model]:
        spec = spec_of(name)
        taken = {option: value for option, value in options.items() if option in spec.options}
        if spec.twin and "coupled" not in taken and not options.get("coupled", True):
            continue  # it cannot do without the other nodes
        fit: Callable[..., Forecaster] = partial(spec.fit, **taken)
        if spec.improves and trials:
            start = next((trial for trial in trials if trial.name == spec.improves), None)
            if start is None or start.error > WITHIN_REACH * min(trial.error for trial in trials):
                continue
            fit = partial(fit, start=start.model.inner if isinstance(start.model, Cumulative) else start.model)
        if spec.wants_rival and trials and not totals:
            fit = partial(fit, rival=min(trials, key=lambda trial: trial.error).outlook.points)
        try:
            trial = attempt(task, name, fit, totals)
            if trial.graph is not None or not (spec.needs_graph and model == AUTO):
                trials.append(trial)
        except (NodecastError, np.linalg.LinAlgError, FloatingPointError) as error:
            failures[name] = str(error)
    return trials, failures


def _weights(task: Task, trials: list[Attempt], used: Used | None = None) -> Sequence[Weight]:
    paths = [trial.outlook.points for trial in trials]
    usual = [spec_of(trial.name).usual_weight for trial in trials]
    return weigh_by_node(task, paths, towards_usual(task, paths, weigh(task, paths, used), usual), used)


def _cross_fitted(task: Task, trials: list[Attempt], weights: Sequence[Weight]) -> Outlook:
    """The blend's held-out forecast, each stretch of it by weights from the others. Its quantiles keep their spread."""
    blended = mix((trial.outlook for trial in trials), weights)
    if len(trials) == 1:
        return blended
    points = blended.points.copy()
    for fold in task.folds:
        parts = (Outlook(trial.outlook.points[fold]) for trial in trials)
        points[fold] = mix(parts, _weights(task, trials, ~fold)).points
    return Outlook(points, None if blended.quantiles is None else blended.quantiles + (points - blended.points))


def _candidates(task: Task, trials: list[Attempt]) -> Iterator[str]:
    """`trials` grows as the caller tries each one."""
    yield from (name for name in QUICK if spec_of(name).suits(task))
    if _has_more_to_teach(task, trials):
        yield from (name for name in SLOW if not _only_noise_is_left(task, trials) and spec_of(name).suits(task))


def _only_noise_is_left(task: Task, trials: list[Attempt]) -> bool:
    """Whether the best model so far is a mechanism that sees far ahead as well as near."""
    if len(trials) < 2 or task.horizon < FEWEST_STEADY_STEPS:
        return False
    best, second = sorted(trials, key=lambda trial: trial.error)[:2]
    supported = isinstance(best.model, Mechanism) and best.model.is_supported(best.error, second.error)
    return supported and best.error < STEADY * task.error(best.outlook.points, 1)


def _has_more_to_teach(task: Task, trials: list[Attempt]) -> bool:
    """On a noisy history, networks trained from scratch do not catch up with the prior, and add nothing to it."""
    pretrained = [trial.error for trial in trials if spec_of(trial.name).pretrained]
    learnt = [trial.error for trial in trials if not spec_of(trial.name).pretrained]
    has_covariates = task.train.known or task.train.unknown > task.train.targets
    if task.holds_out_runs or has_covariates or not (pretrained and learnt):
        return True
    if min(learnt) < LEARNT_AHEAD * min(pretrained) or min(pretrained) < TUNED_AHEAD * pretrained[0]:
        return True
    next_step = {trial.name: task.error(trial.outlook.points, 1) for trial in trials}
    return min(next_step.values()) < LITTLE_NOISE * min(next_step.get(name, np.inf) for name in NAIVE)
