"""Data as it arrives: with one node behind, one new, one wild, or in other units."""

import numpy as np
import pandas as pd
import pytest

import nodecast as nc

pytestmark = pytest.mark.filterwarnings("ignore:Only about:nodecast.NodecastWarning")
panel = nc.Panel.from_array


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def bounds(model, values, level=95):
    return np.stack(model.forecast(panel(values)).interval(level))[:, 0, ..., 0]


def silenced(values, steps, nodes=0):
    values = values.copy()
    values[-steps:, nodes] = np.nan
    return values


@pytest.mark.parametrize("nodes", [0, slice(None)], ids=["one node", "every node"])
def test_growth_goes_on_through_a_silence(nodes):
    truth = np.array([3e6, 5e7, 8e5]) * np.array([1.02, 1.015, 1.025]) ** np.arange(44)[:, None]
    history = panel(silenced(truth[:40], 3, nodes))
    np.testing.assert_allclose(nc.fit(history, 4, model="ridge").forecast(history).values[0, ..., 0], truth[40:], 0.01)


@pytest.mark.parametrize("silence", [2, 12, 30])
def test_a_silent_walks_interval_widens_with_the_root_of_the_silence(silence, rng):
    walks = 100 + rng.standard_normal((600, 12)).cumsum(0)
    low, high = bounds(nc.fit(panel(walks), 4, model="last-value"), silenced(walks, silence))[..., 0]
    np.testing.assert_allclose(high - low, 2 * 1.96 * np.sqrt(silence + np.arange(1, 5)), rtol=0.25)


def test_silent_noise_is_no_less_known_than_reported_noise(rng):
    noise = 50 + rng.standard_normal((300, 12))
    low, high = bounds(nc.fit(panel(noise), 4, model="ridge"), silenced(noise, 30, slice(8)))[..., :8]
    np.testing.assert_allclose((high - low).mean(1), 2 * 1.96, rtol=0.2)


def test_the_nodes_that_reported_speak_for_a_silent_one(rng):
    values = 100 + rng.standard_normal((400, 1)).cumsum(0) * [1, 2, -1, 1] + 0.2 * rng.standard_normal((400, 4))
    model, ends = nc.fit(panel(values[:250]), 2, model="last-value"), range(260, 400, 10)
    low, high = np.stack([bounds(model, silenced(values[:end], 20))[:, 0, 0] for end in ends], 1)
    assert np.abs((low + high) / 2 - values[np.array(ends) - 1, 0]).mean() < 0.6 and np.mean(high - low) < 6


@pytest.mark.parametrize("before", [np.nan, 0], ids=["blank", "zero"])
def test_a_node_that_starts_late_in_large_units_leaves_the_others_alone(before, rng):
    values = (20 + rng.standard_normal((120, 5))) * [1e4, 1, 1, 1, 1]
    values[:97, 0] = before
    model = nc.fit(panel(values), 4, model="ridge-across")
    low, high = bounds(model, values)[..., 1:]
    assert np.all((low > 15) & (low < 19.5) & (high > 20.5) & (high < 25)) and model.scores["error"][0] < 2


def test_a_node_with_one_value_has_an_interval(rng):
    values = 20 + rng.standard_normal((60, 3))
    values[:-1, 0] = np.nan
    with pytest.warns(nc.NodecastWarning, match="Node '0' had too little past"):
        low, high = bounds(nc.fit(panel(values), 2, model="ridge"), values)[..., 0]
    assert np.all((low < 17) & (high > 23) & (high < 60))


@pytest.mark.filterwarnings("ignore:Node '0' is wholly blank")
@pytest.mark.parametrize("at_fit", [np.nan, 0], ids=["blank", "zero"])
def test_a_node_that_wakes_after_the_fit_is_carried_on_and_moves_no_other(at_fit, rng):
    values = 20 + rng.standard_normal((130, 4))
    values[:, 0] = at_fit
    model, woken = nc.fit(panel(values[:120]), 3, model="ridge-across"), values.copy()
    woken[120:, 0] = 5000 + 100 * rng.standard_normal(10)
    with pytest.warns(nc.NodecastWarning, match="Node '0'"):
        low, high = found = bounds(model, woken)
    assert np.all((low[:, 0] > 3500) & (low[:, 0] < woken[-1, 0]) & (high[:, 0] > woken[-1, 0]) & (high[:, 0] < 6500))
    np.testing.assert_allclose(found[..., 1:], bounds(model, values)[..., 1:])


@pytest.mark.parametrize("row", [30, 117], ids=["training", "held out"])
def test_a_wild_value_is_fitted_as_a_blank(row, rng):
    wild = 20 + rng.standard_normal((120, 4))
    blank = wild.copy()
    wild[row, 0], blank[row, 0] = 1e6, np.nan
    with pytest.warns(nc.NodecastWarning, match=f"first 1e.06 for node '0' at time {row}"):
        found = bounds(nc.fit(panel(wild), 4, model="ridge"), wild)
    np.testing.assert_array_equal(found, bounds(nc.fit(panel(blank), 4, model="ridge"), blank))


def test_a_jump_in_the_latest_value_may_be_real_or_not(rng):
    values = 20 + rng.standard_normal((120, 4))
    values[-1, 0] = 200
    with pytest.warns(nc.NodecastWarning, match="first 200 for node '0' at time 119"):
        forecast = nc.fit(panel(values), 2, model="ridge").forecast(panel(values))
    low, high, highest = forecast.quantiles([0.1, 0.9, 0.975])[:, 0, :, 0, 0]
    assert np.all((low > 17) & (high < 23) & (highest > 200))


def test_regular_spikes_and_real_surges_are_not_wild(rng):
    values = 10 + rng.standard_normal((140, 2))
    values[6::7, 0] += 1000
    values[60:64, 1] += [100, 900, 500, 80]
    assert not nc.fit(panel(values), 7, model="seasonal", season=7).forecast(panel(values)).notes


def test_a_saved_model_refuses_another_step_unit_or_variable(rng):
    values = 100 + 10 * rng.standard_normal((120, 3))
    months, quarters, weeks = (pd.date_range("2020-01-01", periods=120, freq=step) for step in ("MS", "QS", "W"))
    model = nc.fit(panel(values, months, variables=["cases"]), 4, model="ridge")
    for other, message in [
        (panel(values, weeks), "same step"),
        (panel(values, quarters), "same step"),
        (panel(values * 1000, months), "same units"),
        (panel(values / 4, months), "same units"),
        (panel(values, months, variables=["deaths"]), "lacks the variable 'cases'"),
    ]:
        with pytest.raises(nc.NodecastError, match=message):
            model.forecast(other)


def test_rates_are_not_taken_for_the_counts_that_they_came_from(rng):
    counts = rng.poisson(100 * (1 + np.sin(np.arange(120) / 4))[:, None], (120, 3))
    with pytest.raises(nc.NodecastError, match="same units"):
        nc.fit(panel(counts), 4, model="ridge").forecast(panel(counts / 500))


def test_a_horizon_that_the_history_cannot_teach_is_pointed_out(rng):
    with pytest.warns(nc.NodecastWarning, match="teaches only 10 of the 20 steps"):
        nc.fit(panel(rng.standard_normal((30, 4))), 20, model="ridge")
