"""Backtests: fit on a part of the data, and score forecasts of the rest."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from nodecast.analysis.cluster import Lost
from nodecast.analysis.folds import by_run, by_time
from nodecast.analysis.jobs import run_jobs
from nodecast.analysis.scores import score_table, verdict
from nodecast.analysis.trial import Trial, run_trial
from nodecast.data.roles import Names, as_names
from nodecast.errors import NodecastError, require_count, require_known, warn
from nodecast.forecasters.registry import AUTO, spec_of
from nodecast.forecasters.spec import Twin
from nodecast.panel import Panel, require_panel
from nodecast.pipeline.choice import AUTO_TWIN
from nodecast.pipeline.fitting import check_settings
from nodecast.pipeline.related import Related, as_panels, related_series
from nodecast.pipeline.schema import Schema
from nodecast.progress import progress_bars

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BASELINES = ("last-value", "ridge")
ENOUGH_RUNS = 4  # to hold out whole runs by default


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
        always = ["model", "variable"] if len(self.panel.roles.targets) > 1 else ["model"]
        return score_table(self.forecasts, list(dict.fromkeys([*always, *keys])))

    @property
    def verdict(self) -> str:
        """Whether using other nodes helped."""
        return verdict(self.forecasts, self.twins)

    def to_nixtla(self) -> pd.DataFrame:
        from nodecast.report.exports import backtest_to_nixtla

        return backtest_to_nixtla(self)

    def plot(self, metric: str = "mae") -> Figure:
        """Each model's error by lead."""
        from nodecast.report.plots import plot_error_by_lead

        return plot_error_by_lead(self, metric)

    def _repr_html_(self) -> str:
        from nodecast.report.notebook import backtest_html

        return backtest_html(self)

    def __repr__(self) -> str:
        return f"{self.scores.to_string(index=False, float_format='{:.4g}'.format)}\n{self.verdict}"


def backtest(
    panel: Panel,
    horizon: int,
    models: Names = "auto",
    *,
    related: Related = None,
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
    does not. The models that can learn from `related` histories do, without their rows dated after a cutoff.
    """
    names = list(dict.fromkeys([*as_names(models), *BASELINES]))
    for name in names:
        check_settings(horizon, window, name, metric, seed, {})
    require_count("folds", folds)
    related_series(related, Schema.of(require_panel(panel)), names)  # refuses what every fold would
    by = by or ("run" if len(panel.runs) >= ENOUGH_RUNS else "time")
    require_known("way to split", by, ("time", "run"))
    entries: dict[str, dict[str, Any]] = {name: {"model": name} for name in names}
    twins = {}
    coupled = [(name, twin) for name in names if (twin := _twin_of(name))]
    if alone and len(panel.nodes) > 1 and coupled:
        first, twin = coupled[0]
        twins[first] = f"{twin.model} (nodes alone)" if twin.options else twin.model
        entries[twins[first]] = {"model": twin.model, **twin.options}
    splits = by_run(panel, horizon, window, folds, seed) if by == "run" else by_time(panel, horizon, folds)
    common = {"horizon": horizon, "window": window, "metric": metric, "seed": seed}
    trials = [
        Trial(label, common | entry, number, fold)
        for label, entry in entries.items()
        for number, fold in enumerate(splits, 1)
    ]
    forecasts, failures = _run(panel, as_panels(related), trials, scheduler, progress)
    return Backtest(forecasts, panel, failures, twins)


def _run(
    panel: Panel, related: list[Panel], trials: list[Trial], scheduler: str | None, progress: bool
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The forecasts of the models that finished every fold, and why the others failed."""
    results: dict[Trial, pd.DataFrame | str] = {}
    with progress_bars(progress) as report:
        report("backtest", 0.0)
        for position, result in run_jobs(partial(run_trial, panel, related), trials, scheduler):
            results[trials[position]] = result.value if isinstance(result, Lost) else result
            report("backtest", len(results) / len(trials))
    failures = {
        trial.label: f"fold {trial.number}: {results[trial]}"
        for trial in reversed(trials)  # so that a model's first failure is the one kept
        if isinstance(results[trial], str)
    }
    tables = [results[trial] for trial in trials if trial.label not in failures]
    if not tables:
        raise NodecastError(
            f"No model could be backtested. In {failures[trials[0].label]} Fewer folds leave more to fit on."
        )
    for label, reason in failures.items():
        warn(f"Model {label!r} failed and is left out. In {reason}")
    return pd.concat(tables, ignore_index=True), failures


def _twin_of(name: str) -> Twin | None:
    return AUTO_TWIN if name == AUTO else spec_of(name).twin
