"""`network()` and `cut=` speak of the same graph."""

from unittest import mock

import numpy as np
import pytest

import nodecast as nc

pytestmark = pytest.mark.filterwarnings("ignore::nodecast.NodecastWarning")
OWN, LINK = 0.5, 0.8


def chain(nodes, steps):
    """0 drives 1, which drives 2. The last value of 0 is high."""
    values = np.random.default_rng(0).standard_normal((steps, nodes))
    values[-1, 0] = 3
    for t in range(1, steps):
        values[t] += OWN * values[t - 1]
        values[t, 1:3] += LINK * values[t - 1, :2]
    return nc.Panel.from_array(100 + values)


@pytest.fixture(scope="module")
def small(plain_auto):
    panel = chain(4, 1000)
    return panel, plain_auto(panel, 3)


@pytest.fixture(scope="module")
def large():
    """More nodes than are listed as sources, and an ODE that has learnt nothing, so the links are the regression's."""
    panel = chain(30, 400)
    with (
        mock.patch("nodecast.forecasters.network_ode.model.MOST_DENSE", 20),
        mock.patch("nodecast.mechanism.evidence.MOST_SOURCES", 20),
    ):
        return panel, nc.fit(panel, 3, model="network-ode", iterations=6)


def test_a_cut_takes_away_what_the_regressions_link_carries(small, tmp_path):
    panel, model = small
    model.save(tmp_path / "model")
    effect = nc.load(tmp_path / "model").forecast(panel, cut=[("0", "1")], clamp={"0": 102}).difference.values
    effect = effect - model.forecast(panel, clamp={"0": 102}).difference.values
    lost = -2 * LINK * np.array([1, 1 + OWN, 1 + OWN + OWN**2])
    passed_on = LINK * np.array([0, lost[0], lost[1] + OWN * lost[0]])
    assert model.network().graph["method"] == "regression"
    np.testing.assert_allclose(effect[0, :, :, 0], np.column_stack([[0] * 3, lost, passed_on, [0] * 3]), 0.2, 0.1)


def test_the_interval_of_a_cut_allows_for_the_loss_of_an_amounts_whole_flow(plain_auto):
    amounts = nc.Panel.from_array(chain(4, 1000).values - 96)
    difference = plain_auto(amounts, 3).forecast(amounts, cut=[("0", "1")]).difference
    low, high = (bound[0, 0, 1, 0] for bound in difference.interval(95))
    assert low < -LINK * amounts.values[0, -1, 0, 0] < high


def test_a_large_network_is_fitted_and_a_listed_link_can_be_cut(large):
    panel, model = large
    assert model.forecaster.members[0].coupling.links.shape == (30, 16)
    assert 0 in model.forecaster.members[0].coupling.sources()[1]
    assert model.network()["0"]["1"]["stability"] >= 0.8
    effect = model.forecast(panel, cut=[("0", "1")]).difference.values[0, 0, 1, 0]
    assert effect == pytest.approx(-LINK * (panel.values[0, -1, 0, 0] - 100), rel=0.35)


def test_a_cut_of_a_listed_link_that_was_not_found_moves_nothing_but_has_its_doubt(large):
    panel, model = large
    doubtful = [edge for edge in model.network().edges(data=True) if edge[2]["stability"] < 0.8]
    source, target, _ = max(doubtful, key=lambda edge: abs(edge[2]["weight"]))
    result = model.forecast(panel, cut=[(source, target)])
    low, high = (bound[0, 0, int(target), 0] for bound in result.difference.interval(95))
    assert not result.difference.values.any() and low < -1e-3 and high > 1e-3
    assert f"no link from '{source}' to '{target}'" in result.notes[0]


def test_a_cut_of_a_link_that_is_not_there_is_refused(large, small):
    panel, model = large
    graph = model.network()
    source = next(node for node in panel.nodes[2:] if not graph.has_edge(node, "1"))
    with pytest.raises(nc.NodecastError, match=f"no link from '{source}' to '1'"):
        model.forecast(panel, cut=[(source, "1")])
    with pytest.raises(nc.NodecastError, match="no link to cut"):
        nc.fit(small[0], 3, model="ridge").forecast(small[0], cut=[("0", "1")])
