"""The model `equations` on simulated systems whose laws are known."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.integrate import odeint

import nodecast as nc
from nodecast.data.graph import GraphPrior
from nodecast.data.series import Series
from nodecast.data.windows import Origins
from nodecast.forecasters.equations.model import EQUATIONS, Equations
from nodecast.mechanism.intervention import Intervention
from nodecast.progress import Monitor
from nodecast.scoring.task import Task

NODES = 5
LINKS = np.roll(np.diag([1.0, 0.8, 1.2, 0.9, 1.1]), 1, 1)  # a ring: [target, source]
LINKS[0, 3] = 0.7
RATES = np.array([0.8, 1.0, 1.2, 0.9, 1.1])


def solved(rate, starts, end, steps):
    times = np.linspace(0, end, steps)
    runs = [odeint(lambda x, _, s=start: np.ravel(rate(x.reshape(s.shape))), start.ravel(), times) for start in starts]
    return np.reshape(runs, (len(starts), steps, *starts.shape[1:]))


def noisy(clean, share=0.02, seed=0):
    return clean + share * clean.std() * np.random.default_rng(seed).standard_normal(clean.shape)


def uniform(low, high, *shape):
    return np.random.default_rng(1).uniform(low, high, shape)


def task_of(values, known=0, times=None):
    """`values` are (run, time, node), or have a last axis of variables."""
    values = values.reshape(*values.shape[:3], -1)
    times = [np.arange(values.shape[1], dtype=float)] * len(values) if times is None else times
    series = Series.from_runs(list(zip(times, values, strict=True)), values.shape[-1] - known, known)
    return Task.split(series, 8, None, "mae", True, 0, Monitor())


def weights(law, name):
    """As a matrix for a link, and by node for an own term."""
    (term,) = (term for term in law.terms if term.name == name)
    table = np.zeros((NODES,) * term.nodes.shape[1])
    table[*term.nodes.T] = term.weights
    return table


def relative_miss(model, task, clean, row=11, steps=12):
    """Of the forecasts of every run, over the miss of the last true value."""
    origins = Origins(task.everything, np.arange(len(clean)), np.full(len(clean), row))
    truth = clean[:, row + 1 : row + 1 + steps]
    return np.abs(model.predict(origins, steps)[..., 0] - truth).mean() / np.abs(clean[:, [row]] - truth).mean()


def regulation(x, links=LINKS):
    return links @ (x**2 / (1.3**2 + x**2)) - RATES * x


@cache
def genes():
    clean = solved(regulation, uniform(0, 4, 8, NODES), 2.9, 30)  # a step is 0.1
    task = task_of(noisy(clean))
    return clean, task, Equations.fit(task).refit(task)


def test_it_finds_the_law_its_constant_and_its_network():
    model = genes()[2]
    assert model.verdict.found
    assert [term.name for term in model.law.terms] == ["linear", "hill-2"]
    np.testing.assert_array_equal(model.law.links(NODES), LINKS > 0)
    np.testing.assert_allclose(model.law.constants["half"], 1.3, rtol=0.08)
    np.testing.assert_allclose(weights(model.law, "hill-2"), 0.1 * LINKS, rtol=0.08)
    np.testing.assert_allclose(weights(model.law, "linear"), -0.1 * RATES, rtol=0.05)


def test_the_errors_are_of_the_size_of_the_misses_and_the_members_scatter_by_them():
    model = genes()[2]
    own, link = model.law.terms
    misses = np.append((own.weights + 0.1 * RATES) / own.errors, (link.weights - 0.1 * LINKS[LINKS > 0]) / link.errors)
    assert 0.4 < np.sqrt(np.mean(misses**2)) < 2
    assert link.stability.min() == pytest.approx(1)
    assert np.mean(model.members.terms[1].weights.std(0) / link.errors) == pytest.approx(1, abs=0.4)


@pytest.mark.parametrize("change", ["hold", "push", "cut"])
def test_an_intervention_has_its_true_effect(change):
    clean, task, model = genes()
    held, values = np.zeros((8, 21, NODES, 1), bool), np.zeros((8, 21, NODES, 1))
    start, links, free = clean[:, 5].copy(), LINKS.copy(), np.ones(NODES)
    if change == "hold":
        held[:, :, 1], values[:, :, 1], start[:, 1], free[1] = True, 3.0, 3.0, 0
    elif change == "push":
        values[:, 0, 1] = 1.5
        start[:, 1] += 1.5
    else:
        links[0, 1] = 0
    truth = solved(lambda x: free * regulation(x, links), start, 2, 21)[:, 1:] - clean[:, 6:26]
    origins = Origins(task.everything, np.arange(8), np.full(8, 5))
    intervention = Intervention(held, values, ((1, 0),) * (change == "cut"))
    effect = (model.paths(origins, 20, intervention) - model.paths(origins, 20)).mean(0)[..., 0]
    assert np.abs(effect - truth).sum() < 0.06 * np.abs(truth).sum()


def test_a_forecast_reads_nothing_after_its_origin_and_no_other_origin():
    _, task, model = genes()
    origins = Origins(task.everything, np.zeros(4, int), np.array([0, 4, 15, 25]))
    alone = [model.predict(origins[number : number + 1].apart(3), 3) for number in range(4)]
    np.testing.assert_allclose(model.predict(origins, 3), np.concatenate(alone), rtol=1e-9)


def test_the_slope_of_the_mechanism_is_the_true_one_in_scaled_units():
    clean, task, model = genes()
    origins = Origins(task.everything, np.arange(8), np.full(8, 6))
    slopes = model.slope(model.states(origins), origins).mean(0) * model.scaling.knee
    np.testing.assert_allclose(slopes[..., 0], 0.1 * np.array([regulation(x) for x in clean[:, 6]]), atol=0.01)


def test_it_takes_blanks_uneven_times_and_nodes_in_units_of_their_own():
    units, rng = np.array([1, 1e3, 1e-2, 10, 1e5]), np.random.default_rng(2)
    clean = solved(lambda x: x * (RATES - x - 0.5 * LINKS @ x), uniform(0.05, 2, 8, NODES), 5, 101)
    rows = np.sort([np.append(0, rng.choice(np.arange(1, 101), 34, replace=False)) for _ in clean])
    seen = np.take_along_axis(clean, rows[..., None], 1) * units * rng.lognormal(0, 0.02, (8, 35, NODES))
    seen[rng.random(seen.shape) < 0.2] = np.nan
    law = Equations.fit(task_of(seen, times=rows / 2), law="mass-action").law
    np.testing.assert_allclose(weights(law, "mass-action") * units, -0.05 * LINKS, rtol=0.15)


def test_it_takes_noise_in_the_process():
    rng, effects, logs = np.random.default_rng(0), 0.3 * (LINKS - LINKS.T) - 0.05 * np.eye(NODES), [np.zeros(NODES)]
    for _ in range(300):
        logs.append(odeint(lambda z, _: effects @ np.expm1(z), logs[-1], [0, 1])[1] + rng.normal(0, 0.08, NODES))
    task = task_of(np.exp(logs + rng.normal(0, 0.08, (301, NODES)))[None])
    assert EQUATIONS.suits(task)
    model = Equations.fit(task, law="mass-action").refit(task)
    assert model.verdict.found
    np.testing.assert_allclose(weights(model.law, "mass-action"), 0.3 * (LINKS - LINKS.T), atol=0.07)
    for variances in (model.tracker.noise.process, model.tracker.noise.measurement):
        assert np.sqrt(variances.mean()) == pytest.approx(0.08, rel=0.25)


def outbreak(x):
    caught = x[1] * (0.9 * x[0] + 0.05 * LINKS @ x[0])
    return [caught - 0.4 * x[0], -caught]


def neurons(x):
    return [
        x[0] - x[0] ** 3 / 3 - x[1] + RATES / 2 + 0.1 * (LINKS @ x[0] - LINKS.sum(1) * x[0]),
        0.2 * x[0] - 0.1 * x[1],
    ]


def test_it_finds_the_susceptibles_behind_counts():
    seeds = 0.02 * np.eye(NODES)
    clean = 2000 * solved(outbreak, np.stack([seeds, 1 - seeds], 1), 30, 40)[:, :, 0].clip(0)
    task = task_of(np.random.default_rng(0).poisson(clean).astype(float))
    model = Equations.fit(task)
    assert (model.law.hidden, model.tracker.space.kind) == ("susceptible", "counts")
    np.testing.assert_allclose(model.law.constants["population"], 2000, rtol=0.1)
    assert relative_miss(model, task, clean) < 0.15


def test_the_links_of_a_town_that_was_never_reached_stay_possible():
    seeds = 0.02 * np.eye(NODES)
    clean = 2000 * solved(outbreak, np.stack([seeds, 1 - seeds], 1), 30, 25)[:, :, 0].clip(0)
    counts = np.random.default_rng(0).poisson(np.pad(clean, [(0, 0), (0, 0), (0, 1)]))
    panel = nc.Panel.from_array(counts.astype(float), nodes=list("abcdef"))
    graph = nc.fit(panel, 8, model="equations", law="susceptible").network()
    assert not any(source != "f" for source in graph.predecessors("f"))
    weakest_found = min(link["weight"] for *_, link in graph.edges(data=True) if link["stability"] >= 0.8)
    assert all(0 < graph["f"][town]["weight"] < weakest_found for town in "abcde")
    assert not any(link["stability"] for link in graph["f"].values())


def test_it_finds_a_recovery_current():
    clean = solved(neurons, uniform(-1.5, 1.5, 4, 2, NODES), 30, 45)[:, :, 0]
    task = task_of(noisy(clean, 0.05))
    model = Equations.fit(task).refit(task)
    assert (model.law.hidden, model.law.name) == ("recovery", "diffusion")
    np.testing.assert_array_equal(model.law.links(NODES), LINKS > 0)
    assert relative_miss(model, task, clean) < 0.05


def test_it_finds_the_phases_behind_sines():
    phases = solved(
        lambda p: 2 * RATES + 0.3 * (LINKS * np.sin(p - p[:, None])).sum(1), uniform(0, 6, 4, NODES), 11, 45
    )
    task = task_of(noisy(7 + 3 * np.sin(phases), 0.05))
    model = Equations.fit(task)
    np.testing.assert_allclose(weights(model.law, "kuramoto"), 0.25 * 0.3 * LINKS, rtol=0.15)
    assert relative_miss(model, task, 7 + 3 * np.sin(phases)) < 0.05


def test_it_takes_several_variables_a_node():
    clean = solved(neurons, uniform(-1.5, 1.5, 4, 2, NODES), 15, 31).swapaxes(2, 3)
    law = Equations.fit(task_of(noisy(clean)), law="diffusion").law
    states = clean.reshape(-1, NODES, 2)
    truth = 0.5 * np.array([np.transpose(neurons(state.T)) for state in states])
    assert np.linalg.norm(law.slope(states, np.zeros((NODES, 0))) - truth) < 0.03 * np.linalg.norm(truth)


@pytest.mark.parametrize("lag", [0, 1])
def test_a_treatment_acts_where_and_when_it_does(lag):
    doses, kill = (uniform(0, 1, 5, 8) > 0.5).repeat(4, 1), np.array([0, 0.9, 0, 0, 0])
    states = [uniform(0.2, 1.5, 5, NODES)]
    for dose in doses.T[1 - lag : 32 - lag]:
        step = solved(lambda x, dose=dose: x * (RATES - x - np.outer(dose, kill)), states[-1][None], 0.3, 2)
        states.append(step[0, 1])
    values = np.stack(np.broadcast_arrays(noisy(np.stack(states, 1)), doses[..., None]), -1)
    model = Equations.fit(task_of(values, known=1), coupled=False)
    assert model.tracker.lag == lag
    np.testing.assert_allclose(weights(model.law, "treatment"), -0.3 * kill, rtol=0.05)


def test_a_term_of_the_user_is_fitted_and_survives_a_file(tmp_path):
    clean = solved(lambda x: LINKS @ np.exp(-((x / 1.5) ** 2)) - RATES * x, uniform(-3, 3, 6, NODES), 2.9, 30)
    panel = nc.Panel.from_array(noisy(clean))
    model = nc.fit(panel, 5, model="equations", terms=["exp(-(y / width)**2)"])
    np.testing.assert_allclose(model.forecaster.law.constants["width"], 1.5, rtol=0.05)
    model.save(tmp_path / "law.nodecast")
    np.testing.assert_array_equal(
        nc.load(tmp_path / "law.nodecast").forecast(panel).values, model.forecast(panel).values
    )


def test_a_fixed_law_has_just_the_terms_given():
    law = Equations.fit(genes()[1], law=["1", "x", "y**n / (k**n + y**n)"]).law
    assert [term.rates[0][1] for term in law.terms] == ["1", "x0", "y0**n / (k**n + y0**n)"]
    np.testing.assert_allclose([law.constants["k"].mean(), law.constants["n"].mean()], [1.3, 2], rtol=0.15)


def test_the_true_graph_finds_links_that_the_data_alone_does_not():
    ring, law = np.roll(np.eye(16), 1, 1), ["x", "y**2 / (1.69 + y**2)"]  # a graph says more of a sparser network
    task = task_of(noisy(solved(lambda x: ring @ (x**2 / (1.69 + x**2)) - x, uniform(0, 4, 4, 16), 2.9, 20), 0.15))
    graph = GraphPrior(16, np.argwhere(ring.T), np.ones(16), np.zeros((0, 2), int))
    alone, helped = (Equations.fit(replace(task, graph=given), law=law).law.links(16) for given in (None, graph))
    assert np.sum(helped & (ring > 0)) > np.sum(alone & (ring > 0))
    assert np.sum(helped & (ring == 0)) <= np.sum(alone & (ring == 0))


@pytest.mark.parametrize("kind", ["noise", "trends", "season"])
def test_no_law_is_found_where_there_is_none(kind):
    rng, times = np.random.default_rng(3), np.arange(180)[:, None]
    shapes = {"noise": 0, "trends": 0.2 * RATES * times, "season": 8 * np.sin(times / 2.7 + 5 * RATES)}
    task = task_of(20 + shapes[kind] + rng.standard_normal((1, 180, NODES)))
    model = Equations.fit(task)
    assert not model.verdict.found and not model.law.hidden
    assert model.verdict.reason.startswith("No law explains the data")
    assert kind != "noise" or np.abs(model.predict(task.held_out, 8)[:, -1] - 20).max() < 1
    assert kind == "season" or not EQUATIONS.suits(task)


def test_a_series_that_never_varies_or_is_blank_harms_no_other():
    clean = genes()[0]
    values = np.concatenate([noisy(clean), np.broadcast_to([0, 7, np.nan], (8, 30, 3))], -1)
    task = task_of(values)
    model = Equations.fit(task, law="hill-2")
    np.testing.assert_array_equal(model.law.links(8)[:NODES, :NODES], LINKS > 0)
    np.testing.assert_allclose(model.predict(task.held_out, 8)[:, -1, 5:7, 0] - [0, 7], 0, atol=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"law": "hil"}, "Did you mean 'hill'"),
        ({"law": []}, "lists no terms"),
        ({"terms": [len]}, "formulas as text"),
        ({"terms": "x * u"}, "1 or more known covariates"),
        ({"terms": ["x1 * y"]}, "2 or more variables"),
        ({"terms": ["x * z"]}, "no first source"),
        ({"terms": ["x"] * 13}, "at most 12"),
        ({"law": "recovery", "terms": ["y"]}, "no added terms"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(nc.NodecastError, match=message):
        Equations.fit(task_of(uniform(0, 1, 1, 30, NODES)), **options)
