"""Errors of forecasts. Blank truths are left out, and with nothing left the result is NaN, never zero."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float

Cells = Float[np.ndarray, "*#cell"]
METRICS = ("mae", "rmse", "mape")


def cell_errors(metric: str, truth: Cells, forecast: Cells) -> Cells:
    """Each cell's term in Eq. 13 to 15. A percentage of zero is undefined, so it is NaN, like a blank."""
    gap = np.abs(np.subtract(forecast, truth))
    if metric == "mape":
        return gap / np.where(np.equal(truth, 0), np.nan, np.abs(truth))
    return gap**2 if metric == "rmse" else gap


def score(metric: str, truth: Cells, forecast: Cells) -> float:
    """A forecast that is NaN where there is a truth makes the score NaN."""
    counted = ~np.isnan(cell_errors(metric, truth, np.zeros_like(forecast)))
    mean = cell_errors(metric, truth, forecast)[counted].mean() if counted.any() else np.nan
    return float(np.sqrt(mean) if metric == "rmse" else mean)


def mae(truth: Cells, forecast: Cells) -> float:
    return score("mae", truth, forecast)


def rmse(truth: Cells, forecast: Cells) -> float:
    return score("rmse", truth, forecast)


def mape(truth: Cells, forecast: Cells) -> float:
    """As a share, over the truths that are not zero."""
    return score("mape", truth, forecast)


def interval_scores(truth: Cells, point: Cells, bounds: dict[float, tuple[Cells, Cells]]) -> Cells:
    """Each cell's weighted interval score. `bounds` maps a coverage, such as 0.8, to its lower and upper bounds."""
    total = np.abs(truth - point) / 2
    for coverage, (low, high) in bounds.items():
        total = total + (1 - coverage) / 2 * (high - low) + np.maximum(low - truth, 0) + np.maximum(truth - high, 0)
    return total / (len(bounds) + 0.5)
