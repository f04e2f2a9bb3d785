"""Errors of forecasts. Blank truths are left out, and with nothing left the result is NaN, never zero."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

Cells = Float[np.ndarray, "*#cell"]
METRICS = ("mae", "rmse", "mape")
HUB_QUANTILES = (0.01, 0.025, *(round(0.05 * step, 2) for step in range(1, 20)), 0.975, 0.99)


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


def pinball(misses: Any, levels: Any) -> Any:
    """The loss of quantiles at `levels` that the truth lies `misses` above. For NumPy's arrays, and for JAX's."""
    return misses * (levels - (misses < 0))


def quantile_scores(truth: Cells, quantiles: Float[np.ndarray, "level *#cell"], levels: Sequence[float]) -> Cells:
    """Each cell's weighted interval score, from quantiles that pair up around the median."""
    return 2 * pinball(truth - quantiles, np.reshape(levels, (-1, *[1] * (quantiles.ndim - 1)))).mean(0)


def interval_scores(truth: Cells, point: Cells, bounds: dict[float, tuple[Cells, Cells]]) -> Cells:
    """The same from intervals. `bounds` maps a coverage, such as 0.8, to its lower and upper bounds."""
    quantiles = {0.5: point}
    for coverage, (low, high) in bounds.items():
        quantiles |= {(1 - coverage) / 2: low, (1 + coverage) / 2: high}
    return quantile_scores(truth, np.stack(list(quantiles.values())), list(quantiles))
