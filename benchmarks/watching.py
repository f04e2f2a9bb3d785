"""`fill` and `anomalies`, on public series and on simulated ones.

python benchmarks/watching.py fill FOLDER      # blocks are hidden, and the error is set beside linear interpolation's
python benchmarks/watching.py faults FOLDER    # faults are put in, and looked for
python benchmarks/watching.py alarms           # the share of sound, simulated values that are listed
python benchmarks/watching.py speed

FOLDER holds the public files, at the paths in SETS. docs/watching.md has the figures.
"""

from __future__ import annotations

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import nodecast as nc

SETS = {  # the file, how to read it, and the rows of a hidden block
    "flu, Japan": ("flu_colagnn/japan.txt", {"header": False}, 8),
    "flu, US regions": ("flu_colagnn/region785.txt", {"header": False}, 8),
    "flu, US states": ("flu_colagnn/state360.txt", {"header": False}, 8),
    "traffic": ("traffic_los_loop/los_speed.csv", {"header": True}, 24),
    "FluSight": ("flusight/final.csv.gz", {}, 8),
    "chickenpox": ("chickenpox_hungary/hungary_chickenpox.csv", {}, 8),
    "COVID, England": ("covid_europe_regions/england_labels.csv", {}, 7),
}
HIDDEN_SHARE = 0.1
SLIPPED_SHARE, STUCK_SHARE = 0.002, 0.005  # of the cells
STUCK_ROWS = 8
TWO_DIGITS = 10  # a count below this has no digit to lose
RATES = (0.01, 0.005, 0.001)


def public(folder: Path, only: str) -> Iterator[tuple[str, nc.Panel, int]]:
    """Without the nation's total, from which a hidden state would follow by subtraction."""
    for name, (path, options, block) in SETS.items():
        if only in name and (folder / path).exists():
            panel = nc.read(folder / path, **options)
            yield name, nc.Panel.from_array(panel.values[0][:, np.array(panel.nodes) != "US", 0], panel.times[0]), block


def fitted(values: np.ndarray, like: nc.Panel | None = None) -> tuple[nc.Model, nc.Panel]:
    """The model sees only the flawed data. Which model it is matters only for blank last rows."""
    panel = nc.Panel.from_array(values, None if like is None else like.times[0])
    return nc.fit(panel, 1, model="last-value", progress=False), panel


def blocks(shape: tuple[int, ...], rows: int, share: float, rng: np.random.Generator) -> Iterator[tuple[slice, int]]:
    for _ in range(max(round(share * shape[0] * shape[1] / rows), 1)):
        start = rng.integers(1, shape[0] - rows)
        yield slice(start, start + rows), rng.integers(shape[1])


def listed(model: nc.Model, panel: nc.Panel, rate: float) -> np.ndarray:
    table, cells = model.anomalies(panel, rate), np.zeros(panel.values.shape[1:3], bool)
    cells[panel.axis.labels(panel.times).get_indexer(table["time"]), table["node"].astype(int)] = True
    return cells


def fill_scores(panel: nc.Panel, rows: int, rng: np.random.Generator) -> dict[str, float]:
    truth, scores = panel.values[0, ..., 0], {}
    for how in ("", "all nodes: "):
        values = truth.copy()
        for block, node in blocks((len(truth), 1) if how else truth.shape, rows, HIDDEN_SHARE, rng):
            values[block, slice(None) if how else node] = np.nan
        hidden = np.isnan(values) & ~np.isnan(truth)
        model, flawed = fitted(values, panel)
        filled, line = model.fill(flawed), pd.DataFrame(values).interpolate(limit_direction="both").to_numpy()
        ours, linear = (np.abs(estimate - truth)[hidden].mean() for estimate in (filled.values[0, ..., 0], line))
        scores[f"{how}MAE over linear"] = ours / linear
        for level in (80, 95):
            low, high = (bound[0, ..., 0] for bound in filled.interval(level))
            scores[f"{how}cover{level}"] = np.mean(((low <= truth) & (truth <= high))[hidden])
    return scores


def fault_scores(panel: nc.Panel, rate: float, rng: np.random.Generator) -> dict[str, float]:
    """All kinds at once, in cells of two digits or more. A stretch is found if most of it is listed."""
    truth = panel.values[0, ..., 0]
    values, touched = truth.copy(), np.zeros(truth.shape, bool)
    stretches: dict[str, list[tuple[slice, int]]] = {"stuck": [], "dead": []}
    for kind, places in stretches.items():
        for block, node in blocks(truth.shape, STUCK_ROWS, STUCK_SHARE, rng):
            if truth[block.start, node] >= TWO_DIGITS and not touched[block, node].any():
                values[block, node], touched[block, node] = truth[block.start, node] * (kind == "stuck"), True
                places.append((block, node))
    eligible = (truth >= TWO_DIGITS) & ~touched
    draws = np.where(eligible, rng.random(truth.shape), 1) / (SLIPPED_SHARE / eligible.mean())
    up, down = draws < 1, (draws >= 1) & (draws < 2)
    tenth = truth / 10 if np.any(truth % 1 > 0) else truth // 10
    found = listed(*fitted(np.select([up, down], [10 * truth, tenth], values), panel), rate)
    scores = {"×10": found[up].mean(), "÷10": found[down].mean()}
    scores |= {kind: np.mean([found[place].mean() > 0.5 for place in places]) for kind, places in stretches.items()}
    return scores | {"others listed": found[~(touched | up | down)].mean()}


def sound_series(rng: np.random.Generator, rows: int = 520, nodes: int = 20) -> dict[str, np.ndarray]:
    shape, step = (rows, nodes), np.arange(rows)[:, None]

    def remembered(shocks: np.ndarray, kept: float) -> np.ndarray:
        return lfilter([1], [1, -kept], shocks, axis=0)

    years, sizes = step[:, 0] // 52, np.geomspace(1, 300, nodes)
    peaks = 26 + rng.normal(0, 3, (years[-1] + 1, 1)) + rng.normal(0, 1.5, (years[-1] + 1, nodes))
    waves = np.exp(-(((step % 52 - peaks[years]) / 4) ** 2) / 2) * rng.lognormal(0, 0.4, (years[-1] + 1, 1))[years]
    normal = 50 + remembered(rng.normal(size=shape), 0.8) + remembered(rng.normal(size=(rows, 1)), 0.9)
    kinds = {
        "normal, linked": normal,
        "normal, 30% blank": np.where(rng.random(shape) < 0.3, np.nan, normal),
        "Student's t (3), seasonal": 50 + 5 * np.sin(step / 4) + rng.standard_t(3, shape),
        "random walk, t (3)": 500 + rng.standard_t(3, shape).cumsum(0),
        "lognormal": np.exp(remembered(rng.normal(size=shape), 0.5)),
        "Poisson, means 0.05 to 15": rng.poisson(sizes / 20, shape),
        "overdispersed, seasonal": rng.poisson(
            sizes * (1.2 + np.sin(2 * np.pi * step / 52)) * rng.gamma(3, 1 / 3, shape)
        ),
        "epidemics, zero between": rng.poisson(10 * sizes * waves * rng.gamma(20, 1 / 20, shape)),
        "rain, with dry spells": (remembered(rng.normal(size=shape), 0.9) > 1) * rng.gamma(1, 5, shape),
        "solar, zero at night": np.sin(2 * np.pi * step / 24).clip(0).round(3) * 100 * rng.beta(5, 2, shape),
        "machines, on and off": (remembered(rng.normal(size=shape), 0.97) > 0) * rng.normal(100, 3, shape),
        "slow and rounded": np.round(20 + remembered(rng.normal(0, 0.2, shape), 0.99)),
        "saturating": np.minimum(normal, 52),
    }
    return kinds | {"all of these, mixed": np.hstack([values[:, 5::7] for values in kinds.values()])}


def alarm_scores(rng: np.random.Generator) -> Iterator[tuple[str, dict[str, float]]]:
    for name, values in sound_series(rng).items():
        model, panel = fitted(values)
        chances = model.anomalies(panel, max(RATES))["probability"]
        yield name, {f"listed over {rate}": np.sum(chances <= rate) / panel.mask.sum() / rate for rate in RATES}


def cpu_seconds(job: Callable[[nc.Panel], object], panel: nc.Panel) -> float:
    start = time.process_time()
    job(panel)
    return time.process_time() - start


def speed_scores(rng: np.random.Generator) -> Iterator[tuple[str, dict[str, float]]]:
    for rows, nodes in ((500, 50), (500, 500), (500, 5000), (50_000, 50)):
        values = sound_series(rng, rows, nodes)["normal, linked"]
        for block, node in blocks(values.shape, 8, HIDDEN_SHARE, rng):
            values[block, node] = np.nan
        model, panel = fitted(values)
        jobs = {"fill": model.fill, "anomalies": model.anomalies}
        yield f"{rows} × {nodes}", {name: cpu_seconds(job, panel) for name, job in jobs.items()}


def measure(options: argparse.Namespace, rng: np.random.Generator) -> Iterator[tuple[str, dict[str, float]]]:
    if options.what in ("alarms", "speed"):
        yield from alarm_scores(rng) if options.what == "alarms" else speed_scores(rng)
        return
    for name, panel, rows in public(options.folder, options.only):
        yield name, fill_scores(panel, rows, rng) if options.what == "fill" else fault_scores(panel, options.rate, rng)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["fill", "faults", "alarms", "speed"])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--only", default="", help="the sets whose names hold this")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--rate", type=float, default=0.005)
    options = parser.parse_args()
    if options.what in ("fill", "faults") and not (options.folder and options.folder.is_dir()):
        parser.error("name the folder of the public files")
    warnings.simplefilter("ignore", nc.NodecastWarning)
    rows = [
        {"data": name} | row for seed in options.seeds for name, row in measure(options, np.random.default_rng(seed))
    ]
    print(pd.DataFrame(rows).groupby("data", sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()
