"""Found laws beside the true ones, on simulated systems.

python benchmarks/laws.py pysindy         # slopes and links, beside PySINDy; needs the extra `bench`
python benchmarks/laws.py consequences    # equilibria, return times and keystones
python benchmarks/laws.py nothing         # how often a law is found in series that have none
python benchmarks/laws.py speed           # 15 and 200 nodes
"""

from __future__ import annotations

import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import sympy
from scipy.integrate import solve_ivp
from scipy.optimize import approx_fprime
from scipy.stats import spearmanr

import nodecast as nc

NODES, RUNS, TEST_RUNS, STEPS, NOISE, SOURCES = 8, 10, 4, 50, 0.02, 2
NAMES = [f"n{node}" for node in range(NODES)]
SEED, CONSEQUENCE_SEEDS, NOTHING_SEEDS = 0, (3,), (0, 1)
LONG_RUN = 60  # times a run's duration
TRACE = 1e-3  # of a species that has died out, from which it may return
THRESHOLDS = np.geomspace(0.01, 0.6, 8)
SMOOTHING_WINDOWS, WEAK_WIDTHS, WEAK_WINDOWS = (5, 11), (0.06, 0.15), 50  # rows; shares of a run; windows a run


@dataclass(frozen=True)
class System:
    """dxᵢ/dt = own(xᵢ, rᵢ) + Σⱼ Aᵢⱼ link(xᵢ, xⱼ)."""

    own: Callable[[np.ndarray, np.ndarray], np.ndarray]
    link: Callable[[np.ndarray, np.ndarray], np.ndarray]
    starts: tuple[float, float]
    duration: float
    signed: bool = False
    settles: bool = True  # whether it is known to have one equilibrium from every start, also with a node at zero


SYSTEMS = {
    "Lotka-Volterra": System(lambda x, r: x * (r - x), lambda x, y: 0.35 * x * y, (0.1, 2.5), 5, signed=True),
    "bistable patches": System(lambda x, r: r * x - x**3, lambda x, y: 0.3 * (y - x), (-2, 2), 3, settles=False),
    "Hill repression": System(lambda x, r: 0.2 - r * x, lambda x, y: 0.5 / (0.5 + y**3), (0, 2.5), 4),
    "Holling": System(lambda x, r: x * (r - x), lambda x, y: 0.6 * x * y / (0.7 + y), (0.1, 2.5), 4, signed=True),
    "tanh units": System(lambda x, r: 0.3 - r * x, lambda x, y: 0.8 * np.tanh(y), (-3, 3), 4, signed=True),
    "Gompertz": System(
        lambda x, r: x * (r - 1 - np.log(x)), lambda x, y: 0.3 * x * np.log(y), (0.1, 3), 4, signed=True, settles=False
    ),
    "lagged phases": System(lambda x, r: r, lambda x, y: 0.5 * np.sin(y - x - 0.6), (0, 6.3), 5, settles=False),
    # No setting of `equations` was chosen on these two. Its library has the first, and lacks the second.
    "cross-feeding": System(lambda x, r: 0.1 - r * x**2, lambda x, y: 0.9 * y / (0.4 + y), (0.1, 3), 3, settles=False),
    "bounded confidence": System(
        lambda x, r: 0.3 * (r - 1 - x), lambda x, y: (y - x) * np.exp(-((y - x) ** 2) / 2), (-3, 3), 5, settles=False
    ),
}


class Experiment:
    def __init__(self, name: str, seed: int) -> None:
        self.name = name
        self.system, self.rng = SYSTEMS[name], np.random.default_rng([seed, list(SYSTEMS).index(name)])
        self.rates, self.network = self.rng.uniform(0.7, 1.3, NODES), np.zeros((NODES, NODES))
        for target in range(NODES):
            sources = self.rng.choice(np.delete(np.arange(NODES), target), SOURCES, replace=False)
            signs = self.rng.choice([-1, 1], SOURCES) if self.system.signed else 1
            self.network[target, sources] = signs * self.rng.uniform(0.5, 1.5, SOURCES)
        self.times = np.linspace(0, self.system.duration, STEPS)
        starts = self.rng.uniform(*self.system.starts, (RUNS + TEST_RUNS, NODES))
        runs = np.stack([self.solve(start, self.times) for start in starts])
        self.seen = runs[:RUNS] + NOISE * runs.std() * self.rng.standard_normal(runs[:RUNS].shape)
        self.test_states = runs[RUNS:].reshape(-1, NODES)

    def slope(self, state: np.ndarray, present: Any = 1) -> np.ndarray:
        links = self.network * self.system.link(state[:, None], state)
        return present * (self.system.own(state, self.rates) + links.sum(1))

    def solve(self, start: np.ndarray, times: np.ndarray, present: Any = 1) -> np.ndarray:
        span = times[0], times[-1]
        return solve_ivp(lambda _, x: self.slope(x, present), span, start, t_eval=times, rtol=1e-9, atol=1e-12).y.T

    def settled(self, start: np.ndarray, present: Any = 1) -> np.ndarray:
        return self.solve(present * start, np.array([0, LONG_RUN * self.system.duration]), present)[-1]

    def fit(self, terms: Sequence[str] = ()) -> nc.Model:
        panel = nc.Panel.from_array(self.seen, self.times, NAMES)
        return nc.fit(panel, 10, model="equations", terms=terms, progress=False)

    @cached_property
    def true_slopes(self) -> np.ndarray:
        return np.stack([self.slope(state) for state in self.test_states])

    def error(self, slopes: np.ndarray) -> float:
        return np.linalg.norm(slopes - self.true_slopes) / np.linalg.norm(self.true_slopes - self.true_slopes.mean(0))

    def f1(self, found: np.ndarray) -> float:
        found, true = found & ~np.eye(NODES, dtype=bool), self.network != 0
        return 2 * np.sum(found & true) / (found.sum() + true.sum())


def with_nodecast(experiment: Experiment, terms: Sequence[str] = ()) -> dict[str, float]:
    """A system in which it finds no law counts as one in which nothing changes."""
    started, symbols = time.process_time(), sympy.symbols(NAMES)
    equations = experiment.fit(terms).equations() or dict.fromkeys(NAMES, sympy.S.Zero)
    seconds, states = time.process_time() - started, experiment.test_states
    found = np.array([[symbol in equations[name].free_symbols for symbol in symbols] for name in NAMES])
    if len(equations) > NODES:  # it has a hidden variable, which the test states lack
        return {"error": np.nan, "F1": experiment.f1(found), "CPU s": seconds}
    slopes = [sympy.lambdify(symbols, equations[name])(*states.T) + np.zeros(len(states)) for name in NAMES]
    return {"error": experiment.error(np.column_stack(slopes)), "F1": experiment.f1(found), "CPU s": seconds}


def pysindy_libraries(name: str) -> Iterator[Any]:
    """Polynomials, and the right kind of term for the system, with its inner constants at 1."""
    import pysindy

    powers = [lambda x: x, lambda x: x**2]
    right = {
        "bistable patches": [*powers, lambda x: x**3],
        "Hill repression": [powers[0], lambda x: 1 / (1 + np.abs(x) ** 3)],
        "Holling": [*powers, lambda x, y: x * y / (1 + np.abs(y)), lambda x, y: x * y / (1 + np.abs(x))],
        "tanh units": [powers[0], lambda x: np.tanh(x)],
        "Gompertz": [powers[0], lambda x: x * _log(x), lambda x, y: x * _log(y), lambda x, y: y * _log(x)],
        "lagged phases": [lambda x, y: np.sin(y - x), lambda x, y: np.cos(y - x)],
        "cross-feeding": [powers[1], lambda x: x / (1 + np.abs(x))],
        "bounded confidence": [powers[0], lambda x, y: (y - x) * np.exp(-((y - x) ** 2))],
    }
    yield pysindy.PolynomialLibrary(2)
    if name in right:
        yield pysindy.CustomLibrary(right[name], include_bias=True)


def _log(values: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(values, 0.01))


def pysindy_regressions(library: Any, experiment: Experiment) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Terms and slopes: by smoothed differences, and in the weak form, which is PySINDy's remedy for noise."""
    import pysindy

    for window in SMOOTHING_WINDOWS:
        smoother, terms, slopes = pysindy.SmoothedFiniteDifference(smoother_kws={"window_length": window}), [], []
        for run in experiment.seen:
            slopes.append(smoother(run, experiment.times))
            terms.append(library.transform(smoother.smoothed_x_))
        yield np.vstack(terms), np.vstack(slopes)
    for width in WEAK_WIDTHS:
        np.random.seed(0)  # PySINDy places its windows with NumPy's global generator
        weak = pysindy.WeakPDELibrary(
            library, spatiotemporal_grid=experiment.times, K=WEAK_WINDOWS, H_xt=width * experiment.times[-1]
        )
        runs = [pysindy.AxesArray(run, {"ax_time": 0, "ax_coord": 1}) for run in experiment.seen]
        terms, slopes = weak.fit_transform(runs), [weak.convert_u_dot_integral(run) for run in runs]
        yield np.vstack([np.asarray(part) for part in terms]), np.vstack([np.asarray(part) for part in slopes])


def with_pysindy(experiment: Experiment) -> dict[str, float]:
    """Each score is its best over all settings, judged against the answers, which no user could do."""
    import pysindy

    started, errors, scores, probe = time.process_time(), [], [], experiment.test_states[:1]
    for library in pysindy_libraries(experiment.name):
        library.fit(probe)
        on_test = np.asarray(library.transform(experiment.test_states))
        reads = np.asarray(library.transform(probe + 0.1 * np.eye(NODES))) != np.asarray(library.transform(probe))
        for terms, slopes in pysindy_regressions(library, experiment):
            scale = 1 / np.abs(terms).mean()  # so that the ridge weighs alike in both forms
            for threshold in THRESHOLDS:
                weights = pysindy.STLSQ(threshold).fit(scale * terms, scale * slopes).coef_
                errors.append(experiment.error(on_test @ weights.T))
                scores.append(experiment.f1((weights != 0) @ reads.T))
    return {"error": min(errors), "F1": max(scores), "CPU s": time.process_time() - started}


def beside_pysindy() -> None:
    rows = {}
    for name in SYSTEMS:
        experiment = Experiment(name, SEED)
        rows[name] = pd.concat(
            {"equations": pd.Series(with_nodecast(experiment)), "PySINDy": pd.Series(with_pysindy(experiment))}
        )
        print(name, *rows[name].round(3), file=sys.stderr)
    print(pd.DataFrame(rows).T.round(3).to_string())
    told = with_nodecast(Experiment("bounded confidence", SEED), ["(y - x) * exp(-((y - x) / width)**2)"])
    print("bounded confidence, with its term given:", pd.Series(told).round(3).to_dict())


def consequences_of(experiment: Experiment) -> dict[str, float]:
    """The truth is by brute force: a long run of the true system, whole and with each node at zero."""
    model, rest = experiment.fit(), experiment.settled(experiment.seen[:, 0].mean(0))
    found, ranking = model.equilibria()[0], model.keystones().set_index("node").loc[NAMES]
    return_time = -1 / np.linalg.eigvals(approx_fprime(rest, experiment.slope)).real.max()
    amounts = experiment.system.starts[0] >= 0
    size = np.sqrt(np.mean(experiment.seen**2, (0, 1))) if amounts else experiment.seen.std((0, 1))
    seeded = np.maximum(rest, TRACE) if amounts else rest
    effects = [
        np.mean(np.abs(experiment.settled(seeded, present) - rest)[present] / size[present])
        for present in ~np.eye(NODES, dtype=bool)
    ]
    return {
        "equilibrium's error": np.mean(np.abs(found.state["value"] - rest) / size),
        "coverage": np.mean((found.state["lo-95"] <= rest + 1e-6) & (rest <= found.state["hi-95"] + 1e-6)),
        "return time's error": abs(found.return_time / return_time - 1),
        "ranks' correlation": spearmanr(ranking["effect"], effects).statistic,
        "same keystone": np.argmax(ranking["effect"]) == np.argmax(effects),
    }


def consequences() -> None:
    names = [name for name, system in SYSTEMS.items() if system.settles]
    rows = {(name, seed): consequences_of(Experiment(name, seed)) for name in names for seed in CONSEQUENCE_SEEDS}
    print(pd.DataFrame(rows).T.astype(float).groupby(level=0, sort=False).mean().round(3).to_string())


def without_a_law(rng: np.random.Generator, runs: int, rows: int) -> dict[str, np.ndarray]:
    """Series that do not act on each other."""
    times, noise = np.arange(rows)[:, None], rng.standard_normal((runs, rows, NODES))
    sizes, phases = rng.uniform(0.5, 1.5, NODES), rng.uniform(0, 2 * np.pi, NODES)
    return {
        "noise": 20 + noise,
        "random walks": 50 + noise.cumsum(1),
        "trends": 20 + 30 * sizes * (times / rows) ** sizes[::-1] + noise,
        "a shared season": 20 + 8 * sizes * np.sin(times / 2.7 + phases) + noise,
        "seasonal counts": rng.poisson(20 * sizes * np.exp(np.sin(times / 4 + phases / 6)), noise.shape),
    }


def nothing() -> None:
    for seed, (runs, rows) in zip(NOTHING_SEEDS, ((1, 150), (5, 40)), strict=True):
        for name, values in without_a_law(np.random.default_rng(seed), runs, rows).items():
            model = nc.fit(nc.Panel.from_array(values.astype(float)), 10, model="equations", progress=False)
            print(f"{name}, {runs} x {rows} rows: {model.law.found}, {model.forecaster.verdict.ratio:.3f}", flush=True)


def speed() -> None:
    for nodes in (15, 200):
        web = nc.simulate("food-web", nodes=nodes, runs=8, steps=40, duration=10, sensor_noise=0.03, p=1.5 / nodes)
        started = time.process_time()
        model = nc.fit(web, 10, model="equations", progress=False)
        seconds, true = time.process_time() - started, (web.links[0] + web.links[0].T).toarray() > 0
        terms = model.law.terms.query("source != ''")
        found = sum(true[web.nodes.index(row.node), web.nodes.index(row.source)] for row in terms.itertuples())
        print(
            f"{nodes} nodes: {seconds:.0f} CPU s, {found} of {true.sum()} links, {len(terms) - found} false", flush=True
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # PySINDy warns at each threshold that leaves an equation empty
    commands = {"pysindy": beside_pysindy, "consequences": consequences, "nothing": nothing, "speed": speed}
    if len(sys.argv) != 2 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]]()
