"""One model on its folds: fit it, update it from each to the next, and set its forecasts beside the truth.

This is the part that runs on a worker.
"""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from nodecast.analysis.folds import Fold
from nodecast.data.scaling import moments
from nodecast.data.timeaxis import ON_GRID
from nodecast.errors import NodecastError, NodecastWarning
from nodecast.forecasters.registry import learns_from_related
from nodecast.panel import Panel
from nodecast.pipeline.fitting import fit
from nodecast.pipeline.model import Model
from nodecast.scoring.metrics import HUB_QUANTILES, quantile_scores


@dataclass(frozen=True, eq=False)
class Trial:
    label: str  # of the model
    entry: dict[str, Any] | Model  # the settings for `fit`, or a model that is scored as it is
    folds: dict[int, Fold]  # by number; each holds the rows of the one before


def run_trial(panel: Panel, related: Sequence[Panel], trial: Trial) -> pd.DataFrame | str:
    """The table of forecasts, or where and why the model failed."""
    model, tables = None, []
    for number, fold in trial.folds.items():
        try:
            train = fold.training_data(panel)
            model = _model_for(trial.entry, model, train, fold.related_then(panel, related))
            spread = moments(_targets(train), train.same_nodes)[1]
            parts = [_forecast_table(model, run, history, spread) for run, history in fold.histories(panel, train)]
        except NodecastError as error:
            return f"fold {number}: {error}"
        tables += [part.assign(model=trial.label, fold=number) for part in parts if part is not None]
    if not tables:
        return f"fold {min(trial.folds)}: no observation lies within a horizon of a cutoff."
    table = pd.concat(tables)
    return table[["model", "fold", *table.columns[:-2]]]


def _model_for(entry: dict[str, Any] | Model, earlier: Model | None, train: Panel, related: list[Panel]) -> Model:
    if isinstance(entry, Model):
        return entry
    if earlier is not None:
        with suppress(NodecastError):  # as a user would, fit again where the new rows are unlike the old
            return earlier.update(train, progress=False)
    return fit(train, related=related if learns_from_related(entry["model"]) else [], progress=False, **entry)


def _targets(panel: Panel) -> Float[np.ndarray, "run time node target"]:
    return panel.values[..., [panel.variables.index(name) for name in panel.roles.targets]]


def _forecast_table(
    model: Model, run: Panel, history: Panel, spread: Float[np.ndarray, "#node target"]
) -> pd.DataFrame | None:
    """From the `history`, which is the run's first rows as they were known then."""
    positions, length = model.schema.axis.positions(run.times[0]), int(history.lengths[0])
    leads = positions[length:] - positions[length - 1]
    rows = length + np.flatnonzero(leads <= model.horizon + ON_GRID)
    if not len(rows):
        return None
    truth = _targets(run)[:, rows]
    # Only the known covariates cross the cutoff, and they hold until they are next recorded.
    future = _known_only(run, model, int(rows[-1])) if run.roles.known else None
    forecast = model.forecast(history, at=run.axis.labels(run.times[0, rows]), future=future)
    with warnings.catch_warnings(action="ignore", category=NodecastWarning):  # rough bounds are scored as they are
        bounds, quantiles = forecast.columns(), forecast.quantiles(HUB_QUANTILES)
    columns = {
        "lead": np.ceil(leads[: len(rows)] - ON_GRID).clip(1).astype(int)[:, None, None],
        "truth": truth,
        **bounds,
        "wis23": quantile_scores(truth, quantiles, HUB_QUANTILES),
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
