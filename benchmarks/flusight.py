"""CDC's FluSight replayed: forecast from the data as it stood, and score beside what teams sent.

git clone --depth 1 https://github.com/cdcepi/FluSight-forecast-hub hub
python benchmarks/flusight.py hub [--model prior] [--related FILE]
"""

from __future__ import annotations

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import nodecast as nc
from nodecast.scoring.metrics import pinball

# Every other week of two seasons, where the hub has archived the data of that week.
LAST_WEEKS = pd.date_range("2023-11-04", "2024-03-23", freq="14D").union(
    pd.to_datetime(["2024-11-16", "2024-12-14", "2024-12-28"]).union(pd.date_range("2025-01-25", periods=5, freq="14D"))
)
TEAMS = ("FluSight-ensemble", "UMass-flusion", "FluSight-baseline")  # scores are over that of the first
WEEK, HORIZON = pd.Timedelta(weeks=1), 4
LEVELS = [0.01, 0.025, *(step / 20 for step in range(1, 20)), 0.975, 0.99]
CELL = ["target_end_date", "location"]


def admissions(path: Path) -> pd.DataFrame:
    rows = pd.read_csv(path, dtype={"location": str}, parse_dates=["date"])
    return rows.pivot(index="date", columns="location", values="value").drop(columns="US")


def ours(history: pd.DataFrame, model: str, related: list[nc.Panel]) -> pd.DataFrame:
    panel = nc.Panel.from_array(history.to_numpy(), history.index, list(history.columns))
    forecast = nc.fit(panel, HORIZON, model=model, related=related, progress=False).forecast(panel)
    cells = pd.MultiIndex.from_product([forecast.times[0], forecast.nodes], names=CELL)
    return pd.DataFrame(forecast.quantiles(LEVELS).reshape(len(LEVELS), -1).T, cells, LEVELS)


def sent(hub: Path, team: str, last_week: pd.Timestamp) -> pd.DataFrame:
    path = hub / "model-output" / team / f"{last_week + WEEK:%Y-%m-%d}-{team}.csv"
    rows = pd.read_csv(path, dtype={"location": str, "output_type_id": str}, parse_dates=["target_end_date"])
    rows = rows.query("target == 'wk inc flu hosp' and output_type == 'quantile'").astype({"output_type_id": float})
    return rows.round({"output_type_id": 3}).pivot(index=CELL, columns="output_type_id", values="value")[LEVELS]


def scores(truth: pd.Series, quantiles: pd.DataFrame) -> dict[str, float]:
    def inside(low: float, high: float) -> float:
        return truth.between(quantiles[low], quantiles[high]).mean()

    wis = 2 * pinball(truth.to_numpy()[:, None] - quantiles.to_numpy(), np.array(LEVELS)).mean()
    return {"score": wis, "in the 50% interval": inside(0.25, 0.75), "in the 95%": inside(0.025, 0.975)}


def main(hub: Path, model: str, related: list[Path]) -> None:
    final = admissions(hub / "target-data/target-hospital-admissions.csv").stack().dropna().rename_axis(CELL)
    teachers, rounds = [nc.read(path) for path in related], []
    for week in LAST_WEEKS:
        history = admissions(hub / f"auxiliary-data/target-data-archive/target-hospital-admissions_{week:%Y-%m-%d}.csv")
        entries = {model: ours(history, model, teachers)} | {team: sent(hub, team, week).dropna() for team in TEAMS}
        cells = pd.concat([final, *entries.values()], axis=1, join="inner").index  # those that everyone forecast
        rounds.append(pd.DataFrame({name: scores(final[cells], entry.loc[cells]) for name, entry in entries.items()}).T)
    table = pd.concat(rounds).groupby(level=0).mean()
    print(table.assign(score=table["score"] / table["score"][TEAMS[0]]).round(3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("hub", type=Path)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--related", type=Path, action="append", default=[])
    warnings.simplefilter("ignore", nc.NodecastWarning)
    main(**vars(parser.parse_args()))
