import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nodecast as nc
from nodecast.scoring.metrics import interval_scores


@pytest.fixture(scope="module")
def walks():
    """Random walks of unit steps, in which half of the variance is common to the ten nodes."""
    rng = np.random.default_rng(0)
    steps = (rng.standard_normal((900, 20, 10)) + rng.standard_normal((900, 20, 1))) / np.sqrt(2)
    return steps.cumsum(1)


@pytest.fixture(scope="module", params=[True, False], ids=["same nodes", "different nodes"])
def forecast(request, walks):
    panel = nc.Panel.from_array(walks, same_nodes=request.param)
    return nc.fit(panel, 6, 14, "last-value").forecast(panel.select(slice(4), lengths=14))


def test_intervals_match_the_closed_form_of_a_random_walk(forecast):
    low, high = forecast.interval(80)
    np.testing.assert_allclose((high - low).mean((0, 2, 3)), 2 * 1.2816 * np.sqrt(np.arange(1, 7)), rtol=0.12)


def test_totals_of_sample_paths_have_the_right_spread(forecast):
    paths = forecast.sample(3000)[..., 0]
    assert paths[:, :, -1].sum(-1).std(0).mean() == pytest.approx(np.sqrt(6 * (10 / 2 + 100 / 2)), rel=0.15)
    assert paths[..., 0].sum(-1).std(0).mean() == pytest.approx(np.sqrt(np.sum(np.arange(1, 7) ** 2)), rel=0.2)


@given(st.lists(st.floats(0.01, 0.99), min_size=2, max_size=6).map(sorted))
def test_quantiles_are_ordered(forecast, levels):
    assert np.diff(forecast.quantiles(levels), axis=0).min() >= 0


def test_intervals_widen_with_a_nodes_level():
    rates = np.exp(np.linspace(1, 7, 30))
    panel = nc.Panel.from_array(np.random.default_rng(0).poisson(rates, (20, 30, 30)), same_nodes=False)
    low, high = nc.fit(panel, 2, model="last-value").forecast(panel).interval(80)
    assert (high - low)[:, :, -1].mean() > 8 * (high - low)[:, :, 0].mean() and low.min() >= 0


@pytest.mark.parametrize(
    ("level", "message"), [(-10, "percentage"), (0, "percentage"), (100, "percentage"), (0.9, r"did you mean 90\?")]
)
def test_bad_levels_are_refused(forecast, level, message):
    with pytest.raises(nc.NodecastError, match=message):
        forecast.to_frame([level])


def test_too_few_errors_for_a_level_are_pointed_out(walks):
    panel = nc.Panel.from_array(walks[:2, :15, :1].reshape(30, 1))
    result = nc.fit(panel, 8, model="ridge").forecast(panel)
    with pytest.warns(nc.NodecastWarning, match="held-out errors stand behind the 0.025 quantile"):
        low, high = result.interval(95)
    assert np.all(low < result.values) and np.all(result.values < high)


def test_metrics_leave_out_zeros_and_blanks_but_never_a_missing_forecast():
    truth, guess = np.array([0, 0, 0, 10, np.nan]), np.array([5, 5, 5, 15, 1.0])
    assert (nc.mae(truth, guess), nc.rmse(truth, guess), nc.mape(truth, guess)) == (5, 5, 0.5)
    assert np.isnan(nc.mape(truth[:3], guess[:3])) and np.isnan(nc.mae(guess, truth))


@given(st.floats(-5, 5))
def test_the_interval_score_is_twice_the_mean_pinball_loss(truth):
    levels, quantiles = np.array([0.025, 0.1, 0.5, 0.9, 0.975]), np.array([-3, -1, 0.2, 1.5, 2.5])
    pinball = np.maximum(levels * (truth - quantiles), (levels - 1) * (truth - quantiles))
    lowest, low, point, high, highest = quantiles[:, None]
    score = interval_scores(np.array([truth]), point, {0.8: (low, high), 0.95: (lowest, highest)})
    assert score == pytest.approx([2 * pinball.mean()])
