"""Whether a law explains the data: does it foresee the next value better than what needs no law?

That is the clock (a trend and a cycle), each series' own last values, and the last mean of all series.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from nodecast.forecasters.equations.flow import Flow
from nodecast.forecasters.equations.law import Law
from nodecast.forecasters.equations.segments import Segments
from nodecast.forecasters.equations.tracking import Tracker

LAGS, DEGREE, HARMONICS = 4, 3, 3
PADDING = 32  # of a spectrum, so that a cycle keeps its phase through the data
CLEAR_RATIO = 0.95  # of the errors' root mean squares
EXACT = 0.03  # of the changes: an error that is smaller tells no more, as the last values of any smooth curve give that
FEWEST_VALUES = 8  # of a series


@dataclass(frozen=True)
class Verdict:
    found: bool
    reason: str
    ratio: float = 1.0  # the law's error a step ahead over that of the best account without a law


def verdict_on(law: Law, tracker: Tracker, data: Segments) -> Verdict:
    with np.errstate(all="ignore"):
        ratio = error_ratio(law, tracker, data)
    rival = "a trend, a cycle and each series' own last values"
    if np.isnan(ratio):
        return Verdict(False, "There are too few values that vary to tell a law from chance. Give more data.")
    if all(not term.names for term in law.terms):
        return Verdict(False, "No law explains the data: no node's change depends on any value.", ratio)
    if ratio < CLEAR_RATIO:
        return Verdict(True, f"The law's errors a step ahead are {1 - ratio:.0%} smaller than those of {rival}.", ratio)
    return Verdict(
        False,
        f"No law explains the data: the best one foresees the next value no better than {rival} do. "
        "Runs from other starting points, or terms of your own, may show one.",
        ratio,
    )


def error_ratio(law: Law, tracker: Tracker, data: Segments) -> float:
    """A geometric mean over the series. Each account's error is raised for its parameters, as the BIC does."""
    space, data = tracker.space, data.lagged(tracker.lag)
    variables, lags = data.variables, min(LAGS, max(data.values.shape[1] // 4, 1))
    before = tracker.filtered(law, data)[:, :-1]
    flow = Flow(law, space, tracker.substeps)
    foreseen = flow.step(before, data.drivers, data.gaps[..., None, None], space.bounds(before))[1]
    points = space.guess(data, causal=True)
    weights = space.shape(points)[:, :-1, :, :variables] ** -0.5 * data.seen[:, 1:]
    values = points[..., :variables] - space.centre[:, :variables]

    def by_series(cells: np.ndarray) -> Float[np.ndarray, "series row"]:
        steps = np.broadcast_to(cells, weights.shape)[:, lags - 1 :]
        return steps.reshape(-1, data.nodes * variables).T

    weight, outcome = by_series(weights), by_series(values[:, 1:])
    counts = (weight > 0).sum(1)
    changes = (by_series(np.diff(values, axis=1) * weights) ** 2).sum(1)
    judged = (counts >= FEWEST_VALUES) & (changes > 0)
    if not judged.any():
        return np.nan
    own = [by_series(np.roll(values, lag, 1)[:, :-1]) for lag in range(lags)]
    common = by_series((values / space.spread[:, :variables]).mean(2, keepdims=True)[:, :-1])
    trend, cycle = ([by_series(column[:, 1:, None, None]) for column in part] for part in _clock(data, values))
    clocks = [trend[:1], trend[:2], trend, trend[:1] + cycle[:2], trend[:2] + cycle, trend + cycle]
    costs = [_cost(clock, outcome, weight, 0 * changes) for clock in clocks]
    for past in (own[:1], own, [*own, common]):
        costs += [_cost(clock + past, outcome, weight, EXACT**2 * changes) for clock in (clocks[0], clocks[4])]
    misses = (by_series((points[:, 1:] - foreseen)[..., :variables] * weights) ** 2).sum(1)
    entries = sum(len(term.nodes) if term.is_link else len(np.unique(term.weights)) for term in law.terms)
    parameters = (entries + sum(len(np.unique(constant)) for constant in law.constants.values())) / judged.sum()
    law_cost = counts * np.log(misses) + parameters * np.log(counts)
    return float(np.exp((law_cost - np.min(costs, 0))[judged].sum() / counts[judged].sum() / 2))


def _clock(data: Segments, values: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Powers of the time, and the harmonics of the strongest cycle about them."""
    times = data.times
    share = 2 * times / times.max() - 1
    trend = [share**power for power in range(DEGREE + 1)]
    table = values.reshape(times.size, -1)
    line = np.column_stack([column.ravel() for column in trend[:2]])
    rest = np.where(data.seen.reshape(table.shape), table - line @ np.linalg.lstsq(line, table)[0], 0)
    rows = times.round().astype(int).ravel()
    grid = np.zeros((rows.max() + 1, table.shape[1]))
    np.add.at(grid, rows, rest / np.maximum(rest.std(0), np.finfo(float).tiny))
    count = PADDING * len(grid)
    covariances = np.fft.irfft((np.abs(np.fft.rfft(grid, 2 * len(grid), axis=0)) ** 2).sum(1))[: len(grid)]
    angles = 2 * np.pi * max(int(np.fft.rfft(covariances, count).real.argmax()), 1) / count * times
    return trend, [wave(number * angles) for number in range(1, HARMONICS + 1) for wave in (np.sin, np.cos)]


def _cost(
    columns: list[np.ndarray], outcome: np.ndarray, weight: np.ndarray, least: Float[np.ndarray, " series"]
) -> Float[np.ndarray, " series"]:
    """The BIC of each series' regression, but for a constant."""
    table, counts = np.stack(columns, -1) * weight[..., None], (weight > 0).sum(1)
    table /= np.linalg.norm(table, axis=1, keepdims=True).clip(np.finfo(float).tiny)
    outcome = (outcome * weight)[..., None]
    slopes = np.linalg.solve(table.mT @ table + 1e-10 * np.eye(len(columns)), table.mT @ outcome)
    squares = np.maximum(((outcome - table @ slopes) ** 2).sum((1, 2)), least)
    return np.where(counts > 2 * len(columns), counts * np.log(squares) + len(columns) * np.log(counts), np.inf)
