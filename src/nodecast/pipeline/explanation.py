"""What a fit says besides its forecasts: the links, what answers a what-if, and how the user's graph fared."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from nodecast.forecasters.cumulative import increment_task
from nodecast.forecasters.registry import AUTO, spec_of
from nodecast.forecasters.ridge import Ridge
from nodecast.mechanism.base import Mechanism
from nodecast.mechanism.effects import EffectModel, relative_errors
from nodecast.mechanism.exposure import CovariateResponse
from nodecast.mechanism.links import Links, find_links
from nodecast.mechanism.regression import RegressionEvidence
from nodecast.mechanism.response import fit_response
from nodecast.pipeline.attempt import Attempt
from nodecast.pipeline.choice import Choice
from nodecast.pipeline.covariate_readers import with_covariates
from nodecast.pipeline.graph import GraphCheck
from nodecast.pipeline.schema import Schema
from nodecast.scoring.task import Task
from nodecast.seeds import Stream


class Explanation(NamedTuple):
    effects: EffectModel | None
    links: Links | None
    graph_check: GraphCheck | None


def explain(
    task: Task, choice: Choice, name: str, schema: Schema, totals: tuple[int, ...], options: dict[str, Any]
) -> Explanation:
    """`totals` are the cumulative targets."""
    best, mechanism = _best_supported(task, choice)
    explains = task.same_nodes and (name == AUTO or spec_of(name).finds_links or task.graph is not None)
    effects = links = check = None
    if explains and task.train.nodes > 1 and options.get("coupled", True):
        links = _links(task, totals, mechanism)
    if explains and not totals:
        relative_error = relative_errors(task, (best.outlook if best else choice.held_out).points)
        effects = EffectModel(mechanism, relative_error, only_found=task.train.unknown == 1)
        effects = _with_response(effects, task, links)
    if task.train.known and name == AUTO:  # a model that is named answers for the covariates itself
        effects = with_covariates(effects, task, choice, best)
    if task.graph is not None and links is not None and schema.nodes is not None:
        errors = task.error(choice.held_out.points), choice.error_without_graph(task)
        check = GraphCheck.of(schema.nodes, task.graph, links, *errors)
    return Explanation(effects, links, check)


def explain_anew(
    task: Task, totals: tuple[int, ...], effects: EffectModel | None, links: Links | None
) -> tuple[EffectModel | None, Links | None]:
    """The links and the regressions for other nodes, with the choices that were made."""
    supported = links is None or links.method != RegressionEvidence.method
    mechanism = effects.mechanism if effects and supported else None
    links = _links(task, totals, mechanism) if links and task.train.nodes > 1 else None
    if effects is None or totals:
        return effects, links
    covariates = effects.covariates and CovariateResponse.fit(task.everything, task.rng(Stream.COVARIATE_RESPONSE))
    return _with_response(replace(effects, mechanism=mechanism, covariates=covariates), task, links), links


def _links(task: Task, totals: tuple[int, ...], mechanism: Mechanism | None) -> Links:
    return find_links(increment_task(task, totals) if totals else task, mechanism)


def _with_response(effects: EffectModel, task: Task, links: Links | None) -> EffectModel:
    if effects.mechanism is not None:
        return effects
    return replace(effects, response=fit_response(task.everything, links, task.rng(Stream.LINK_RESPONSE)))


def _best_supported(task: Task, choice: Choice) -> tuple[Attempt, Mechanism] | tuple[None, None]:
    """Of the mechanisms that held-out data supports, the one that clears its own bar by most."""
    pairs = zip(choice.attempts, choice.models, strict=True)
    mechanisms = [(attempt, model) for attempt, model in pairs if isinstance(model, Mechanism)]
    if not mechanisms:
        return None, None
    others = [attempt.error for attempt in choice.attempts if not isinstance(attempt.model, Mechanism)]
    rival = min(others) if others else task.error(Ridge.fit(task).predict(task.held_out, task.horizon))
    supported = [(attempt, model) for attempt, model in mechanisms if model.is_supported(attempt.error, rival)]
    return min(supported, key=lambda pair: pair[0].error / pair[1].clear_win) if supported else (None, None)
