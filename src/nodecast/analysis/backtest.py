"""Backtests: fit on a part of the data, and score forecasts of the rest."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nodecast.analysis.jobs import run_jobs
from nodecast.data.roles import Names, as_names
from nodecast.data.scaling import moments
from nodecast.data.timeaxis import ON_GRID, TimeAxis
from nodecast.errors import NodecastError, require_count, require_known, warn
from nodecast.forecasters.registry import AUTO, spec_of
from nodecast.forecasters.spec import Twin
from nodecast.panel import Panel, require_panel
from nodecast.pipeline.choice import AUTO_TWIN
from nodecast.pipeline.fitting import check_settings, fit
from nodecast.pipeline.forecast import LEVELS
from nodecast.pipeline.model import Model
from nodecast.progress import progress_bars
from nodecast.scoring.metrics import cell_errors, interval_scores

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BASELINES = ("last-value", "ridge")
ORIGINS_PER_RUN = 8


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    forecasts: pd.DataFrame
    panel: Panel
    failures: dict[str, str]  # by model
    twins: dict[str, str]  # for a model that uses other nodes, its like that does not

    def to_frame(self) -> pd.DataFrame:
        """Every fold's forecasts beside the truth."""
        single = [
            name
            for name, labels in (("run", self.panel.runs), ("variable", self.panel.roles.targets))
            if len(labels) == 1
        ]
        return self.forecasts.drop(columns=[*single, "naive_error", "spread"])

    @property
    def scores(self) -> pd.DataFrame:
        return self.scores_by()

    def scores_by(self, *keys: str) -> pd.DataFrame:
        """Scores for each model and variable, and for each `lead`, `node`, `run` or `fold` if asked."""
        for key in keys:
            require_known("grouping", key, ("lead", "node", "run", "fold", "variable"))
        rows = self.forecasts.dropna(subset=["truth", "forecast"])
        truth, point = rows["truth"].to_numpy(), rows["forecast"].to_numpy()
        bounds = {level / 100: (rows[f"lo-{level}"].to_numpy(), rows[f"hi-{level}"].to_numpy()) for level in LEVELS}
        cells = {metric: cell_errors(metric, truth, point) for metric in ("mae", "rmse", "mape")}
        cells["mase"] = cells["mae"] / rows["naive_error"].where(rows["naive_error"] > 0)
        cells["wis"] = interval_scores(truth, point, bounds)
        cells |= {f"cover{100 * level:.0f}": (low <= truth) & (truth <= high) for level, (low, high) in bounds.items()}
        names = list(dict.fromkeys(["model", *["variable"] * (len(self.panel.roles.targets) > 1), *keys]))
        groups = pd.DataFrame(cells, rows.index).groupby([rows[name] for name in names], sort=False)
        table = groups.mean().assign(rmse=lambda means: np.sqrt(means["rmse"]), cells=groups.size())
        return table.assign(mape_excluded=table["cells"] - groups["mape"].count()).reset_index()

    @property
    def verdict(self) -> str:
        """Whether using other nodes helped, by the error in each node's standard deviations."""
        rows = self.forecasts.assign(error=lambda rows: (rows["forecast"] - rows["truth"]).abs() / rows["spread"])
        errors = rows.pivot_table("error", "fold", "model")
        lines = []
        for model, twin in self.twins.items():
            if model in errors and twin in errors:
                ratio, wins = (
                    errors[model].mean() / (errors[twin].mean() + 1e-300),
                    int((errors[model] < errors[twin]).sum()),
                )
                finding = "helped" if ratio < 0.95 and 2 * wins > len(errors) else "did not clearly help"
                lines.append(
                    f"Using other nodes {finding}: {model} has {ratio:.2f} times the error of {twin}, and wins {wins} "
                    f"of {len(errors)} folds."
                )
        return " ".join(lines)

    def to_nixtla(self) -> pd.DataFrame:
        from nodecast.report.exports import backtest_to_nixtla

        return backtest_to_nixtla(self)

    def plot(self, metric: str = "mae") -> Figure:
        """Each model's error by lead."""
        from nodecast.report.plots import plot_error_by_lead

        return plot_error_by_lead(self, metric)

    def __repr__(self) -> str:
        return f"{self.scores.to_string(index=False, float_format='{:.4g}'.format)}\n{self.verdict}"


@dataclass(frozen=True, eq=False)
class _Fold:
    number: int
    label: str
    train: Panel
    test: Panel  # whole runs
    origins: list[tuple[int, int]]  # a run of `test`, and how many of its rows are history
    settings: dict[str, Any]


def backtest(
    panel: Panel,
    horizon: int,
    models: Names = "auto",
    *,
    folds: int = 3,
    by: str | None = None,
    window: int | None = None,
    metric: str = "mae",
    seed: int = 0,
    alone: bool = True,
    scheduler: str | None = None,
    progress: bool = True,
) -> Backtest:
    """Score `models`, beside `last-value` and `ridge`, on data that they were not fitted on.

    `by="time"` rolls the cutoff back a horizon for each fold, and `by="run"` holds out whole runs, which is the
    default from four runs on. With `alone`, the first model that uses other nodes is also set against its like that
    does not.
    """
    names = list(dict.fromkeys([*as_names(models), *BASELINES]))
    for name in names:
        check_settings(horizon, window, name, metric, seed, {})
    require_count("folds", folds)
    require_panel(panel)
    by = by or ("run" if len(panel.runs) >= 4 else "time")
    require_known("way to split", by, ("time", "run"))
    entries: dict[str, dict[str, Any]] = {name: {"model": name} for name in names}
    twins = {}
    coupled = [(name, twin) for name in names if (twin := _twin_of(name))]
    if alone and len(panel.nodes) > 1 and coupled:
        first, twin = coupled[0]
        twins[first] = f"{twin.model} (nodes alone)" if twin.options else twin.model
        entries[twins[first]] = {"model": twin.model, **twin.options}
    splits = _by_run(panel, horizon, window, folds, seed) if by == "run" else _by_time(panel, horizon, folds)
    common = {"horizon": horizon, "window": window, "metric": metric, "seed": seed}
    jobs = [
        _Fold(number, label, *split, common | entry)
        for label, entry in entries.items()
        for number, split in enumerate(splits, 1)
    ]
    results: dict[int, pd.DataFrame | str] = {}
    with progress_bars(progress) as report:
        report("backtest", 0)
        for position, result in run_jobs(_run_fold, jobs, scheduler):
            results[position] = result
            report("backtest", len(results) / len(jobs))
    failures = {
        job.label: f"fold {job.number}: {results[n]}" for n, job in enumerate(jobs) if isinstance(results[n], str)
    }
    if len(failures) == len(entries):
        raise NodecastError(f"No model could be backtested. In {failures[names[0]]} Fewer folds leave more to fit on.")
    for label, reason in failures.items():
        warn(f"Model {label!r} failed and is left out. In {reason}")
    table = pd.concat([results[n] for n, job in enumerate(jobs) if job.label not in failures], ignore_index=True)
    return Backtest(table, panel, failures, twins)


def _twin_of(name: str) -> Twin | None:
    return AUTO_TWIN if name == AUTO else spec_of(name).twin


Split = tuple[Panel, Panel, list[tuple[int, int]]]


def _by_time(panel: Panel, horizon: int, folds: int) -> list[Split]:
    """One cutoff holds for all runs, so that no run lends a later time to another."""
    positions, splits = panel.axis.positions(panel.times), []
    for fold in range(folds, 0, -1):
        lengths = np.sum(positions <= np.nanmax(positions) - fold * horizon + ON_GRID, 1)
        if lengths.max() < 2:
            raise NodecastError(
                f"{folds} folds of {horizon} steps leave no history to fit on. Use fewer folds or a shorter horizon."
            )
        train = panel.select(np.flatnonzero(lengths), lengths[lengths > 0])
        # Even the step must not be inferred from later rows.
        train = replace(train, axis=TimeAxis.infer(train.times, panel.axis.zone))
        splits.append(
            (train, panel, [(run, length) for run, length in enumerate(lengths) if 0 < length < panel.lengths[run]])
        )
    return splits


def _by_run(panel: Panel, horizon: int, window: int | None, folds: int, seed: int) -> list[Split]:
    """Every run is held out once, and forecast from origins about a horizon apart."""
    if len(panel.runs) < 2:
        raise NodecastError("Holding out runs needs at least two. Use --by time.")
    order, splits = np.random.default_rng(seed).permutation(len(panel.runs)), []
    for held in np.array_split(order, min(max(folds, 2), len(order))):
        train, test, origins = panel.select(np.setdiff1d(order, held)), panel.select(np.sort(held)), []
        for run, positions in enumerate(panel.axis.positions(test.times)):
            age = positions[: test.lengths[run]] - positions[0]
            first = window - 1 if window else min(15, (age[-1] + 1) // 4)
            count = int(np.clip((age[-1] - first) // horizon, 1, ORIGINS_PER_RUN))
            rows = np.searchsorted(age, np.linspace(first, max(age[-1] - horizon, first), count) - ON_GRID)
            origins += [(run, row + 1) for row in np.unique(rows) if row + 1 < len(age)]
        splits.append((train, test, origins))
    return splits[:folds]


def _run_fold(fold: _Fold) -> pd.DataFrame | str:
    """The fold's table, or why its model failed."""
    try:
        model = fit(fold.train, progress=False, **fold.settings)
        tables = [table for origin in fold.origins if (table := _forecast_table(model, fold, *origin)) is not None]
    except NodecastError as error:
        return str(error)
    return pd.concat(tables) if tables else "no observation lies within a horizon of a cutoff."


def _forecast_table(model: Model, fold: _Fold, run: int, length: int) -> pd.DataFrame | None:
    whole = fold.test.select(run)
    positions = model.schema.axis.positions(whole.times[0])
    leads = positions[length:] - positions[length - 1]
    rows = length + np.flatnonzero(leads <= model.horizon + ON_GRID)
    if not len(rows):
        return None
    history, targets = whole.select(lengths=length), [whole.variables.index(name) for name in whole.roles.targets]
    future = None
    if whole.roles.known:  # only the known covariates cross the cutoff, and they hold until they are next recorded
        future = _known_only(whole, model, rows[-1])
    forecast = model.forecast(history, at=whole.axis.labels(whole.times[0, rows]), future=future)
    truth = whole.values[:, rows][..., targets]
    steps = np.abs(np.diff(history.values[..., targets], axis=1))
    naive = np.nansum(steps, 1, keepdims=True) / np.maximum((~np.isnan(steps)).sum(1, keepdims=True), 1)
    spread = moments(fold.train.values[..., targets], fold.train.same_nodes)[1]
    lead = np.ceil(leads[: len(rows)] - ON_GRID).clip(1).astype(int)[:, None, None]
    columns = {"lead": lead, "truth": truth, **forecast.columns(), "naive_error": naive, "spread": spread}
    table = forecast.table({name: np.broadcast_to(cells, truth.shape) for name, cells in columns.items()})
    table.insert(3, "cutoff", whole.axis.labels(whole.times[0, length - 1])[0])
    table.insert(0, "fold", fold.number)
    table.insert(0, "model", fold.label)
    return table


def _known_only(whole: Panel, model: Model, last: int) -> Panel:
    """The run's known covariates on every step up to row `last`."""
    series = model.schema.series(model.schema.runs(whole.select(lengths=last + 1)))
    known = whole.roles.known
    values = series.values[..., series.unknown : series.unknown + len(known)]
    times = model.schema.axis.after(whole.times[0, :1], series.times[0])
    nodes = [whole.nodes[index] for index in model.schema.node_order(whole)]
    return Panel.from_array(values, model.schema.axis.labels(times), nodes, variables=known)
