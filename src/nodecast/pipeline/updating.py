"""`update`: a model learns from new and revised rows, and keeps the choices that its fit made."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from nodecast.data.node_change import NeedsNewFit, NodeChange
from nodecast.data.outliers import hidden, wild_cells
from nodecast.data.timeaxis import ON_GRID
from nodecast.errors import NodecastError, listed, warn
from nodecast.forecasters.base import Forecaster
from nodecast.forecasters.blend import Blend
from nodecast.panel import Panel, require_panel
from nodecast.pipeline.experience import OUTGROWN, Experience, History
from nodecast.pipeline.explanation import explain_anew
from nodecast.pipeline.familiarity import require_same_units
from nodecast.pipeline.fitting import fit, require_history
from nodecast.pipeline.graph import GraphCheck, graph_prior
from nodecast.pipeline.model import Model
from nodecast.pipeline.revising import learn_revisions, settled
from nodecast.pipeline.schema import Schema
from nodecast.scoring.new_rows import NewRows
from nodecast.scoring.skill import Skill
from nodecast.uncertainty.limits import Limits
from nodecast.uncertainty.recalibration import for_nodes, recalibrated

LEAST_ROWS = 0.5  # of those that the model has learnt from; with fewer, it would forget most of what it knows
LEAST_NODES = 0.5  # the share of the nodes that the model must know, or else it is fitted anew


def update(model: Model, panel: Panel, progress: bool = True) -> Model:
    panel = model.schema.on_own_clock(require_panel(panel))
    schema = model.schema.for_nodes(panel)
    history = History.of(panel, schema)
    experience = model.experience or Experience.guessed(history, model.limits, schema.nodes is not None)
    _require_whole_history(experience, history)
    require_history(history.series, schema, model.horizon, model.window)
    if model.schema.nodes and schema.nodes and not set(model.schema.nodes) & set(schema.nodes):
        raise NodecastError(
            f"The data has none of the model's nodes, {listed(model.schema.nodes)}. Match their names, or fit again."
        )
    require_same_units(history.series, schema.nodes or panel.nodes, model.limits, model.schema.nodes)
    if experience.outgrown(history):
        reason = f"The history has grown to over {OUTGROWN:g} times that of the fit"
        if experience.options is not None:
            return _fitted_anew(model, experience, panel, reason, progress)
        warn(f"{reason}, so a new fit may choose better.")
    try:
        return _learnt(model, experience, panel, history)
    except NeedsNewFit:
        return _fitted_anew(
            model, experience, panel, f"Model {model.name!r} cannot follow this change of nodes", progress
        )


def _learnt(model: Model, experience: Experience, panel: Panel, history: History) -> Model:
    old_nodes, schema = model.schema.nodes, model.schema.for_nodes(panel)
    same_nodes, revisions, change = old_nodes is not None, model.calibration.revisions, None
    if (
        old_nodes
        and schema.nodes
        and (found := experience.node_change(old_nodes, schema.nodes, history.series)).changes
    ):
        change, revisions = found, revisions and revisions.for_nodes(found, history.series)
        if len(set(old_nodes) & set(schema.nodes)) < LEAST_NODES * len(schema.nodes):
            raise NeedsNewFit
    if panel.versions is not None:
        revisions = learn_revisions(panel, schema, model.name)
    series = hidden(history.series, wild_cells(history.series, same_nodes))
    series = settled(series, panel, schema, revisions)
    known, horizon = experience.known_rows(history), model.calibration.horizon
    task = NewRows.of(series, known, horizon, model.window, model.metric, same_nodes, experience.seed)
    task = replace(task, effort=experience.effort(history, change), options=experience.options or {})
    limits = Limits.fit(series, model.limits.kinds, same_nodes)
    model = replace(model, schema=schema, limits=limits, experience=experience.after(history, limits, change))
    if change is not None:
        model = _with_nodes(model, change, task)
    model = _recalibrated(model, task)
    model = _with_forecaster(model, model.forecaster.update(task))
    model = replace(model, law_record=model.law_record and model.law_record.updated(model.forecaster, task, change))
    if change is not None:
        model = _with_links(model, task, panel)
    return replace(model, calibration=replace(model.calibration, revisions=revisions))


def _with_nodes(model: Model, change: NodeChange, task: NewRows) -> Model:
    forecaster, effects, skill = model.forecaster.with_nodes(change, task), model.mechanism, model.skill
    if effects is not None and isinstance(effects.mechanism, Forecaster):
        effects = replace(effects, mechanism=effects.mechanism.with_nodes(change, task))
    if skill is not None:
        skill = Skill(*(change.carried(errors, np.nan) for errors in (skill.error, skill.error_of_mean)))
    calibration = for_nodes(model.calibration, change, task, forecaster)
    return replace(model, forecaster=forecaster, mechanism=effects, skill=skill, calibration=calibration)


def _recalibrated(model: Model, task: NewRows) -> Model:
    """On the new rows, before they are learnt from."""
    if not len(task.held_out) or np.isnan(task.answers[0]).all():
        return model
    outlook = model.forecaster.outlook(task.held_out, task.horizon).completed(task.held_out, task.mean)
    if not np.isfinite(outlook.points).all():
        raise NodecastError(f"Model {model.name!r} gives forecasts of the new rows that are not finite. Fit again.")
    skill = model.skill
    if skill is not None:
        new, power = Skill.of(task, outlook.points), 2 if task.metric == "rmse" else 1
        pairs = (skill.error, new.error), (skill.error_of_mean, new.error_of_mean)
        skill = Skill(*(_mixed(older**power, newer**power, task.share) ** (1 / power) for older, newer in pairs))
    return replace(model, calibration=recalibrated(model.calibration, task, outlook), skill=skill)


def _mixed(older: np.ndarray, newer: np.ndarray, share: float) -> np.ndarray:
    mixed = (1 - share) * older + share * newer
    return np.where(np.isnan(mixed), np.fmax(older, newer), mixed)


def _with_forecaster(model: Model, forecaster: Forecaster) -> Model:
    """A mechanism that also forecasts answers what-ifs with what it has just learnt."""
    effects = model.mechanism
    for member in forecaster.members if isinstance(forecaster, Blend) else [forecaster]:
        if effects is not None and isinstance(member, type(effects.mechanism)):
            effects = replace(effects, mechanism=member)
    return replace(model, forecaster=forecaster, mechanism=effects)


def _with_links(model: Model, task: NewRows, panel: Panel) -> Model:
    if (nodes := model.schema.nodes) is None:
        return model
    totals = tuple(index for index, kind in enumerate(model.limits.kinds) if kind.cumulative)
    check, edges = model.graph_check, _graph_among(model, nodes)
    whole = task.as_in_a_fit(graph_prior(edges, panel, model.schema, [model.name]))
    effects, links = explain_anew(whole, totals, model.mechanism, model.links)
    model = replace(model, mechanism=effects)
    if check is None or whole.graph is None or links is None:
        return replace(model, links=links, graph_check=None)
    check = GraphCheck.of(nodes, whole.graph, links, check.error, check.error_without)
    return replace(model, links=links, graph_check=check)


def _graph_among(model: Model, nodes: Sequence[str]) -> pd.DataFrame | None:
    """The user's graph without the nodes that are gone."""
    if model.graph_check is None:
        return None
    edges = model.graph_check.graph
    edges = edges[edges["source"].isin(nodes) & edges["target"].isin(nodes)]
    return edges if len(edges) else None


def _fitted_anew(model: Model, experience: Experience, panel: Panel, reason: str, progress: bool) -> Model:
    if experience.options is None:
        raise NodecastError(f"{reason}, and it does not hold all that its fit was given. Fit again.")
    warn(f"{reason}, so it is fitted anew.")
    schema = model.schema.for_nodes(panel)
    settings = model.horizon, model.window, model.name, model.metric, experience.seed
    graph = _graph_among(model, schema.nodes or ())
    return fit(as_fitted(panel, schema), *settings, graph=graph, progress=progress, **experience.options)


def _require_whole_history(experience: Experience, history: History) -> None:
    if history.rows < LEAST_ROWS * experience.rows:
        raise NodecastError(
            f"The model has learnt from {experience.rows:,} rows, and this data has {history.rows:,}. It keeps none of "
            "them, so give it the old rows together with the new."
        )
    ends = history.ends(history.series.lengths)
    if ends.keys() <= experience.ends.keys() and max(ends.values()) < max(experience.ends.values()) - 1 - ON_GRID:
        raise NodecastError(
            f"This data ends {max(experience.ends.values()) - max(ends.values()):.0f} steps before the data that the "
            "model has learnt from. Give it the latest table, or fit again."
        )


def as_fitted(panel: Panel, schema: Schema) -> Panel:
    """With the model's roles, whatever it was read with."""
    variables = schema.roles.order if len(panel.variables) == len(schema.roles.order) == 1 else panel.variables
    return replace(panel, variables=variables, roles=schema.roles, same_nodes=schema.nodes is not None)
