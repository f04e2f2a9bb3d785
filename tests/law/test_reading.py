import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sympy
from known_laws import STEP, lotka_volterra, model_with, term

import nodecast as nc
from nodecast.forecasters.equations.formula import meaning, names_in, renamed
from nodecast.forecasters.equations.library import INTERACTIONS

AWKWARD = [
    "I",
    "S",
    "E",
    "lambda",
    "a b",
    "x_1%",
    "=cmd",
    "東京",
    "1",
    "x0",
    "\\input{f}$&#^~",
    "a\nb",
    "__import__('os')",
]


def test_it_reads_as_a_textbook_would_have_it():
    law = lotka_volterra([1.2, -0.3], [[-0.05, -0.8], [0.2, 0]], ["hare", "snowy owl"]).law
    assert law.lines == {
        "hare": ("d(hare)/dt = 1.2 * hare - 0.05 * hare**2 - 0.8 * hare * 'snowy owl'",),
        "snowy owl": ("d('snowy owl')/dt = -0.3 * 'snowy owl' + 0.2 * 'snowy owl' * hare",),
    }
    assert (
        r"\frac{d\,\text{snowy owl}}{dt} &= - 0.3\,\text{snowy owl} + 0.2\,\text{hare}\,\text{snowy owl}" in law.latex()
    )
    row = law.terms.iloc[2]
    assert tuple(row[["node", "source", "parameter", "stability"]]) == ("hare", "snowy owl", "weight", 1)
    assert list(row[["value", "lo-95", "hi-95"]]) == pytest.approx([-0.8, -0.8 * 1.0196, -0.8 * 0.9804])


FORMULAS = {formula: one.logs for one in INTERACTIONS.values() for formula in one.formulas if "z" not in formula}
FORMULAS |= dict.fromkeys(["-x * y + 1", "-(x - y)", "-y**2", "pos(y - k)", "sqrt(y)", "2"], False)


@pytest.mark.parametrize(
    ("formula", "low"), [(formula, low) for formula, logs in FORMULAS.items() for low in ((0,) if logs else (0, -2))]
)
def test_sympy_and_the_text_give_the_slopes_that_the_model_solves(formula, low):
    formula = renamed(formula, {"x": "x0", "y": "y0"})
    keys = {meaning(name).key for name in names_in(formula) if meaning(name).kind == "constant"}
    constants = {key: [-0.5 if key == "threshold" else 2.5, 1.5] for key in keys}
    terms = [term("1", [0.25, -0.5]), term(formula, [[0, -1.5], [2, 0]])]
    model = model_with(terms, ["a", "b"], low=low, constants=constants)
    state = np.array([0.7, low + 1.25])
    slopes = model.law_record.found.best.slope(state[:, None], np.zeros((2, 0)))[:, 0] / STEP
    names = {"a": state[0], "b": state[1]}
    functions = {"pos": lambda x: max(x, 0), "sigmoid": lambda x: 1 / (1 + np.exp(-x))} | vars(np)
    assert [float(rate.subs(names)) for rate in model.equations().values()] == pytest.approx(slopes)
    typed = [eval(line.partition(" = ")[2], functions | names) for (line,) in model.law.lines.values()]
    assert typed == pytest.approx(slopes)
    assert ("pos(a)" in str(model.law) or "pos(b)" in str(model.law)) <= (low < 0)
    assert set(model.law.terms["parameter"]) == {"weight", *keys}


def test_a_steep_sigmoid_far_from_zero_does_not_overflow():
    constants = {"gain": [5, 5], "threshold": [300, 300]}
    model = model_with(
        [term("sigmoid(gain_y * (y0 - threshold_y))", [[0, 1], [0, 0]])], ["a", "b"], constants=constants
    )
    assert sympy.lambdify(sympy.Symbol("b"), model.equations()["a"])(300.0) == pytest.approx(0.5)
    assert model.equations()["b"] == 0 and model.law.lines["b"] == ("d(b)/dt = 0",)


def test_any_name_stays_text(tmp_path, invoke):
    count = len(AWKWARD)
    model = model_with([term("y0", np.roll(np.eye(count), 1, 1))], AWKWARD)
    sources = np.roll(AWKWARD, -1).tolist()
    assert {node: rate.free_symbols for node, rate in model.equations().items()} == {
        node: {sympy.Symbol(source)} for node, source in zip(AWKWARD, sources, strict=True)
    }
    assert len(str(model.law).split("\n\n")[0].splitlines()) == count
    body = model.law.latex().partition("\n")[2]
    assert set(re.findall(r"\\([a-zA-Z]+)", body)) == {
        *("begin", "end", "frac", "text", "textbackslash", "textasciicircum", "textasciitilde")
    }
    assert not re.search(r"(?<!\\)[%$#_^~]", body) and len(re.findall(r"(?<!\\)&", body)) == count
    model.save(tmp_path / "m.nodecast")
    assert invoke("equations", "m.nodecast", "-o", "terms.csv").returncode == 0
    table = pd.read_csv(tmp_path / "terms.csv", dtype=str)
    assert "'=cmd" in set(table["node"]) and not table[["node", "term", "source"]].stack().str.startswith("=").any()


@pytest.mark.parametrize(
    ("times", "unit", "step"),
    [
        (np.arange(8) * 0.25 + 1990, "unit of the data's time", 0.25),
        (np.array([0, 2, 4.5, 6.1, 8.1, 11, 13, 14.3]), "unit of the data's time", 2),
        (pd.date_range("2024-01-06", periods=8, freq="7D"), "week", 1),
        (pd.date_range("2024-01-06", periods=8, freq="3D"), "day", 3),
        (pd.date_range("2024-03-30", periods=8, freq="6h", tz="Europe/Oslo"), "hour", 6),
        (pd.date_range("2024-01-06", periods=8, freq="5min"), "minute", 5),
        (pd.date_range("2024-01-01", periods=8, freq="B"), "working day", 1),
        (pd.date_range("2024-01-31", periods=8, freq="ME"), "month", 1),
        (pd.date_range("1845-01-01", periods=8, freq="YS"), "year", 1),
    ],
)
def test_rates_and_runs_are_in_the_users_time(times, unit, step):
    model = model_with([term("x0", [-0.1, -0.2], step=1)], ["a", "b"], times=times)
    assert model.law.time_unit == unit and unit in model.law.legend[0]
    assert float(model.equations()["a"].coeff(sympy.Symbol("a"))) == pytest.approx(-0.1 / step)
    assert model.equilibria()[0].return_time == pytest.approx(10 * step)
    run = nc.simulate(model, steps=8, start={"a": 1}).to_frame().query("node == 'a'")
    assert run["value"].to_numpy() == pytest.approx(np.exp(-0.1 * np.arange(8)))
    assert list(run["time"]) == list(times if model.schema.axis.regular else step * np.arange(8))


def test_variables_hidden_ones_and_covariates_get_symbols_that_differ():
    terms = [term("x1 * u0", [1, 2]), term("y0", [[0, 3], [0, 0]], coordinate=1)]
    two = model_with(terms, ["a", "b"], known_at=[1], variables=["prey", "fox", "rain"], known="rain")
    a_prey, b_prey, b_fox, rain = sympy.symbols("a_prey b_prey b_fox rain")
    assert two.equations() == {
        "a_fox": 1.0 * a_prey * rain,
        "a_prey": 3.0 * b_fox,
        "b_fox": 2.0 * b_prey * rain,
        "b_prey": 0,
    }
    clash = model_with(terms, ["a", "a_recovery"], known_at=[1], hidden="recovery", variables=["x", "a"], known="a")
    assert list(clash.equations()) == ["a", "a_recovery_", "a_recovery", "a_recovery_recovery"]
    assert clash.equations()["a"].free_symbols == set(sympy.symbols("a_recovery_ a_"))


def test_a_running_total_grows_by_its_increment():
    model = model_with([term("x0", [-0.2, -0.4])], ["a", "b"], kinds="cumulative")
    new = sympy.Symbol("a_new")
    assert [model.equations()[name] for name in ("a", "a_new")] == [new / STEP, -0.2 * new]
    totals = nc.simulate(model, steps=4, start={"a": 1}).values[0, :, 0, 0]
    assert np.diff(totals) == pytest.approx(np.exp(-0.2 * STEP * np.arange(1, 4)))


def test_the_text_and_the_table_need_no_sympy(tmp_path):
    lotka_volterra([1, -1], [[0, -1], [1, 0]]).save(tmp_path / "m.nodecast")
    code = "import sys, nodecast as nc; law = nc.load('m.nodecast').law; law.lines, law.terms; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert not {"sympy", "jax"} & set(loaded.stdout.split())
