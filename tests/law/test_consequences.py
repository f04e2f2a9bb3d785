import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known_laws import ERROR, lotka_volterra, model_with, term
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from scipy.optimize import brentq

import nodecast as nc

RING = np.roll(np.eye(4), 1, 1) + np.roll(np.eye(4), -1, 1)  # its largest eigenvalue is 2
NAMES = ["n0", "n1", "n2", "n3"]


def by_state(equilibria):
    return {tuple(each.state["value"].round(5)): each for each in equilibria}


def test_predator_and_prey_circle_a_neutral_point_with_the_textbook_period():
    found = by_state(lotka_volterra([1.2, -0.3], [[0, -0.8], [0.2, 0]], ["hare", "lynx"]).equilibria())
    assert found.keys() == {(1.5, 1.5), (0, 0)}
    centre, nothing = found[1.5, 1.5], found[0, 0]
    assert (centre.stability, centre.return_time, centre.isolated) == ("neutral", np.inf, True)
    assert centre.period == pytest.approx(2 * np.pi / np.sqrt(1.2 * 0.3))
    assert nothing.eigenvalues == pytest.approx([1.2, -0.3])
    assert (nothing.stability, nothing.absent, nothing.chance_stable) == ("unstable", ("hare", "lynx"), 0)


def test_strong_competitors_have_two_stable_states_and_a_saddle_between():
    equilibria = lotka_volterra([1, 1], [[-1, -1.5], [-1.5, -1]]).equilibria()
    stabilities = {state: each.stability for state, each in by_state(equilibria).items()}
    assert stabilities == {(1, 0): "stable", (0, 1): "stable", (0.4, 0.4): "unstable", (0, 0): "unstable"}
    assert [each.return_time for each in equilibria[:2]] == pytest.approx([2, 2])


@settings(max_examples=4)
@given(st.integers(0, 10_000), st.integers(2, 5))
def test_a_community_rests_where_its_linear_system_says(seed, nodes):
    rng = np.random.default_rng(seed)
    effects, rest = (
        rng.uniform(-0.2, 0.2, (nodes, nodes)) * (1 - np.eye(nodes)) - np.eye(nodes),
        rng.uniform(0.5, 1.5, nodes),
    )
    found = lotka_volterra(-effects @ rest, effects).equilibria()[0]
    eigenvalues = np.sort_complex(np.linalg.eigvals(rest[:, None] * effects))[::-1]
    assert found.state["value"].to_numpy() == pytest.approx(rest)
    assert found.eigenvalues == pytest.approx(eigenvalues, abs=1e-6)
    assert found.return_time == pytest.approx(-1 / eigenvalues[0].real)
    # The draws scale every growth rate, and so the equilibrium, by 1 ± ERROR.
    assert found.state["hi-95"].to_numpy() == pytest.approx(rest * (1 + 1.96 * ERROR))
    assert (found.chance_stable, found.within_data) == (1, True)


@pytest.mark.parametrize("infection", [0.3, 0.48, 0.52, 1.0])
def test_an_infection_persists_only_above_its_threshold(infection):
    terms = [term("x0", -np.ones(4)), term("(1 - x0) * y0", infection * RING)]
    equilibria, reproduction = model_with(terms, NAMES, high=1).equilibria(), 2 * infection
    assert equilibria[-1].absent == tuple(NAMES)
    assert equilibria[-1].eigenvalues[0] == pytest.approx(reproduction - 1)
    assert [each.stability for each in equilibria] == (["stable", "unstable"] if reproduction > 1 else ["stable"])
    assert equilibria[0].state["value"].to_numpy() == pytest.approx(max(1 - 1 / reproduction, 0))
    assert equilibria[0].return_time == pytest.approx(1 / abs(reproduction - 1))


def test_an_outbreak_starts_unstable_and_ends_at_its_final_size():
    terms = [term("x0", [-0.5, -0.5]), term("x0 * x1", [1, 1]), term("x0 * x1", [-1, -1], coordinate=1)]
    model = model_with(terms, ["a", "b"], low=np.array([0, 0.9]), high=np.array([0.1, 1.05]), hidden="susceptible")
    found = {each.stability: each for each in model.equilibria()}
    infected, susceptible = 0.04, 0.96
    spared = brentq(lambda s: s - 0.5 * np.log(s / susceptible) - infected - susceptible, 1e-3, 0.5)
    assert found.keys() == {"neutral", "unstable"} and not any(each.isolated for each in found.values())
    assert found["neutral"].state["value"].to_numpy() == pytest.approx([0, spared] * 2, abs=1e-4)
    assert found["unstable"].eigenvalues[0] == pytest.approx(susceptible - 0.5)


def test_a_law_that_never_rests_has_no_equilibrium():
    assert (
        model_with([term("1", [0.2, 0.3]), term("sin(y0 - x0)", [[0, 0.1], [0.1, 0]])], ["a", "b"]).equilibria() == []
    )


def test_a_treatment_moves_the_equilibrium():
    terms = [term("x0", [1, 1]), term("x0**2", [-1, -2]), term("x0 * u0", [0.5, 0.5])]
    model = model_with(terms, ["a", "b"], known_at=[0], variables=["value", "diet"], known="diet")
    for covariates, rest in ((None, [1, 0.5]), ({"diet": 1}, [1.5, 0.75]), ({("b", "diet"): 2}, [1, 1])):
        assert model.equilibria(covariates)[0].state["value"].to_numpy() == pytest.approx(rest)
    for wrong, words in (({"food": 1}, "'diet'"), ({"diet": "on"}, "one number"), ({("c", "diet"): 1}, "no node")):
        with pytest.raises(nc.NodecastError, match=words):
            model.equilibria(wrong)


def test_the_predator_of_the_best_competitor_is_the_keystone():
    growth = np.array([1, 1, 1, -0.2])
    effects = np.array([[-1, -0.2, -0.2, -1.5], [-1.3, -1, -0.1, 0], [-1.2, -0.1, -1, 0], [1, 0, 0, -0.3]])
    ranking = lotka_volterra(growth, effects, NAMES).keystones()
    rest, size = np.linalg.solve(effects, -growth), np.hypot(1, 0.5)
    assert tuple(ranking.loc[0, ["node", "lost", "outcome"]]) == ("n3", 2, "settles")
    for node, row in ranking.set_index("node").iterrows():
        others = np.array(NAMES) != node
        end = solve_ivp(lambda _, x: x * (growth + effects @ x), (0, 500), rest * others, rtol=1e-9, atol=1e-12).y[
            :, -1
        ]
        changes = (end - rest) * others
        assert row["effect"] == pytest.approx(np.abs(changes).sum() / 3 / size, abs=1e-3)
        assert row["most_moved"] == NAMES[np.abs(changes).argmax()]
        assert row["change"] == pytest.approx(changes[np.abs(changes).argmax()], abs=1e-3)
        assert row["lo-95"] < row["effect"] < row["hi-95"]


def test_a_species_that_was_driven_out_returns_when_its_rival_goes():
    ranking = lotka_volterra([1, 1], [[-1, 0], [-6, -1]], ["winner", "loser"]).keystones()
    assert tuple(ranking.loc[0, ["node", "most_moved"]]) == ("winner", "loser")
    assert list(ranking["change"]) == pytest.approx([1, 0], abs=1e-3)


@pytest.mark.parametrize(("constant", "link", "sign"), [(0, "1 / (1 + y0**2)", 1), (2, "y0**2 / (1 + y0**2)", -1)])
def test_knocking_out_a_repressor_lifts_only_its_target_however_the_law_is_written(constant, link, sign):
    terms = [
        term("x0", [-1, -1, -1]),
        term("1", [1, constant, 1]),
        term(link, [[0, 0, 0], [2 * sign, 0, 0], [0, 0, 0]]),
    ]
    ranking = model_with(terms, NAMES[:3]).keystones()
    assert list(ranking["most_moved"]) == ["n1", "", ""]
    assert list(ranking["change"]) == [pytest.approx(1, abs=1e-4), 0, 0]


def test_a_removed_node_is_no_sink_for_diffusion():
    terms = [term("x0", [-1, -1]), term("1", [303, 300]), term("y0 - x0", [[0, 1], [1, 0]])]
    ranking = model_with(terms, ["a", "b"], low=299, high=304).keystones().set_index("node")
    assert list(ranking.loc[["a", "b"], "change"]) == pytest.approx([-1, 1], abs=0.01)


def test_a_system_that_dies_down_is_ranked_by_its_course():
    flows = np.array([[-1, 0], [0.8, -0.5]])
    model = model_with([term("x0", np.diag(flows)), term("y0", np.tril(flows, -1))], ["a", "b"])

    def mean_lost(duration):
        return -np.linalg.solve(flows, (expm(flows * duration) - np.eye(2)) @ [0.8, 0])[1] / duration

    with pytest.warns(nc.NodecastWarning, match="duration of 10"):
        assert model.keystones()["change"][0] == pytest.approx(mean_lost(10), rel=5e-3)
    assert model.keystones(duration=2)["change"][0] == pytest.approx(mean_lost(2), rel=5e-3)
    for duration in (0, -1, np.nan, 1e9, "long"):
        with pytest.raises(nc.NodecastError, match="duration must be"):
            model.keystones(duration=duration)


def test_prey_without_a_limit_runs_away_and_a_cycle_is_averaged():
    ranking = lotka_volterra([0.4, -0.3], [[0, -0.4], [0.3, 0]], ["hare", "lynx"]).keystones().set_index("node")
    assert list(ranking["outcome"]) == ["runs away", "settles"] and list(ranking.index) == ["lynx", "hare"]
    assert ranking.loc["hare", "change"] == pytest.approx(-1, abs=0.01)  # Volterra: a cycle's mean is the equilibrium
