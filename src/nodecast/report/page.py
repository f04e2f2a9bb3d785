"""The HTML report: one file that works offline."""

from __future__ import annotations

import base64
import warnings
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nodecast.analysis.backtest import Backtest
from nodecast.errors import NodecastError, NodecastWarning
from nodecast.files import PathLike, replacing
from nodecast.mechanism.links import FOUND
from nodecast.panel import Panel
from nodecast.pipeline.forecast import Forecast
from nodecast.pipeline.model import Model
from nodecast.report.network_plots import plot_network
from nodecast.report.plots import observed, shown_history
from nodecast.report.style import png
from nodecast.report.tables import links_table

MOST_SERIES = 5000
LISTED_LINKS = 12


def write_report(
    path: PathLike,
    model: Model,
    panel: Panel,
    forecast: Forecast | None = None,
    backtest: Backtest | None = None,
    *,
    truth: Panel | None = None,
    title: str = "Forecast",
) -> None:
    """What was read, what was chosen and why, a forecast for any node, the network, and a backtest if one is given."""
    scores = model.scores
    naive = scores.loc[scores["model"] == "last-value", "error"]
    with warnings.catch_warnings(action="ignore", category=NodecastWarning):  # the page shows the notes itself
        try:
            graph = model.network(panel)
        except NodecastError:
            graph = None
        series = _series(forecast, truth) if forecast else None
    links = links_table(graph) if graph else None
    pages = jinja2.Environment(loader=jinja2.PackageLoader("nodecast.report", "."), autoescape=True)
    page = pages.get_template("page.html").render(
        title=title,
        data=panel.describe(),
        model=model,
        candidates=scores.assign(ratio=scores["error"] / (naive.iloc[0] if len(naive) else np.nan)).to_dict("records"),
        forecast=forecast,
        series=series,
        backtest=backtest,
        scores=backtest.scores.to_dict("records") if backtest else None,
        error_picture=_embedded(backtest.plot()) if backtest else None,
        graph=graph,
        found=None if links is None else int((links["stability"] >= FOUND).sum()),
        links=None if links is None else links.head(LISTED_LINKS).to_dict("records"),
        network_pictures=[_embedded(plot_network(graph, kind)) for kind in ("graph", "matrix")] if graph else [],
        number=lambda value: "–" if pd.isna(value) else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}",
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _embedded(figure: Figure) -> str:
    return "data:image/png;base64," + base64.b64encode(png(figure)).decode()


def _series(forecast: Forecast, truth: Panel | None) -> dict[str, Any]:
    """What the page's chart draws. Dates are milliseconds on the data's own clock."""

    def clock(times: np.ndarray) -> list[float]:
        labels = forecast.axis.labels(times)
        return (labels.tz_localize(None).as_unit("ms").asi8 if forecast.axis.dated else labels).tolist()

    def numbers(values: np.ndarray) -> list[float | None]:
        return [None if np.isnan(value) else float(f"{value:.8g}") for value in values]

    columns = forecast.columns() | ({"baseline": forecast.baseline.values} if forecast.baseline else {})
    cells = list(np.ndindex(len(forecast.runs), len(forecast.variables), len(forecast.nodes)))
    entries = []
    for run, variable, node in cells[:MOST_SERIES]:
        names = (forecast.runs[run], forecast.nodes[node], forecast.variables[variable])
        times, past = (part[-shown_history(forecast) :] for part in observed(forecast.history, *names))
        parts = [names[1]]
        if len(forecast.variables) > 1:
            parts.append(names[2])
        if len(forecast.runs) > 1:
            parts.append(f"run {names[0]}")
        order = np.argsort(forecast.times[run])
        entry = {
            "label": " · ".join(parts),
            "times": clock(times),
            "past": numbers(past),
            "ahead": clock(forecast.times[run, order]),
        }
        entry |= {name: numbers(values[run, order, node, variable]) for name, values in columns.items()}
        if truth is not None:
            times, actual = observed(truth, *names)
            entry["truth"] = numbers(pd.Series(actual, times).reindex(forecast.times[run, order]).to_numpy())
        entries.append(entry)
    return {
        "dated": forecast.axis.dated,
        "hourly": forecast.axis.within_day,
        "entries": entries,
        "left_out": len(cells) - len(entries),
    }
