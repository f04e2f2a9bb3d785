"""Time and peak memory on large networks. Run one job a process.

python benchmarks/scale.py graph tagode-ve [EDGE_LIST]   # fit on 100 nodes; forecast 21,557, or the given network
python benchmarks/scale.py many                          # auto on 20,000 and 200,000 nodes without identities
python benchmarks/scale.py named                         # auto on 2,000 named nodes × 1,000 steps
"""

from __future__ import annotations

import resource
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context

import numpy as np

import nodecast as nc


@contextmanager
def measured(job: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    print(f"{job}: {time.perf_counter() - start:.1f} s, peak so far {peak:.2f} GB", flush=True)


def small_fit(model: str) -> nc.Model:
    with measured(f"fit {model} on 100 nodes"):
        return nc.fit(nc.simulate("regulatory", "sf", runs=120), 175, 25, model, "mape")


def graph(model: str, edges: str | None = None) -> None:
    fitted = small_fit(model)
    system = nc.simulate("regulatory", "sf", 21_557, 1, graph=edges, same_nodes=False, m=16)
    with measured(f"forecast {len(system.nodes):,} nodes"):
        values = fitted.forecast(system.select(lengths=25)).values
    errors = np.abs(values / system.values[:, 25:] - 1)
    print(
        "median percentage error by lead:",
        {lead: float(f"{np.median(errors[:, lead - 1]):.2g}") for lead in (10, 50, 100, 175)},
    )


def many() -> None:
    """Each size gets a new process. In a shared one, only the smaller would find its memory ready."""
    fitted = small_fit("auto")
    history = nc.simulate("regulatory", "sf", 20_000, 1, steps=25, duration=24 * 5 / 199)
    for copies in (1, 10):
        panel = nc.Panel.from_array(np.tile(history.values, (1, 1, copies, 1)), history.times[0], same_nodes=False)
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            process.submit(timed_forecast, fitted, panel).result()


def timed_forecast(fitted: nc.Model, panel: nc.Panel) -> None:
    with measured(f"forecast {len(panel.nodes):,} nodes"):
        fitted.forecast(panel)


def named() -> None:
    system = nc.simulate("oscillators", nodes=2000, runs=1, steps=1012, duration=250, sensor_noise=0.05)
    history = system.select(lengths=1000)
    with measured("fit and forecast 2,000 nodes × 1,000 steps"):
        model = nc.fit(history, 12)
        values = model.forecast(history).values
    print(model.describe(), f"Test MAE {nc.mae(system.values[:, 1000:], values):.3f}", sep="\n")


if __name__ == "__main__":
    {"graph": graph, "many": many, "named": named}[sys.argv[1]](*sys.argv[2:])
