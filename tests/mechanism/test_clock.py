import numpy as np
import pytest
from scipy.interpolate import BSpline

from nodecast.data.scaling import Scaling
from nodecast.data.series import Series
from nodecast.mechanism.clock import _frequency, _spline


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
