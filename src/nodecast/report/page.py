"""The HTML report: one file that works offline. Its words are written here, and its scripts draw the rest."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from nodecast.analysis.backtest import Backtest
from nodecast.errors import NodecastError
from nodecast.files import PathLike, replacing, require_writable
from nodecast.panel import Panel, require_panel
from nodecast.pipeline.forecast import Forecast
from nodecast.pipeline.model import Model
from nodecast.report.curves import BOUNDS, backtest_charts, forecast_charts, history_rows, on_clock
from nodecast.report.findings import Findings, against_naive
from nodecast.report.moves import moves_table, series_table
from nodecast.report.network_section import network_section
from nodecast.report.rendering import gathered_notes, render
from nodecast.report.summary import summaries
from nodecast.report.wording import quantity

MOST_SERIES = 5000
MOST_VALUES = 5_000_000  # of a forecast and its history, so that a long horizon leaves the page quick
SERIES_FIELDS = (  # that the scripts read, where the table has them
    *("run", "node", "variable", "latest", "digits", "whole"),
    *("after", "change", "share", "direction", "total", "changed"),
    *("ratio", "cover95"),
)


def write_report(
    path: PathLike,
    model: Model,
    panel: Panel,
    forecast: Forecast | None = None,
    backtest: Backtest | None = None,
    *,
    truth: Panel | None = None,
    title: str | None = None,
) -> None:
    """One page that opens with what a backtest, a what-if or a forecast comes to, and goes on to every node.

    `truth` is what happened after the forecast was made. Without a forecast, the charts show the `panel` alone.
    """
    _check_arguments(model, panel, forecast, backtest, truth)
    require_writable(path)
    history = on_clock(model.schema, forecast.history if forecast else panel)
    what_if = bool(forecast and forecast.baseline)
    with gathered_notes() as notes:
        table = moves_table(forecast) if forecast else series_table(history)
        series = _shown(table, forecast)
        charts = forecast_charts(series, history, forecast, on_clock(model.schema, truth) if truth else None)
    findings = Findings.of(backtest, model) if backtest else None
    if backtest and findings:
        series = _with_scores(series, backtest, findings.model)
    network = network_section(model, history, forecast.totals if forecast else model.schema.total_names)
    data = {
        "kind": "what-if" if what_if else "forecast" if forecast else "history",
        "series": _records(series.filter(SERIES_FIELDS).reset_index(names="id")),
        "quantities": [[name, quantity(history.roles, name)] for name in history.roles.targets],
        "forecast": charts,
        "backtest": _backtest_data(series, backtest, findings.model) if backtest and findings else None,
        "network": network,
    }
    page = render(
        "page.html",
        title=title,
        kind="Backtest" if backtest else "What-if" if what_if else "Forecast" if forecast else "Model",
        panel=panel,
        history=history,
        model=model,
        forecast=forecast,
        notes=list(dict.fromkeys([*forecast.notes, *notes])) if forecast else [],
        summaries=summaries(table, what_if) if forecast else [],
        backtest=backtest,
        findings=findings,
        network=network,
        series_in_all=len(table),
        data=data,
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def _check_arguments(model: object, panel: object, forecast: object, backtest: object, truth: object) -> None:
    require_panel(panel)
    kinds = {"model": (model, Model), "forecast": (forecast, Forecast), "backtest": (backtest, Backtest)}
    for name, (given, kind) in (kinds | {"truth": (truth, Panel)}).items():
        if not isinstance(given, kind) and (given is not None or kind is Model):
            raise NodecastError(
                f"The report's {name} must be a {kind.__name__}, not {type(given).__name__}. Call "
                "write_report(path, model, panel, forecast=..., backtest=...)."
            )


def _shown(table: pd.DataFrame, forecast: Forecast | None) -> pd.DataFrame:
    """As many series as the page can hold: the likely moves first, and the largest of each variable and direction."""
    steps = forecast.values.shape[1] if forecast else 0
    most = min(MOST_SERIES, MOST_VALUES // (history_rows(len(table), steps) + steps * (len(BOUNDS) + 1)))
    if len(table) <= most or not forecast:
        return table.head(most)
    ranks = table["change"].abs().groupby([table["variable"], table["direction"]]).rank(ascending=False)
    return table.iloc[np.lexsort([ranks, table["direction"] == 0])[:most]].sort_index()


def _with_scores(series: pd.DataFrame, backtest: Backtest, model: str) -> pd.DataFrame:
    keys = ["run", "node", "variable"]
    scores = backtest.scores_by(*keys)
    own = scores.assign(ratio=against_naive(scores, backtest.metric, keys)).query("model == @model")
    return series.join(own.set_index(keys)[["ratio", "cover95"]], on=keys)


def _backtest_data(series: pd.DataFrame, backtest: Backtest, model: str) -> dict[str, Any]:
    leads = backtest.scores_by("variable", "lead").rename(columns={backtest.metric: "error"})
    errors = _records(leads[["model", "variable", "lead", "error"]])
    return backtest_charts(series, backtest, model) | {"model": model, "metric": backtest.metric, "leads": errors}


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows for JSON, which has no NaN."""
    return table.astype(object).where(table.notna() & ~table.isin([np.inf, -np.inf]), None).to_dict("records")
