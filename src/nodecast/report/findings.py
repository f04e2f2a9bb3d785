"""What a backtest comes to: its conclusion, its dates, and where its intervals held too little."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from nodecast.analysis.backtest import Backtest
from nodecast.report.wording import counted, joined, number, percent, time_texts

NAIVE = "last-value"
LEAST_COVERAGE = {80: 0.70, 95: 0.88}  # under these, an interval is too narrow to go by
MOST_COVERAGE = 0.93  # of the 80% interval, above which it is wider than need be
LEAST_AT_A_NODE, FEWEST_AT_A_NODE = 0.7, 10  # of the 95% interval; and the values that it takes to tell


@dataclass(frozen=True)
class Findings:
    model: str  # the one whose forecasts and intervals are looked at
    conclusion: str
    dates: str
    coverage: list[str]  # one sentence for each variable
    cautions: list[str]
    scores: list[dict[str, Any]]

    @classmethod
    def of(cls, backtest: Backtest, model: str = "") -> Self:
        scores = backtest.scores_by("variable")
        model = model if model in set(scores["model"]) else scores["model"].iloc[0]
        several = scores["variable"].nunique() > 1
        coverage: list[str] = []
        cautions = [f"{name} failed, and is left out. In {why}" for name, why in backtest.failures.items()]
        by_node = backtest.scores_by("variable", "node").query("model == @model")
        for row in scores.query("model == @model").to_dict("records"):
            whose = f"{model} for {row['variable']}" if several else model
            poor, sentence = _coverage(row, whose)
            (cautions if poor else coverage).append(sentence)
            cautions += _poor_nodes(by_node[by_node["variable"] == row["variable"]], whose)
        scores["ratio"] = against_naive(scores, ["variable"])
        scores["best"] = scores["mae"] == scores.groupby("variable")["mae"].transform("min")
        scores = scores.sort_values("mae", kind="stable").sort_values("variable", kind="stable")
        return cls(model, _conclusion(scores), _dates(backtest), coverage, cautions, scores.to_dict("records"))


def against_naive(scores: pd.DataFrame, keys: list[str]) -> pd.Series:
    """Each row's MAE over that of repeating the last value, on the same `keys`."""
    naive = scores["mae"].where((scores["model"] == NAIVE) & (scores["mae"] > 0))
    return scores["mae"] / naive.groupby([scores[key] for key in keys]).transform("max")


def _conclusion(scores: pd.DataFrame) -> str:
    ratios = scores.groupby("model", sort=False)["ratio"].mean()
    if ratios.isna().all() or ratios.idxmin() == NAIVE:
        return "No model did better than repeating the last value."
    return f"{ratios.idxmin()} did best, with {number(ratios.min(), 2)} times the error of repeating the last value."


def _dates(backtest: Backtest) -> str:
    rows = backtest.forecasts.dropna(subset="truth")
    ends = [rows["cutoff"].min(), rows["cutoff"].max(), rows["time"].min(), rows["time"].max()]
    first_cutoff, last_cutoff, first, last = time_texts(pd.Index(ends), backtest.panel.axis)
    count = rows["cutoff"].nunique()
    made = f"at {first_cutoff}" if count == 1 else f"at {count:,} times from {first_cutoff} to {last_cutoff}"
    runs = f" in {counted(rows['run'].nunique(), 'run')}" if len(backtest.panel.runs) > 1 else ""
    return (
        f"Forecasts of up to {counted(rows['lead'].max(), 'step')} were made {made}{runs}, each by a model that had "
        f"not seen what followed. They were scored on the values from {first} to {last}."
    )


def _coverage(scores: dict[str, Any], whose: str) -> tuple[bool, str]:
    """Whether it is poor, and a sentence."""
    held = f"held {percent(scores['cover80'])} and {percent(scores['cover95'])} of what happened"
    if any(scores[f"cover{level}"] < least for level, least in LEAST_COVERAGE.items()):
        return True, f"The 80% and 95% intervals of {whose} were too narrow: they {held}."
    wide = ", so they are wider than they need be" if scores["cover80"] > MOST_COVERAGE else ""
    return False, f"The 80% and 95% intervals of {whose} {held}{wide}."


def _poor_nodes(scores: pd.DataFrame, whose: str) -> list[str]:
    poor = scores[(scores["cover95"] <= LEAST_AT_A_NODE) & (scores["cells"] >= FEWEST_AT_A_NODE)]
    if poor.empty or len(scores) == 1:
        return []
    poor = poor.iloc[np.argsort(poor["cover95"], kind="stable")]
    names = [f"{node} ({percent(share)})" for node, share in zip(poor["node"], poor["cover95"], strict=True)]
    return [f"The 95% interval of {whose} held only {percent(LEAST_AT_A_NODE)} or less at {joined(names)}."]
