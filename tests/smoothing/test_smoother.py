"""The smoother's parts, against dense linear algebra and known distributions."""

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from nodecast.smoothing import memory
from nodecast.smoothing.bend import Bend, grains_of
from nodecast.smoothing.clock import Clock
from nodecast.smoothing.estimate import Estimate
from nodecast.smoothing.sizes import Sizes
from nodecast.smoothing.tail import chances


def steps(*lengths, seasons=()):
    return Clock(np.concatenate([np.arange(float(length)) for length in lengths]), np.array(lengths), seasons)


@given(st.integers(0, len(memory.SLOW) - 1), st.integers(0, 1000), st.floats(0, 0.9))
def test_each_cell_is_conditioned_on_all_the_others_as_by_dense_kriging(kind, seed, blank_share):
    rng, lengths = np.random.default_rng(seed), (9, 1, 14)
    values = np.where(rng.random(24) < blank_share, np.nan, rng.normal(size=24))
    slow, fast = memory.SLOW[kind], memory.FAST[kind]
    response = lfilter([1], [1, -slow - fast, slow * fast], np.eye(1, 8000)[0])
    by_lag = np.array([response[: len(response) - lag] @ response[lag:] for lag in range(14)])
    covariance = scipy.linalg.block_diag(*(scipy.linalg.toeplitz(by_lag[:length]) for length in lengths))
    covariance += memory.NOISE[kind] * np.eye(24)
    means, variances = memory.Memory(np.array([kind]), np.zeros((1, 1)), by_lag[:1, None]).smooth(
        values[None], steps(*lengths)
    )
    for cell in range(24):
        others = ~np.isnan(values) & (np.arange(24) != cell)
        weights = np.linalg.solve(covariance[others][:, others], covariance[others, cell])
        assert means[0, cell] == pytest.approx(weights @ values[others], abs=1e-5)
        assert variances[0, cell] == pytest.approx(
            covariance[cell, cell] - weights @ covariance[others, cell], rel=1e-4
        )


@pytest.mark.parametrize("kept", [0.0, 0.7, 0.98])
def test_the_memory_of_an_autoregression_is_found(kept):
    values = lfilter([1], [1, -kept], np.random.default_rng(0).normal(size=(10, 2000)))
    fitted, clock = memory.Memory.fit(values, steps(2000)), steps(2000)
    means, variances = fitted.smooth(values, clock)
    assert np.mean((values - means) ** 2) == pytest.approx(1 / (1 + kept**2), rel=0.05)
    assert variances.mean() == pytest.approx(1 / (1 + kept**2), rel=0.1)


@pytest.mark.parametrize("season", [2, 3, 4, 7, 15.5])
def test_noise_is_not_explained_by_itself_through_a_season_or_by_chance_among_many_peers(season):
    noise = np.random.default_rng(0).normal(size=(300, 120))
    assert np.std(noise - Estimate.of(noise, steps(120, seasons=(season,))).means) > 0.94


@pytest.mark.parametrize(("growth", "power"), [(0, 1), (0.5, 0.5), (0.8, 0.2)])
def test_the_bend_evens_out_errors_that_grow_with_the_level(growth, power):
    levels = 1000 * np.exp(np.sin(np.arange(2000) / 100))
    values = levels + 20 * (levels / 1000) ** growth * np.random.default_rng(0).normal(size=(5, 2000))
    bend = Bend.fit(values, np.zeros(5, int), steps(2000))
    np.testing.assert_allclose(bend.powers, power, atol=0.05)
    np.testing.assert_allclose(bend.undo(bend.apply(values)), values)


def test_grains():
    values = np.array([[0, 50, 0, 50], [0.25, 1.5, 2.75, 0.5], [5.5, 5.5, 55.0, np.nan], [1 / 3, 2 / 3, 1, 3]])
    np.testing.assert_allclose(grains_of(values)[:, 0], [1, 0.01, 0.1, 1 / 3])


def test_sizes_find_the_sign_that_matters():
    rng = np.random.default_rng(0)
    signs = rng.normal(size=(20_000, 3))
    sizes = Sizes.fit(signs, 2 * np.exp(0.5 * signs[:, 0]) * rng.laplace(size=20_000))
    np.testing.assert_allclose([*sizes.weights, sizes.intercept], [0.5, 0, 0, np.log(2)], atol=0.03)


@pytest.mark.parametrize(
    "law", [scipy.stats.laplace(), scipy.stats.t(3), scipy.stats.t(6)], ids=["Laplace", "t3", "t6"]
)
def test_the_tail_is_found_among_faults(law):
    examples = law.rvs(50_000, random_state=0)
    examples[:500] = 1000
    true = np.array([0.08, 0.05, 0.01, 0.002])
    ratios = chances(examples, law.isf(true)) / true
    assert np.all((ratios > 0.65) & (ratios < 1.5))
