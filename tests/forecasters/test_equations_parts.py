"""The parts of the model `equations`, each against an independent answer."""

from itertools import product

import numpy as np
import pytest
import scipy
import sympy
from hypothesis import given
from hypothesis import strategies as st

import nodecast as nc
from nodecast.forecasters.equations.design import Design
from nodecast.forecasters.equations.flow import Flow, in_blocks
from nodecast.forecasters.equations.formula import evaluate, names_in
from nodecast.forecasters.equations.kalman import Filter
from nodecast.forecasters.equations.law import Law, Term
from nodecast.forecasters.equations.library import Constant, Family
from nodecast.forecasters.equations.pooling import ABSENT, SPREADS, Group, Posterior, Quadratic, pooled
from nodecast.forecasters.equations.segments import Segments
from nodecast.forecasters.equations.selection import select
from nodecast.forecasters.equations.space import ADDITIVE, RELATIVE, Noise, Space

EVERYONE, RING = np.arange(3)[:, None], np.array([[0, 1], [1, 2], [2, 0]])
LINEAR = Law(
    "linear",
    (
        Term("own", ((0, "x0"),), EVERYONE, np.array([-0.2, -0.1, -0.3])),
        Term("link", ((0, "y0"),), RING, np.array([0.3, -0.4, 0.2])),
    ),
)
MATRIX = np.array([[-0.2, 0.3, 0], [0, -0.1, -0.4], [0.2, 0, -0.3]])
HOLLING = Law(
    "holling",
    (
        Term("own", ((0, "x0**2"),), EVERYONE, np.array([-0.2, -0.1, -0.3])),
        Term("link", ((0, "x0 * y0 / (half_y + y0)"),), RING, np.array([0.3, -0.4, 0.2])),
    ),
    {"half": np.array([0.5, 1.0, 2.0])},
)


def segments(rows=7, blanks=0.0):
    rng = np.random.default_rng(0)
    values = rng.uniform(0.5, 2, (1, rows, 3, 1))
    values[rng.random(values.shape) < blanks] = np.nan
    return Segments(values, np.append(0, rng.uniform(0.3, 1, rows - 1).cumsum())[None], np.zeros((1, rows, 3, 0)))


@given(st.floats(0.1, 3), st.floats(0.1, 3))
def test_a_formula_gives_the_same_on_arrays_and_on_symbols(x, y):
    formula = "-x0**3 / 2 + sigmoid(y0 - x0) * y0**1.5 / (1 + pos(y0)) + sin(log(x0)) - sqrt(exp(y0))"
    functions = {name: getattr(sympy, name) for name in ("sin", "log", "sqrt", "exp")}
    functions |= {"sigmoid": lambda v: 1 / (1 + sympy.exp(-v)), "pos": lambda v: v, "**": sympy.Pow}
    symbols = dict(zip(("x0", "y0"), sympy.symbols("a b"), strict=True))
    expected = -(x**3) / 2 + y**1.5 / (1 + y) / (1 + np.exp(x - y)) + np.sin(np.log(x)) - np.exp(y / 2)
    assert evaluate(formula, {"x0": np.array(x), "y0": np.array(y)}) == pytest.approx(expected)
    assert float(evaluate(formula, symbols, functions).subs({"a": x, "b": y})) == pytest.approx(expected)


@pytest.mark.parametrize(
    "text", ["print(x)", "x.real", "x[0]", "'x'", "lambda: 1", "x ^ 2", "x +", "sin", "sin(x, y)", "x+" * 300 + "x"]
)
def test_a_formula_holds_nothing_but_arithmetic(text):
    with pytest.raises(nc.NodecastError, match="Write it with numbers"):
        names_in(text)


@pytest.mark.parametrize("text", ["x + 1 / 9**9**9**9", "x + 1 / (2 - 2)", "x * 1e999", "x * " + "9" * 350])
def test_the_numbers_in_a_formula_are_finite(text):
    with pytest.raises(nc.NodecastError, match="no finite number"):
        names_in(text)


@pytest.mark.parametrize("kind", [ADDITIVE, RELATIVE])
def test_a_step_matches_scipy(kind):
    data = segments()
    space, start, none = Space.of(data, kind), data.values[0, 0], np.zeros((3, 0))
    points = space.points(start)
    end = Flow(HOLLING, space, 8).step(points, none, 0.9, space.bounds(points))[1]
    exact = scipy.integrate.solve_ivp(
        lambda _, x: HOLLING.slope(x[:, None], none)[:, 0], (0, 0.9), start[:, 0], rtol=1e-11, atol=1e-12
    )
    np.testing.assert_allclose(space.state(end)[:, 0], exact.y[:, -1], rtol=1e-5)


@pytest.mark.parametrize("kind", [ADDITIVE, RELATIVE])
def test_the_derivatives_match_central_differences(kind):
    data = segments()
    space = Space.of(data, kind)
    flow, points, none = Flow(HOLLING, space), space.points(data.values), data.known
    nudges = 1e-5 * np.eye(3)[..., None]
    by_state = [(flow.slope(points + nudge, none) - flow.slope(points - nudge, none)) / 2e-5 for nudge in nudges]
    expected = np.concatenate(by_state, -1)
    np.testing.assert_allclose(flow.jacobian(points, none, 3)[:, :, 0], expected, atol=1e-5)
    np.testing.assert_allclose(flow.jacobian(points, none, 1)[..., 0, 0], expected.diagonal(0, 2, 3), atol=1e-5)

    design = Design(Family("", (), {"half": Constant(np.ones(3))}), HOLLING, space, points, none)
    move = 1e-5 * np.random.default_rng(1).standard_normal(len(design.vector))
    up, down = (Flow(design.law_at(design.vector + step), space).slope(points, none) for step in (move, -move))
    np.testing.assert_allclose(design.change(design.vector + move), (up - down) / 2, atol=1e-10)


def test_the_filter_and_the_smoother_match_one_large_gaussian():
    data, rows = segments(blanks=0.3), 7
    space, noise = Space.of(data, ADDITIVE), Noise(np.array([[0.1], [0.2], [0.05]]), np.array([[0.02], [0.01], [0.03]]))
    kalman = Filter(Flow(LINEAR, space, 16), noise, data, space.guess(data), 3)

    times, (start, variance) = data.times[0], space.start(data)
    shocks = np.concatenate([variance[0, :, 0], *np.outer(np.diff(times), noise.process)])
    carry = np.block([[scipy.linalg.expm(MATRIX * (t - s)) * (t >= s) for s in times] for t in times])
    mean, covariance, seen = carry[:, :3] @ start[0, :, 0], carry * shocks @ carry.T, data.seen.ravel()
    surprise = (covariance + np.diag(np.tile(noise.measurement[:, 0], rows)))[seen][:, seen]
    misses = (data.values.ravel() - mean)[seen]
    weighed = np.linalg.solve(surprise, misses)

    grams = kalman.grams(lambda step: np.zeros((1, 1, 3, 0)), 0, folds=2)
    assert grams.sum() == pytest.approx(misses @ weighed, rel=1e-4)
    assert kalman.log_variances[0] == pytest.approx(np.linalg.slogdet(surprise)[1], rel=1e-4)
    smoothed = kalman.smoothed()
    np.testing.assert_allclose(smoothed.path.ravel(), mean + covariance[:, seen] @ weighed, atol=1e-4)
    expected = np.zeros(rows * 3)
    expected[seen] = np.linalg.inv(surprise).diagonal()
    expected = expected.reshape(rows, 3).sum(0) * noise.measurement[:, 0]
    np.testing.assert_allclose(smoothed.measurement[1, :, 0], expected, rtol=1e-3)
    np.testing.assert_array_equal(in_blocks(smoothed.path, 3)[0, :, 0], smoothed.path[0, ..., 0])


@given(st.integers(0, 1000))
def test_the_selection_is_the_best_of_all_subsets(seed):
    rng, count, price = np.random.default_rng(seed), 400, 12.0
    table = rng.standard_normal((count, 6))
    table[:, 1] = table[:, 0] + 0.5 * table[:, 1]  # a source that only resembles a true one
    outcome = table @ [0.5, 0, -0.4, 0, 0, 0] + rng.standard_normal(count)
    both = np.column_stack([table, -outcome])
    chosen = select((both.T @ both)[None], np.arange(6)[None] == 1, np.full((2, 1, 6), price), np.array([count]))

    def cost(kept):
        part = table[:, np.array(kept)]
        precision = part.T @ part + np.eye(sum(kept))
        gain = outcome @ part @ np.linalg.solve(precision, part.T @ outcome)
        return np.linalg.slogdet(precision)[1] - gain / chosen.dispersion[0] + price * sum(kept)

    assert tuple(chosen.kept[0]) == min(product([False, True], repeat=6), key=cost)


@pytest.mark.parametrize(("mean", "deviation", "spreads"), [(0, 0, [ABSENT]), (0.8, 0, [0]), (0.8, 0.3, [0.3])])
def test_nodes_share_a_weight_as_far_as_they_do(mean, deviation, spreads):
    rng, nodes, error = np.random.default_rng(0), 30, 0.05
    measured = mean + np.hypot(deviation, error) * rng.standard_normal(nodes)
    quadratic = Quadratic(np.eye(nodes) / error**2, -measured / error**2, float(measured @ measured) / error**2)
    (group,) = pooled(
        quadratic, [Group(np.arange(nodes), np.zeros(nodes), np.ones(nodes), 3.0, 3.0, (ABSENT, *SPREADS))]
    )
    assert group.spread in spreads
    prior = (group.spread != ABSENT) * (group.spread**2 * np.eye(nodes) + group.shift**2)
    expected = prior @ np.linalg.solve(prior + error**2 * np.eye(nodes), measured)
    np.testing.assert_allclose(Posterior(quadratic, [group]).mean, expected, atol=1e-8)
