"""Time every job through the library and the command line, cold and warm.

python benchmarks/speed.py [small] [large] [reading]

Cold is the first call in a new process, with nothing compiled. Warm is the second call in that process, or for a
command, a second process that finds the first one's compiled code.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
import timeit
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import nodecast as nc

SIZES = {"small": (20, 500), "large": (200, 2000)}


def twice(job: Callable[[], object]) -> str:
    seconds = []
    for _ in range(2):
        start = time.perf_counter()
        job()
        seconds.append(f"{time.perf_counter() - start:.3g}")
    return " | ".join(seconds)


def write_cases(path: Path, nodes: int, steps: int) -> None:
    """Weekly counts with a season, and slow swings that are partly shared."""
    rng, weeks = np.random.default_rng(0), pd.date_range("1985-01-05", periods=steps, freq="7D", name="date")
    shocks = pd.DataFrame(rng.standard_normal((steps, nodes)) + rng.standard_normal((steps, 1))).ewm(span=20).mean()
    season = np.sin(2 * np.pi * np.arange(steps)[:, None] / 52.18 + rng.random(nodes))
    pd.DataFrame(rng.poisson(np.exp(rng.uniform(2, 6, nodes) + season + shocks)), weeks).add_prefix("town").to_csv(path)


def time_jobs(size: str, folder: Path) -> None:
    nodes, steps = SIZES[size]
    write_cases(file := folder / "cases.csv", nodes, steps)
    panel, models = nc.read(file), []
    jobs = {
        "read": (lambda: nc.read(file), None),
        "fit": (lambda: models.append(nc.fit(panel, 8)), "fit cases.csv --horizon 8 -o model"),
        "forecast": (lambda: models[0].forecast(panel).to_frame(), "forecast cases.csv --from model"),
        "network": (lambda: models[0].network(), "network cases.csv --from model"),
        "report": (
            lambda: nc.write_report(folder / "page.html", models[0], panel, models[0].forecast(panel)),
            "forecast cases.csv --from model --report page.html",
        ),
        "backtest of ridge": (lambda: nc.backtest(panel, 8, "ridge"), "backtest cases.csv --horizon 8 --model ridge"),
        "simulate": (
            lambda: nc.simulate("sis", nodes=5 * nodes, runs=10),
            f"simulate sis --nodes {5 * nodes} --runs 10 -o runs.parquet",
        ),
    }
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(folder / "compiled")}

    def run(words: str) -> None:
        subprocess.run(
            [sys.executable, "-m", "nodecast", *words.split()],
            cwd=folder,
            env=environment,
            check=True,
            capture_output=True,
        )

    print(
        f"\n| {nodes} nodes × {steps} steps, in seconds | library, cold | warm | command, cold | warm "
        "|\n|---|---|---|---|---|"
    )
    for name, (call, words) in jobs.items():
        print(f"| {name} | {twice(call)} | {twice(lambda words=words: run(words)) if words else ' | '} |", flush=True)
    print(f"| --help | | | {twice(lambda: run('--help'))} |")


def time_reading(folder: Path) -> None:
    file = folder / "table.csv"
    print("\n| table | values | nodecast, s | pandas.read_csv, s | peak MB in arrays |\n|---|---|---|---|---|")
    for layout in ("wide", "long"):
        for steps in (1000, 10_000):
            table = pd.DataFrame(
                np.random.default_rng(0).random((steps, 1000)).round(4),
                pd.date_range("1990-01-01", periods=steps, name="date"),
            ).add_prefix("n")
            (table if layout == "wide" else table.rename_axis(columns="node").stack().rename("value")).to_csv(file)
            ours, theirs = (min(timeit.repeat(partial(read, file), number=1)) for read in (nc.read, pd.read_csv))
            tracemalloc.start()
            nc.read(file)
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            print(f"| {layout} | {table.size:,} | {ours:.2f} | {theirs:.2f} | {peak:.0f} |", flush=True)
            tracemalloc.stop()


if __name__ == "__main__":
    warnings.simplefilter("ignore", nc.NodecastWarning)
    parts = sys.argv[1:] or [*SIZES, "reading"]
    if len(parts) > 1:
        for part in parts:
            subprocess.run([sys.executable, __file__, part], check=True)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            time_reading(Path(scratch)) if parts == ["reading"] else time_jobs(parts[0], Path(scratch))
