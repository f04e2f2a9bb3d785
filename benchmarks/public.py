"""`auto` beside other forecasters on public data. Needs the extra `bench`.

python benchmarks/public.py FOLDER [SET ...]

For each set that the folder lacks, it says where to get the files.
"""

from __future__ import annotations

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from public_sets import SETS, Contest
from rivals import DECILES, rivals_for

import nodecast as nc
from nodecast.scoring.metrics import pinball


def our_deciles(contest: Contest) -> np.ndarray:
    """With the point forecast in the middle."""
    model = nc.fit(nc.Panel.from_array(contest.learnt), contest.horizon, contest.window, progress=False)
    forecasts = [model.forecast(nc.Panel.from_array(history)) for history in contest.histories]
    deciles = np.concatenate([forecast.quantiles(DECILES) for forecast in forecasts], 1)
    deciles[DECILES.index(0.5)] = np.concatenate([forecast.values for forecast in forecasts])
    return deciles[..., 0]


def scores(contest: Contest) -> dict[str, float | str]:
    def error(answer: np.ndarray) -> float:
        return nc.mae(contest.truth, np.median(answer, 0) if answer.ndim > contest.truth.ndim else answer)

    def loss(deciles: np.ndarray) -> float:
        return pinball(contest.truth - deciles, np.array(DECILES)[:, None, None, None]).mean()

    ours, theirs = our_deciles(contest), {rival.__name__: rival(contest) for rival in rivals_for(contest)}
    best = min(theirs, key=lambda name: error(theirs[name]))
    return {
        "best peer": best,
        "ratio": error(ours[DECILES.index(0.5)]) / error(theirs[best]),
        "pinball": loss(ours) / loss(theirs["chronos_2"]),
        "in the 80% interval": np.mean((ours[0] <= contest.truth) & (contest.truth <= ours[-1])),
    }


def main(folder: Path, names: list[str]) -> None:
    rows = {}
    for name in names or SETS:
        data = SETS[name]
        if len(data.paths(folder)) < len(data.files):
            print(f"{name}: get {' and '.join(data.files)} from https://github.com/{data.repository}")
            continue
        rows[name] = scores(data.contest(folder))
        print(name, pd.DataFrame([rows[name]]).round(3).to_string(index=False), sep="\n", flush=True)
    if rows:
        ratios = pd.DataFrame(rows.values())[["ratio", "pinball"]]
        print("Geometric means", np.exp(np.log(ratios).mean()).round(3).to_string(), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*", help=f"some of {', '.join(SETS)}")
    options = parser.parse_args()
    if unknown := set(options.sets) - set(SETS):
        parser.error(f"there is no set {', '.join(unknown)}")
    warnings.simplefilter("ignore")
    main(options.folder, options.sets)
