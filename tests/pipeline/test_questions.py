"""Each answer is what closed forms, or a plain count over the paths, give."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import nodecast as nc

pytestmark = pytest.mark.filterwarnings("ignore:Only about")


def forecast_of(panel, horizon=4, model="ridge", **request):
    return nc.fit(panel, horizon, model=model, progress=False).forecast(panel, **request)


def paths_of(forecast):
    return np.concatenate(list(forecast.batches()))


@pytest.fixture(scope="module")
def forecast(counts):
    return forecast_of(counts, 8)


def test_a_random_walk_has_its_closed_forms():
    walks = np.random.default_rng(0).normal(size=(2000, 3)).cumsum(0)
    forecast, now = forecast_of(nc.Panel.from_array(walks), model="last-value"), walks[-1, 0]
    chances = forecast.chance({"0": now + 1})
    np.testing.assert_allclose(chances["probability"], norm.sf(1 / np.sqrt([1, 2, 3, 4])), atol=0.04)
    ever = np.mean(np.random.default_rng(1).normal(size=(20_000, 4)).cumsum(1).max(1) > 1)
    assert chances["by_then"].iloc[-1] == pytest.approx(ever, abs=0.04)
    bands = forecast.change([-1, 2]).iloc[3, 2:].astype(float)
    np.testing.assert_allclose(bands, np.diff(norm.cdf([-np.inf, -0.5, 1, np.inf])), atol=0.04)
    total = forecast.total().iloc[0]
    assert total["total"] == pytest.approx(4 * now)
    assert total["total-hi-80"] - total["total-lo-80"] == pytest.approx(2 * norm.ppf(0.9) * np.sqrt(30), rel=0.12)


def test_what_was_seen_counts(forecast, weekly):
    start, end = weekly["date"].iloc[-12], pd.Timestamp(forecast.times[0, 6])
    ahead = paths_of(forecast)[:, 0, :7, 1, 0]
    whole = np.hstack([np.tile(weekly["Pest"].iloc[-12:], (len(ahead), 1)), ahead])
    peak, total = forecast.peak(start, end).iloc[1], forecast.total(start, end).iloc[1]
    assert peak["peak-hi-95"] == np.quantile(whole.max(1), 0.975, method="nearest")
    assert peak["past"] == np.mean(whole.argmax(1) < 12) and 0 < peak["past"] < 1
    assert peak["time"] == start + pd.Timedelta(weeks=np.median(whole.argmax(1)))
    times = forecast.peak_times(start, end).query("node == 'Pest'")
    assert times["time"].tolist() == pd.date_range(start, end, freq="7D").tolist()
    np.testing.assert_allclose(times["probability"], np.bincount(whole.argmax(1), minlength=19) / len(whole))
    assert total["so_far"] == weekly["Pest"].iloc[-12:].sum()
    assert total["total-lo-80"] == np.quantile(whole.sum(1), 0.1, method="nearest")


def test_the_peak_is_by_default_that_of_the_present_wave():
    weeks = np.arange(170)
    waves = np.where(weeks < 140, 300, 100) * np.exp(2 * np.cos(2 * np.pi * weeks / 52))
    dates = pd.date_range("2021-01-02", periods=170, freq="7D")
    peak = forecast_of(nc.Panel.from_array(waves[:, None], dates), model="last-value").peak().iloc[0]
    assert (peak["peak"], peak["time"]) == (waves[156], dates[156])


def test_a_running_total_counts_by_its_increments(weekly):
    running = weekly.set_index("date").cumsum()
    forecast = forecast_of(nc.Panel.from_frame(running, kinds="cumulative"))
    total = forecast.total(running.index[-3])
    np.testing.assert_allclose(total["total"], forecast.values[0, -1, :, 0] - running.iloc[-4])
    peaks = forecast.peak(running.index[-13], running.index[-1])
    np.testing.assert_array_equal(peaks["peak"], weekly.iloc[-13:, 1:].max())


@pytest.mark.filterwarnings("ignore:.*wholly blank")
def test_runs_variables_blanks_and_times_in_any_order():
    rng = np.random.default_rng(3)
    runs = [10 + rng.random((length, 3, 2)) for length in (30, 26)]
    runs[0][-2, 0], runs[0][:, 2], runs[1][:, 2] = np.nan, np.nan, np.nan
    panel = nc.Panel.from_array(runs, nodes="abc", variables="vu")
    forecast = forecast_of(panel, 2, "last-value")
    with pytest.warns(nc.NodecastWarning, match="blanks for 'a'"):
        totals = forecast.total(24).set_index(["run", "variable", "node"])
    assert totals.loc[("1", "u", "b"), "so_far"] == pytest.approx(runs[1][24:, 1, 1].sum())
    assert totals.loc[("0", "v", "a"), "so_far"] == pytest.approx(6 * 10.5, abs=2)
    assert (
        forecast.peak_times(20)
        .query("node != 'c'")
        .groupby(["run", "variable", "node"])["probability"]
        .sum()
        .round(9)
        .eq(1)
        .all()
    )
    for table in (forecast.peak(), forecast.chance(10.5), forecast.change([0])):
        answers = table.iloc[:, -1]
        assert answers.isna().equals(table["node"] == "c")
    assert len(forecast.chance({("a", "u"): 10.5})) == 4 and len(forecast.chance({"u": 10.5})) == 12

    skipping = forecast_of(panel, 2, "last-value", at=[33, 30])
    chances = skipping.chance(below={("b", "v"): 10.5}).query("run == '0'")
    assert chances["by_then"].iloc[0] > chances["by_then"].iloc[1] == chances["probability"].iloc[1]
    with pytest.raises(nc.NodecastError, match="skips some steps"):
        skipping.total()


def test_a_change_that_reaches_an_edge_is_in_the_outer_band(forecast, weekly):
    changes, now = paths_of(forecast)[:, 0, 0, 2, 0] - weekly["Vas"].iloc[-1], weekly["Vas"].iloc[-1]
    for edges, percent in (([-2, 2], False), ([-200 / now, 200 / now], True)):
        bands = forecast.change({"Vas": edges}, percent, ["down", "flat", "up"]).iloc[0]
        assert [bands["down"], bands["up"]] == [np.mean(changes <= -2), np.mean(changes >= 2)]
    assert np.any(changes == 2)


@pytest.mark.parametrize(
    "ask, message",
    [
        (lambda f: f.chance(), "Give a threshold"),
        (lambda f: f.chance("high"), "Give a number"),
        (lambda f: f.chance({"Pesth": 3}), "Did you mean 'Pest'"),
        (lambda f: f.chance(1, 2), "Make `below` the lower"),
        (lambda f: f.change(5), "Give a list of numbers"),
        (lambda f: f.change([2, 1]), "must rise"),
        (lambda f: f.change([1], names=["one"]), "make 2 bands"),
        (lambda f: f.peak(end="2030-01-01"), "Forecast further"),
        (lambda f: f.peak("2024-05-01", "2024-04-01"), "No time"),
        (lambda f: f.total("2020-01-01"), "starts before the data"),
        (lambda f: f.total(12), "times are dates"),
    ],
)
def test_a_question_that_has_no_answer(forecast, ask, message):
    with pytest.raises(nc.NodecastError, match=message):
        ask(forecast)


def test_the_command_gives_the_librarys_answers(invoke, weekly, counts, tmp_path):
    weekly.to_csv(tmp_path / "cases.csv", index=False)
    forecast = forecast_of(counts, 2).with_groups({"West": ["Győr", "Vas"]})
    words = ["forecast", "cases.csv", "--horizon", 2, "--model", "ridge", "--group", "West=Győr,Vas"]
    for flags, expected in (
        (["--above", "West=90", "--above", 50], forecast.chance(dict.fromkeys(counts.nodes, 50) | {"West": 90})),
        (["--peak"], forecast.peak()),
        (["--total", "--start", "2024-06-01"], forecast.total("2024-06-01")),
        (["--change", "-10%,10%"], forecast.change([-10, 10], percent=True)),
    ):
        table = pd.read_csv(io.StringIO(invoke(*words, *flags).stdout))
        assert list(table) == list(expected)
        np.testing.assert_allclose(table.select_dtypes("number"), expected.select_dtypes("number"))
    for flags in (["--peak", "--total"], ["--start", "2024-06-01"], ["--change", "5,10%"], ["--group", "East=Bihar"]):
        result = invoke(*words, *flags)
        assert result.returncode == 1 and result.stderr.startswith("Error"), result
