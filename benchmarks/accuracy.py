"""The default model beside the baselines, on simulated systems or on your own files.

python benchmarks/accuracy.py                                  # the four coupled systems
python benchmarks/accuracy.py neurons --nodes 300 --uncoupled
python benchmarks/accuracy.py oscillators --blanks 0.3
python benchmarks/accuracy.py regulatory                       # a new network in every run
python benchmarks/accuracy.py cases.csv --horizon 8            # a backtest
"""

from __future__ import annotations

import argparse
import time
import warnings

import networkx as nx
import numpy as np
from scipy.stats import rankdata

import nodecast as nc
from nodecast.simulation.dynamics import DYNAMICS

TEST_RUNS = 15


def degraded(clean: nc.Panel, options: argparse.Namespace) -> nc.Panel:
    """What a scientist would see: noise, blanks, and each node in a unit of its own."""
    rng = np.random.default_rng(options.seed)
    values = clean.values + options.noise * clean.values.std() * rng.standard_normal(clean.values.shape)
    values[rng.random(values.shape) < options.blanks] = np.nan
    return nc.Panel.from_array(values * units(clean, options), clean.times[0], clean.nodes, clean.same_nodes)


def units(clean: nc.Panel, options: argparse.Namespace) -> np.ndarray:
    return np.logspace(-options.units, options.units, len(clean.nodes))[:, None]


def link_scores(model: nc.Model, clean: nc.Panel, name: str) -> str:
    links = clean.links[0].toarray()
    true = (links - links.T if name == "food-web" else links)[~np.eye(len(links), dtype=bool)] != 0
    strength, stability = (
        np.abs(nx.to_numpy_array(model.network(), clean.nodes, weight=key).T[~np.eye(len(links), dtype=bool)])
        for key in ("weight", "stability")
    )
    auc = (rankdata(strength)[true].mean() - (true.sum() + 1) / 2) / np.sum(~true)
    found = stability >= 0.8
    return f"link AUC {auc:.3f}; found {found.sum()}, {np.sum(true & found)} of them among the {true.sum()} true"


def run_system(name: str, options: argparse.Namespace) -> None:
    coupled = DYNAMICS[name].coupled
    window, horizon, runs, metric = (12, 30, 50, "mae") if coupled else (25, 175, 120, "mape")
    options.noise = (0.02 if coupled else 0.0) if options.noise is None else options.noise
    clean = nc.simulate(name, nodes=options.nodes, runs=runs + TEST_RUNS, seed=options.seed)
    seen, unit = degraded(clean, options), units(clean, options)
    train, history = seen.select(slice(runs)), seen.select(slice(runs, None), lengths=window)
    truth = clean.values[runs:, window : window + horizon]
    print(f"{name}, {len(clean.nodes)} nodes", flush=True)
    rivals = {"last-value": {}, "ridge": {}} | ({"network-ode": {"coupled": False}} if options.uncoupled else {})
    for model_name, settings in (rivals | {"auto": {}}).items():
        start = time.perf_counter()
        model = nc.fit(train, horizon, window, model_name, metric, **settings)
        forecast = model.forecast(history)
        low, high = forecast.interval(80) / unit
        error = getattr(nc, metric)(truth, forecast.values / unit)
        label = model_name + " (nodes alone)" * bool(settings)
        print(
            f"  {label:26} {metric} {error:.4g}  cover80 {np.mean((low <= truth) & (truth <= high)):.2f}  "
            f"{time.perf_counter() - start:.0f} s",
            flush=True,
        )
    if coupled:
        print(f"  {link_scores(model, clean, name)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=[name for name in DYNAMICS if DYNAMICS[name].coupled])
    parser.add_argument("--nodes", type=int)
    parser.add_argument("--noise", type=float, help="as a share of the spread")
    parser.add_argument("--blanks", type=float, default=0, help="the share of cells left blank")
    parser.add_argument("--units", type=float, default=0, help="nodes' units span this many powers of ten each way")
    parser.add_argument("--uncoupled", action="store_true", help="also fit network-ode without links")
    parser.add_argument("--horizon", type=int, default=8, help="for files")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", nc.NodecastWarning)
    for each in arguments.names:
        if each in DYNAMICS:
            run_system(each, argparse.Namespace(**vars(arguments)))
        else:
            print(each, nc.backtest(nc.read(each), arguments.horizon), sep="\n")
