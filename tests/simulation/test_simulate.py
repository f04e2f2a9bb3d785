from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from scipy.integrate import odeint

import nodecast as nc
from nodecast.readers.edges import read_edges
from nodecast.simulation.dynamics import DYNAMICS

# Table II: f(xᵢ, traits) and g(xᵢ, xⱼ).
TERMS = {
    "population": (lambda x, _: -(x**0.5), lambda own, other: other**0.2),
    "regulatory": (lambda x, _: -x, lambda own, other: other**2 / (1 + other**2)),
    "mutualistic": (lambda x, _: x * (1 - x**2), lambda own, other: own * other / (1 + other)),
    "neural": (lambda x, _: -x, lambda own, other: 1 / (1 + np.exp(-(other - 1)))),
    "lotka-volterra": (lambda x, traits: x * (traits[0] - traits[1] * x), lambda own, other: -own * other),
    "sis": (lambda x, traits: -traits[0] * x, lambda own, other: (1 - own) * other),
}


@pytest.mark.parametrize("name", TERMS)
def test_dynamics_match_an_independent_solve(name):
    drawn = []
    dynamics = DYNAMICS[name]
    watched = replace(dynamics, build=lambda links, traits: drawn.append(traits) or dynamics.build(links, traits))
    panel = nc.simulate(watched, "sf", nodes=60, runs=1, steps=20)
    (f, g), a, traits = TERMS[name], panel.links[0].toarray(), drawn[0]
    if name == "sis":
        assert np.abs(np.linalg.eigvals(a / traits[0][:, None])).max() == pytest.approx(1.5)
    path = panel.values[0, ..., 0]
    exact = odeint(
        lambda x, _: f(x, traits) + (a * g(x[:, None], x)).sum(1), path[0], panel.times[0], rtol=1e-10, atol=1e-12
    )
    np.testing.assert_allclose(path, exact, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("name", TERMS)
def test_a_cut_moves_only_what_the_link_leads_to(name):
    settings = {
        "graph": nx.DiGraph([("a", "b"), ("b", "a"), ("b", "c"), ("c", "d"), ("d", "c"), ("c", "e"), ("e", "c")])
    }
    whole, cut = (nc.simulate(name, **settings, runs=1, steps=9, cut=cuts).values[0] for cuts in ([], [("d", "c")]))
    np.testing.assert_allclose(cut[:, :2], whole[:, :2], rtol=1e-5, atol=1e-7)
    assert np.abs(cut[:, 2] - whole[:, 2]).max() > 1e-3


def test_coupled_systems_follow_their_equations():
    rng = np.random.default_rng(0)
    a, traits, (x, y) = rng.random((4, 4)), rng.uniform(0.5, 1.5, (2, 4)), rng.random((2, 4))
    caught = y * ((0.55 + 0.35 * traits[0]) * x + 0.035 * a @ x)
    expected = {
        "oscillators": (x, 2 * traits[0] + 0.2 * (a * np.sin(x - x[:, None])).sum(1)),
        "food-web": (x, x * ((0.5 * (a - a.T) - 0.06 * np.eye(4)) @ (x - 1))),
        "outbreak": ([x, y], [caught - 0.35 * x, -caught]),
        "neurons": (
            [x, y],
            [x - x**3 / 3 - y + 0.55 * traits[0] + 0.06 * (a * (x - x[:, None])).sum(1), 0.18 * (x + 0.7 - 0.75 * y)],
        ),
    }
    for name, (state, slope) in expected.items():
        np.testing.assert_allclose(DYNAMICS[name].build(sparse.csr_array(a), traits)(np.array(state)), slope)
        panel = nc.simulate(name, nodes=6, runs=2, steps=5)
        assert panel.same_nodes and len(panel.links) == 1 and np.isfinite(panel.values).all()


def test_own_terms_on_an_own_graph_give_the_closed_form():
    dynamics = nc.Dynamics.from_terms(lambda x: -x, lambda own, other: other, start=(1, 1), duration=2)
    panel = nc.simulate(dynamics, graph=nx.DiGraph([("a", "b", {"weight": 3})]), runs=1, steps=9)
    t = panel.times[0]
    np.testing.assert_allclose(panel.values[0, ..., 0], np.c_[np.exp(-t), (1 + 3 * t) * np.exp(-t)], rtol=1e-7)


@pytest.mark.parametrize("topology", ["er", "sf", "community"])
def test_shifts_change_what_they_name(topology):
    usual, denser, heavier, elsewhere = (
        nc.simulate("neural", topology, runs=2, steps=2, shift=shift)
        for shift in (None, "topology", "weights", "start")
    )
    assert np.diff(usual.links[0].indptr).min() > 0 and (usual.links[0] != usual.links[1]).nnz
    assert denser.links[0].nnz > 1.3 * usual.links[0].nnz
    assert 0.5 <= usual.links[0].data.min() < usual.links[0].data.max() <= 1.5 < 2 <= heavier.links[0].data.min()
    assert elsewhere.values[:, 0].mean() == pytest.approx(6, abs=0.3)


def test_noise_is_relative_and_seeds_repeat():
    clean, noisy, again = (nc.simulate("neural", nodes=30, runs=2, noise=noise).values for noise in (0, 0.05, 0.05))
    assert np.std(noisy / clean - 1) == pytest.approx(0.05, rel=0.05)
    np.testing.assert_array_equal(noisy, again)


@pytest.mark.parametrize(
    "text", ["1,2\r2,3\r3,3\r", "source,target\n1,2\n2,3\n3,3\n", "a\tb\tweight\n1\t2\t1\n2\t3\t2\n3\t3\t1\n"]
)
def test_edge_lists(text, tmp_path):
    (tmp_path / "edges.csv").write_bytes(text.encode())
    assert sorted(read_edges(tmp_path / "edges.csv").edges) == [("1", "2"), ("2", "3"), ("3", "3")]


def test_a_large_sparse_network_runs():
    assert nc.simulate("regulatory", "sf", nodes=20_000, runs=1, steps=3).values.shape == (1, 3, 20_000, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dynamics": "sir"}, "Did you mean 'sis'"),
        ({"topology": "ring"}, "topology"),
        ({"p": 2}, "chances"),
        ({"nodes": 10**7}, "GB"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(nc.NodecastError, match=message):
        nc.simulate(**{"dynamics": "sis"} | options)
