"""A quick look at whether a search for a law is worth its time in `auto`."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from nodecast.data.series import Series
from nodecast.forecasters.equations.lawless import FEWEST_VALUES, TINY
from nodecast.forecasters.equations.segments import Segments
from nodecast.forecasters.equations.selection import select
from nodecast.forecasters.equations.space import Space, noise_kinds

MOST_SERIES, MOST_ROWS = 300, 640
LAGS, CANDIDATES = 4, 8
MOST_PAIRED = 100  # series, whose products are sources too
RISING = 0.95  # of the changes, in a running total
FEWEST_ROWS = 6  # of a replicate: with fewer, a step is too long to read a rate from


class Shares(NamedTuple):
    """What is left of a series' next value, by linear regressions."""

    of_spread: float  # by its own past
    of_changes: float  # the same, as a share of its changes
    by_others: float  # of that, by a few other series


# A search is quick with few series, and then less is asked.
FEW_SERIES = 40
MOST_WITH_FEW, MOST_WITH_MANY = Shares(0.8, 0.4, 0.96), Shares(0.45, 0.3, 0.92)


def is_promising(series: Series) -> bool:
    """Replicates are unless they are mostly noise. One history is if it is smooth, or others help to foresee it."""
    count = series.nodes * series.unknown
    if count > MOST_SERIES:
        return False
    data, most = Segments.to_learn_from(series, MOST_ROWS), MOST_WITH_FEW if count <= FEW_SERIES else MOST_WITH_MANY
    if np.sum(series.lengths > 1) > 1:
        return data.seen.shape[1] >= FEWEST_ROWS and shares_left(data).of_spread < most.of_spread
    changes = np.diff(data.values[..., : series.targets], axis=1)
    if data.seen.shape[1] < LAGS + FEWEST_VALUES or np.sum(changes < 0) <= (1 - RISING) * np.sum(changes > 0):
        return False
    left = shares_left(data)
    return left.of_changes < most.of_changes or left.by_others < most.by_others


def shares_left(data: Segments) -> Shares:
    """Each source pays for being chosen, as a link does."""
    space = Space.of(data, noise_kinds(data)[-1])
    points = space.guess(data)
    values = ((points - space.centre) / space.spread).reshape(*points.shape[:2], -1)
    known = data.known.reshape(*points.shape[:2], -1)

    def before(cells: np.ndarray, lag: int) -> Float[np.ndarray, "series row"]:
        return np.concatenate(cells[:, LAGS - lag : cells.shape[1] - lag]).T

    weights = before((data.seen * space.shape(points) ** -0.5).reshape(values.shape), 0)
    outcome, past = before(values, 0), [before(values, lag) for lag in range(1, LAGS + 1)]
    common = [np.broadcast_to(column, outcome.shape) for column in (1.0, past[0].mean(0), past[1].mean(0))]
    basis = np.linalg.qr(np.stack(past + common, -1) * weights[..., None])[0]

    def unexplained(columns: Float[np.ndarray, "series row column"]) -> Float[np.ndarray, "series row column"]:
        columns = columns * weights[..., None]
        return columns - basis @ (basis.mT @ columns)

    misses, counts = unexplained(outcome[..., None]), (weights > 0).sum(1)
    squares, changes = (misses**2).sum((1, 2)), (((outcome - past[0]) * weights) ** 2).sum(1)
    judged = (counts >= FEWEST_VALUES + basis.shape[-1]) & (changes > 0) & data.varies.ravel()
    if not judged.any():
        return Shares(1.0, 1.0, 1.0)
    sources = np.concatenate([past[0] + past[1], before(known, 0)])
    if len(outcome) <= MOST_PAIRED:
        one, other = np.triu_indices(len(outcome))
        sources = np.concatenate([sources, past[0][one] * past[0][other]])
    sources = (sources - sources.mean(1, keepdims=True)) / sources.std(1, keepdims=True).clip(TINY)
    likeliest = np.argsort(-np.abs((misses[..., 0] * weights) @ sources.T), 1)[:, :CANDIDATES]
    table = np.concatenate([unexplained(sources[likeliest].mT), misses], -1)[judged]
    counts, squares, changes = counts[judged], squares[judged].clip(TINY), changes[judged]
    table *= np.sqrt(counts / squares)[:, None, None]
    prices = np.full((2, *likeliest[judged].shape), 2 * np.log(len(sources)))
    chosen = select(table.mT @ table, np.zeros(prices.shape[1:], bool), prices, counts)
    cost = np.log(chosen.dispersion) + chosen.kept.sum(1) * np.log(counts * len(sources)) / counts
    logs = np.log(squares / _about_mean(outcome, weights)[judged].clip(TINY)), np.log(squares / changes), cost
    return Shares(*(float(np.exp(part.mean() / 2)) for part in logs))


def _about_mean(values: Float[np.ndarray, "series row"], weights: Float[np.ndarray, "series row"]) -> np.ndarray:
    """The weighted sum of squares."""
    mean = (values * weights**2).sum(1, keepdims=True) / (weights**2).sum(1, keepdims=True).clip(TINY)
    return (((values - mean) * weights) ** 2).sum(1)
