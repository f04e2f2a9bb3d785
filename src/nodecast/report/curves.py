"""The numbers behind the page's charts.

A chart has a clock for each run, and curves for each series. `observed` starts at the clock's first row, and the
forecast's curves at the row after its first origin.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float, Int, Shaped

from nodecast.analysis.backtest import Backtest
from nodecast.data.timeaxis import TimeAxis, as_times
from nodecast.panel import Panel
from nodecast.pipeline.forecast import LEVELS, Forecast
from nodecast.pipeline.schema import Schema
from nodecast.report.moves import BySeries, by_series
from nodecast.report.wording import time_texts, time_unit

HISTORY_VALUES = 150_000  # shared by the series, within the next two limits
FEWEST_ROWS, MOST_ROWS = 60, 600
HORIZONS_OF_HISTORY = 3  # at the least
BACKTEST_VALUES = 1_000_000  # a page with many series holds only their latest folds
DRAWING_DIGITS = 2  # beyond those that are shown
MOST_DECIMALS = 300  # as far as a float's exponent goes
STEP_DECIMALS = 6
GAP = 1.5  # steps between two rows, from which a line breaks
BOUNDS = [f"{side}-{level}" for level in LEVELS for side in ("lo", "hi")]

Times = Shaped[np.ndarray, " time"]
Charts = dict[str, dict[Any, Any]]  # `clocks` by the run's name, and `curves` by the series' number


def history_rows(series: int, steps: int) -> int:
    return max(int(np.clip(HISTORY_VALUES // series, FEWEST_ROWS, MOST_ROWS)), HORIZONS_OF_HISTORY * steps)


def on_clock(schema: Schema, panel: Panel) -> Panel:
    """With times as the model counts them, which is how a forecast's are given."""
    panel = schema.on_own_clock(panel)
    return replace(panel, times=schema.local(panel.times, panel.axis.zone), axis=schema.axis)


def forecast_charts(series: pd.DataFrame, history: Panel, forecast: Forecast | None, truth: Panel | None) -> Charts:
    """`series` are some rows of the series table, whose index numbers them."""
    columns = _forecast_columns(forecast) if forecast else {}
    length = history_rows(len(series), forecast.values.shape[1] if forecast else 0)
    charts: Charts = {"clocks": {}, "curves": {}}
    for run, rows in series.groupby("run", sort=False):
        past = _with_gaps(history.axis, _times_of(history, run)[-length:])
        curves, ahead = {"observed": _values_at(history, run, rows, past)}, past[:0]
        if forecast:
            ahead, order = np.unique(forecast.times[forecast.runs.index(run)], return_index=True)
            curves |= {name: values[rows.index][:, order] for name, values in columns.items()}
        if truth is not None and run in truth.runs:
            curves["truth"] = _values_at(truth, run, rows, ahead)
        charts["clocks"][run] = _clock(history.axis, np.append(past, ahead), [len(past) - 1])
        charts["curves"] |= _records(curves, rows)
    return charts


def backtest_charts(series: pd.DataFrame, backtest: Backtest, model: str) -> Charts:
    """One model's forecasts from cutoffs that do not overlap, over what happened."""
    panel, own = backtest.panel, backtest.forecasts.query("model == @model")
    own = own.assign(time=as_times(own["time"])[0], cutoff=as_times(own["cutoff"])[0])
    tables = dict(list(own.groupby("run", sort=False)))
    most_rows = BACKTEST_VALUES // (len(series) * (len(BOUNDS) + 2))
    charts: Charts = {"clocks": {}, "curves": {}}
    for run, rows in series[series["run"].isin(tables)].groupby("run", sort=False):
        every, ends = _times_of(panel, run), tables[run].groupby("cutoff")["time"].max()
        cutoffs = _apart(ends, every, min(most_rows, MOST_ROWS))
        first, last = np.searchsorted(every, [cutoffs[0], ends.to_numpy().max()])
        lead_in = max(int(np.ceil((last - first) / len(cutoffs))), FEWEST_ROWS // 5)
        times = _with_gaps(panel.axis, every[max(first - lead_in, 0) : last + 1])
        origins = np.searchsorted(times, cutoffs).tolist()
        chosen = tables[run][tables[run]["cutoff"].isin(cutoffs)].set_index(["node", "variable", "time"])
        ahead = times[origins[0] + 1 :]
        keys = [rows["node"].repeat(len(ahead)), rows["variable"].repeat(len(ahead)), np.tile(ahead, len(rows))]
        cells = chosen[~chosen.index.duplicated()].reindex(pd.MultiIndex.from_arrays(keys))
        curves = {name: cells[name].to_numpy(float).reshape(len(rows), -1) for name in ("forecast", *BOUNDS)}
        charts["clocks"][run] = _clock(panel.axis, times, origins)
        charts["curves"] |= _records(curves | {"observed": _values_at(panel, run, rows, times)}, rows)
    return charts


def steps_of(axis: TimeAxis, times: Times) -> Float[np.ndarray, " time"]:
    """Where times lie along a chart. Dates go by the model's steps, which leave out closed times."""
    return axis.positions(times).round(STEP_DECIMALS) if axis.dated else times


def rounded(values: BySeries, digits: Int[np.ndarray, " series"]) -> list[list[float | None]]:
    """To a few more significant digits than are shown, as JSON will spell them."""
    sizes = np.log10(np.abs(values), out=np.zeros(values.shape), where=np.isfinite(values) & (values != 0))
    scale = 10.0 ** (digits[:, None] + DRAWING_DIGITS - 1 - np.floor(sizes)).clip(0, MOST_DECIMALS)
    cells = ((values * scale).round() / scale).astype(object)
    cells[~np.isfinite(values)] = None
    return cells.tolist()


def _forecast_columns(forecast: Forecast) -> dict[str, BySeries]:
    columns = forecast.columns()
    if forecast.baseline and forecast.difference:
        columns["baseline"] = forecast.baseline.values
        columns |= forecast.difference.columns(LEVELS, "difference", "difference-")
    return {name: by_series(cells) for name, cells in columns.items()}


def _times_of(panel: Panel, run: str) -> Times:
    times = panel.times[panel.runs.index(run)]
    return times[pd.notna(times)]


def _with_gaps(axis: TimeAxis, times: Times) -> Shaped[np.ndarray, " row"]:
    """With a time added where regular ones are skipped. It has no values, so a line breaks there."""
    skips = np.flatnonzero(np.diff(axis.positions(times)) > GAP)
    if not axis.regular or not len(skips):
        return times
    return np.insert(times, skips + 1, axis.after(times[skips], np.ones(len(skips))))


def _values_at(panel: Panel, run: str, series: pd.DataFrame, times: Times) -> Float[np.ndarray, "series time"]:
    """Blank where the panel lacks the node, the variable or the time."""
    rows = pd.Index(_times_of(panel, run)).get_indexer(times)
    nodes = pd.Index(panel.nodes).get_indexer(series["node"])[:, None]
    variables = pd.Index(panel.variables).get_indexer(series["variable"])[:, None]
    known = (rows >= 0) & (nodes >= 0) & (variables >= 0)
    return np.where(known, panel.values[panel.runs.index(run), rows, nodes, variables], np.nan)


def _apart(ends: pd.Series, times: Times, most_rows: int) -> Shaped[np.ndarray, " cutoff"]:
    """Going back from the latest, the cutoffs whose forecasts end before the next begins."""
    cutoffs, lasts = ends.index.to_numpy(), ends.to_numpy()
    rows, kept = np.searchsorted(times, cutoffs), [len(ends) - 1]
    for index in reversed(range(len(ends) - 1)):
        if lasts[index] <= cutoffs[kept[-1]] and rows[-1] - rows[index] < most_rows:
            kept.append(index)
    return cutoffs[kept[::-1]]


def _clock(axis: TimeAxis, times: Times, origins: list[int]) -> dict[str, Any]:
    steps, labels = steps_of(axis, times).tolist(), time_texts(axis.labels(times), axis)
    return {"dated": axis.dated, "unit": time_unit(axis), "steps": steps, "labels": labels, "origins": origins}


def _records(curves: dict[str, Any], series: pd.DataFrame) -> dict[int, dict[str, Any]]:
    lists = {name: rounded(values, series["digits"].to_numpy()) for name, values in curves.items()}
    return {place: {name: rows[index] for name, rows in lists.items()} for index, place in enumerate(series.index)}
