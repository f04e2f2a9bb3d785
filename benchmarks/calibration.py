"""Do 95% intervals hold on data as it arrives? Many kinds of series, each whole and with three common flaws.

Every process is simulated onward from each origin, so coverage is an expectation and has no noise of its own.
"""

import argparse
import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

import nodecast as nc

NODES, FITTED, HORIZON, ORIGINS, PATHS = 16, 160, 4, range(160, 184, 3), 400
FLAWS = ("whole", "ragged", "late", "outlier")
AFFECTED = slice(NODES // 2)  # the nodes that fall silent or start late
COVERAGE, WORST_SCORE = (0.90, 0.99), 1.5
PHASES, SIZES = np.linspace(0, 2, NODES), np.geomspace(1, 30, NODES)

Rule = Callable[[np.random.Generator, np.ndarray, int], np.ndarray]  # from a state and the time


def unchanged(rng: np.random.Generator, x: np.ndarray, t: int) -> np.ndarray:
    return x


@dataclass(frozen=True)
class Process:
    advance: Rule = unchanged
    observe: Rule = unchanged
    start: float = 0.0

    @property
    def known(self) -> bool:
        """Whether the last value tells all, so that the process's own interval is one that a forecaster could give."""
        return unchanged in (self.advance, self.observe)

    def run(self, rng: np.random.Generator, state: np.ndarray, times: range) -> tuple[np.ndarray, np.ndarray]:
        states = [state]
        for t in times:
            states.append(self.advance(rng, states[-1], t))
        return np.array(states[1:]), np.array(
            [self.observe(rng, x, t) for x, t in zip(states[1:], times, strict=True)], float
        )


def noise(rng: np.random.Generator, x: np.ndarray) -> np.ndarray:
    return rng.standard_normal(x.shape)


def common(rng: np.random.Generator, x: np.ndarray) -> np.ndarray:
    return rng.standard_normal((*x.shape[:-1], 1))


def wave(t: int, period: float) -> np.ndarray:
    return np.sin(2 * np.pi * t / period + PHASES)


def counts(mean: Callable[[int], np.ndarray | float]) -> Process:
    return Process(observe=lambda rng, x, t: rng.poisson(mean(t), x.shape))


KINDS = {
    "white noise": Process(observe=lambda rng, x, t: SIZES * (20 + noise(rng, x))),
    "autoregressive": Process(lambda rng, x, t: 0.7 * x + noise(rng, x)),
    "walk": Process(lambda rng, x, t: x + noise(rng, x), start=100),
    "walk with drift": Process(lambda rng, x, t: x + 0.5 + noise(rng, x), start=100),
    "linked walks": Process(lambda rng, x, t: x + 0.6 * common(rng, x) + 0.8 * noise(rng, x), start=100),
    "walk in noise": Process(lambda rng, x, t: x + 0.4 * noise(rng, x), lambda rng, x, t: x + noise(rng, x), 100),
    "prices": Process(lambda rng, x, t: x * np.exp(0.03 * noise(rng, x)), start=50),
    "season": Process(observe=lambda rng, x, t: 20 + 4 * wave(t, 12) + noise(rng, x)),
    "season and trend": Process(observe=lambda rng, x, t: 20 + 0.1 * t + 3 * wave(t, 7) + noise(rng, x)),
    "linear growth": Process(observe=lambda rng, x, t: 10 + 0.02 * SIZES * t + noise(rng, x)),
    "steady growth": Process(lambda rng, x, t: x * (1.01 + 0.003 * noise(rng, x)), start=1000),
    "noisy growth": Process(observe=lambda rng, x, t: SIZES * np.exp(0.015 * t + 0.1 * noise(rng, x))),
    "rare counts": counts(lambda t: 0.1),
    "small counts": counts(lambda t: 1.5),
    "counts of all sizes": counts(lambda t: 0.05 * SIZES**2),
    "large counts": counts(lambda t: 500 * SIZES),
    "seasonal counts": counts(lambda t: 3 * SIZES * np.exp(wave(t, 26))),
    "overdispersed counts": Process(observe=lambda rng, x, t: rng.poisson(5 * SIZES * rng.gamma(2, 0.5, x.shape))),
    "contagious counts": Process(lambda rng, x, t: rng.poisson(2 + 0.8 * x), start=10),
    "intermittent": Process(
        observe=lambda rng, x, t: (rng.random(x.shape) < 0.2) * SIZES * np.exp(0.5 * noise(rng, x))
    ),
    "shares": Process(observe=lambda rng, x, t: rng.beta(SIZES, 31 - SIZES, x.shape)),
    "heavy tails": Process(observe=lambda rng, x, t: 50 + rng.standard_t(3, x.shape)),
    "walk with heavy tails": Process(lambda rng, x, t: x + rng.standard_t(3, x.shape), start=100),
}


def interval_score(low: np.ndarray, high: np.ndarray, futures: np.ndarray) -> np.ndarray:
    """For each node, of (step, node) bounds on (step, path, node) futures."""
    low, high = low[:, None], high[:, None]
    return (high - low + 40 * (np.maximum(low - futures, 0) + np.maximum(futures - high, 0))).mean((0, 1))


def coverage(low: np.ndarray, high: np.ndarray, futures: np.ndarray) -> np.ndarray:
    return ((low[:, None] <= futures) & (futures <= high[:, None])).mean((0, 1))


def true_bounds(process: Process, rng: np.random.Generator, states: np.ndarray, silences: np.ndarray) -> np.ndarray:
    """The process's own interval, from each node's last observation."""
    bounds = np.zeros((2, HORIZON, NODES))
    for silence in np.unique(silences):
        seen = len(states) - silence
        paths = process.run(rng, np.tile(states[seen - 1], (PATHS, 1)), range(seen, len(states) + HORIZON))[1]
        quantiles = np.quantile(paths[-HORIZON:], [0.025, 0.975], axis=1, method="inverted_cdf")
        np.copyto(bounds, quantiles, where=silences == silence)
    return bounds


def measure(kind: str, model: str = "auto", seed: int = 0, flaws: tuple[str, ...] = FLAWS) -> list[dict]:
    process, rows = KINDS[kind], []
    for flaw in flaws:
        rng = np.random.default_rng([seed, zlib.crc32(f"{kind} {flaw}".encode())])
        states, values = process.run(rng, np.full(NODES, process.start), range(ORIGINS[-1]))
        if flaw == "late":
            values[:, AFFECTED][np.arange(len(values))[:, None] < rng.integers(100, 150, NODES // 2)] = np.nan
        if flaw == "outlier":
            values[FITTED - 3, 0] = 1000 * np.abs(values[:, 0]).max()
        fitted, scores = None, []
        for origin in ORIGINS:
            silences = np.zeros(NODES, int)
            silences[AFFECTED] = rng.integers(1, 9, NODES // 2) if flaw == "ragged" else 0
            panel = nc.Panel.from_array(
                np.where(np.arange(origin)[:, None] < origin - silences, values[:origin], np.nan)
            )
            fitted = fitted or nc.fit(panel, HORIZON, model=model, progress=False)
            ours = [bound[0, ..., 0] for bound in fitted.forecast(panel).interval(95)]
            futures = process.run(rng, np.tile(states[origin - 1], (PATHS, 1)), range(origin, origin + HORIZON))[1]
            true = true_bounds(process, rng, states[:origin], silences)
            scores.append([rule(*bounds, futures) for rule in (coverage, interval_score) for bounds in (ours, true)])
        covered, truly_covered, score, true_score = np.mean(scores, 0)[
            :, AFFECTED if flaw in ("ragged", "late") else slice(None)
        ]
        ratio = np.mean(score / true_score) if process.known else np.nan
        # An interval of rare counts cannot hold just 95%: the true one, 0 to 1, holds 99.5%.
        holds = (
            COVERAGE[0] <= covered.mean() <= max(COVERAGE[1], truly_covered.mean() + 0.005) and not ratio > WORST_SCORE
        )
        rows.append({"kind": kind, "flaw": flaw, "coverage": covered.mean(), "score": ratio, "holds": holds})
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(KINDS))
    parser.add_argument("--model", default="auto")
    parser.add_argument("--seed", type=int, default=0)
    arguments, cells = parser.parse_args(), []
    warnings.simplefilter("ignore", nc.NodecastWarning)
    print(f"{'coverage, and score':24}", *(f"{flaw:12}" for flaw in FLAWS))
    for name in arguments.kinds:
        cells += (found := measure(name, arguments.model, arguments.seed))
        print(
            f"{name:24}",
            *(f"{c['coverage']:.3f} {c['score']:4.2f}{'  ' if c['holds'] else ' !'}" for c in found),
            flush=True,
        )
    table = pd.DataFrame(cells)
    covered, ratios = table["coverage"], table["score"]
    print(f"{table['holds'].sum()} of {len(table)} cells hold. Coverage is {covered.min():.3f} to {covered.max():.3f}.")
    print(f"The interval score over the true process's is {ratios.mean():.2f}, and at worst {ratios.max():.2f}.")
