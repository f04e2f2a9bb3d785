from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from dateutil import tz

import nodecast as nc


def table(name, cells):
    return "\n".join([f"{name},a", *(f"{cell},{number % 3}" for number, cell in enumerate(cells))])


def labels(panel):
    return panel.axis.labels(panel.times).astype(str).tolist()


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("epiweek", "202552 202553 202601", "2025-12-27 2026-01-03 2026-01-10"),
        ("week", "202552 202553 202601", "2025-12-27 2026-01-03 2026-01-10"),
        ("week", "202551 202552 202601", "2025-12-15 2025-12-22 2025-12-29"),
        ("when", "2020-52 2020-53 2021-01", "2020-12-21 2020-12-28 2021-01-04"),
        ("year_week", "2024-04 2024-05", "2024-01-22 2024-01-29"),
        ("when", "2024-04 2024-05", "2024-04-01 2024-05-01"),
        ("time", "202311 202312 202401", "2023-11-01 2023-12-01 2024-01-01"),
        ("when", "2021M03 2021M04", "2021-03-01 2021-04-01"),
        ("when", "Q4-2021 Q1-2022", "2021-10-01 2022-01-01"),
        ("when", "2021-S2 2022-S1", "2021-07-01 2022-01-01"),
        ("season", "2018/19 2019/20 2020/21", "2018 2019 2020"),
        ("when", "23:30:00 24:00:00 1.01:30:00", "23.5 24.0 25.5"),
        ("when", "0s 600s 20min", "0 600 1200"),
        ("when", "day1 day2 day10", "1 2 10"),
        ("ds", "1682899200 1682985600", "2023-05-01 2023-05-02"),
        ("time", "1682899200000 1682985600000", "2023-05-01 2023-05-02"),
        ("when", "2024-01-01/2024-01-07 2024-01-08/2024-01-14", "2024-01-07 2024-01-14"),
    ],
)
def test_spellings(name, cells, expected, read):
    assert labels(read(table(name, cells.split()))) == expected.split()


def test_short_offsets(read):
    panel = read(table("time", ["2024-03-31 01:00:00+01", "2024-03-31 03:00:00+02", "2024-03-31 04:00:00+02"]))
    assert labels(panel) == [f"2024-03-31 0{hour}:00:00+02:00" for hour in (2, 3, 4)]


def test_elapsed_times_may_be_asked_for_in_any_unit(read):
    panel = read(table("time", [f"{600 * step}s" for step in range(12)]))
    assert nc.fit(panel, 2, model="last-value").forecast(panel, at=["2:10:00"]).times.tolist() == [[7800]]


class Own(tzinfo):
    def utcoffset(self, moment):
        return timedelta(hours=1)

    def dst(self, moment):
        return timedelta()


@pytest.mark.parametrize(
    "zone",
    [
        ZoneInfo("Europe/Oslo"),
        tz.gettz("Europe/Oslo"),
        tz.tzoffset(None, 3600),
        timezone(timedelta(hours=1), "here"),
        Own(),
    ],
)
def test_any_tzinfo(zone):
    times = [datetime(2024, 1, 5, hour, tzinfo=zone) for hour in range(4)]
    frame = pd.DataFrame({"time": pd.Series(times, dtype=object if isinstance(zone, Own) else None), "a": [1, 5, 2, 3]})
    for panel in (nc.Panel.from_frame(frame), nc.Panel.from_array(np.ones((4, 1)), times)):
        assert labels(panel) == [f"2024-01-05 0{hour}:00:00+01:00" for hour in range(4)]


def test_a_weekly_period_keeps_its_anchor():
    frame = pd.DataFrame({"a": [1, 5, 2]}, pd.period_range("2024-01-06", periods=3, freq="W-SAT"))
    assert labels(nc.Panel.from_frame(frame)) == ["2024-01-06", "2024-01-13", "2024-01-20"]


def test_an_unnamed_index_of_years(read):
    frame = pd.DataFrame({"a": [1, 5, 2]}, range(1990, 1993))
    assert labels(nc.Panel.from_frame(frame)) == labels(read(frame.to_csv())) == ["1990", "1991", "1992"]


@pytest.mark.parametrize("slip", ["3024-01-18", "2025-01-18", "1024-01-18"])
def test_a_date_far_from_the_others_is_refused_by_line(slip, read):
    days = pd.date_range("2024-01-01", periods=40).strftime("%Y-%m-%d")
    with pytest.raises(nc.NodecastError, match=f"Line 19: .*{slip}"):
        read(table("date", days).replace("2024-01-18", slip))


def test_weeks_without_a_year_are_not_sorted(read):
    with pytest.raises(nc.NodecastError, match="Line 15: the time starts again"):
        read(table("week", [*range(40, 53), *range(1, 9)]))
