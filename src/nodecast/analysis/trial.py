"""One model on one fold: fit it, and set its forecasts beside the truth. This is the part that runs on a worker."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from nodecast.analysis.folds import Fold
from nodecast.data.scaling import moments
from nodecast.data.timeaxis import ON_GRID
from nodecast.errors import NodecastError
from nodecast.forecasters.registry import learns_from_related
from nodecast.panel import Panel
from nodecast.pipeline.fitting import fit
from nodecast.pipeline.model import Model


@dataclass(frozen=True, eq=False)
class Trial:
    label: str  # of the model
    settings: dict[str, Any]  # for `fit`
    number: int  # of the fold
    fold: Fold


def run_trial(panel: Panel, related: Sequence[Panel], trial: Trial) -> pd.DataFrame | str:
    """The table of forecasts, or why the model failed."""
    panel = trial.fold.known_then(panel)
    try:
        train = trial.fold.training_data(panel)
        teachers = trial.fold.related_then(panel, related) if learns_from_related(trial.settings["model"]) else []
        model = fit(train, related=teachers, progress=False, **trial.settings)
        spread = moments(_targets(train), train.same_nodes)[1]
        tables = [_forecast_table(model, panel.select(run), length, spread) for run, length in trial.fold.origins]
    except NodecastError as error:
        return str(error)
    if all(table is None for table in tables):
        return "no observation lies within a horizon of a cutoff."
    table = pd.concat(tables)
    table.insert(0, "fold", trial.number)
    table.insert(0, "model", trial.label)
    return table


def _targets(panel: Panel) -> Float[np.ndarray, "run time node target"]:
    return panel.values[..., [panel.variables.index(name) for name in panel.roles.targets]]


def _forecast_table(
    model: Model, run: Panel, length: int, spread: Float[np.ndarray, "#node target"]
) -> pd.DataFrame | None:
    """From the run's first `length` rows."""
    positions = model.schema.axis.positions(run.times[0])
    leads = positions[length:] - positions[length - 1]
    rows = length + np.flatnonzero(leads <= model.horizon + ON_GRID)
    if not len(rows):
        return None
    history, truth = run.select(lengths=length), _targets(run)[:, rows]
    # Only the known covariates cross the cutoff, and they hold until they are next recorded.
    future = _known_only(run, model, int(rows[-1])) if run.roles.known else None
    forecast = model.forecast(history, at=run.axis.labels(run.times[0, rows]), future=future)
    columns = {
        "lead": np.ceil(leads[: len(rows)] - ON_GRID).clip(1).astype(int)[:, None, None],
        "truth": truth,
        **forecast.columns(),
        "naive_error": _mean_step(_targets(history)[0]),
        "spread": spread,
    }
    table = forecast.table({name: np.broadcast_to(cells, truth.shape) for name, cells in columns.items()})
    table.insert(3, "cutoff", run.axis.labels(run.times[0, length - 1 : length])[0])
    return table


def _mean_step(history: Float[np.ndarray, "time node target"]) -> Float[np.ndarray, "node target"]:
    """MASE's scale: the mean change from one observation to the next, across blanks too."""
    series = pd.DataFrame(history.reshape(len(history), -1))
    return (series - series.ffill().shift()).abs().mean().to_numpy().reshape(history.shape[1:])


def _known_only(run: Panel, model: Model, last: int) -> Panel:
    """The run's known covariates on every step up to row `last`."""
    series = model.schema.series(model.schema.runs(run.select(lengths=last + 1)))
    known = run.roles.known
    values = series.values[..., series.unknown : series.unknown + len(known)]
    times = model.schema.axis.after(run.times[0, :1], series.times[0])
    nodes = [run.nodes[index] for index in model.schema.node_order(run)]
    return Panel.from_array(values, model.schema.axis.labels(times), nodes, variables=known)
