"""`fit`: from a Panel to a Model."""

from __future__ import annotations

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import nodecast
from nodecast.data.outliers import hidden, wild_cells
from nodecast.data.roles import Kind, Names, as_names
from nodecast.data.series import Series
from nodecast.errors import NodecastError, listed, require_count, require_known, warn
from nodecast.files import PathLike
from nodecast.forecasters.registry import AUTO, MODELS, options_of
from nodecast.panel import Panel, require_panel
from nodecast.pipeline.choice import Choice
from nodecast.pipeline.experience import Experience, History
from nodecast.pipeline.explanation import explain
from nodecast.pipeline.graph import graph_prior
from nodecast.pipeline.law.record import LawRecord
from nodecast.pipeline.model import Model
from nodecast.pipeline.related import Related, related_series
from nodecast.pipeline.revising import learn_revisions, settled
from nodecast.pipeline.schema import Schema
from nodecast.progress import Monitor, progress_bars
from nodecast.resources import require_memory
from nodecast.scoring.metrics import METRICS, cell_errors
from nodecast.scoring.skill import Skill
from nodecast.scoring.task import FEWEST_RUNS, Task
from nodecast.storage import codec
from nodecast.uncertainty.calibration import Calibration
from nodecast.uncertainty.limits import Limits

FEWEST_ROWS, FEWEST_ROWS_A_RUN = 6, 3
COPIES = 16.0  # of the data, which a fit holds at once


def fit(
    panel: Panel,
    horizon: int,
    window: int | None = None,
    model: str = "auto",
    metric: str = "mae",
    seed: int = 0,
    *,
    related: Related = None,
    graph: Any = None,
    validation: Names = None,
    progress: bool = True,
    checkpoint: PathLike | None = None,
    **options: Any,
) -> Model:
    """Fit a model that forecasts `horizon` steps, and calibrate its intervals on held-out data.

    `window` is the history that a forecast is sure to have; None lets the model choose. `metric` is what `auto`
    trains and chooses for. `validation` names the runs to hold out, instead of a random sixth.
    `related` are other histories of the same kind and step, with any nodes and units, to learn from.
    `graph` holds links that you believe in or rule out: NetworkX, an edge list, a matrix, or a file with one.
    With a `checkpoint` folder, a fit that was interrupted goes on where it stopped.
    `options` go to the named model.
    """
    check_settings(horizon, window, model, metric, seed, options)
    schema, history = checked_history(require_panel(panel), horizon, window)
    _note_blank_series(panel, schema, history.series)
    revisions = learn_revisions(panel, schema, model)
    series = hidden(history.series, wild_cells(history.series, panel.same_nodes))
    series = settled(series, panel, schema, revisions)
    teachers = related_series(related, schema, [model])
    believed = graph_prior(graph, panel, schema, [model])
    kinds = tuple(schema.roles.kinds.get(name, Kind()) for name in schema.targets)
    limits = Limits.fit(series, kinds, panel.same_nodes)
    totals = tuple(index for index, kind in enumerate(kinds) if kind.cumulative)
    held = _validation_runs(panel, validation)

    folder = None
    if checkpoint is not None:
        settings = [panel.same_nodes, totals, held, horizon, window, model, metric, seed, options]
        folder = Path(checkpoint) / codec.fingerprint([series, teachers, believed, settings, nodecast.__version__])
    with progress_bars(progress) as report:
        monitor = Monitor(report, folder)
        task = Task.split(series, int(horizon), window, metric, panel.same_nodes, seed, monitor, held)
        task = replace(task, related=teachers, graph=believed)
        _check_held_out(task, horizon)
        try:
            choice = Choice.make(task, model, totals, options)
        finally:
            monitor.stop.set()  # after Ctrl-C, the trainings in other threads end too
    explanation = explain(task, choice, model, schema, totals, options)
    if folder:
        shutil.rmtree(folder, ignore_errors=True)
    calibration = replace(Calibration.fit(task, choice.held_out, choice.forecaster), revisions=revisions)
    return Model(
        model,
        int(horizon),
        window,
        metric,
        schema,
        choice.forecaster,
        choice.candidates,
        calibration,
        limits,
        explanation.effects,
        explanation.links,
        Skill.of(task, choice.held_out.points) if panel.same_nodes else None,
        graph_check=explanation.graph_check,
        experience=Experience.of(history, limits, seed, options, taught=bool(teachers)),
        law_record=LawRecord.among(choice.models, task),
    )


def check_settings(
    horizon: int, window: int | None, model: str, metric: str, seed: int, options: dict[str, Any]
) -> None:
    require_count("horizon", horizon)
    require_count("window", 1 if window is None else window)
    require_count("seed", seed, 0)
    require_known("model", model, [AUTO, *MODELS])
    require_known("metric", metric, METRICS)
    allowed = options_of(model)
    if unknown := [name for name in options if name not in allowed]:
        raise NodecastError(
            f"Model {model!r} has no option {listed(unknown)}. It takes {listed(allowed, 12) or 'none'}."
        )


def checked_history(panel: Panel, horizon: int, window: int | None) -> tuple[Schema, History]:
    require_memory(COPIES * panel.values.nbytes, f"Fitting {panel.values.size:,} values")
    schema = Schema.of(panel)
    history = History.of(panel, schema)
    require_history(history.series, schema, horizon, window)
    return schema, history


def require_history(series: Series, schema: Schema, horizon: int, window: int | None) -> None:
    longest, needed = int(series.lengths.max()), max(horizon + 1, (window or 0) + 1)
    if len(series.lengths) < FEWEST_RUNS:
        needed = max(needed, -(-FEWEST_ROWS // len(series.lengths)), FEWEST_ROWS_A_RUN, (window or 0) + 2)
    if longest < needed:
        raise NodecastError(
            f"The history is too short: {'the longest run' if len(series.lengths) > 1 else 'it'} has {longest} steps, "
            f"and horizon {horizon}{f' with window {window}' if window else ''} needs at least {needed}. "
            "Give more data, or a shorter horizon."
        )
    blank = np.isnan(series.values[..., : series.targets]).all((0, 1))
    if blank.all(0).any():
        raise NodecastError(
            f"The target {schema.targets[blank.all(0).argmax()]!r} is wholly blank. Give it values or leave it out."
        )


def _note_blank_series(panel: Panel, schema: Schema, series: Series) -> None:
    blank = np.isnan(series.values[..., : series.targets]).all((0, 1))
    if not (blank.any() and panel.same_nodes):
        return
    nodes = np.array(panel.nodes)[schema.node_order(panel)]
    if (whole := blank.all(1)).any():
        warn(f"Node {listed(nodes[whole])} is wholly blank, and so is its forecast. Give it values or leave it out.")
    for variable, lacking in zip(schema.targets, blank.T & ~whole, strict=True):
        if lacking.any():
            warn(f"The variable {variable!r} is wholly blank for {listed(nodes[lacking])}, and so is its forecast.")


def _validation_runs(panel: Panel, validation: Names) -> list[int]:
    for run in as_names(validation):
        require_known("run", run, panel.runs)
    held = [panel.runs.index(run) for run in as_names(validation)]
    if len(set(held)) == len(panel.runs):
        raise NodecastError("Every run is held out for validation. Leave some to learn from.")
    return held


def _check_held_out(task: Task, horizon: int) -> None:
    truth = task.answers[0]
    if np.isnan(truth).all() or np.isnan(task.train.values[..., : task.train.targets]).all():
        raise NodecastError(
            "There are too few values to both learn from and check on. Delete blank rows at the start of the data, or "
            "give more."
        )
    if np.isnan(cell_errors(task.metric, truth, np.zeros_like(truth))).all():
        raise NodecastError("MAPE is undefined, as all the held-out values are zero. Use the metric mae or rmse.")
    if task.horizon < horizon:
        warn(
            f"This history teaches only {task.horizon} of the {horizon} steps. Later ones, and their intervals, are "
            "extrapolated."
        )
