"""Fitting a cell's model and scoring it. This is the part that runs on a worker."""

from __future__ import annotations

import time
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

import nodecast as nc
from nodecast.forecasters.registry import AUTO
from nodecast.paper.cells import WINDOW, Cell, Data, Fit
from nodecast.pipeline.prediction import Prediction
from nodecast.storage import codec

Result = dict[str, Any]

LAST_TRAINING_DAY = "2020-11-30"
# The first and last day of CG-ODE's test windows, which the paper uses. Some are short, and some overlap training.
PUBLISHED_WINDOWS = {
    1: [("11-29", "12-05"), ("12-07", "12-12"), ("12-14", "12-19"), ("12-21", "12-26")],
    2: [("11-29", "12-12"), ("12-07", "12-19"), ("12-14", "12-26")],
    3: [("11-29", "12-09"), ("12-06", "12-26")],
}
TRAINING_WINDOW_STRIDE, VALIDATION_WINDOWS = 3, 5  # days between two windows' starts; the last ones validate
FIGURE_6_LEADS = [0, 50, 160]  # at 0.125, 0.375 and 0.925 of the final time
MOST_PANELS_KEPT = 8  # few are enough, as jobs on the same data come one after another
_SIMULATED: dict[str, nc.Panel] = {}


@dataclass(frozen=True)
class Job:
    """The cells that share a fit."""

    fit: Fit
    cells: list[Cell]
    model: nc.Model | None


def run_job(inputs: dict[str, Any], job: Job) -> tuple[nc.Model | None, list[Result]]:
    """`inputs` holds the outside data."""
    start = time.perf_counter()
    try:
        model = job.model or _fit(job.fit, inputs)
    except nc.NodecastError as error:
        return None, [{"failure": str(error)}] * len(job.cells)
    seconds, trials, results = time.perf_counter() - start, {}, []
    for cell in job.cells:
        key = codec.fingerprint([cell.test, cell.settings.get("noise")])
        if key not in trials:
            trials = {key: _Trial(model, _panel(cell.test, inputs), cell)}
        try:
            results.append(getattr(trials[key], cell.measure)(**cell.settings) | {"fit_seconds": seconds})
        except nc.NodecastError as error:
            results.append({"failure": str(error)})
    return model, results


def _panel(data: Data, inputs: dict[str, Any]) -> nc.Panel:
    if data.dynamics == "covid":
        return inputs["covid"]
    if data.topology == "proteins":
        return nc.simulate(data.dynamics, runs=data.runs, graph=inputs["proteins"], same_nodes=False, seed=data.seed)
    if (key := codec.fingerprint(data)) not in _SIMULATED:
        if len(_SIMULATED) > MOST_PANELS_KEPT:
            _SIMULATED.clear()
        _SIMULATED[key] = nc.simulate(data.dynamics, data.topology, runs=data.runs, seed=data.seed, **data.options)
    return _SIMULATED[key]


def _fit(fit: Fit, inputs: dict[str, Any]) -> nc.Model:
    panel, common = _panel(fit.data, inputs), {"model": fit.model, "seed": fit.seed, "progress": False}
    if fit.data.dynamics != "covid":
        panel = panel.select(lengths=max(fit.window, WINDOW) + fit.horizon)  # Tables IX and X hold back the later times
        return nc.fit(panel, fit.horizon, fit.window, metric=_metric(fit.data), **common, **fit.options)  # type: ignore[arg-type]
    days = panel.axis.labels(panel.times[0]).get_loc(LAST_TRAINING_DAY) + 1
    if fit.model == AUTO:  # as a user would: the score is of the running total, so that is the target
        return nc.fit(_covid_totals(panel, days), fit.horizon, **common)  # type: ignore[arg-type]
    if fit.model in ("ridge", "last-value"):
        return nc.fit(_covid_runs(panel, ["deaths"], [0], days), fit.horizon, **common)  # type: ignore[arg-type]
    length, features = fit.window + fit.horizon, [name for name in panel.variables if name != "total_deaths"]
    runs = _covid_runs(panel, features, list(range(0, days - length + 1, TRAINING_WINDOW_STRIDE)), length)
    runs = replace(runs, same_nodes=False)  # one scale for all states, so that the loss counts deaths
    return nc.fit(runs, fit.horizon, fit.window, validation=runs.runs[-VALIDATION_WINDOWS:], **common, **fit.options)  # type: ignore[arg-type]


def _covid_runs(panel: nc.Panel, variables: list[str], starts: list[int], length: int) -> nc.Panel:
    columns = [panel.variables.index(name) for name in variables]
    values = np.stack([panel.values[0, start : start + length][..., columns] for start in starts])
    return nc.Panel.from_array(values, nodes=panel.nodes, variables=variables, targets="deaths")


def _covid_totals(panel: nc.Panel, length: int) -> nc.Panel:
    names = ["total_deaths", "confirmed"]
    values = panel.values[:, :length][..., [panel.variables.index(name) for name in names]]
    return nc.Panel.from_array(values, nodes=panel.nodes, variables=names, past="confirmed", kinds="cumulative")


def _unclipped(model: nc.Model, history: nc.Panel, steps: int) -> Float[np.ndarray, "run time node"]:
    """A user's forecast stops at zero. The paper's do not, and stopping there would cap a percentage error at 1."""
    prediction = model.forecast(history, steps).source
    assert isinstance(prediction, Prediction)
    return prediction.path[:, :, np.argsort(model.schema.node_order(history)), 0]


def _metric(data: Data) -> str:
    return "rmse" if data.dynamics == "lotka-volterra" else "mape"  # its states are often near zero


@dataclass
class _Trial:
    """A model on a test set. Each public method is a measure."""

    model: nc.Model
    panel: nc.Panel
    cell: Cell

    @cached_property
    def paths(self) -> tuple[np.ndarray, np.ndarray]:
        """The truth and the forecast, each (run, time, node). A short window ends where the paper's does."""
        origin = max(self.cell.fit.window, WINDOW)
        history = self.panel.select(lengths=origin)
        noise = self.cell.settings.get("noise", 0) * np.random.default_rng(0).standard_normal(history.values.shape)
        truth = self.panel.values[:, origin:, :, 0]
        noisy = replace(history, values=history.values * (1 + noise))
        with warnings.catch_warnings(action="ignore", category=nc.NodecastWarning):  # a runaway shows in the score
            return truth, _unclipped(self.model, noisy, truth.shape[1])

    def error(self, noise: float = 0) -> Result:
        errors = [getattr(nc, _metric(self.cell.test))(*run) for run in zip(*self.paths, strict=True)]
        return {"value": np.mean(errors), "spread": np.std(errors)}

    def median_error(self, lead: int) -> Result:
        truth, forecast = (path[:, :lead] for path in self.paths)
        return {"value": np.median(np.abs(forecast / truth - 1))}

    def error_by_lead(self) -> Result:
        errors = [nc.mape(*step) for step in zip(*(path.swapaxes(0, 1) for path in self.paths), strict=True)]
        return {"value": np.mean(errors), "curve": errors}

    def states(self) -> Result:
        truth, forecast = (path[0, FIGURE_6_LEADS].tolist() for path in self.paths)
        return self.error() | {"truth": truth, "forecast": forecast}

    def deaths(self, protocol: str, weeks: int, metric: str, carry_on: bool) -> Result:
        """The error in cumulative deaths on each window's last day."""
        days = self.panel.axis.labels(self.panel.times[0])
        if protocol == "published":
            windows = [
                (days.get_loc(f"2020-{first}"), days.get_loc(f"2020-{last}"))
                for first, last in PUBLISHED_WINDOWS[weeks]
            ]
        else:
            start = days.get_loc(LAST_TRAINING_DAY) + 1
            end = days.get_loc(pd.Timestamp(LAST_TRAINING_DAY) + pd.offsets.MonthEnd())
            windows = [(first, first + 7 * weeks - 1) for first in range(start, end - 7 * weeks + 2, 7)]
        totals, errors = self.panel.values[0, :, :, self.panel.variables.index("total_deaths")], []
        for first, last in windows:
            if carry_on:
                rise = (totals[first - 1] - totals[first - 8]) / 7 * (last - first + 1)
            elif self.model.name == AUTO:
                forecast = self.model.forecast(_covid_totals(self.panel, first), last - first + 1)
                rise = forecast.values[0, -1, :, 0] - totals[first - 1]
            else:
                history = _covid_runs(self.panel, list(self.model.schema.roles.order), [0], first)
                rise = _unclipped(self.model, history, last - first + 1)[0].sum(0)
            errors.append(getattr(nc, metric)(totals[last], totals[first - 1] + rise))
        return {"value": np.mean(errors)}
