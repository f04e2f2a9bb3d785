"""Wild values: single ones so far from all the others that they would swamp any fit."""

from __future__ import annotations

import numpy as np
from jaxtyping import Bool, Float

from nodecast.data.scaling import Moment, by_series
from nodecast.data.series import Series

WILD = 5.0  # widths of the bulk's range beyond it, which for normal noise is some 20 standard deviations
WILD_IF_INTERMITTENT = 50.0  # the few values of an intermittent series say little about the next one's size
INTERMITTENT = 0.3  # the share of a series' values that lie at its floor
FEWEST_VALUES = 12
TRIMMED, TRIMMED_SHARE = 2, 0.01  # the bulk lacks so many values at each end, and this share more
ISOLATED = 0.1  # a value is part of a real surge if a neighbour in time goes this share of the way with it

TargetMoment = Float[np.ndarray, "#node target"]
Cells = Bool[np.ndarray, "run time node variable"]


def wild_cells(series: Series, per_node: bool, usual: tuple[TargetMoment, TargetMoment] | None = None) -> Cells:
    """`usual` is a range of each target that is known to be normal. Known covariates are never wild."""
    values = series.values[..., : series.unknown]
    low, high, intermittent = _bulk(values, per_node)
    if usual is not None:
        low[:, : series.targets] = np.fmin(low[:, : series.targets], usual[0])
        high[:, : series.targets] = np.fmax(high[:, : series.targets], usual[1])
    excess = np.fmax(np.maximum(low - values, values - high) / np.where(high > low, high - low, np.nan), 0)
    far = excess > np.where(intermittent, WILD_IF_INTERMITTENT, WILD)
    if far.any():
        beside = np.pad(excess, ((0, 0), (1, 1), (0, 0), (0, 0)))
        far &= np.maximum(beside[:, :-2], beside[:, 2:]) < ISOLATED * excess
    return np.pad(far, ((0, 0), (0, 0), (0, 0), (0, series.known)))


def hidden(series: Series, cells: Cells) -> Series:
    return series.with_values(np.where(cells, np.nan, series.values)) if cells.any() else series


def _bulk(
    values: Float[np.ndarray, "run time node variable"], per_node: bool
) -> tuple[Moment, Moment, Bool[np.ndarray, "#node variable"]]:
    """The range without its few extremes, or NaN if the values are too few; and whether they pile up at its floor."""
    ordered = np.sort(by_series(values, per_node), axis=0)  # blanks come last
    counts = np.sum(~np.isnan(ordered), axis=0, keepdims=True)
    trimmed = TRIMMED + (TRIMMED_SHARE * counts).astype(int)
    low, high = (
        np.where(counts >= FEWEST_VALUES, np.take_along_axis(ordered, rank.clip(0, len(ordered) - 1), 0), np.nan)[0]
        for rank in (trimmed, counts - 1 - trimmed)
    )
    return low, high, np.sum(ordered == low, axis=0) >= INTERMITTENT * counts[0]
