"""Is an update as good as a new fit, and how much quicker? And what is gained by learning how values get revised?

python benchmarks/updating.py cases.csv --horizon 8
python benchmarks/updating.py --horizon 8 --runs food-web            # simulated runs, of which some are new
python benchmarks/updating.py reports.csv --horizon 4 --revisions    # a table with versions
python benchmarks/updating.py --horizon 4 --revisions                # simulated late reports
"""

import argparse
import time
import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

import nodecast as nc
from nodecast.scoring.metrics import HUB_QUANTILES, quantile_scores

UPDATES, ORIGINS = 30, 24
OLD_RUNS, GROWN_RUNS, ALL_RUNS = 8, 12, 24
RUN_NODES, RUN_HISTORIES, SENSOR_NOISE = 6, (12, 24, 36), 0.05
NODES, ROWS, VERSIONS = 20, 150, 40
FIRST_REPORTED, REPORTING_NOISE = (0.55, 0.95), 0.08


def timed(work: Callable[..., nc.Model], *arguments: object, **options: object) -> tuple[nc.Model, float]:
    start = time.process_time()
    return work(*arguments, **options), time.process_time() - start


def scores(model: nc.Model, history: nc.Panel, panel: nc.Panel) -> list[float]:
    """MAE, WIS and the coverage of the 95% interval, without any total."""
    forecast, start = model.forecast(history), history.lengths[0]
    parts = [node not in forecast.totals for node in panel.nodes]
    truth = panel.values[:, start : start + model.horizon, parts]
    quantiles = forecast.quantiles(HUB_QUANTILES)[:, :, :, parts]
    inside = np.where(np.isnan(truth), np.nan, (quantiles[1] <= truth) & (truth <= quantiles[-2]))
    wis = quantile_scores(truth, quantiles, HUB_QUANTILES)
    return [nc.mae(truth, forecast.values[:, :, parts]), np.nanmean(wis), np.nanmean(inside)]


def beside_a_new_fit(models: dict[str, tuple[nc.Model, float]], cases: list[tuple[nc.Panel, nc.Panel]]) -> pd.DataFrame:
    """Each model comes with its seconds, the new fit first. Each case is a history and the whole of its run."""
    rows = {
        label: [taken, *np.mean([scores(model, *case) for case in cases], 0)]
        for label, (model, taken) in models.items()
    }
    table = pd.DataFrame.from_dict(rows, "index", columns=["time", "mae", "wis", "cover95"])
    print(f"The new fit took {table['time'].iloc[0]:.1f} s.", models["new fit"][0].describe())
    table.iloc[:, :3] /= table.iloc[0, :3]
    return table


def with_new_runs(dynamics: str, horizon: int, name: str) -> pd.DataFrame:
    runs = nc.simulate(dynamics, nodes=RUN_NODES, runs=ALL_RUNS, sensor_noise=SENSOR_NOISE)
    old, grown = (
        nc.fit(runs.select(np.arange(OLD_RUNS)), horizon, model=name, progress=False),
        runs.select(np.arange(GROWN_RUNS)),
    )
    models = {
        "new fit": timed(nc.fit, grown, horizon, model=name, progress=False),
        "no update": (old, 0.0),
        "one update": timed(old.update, grown),
    }
    cases = [
        (runs.select(run, rows), runs.select(run)) for run in range(GROWN_RUNS, ALL_RUNS) for rows in RUN_HISTORIES
    ]
    return beside_a_new_fit(models, cases)


def against_a_fit(panel: nc.Panel, horizon: int, name: str) -> pd.DataFrame:
    """From half of the rows to three quarters, and scored on the last quarter."""
    rows = int(panel.lengths[0])
    old = stepped = nc.fit(panel.select(lengths=rows // 2), horizon, model=name, progress=False)
    grown, seconds = panel.select(lengths=3 * rows // 4), []
    for length in np.linspace(rows // 2, 3 * rows // 4, UPDATES + 1).astype(int)[1:]:
        stepped, taken = timed(stepped.update, panel.select(lengths=length))
        seconds.append(taken)
    models = {
        "new fit": timed(nc.fit, grown, horizon, model=name, progress=False),
        "no update": (old, 0.0),
        "one update": timed(old.update, grown),
        f"{UPDATES} updates, each": (stepped, np.mean(seconds)),
    }
    ends = np.linspace(3 * rows // 4, rows - horizon, ORIGINS).astype(int)
    return beside_a_new_fit(models, [(panel.select(lengths=end), panel) for end in ends])


def with_revisions(panel: nc.Panel, horizon: int, name: str) -> pd.DataFrame:
    """From each version with four before it and a horizon after it, and scored against the latest."""
    found = []
    for date in panel.versions.dates[4:]:
        then = panel.as_of(date)
        if then.lengths[0] + horizon < panel.lengths[0]:
            tables = replace(then, versions=None), then
            found.append([scores(nc.fit(each, horizon, model=name, progress=False), each, panel) for each in tables])
    print(len(found), "versions")
    return pd.DataFrame(np.mean(found, 0), ["as reported", "with revisions"], ["mae", "wis", "cover95"])


def late_reports() -> nc.Panel:
    """Seasonal counts. Each node first reports its own share of a week, and the rest but a quarter a week later."""
    rng, weeks = np.random.default_rng(0), np.arange(ROWS)[:, None]
    wander = 0.05 * rng.standard_normal((ROWS, NODES)).cumsum(0)
    truth = rng.poisson(300 * np.exp(np.sin(2 * np.pi * weeks / 52 + rng.normal(0, 0.3, NODES)) + wander))
    missing, tables = 1 - rng.uniform(*FIRST_REPORTED, NODES), []
    for version in range(ROWS - VERSIONS, ROWS, 2):
        seen = truth[: version + 1].astype(float)
        seen[-2:] *= 1 - np.outer([0.25, 1], missing + REPORTING_NOISE * rng.standard_normal(NODES))
        tables.append(pd.DataFrame(seen.round()).rename_axis("time").reset_index().assign(as_of=version))
    return nc.Panel.from_frame(pd.concat(tables).melt(["time", "as_of"], var_name="node"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", nargs="?")
    parser.add_argument("--horizon", type=int, required=True)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--header", action=argparse.BooleanOptionalAction)
    parser.add_argument("--runs", metavar="DYNAMICS")
    parser.add_argument("--revisions", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", nc.NodecastWarning)
    if arguments.runs:
        result = with_new_runs(arguments.runs, arguments.horizon, arguments.model)
    else:
        data = nc.read(arguments.file, header=arguments.header) if arguments.file else late_reports()
        result = (with_revisions if arguments.revisions else against_a_fit)(data, arguments.horizon, arguments.model)
    print(result.round(3))
