"""What the page's scripts read, as JSON."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from nodecast.analysis.backtest import Backtest
from nodecast.panel import Panel
from nodecast.pipeline.forecast import Forecast
from nodecast.report.curves import BOUNDS, backtest_charts, forecast_charts, history_rows
from nodecast.report.findings import against_naive
from nodecast.report.labels import Labels
from nodecast.report.moves import KEYS

MOST_SERIES = 5000
MOST_VALUES = 5_000_000  # of a forecast and its history, so that a long horizon leaves the page quick
SERIES_FIELDS = [*KEYS, "latest", "digits", "whole", "after", "change", "share", "direction", "total", "changed"]


def shown_series(table: pd.DataFrame, forecast: Forecast | None) -> pd.DataFrame:
    """As many series as the page can hold: the likely moves first, and the largest of each variable and direction."""
    steps = forecast.values.shape[1] if forecast else 0
    most = min(MOST_SERIES, MOST_VALUES // (history_rows(len(table), steps) + steps * (len(BOUNDS) + 1)))
    if len(table) <= most or not forecast:
        return table.head(most)
    ranks = table["change"].abs().groupby([table["variable"], table["direction"]]).rank(ascending=False)
    return table.iloc[np.lexsort([ranks, table["direction"] == 0])[:most]].sort_index()


def series_data(
    series: pd.DataFrame, history: Panel, forecast: Forecast | None, truth: Panel | None, labels: Labels
) -> dict[str, Any]:
    return {
        "kind": "history" if forecast is None else "what-if" if forecast.baseline else "forecast",
        "series": records(labels.on(series).filter(SERIES_FIELDS).reset_index(names="id")),
        "quantities": list(labels.quantities.items()),
        "severalRuns": len(history.runs) > 1,
        "forecast": forecast_charts(series, history, forecast, truth),
    }


def backtest_data(series: pd.DataFrame, backtest: Backtest, model: str) -> dict[str, Any]:
    """One model's charts and `scores`, by the series' number, and every model's error by lead."""
    scores = backtest.scores_by(*KEYS)
    own = scores.assign(ratio=against_naive(scores, backtest.metric, KEYS)).query("model == @model").set_index(KEYS)
    by_series = series[KEYS].join(own[["ratio", "cover95"]], on=KEYS).drop(columns=KEYS)
    leads = backtest.scores_by("variable", "lead").rename(columns={backtest.metric: "error"})
    return backtest_charts(series, backtest, model) | {
        "model": model,
        "metric": backtest.metric,
        "scores": dict(zip(series.index, records(by_series), strict=True)),
        "leads": records(leads[["model", "variable", "lead", "error"]]),
    }


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows for JSON, which has no NaN."""
    return table.astype(object).where(table.notna() & ~table.isin([np.inf, -np.inf]), None).to_dict("records")
