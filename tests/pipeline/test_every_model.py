"""The promises that hold for every model."""

import pickle
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nodecast as nc
from nodecast.data.series import Series
from nodecast.data.windows import Origins
from nodecast.forecasters.registry import AUTO, MODELS, options_of

pytestmark = pytest.mark.filterwarnings("ignore::nodecast.NodecastWarning")
NAMES = [AUTO, *(name for name in MODELS if name != "chronos-2")]
BRIEF = {"epochs": 2, "latent": 4, "iterations": 30}
RATES = np.array([40, 200, 15]) * (1.3 + np.sin(2 * np.pi * np.arange(120) / 13))[:, None]
VALUES = np.random.default_rng(0).poisson(RATES).astype(float)
FITTED = 80


def panel(values):
    return nc.Panel.from_array(values)


@cache
def fitted(name, unit=1.0):
    options = {option: value for option, value in BRIEF.items() if option in options_of(name)}
    return nc.fit(panel(VALUES[:FITTED] * [unit, 1, 1]), 4, model=name, **options)


def answers(model, values):
    forecast = model.forecast(panel(values))
    return np.stack([forecast.values, *forecast.interval(95)])[:, 0, ..., 0]


@pytest.mark.parametrize("name", NAMES)
def test_one_nodes_units_change_no_other_nodes_forecast(name):
    unit, history = 2.0**20, VALUES[:90].copy()
    history[-2:, 1] = np.nan
    scaled = answers(fitted(name, unit), history * [unit, 1, 1])
    np.testing.assert_allclose(scaled / [unit, 1, 1], answers(fitted(name), history), rtol=2e-3, atol=1e-6)


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=3)
@given(node=st.integers(0, 2), silence=st.integers(1, 12))
def test_hiding_a_nodes_latest_values_does_not_narrow_its_interval(name, node, silence):
    widths = []
    for end in range(FITTED, FITTED + 13):  # every phase of the season
        hidden = VALUES[:end].copy()
        hidden[-silence:, node] = np.nan
        widths.append([np.ptp(answers(fitted(name), past)[1:, :, node], axis=0) for past in (VALUES[:end], hidden)])
    whole, ragged = np.mean(widths, (0, 2))
    assert ragged > 0.95 * whole


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=6)
@given(seed=st.integers(0, 1000), blank=st.floats(0, 0.6), zero=st.floats(0, 0.9))
def test_no_bound_is_absurd_beside_the_data(name, seed, blank, zero):
    rng = np.random.default_rng(seed)
    history = np.where(rng.random((100, 3)) < zero, 0, VALUES[:100])
    history[rng.random(history.shape) < blank] = np.nan
    point, low, high = answers(fitted(name), history)
    assert np.all((low >= 0) & (low <= point) & (point <= high)) and np.all(high < 10 * VALUES.max(0))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("row", [-1, -3])
def test_a_wild_value_moves_other_nodes_no_more_than_a_blank_does(name, row):
    wild, blank = VALUES[:90].copy(), VALUES[:90].copy()
    wild[row, 0], blank[row, 0] = 1e7, np.nan
    np.testing.assert_allclose(*(answers(fitted(name), past)[..., 1:] for past in (wild, blank)), rtol=1e-6)


@pytest.mark.parametrize("name", NAMES)
def test_no_model_reads_past_its_origin(name):
    values, paths = VALUES[:FITTED, :, None].copy(), []
    values[48:52, 0] = np.nan
    for later in (1, 50):
        values[50:] *= later
        series = Series.from_runs([(np.arange(float(FITTED)), values)], 1, 0)
        paths.append(fitted(name).forecaster.predict(Origins(series, np.array([0]), np.array([49])), 4))
    np.testing.assert_array_equal(*paths)


@pytest.mark.parametrize("name", NAMES)
def test_a_model_and_its_forecast_survive_a_file_and_a_pickle(name, tmp_path):
    fitted(name).save(tmp_path / "model")
    forecast = nc.load(tmp_path / "model").forecast(panel(VALUES))
    expected = fitted(name).forecast(panel(VALUES)).sample(5)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(forecast)).sample(5), expected, rtol=1e-5)


@pytest.mark.parametrize("name", NAMES)
def test_a_node_without_any_history_gets_a_wide_interval(name):
    history = VALUES[:90].copy()
    history[:, 0] = np.nan
    _, low, high = answers(fitted(name), history)[..., 0]
    assert np.mean((low[:, None] <= VALUES[:, 0]) & (VALUES[:, 0] <= high[:, None])) > 0.7
