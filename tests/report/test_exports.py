"""Exports have the types that their tools check."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import xarray as xr

import nodecast as nc
from nodecast.report.tables import write_table

pytestmark = pytest.mark.filterwarnings("ignore:Only about")
WEEKS = pd.date_range("2024-01-06", periods=20, freq="7D")


def forecast_of(panel):
    return nc.fit(panel, 2, model="last-value").forecast(panel)


def long_table(ids):
    rows = pd.MultiIndex.from_product([ids, WEEKS], names=["unique_id", "ds"]).to_frame(index=False)
    return rows.assign(y=np.random.default_rng(0).poisson(30, len(rows)))


def test_a_hub_gets_its_codes_and_its_types(tmp_path):
    table = long_table(["01", "US"]).set_axis(["location", "date", "value"], axis=1)
    table.assign(weekly_rate=table["value"] / 7, location_name=table["location"] + "land").to_csv(
        tmp_path / "in.csv", index=False
    )
    write_table(
        forecast_of(nc.read(tmp_path / "in.csv")).to_hubverse(target="wk inc flu hosp"), tmp_path / "out.parquet"
    )
    written = pq.read_table(tmp_path / "out.parquet")
    assert (
        " ".join(map(str, written.schema.types)) == "date32[day] string int32 date32[day] string string string double"
    )
    rows = written.to_pandas()
    assert len(rows) == 2 * 2 * 23 and set(rows["location"]) == {"01", "US"} and not (rows["value"] % 1).any()


@pytest.mark.parametrize("ids", [pd.Index([10, 9], "int32"), pd.Index(["07", "7"]), pd.CategoricalIndex(["b", "a"])])
def test_nixtla_ids_keep_their_type(ids):
    table = long_table(ids)
    panel = nc.Panel.from_frame(table[table["ds"] < WEEKS[-2]])
    for rows in (
        forecast_of(panel).to_nixtla(),
        nc.backtest(panel, 2, "last-value", folds=1, progress=False).to_nixtla(),
    ):
        assert rows["unique_id"].dtype == table["unique_id"].dtype
        assert len(rows.merge(table, on=["unique_id", "ds"])) == len(rows) == 4


@pytest.mark.parametrize("lengths", [(20,), (20, 20), (20, 17)])
@pytest.mark.parametrize(
    "times", [WEEKS, WEEKS.tz_localize("Europe/Oslo"), np.arange(20)], ids=["dates", "zone", "steps"]
)
def test_xarray_is_saved_and_read_back(times, lengths, tmp_path):
    runs = [np.random.default_rng(length).random((length, 2, 2)) for length in lengths]
    forecast = forecast_of(
        nc.Panel.from_array(runs, [times[:length] for length in lengths], ["Győr", "01"], variables="uv")
    )
    forecast.to_xarray().to_netcdf(tmp_path / "forecast.nc")
    panel = nc.Panel.from_xarray(xr.load_dataset(tmp_path / "forecast.nc"))
    assert (panel.nodes, panel.variables, panel.axis.zone) == (forecast.nodes, forecast.variables, forecast.axis.zone)
    np.testing.assert_array_equal(panel.values, forecast.values)
    np.testing.assert_array_equal(panel.times, forecast.times)
