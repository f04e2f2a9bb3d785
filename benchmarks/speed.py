"""Time every job through the library and the command line, cold and warm.

python benchmarks/speed.py [small] [large] [reading]

Cold is the first call in a new process, with nothing compiled. Warm is the second call in that process, or for a
command, a second process that finds the first one's compiled code.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
import tracemalloc
import warnings
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import nodecast as nc

SIZES = {"small": (20, 500), "large": (200, 2000)}
NEW_ROWS, BLANK_SHARE = 4, 0.05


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


def write_tasks(path: Path, panel: nc.Panel) -> None:
    """A hub that asks for 23 quantiles of each place, in the four weeks after the data."""
    weeks = pd.date_range(panel.to_frame()["time"].max(), periods=5, freq="7D")[1:].strftime("%Y-%m-%d").tolist()
    ids = {
        "reference_date": weeks[:1],
        "target": ["cases"],
        "horizon": [0, 1, 2, 3],
        "location": list(panel.nodes),
        "target_end_date": weeks,
    }
    levels = [0.01, 0.025, *(step / 20 for step in range(1, 20)), 0.975, 0.99]
    quantiles = {"output_type_id": {"required": levels}, "is_required": True, "value": {"type": "double", "minimum": 0}}
    about = {"target_id": "cases", "target_keys": {"target": "cases"}, "target_type": "continuous"}
    task = {
        "task_ids": {name: {"required": None, "optional": values} for name, values in ids.items()},
        "output_type": {"quantile": quantiles},
        "target_metadata": [about | {"target_units": "count", "is_step_ahead": True, "time_unit": "week"}],
    }
    rounds = [{"round_id_from_variable": True, "round_id": "reference_date", "model_tasks": [task]}]
    path.write_text(json.dumps({"rounds": rounds}))


def write_inputs(nodes: int, steps: int) -> None:
    write_cases(Path("later.csv"), nodes, steps + NEW_ROWS)
    table = pd.read_csv("later.csv", index_col=0)[:steps]
    table.to_csv("cases.csv")
    table.mask(np.random.default_rng(0).random(table.shape) < BLANK_SHARE).to_csv("gappy.csv")
    write_tasks(Path("tasks.json"), nc.read("cases.csv"))
    web = nc.simulate("food-web", nodes=nodes, runs=5, sensor_noise=0.05, seed=11)
    web.to_frame().to_csv("web.csv", index=False)


def jobs_for(nodes: int) -> dict[str, tuple[Callable[[], object], str | None]]:
    """Each job as a call and as a command. Those after `fit` use its model."""
    panel, later, gappy, web = (nc.read(f"{name}.csv") for name in ("cases", "later", "gappy", "web"))
    models = []

    def submit() -> None:
        week = nc.hub_round(panel, "tasks.json")
        week.submission(nc.fit(week.panel, week.horizon)).write("submission.csv")

    return {
        "read": (lambda: nc.read("cases.csv"), None),
        "prior": (
            lambda: nc.fit(panel, 8, model="prior").forecast(panel).to_frame(),
            "forecast cases.csv --horizon 8 --model prior",
        ),
        "fit": (lambda: models.append(nc.fit(panel, 8)), "fit cases.csv --horizon 8 -o model"),
        "forecast": (lambda: models[0].forecast(panel).to_frame(), "forecast cases.csv --from model"),
        "network": (lambda: models[0].network(), "network cases.csv --from model"),
        "report": (
            lambda: nc.write_report("page.html", models[0], panel, models[0].forecast(panel)),
            "forecast cases.csv --from model --report page.html",
        ),
        "fill": (lambda: models[0].fill(gappy).interval(95), "fill gappy.csv --from model"),
        "anomalies": (lambda: models[0].anomalies(panel), "anomalies cases.csv --from model"),
        "update": (lambda: models[0].update(later), "update later.csv --from model -o updated"),
        "hub submission": (submit, "submit cases.csv --tasks tasks.json -o submission.csv"),
        "backtest of auto": (lambda: nc.backtest(panel, 8), "backtest cases.csv --horizon 8"),
        "equations of a food web": (lambda: nc.fit(web, 10, model="equations").equations(), "equations web.csv"),
        "simulate": (
            lambda: nc.simulate("sis", nodes=5 * nodes, runs=10),
            f"simulate sis --nodes {5 * nodes} --runs 10 -o runs.parquet",
        ),
    }


def time_jobs(size: str) -> None:
    nodes, steps = SIZES[size]
    write_inputs(nodes, steps)
    jobs = jobs_for(nodes)
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(Path("compiled").resolve())}

    def run(words: str) -> None:
        subprocess.run(
            [sys.executable, "-m", "nodecast", *words.split()],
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


def time_reading() -> None:
    file = Path("table.csv")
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
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            time_reading() if parts == ["reading"] else time_jobs(parts[0])
