"""What a backtest comes to, arranged for reading: its conclusion, its scores, and any poor coverage."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from nodecast.analysis.backtest import Backtest
from nodecast.analysis.comparison import lead_in_words
from nodecast.analysis.saved import saved_label
from nodecast.analysis.scores import POOR_COVERAGE
from nodecast.pipeline.model import Model
from nodecast.report.labels import Labels
from nodecast.report.wording import joined, percent

NAIVE = "last-value"
POOR_AT_A_NODE, FEWEST_AT_A_NODE = 0.7, 10  # of the 95% interval; and the values that it takes to tell


@dataclass(frozen=True)
class Findings:
    model: str  # the one whose forecasts are drawn, and whose nodes are looked at
    headline: str
    details: list[str]
    cautions: list[str]
    scores: list[dict[str, Any]]

    @classmethod
    def of(cls, backtest: Backtest, model: Model | None = None, labels: Labels | None = None) -> Self:
        scores, ranking = backtest.scores_by("variable"), backtest.comparison["model"].tolist()
        preferred = [saved_label(model), model.name] if model else []
        own = next(name for name in [*preferred, *scores["model"]] if name in ranking)
        scope, lead, coverage = backtest.conclusion.partition(lead_in_words(backtest.comparison, backtest.metric))
        headline, _, chance = lead.partition(". ")
        failures = [f"{name} failed, and is left out. In {why}" for name, why in backtest.failures.items()]
        cautions = [*failures, coverage.strip(), *_poor_nodes(backtest, own, labels or Labels())]
        scores = scores.assign(
            ratio=against_naive(scores, backtest.metric, ["variable"]),
            rank=scores["model"].map(ranking.index),
            **{f"poor{level}": scores[f"cover{level}"] < least for level, least in POOR_COVERAGE.items()},
        )
        return cls(
            own,
            headline.removesuffix(".") + ".",
            [f"{chance} {backtest.verdict}", f"{scope} Each was made without seeing what followed."],
            list(filter(None, cautions)),
            scores.sort_values(["variable", "rank"]).to_dict("records"),
        )


def against_naive(scores: pd.DataFrame, metric: str, keys: list[str]) -> pd.Series:
    """Each row's error over that of repeating the last value, on the same `keys`."""
    naive = scores[metric].where((scores["model"] == NAIVE) & (scores[metric] > 0))
    return scores[metric] / naive.groupby([scores[key] for key in keys]).transform("max")


def _poor_nodes(backtest: Backtest, model: str, labels: Labels) -> list[str]:
    scores, sentences = labels.on(backtest.scores_by("variable", "node").query("model == @model")), []
    poor = scores[(scores["cover95"] <= POOR_AT_A_NODE) & (scores["cells"] >= FEWEST_AT_A_NODE)]
    for variable, rows in poor.sort_values("cover95", kind="stable").groupby("variable"):
        whose = f"{model} for {variable}" if scores["variable"].nunique() > 1 else model
        names = [f"{node} ({percent(share)})" for node, share in zip(rows["node"], rows["cover95"], strict=True)]
        sentences.append(f"The 95% interval of {whose} held {percent(POOR_AT_A_NODE)} or less at {joined(names)}.")
    return sentences
