"""From a table to a law and what follows from it, by library and by command."""

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.integrate import odeint

import nodecast as nc

GROWTH, EFFECTS = np.array([0.8, -0.3]), np.array([[-0.002, -0.04], [0.004, -0.005]])  # per day
FEEDING = np.array([0.3, 0])
TIMES = np.arange(0, 20, 0.5)


@pytest.fixture(scope="module")
def table():
    """The predator's column comes first, though it sorts last."""
    rng, runs = np.random.default_rng(0), []
    for run in range(6):
        growth, start = GROWTH + FEEDING * (run < 2), rng.uniform(0.4, 1.8, 2) * [90, 15]
        path = odeint(lambda x, _, growth=growth: x * (growth + EFFECTS @ x), start, TIMES)
        hare, lynx = (path * rng.lognormal(0, 0.02, path.shape)).T
        columns = {"run": run, "time": TIMES, "lynx": lynx, "hare": hare, "food": float(run < 2)}
        runs.append(pd.DataFrame(columns))
    return pd.concat(runs)


@pytest.fixture(scope="module")
def panel(table):
    return nc.Panel.from_frame(table, run="run", known="food")


@pytest.fixture(scope="module")
def model(panel):
    return nc.fit(panel, 4, model="equations", law=["x", "x**2", "x * u", "x * y"])


@pytest.fixture
def saved(model, tmp_path):
    model.save(tmp_path / "m.nodecast")
    return "m.nodecast"


def test_the_true_rates_come_back_in_the_users_units(model, saved, tmp_path):
    hare, lynx, food = sympy.symbols("hare lynx food")
    rates = sympy.Poly(model.equations()["hare"], hare, lynx, food)
    found = [float(rates.coeff_monomial(term)) for term in (hare, hare**2, hare * lynx, hare * food)]
    assert found == pytest.approx([0.8, -0.002, -0.04, 0.3], rel=0.05)
    assert nc.load(tmp_path / saved).equations() == model.equations()


def test_its_equilibria_are_the_true_ones_with_and_without_the_treatment(model):
    for covariates, growth in ((None, GROWTH), ({"food": 1}, GROWTH + FEEDING)):
        found, rest = model.equilibria(covariates)[0], np.linalg.solve(EFFECTS, -growth)
        assert found.state["value"].to_numpy() == pytest.approx(rest, rel=0.02)
        assert found.return_time == pytest.approx(-1 / np.linalg.eigvals(rest[:, None] * EFFECTS).real.max(), rel=0.1)


def test_a_simulated_run_is_one_that_the_model_forecasts(model):
    run = nc.simulate(model, start={"hare": 60, "lynx": 20}, covariates={"food": 1}, steps=16)
    forecast = model.forecast(run.select(lengths=12), future=run.to_frame().drop(columns="value"))
    assert forecast.values[..., 0] == pytest.approx(run.values[:, 12:, :, 0], rel=0.01)


def test_an_update_keeps_the_law_that_forecasts(model, panel):
    updated = model.update(panel)
    assert updated.law.found and updated.law_record.found.best is updated.forecaster.law


def test_the_commands_give_what_the_library_does(model, saved, invoke, tmp_path):
    assert invoke("equations", saved).stdout == f"{model.law}\n"
    invoke("equations", "--from", saved, "-o", "law.tex")
    assert (tmp_path / "law.tex").read_text() == model.law.latex()
    invoke("equations", saved, "-o", "terms.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "terms.parquet"), model.law.terms)
    shown = invoke("equilibria", saved, "--set", "food=1", "-o", "rests.csv").stderr
    rest = model.equilibria({"food": 1})[0].state["value"]
    assert shown.startswith("1. Stable") and "food at 1" in shown and f"hare {rest[0]:.4g}" in " ".join(shown.split())
    assert list(pd.read_csv("rests.csv").query("equilibrium == 1")["value"]) == pytest.approx(list(rest))
    shown = invoke("keystones", saved, "--set", "hare:food=1", "--duration", 5, "-o", "ranking.csv").stderr
    ranking = model.keystones({("hare", "food"): 1}, 5)
    pd.testing.assert_frame_equal(pd.read_csv("ranking.csv"), ranking)
    assert shown.splitlines()[1].split()[:2] == [ranking["node"][0], f"{ranking['effect'][0]:.4g}"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("equations", "Name a table"),
        ("equations m.nodecast --seed 1", "already fitted"),
        ("equations m.nodecast -o law.pdf", "'.tex'"),
        ("equations m.nodecast -o m.nodecast", "also an input"),
        ("equations data.csv --model ridge", "'equations', 'auto'"),
        ("equilibria m.nodecast --set food=much", "not a number"),
        ("equilibria m.nodecast --set rain=1", "which has 'food'"),
        ("keystones m.nodecast --duration 0", "above 0"),
    ],
)
def test_bad_commands_are_refused_in_one_line(saved, invoke, words, message):
    result = invoke(*words.split())
    assert result.returncode == 1 and message in result.stderr and len(result.stderr.splitlines()) == 1


def test_noise_shows_no_law(invoke, tmp_path):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["a", "b"])
    noise.rename_axis("time").to_csv(tmp_path / "noise.csv")
    result = invoke("equations", "noise.csv", "--option", "law=linear")
    assert result.returncode == 0 and result.stdout.startswith("No law") and "/dt" not in result.stdout
    model = nc.fit(nc.Panel.from_array(noise), 2, model="equations", law="linear")
    with pytest.warns(nc.NodecastWarning, match="No law explains"):
        assert model.equations() == {}
    assert model.law.sought and not model.law.found and model.law.terms.empty and model.law.lines == {}
    assert "align" not in model.law.latex()
    for consequence in (model.equilibria, model.keystones, lambda: nc.simulate(model)):
        with pytest.raises(nc.NodecastError, match="No law explains"):
            consequence()


def test_a_model_that_looks_for_no_law_says_which_do(counts):
    model = nc.fit(counts, 2, model="last-value")
    assert not model.law.sought and not model.law.found
    with pytest.raises(nc.NodecastError, match="Fit 'auto' or 'equations'"):
        model.equations()
