import numpy as np
import pandas as pd
import pytest

import nodecast as nc

# Each with its step, when it is open, and its day and week in steps.
CALENDARS = {
    "office hours": ("h", lambda at: (at.day_of_week < 5) & (at.hour >= 9) & (at.hour < 17), (8, 40)),
    "a lunch break": ("30min", lambda at: at.hour.isin([8, 9, 10, 11, 14, 15]), (12, 84)),
    "short Saturdays": (
        "h",
        lambda at: (at.day_of_week < 6) & (at.hour >= 9) & (at.hour < np.where(at.day_of_week < 5, 17, 12)),
        (43,),
    ),
    "no Saturdays": ("D", lambda at: at.day_of_week != 5, (6,)),
    "three days a week": ("D", lambda at: at.day_of_week.isin([0, 2, 4]), (3,)),
}


@pytest.mark.parametrize("zone", [None, "Europe/Oslo"])
@pytest.mark.parametrize("calendar", CALENDARS)
def test_forecasts_fall_on_open_times(calendar, zone, tmp_path):
    step, is_open, periods = CALENDARS[calendar]
    times = pd.date_range("2024-02-26", "2024-04-20", freq=step, tz=zone)
    times = times[is_open(times)]
    past, ahead = times[times.month < 4].delete(7), times[times.month == 4]
    panel = nc.Panel.from_array(np.ones((len(past), 1)), past)
    assert panel.axis.regular and panel.axis.periods[:-1] == periods
    assert panel.axis.periods[-1] == pytest.approx(periods[-1] * 365.2425 / 7)
    nc.fit(panel, 1, model="last-value").save(tmp_path / "model")
    forecast = nc.load(tmp_path / "model").forecast(panel, len(ahead))
    assert list(forecast.axis.labels(forecast.times)) == list(ahead)


@pytest.mark.parametrize("step", ["h", "5h", "D"])
def test_rows_missed_by_chance_close_nothing(step):
    times = pd.date_range("2024-01-01", periods=340, freq=step)
    for seed in range(20):
        kept = times[np.random.default_rng(seed).random(len(times)) > 0.15]
        assert nc.Panel.from_array(np.ones((len(kept), 1)), kept).axis.opening == ()
