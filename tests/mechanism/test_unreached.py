"""A town that no outbreak reached at the fit follows the others' law, and the user's graph tells whom it infects."""

import networkx as nx
import numpy as np
import pytest
from scipy.integrate import odeint

import nodecast as nc

pytestmark = pytest.mark.filterwarnings("ignore:Node 'f' was zero throughout the fit")
TOWNS, ROADS = list("abcdef"), [tuple(pair) for pair in ("ab", "bc", "cd", "de", "ea", "fa")]
LINKS = nx.to_numpy_array(nx.DiGraph(ROADS), TOWNS).T
WINDOW, HORIZON, PEOPLE = 12, 12, 2000


def outbreak(first):
    def rate(state, _):
        infected, susceptible = state.reshape(2, -1)
        caught = susceptible * (0.6 * infected + 0.03 * LINKS @ infected)
        return np.append(caught - 0.25 * infected, -caught)

    seed = 0.02 * (np.array(TOWNS) == first)
    return PEOPLE * odeint(rate, np.append(seed, 1 - seed), np.arange(40))[:, : len(TOWNS)].clip(0)


def counted(runs):
    return nc.Panel.from_array(np.random.default_rng(0).poisson(runs).astype(float), nodes=TOWNS)


@pytest.mark.parametrize(("graph", "infects"), [(ROADS, True), ([*map(tuple, ("ac", "bd", "ce", "fa"))], False)])
def test_an_outbreak_from_there_spreads_only_by_a_graph_that_has_proved_right(graph, infects):
    model = nc.fit(
        counted([outbreak(town) for town in "abcde"]), HORIZON, WINDOW, "equations", law="susceptible", graph=graph
    )
    run = outbreak("f")
    forecast, truth = model.forecast(counted(run[None, :WINDOW])), run[WINDOW : WINDOW + HORIZON]
    assert np.abs(forecast.values[0, :, -1, 0] / truth[:, -1] - 1).mean() < 0.15 and "same law" in forecast.notes[0]
    law = model.forecaster.law
    assert law.links(len(TOWNS))[0, -1] == infects
    if infects:
        weights = {
            tuple(nodes): weight
            for term in law.terms
            if term.is_link
            for nodes, weight in zip(term.nodes, term.weights, strict=True)
        }
        assert weights[0, 5] == pytest.approx(0.03, rel=0.3)
        assert model.network()["f"]["a"]["stability"] == 0
