"""`update`: a model learns from new and revised rows, and keeps the choices that its fit made."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from nodecast.data.node_change import NeedsNewFit, NodeChange
from nodecast.data.outliers import hidden, wild_cells
from nodecast.data.series import Series
from nodecast.data.timeaxis import ON_GRID
from nodecast.errors import NodecastError, warn
from nodecast.mechanism.exposure import CovariateResponse
from nodecast.panel import Panel, require_panel
from nodecast.pipeline.experience import OUTGROWN, Experience, History
from nodecast.pipeline.familiarity import require_same_units
from nodecast.pipeline.fitting import fit, require_history
from nodecast.pipeline.graph import graph_prior
from nodecast.pipeline.model import Model
from nodecast.pipeline.regrouping import change_by_name, explained_anew, graph_among, with_forecaster, with_nodes
from nodecast.pipeline.revising import learn_revisions, settled, shows_revisions
from nodecast.pipeline.schema import Schema
from nodecast.scoring.new_rows import NewRows
from nodecast.scoring.skill import Skill
from nodecast.seeds import Stream
from nodecast.uncertainty.limits import Limits
from nodecast.uncertainty.recalibration import recalibrated
from nodecast.uncertainty.revisions import Revisions

LEAST_ROWS = 0.5  # of those that the model has learnt from; with fewer, it would forget most of what it knows
MOST_NEW = 0.5  # of the nodes; with more, too little of the fit still holds


def update(model: Model, panel: Panel, progress: bool = True) -> Model:
    panel = model.schema.on_own_clock(require_panel(panel))
    schema = model.schema.for_nodes(panel)
    history = History.of(panel, schema)
    experience = model.experience or Experience.guessed(history, model.limits, schema.nodes is not None)
    _require_whole_history(experience, history)
    require_history(history.series, schema, model.horizon, model.window)
    by_name = change_by_name(model.schema, schema)
    require_same_units(history.series, schema.nodes or panel.nodes, model.limits, model.schema.nodes)
    can_be_repeated = experience.options is not None
    if experience.outgrown(history):
        reason = f"The history has grown to over {OUTGROWN:g} times that of the fit"
        if can_be_repeated:
            return _fitted_anew(model, experience, panel, reason, progress)
        warn(f"{reason}, so a new fit may choose better.")
    revisions = _revisions(model, panel, schema, history, by_name)
    series = hidden(history.series, wild_cells(history.series, schema.nodes is not None))
    series = settled(series, panel, schema, revisions)
    change = by_name and experience.node_change(by_name, series)
    if can_be_repeated and change is not None and change.new.mean() > MOST_NEW:
        return _fitted_anew(model, experience, panel, "Most nodes are new, or far beyond their old range", progress)
    try:
        learnt = _learnt(replace(model, schema=schema), experience, panel, history, series, change)
    except NeedsNewFit:
        reason = f"Model {model.name!r} cannot follow this change of nodes"
        return _fitted_anew(model, experience, panel, reason, progress)
    return replace(learnt, calibration=replace(learnt.calibration, revisions=revisions))


def _revisions(
    model: Model, panel: Panel, schema: Schema, history: History, by_name: NodeChange | None
) -> Revisions | None:
    """A table without versions is taken to be revised as the earlier ones were."""
    if shows_revisions(panel):
        return learn_revisions(panel, schema, model.name)
    revisions = model.calibration.revisions
    return revisions.for_nodes(by_name, history.series) if revisions and by_name else revisions


def _learnt(
    model: Model, experience: Experience, panel: Panel, history: History, series: Series, change: NodeChange | None
) -> Model:
    """The model has the panel's schema already. `series` is the history as a fit would take it."""
    schema, same_nodes = model.schema, model.schema.nodes is not None
    known, horizon = experience.known_rows(history), model.calibration.horizon
    graph = graph_prior(graph_among(model, schema.nodes or ()), panel, schema, [model.name])
    heeded = model.graph_check is not None and model.graph_check.error < model.graph_check.error_without
    task = replace(
        NewRows.of(series, known, horizon, model.window, model.metric, same_nodes, experience.seed),
        effort=experience.effort(history, change),
        options=experience.options or {},
        graph=graph if heeded else None,
    )
    limits = Limits.fit(series, model.limits.kinds, same_nodes)
    model = replace(model, limits=limits, experience=experience.after(history, limits, change))
    if change is not None:
        model = with_nodes(model, change, task)
    model = _recalibrated(model, task)
    model = with_forecaster(model, model.forecaster.update(task))
    model = replace(model, law_record=model.law_record and model.law_record.updated(model.forecaster, task, change))
    return _with_covariates(model, task) if change is None else explained_anew(model, task.as_in_a_fit(graph))


def _with_covariates(model: Model, task: NewRows) -> Model:
    if model.mechanism is None or model.mechanism.covariates is None:
        return model
    covariates = CovariateResponse.fit(task.everything, task.rng(Stream.COVARIATE_RESPONSE))
    return replace(model, mechanism=replace(model.mechanism, covariates=covariates))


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


def _fitted_anew(model: Model, experience: Experience, panel: Panel, reason: str, progress: bool) -> Model:
    if experience.options is None:
        raise NodecastError(f"{reason}, and it does not hold all that its fit was given. Fit again.")
    warn(f"{reason}, so it is fitted anew.")
    schema = model.schema.for_nodes(panel)
    settings = model.horizon, model.window, model.name, model.metric, experience.seed
    graph = graph_among(model, schema.nodes or ())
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
