"""Calendars, uneven times, blanks and windows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nodecast as nc
from nodecast.data.season import find_seasons
from nodecast.data.series import Series
from nodecast.data.windows import Origins


def next_times(times, steps=3):
    panel = nc.Panel.from_array(np.arange(len(times), dtype=float)[:, None], times)
    return list(nc.fit(panel, steps, model="last-value").forecast(panel).to_frame(())["time"])


@pytest.mark.parametrize("zone", [None, "America/Chicago"])
@pytest.mark.parametrize(
    "frequency", ["D", "W-SAT", "2W", "B", "MS", "ME", "QS", "QE", "YS", "YE", "BME", "SMS", "SME", "h", "15min"]
)
def test_forecast_dates_carry_on_the_calendar(frequency, zone):
    dates = pd.date_range("2023-10-20", periods=23, freq=frequency, tz=zone)
    assert next_times(dates[:20]) == list(dates[20:])
    assert next_times(dates[:20].delete([4, 9])) == list(dates[20:])


def test_a_day_in_the_middle_of_each_month():
    dates = pd.date_range("2023-01-01", periods=13, freq="MS") + pd.Timedelta(days=19)
    assert next_times(dates[:10]) == list(dates[10:])


def test_saturdays():
    assert [str(day.date()) for day in next_times(pd.date_range(end="2025-01-04", periods=20, freq="7D"), 2)] == [
        "2025-01-11",
        "2025-01-18",
    ]


def test_the_repeated_hour_is_kept_and_so_is_the_zone(tmp_path):
    hours = pd.date_range("2024-11-02 12:00", periods=26, freq="h", tz="America/Chicago")
    frame = pd.DataFrame({"time": hours[:24], "a": np.arange(24.0)})
    frame.to_csv(tmp_path / "hours.csv", index=False)
    for panel in (
        nc.Panel.from_frame(frame),
        nc.read(tmp_path / "hours.csv", timezone="America/Chicago"),
        nc.read(tmp_path / "hours.csv"),
    ):
        times = nc.fit(panel, 2, model="last-value").forecast(panel).to_frame(())["time"]
        assert panel.lengths[0] == 24 and [time.isoformat() for time in times] == [
            time.isoformat() for time in hours[24:]
        ]
    assert nc.Panel.from_frame(frame).axis.zone == "America/Chicago"


def test_numeric_times_have_no_float_noise():
    assert next_times(np.arange(10) * 0.1) == [1.0, 1.1, 1.2]


def test_at_gives_exactly_those_rows_or_names_the_early_time():
    panel = nc.Panel.from_array(np.arange(21.0)[:, None] * [1, 2])
    model = nc.fit(panel, 4, model="ridge")
    forecast = model.forecast(panel, at=[27, 21, 22.5])
    assert forecast.times.tolist() == [[27, 21, 22.5]]
    np.testing.assert_allclose(forecast.values[0, :, 1, 0], [54, 42, 45], rtol=0.02)
    with pytest.raises(nc.NodecastError, match=r"8\.5"):
        model.forecast(panel, at=[8.5, 21, 27])


def test_data_in_another_unit_of_time_is_refused():
    values = np.arange(30.0)[:, None]
    model = nc.fit(nc.Panel.from_array(values, np.arange(30) / 40), 2, model="last-value")
    with pytest.raises(nc.NodecastError, match="same unit"):
        model.forecast(nc.Panel.from_array(values, np.arange(30)))
    assert model.forecast(nc.Panel.from_array(values)).times.tolist() == [[0.75, 0.775]]


@given(st.integers(0, 999), st.booleans())
def test_the_past_is_an_interpolation_of_the_history_alone(seed, uneven):
    rng = np.random.default_rng(seed)
    times = np.cumsum(rng.uniform(0.2, 2.5, 12) if uneven else rng.integers(1, 3, 12)).astype(float)
    values = np.where(rng.random(12) < 0.3, np.nan, rng.standard_normal(12))
    series = Series.from_runs([(times, values[:, None, None])], 1, 0)
    row = rng.integers(series.lengths[0])
    known = ~np.isnan(series.values[0, : row + 1, 0, 0])
    past = Origins(series, np.array([0]), np.array([row])).past(np.arange(6)).ravel()
    at, seen = series.times[0, : row + 1][known], series.values[0, : row + 1, 0, 0][known]
    np.testing.assert_allclose(
        past, np.interp(series.times[0, row] - np.arange(6), at, seen) if known.any() else np.nan, atol=1e-7
    )


@pytest.mark.parametrize("season", [7, 24, 52])
def test_a_season_is_found_under_noise_and_trend(season):
    rng, t = np.random.default_rng(0), np.arange(6 * 52.0)[:, None]
    values = np.sin(2 * np.pi * t / season + rng.random(8)) + 0.5 * rng.standard_normal((len(t), 8)) + 0.01 * t
    assert abs(find_seasons(Series.from_runs([(t[:, 0], values[..., None])], 1, 0))[0] - season) <= season // 50


def test_noise_has_no_season():
    noise = np.random.default_rng(0).standard_normal((300, 8, 1))
    assert find_seasons(Series.from_runs([(np.arange(300.0), noise)], 1, 0)) == []


@pytest.mark.parametrize("calendar", ["MS", "ME", "SMS", "B"])
def test_a_calendar_counts_backwards_too(calendar):
    dates = pd.date_range("2020-01-01", periods=40, freq=calendar)
    panel = nc.Panel.from_array(np.zeros((40, 1)), dates)
    assert panel.axis.labels(panel.axis.after(panel.times[0, -1:], np.array([-30.0])))[0] == dates[9]


def test_a_time_that_is_a_number_is_spelt_to_a_thousandth_of_a_step():
    assert "0 to 6.3333," in nc.Panel.from_array(np.ones((20, 2)), np.arange(20) / 3).describe()
