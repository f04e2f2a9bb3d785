"""The HTML report: one file that works offline. Its words are written here, and its scripts draw the rest."""

from __future__ import annotations

from collections.abc import Mapping

from nodecast.analysis.backtest import Backtest
from nodecast.errors import NodecastError, listed
from nodecast.files import PathLike, replacing, require_writable
from nodecast.panel import Panel, require_panel
from nodecast.pipeline.forecast import Forecast
from nodecast.pipeline.model import Model
from nodecast.report.anomaly_section import MOST_JUDGED_SERIES, Anomalies
from nodecast.report.curves import history_rows, on_clock
from nodecast.report.findings import Findings
from nodecast.report.labels import Labels
from nodecast.report.moves import KEYS, moves_table, series_table
from nodecast.report.network_section import network_section
from nodecast.report.rendering import gathered_notes, render
from nodecast.report.script_data import backtest_data, records, series_data, shown_series
from nodecast.report.summary import summaries


def write_report(
    path: PathLike,
    model: Model,
    panel: Panel,
    forecast: Forecast | None = None,
    backtest: Backtest | None = None,
    *,
    truth: Panel | None = None,
    title: str | None = None,
    quantity: str | None = None,
    node_names: Mapping[str, str] | None = None,
) -> None:
    """One page that opens with what a backtest, a what-if or a forecast comes to, and goes on to every node.

    `truth` is what happened after the forecast was made. Without a forecast, the charts show the `panel` alone.
    `quantity` says what the values of a single variable are, and `node_names` what to call nodes that go by codes.
    """
    _check_arguments(model, panel, forecast, backtest, truth)
    require_writable(path)
    history = on_clock(model.schema, forecast.history if forecast else panel)
    labels = Labels.of(history, node_names or {}, quantity)
    what_if = bool(forecast and forecast.baseline)
    truth = None if truth is None else _matching(on_clock(model.schema, truth), history)
    with gathered_notes() as notes:
        table = moves_table(forecast) if forecast else series_table(history)
        series = shown_series(table, forecast)
        data = series_data(series, history, forecast, truth, labels)
    without_groups = on_clock(model.schema, forecast.source.request.history) if forecast else history
    anomalies = Anomalies.of(model, without_groups, history_rows(len(series), 0), labels)
    findings = Findings.of(backtest, model, labels) if backtest else None
    totals, table = forecast.totals if forecast else model.schema.total_names, labels.on(table)
    data |= {
        "backtest": backtest_data(series, backtest, findings.model) if backtest and findings else None,
        "network": network_section(model, history, totals, labels),
        "anomalies": records(anomalies.stretches.merge(table[[*KEYS, "digits", "whole"]])) if anomalies else [],
        "equations": [(labels.node(node), lines) for node, lines in model.law.lines.items()],
    }
    page = render(
        "page.html",
        title=title,
        labels=labels,
        kind="Backtest" if backtest else "What-if" if what_if else "Forecast" if forecast else "Model",
        panel=panel,
        history=history,
        model=model,
        forecast=forecast,
        notes=list(dict.fromkeys([*forecast.notes, *notes])) if forecast else [],
        summaries=summaries(table, what_if) if forecast else [],
        backtest=backtest,
        findings=findings,
        anomalies=anomalies,
        unjudged=not anomalies and len(table) > MOST_JUDGED_SERIES,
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


def _matching(truth: Panel, history: Panel) -> Panel:
    """It may lack some series, but with none of them it would silently not be drawn."""
    for what in ("runs", "nodes", "variables"):
        given, wanted = getattr(truth, what), getattr(history, what)
        if set(given).isdisjoint(wanted):
            raise NodecastError(
                f"The truth has the {what} {listed(given)}, and the forecast {listed(wanted)}. Name them alike."
            )
    return truth
