"""How a model and its parts follow nodes that were added, dropped or have changed beyond recognition."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from nodecast.data.node_change import NEW, NodeChange
from nodecast.errors import NodecastError, listed
from nodecast.forecasters.base import Forecaster
from nodecast.forecasters.blend import Blend
from nodecast.pipeline.explanation import explain_anew
from nodecast.pipeline.graph import GraphCheck
from nodecast.pipeline.model import Model
from nodecast.pipeline.schema import Schema
from nodecast.scoring.new_rows import NewRows
from nodecast.scoring.skill import Skill
from nodecast.scoring.task import Task
from nodecast.uncertainty.recalibration import for_nodes


def change_by_name(old: Schema, now: Schema) -> NodeChange | None:
    """None if nodes have no identity, as where each run is another network."""
    if old.nodes is None or now.nodes is None:
        return None
    if not set(old.nodes) & set(now.nodes):
        raise NodecastError(
            f"The data has none of the model's nodes, {listed(old.nodes)}. Match their names, or fit again."
        )
    places = {node: place for place, node in enumerate(old.nodes)}
    return NodeChange(np.array([places.get(node, NEW) for node in now.nodes]), len(old.nodes))


def with_nodes(model: Model, change: NodeChange, task: NewRows) -> Model:
    before, skill = model.mechanism, model.skill
    model = with_forecaster(model, model.forecaster.with_nodes(change, task))
    if before is not None and model.mechanism is before and isinstance(before.mechanism, Forecaster):
        model = replace(model, mechanism=replace(before, mechanism=before.mechanism.with_nodes(change, task)))
    if skill is not None:
        skill = Skill(*(change.carried(errors, np.nan) for errors in (skill.error, skill.error_of_mean)))
    return replace(model, skill=skill, calibration=for_nodes(model.calibration, change, task))


def with_forecaster(model: Model, forecaster: Forecaster) -> Model:
    """A member that also answers what-ifs goes on doing so."""
    effects = model.mechanism
    for member in forecaster.members if isinstance(forecaster, Blend) else [forecaster]:
        if effects is not None and effects.mechanism is not None and isinstance(member, type(effects.mechanism)):
            effects = replace(effects, mechanism=member)
    return replace(model, forecaster=forecaster, mechanism=effects)


def explained_anew(model: Model, task: Task) -> Model:
    """With the links among the task's nodes."""
    totals = tuple(index for index, kind in enumerate(model.limits.kinds) if kind.cumulative)
    (effects, links), check = explain_anew(task, totals, model.mechanism, model.links), None
    if (old := model.graph_check) and task.graph is not None and links is not None and model.schema.nodes:
        check = GraphCheck.of(model.schema.nodes, task.graph, links, old.error, old.error_without)
    return replace(model, mechanism=effects, links=links, graph_check=check)


def graph_among(model: Model, nodes: Sequence[str]) -> pd.DataFrame | None:
    """The user's graph without the nodes that are gone."""
    if model.graph_check is None:
        return None
    edges = model.graph_check.graph
    edges = edges[edges["source"].isin(nodes) & edges["target"].isin(nodes)]
    return edges if len(edges) else None
