"""What a fit says besides its forecasts: the links, what answers a what-if, and how the user's graph fared."""

from __future__ import annotations

from typing import Any, NamedTuple

from nodecast.forecasters.cumulative import increment_task
from nodecast.forecasters.registry import AUTO, spec_of
from nodecast.mechanism.base import Mechanism
from nodecast.mechanism.effects import EffectModel
from nodecast.mechanism.links import Links, find_links
from nodecast.pipeline.choice import Choice
from nodecast.pipeline.graph import GraphCheck
from nodecast.pipeline.schema import Schema
from nodecast.scoring.task import Task


class Explanation(NamedTuple):
    effects: EffectModel | None
    links: Links | None
    graph_check: GraphCheck | None


def explain(
    task: Task, choice: Choice, name: str, schema: Schema, totals: tuple[int, ...], options: dict[str, Any]
) -> Explanation:
    """`totals` are the cumulative targets."""
    effects = links = check = None
    for attempt, model in sorted(zip(choice.attempts, choice.models, strict=True), key=lambda pair: pair[0].error):
        if effects is None and isinstance(model, Mechanism):
            effects = EffectModel.of(task, model, attempt.outlook.points)
    finds_links = name == AUTO or spec_of(name).finds_links or task.graph is not None
    if finds_links and task.same_nodes and task.train.nodes > 1 and options.get("coupled", True):
        links = find_links(increment_task(task, totals) if totals else task, effects.mechanism if effects else None)
    if task.graph is not None and links is not None and schema.nodes is not None:
        errors = task.error(choice.held_out.points), choice.error_without_graph(task)
        check = GraphCheck.of(schema.nodes, task.graph, links, *errors)
    return Explanation(effects, links, check)
