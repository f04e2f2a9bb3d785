"""Backtests: fit on a part of the data, and score forecasts of the rest."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nodecast.analysis.cluster import Lost
from nodecast.analysis.comparison import blocks_of_cutoffs, compare, lead_in_words
from nodecast.analysis.cutoffs import choose_cutoffs
from nodecast.analysis.folds import Fold, by_run, by_time
from nodecast.analysis.jobs import run_jobs
from nodecast.analysis.saved import as_the_model_reads, for_scoring, last_learnt, saved_label, seen_runs
from nodecast.analysis.scores import coverage_in_words, poor_coverage, score_table, verdict
from nodecast.analysis.trial import Trial, run_trial
from nodecast.data.roles import Names, as_names
from nodecast.errors import NodecastError, require_count, require_known, warn
from nodecast.forecasters.registry import AUTO, spec_of
from nodecast.forecasters.spec import Twin
from nodecast.panel import Panel, require_panel
from nodecast.pipeline.choice import AUTO_TWIN
from nodecast.pipeline.fitting import check_settings
from nodecast.pipeline.graph import checked_graph, reads_graph
from nodecast.pipeline.model import Model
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
    metric: str  # that ranks the models
    blocks: dict[int, int] | None  # of each fold, in which errors are pooled to be compared; None for a block a run
    totals: tuple[str, ...] = ()  # nodes that are sums of others, and so are left out of pooled scores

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
        return score_table(self.forecasts if "node" in keys else self._parts, list(dict.fromkeys([*always, *keys])))

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """A row for each model, the best first: its `error`, their `ratio`, and whether the gap is `beyond_chance`."""
        rows = self._parts
        return compare(rows, self.metric, rows["run"] if self.blocks is None else rows["fold"].map(self.blocks))

    @property
    def poor_coverage(self) -> pd.DataFrame:
        """Each `model` and `level` whose intervals held too few of the truths, with their `coverage`."""
        return poor_coverage(self._parts)

    @property
    def dates(self) -> tuple[str, str, str]:
        """The first cutoff, the last, and the last time that was scored."""
        rows = self.forecasts[self.forecasts["truth"].notna()]
        times = pd.Index([rows["cutoff"].min(), rows["cutoff"].max(), rows["time"].max()])
        first, last, end = times.astype(str) if self.panel.axis.dated else map(self.panel.axis.text, times.to_numpy())
        return first, last, end

    @property
    def conclusion(self) -> str:
        """What was scored, which model is best, whether that is beyond chance, and any poor coverage."""
        (first, last, end), rows = self.dates, self.forecasts
        if self.blocks is None:
            scope = f"Forecasts of {rows['run'].nunique()} held-out runs were scored."
        elif first == last:
            scope = f"Forecasts from the cutoff {first} were scored up to {end}."
        else:
            scope = f"Forecasts from {rows['fold'].nunique()} cutoffs, {first} to {last}, were scored up to {end}."
        return " ".join([scope, lead_in_words(self.comparison, self.metric), *coverage_in_words(self.poor_coverage)])

    @property
    def verdict(self) -> str:
        """Whether using other nodes helped."""
        return verdict(self._parts, self.twins)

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
        table = self.scores.to_string(index=False, float_format="{:.4g}".format)
        return f"{table}\n{self.conclusion} {self.verdict}".strip()

    @cached_property
    def _parts(self) -> pd.DataFrame:
        return self.forecasts[~self.forecasts["node"].isin(self.totals)] if self.totals else self.forecasts


def backtest(
    panel: Panel,
    horizon: int | None = None,
    models: Names | Model | Sequence[str | Model] = "auto",
    *,
    related: Related = None,
    graph: Any = None,
    folds: int | None = None,
    refit: bool = False,
    by: str | None = None,
    window: int | None = None,
    metric: str = "mae",
    seed: int = 0,
    alone: bool = True,
    scheduler: str | None = None,
    progress: bool = True,
) -> Backtest:
    """Score `models`, beside `last-value` and `ridge`, on data that they were not fitted on.

    `by="time"` forecasts from 12 cutoffs in the last third of the data, or from so many `folds` a horizon apart. A
    model is fitted at the first and updated at the others, unless it is to `refit`. `by="run"` holds out whole runs,
    which is the default from four runs on. A Model among the `models` is scored as it is, on what is new to it.

    With `alone`, the first model that uses other nodes is also set against its like that does not. The models that can
    learn from a `graph` or from `related` histories do, without the rows that are dated after the cutoff of the fit.
    """
    panel, (names, saved) = require_panel(panel), _names_and_saved(models)
    if horizon is None and saved is None:
        raise NodecastError("Say how far to forecast, with a horizon.")
    if saved is not None:
        panel, window = as_the_model_reads(panel, saved), window or saved.window
        horizon = saved.horizon if horizon is None else horizon
    assert horizon is not None
    for name in names:
        check_settings(horizon, window, name, metric, seed, {})
    require_count("folds", 1 if folds is None else folds)
    schema, edges = Schema.of(panel), checked_graph(graph, panel, names)
    related_series(related, schema, names)  # refuses what every fold would
    splits, blocks = _folds(panel, horizon, window, folds, by, seed, saved)
    common = {"horizon": horizon, "window": window, "metric": metric, "seed": seed}
    entries: dict[str, dict[str, Any] | Model] = {}
    if saved is not None:
        entries[saved_label(saved)] = for_scoring(saved, panel, horizon)
    entries |= {name: common | {"model": name, "graph": edges if reads_graph(name) else None} for name in names}
    twins = {}
    coupled = [(name, twin) for name in names if (twin := _twin_of(name))]
    if alone and len(panel.nodes) > 1 and coupled:
        first, twin = coupled[0]
        twins[first] = f"{twin.model} (nodes alone)" if twin.options else twin.model
        entries[twins[first]] = common | {"model": twin.model, **twin.options}
    numbered = dict(enumerate(splits, 1))
    chains = [{number: fold} for number, fold in numbered.items()] if refit or blocks is None else [numbered]
    trials = [Trial(label, entry, chain) for label, entry in entries.items() for chain in chains]
    forecasts, failures = _run(panel, as_panels(related), trials, scheduler, progress)
    return Backtest(forecasts, panel, failures, twins, metric, blocks, schema.total_names)


def _folds(
    panel: Panel, horizon: int, window: int | None, count: int | None, by: str | None, seed: int, saved: Model | None
) -> tuple[list[Fold], dict[int, int] | None]:
    """Also the block of each fold, if they are by time."""
    by = by or ("run" if len(panel.runs) >= ENOUGH_RUNS else "time")
    require_known("way to split", by, ("time", "run"))
    if by == "run":
        seen = seen_runs(saved, panel) if saved else np.zeros(len(panel.runs), bool)
        return by_run(panel, horizon, window, count, seed, seen), None
    cutoffs = choose_cutoffs(panel, horizon, count, last_learnt(saved, panel) if saved else None)
    return by_time(panel, cutoffs), dict(enumerate(blocks_of_cutoffs(cutoffs, horizon).tolist(), 1))


def _names_and_saved(models: Names | Model | Sequence[str | Model]) -> tuple[list[str], Model | None]:
    given: list[Any] = list(models) if isinstance(models, Iterable) and not isinstance(models, str) else [models]
    saved = [model for model in given if isinstance(model, Model)]
    if len(saved) > 1:
        raise NodecastError("A backtest scores one fitted model at a time, beside any that are given by name.")
    names = as_names([name for name in given if name not in (None, *saved)])
    return list(dict.fromkeys([*names, *BASELINES])), saved[0] if saved else None


def _run(
    panel: Panel, related: list[Panel], trials: list[Trial], scheduler: str | None, progress: bool
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The forecasts of the models that finished every fold, and why the others failed."""
    results: dict[Trial, pd.DataFrame | str] = {}
    with progress_bars(progress) as report:
        report("backtest", 0.0)
        for position, result in run_jobs(partial(run_trial, panel, related), trials, scheduler):
            trial = trials[position]
            results[trial] = f"fold {min(trial.folds)}: {result.value}" if isinstance(result, Lost) else result
            report("backtest", len(results) / len(trials))
    # In reverse, so that a model's first failure is the one kept.
    failures = {trial.label: results[trial] for trial in reversed(trials) if isinstance(results[trial], str)}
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
