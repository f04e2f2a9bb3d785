import numpy as np
import pytest

from nodecast.simulation.worlds.catalogue import KINDS, simulate
from nodecast.simulation.worlds.draws import Draws
from nodecast.simulation.worlds.epidemics import seasonal_waves
from nodecast.simulation.worlds.observing import LONGEST_SILENCE, as_first_reported, counted


def draws(steps=2000, worlds=40, nodes=4, short=0, long=0.0):
    return Draws(np.random.default_rng(0), steps, worlds, nodes, short, long)


def constant(value):
    return np.full((1, 1, 1), value, np.float32)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("nodes", [1, 5])
def test_worlds_follow_their_seed_and_are_finite_and_alive(kind, nodes):
    first, again, other = (simulate(KINDS[kind], 12, nodes, np.random.default_rng(seed)).values for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other, equal_nan=True)
    assert first.shape[::2] == (12, nodes) and not np.isinf(first).any() and np.isnan(first).mean() < 0.3
    assert np.mean(np.fmax.reduce(first, 1) > np.fmin.reduce(first, 1)) > 0.8


def test_wandering_noise_has_the_stated_variance_memory_and_common_share():
    path = draws().wander(constant(5), constant(0.6))
    assert path.var() == pytest.approx(1, abs=0.05)
    assert np.mean(path[5:] * path[:-5]) == pytest.approx(np.exp(-1), abs=0.04)
    assert 0.4 < np.mean(path[..., 0] * path[..., 1]) < 0.63  # a part of it is common only to a cluster


def test_a_season_repeats():
    profile = draws(steps=100).season(12, constant(0.5))
    np.testing.assert_allclose(profile[12:], profile[:-12], atol=1e-3)
    assert profile.std() == pytest.approx(1, abs=0.15)


def test_waves_return_each_year_but_not_on_the_same_date():
    waves = seasonal_waves(draws(steps=520, long=52.0)).mean(2)
    logs = np.log(waves) - np.log(waves).mean(0)
    assert np.mean(logs[52:] * logs[:-52]) > 0.5 * logs.var() and np.mean(logs[26:] * logs[:-26]) < 0
    assert np.median(waves.reshape(10, 52, -1).argmax(1).std(0)) > 2


def test_daily_counts_are_whole_and_have_weekdays_zeros_and_corrections():
    draw = draws(steps=280, short=7)
    counts = counted(draw, np.ones(draw.shape, np.float32), 100, 1000)
    weekdays = counts.reshape(40, 7, -1).mean(0)
    assert np.array_equal(counts, counts.round()) and (counts == 0).any() and (counts < 0).any()
    assert np.median(weekdays.max(0) / weekdays.mean(0)) > 1.15


def test_first_reports_fall_short_and_silence_reaches_the_origin():
    first = as_first_reported(np.ones((60, 2000, 4), np.float32), True, np.random.default_rng(0))
    blank = np.isnan(first)
    assert np.all(blank[:-1] >= blank[1:]) and LONGEST_SILENCE / 2 < blank.sum(0).max() <= LONGEST_SILENCE
    assert np.nanmax(first) == 1 and np.nanmean(first[0]) < np.nanmean(first[1]) < np.nanmean(first[10])
