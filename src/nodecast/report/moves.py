"""How each series moves: from its latest value to the end of a forecast, or from the baseline to a what-if."""

from __future__ import annotations

import numpy as np
import pandas as pd
from jaxtyping import Float, Int, Shaped

from nodecast.panel import Panel
from nodecast.pipeline.forecast import Forecast
from nodecast.report.wording import USUAL_DIGITS, time_texts, time_unit

LIKELY = 0.75  # the chance from which a rise or a fall is named
NEGLIGIBLE = 0.01  # of a series' recent range: a smaller move is none, however sure
RECENT_ROWS = 60
MOST_DIGITS = 12
KEYS = ["run", "node", "variable"]  # of a series

BySeries = Float[np.ndarray, "series time"]


def by_series(cells: Shaped[np.ndarray, "run time node variable"]) -> Shaped[np.ndarray, "series time"]:
    return cells.transpose(0, 2, 3, 1).reshape(-1, cells.shape[1])


def series_table(history: Panel) -> pd.DataFrame:
    """A row for each run, node and target, with its `latest` value and the `digits` that show it change."""
    targets = history.roles.targets
    values = by_series(history.values[..., [history.variables.index(name) for name in targets]])
    names = pd.MultiIndex.from_product([history.runs, history.nodes, targets], names=KEYS)
    last = values.shape[1] - 1 - np.isfinite(values[:, ::-1]).argmax(1)
    recent = np.take_along_axis(values, (last[:, None] - np.arange(RECENT_ROWS)).clip(0), 1)
    low, high = np.fmin.reduce(recent, 1), np.fmax.reduce(recent, 1)
    return names.to_frame(index=False).assign(
        latest=recent[:, 0],
        silent=last < history.lengths.repeat(len(values) // len(history.runs)) - 1,
        range=high - low,
        positive=low >= 0,
        whole=np.all(np.isnan(recent) | (recent == recent.round()), 1),
        digits=_digits(low, high),
    )


def moves_table(forecast: Forecast) -> pd.DataFrame:
    """The series table with `before`, `after`, their `change` and its `share`, and a `direction` of 1, -1 or 0.

    `low` and `high` are the 80% interval of a forecast, or of a what-if's change.
    A forecast is read at its end. A what-if is read where it differs most, as a push may have faded by the end.
    """
    table, values = series_table(forecast.history), by_series(forecast.values)
    times = by_series(np.broadcast_to(forecast.times[:, :, None, None], forecast.values.shape))
    low, high = map(by_series, (forecast.difference or forecast).quantiles([1 - LIKELY, LIKELY]))
    bounds = [by_series(bound) for bound in (forecast.difference or forecast).interval(80)]
    if forecast.baseline:
        before = by_series(forecast.baseline.values)
        steps = np.nan_to_num(np.abs(values - before)).argmax(1)
    else:
        before = np.broadcast_to(table["latest"].to_numpy()[:, None], values.shape)
        steps, low, high = times.argmax(1), low - before, high - before
    start, end = _at(before, steps), _at(values, steps)
    change = end - start
    unseen = np.abs(start) * 10.0 ** -table["digits"]  # as a flat series has no range
    matters = np.abs(change) > np.maximum(NEGLIGIBLE * table["range"], unseen).to_numpy()
    rises, falls = (change > 0) & (_at(low, steps) > 0), (change < 0) & (_at(high, steps) < 0)
    when = time_texts(forecast.axis.labels(_at(times, steps)), forecast.axis)
    return table.assign(
        before=start,
        after=end,
        change=change,
        share=change / np.where(table["positive"] & (start > 0), start, np.nan),
        low=_at(bounds[0], steps),
        high=_at(bounds[1], steps),
        matters=matters,
        total=table["node"].isin(forecast.totals),
        changed=table["node"].isin(forecast.changed_nodes),
        direction=matters * (rises.astype(int) - falls),
        time=[f"{time_unit(forecast.axis)} {text}".strip() for text in when],
    )


def _at(values: Shaped[np.ndarray, "series time"], steps: Int[np.ndarray, " series"]) -> Shaped[np.ndarray, " series"]:
    return values[np.arange(len(values)), steps]


def _digits(low: Float[np.ndarray, " series"], high: Float[np.ndarray, " series"]) -> Int[np.ndarray, " series"]:
    """A series that varies little about a high level, as air pressure does, needs more."""
    level = np.divide(np.maximum(-low, high), high - low, out=np.ones_like(low), where=high > low)
    return (USUAL_DIGITS + np.floor(np.log10(level))).clip(USUAL_DIGITS, MOST_DIGITS).astype(int)
