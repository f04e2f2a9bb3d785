"""Results in a notebook. They need no script, so they also show where a notebook is only read."""

from __future__ import annotations

import base64
from typing import TYPE_CHECKING

from nodecast.analysis.backtest import Backtest
from nodecast.mechanism.links import FOUND
from nodecast.pipeline.forecast import Forecast
from nodecast.pipeline.model import Model
from nodecast.report.findings import Findings
from nodecast.report.labels import Labels
from nodecast.report.moves import moves_table
from nodecast.report.rendering import gathered_notes, render
from nodecast.report.summary import summaries

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_FANS, MOST_LAWS = 6, 10  # nodes


def model_html(model: Model) -> str:
    links = None if model.links is None else int((model.links.stability >= FOUND).sum())
    return render("notebook.html", shown="model", model=model, labels=Labels(), links=links, most_laws=MOST_LAWS)


def forecast_html(forecast: Forecast) -> str:
    """The summary, and fans for the nodes that move most in the run and variable with the largest move."""
    with gathered_notes() as notes:
        moves = moves_table(forecast)
        first = moves.loc[(moves["change"].abs() / moves["range"]).fillna(0).idxmax()]
        alike = moves[(moves["run"] == first["run"]) & (moves["variable"] == first["variable"])]
        nodes = alike.sort_values("change", key=abs, ascending=False, kind="stable")["node"].head(MOST_FANS)
        picture = _embedded(forecast.plot(nodes.tolist(), first["run"], first["variable"]))
    return render(
        "notebook.html",
        shown="forecast",
        forecast=forecast,
        notes=list(dict.fromkeys([*forecast.notes, *notes])),
        summaries=summaries(moves, forecast.baseline is not None),
        picture=picture,
        pictured=first,
    )


def backtest_html(backtest: Backtest) -> str:
    findings, picture = Findings.of(backtest), _embedded(backtest.plot(backtest.metric))
    return render("notebook.html", shown="backtest", backtest=backtest, findings=findings, picture=picture)


def _embedded(figure: Figure) -> str:
    from nodecast.report.style import png

    return "data:image/png;base64," + base64.b64encode(png(figure)).decode()
