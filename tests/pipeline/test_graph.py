"""A user's graph helps where it is true, does no harm where it is wrong, and is told so."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import nodecast as nc
from nodecast.data.graph import Given, GraphPrior

NODES, LEARNT = 30, 70
RING = [(f"{node}", f"{(node + 1) % NODES}") for node in range(NODES)]
SHUFFLED = [(f"{node}", f"{(node + 11) % NODES}") for node in range(NODES)]


@pytest.fixture(scope="module")
def ring():
    """Each node drives the next. The history is too short to learn so many links one by one."""
    values = np.random.default_rng(0).standard_normal((400, NODES))
    for t in range(1, len(values)):
        values[t] += 0.2 * values[t - 1] + 0.7 * np.roll(values[t - 1], 1)
    return 50 + values


def fit(ring, graph, model="ridge-graph"):
    return nc.fit(nc.Panel.from_array(ring[:LEARNT]), 1, model=model, graph=graph)


def later_error(model, ring):
    windows = np.lib.stride_tricks.sliding_window_view(ring[LEARNT:], 20, 0).swapaxes(1, 2)[::10]
    return nc.mae(windows[:, -1], model.forecast(nc.Panel.from_array(windows[:, :-1])).values[:, 0, :, 0])


def test_a_true_graph_helps_even_the_wrong_way_round_and_a_shuffled_one_does_no_harm(ring):
    plain = later_error(fit(ring, None), ring)
    for graph in (RING, [pair[::-1] for pair in RING]):
        model = fit(ring, graph)
        assert model.graph_check.helped and later_error(model, ring) < 0.85 * plain
    assert "of them it lists the other way round" in model.describe()
    model = fit(ring, SHUFFLED)
    assert later_error(model, ring) < 1.03 * plain
    assert "did not help the forecasts. The data supports 0 of its 30 links" in model.describe()


def test_each_link_gets_its_verdict_also_in_a_file(ring, tmp_path):
    graph = [*((*pair, 1) for pair in RING[2:]), (*RING[1], 0), ("0", "9", 1)]
    nc.fit(nc.Panel.from_array(ring), 1, model="ridge-graph", graph=graph).save(tmp_path / "model")
    model = nc.load(tmp_path / "model")
    verdicts = model.graph_check.links.set_index(["source", "target"])["verdict"].to_dict()
    expected = {RING[0]: "missing", RING[1]: "contradicted", ("0", "9"): "not supported"}
    assert verdicts == dict.fromkeys(RING, "supported") | expected
    assert [model.network().edges[pair]["given"] for pair in RING[:3]] == ["unlisted", "ruled out", "believed"]


@pytest.mark.filterwarnings("ignore:The data cannot tell the network")
def test_the_graph_ranks_links_that_a_short_history_barely_shows(ring):
    def ranked_first(graph):
        short = nc.fit(nc.Panel.from_array(ring[:24]), 1, model="ridge-graph", graph=graph)
        weights = np.abs(nx.to_numpy_array(short.network(), [str(node) for node in range(NODES)]))
        return np.sum(weights.argmax(0) == (np.arange(NODES) - 1) % NODES)

    assert ranked_first(RING) > ranked_first(SHUFFLED) + 5


def test_the_lift_is_the_rate_of_found_links_over_the_average():
    believed = np.array(RING, int)
    prior, found = GraphPrior(NODES, believed, np.ones(NODES), np.array([[0, 5]])), np.zeros((NODES, NODES), bool)
    found[believed[:, 1], believed[:, 0]] = True
    assert prior.given()[[1, 0, 5, 7], [0, 1, 0, 0]].tolist() == [Given.BELIEVED, Given.REVERSED, Given.RULED_OUT, 0]
    assert np.exp(prior.log_lift(found)[1, 0]) == pytest.approx(NODES - 1, rel=0.05)
    assert prior.log_lift(~np.eye(NODES, dtype=bool))[[1, 7], 0] == pytest.approx(0, abs=0.05)


def test_a_graph_is_borne_out_only_by_more_links_than_luck_would_give():
    prior = GraphPrior(NODES, np.array(RING, int), np.ones(NODES), np.zeros((0, 2), int))
    ring, other = (np.roll(np.eye(NODES, dtype=bool), shift, 0) for shift in (1, 11))
    few = np.arange(NODES) < 3
    assert prior.is_borne_out(ring) and prior.is_borne_out(ring.T) and prior.is_borne_out(ring | other)
    assert prior.is_borne_out(np.where(few, ring, other)) is False and prior.is_borne_out(other & few) is None
    assert prior.is_borne_out(ring & few)  # three of three, each with a chance of one in 29


def test_a_graph_that_no_candidate_keeps_changes_nothing(ring, monkeypatch):
    monkeypatch.setattr("nodecast.pipeline.choice.QUICK", ("last-value", "ridge", "ridge-graph"))
    monkeypatch.setattr("nodecast.pipeline.choice.SLOW", ())
    plain, misled = (nc.fit(nc.Panel.from_array(ring), 1, graph=graph) for graph in (None, SHUFFLED))
    assert misled.candidates == plain.candidates and not misled.graph_check.helped


def test_the_commands_take_a_graph(ring, invoke, tmp_path):
    pd.DataFrame(ring[:150, :6], columns=list("abcdef")).to_csv(tmp_path / "data.csv", index_label="time")
    (tmp_path / "roads.csv").write_text("from,to\na,b\nb,c\nf,c\n")
    result = invoke("network", "data.csv", "--model", "ridge-graph", "--graph", "roads.csv", "-o", "links.csv")
    assert "supports 2 of its 3 links, and shows 3 that it lacks" in result.stderr
    assert pd.read_csv(tmp_path / "links.csv").set_index(["source", "target"])["given"]["a", "b"] == "believed"
    refused = invoke("forecast", "data.csv", "--horizon", 1, "--model", "ridge", "--graph", "roads.csv")
    assert refused.returncode == 1 and "cannot use a graph" in refused.stderr


def test_a_backtest_and_an_update_keep_the_graph(ring):
    panel = nc.Panel.from_array(ring[:LEARNT])
    scores = nc.backtest(panel, 1, "ridge-graph", graph=RING, folds=3).scores.set_index("model")["mae"]
    assert scores["ridge-graph"] < 0.85 * scores["ridge"]
    updated = fit(ring, RING).update(nc.Panel.from_array(ring[: LEARNT + 5, :-1]))
    assert len(updated.graph_check.graph) == NODES - 2
    assert np.isfinite(updated.forecast(nc.Panel.from_array(ring[:99, :-1]), push={"0": 1}).values).all()
