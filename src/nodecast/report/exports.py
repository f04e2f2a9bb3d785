"""Forecasts in the layouts of other tools: Nixtla, the hubverse and xarray."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nodecast.errors import NodecastError
from nodecast.panel import Panel
from nodecast.pipeline.forecast import LEVELS, Forecast, interval_quantiles

if TYPE_CHECKING:
    import xarray as xr

    from nodecast.analysis.backtest import Backtest

HUB_QUANTILES = (0.01, 0.025, *(round(0.05 * step, 2) for step in range(1, 20)), 0.975, 0.99)


def forecast_to_nixtla(forecast: Forecast, levels: Sequence[float]) -> pd.DataFrame:
    table = forecast.table(forecast.columns(levels, forecast.model, f"{forecast.model}-"))
    return pd.concat(
        [pd.DataFrame({"unique_id": _series_ids(table, forecast.history), "ds": table["time"]}), table.iloc[:, 4:]],
        axis=1,
    )


def backtest_to_nixtla(backtest: Backtest) -> pd.DataFrame:
    """Rows without a truth are left out: Nixtla's losses would count them."""
    rows = backtest.forecasts.dropna(subset="truth").rename(columns={"time": "ds", "truth": "y"})
    rows = rows.assign(unique_id=_series_ids(rows, backtest.panel)).set_index(["unique_id", "ds", "cutoff", "y"])
    bounds = [f"{side}-{level}" for level in LEVELS for side in ("lo", "hi")]
    parts = [
        part[["forecast", *bounds]].set_axis([model, *(f"{model}-{bound}" for bound in bounds)], axis=1)
        for model, part in rows.groupby("model", sort=False)
    ]
    return pd.concat(parts, axis=1).reset_index()


def to_hubverse(
    forecast: Forecast, reference_date: Any, target: str | None, levels: Sequence[float] | None
) -> pd.DataFrame:
    """`horizon` counts steps from the reference date, which by default is the first date forecast."""
    axis = forecast.axis
    if not axis.dated or axis.unit == "second" or len(forecast.runs) > 1:
        raise NodecastError(
            "A hubverse table needs one run, with dates as time. Export this forecast in another layout."
        )
    if target and len(forecast.variables) > 1:
        raise NodecastError("With several variables, each is its own hubverse target. Leave out the target's name.")
    dates = axis.labels(forecast.times)
    try:
        reference = dates.min() if reference_date is None else pd.to_datetime(str(reference_date), format="ISO8601")
    except ValueError:
        raise NodecastError(f"The reference date {reference_date!r} is not a date. Write it as 2025-01-11.") from None
    moment = (
        reference.tz_localize(None).tz_localize(axis.zone).tz_convert(None) if axis.zone else reference
    ).to_datetime64()
    horizons = axis.positions(forecast.times) - axis.positions(np.array([moment]))
    if np.abs(horizons - horizons.round()).max() > 1e-6:
        raise NodecastError(
            f"The reference date {reference:%Y-%m-%d} is not a whole number of steps from {dates[0]:%Y-%m-%d}. Choose "
            "one that is."
        )
    chances = (
        HUB_QUANTILES
        if levels is None
        else sorted({0.5, *(chance for level in levels for chance in interval_quantiles(level))})
    )
    steps = np.broadcast_to(horizons.round().astype(int)[..., None, None], forecast.values.shape)
    quantiles = forecast.quantiles(chances)
    table = forecast.table({"horizon": steps})
    table = table.loc[table.index.repeat(len(chances))].reset_index(drop=True)
    values = pd.Series(quantiles.transpose(1, 4, 3, 2, 0).ravel())
    seen = forecast.history.values[..., [forecast.history.variables.index(name) for name in forecast.variables]]
    if not np.any(seen % 1 > 0) and not np.any(seen < 0):  # counts, declared or not
        values = values.round().astype("Int64")
    return pd.DataFrame(
        {
            "reference_date": f"{reference:%Y-%m-%d}",
            "target": target or table["variable"],
            "horizon": table["horizon"],
            "target_end_date": table["time"].dt.strftime("%Y-%m-%d"),
            "location": table["node"],
            "output_type": "quantile",
            "output_type_id": np.resize(chances, len(table)),
            "value": values,
        }
    )


def to_xarray(forecast: Forecast, levels: Sequence[float]) -> xr.Dataset:
    """Where runs end at different times, the dimension is `lead`, and `time` is a coordinate over run and lead."""
    try:
        import xarray as xr
    except ImportError:
        raise NodecastError("This needs xarray. Install nodecast with its extra `xarray`.") from None
    shared = bool(np.all(forecast.times == forecast.times[0]))
    dimensions = ("run", "time" if shared else "lead", "node", "variable")
    times = forecast.axis.labels(forecast.times[0]) if shared else (("run", "lead"), forecast.times)
    coordinates = {
        "run": list(forecast.runs),
        "time": times,
        "node": list(forecast.nodes),
        "variable": list(forecast.variables),
    }
    arrays = {name: (dimensions, cells) for name, cells in forecast.columns(levels).items()}
    return xr.Dataset(arrays, coordinates, {"model": forecast.model})


def _series_ids(table: pd.DataFrame, panel: Panel) -> pd.Series:
    """The node, with its run before it and its variable after it where there are several."""
    ids = table["run"] + "/" + table["node"] if len(panel.runs) > 1 else table["node"]
    return ids + "/" + table["variable"] if len(panel.roles.targets) > 1 else ids
