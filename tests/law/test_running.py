import numpy as np
import pytest
from known_laws import ROWS, STEP, lotka_volterra, model_with, term
from scipy.integrate import odeint

import nodecast as nc

GROWTH, EFFECTS = np.array([1.2, -0.3]), np.array([[-0.1, -0.8], [0.2, 0]])
START = {"hare": 2.0, "lynx": 0.5}


@pytest.fixture(scope="module")
def model():
    return lotka_volterra(GROWTH, EFFECTS, list(START))


def solved(start, times, effects=EFFECTS, free=1):
    return odeint(lambda x, _: free * x * (GROWTH + effects @ x), start, times, rtol=1e-10, atol=1e-12)


def test_a_run_is_the_laws_solution_at_any_times(model):
    for settings, times in (
        ({}, STEP * np.arange(ROWS)),
        ({"duration": 3}, np.linspace(0, 3, 7)),
        ({"steps": 4}, STEP * np.arange(4)),
        ({"steps": 5, "duration": 12}, np.linspace(0, 12, 5)),
    ):
        run = nc.simulate(model, start=START, **settings)
        assert run.nodes == tuple(START) and run.times[0] == pytest.approx(times)
        assert run.values[0, ..., 0] == pytest.approx(solved([2, 0.5], times))
    assert run.links[0].toarray().tolist() == [[0, 1], [1, 0]]


def test_holds_and_cuts_act_from_their_row_on(model):
    times = STEP * np.arange(ROWS)
    before = solved([2, 0.5], times)[:5]
    held = nc.simulate(model, start=START, clamp={"lynx": 1}, after=4).values[0, ..., 0]
    assert held == pytest.approx(np.vstack([before[:4], solved([before[4, 0], 1], times[4:], free=np.array([1, 0]))]))
    cut = nc.simulate(model.law, start=START, cut=[("lynx", "hare")], after=4).values[0, 4:, :, 0]
    assert cut == pytest.approx(solved(before[4], times[4:], EFFECTS * [[1, 0], [1, 1]]))


def test_starts_and_noise_follow_the_seed(model):
    first, again, other = (nc.simulate(model, runs=3, steps=3, noise=0.1, seed=seed).values for seed in (0, 0, 1))
    assert np.array_equal(first, again) and not np.allclose(first, other)
    starts = nc.simulate(model, runs=5, steps=2, start=(3, 4)).values[:, 0]
    assert starts.min() > 3 and starts.max() < 4 and len(np.unique(starts)) == 10


def test_covariates_drive_a_run_and_come_back_with_it():
    terms = [term("u0", [1, 2])]
    treated = model_with(terms, ["a", "b"], known_at=[0], variables=["value", "diet"], known="diet")
    run = nc.simulate(treated, steps=3, start={"a": 1, "b": 1}, covariates={"diet": -0.75})
    assert run.roles.known == ("diet",) and np.all(run.values[..., 1] == -0.75)
    assert run.values[0, -1, :, 0] == pytest.approx([0.25, 0])  # an amount stops at zero


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"nodes": 5}, "its own nodes"),
        ({"topology": "sf"}, "'topology'"),
        ({"start": {"fox": 1}}, "no node 'fox'"),
        ({"start": 3}, "start must be"),
        ({"clamp": {"hare": "none"}}, "must be a number"),
        ({"clamp": {"hare": 0}, "after": ROWS}, "earlier"),
        ({"cut": ["hare"]}, "pair"),
        ({"duration": -1}, "above 0"),
        ({"duration": 1e12}, "Shorten"),
        ({"runs": 0}, "runs must be"),
        ({"covariates": {"diet": 1}}, "not a known covariate"),
    ],
)
def test_what_a_law_cannot_run_is_refused(model, settings, words):
    with pytest.raises(nc.NodecastError, match=words):
        nc.simulate(model, **settings)


def test_a_law_that_blows_up_says_when():
    with pytest.raises(nc.NodecastError, match=r"blows up after time 0\.5"):
        nc.simulate(model_with([term("x0**2", [1, 1])], ["a", "b"]), start={"a": 1.5})
