"""What the shipped weights can do, on series that no simulated world makes, and how they are tuned."""

import subprocess
import sys
from dataclasses import replace
from importlib.resources import files

import numpy as np
import pytest
from scipy.integrate import odeint
from scipy.stats import norm

import nodecast as nc
from nodecast.data.series import Series
from nodecast.data.windows import Origins
from nodecast.forecasters.base import LEVELS, MEDIAN
from nodecast.forecasters.prior import teaching
from nodecast.forecasters.prior.fitting import fit_prior, fit_tuned
from nodecast.forecasters.prior.forecaster import Prior, shipped_weights
from nodecast.forecasters.prior.history import Seasons
from nodecast.progress import Monitor
from nodecast.scoring.task import Task

LOW, HIGH = 3, 11  # the levels of the 80% interval


def series_of(*runs):
    return Series.from_runs([(np.arange(len(run), dtype=float), run[..., None].astype(float)) for run in runs], 1, 0)


def replay(runs, steps, seasons=None):
    """Quantiles (level, run, step, node) for the last steps of each run."""
    series = series_of(*runs)
    origins = Origins(series, np.arange(len(runs)), series.lengths - 1 - steps)
    return Prior(shipped_weights(), seasons or Seasons()).outlook(origins, steps).quantiles[..., 0]


def pinball(quantiles, truth):
    miss = truth - quantiles
    return np.mean(miss * (LEVELS.reshape(-1, *[1] * truth.ndim) - (miss < 0)))


def test_the_weights_are_small():
    assert len(files("nodecast.forecasters.prior").joinpath("weights.safetensors").read_bytes()) < 5e6


@pytest.mark.parametrize("walk", [False, True])
@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("seasons", [Seasons(), Seasons(12, 52.18)], ids=["no season", "false seasons"])
def test_it_is_near_the_best_possible_on_white_noise_and_random_walks(walk, offset, seasons):
    noise = np.random.default_rng(0).standard_normal((150, 208, 4))
    values = offset + (noise.cumsum(1) if walk else noise)
    centre, spread = (values[:, -9:-8], np.sqrt(np.arange(1, 9))[:, None]) if walk else (offset, 1)
    best = centre + spread * norm.ppf(LEVELS).reshape(-1, 1, 1, 1)
    quantiles, truth = replay(values, 8, seasons), values[:, -8:]
    assert pinball(quantiles, truth) < 1.07 * pinball(best, truth)
    assert 0.74 < np.mean((quantiles[LOW] < truth) & (truth < quantiles[HIGH])) < 0.86


@pytest.mark.parametrize(("period", "seasons"), [(7, Seasons()), (24, Seasons(24)), (60, Seasons(0, 60.0))])
def test_it_follows_a_season_far_ahead(period, seasons):
    rng = np.random.default_rng(0)
    clean = 10 + 3 * np.sin(2 * np.pi * (np.arange(450)[:, None] / period + rng.random((5, 1, 4))))
    medians = replay(clean + 0.3 * rng.standard_normal(clean.shape), 150, seasons)[MEDIAN]
    misses = np.abs(medians - clean[:, -150:])
    assert misses[:, :14].mean() < 0.3 and misses.mean() < 0.7  # the mean misses by 1.9


def test_it_continues_smooth_growth():
    values = np.stack([5 + np.arange(60.0), 1.03 ** np.arange(60)], 1)
    misses = np.abs(replay([values], 6)[MEDIAN, 0] - values[-6:])
    assert np.all(misses.mean(0) < 0.2 * (values[-6:] - values[-7]).mean(0))


def test_large_nodes_speak_for_a_small_one_whose_rate_wanders_with_theirs():
    rng = np.random.default_rng(0)
    walks = 0.12 * rng.standard_normal((200, 60, 1)).cumsum(1)
    runs = rng.poisson(np.exp(walks - walks.mean(1, keepdims=True)) * [15, *[400] * 7])
    truth = runs[:, -2:, :1]
    assert pinball(replay(runs, 2)[..., :1], truth) < 0.98 * pinball(replay(runs[..., :1], 2), truth)


@pytest.mark.xfail(strict=True, reason="Beside far larger nodes that rise smoothly, a tiny one is forecast too high.")
def test_large_nodes_speak_for_a_tiny_one_in_the_same_smooth_epidemic():
    rng = np.random.default_rng(0)
    shares = odeint(lambda x, _: [-0.6 * x[0] * x[1], 0.6 * x[0] * x[1] - 0.4 * x[1]], [1, 3e-4], np.arange(70))[:, 1]
    rates = np.outer(shares / shares.max(), [8, *[2000] * 7])
    runs = [rng.poisson(rates[:end]) for end in np.repeat(np.arange(22, 50), 4)]
    truth = np.stack([run[-4:, :1] for run in runs])
    together, alone = replay(runs, 4)[..., :1], replay([run[:, :1] for run in runs], 4)
    assert pinball(together, truth) < 0.95 * pinball(alone, truth)


def test_a_node_that_fell_silent_gets_wider_intervals():
    values = 100 + np.random.default_rng(0).standard_normal((30, 101, 4)).cumsum(1)
    values[:, -17:, 0] = np.nan
    quantiles = replay(values, 1)
    silent, *others = (quantiles[HIGH] - quantiles[LOW]).mean((0, 1))
    assert 2.5 < silent / np.mean(others) < 6  # √17 in truth


@pytest.mark.parametrize("model", ["prior", "auto"])
def test_forecasting_noisy_counts_does_not_import_jax(model):
    script = (
        "import sys, numpy as np, nodecast as nc\n"
        "panel = nc.Panel.from_array(np.random.default_rng(0).poisson(9, (1, 60, 3)))\n"
        f"nc.fit(panel, 3, model={model!r}).forecast(panel).quantiles([0.1, 0.9])\n"
        "assert 'jax' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_saved_model_answers_the_same_after_other_weights_ship(counts, tmp_path, monkeypatch):
    model = nc.fit(counts, 4, model="prior")
    model.save(tmp_path / "model")
    expected = model.forecast(counts).values
    for module in ("fitting", "forecaster"):
        monkeypatch.setattr(f"nodecast.forecasters.prior.{module}.shipped_weights", dict)
    np.testing.assert_array_equal(nc.load(tmp_path / "model").forecast(counts).values, expected)


def echoes(seed, steps, nodes, sign=-1):
    """Each shock returns three steps later, as in no simulated world."""
    noise = np.random.default_rng(seed).standard_normal((steps, nodes))
    for step in range(3, steps):
        noise[step] += sign * 0.85 * noise[step - 3]
    return series_of(50 + noise)


def task_of(series, *related):
    task = Task.split(series, 3, 24, "mae", True, 0, Monitor())
    return replace(task, related=related)


def loss_on(model, series):
    origins = Origins.between(series, 30, 3)
    return pinball(model.outlook(origins, 3).quantiles, origins.future(3))


def test_related_histories_teach_and_misleading_ones_are_ignored():
    own, fresh = echoes(0, 80, 5), echoes(1, 120, 8)
    plain = fit_prior(task_of(own))
    taught = fit_prior(task_of(own, echoes(2, 300, 9), echoes(3, 100, 1)))
    assert loss_on(taught, fresh) < 0.95 * loss_on(plain, fresh)
    assert loss_on(fit_prior(task_of(own, echoes(2, 300, 9, sign=1))), fresh) <= loss_on(plain, fresh)


def test_tuning_learns_from_the_training_part_and_then_from_all():
    task, fresh = task_of(echoes(0, 200, 8)), echoes(1, 120, 8)
    tuned = fit_tuned(task)
    assert loss_on(tuned, fresh) < 0.95 * loss_on(fit_prior(task), fresh)
    # With the held-out end spoilt, the first lesson is the same, and the second is not.
    values = task.everything.values.copy()
    values[:, task.train.lengths[0] :] = echoes(2, 200, 8, sign=1).values[:, task.train.lengths[0] :]
    spoilt = task.on(task.train, task.everything.with_values(values))
    np.testing.assert_array_equal(fit_tuned(spoilt).adjustment.moments, tuned.adjustment.moments)
    assert loss_on(tuned.refit(spoilt), fresh) > 1.02 * loss_on(tuned.refit(task), fresh)


def test_tuning_finds_a_leading_indicator_in_any_units_and_ignores_noise():
    rng = np.random.default_rng(0)
    rates = np.exp(0.15 * rng.standard_normal((305, 10)).cumsum(0) % 2)
    deaths, cases, noise = rng.poisson(60 * rates[:-5]), 1e6 * rates[5:], rng.random((300, 10))

    def error(*covariates):
        names = ["deaths", "other"][: 1 + len(covariates)]
        panel = nc.Panel.from_array(np.stack([deaths, *covariates], -1)[None], variables=names, targets="deaths")
        return nc.fit(panel, 4, model="prior-tuned").scores["error"].item()

    assert error(cases) < 0.75 * error()
    assert error(noise) < 1.02 * error()


def test_teaching_takes_uneven_times_blanks_covariates_and_very_short_runs(monkeypatch):
    monkeypatch.setattr(teaching, "STEPS", 4)
    rng = np.random.default_rng(0)
    values = np.where(rng.random((40, 3, 3)) < 0.3, np.nan, rng.random((40, 3, 3)))
    runs = [(np.cumsum(rng.uniform(0.5, 2, 40)), values), (np.arange(2.0), values[:2]), (np.zeros(1), values[:1])]
    related = (Series.from_runs(runs, 2, 1), Series.from_runs(runs[2:], 2, 1))
    weights = teaching.taught(shipped_weights(), related, Seasons(0, 30.0), task_of(echoes(0, 80, 5)))
    assert all(np.isfinite(array).all() for array in weights.values())
    assert not np.array_equal(weights["read"], shipped_weights()["read"])
