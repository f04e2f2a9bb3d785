"""Zeros, far leads, a forecaster's own quantiles, and the calibration benchmark in small."""

import runpy
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from scipy import stats

import nodecast as nc
from nodecast.data.series import Series
from nodecast.data.windows import Origins
from nodecast.forecasters import registry
from nodecast.forecasters.base import LEVELS, Forecaster, Outlook
from nodecast.forecasters.blend import mix
from nodecast.forecasters.cumulative import Cumulative
from nodecast.forecasters.spec import ModelSpec
from nodecast.uncertainty import growth

pytestmark = pytest.mark.filterwarnings("ignore::nodecast.NodecastWarning")
panel = nc.Panel.from_array


@pytest.mark.parametrize("model", ["last-value", "ridge"])
def test_rare_counts_have_the_poisson_quantiles_and_mean(model):
    rates = np.repeat([0.1, 0.4], 15)
    counts = panel(np.random.default_rng(0).poisson(rates, (200, 30)))
    forecast = nc.fit(counts, 4, model=model).forecast(counts)
    for level in (0.5, 0.975):
        assert np.mean(forecast.quantiles([level])[0, 0, ..., 0] == stats.poisson.ppf(level, rates)) > 0.8
    paths = forecast.sample(2000)[:, 0, ..., 0]
    np.testing.assert_allclose(paths.mean((0, 1)).reshape(2, -1).mean(1), [0.1, 0.4], rtol=0.2)
    assert np.all(paths % 1 == 0) and paths.max() < 10


def test_intermittent_amounts_have_their_mass_at_zero_and_their_mean():
    rng = np.random.default_rng(0)
    sales = panel((rng.random((200, 20)) < 0.2) * rng.lognormal(3, 0.5, (200, 20)))
    paths = nc.fit(sales, 3, model="ridge").forecast(sales).sample(2000)
    assert np.mean(paths == 0) == pytest.approx(0.8, abs=0.04)
    assert paths.mean() == pytest.approx(0.2 * np.exp(3 + 0.5**2 / 2), rel=0.2)


@pytest.mark.parametrize("walk", [False, True], ids=["noise", "walk"])
@pytest.mark.parametrize("horizon", [1, 4])
def test_totals_far_past_the_learnt_horizon_match_the_closed_form(walk, horizon):
    steps = np.random.default_rng(0).standard_normal((500, 20))
    history = panel(500 + (steps.cumsum(0) if walk else steps))
    model = nc.fit(history, horizon, model="last-value" if walk else "ridge")
    totals = model.forecast(history, 30).sample(1000)[:, 0].sum(1)
    expected = np.sqrt(np.sum(np.arange(1, 31) ** 2) if walk else 30)
    assert totals.std(0).mean() == pytest.approx(expected, rel=0.3)


@dataclass(frozen=True)
class Knowing(Forecaster):
    """Knows that noise is ten times larger at every fifth row, and overstates it by a third."""

    def predict(self, origins, steps):
        return np.zeros((len(origins), steps, origins.series.nodes, 1))

    def outlook(self, origins, steps):
        points, rows = self.predict(origins, steps), origins.rows[:, None] + np.arange(1, steps + 1)
        sizes = np.where(rows % 5 == 0, 10, 1)[..., None, None] * 4 / 3
        return Outlook(points, points + stats.norm.ppf(LEVELS).reshape(-1, 1, 1, 1, 1) * sizes)


KNOWING = ModelSpec(fit=lambda task: Knowing(), stores={"Knowing": Knowing})


def test_own_quantiles_are_used_and_adjusted(monkeypatch):
    monkeypatch.setitem(registry.MODELS, "knowing", f"{__name__}:KNOWING")
    sizes = np.where(np.arange(605) % 5 == 0, 10, 1)
    history = panel(sizes[:600, None] * np.random.default_rng(0).standard_normal((600, 20)))
    forecast = nc.fit(history, 5, model="knowing").forecast(history)
    np.testing.assert_allclose(forecast.interval(80)[1].mean((0, 2, 3)), 1.2816 * sizes[600:], rtol=0.12)
    np.testing.assert_allclose(forecast.sample(2000).std(0).mean((0, 2, 3)), sizes[600:], rtol=0.15)


def test_a_blend_spreads_as_its_members_with_quantiles_do():
    ones, scores = np.ones((1, 1, 1, 1)), stats.norm.ppf(LEVELS).reshape(-1, 1, 1, 1, 1)
    members = [Outlook(10 * ones), Outlook(2 * ones, 2 + scores), Outlook(6 * ones, 6 + 3 * scores)]
    np.testing.assert_allclose(mix(members, [0.5, 0.25, 0.25]).quantiles, 7 + 2 * scores)


def test_a_held_nodes_difference_mirrors_its_baseline(counts, counts_model):
    result = counts_model.forecast(counts, clamp={"Vas": 3})
    (low, high), (least, most) = result.baseline.interval(95), result.difference.interval(95)
    np.testing.assert_allclose([least[:, :, 2], most[:, :, 2]], [3 - high[:, :, 2], 3 - low[:, :, 2]])
    assert np.all(least >= -high - 1e-9)  # no count falls below zero


@pytest.mark.parametrize("kind", ["walk", "season", "rare counts", "overdispersed counts", "steady growth"])
def test_intervals_hold_on_flawed_series(kind, monkeypatch):
    monkeypatch.setattr("nodecast.pipeline.choice.SLOW", ())  # the benchmark itself runs them
    benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "calibration.py"))
    assert [cell for cell in benchmark["measure"](kind) if not cell["holds"]] == []


def test_a_running_total_adds_up_means_and_not_medians():
    class Skewed(Knowing):
        def outlook(self, origins, steps):
            points = self.predict(origins, steps) + np.log(2)
            return Outlook(points, np.ones_like(points) * stats.expon.ppf(LEVELS).reshape(-1, 1, 1, 1, 1))

    series = Series.from_runs([(np.arange(3.0), np.arange(3.0).reshape(3, 1, 1))], 1, 0)
    path = Cumulative(Skewed(), (0,)).predict(Origins(series, np.array([0]), np.array([2])), 10)
    np.testing.assert_allclose(path.ravel(), 2 + np.arange(1, 11), rtol=0.02)


def test_a_short_history_tells_noise_from_a_walk_in_its_far_totals():
    steps = np.random.default_rng(0).standard_normal((9, 30, 4))
    spreads = [
        [nc.fit(past, 20, model="ridge").forecast(past).sample(500).sum(2).std(0).mean() for past in map(panel, runs)]
        for runs in (100 + steps, 100 + steps.cumsum(1))
    ]
    noise, walk = np.median(spreads, 1)
    assert np.sqrt(20) < noise < 2 * np.sqrt(20)  # its mean is known only roughly
    assert walk == pytest.approx(np.sqrt(np.sum(np.arange(1, 21) ** 2)), rel=0.3)


@pytest.mark.parametrize("seed", [3, 9, 15])
def test_chance_does_not_make_a_silent_walk_the_surest(seed):
    """On these walks, the held-out errors happen to be smallest where the forecast moves most."""
    walks = 100 + np.random.default_rng(seed).standard_normal((61, 124, 6)).cumsum(1)
    model, pasts = nc.fit(nc.Panel.from_array(walks[0, :120]), 4, model="ridge"), walks[1:, :120].copy()
    pasts[:, -10:, 0] = np.nan
    low, high = model.forecast(nc.Panel.from_array(pasts)).interval(95)
    assert (high - low)[:, :, 0].mean() > 0.78 * 2 * 1.96 * np.sqrt(10 + 2.5)


def test_a_short_history_is_rolled_out_once():
    values = np.random.default_rng(0).standard_normal((20, 3)).cumsum(0)
    with mock.patch.object(growth, "roll_out", wraps=growth.roll_out) as roll_out:
        nc.fit(nc.Panel.from_array(values), 4, model="ridge")
    assert roll_out.call_count == 1


def test_a_variable_without_held_out_values_still_has_an_interval():
    walks = 100 + np.random.default_rng(0).standard_normal((1, 90, 3, 2)).cumsum(1)
    walks[:, 55:, :, 1] = np.nan
    panel = nc.Panel.from_array(walks)
    low, high = nc.fit(panel, 3, model="last-value").forecast(panel).interval(80)
    assert (high - low)[..., 1].mean() == pytest.approx(2 * 1.2816 * np.sqrt(37), rel=0.35)
