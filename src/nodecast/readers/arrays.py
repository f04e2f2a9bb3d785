"""Arrays that carry their own labels."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from nodecast.errors import NodecastError, listed, require_known
from nodecast.readers.labelled import Labelled

if TYPE_CHECKING:
    import xarray as xr


def read_xarray(data: xr.DataArray | xr.Dataset, names: dict[str, str]) -> Labelled:
    """`names` are the dimensions of the runs, times, nodes and variables, in that order."""
    array, time = _one_array(data, names["variable"]), names["time"]
    own_times = time in array.coords and array[time].ndim == 2 and names["run"] in array[time].dims
    if own_times:  # each run has its own, along another dimension
        names = names | {"time": next(str(name) for name in array[time].dims if name != names["run"])}
    require_known("dimension", names["time"], [str(name) for name in array.dims])
    if unknown := [name for name in array.dims if name not in names.values()]:
        raise NodecastError(f"Say what the dimension {listed(unknown)} is, with node=, run= or variable=.")
    array = array.sortby(time) if time in array.indexes else array
    labels = {role: array.indexes.get(name) for role, name in names.items()}
    full = array.expand_dims([name for name in names.values() if name not in array.dims]).transpose(*names.values())
    rows = list(full[time].to_numpy()) if own_times else [labels["time"]]
    if (zone := data.attrs.get("timezone")) and np.asarray(rows[0]).dtype.kind == "M":
        rows = [pd.to_datetime(row, utc=True).tz_convert(zone) for row in rows]
    times = rows if own_times else rows[0]
    return Labelled(full.to_numpy(), times, labels["node"], labels["variable"], labels["run"], timed=times is not None)


def _one_array(data: xr.DataArray | xr.Dataset, variable: str) -> xr.DataArray:
    """A dataset's arrays are its variables, unless it has a dimension for them, as a forecast with its bounds does."""
    import xarray as xr

    if isinstance(data, xr.DataArray):
        return data
    if variable not in data.dims:
        return data.to_dataarray(variable)
    if len(data.data_vars) > 1 and "forecast" not in data.data_vars:
        raise NodecastError(f"The dataset has the arrays {listed(data.data_vars)}, each with variables. Pass one.")
    return data["forecast" if "forecast" in data.data_vars else next(iter(data.data_vars))]
