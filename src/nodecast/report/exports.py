"""Forecasts in the layouts of other tools: Nixtla, the hubverse and xarray."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nodecast.data.windows import WHOLE
from nodecast.errors import NodecastError, listed
from nodecast.panel import Panel
from nodecast.pipeline.forecast import Forecast
from nodecast.readers.words import MAIN_VALUES, is_one_of
from nodecast.uncertainty.levels import LEVELS, interval_quantiles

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
    """`horizon` counts steps from the reference date, which by default is the first date forecast.

    The columns have the types that a hub checks Parquet for: dates, text, a 32-bit horizon and a double.
    """
    axis = forecast.axis
    if not axis.dated or axis.within_day or len(forecast.runs) > 1:
        raise NodecastError(
            "A hubverse table needs one run, with dates as time. Export this forecast in another layout."
        )
    variables = _hub_variables(forecast, target)
    dates = axis.labels(forecast.times)
    try:
        reference = dates.min() if reference_date is None else pd.to_datetime(str(reference_date), format="ISO8601")
    except ValueError:
        raise NodecastError(f"The reference date {reference_date!r} is not a date. Write it as 2025-01-11.") from None
    moment = (
        reference.tz_localize(None).tz_localize(axis.zone).tz_convert(None) if axis.zone else reference
    ).to_datetime64()
    horizons = axis.positions(forecast.times) - axis.positions(np.array([moment]))
    if np.abs(horizons - horizons.round()).max() > WHOLE:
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
    table = table.assign(level=np.resize([f"{chance:g}" for chance in chances], len(table)))
    table = table.assign(value=quantiles.transpose(1, 4, 3, 2, 0).ravel())
    table = table[table["variable"].isin(variables) & table["value"].notna()].reset_index(drop=True)

    def objects(cells: object) -> pd.Series:  # these become Parquet's plain strings and dates
        return pd.Series(cells, table.index, dtype=object)

    return pd.DataFrame(
        {
            "reference_date": objects(reference.date()),
            "target": objects(target or table["variable"]),
            "horizon": table["horizon"].astype(np.int32),
            "target_end_date": objects(table["time"].dt.date),
            "location": objects(table["node"]),
            "output_type": objects("quantile"),
            "output_type_id": objects(table["level"]),
            "value": table["value"].mask(table["variable"].isin(forecast.sums.counts), table["value"].round()),
        }
    )


def _hub_variables(forecast: Forecast, target: str | None) -> tuple[str, ...]:
    """A named target is one variable: the only one, the one of that name, or the one that a hub calls its value."""
    if not target or len(forecast.variables) == 1:
        return forecast.variables
    main = [name for name in forecast.variables if name == target]
    main = main or [name for name in forecast.variables if is_one_of(name, MAIN_VALUES)]
    if len(main) != 1:
        raise NodecastError(
            f"The hubverse target {target!r} may be any of {listed(forecast.variables)}. Forecast one of them with "
            "--target, or leave out the target's name to make each its own."
        )
    return (main[0],)


def to_xarray(forecast: Forecast, levels: Sequence[float]) -> xr.Dataset:
    """Where runs end at different times, the dimension is `lead`, and `time` is a coordinate over run and lead."""
    try:
        import xarray as xr
    except ImportError:
        raise NodecastError("This needs xarray. Install nodecast with its extra `xarray`.") from None
    shared = bool(np.all(forecast.times == forecast.times[0]))
    dimensions = ("run", "time" if shared else "lead", "node", "variable")
    attributes = {"model": forecast.model}
    times: Any = forecast.axis.labels(forecast.times[0]) if shared else (("run", "lead"), forecast.times)
    if forecast.axis.zone:  # netCDF has no zones, so the times are UTC
        attributes["timezone"] = forecast.axis.zone
        times = forecast.times[0] if shared else times
    coordinates = {
        "run": list(forecast.runs),
        "time": times,
        "node": list(forecast.nodes),
        "variable": list(forecast.variables),
    }
    arrays = {name: (dimensions, cells) for name, cells in forecast.columns(levels).items()}
    return xr.Dataset(arrays, coordinates, attributes)


def _series_ids(table: pd.DataFrame, panel: Panel) -> pd.Series:
    """The node in its own type, or as text with its run before it and its variable after it where there are several."""
    if panel.node_ids is not None and len(panel.runs) == len(panel.roles.targets) == 1:
        return panel.node_ids.loc[table["node"]].set_axis(table.index)
    ids = table["run"] + "/" + table["node"] if len(panel.runs) > 1 else table["node"]
    return ids + "/" + table["variable"] if len(panel.roles.targets) > 1 else ids
