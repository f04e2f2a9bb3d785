"""Pictures of forecasts and their errors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float
from matplotlib import dates
from matplotlib.ticker import MaxNLocator

from nodecast.errors import require_known
from nodecast.panel import Panel
from nodecast.pipeline.forecast import Forecast
from nodecast.report.style import BLUE, INK, MUTED, ORANGE, Picture, grid, plain
from nodecast.report.wording import quantity

if TYPE_CHECKING:
    from nodecast.analysis.backtest import Backtest

MOST_PANELS = 12
FEWEST_FOR_A_LINE = 3  # fewer forecasts get markers
HORIZONS_SHOWN, FEWEST_ROWS_SHOWN = 3, 16  # of the history, which leaves the forecast room


def shown_history(forecast: Forecast) -> int:
    return max(HORIZONS_SHOWN * forecast.values.shape[1], FEWEST_ROWS_SHOWN)


def observed(panel: Panel, run: str, node: str, variable: str) -> tuple[np.ndarray, Float[np.ndarray, " time"]]:
    """One series' times and values, without its blanks."""
    index = panel.runs.index(run)
    values = panel.values[index, :, panel.nodes.index(node), panel.variables.index(variable)]
    return panel.times[index, ~np.isnan(values)], values[~np.isnan(values)]


def plot_forecast(
    forecast: Forecast, nodes: Sequence[str] | None, run: str | None, variable: str | None, truth: Panel | None
) -> Picture:
    run, variable = run or forecast.runs[0], variable or forecast.variables[0]
    require_known("run", run, forecast.runs)
    require_known("variable", variable, forecast.variables)
    cell = (forecast.runs.index(run), slice(None), slice(None), forecast.variables.index(variable))
    values, ahead = forecast.values[cell], forecast.axis.labels(forecast.times[cell[0]])
    if nodes is None:
        ranked = np.argsort(-values.mean(0))
        spread = np.linspace(0, len(ranked) - 1, min(len(ranked), MOST_PANELS)).round().astype(int)
        nodes = [forecast.nodes[index] for index in np.sort(ranked[spread])]
    nodes = [nodes] if isinstance(nodes, str) else nodes
    bands = {level: [bound[cell] for bound in forecast.interval(level)] for level in (95, 80)}
    figure, axes = grid(len(nodes), 3, (3.6, 2.1), sharex=True)
    for axis, node in zip(axes, nodes, strict=True):
        require_known("node", node, forecast.nodes)
        column = forecast.nodes.index(node)
        times, past = (part[-shown_history(forecast) :] for part in observed(forecast.history, run, node, variable))
        axis.plot(
            forecast.history.axis.labels(times),
            past,
            color=INK,
            linewidth=1,
            marker=".",
            markersize=2,
            label="observed",
        )
        for level, (low, high) in bands.items():
            axis.fill_between(
                ahead,
                low[:, column],
                high[:, column],
                color=BLUE,
                alpha=0.13 if level == 95 else 0.25,
                linewidth=0,
                label=f"{level}% interval",
            )
        axis.plot(
            ahead,
            values[:, column],
            color=BLUE,
            marker="." if len(ahead) < FEWEST_FOR_A_LINE else "",
            label="scenario" if forecast.baseline else "forecast",
        )
        if forecast.baseline:
            axis.plot(ahead, forecast.baseline.values[cell][:, column], "--", color=MUTED, label="baseline")
        if truth is not None:
            times, actual = observed(truth, run, node, variable)
            within = (times >= forecast.times[cell[0]].min()) & (times <= forecast.times[cell[0]].max())
            axis.plot(
                truth.axis.labels(times[within]), actual[within], ".", color=ORANGE, markersize=4, label="what happened"
            )
        axis.set_title(plain(node), fontsize=10, loc="left")
        if forecast.axis.dated:
            locator = dates.AutoDateLocator(minticks=3, maxticks=7)
            axis.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator, tz=ahead.tz))
    figure.supylabel(plain(quantity(forecast.history.roles, variable)), fontsize=10)
    figure.legend(
        *axes[0].get_legend_handles_labels(),
        loc="outside upper center",
        ncols=2 * min(len(nodes), 3),
        frameon=False,
        fontsize=9,
    )
    return figure


def plot_error_by_lead(backtest: Backtest, metric: str) -> Picture:
    scores = backtest.scores_by("variable", "lead").sort_values("lead", kind="stable")
    require_known("score", metric, list(scores.columns[3:]))
    figure, axes = grid(scores["variable"].nunique(), 2, (6.5, 3.2))
    for axis, (variable, part) in zip(axes, scores.groupby("variable", sort=False), strict=True):
        for model, rows in part.groupby("model", sort=False):
            axis.plot(
                rows["lead"],
                rows[metric],
                marker=".",
                label=model,
                linestyle="--" if model in ("last-value", "ridge") else "-",
            )
        axis.set(
            xlabel="steps ahead", ylabel=metric.upper(), ylim=(0, None), title=plain(variable) if len(axes) > 1 else ""
        )
        axis.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes[0].legend(frameon=False, fontsize=9)
    return figure


def plot_state_grid(states: dict[str, Float[np.ndarray, "time node"]], times: Sequence[str]) -> Picture:
    """The paper's Figure 6: a row for each entry, with nodes on a square, sorted by the first entry's last state."""
    first = next(iter(states.values()))
    order, side = np.argsort(first[-1]), int(np.ceil(np.sqrt(first.shape[1])))
    figure, axes = grid(len(states) * len(times), len(times), (2.1, 1.9))
    panels = iter(axes)
    for row, (name, values) in enumerate(states.items()):
        for column, time in enumerate(times):
            axis, square = (
                next(panels),
                np.pad(values[column, order], (0, side**2 - len(order)), constant_values=np.nan),
            )
            image = axis.imshow(square.reshape(side, side), vmin=first.min(), vmax=first.max(), origin="lower")
            axis.set(xticks=[], yticks=[], ylabel="" if column else plain(name), title="" if row else time)
    figure.colorbar(image, ax=axes, shrink=0.6, label="state")
    return figure
