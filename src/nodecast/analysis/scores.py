"""A backtest's scores, from its table of forecasts beside the truth."""

from __future__ import annotations

import numpy as np
import pandas as pd

from nodecast.pipeline.forecast import LEVELS
from nodecast.scoring.metrics import METRICS, cell_errors, interval_scores

CLEAR_GAIN = 0.95  # of the twin's error
POOR_COVERAGE = {80: 0.7, 95: 0.88}  # below these shares of the truths, an interval misleads


def score_table(forecasts: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """A row for each combination of the `keys`. Cells on which a score is undefined are counted beside it."""
    rows = forecasts.dropna(subset=["truth", "forecast"])
    truth, point = rows["truth"].to_numpy(), rows["forecast"].to_numpy()
    bounds = {level / 100: (rows[f"lo-{level}"].to_numpy(), rows[f"hi-{level}"].to_numpy()) for level in LEVELS}
    cells = {metric: cell_errors(metric, truth, point) for metric in METRICS}
    cells["mase"] = cells["mae"] / rows["naive_error"].where(rows["naive_error"] > 0)
    cells["wis"] = interval_scores(truth, point, bounds)
    cells["wis23"] = rows["wis23"]
    cells |= {f"cover{100 * level:.0f}": (low <= truth) & (truth <= high) for level, (low, high) in bounds.items()}
    groups = pd.DataFrame(cells, rows.index).groupby([rows[key] for key in keys], sort=False)
    table = groups.mean().assign(rmse=lambda means: np.sqrt(means["rmse"]), cells=groups.size())
    excluded = {f"{score}_excluded": table["cells"] - groups[score].count() for score in ("mape", "mase")}
    return table.assign(**excluded).reset_index()


def poor_coverage(forecasts: pd.DataFrame) -> pd.DataFrame:
    scores = score_table(forecasts, ["model"])
    rows = [
        (model, level, coverage)
        for level, least in POOR_COVERAGE.items()
        for model, coverage in zip(scores["model"], scores[f"cover{level}"], strict=True)
        if coverage < least
    ]
    return pd.DataFrame(rows, columns=["model", "level", "coverage"])


def coverage_in_words(poor: pd.DataFrame) -> list[str]:
    return [
        f"The {level}% intervals held too little: "
        + ", ".join(f"{share:.0%} for {model}" for model, share in zip(rows["model"], rows["coverage"], strict=True))
        + "."
        for level, rows in poor.groupby("level")
    ]


def verdict(forecasts: pd.DataFrame, twins: dict[str, str]) -> str:
    """Whether each model beat its twin, by the error in each node's standard deviations."""
    rows = forecasts.assign(error=(forecasts["forecast"] - forecasts["truth"]).abs() / forecasts["spread"])
    errors = rows.pivot_table("error", "fold", "model")
    return " ".join(_compare(errors, model, twin) for model, twin in twins.items() if {model, twin} <= set(errors))


def _compare(errors: pd.DataFrame, model: str, twin: str) -> str:
    if not errors[twin].mean():
        return f"Using other nodes could not help: {twin} makes no error."
    ratio, wins = errors[model].mean() / errors[twin].mean(), int((errors[model] < errors[twin]).sum())
    finding = "helped" if ratio < CLEAR_GAIN and wins > len(errors) / 2 else "did not clearly help"
    return (
        f"Using other nodes {finding}: {model} has {ratio:.2f} times the error of {twin}, and wins {wins} of "
        f"{len(errors)} folds."
    )
