import numpy as np
import pytest
from scipy.interpolate import BSpline

from nodecast.data.scaling import Scaling
from nodecast.data.series import Series
from nodecast.mechanism.clock import PRICE_IF_NEEDED, Clock, _frequency, _spline, _waves


def test_the_trend_is_scipys_cubic_spline():
    times = np.sort(np.random.default_rng(0).uniform(10, 400, 100))
    width = np.ptp(times) / 5
    theirs = BSpline.design_matrix(times, times[0] + width * np.arange(-3, 9), 3, extrapolate=True).toarray()
    np.testing.assert_allclose(_spline(times, 5), theirs, atol=1e-12)


@pytest.mark.parametrize("steps", [400, 2500])
def test_a_season_of_no_whole_number_of_steps_is_found_under_a_trend(steps):
    times = np.arange(float(steps))
    values = (np.sin(2 * np.pi * times / 52.18) + times / 50)[None, :, None, None]
    series = Series(values, times[None], np.array([steps]), targets=1, known=0)
    assert 1 / _frequency(series, Scaling.fit(series, True), 52) == pytest.approx(52.18, abs=0.15)


@pytest.mark.parametrize("seed", range(8))
def test_the_needed_parts_are_those_of_the_best_regression_on_the_rows_that_were_seen(seed):
    rng, times = np.random.default_rng(seed), np.arange(400.0)
    seasons = tuple(_waves(times, period, 1 / period) for period in (7, 30))
    clock = Clock(tuple(_spline(times, most) for most in (0, 1, 12)), seasons)
    others, seen = rng.standard_normal((400, 2)), rng.random(400) < 0.7
    shapes = np.c_[others, np.sin(times / 90), np.sin(times / 20), seasons[0][:, 0], seasons[1][:, 0]]
    outcome = np.where(seen, shapes @ rng.integers(2, size=6) + 0.3 * rng.standard_normal(400), 1e3)

    def cost(parts):
        controls = np.column_stack([others, *parts])[seen]
        misses = outcome[seen] - controls @ np.linalg.lstsq(controls, outcome[seen])[0]
        return seen.sum() * np.log(misses @ misses) + PRICE_IF_NEEDED * controls.shape[1]

    best = min(((trend, *seasons[:count]) for trend in clock.trends for count in range(3)), key=cost)
    assert list(map(id, clock.needed(outcome, others, seen))) == list(map(id, best))
