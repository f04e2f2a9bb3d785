"""Links and what-ifs, against systems whose truth is known."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import nodecast as nc
from nodecast.data.series import Series
from nodecast.mechanism.links import find_links
from nodecast.progress import Monitor
from nodecast.scoring.task import Task

WEB = {"nodes": 8, "runs": 40, "steps": 30, "duration": 8, "p": 0.2}


def test_a_driver_is_found_with_its_direction_and_sign(plain_auto, invoke, tmp_path):
    noise = np.random.default_rng(0).standard_normal((150, 3))
    values = noise.copy()
    for t in range(1, 150):
        values[t] += 0.5 * values[t - 1] - [0, 0.9 * values[t - 1, 0], 0]
    pd.DataFrame(values * [1e-3, 1e4, 1], columns=["rain", "dust", "other"]).to_csv(
        tmp_path / "data.csv", index_label="t"
    )
    plain_auto(nc.read(tmp_path / "data.csv"), 4).save(tmp_path / "model")
    for name in ("links.csv", "links.graphml"):
        assert "Found 1 link " in invoke("network", "data.csv", "--from", "model", "-o", name).stderr
    top = pd.read_csv(tmp_path / "links.csv").iloc[0]
    assert list(top.index) == ["source", "target", "weight", "stability"]
    assert (top["source"], top["target"]) == ("rain", "dust") and top["stability"] >= 0.8
    assert top["weight"] == pytest.approx(-0.9 * values[:, 0].std() / values[:, 1].std(), rel=0.35)
    for graph in (nx.read_graphml(tmp_path / "links.graphml"), nc.load(tmp_path / "model").network()):
        assert "other" in graph and graph["rain"]["dust"]["weight"] == pytest.approx(top["weight"])


@pytest.mark.parametrize("season", [0, 3])
@pytest.mark.parametrize("seed", range(3))
def test_unlinked_series_give_almost_no_links(season, seed):
    rng, t = np.random.default_rng(seed), np.arange(300.0)
    values = rng.standard_normal((300, 20)) + season * np.sin(2 * np.pi * t[:, None] / 26.3 + seed * rng.random(20))
    task = Task.split(Series.from_runs([(t, values[..., None])], 1, 0), 4, None, "mae", True, 0, Monitor())
    assert np.sum(find_links(task, None).stability >= 0.8) <= 0.01 * 380


@pytest.fixture(scope="module")
def web(plain_auto):
    system = nc.simulate("food-web", **WEB)
    noisy = system.values + 0.005 * np.random.default_rng(0).standard_normal(system.values.shape)
    return system, plain_auto(
        nc.Panel.from_array(noisy[:34], system.times[0], system.nodes), 12, 8, slow=("network-ode",)
    )


def test_the_food_web_is_forecast_and_its_links_are_found(web):
    system, model = web
    errors = model.scores.set_index("model")["error"]
    assert errors["network-ode"] < 0.2 * errors["ridge"] and model.network().graph["method"] == "network-ode"
    signs = np.sign((system.links[0] - system.links[0].T).toarray())
    found = nx.to_numpy_array(model.network(), system.nodes, weight="stability").T >= 0.8
    weights = nx.to_numpy_array(model.network(), system.nodes).T
    assert np.mean(np.sign(weights[found]) == signs[found]) >= 0.9 and found.sum() >= 0.8 * np.count_nonzero(signs)


@pytest.mark.parametrize("kind", ["clamp", "cut"])
def test_what_ifs_match_the_true_system(kind, web):
    system, model = web
    one_way = system.links[0].toarray() * (system.links[0].T.toarray() == 0)
    target, source = (system.nodes[index] for index in np.unravel_index(one_way.argmax(), one_way.shape))
    change = {"clamp": {source: 1.4}} if kind == "clamp" else {"cut": [(source, target), (target, source)]}
    effect = (nc.simulate("food-web", **WEB, **change, after=7).values - system.values)[34:, 8:20]
    result = model.forecast(system.select(slice(34, None), lengths=8), **change)
    assert nc.mae(effect, result.difference.values) < 0.15 * np.abs(effect).mean()
    np.testing.assert_allclose(result.values - result.baseline.values, result.difference.values, atol=1e-12)
    assert {"baseline", "difference-lo-80", "baseline-hi-95"} <= set(result.to_frame())


def test_spans_and_pushes_start_on_time(web):
    system, model = web
    history, times = system.select(slice(34, 36), lengths=8), system.times[0, 8:]
    held = model.forecast(history, clamp={"n1": (1.2, times[3], times[5])})
    assert np.abs(held.difference.values[:, :3]).max() < 1e-6 and np.all(held.values[:, 8:, 1] != 1.2)
    assert np.all(held.quantiles([0.1, 0.9])[:, :, 3:6, 1] == 1.2)
    pushed = model.forecast(history, push={"n1": (0.3, times[2])}).difference.values[..., 0]
    np.testing.assert_allclose(
        pushed[:, :3], np.tile(0.3 * np.outer([0, 0, 1], np.arange(8) == 1), (2, 1, 1)), atol=1e-6
    )
    np.testing.assert_allclose(pushed[:, 3, 1], 0.3, atol=0.12)


def test_a_scenario_outside_the_data_is_flagged_and_a_wrong_one_refused(web, counts):
    system, model = web
    history = system.select(34, lengths=8)
    with pytest.warns(nc.NodecastWarning, match="leaves the range of the data"):
        assert model.forecast(history, clamp={"n1": 6}).notes
    for change, message in [
        ({"clamp": {"fox": 0}}, "no node 'fox'"),
        ({"cut": ["n1"]}, "pair"),
        ({"push": {"n1": (1, 99)}}, "outside the forecast"),
    ]:
        with pytest.raises(nc.NodecastError, match=message):
            model.forecast(history, **change)
    with pytest.raises(nc.NodecastError, match="cannot hold"):
        nc.fit(counts, 2, model="ridge").forecast(counts, clamp={"Vas": 0})


def test_an_uncoupled_model_has_no_network(web):
    model = nc.fit(web[0], 12, 8, "network-ode", coupled=False, iterations=6)
    with pytest.raises(nc.NodecastError, match="no network"):
        model.network()
