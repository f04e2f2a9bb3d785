"""What-ifs against the true answers of simulated systems.

python benchmarks/what_if.py                          # every system
python benchmarks/what_if.py outbreak --model equations --runs 10
"""

from __future__ import annotations

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import nodecast as nc
from nodecast.simulation.dynamics import DYNAMICS

TEST_RUNS, STEPS, WINDOW, HORIZON = 8, 60, 12, 30
TRIED = 3  # of the most influential nodes, and of the strongest links
LOW, HIGH = 0.05, 0.85  # the quantiles of all values at which a node is held
MOVED = 0.05  # of a scenario's largest effect: a cell with less is not counted in the coverage

# Saturating units that excite and inhibit each other. Weights below 0 come from `weights`.
SIGNED = nc.Dynamics.from_terms(f=lambda x: -x, g=lambda own, other: np.tanh(other), start=(-3, 3), duration=8)
SPARSE = {"topology": "sf", "m": 2}
SYSTEMS: dict[str, dict[str, Any]] = {
    name: {"dynamics": name} | ({} if dynamics.coupled else SPARSE) for name, dynamics in DYNAMICS.items()
} | {"signed": {"dynamics": SIGNED, "weights": (-2, 2)} | SPARSE}

Change = dict[str, Any]


def changes(name: str, clean: nc.Panel) -> dict[str, list[Change]]:
    links, nodes = np.abs(clean.links[0].toarray()), clean.nodes
    if name == "food-web":  # a link acts both ways, and two that face each other partly cancel
        links = links * (links.T == 0)
    pairs = zip(*np.unravel_index(np.argsort(-links, axis=None)[:TRIED], links.shape), strict=True)
    cuts = [{"cut": [(nodes[j], nodes[i]), (nodes[i], nodes[j])][: 1 + (name == "food-web")]} for i, j in pairs]
    if name == "oscillators":  # an oscillator is seen only by its sine, which cannot be held
        return {"cut": cuts}
    low, high = np.quantile(clean.values, [LOW, HIGH])
    levels = {"hold high": high, "hold low": 0 if name == "outbreak" else low}
    hubs = [nodes[hub] for hub in np.argsort(-links.sum(0))[:TRIED]]
    holds = {kind: [{"clamp": {hub: float(level)}} for hub in hubs] for kind, level in levels.items()}
    return holds | {"cut": cuts}


def score(model: nc.Model, history: nc.Panel, truth: Callable[[Change], np.ndarray], tried: list[Change]) -> str:
    """The mean error over the mean effect, and the 95% intervals' coverage, at the nodes that are not held."""
    missed, effects, covered = 0.0, 0.0, []
    for change in tried:
        free = [node not in change.get("clamp", {}) for node in history.nodes]
        difference, true = model.forecast(history, **change).difference, truth(change)[:, :, free]
        guess, low, high = (cells[:, :, free] for cells in (difference.values, *difference.interval(95)))
        missed, effects = missed + np.abs(guess - true).sum(), effects + np.abs(true).sum()
        covered.append(((low <= true) & (true <= high))[np.abs(true) > MOVED * np.abs(true).max()])
    return f"{missed / effects:.2f}, covers {np.concatenate(covered).mean():.2f}"


def run_system(name: str, options: argparse.Namespace, fit: Callable[..., nc.Model] = nc.fit) -> None:
    sizes = {"nodes": options.nodes, "runs": options.runs + TEST_RUNS, "steps": STEPS}
    simulate = partial(nc.simulate, **SYSTEMS[name], **sizes, same_nodes=True, seed=options.seed)
    clean, seen, start = simulate(), simulate(sensor_noise=options.noise), time.process_time()
    model = fit(seen.select(slice(options.runs)), HORIZON, WINDOW, options.model, progress=False)
    seconds, history = time.process_time() - start, seen.select(slice(options.runs, None), lengths=WINDOW)

    def truth(change: Change) -> np.ndarray:
        return (simulate(**change, after=WINDOW - 1).values - clean.values)[options.runs :, WINDOW : WINDOW + HORIZON]

    scores = [f"{kind} {score(model, history, truth, tried)}" for kind, tried in changes(name, clean).items()]
    print(f"{name:15} {model.network().graph['method']:12} {seconds:3.0f} s ", " | ".join(scores), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(SYSTEMS))
    parser.add_argument("--model", default="auto")
    parser.add_argument("--nodes", type=int, default=15)
    parser.add_argument("--runs", type=int, default=10, help="to learn from")
    parser.add_argument("--noise", type=float, default=0.02, help="as a share of the spread")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", nc.NodecastWarning)
    for each in arguments.names:
        run_system(each, arguments)
