"""Finding the nodes that are sums of others, from their values alone.

A large node may well be as large as the rest together, and rise and fall with them. Only their sum also repeats the
wiggles that each of them has by itself.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy
from jaxtyping import Float, Int

Rows = Float[np.ndarray, "row node"]
Column = Float[np.ndarray, " row"]

FEWEST_PARTS, FEWEST_ROWS = 2, 6
MOST_ROWS, MOST_CELLS = 1000, 1_000_000  # of the latest data, which is all that is looked at
MOST_NESTED = 400  # nodes, among which totals of only some others are looked for
MISSING, EXCESS = 0.1, 0.01  # the parts may fall short of their total by this share of it, or exceed it by that
AGREEING = 0.8  # of the rows; the others may hold slips
CHANCE = 1e-6  # that an unrelated node would follow the parts' wiggles as closely
UNEXPLAINED = 0.25  # of the variance of those wiggles
ROUNDING_SPREADS = 4.0  # standard deviations of the summed rounding errors
BEYOND_ROUNDING = 20.0  # a range of so many times that error is not matched by chance
UNITS = 10.0 ** np.arange(6, -7, -1)  # that values may be rounded to
PRECISION = 1e-6  # of a value, as single precision keeps it
TRACKING = 0.5  # of a rate's mean step: how far a mean of the parts' rates may stray from it


@dataclass(frozen=True, eq=False)
class Sum:
    node: int
    parts: Int[np.ndarray, " part"]
    weights: Float[np.ndarray, "part target"]  # 1, or those of a mean for a rate; NaN where the total has no values


def find_sums(values: Float[np.ndarray, "run time node target"]) -> list[Sum]:
    """No part is itself a total. A node must be a sum in one target, and a sum or a mean in each of the others."""
    nodes = values.shape[2]
    if nodes <= FEWEST_PARTS:
        return []
    rows = values.reshape(-1, *values.shape[2:])
    reported = np.flatnonzero(~np.isnan(rows).all((1, 2)))
    rows = rows[reported[-int(np.clip(MOST_CELLS // nodes, 4 * FEWEST_ROWS, MOST_ROWS)) :]]
    if len(rows) < FEWEST_ROWS:
        return []
    for target in range(rows.shape[2]):
        found = _sums_of(rows[..., target])
        weights = {node: _weights(rows[:, node], rows[:, parts], target) for node, parts in found.items()}
        if sums := [Sum(node, found[node], each) for node, each in weights.items() if each is not None]:
            return sums
    return []


def _sums_of(rows: Rows) -> dict[int, Int[np.ndarray, " part"]]:
    everything = np.arange(rows.shape[1])
    if whole := _sum_of_the_rest(rows, everything):
        return whole
    nested = _exact_sums(rows)
    whole = _sum_of_the_rest(rows, np.setdiff1d(everything, list(nested))) if nested else {}
    return nested | {node: parts for node, parts in whole.items() if not any(node in each for each in nested.values())}


def _sum_of_the_rest(rows: Rows, nodes: Int[np.ndarray, " kept"]) -> dict[int, Int[np.ndarray, " part"]]:
    if len(nodes) <= FEWEST_PARTS:
        return {}
    cells = rows[:, nodes]
    gaps = np.nansum(np.abs(2 * cells - np.nansum(cells, 1, keepdims=True)), 0)
    sizes = np.nansum(np.abs(cells), 0)
    best = np.argmin(np.divide(gaps, sizes, out=np.full(len(nodes), np.inf), where=sizes > 0))
    node, parts = int(nodes[best]), np.delete(nodes, best)
    return {node: parts} if _is_sum(rows[:, node], rows[:, parts]) else {}


def _exact_sums(rows: Rows) -> dict[int, Int[np.ndarray, " part"]]:
    """Such as regions beside their states: each is a mix of smaller nodes, with weights of 0 and 1."""
    complete = rows[~np.isnan(rows).any(1)]
    if rows.shape[1] > min(MOST_NESTED, len(complete)):
        return {}
    sizes = np.linalg.norm(complete, axis=0)
    order = np.argsort(sizes, kind="stable")
    is_new = np.abs(np.diag(np.linalg.qr(complete[:, order], mode="r"))) > PRECISION * sizes[order]
    basis, mixed = np.sort(order[is_new]), order[~is_new]
    if len(basis) < FEWEST_PARTS or not len(mixed):
        return {}
    weights = np.linalg.lstsq(complete[:, basis], complete[:, mixed])[0].T.round(2)
    found = {int(node): basis[row == 1] for node, row in zip(mixed, weights, strict=True) if set(row) <= {0, 1}}
    return {node: parts for node, parts in found.items() if _is_sum(rows[:, node], rows[:, parts])}


def _is_sum(total: Column, parts: Rows) -> bool:
    parts = parts[:, ~np.isnan(parts).all(0)]
    seen = ~np.isnan(total) & ~np.isnan(parts).all(1)
    if seen.sum() < FEWEST_ROWS or np.sum(np.fmax.reduce(parts) > np.fmin.reduce(parts)) < FEWEST_PARTS:
        return False
    # A total may leave a blank part out, or hold its true value.
    versions = (np.nan_to_num(parts)[seen], _bridged(parts)[seen])
    total, unit = total[seen], max(_unit(total[seen]), _unit(parts[~np.isnan(parts)]))
    rounding = unit * min((parts.shape[1] + 1) / 2, ROUNDING_SPREADS * np.sqrt((parts.shape[1] + 1) / 12))
    sums, size = np.stack([version.sum(1) for version in versions]), np.abs(total)
    near = (total >= sums.min(0) - EXCESS * size - rounding) & (total <= sums.max(0) + MISSING * size + rounding)
    if near.mean() < AGREEING:
        return False
    if (
        np.all(np.abs(total - sums).min(0) <= rounding + PRECISION * size)
        and len(np.unique(total)) >= FEWEST_ROWS
        and np.ptp(total) > BEYOND_ROUNDING * (rounding + PRECISION * size.max())
    ):
        return True
    return any(_repeats_wiggles(total, version, unit) for version in versions)


def _repeats_wiggles(total: Column, parts: Rows, unit: float) -> bool:
    """An unrelated node misses the sum's bends by at least the parts' own, those that they do not share."""
    total_bends, bends = np.diff(total, 2), np.diff(parts, 2, axis=0)
    shared = bends.sum(1)
    if not shared.any():
        return False
    own = bends - np.outer(shared, np.sign(shared) @ bends / np.abs(shared).sum())
    sizes, misses = np.linalg.norm(own, axis=1), np.abs(total_bends - shared)
    telling = sizes > PRECISION * np.abs(total[1:-1])
    if telling.sum() < FEWEST_ROWS or not total_bends.any():
        return False
    if np.median(misses[telling] / sizes[telling]) ** 2 > UNEXPLAINED:
        return False
    # Fisher's method. Rounded values that agree may still differ by a part of their unit.
    floor = np.maximum(unit / 4, PRECISION * sizes[telling])
    surprise = -np.log(scipy.special.erf(np.maximum(misses[telling], floor) / sizes[telling] / np.sqrt(2))).mean()
    directions = own[telling] / sizes[telling, None]  # smooth curves bend the same way for long, and so tell little
    memory = max(np.sum(directions[1:] * directions[:-1]) / len(directions), 0)
    independent = max(telling.sum() * (1 - memory) / (1 + memory), 1)
    return bool(scipy.special.gammaincc(independent, independent * surprise) < CHANCE)


def _weights(
    total: Float[np.ndarray, "row target"], parts: Float[np.ndarray, "row part target"], summed: int
) -> Float[np.ndarray, "part target"] | None:
    weights = np.ones(parts.shape[1:])
    for target in np.delete(np.arange(total.shape[1]), summed):
        if np.isnan(total[:, target]).all():
            weights[:, target] = np.nan
        elif not _is_sum(total[:, target], parts[..., target]):
            mean = _mean_weights(total[:, target], parts[..., target], parts[..., summed])
            if mean is None:
                return None
            weights[:, target] = mean
    return weights


def _mean_weights(total: Column, rates: Rows, amounts: Rows) -> Float[np.ndarray, " part"] | None:
    """By the populations that amounts and rates imply, or else alike. None if neither follows the total."""
    sizes = np.nansum(np.abs(rates), 0)
    implied = np.nansum(np.abs(amounts), 0) / np.where(sizes > 0, sizes, np.inf)
    seen = ~np.isnan(total)
    total, rates = total[seen], np.nan_to_num(_bridged(rates))[seen]
    trials = [weights for weights in (implied, 1.0 * (sizes > 0)) if np.any(rates @ weights)]
    trials = [weights * np.abs(total).sum() / np.abs(rates @ weights).sum() for weights in trials]
    misses = [np.abs(rates @ weights - total).sum() for weights in trials]
    if not trials or min(misses) > TRACKING * np.abs(np.diff(total)).sum() + PRECISION * np.abs(total).sum():
        return None
    return trials[np.argmin(misses)]


def _bridged(rows: Rows) -> Rows:
    blank = np.isnan(rows).any(0)
    bridged = rows.copy()
    bridged[:, blank] = pd.DataFrame(rows[:, blank]).interpolate(limit_direction="both").to_numpy()
    return bridged


def _unit(values: Float[np.ndarray, " cell"]) -> float:
    """The power of ten that the values are rounded to, or 0."""
    sample = values[values != 0][:MOST_ROWS]
    steps = sample / UNITS[:, None]
    fits = np.all((np.abs(steps - steps.round()) < PRECISION) & (steps.round() != 0), axis=1)
    return float(UNITS[fits.argmax()]) if fits.any() and len(sample) else 0.0
