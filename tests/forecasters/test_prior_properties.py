"""What holds for any weights."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodecast.data.series import Series
from nodecast.data.windows import Origins
from nodecast.forecasters.base import LEVELS, MEDIAN
from nodecast.forecasters.prior import forecaster
from nodecast.forecasters.prior.examples import packed, simulated
from nodecast.forecasters.prior.features import Features
from nodecast.forecasters.prior.forecaster import Prior
from nodecast.forecasters.prior.history import History, Seasons
from nodecast.forecasters.prior.pretrain import pretrain
from nodecast.nn.prior import fresh_weights
from nodecast.nn.prior_training import quantiles_of
from nodecast.progress import Monitor

SEASONS = Seasons(7, 52.18)


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    examples = simulated(1, rng)
    weights = fresh_weights(examples.inputs.shape[-1], examples.lead_inputs.shape[-1], len(LEVELS), rng, 24, 2)
    return Prior(weights | {"answer": 5 * weights["answer"]}, SEASONS)


def origins_at(values, rows=None, times=None):
    values = values.reshape(*values.shape[:2], -1)
    times = np.arange(len(values), dtype=float) if times is None else times
    series = Series.from_runs([(times, values)], values.shape[2], 0)
    rows = series.lengths - 1 if rows is None else np.array(rows)
    return Origins(series, np.zeros_like(rows), rows)


def history(steps=130, nodes=4, seed=0):
    rng = np.random.default_rng(seed)
    values = np.exp(0.2 * rng.standard_normal((steps, nodes)).cumsum(0))
    values[:, 0] -= np.median(values[:, 0])
    values[1:][rng.random((steps - 1, nodes)) < 0.1] = np.nan
    return values


@given(st.integers(1, 200), st.integers(1, 5), st.integers(1, 200))
def test_quantiles_are_finite_and_ordered_at_any_size(model, steps, nodes, ahead):
    origins = origins_at(history(steps, nodes))
    outlook = model.outlook(origins, ahead)
    assert outlook.quantiles.shape == (len(LEVELS), 1, ahead, nodes, 1) and np.isfinite(outlook.quantiles).all()
    assert np.all(np.diff(outlook.quantiles, axis=0) >= 0)
    np.testing.assert_array_equal(model.predict(origins, ahead), outlook.quantiles[MEDIAN])


@given(st.lists(st.integers(-100, 100), min_size=4, max_size=4))
def test_each_node_has_its_own_units(model, exponents):
    units = 10.0 ** np.array(exponents)
    plain, scaled = (model.outlook(origins_at(history() * each), 6).quantiles[..., 0] for each in (1, units))
    np.testing.assert_allclose(scaled / units, plain, rtol=1e-5, atol=1e-6)


def test_a_node_that_fell_to_zero_long_ago_passes_on_no_units(model):
    values = history(300)
    values[130:, 3] = 0
    plain, scaled = (model.predict(origins_at(values * [1, 1, 1, unit]), 3) for unit in (1, 1e-15))
    np.testing.assert_array_equal(plain, scaled)


@pytest.mark.parametrize("times", [None, np.cumsum(np.resize([1, 0.6, 2.3], 130))])
def test_nothing_after_an_origin_is_read(model, times):
    values = history()
    origins = origins_at(values, [100], times)
    changed = origins.series.values.copy()
    changed[:, 101:] = 99
    expected = model.predict(origins, 70)
    np.testing.assert_array_equal(model.predict(origins.on(origins.series.with_values(changed)), 70), expected)
    assert np.isfinite(expected).all()


def test_origins_targets_and_horizons_are_independent_and_nodes_have_no_order(model):
    values = np.stack([history(seed=0), history(seed=1)], -1)
    together = model.predict(origins_at(values, [20, 129]), 9)
    alone = model.predict(origins_at(values[:, ::-1, 1]), 3)
    np.testing.assert_allclose(alone[0, :, ::-1, 0], together[1, :3, :, 1], rtol=1e-4, atol=1e-5)


def test_a_wild_node_is_heard_but_only_so_much(model):
    def others(spike):
        values = history()
        values[-1, 3] = spike
        return model.predict(origins_at(values), 4)[:, :, :3]

    assert np.abs(others(1e6) - others(1)).max() > 1e-6
    np.testing.assert_allclose(others(1e200), others(1e20), atol=1e-4)


def test_a_large_network_gives_the_same_in_pieces(model, monkeypatch):
    origins = origins_at(history(60, 40), [30, 59])
    monkeypatch.setattr(forecaster, "MOST_SPEAKERS", 4)
    whole = model.predict(origins, 3)
    monkeypatch.setattr(forecaster, "ROWS", 8)
    np.testing.assert_allclose(model.predict(origins, 3), whole, rtol=1e-4, atol=1e-5)


def test_flat_and_silent_nodes_keep_their_value_and_blank_ones_stay_blank(model):
    values = history(300)
    values[:, 0], values[:, 1], values[:, 2], values[50, 3], values[51:, 3] = 0, -7, np.nan, 3, np.nan
    forecast = model.predict(origins_at(values), 2)[0, :, :, 0]
    np.testing.assert_allclose(forecast, [[0, -7, np.nan, 3]] * 2, rtol=1e-4)


def test_earlier_seasons_are_read_at_the_same_date():
    values = (np.arange(300.0) % 40)[:, None]
    read = History.read(origins_at(values, [250]), 0, np.array([1, 40, 95]), Seasons(0, 40.0))
    np.testing.assert_array_equal(read.ahead[:4, 1, :, 0, 0], [[11, 10, 25]] * 4)


@pytest.mark.parametrize(
    ("periods", "found", "expected"),
    [
        ((), [53], (0, 365.25 / 7)),
        ((), [286, 17], (0, 288)),
        ((), [13], (13, 0)),
        ((7, 365.25), [], (7, 365.25)),
        ((7, 365.25), [30], (7, 30)),  # the history is shorter than a year
        ((24, 168, 8766), [24], (24, 168)),
    ],
)
def test_seasons_come_from_the_calendar_and_the_data(periods, found, expected):
    series = Series.from_runs([(np.arange(300.0), np.ones((300, 1, 1)))], 1, 0, periods)
    assert Seasons.of(series, found) == Seasons(*expected)


def test_training_in_jax_sees_what_forecasting_in_numpy_sees(model):
    values = history(140)
    origins = origins_at(values, np.arange(120, 128))
    read = History.read(origins, 0, np.arange(1, 7), SEASONS)
    examples, ruler = packed(read, origins, 0), Features.of(read, 4).ruler

    def in_units(readings):
        return np.moveaxis(ruler.undo(np.asarray(readings, float).reshape(8, 4, 6).transpose(2, 0, 1)), 0, 1)

    medians = jax.jit(quantiles_of)(model.weights, *examples[:4])[..., MEDIAN]
    np.testing.assert_allclose(in_units(medians), model.predict(origins, 6)[..., 0], rtol=1e-3, atol=1e-4)
    truth = origins.truth(6)[0][..., 0]
    np.testing.assert_allclose(in_units(np.where(examples.importance > 0, examples.truth, np.nan)), truth, atol=1e-4)


def test_pretraining_learns_and_resumes_exactly(tmp_path, monkeypatch):
    monkeypatch.setattr("nodecast.nn.checkpoint.SAVE_EVERY", 0)
    losses = []

    def record(label, done):
        losses.extend(float(word) for word in label.split()[1:])

    def interrupt(label, done):
        if done >= 0.8:
            monitor.stop.set()

    tiny = {"width": 12, "depth": 2, "sets": 2}
    whole = pretrain(20, 0, Monitor(record), **tiny)
    assert losses[-1] < losses[0]
    monitor = Monitor(interrupt, tmp_path)
    with pytest.raises(KeyboardInterrupt):
        pretrain(20, 0, monitor, **tiny)
    assert list(tmp_path.iterdir())
    resumed = pretrain(20, 0, Monitor(checkpoints=tmp_path), **tiny)
    assert all(np.array_equal(resumed[name], whole[name]) for name in whole)
