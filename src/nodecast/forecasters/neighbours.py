"""What the nodes that reported say about one that has fallen silent.

Over the history in hand, the node's changes across a gap of that length are regressed on the others'. What that leaves
of its level goes back to its mean as fast as it has before.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from nodecast.data.scaling import Scaling
from nodecast.data.series import Series
from nodecast.data.windows import Origins

LONGEST_HISTORY = 2000
FEWEST_PAIRS, FEWEST_GAPS = 24, 4  # the history must hold so many changes across the gap, and so many gaps end to end
MOST_SOURCES = 12
FOLDS = 4
PENALTY = 0.05  # of the sources' mean variance
LEAST_EXPLAINED = 0.15  # of the variance of the changes, out of sample
NEAR_ZERO = 0.25  # of a node's highest value
ROOT, KNEE = 0.5, 0.5  # nodes that share an epidemic move together in proportion, more than by amounts


@dataclass(frozen=True)
class Estimate:
    node: int
    values: Float[np.ndarray, " row"]  # at each row of the silence
    error: float  # the root mean square to expect at the last of them


def speak_for(origin: Origins, target: int, gaps: Int[np.ndarray, " node"]) -> list[Estimate]:
    """Estimates for those nodes of one run that the others explain. `gaps` counts each node's silent rows."""
    run, end = origin.runs[0], origin.rows[0] + 1
    values = origin.series.values[run, max(end - LONGEST_HISTORY, 0) : end, :, target]
    times = origin.series.times[run, None, end - len(values) : end]
    history = Series(values[None, ..., None], times, np.array([len(values)]), targets=1, known=0)
    scaling = Scaling.fit(history, per_node=True, power=ROOT if _comes_near_zero(values) else 1, knee=KNEE)
    scaled = scaling.apply(history.values)[0, ..., 0]
    bridged = Origins(history, np.zeros(1, int), history.lengths - 1).past(np.arange(len(values))[::-1])
    sources = np.nan_to_num(scaling.apply(bridged)[0, ..., 0])
    courses, errors = np.zeros_like(scaled), np.full(len(gaps), np.nan)
    for gap in np.unique(gaps[(gaps > 0) & (gaps * FEWEST_GAPS < len(values))]):
        reporters = sources[:, ~np.isnan(scaled[-1])]
        changes = reporters[gap:] - reporters[:-gap]
        for node in np.flatnonzero(gaps == gap):
            if changes.size and (found := _follow(scaled[:, node], reporters, changes, gap)):
                courses[-gap:, node], errors[node] = found
    errors *= scaling.slope(courses[-1:, :, None])[0, :, 0]
    courses = scaling.undo(courses[..., None])[..., 0]
    return [Estimate(node, courses[-gaps[node] :, node], errors[node]) for node in np.flatnonzero(errors >= 0).tolist()]


def _comes_near_zero(values: Float[np.ndarray, "time node"]) -> bool:
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    return bool(np.mean((lowest >= 0) & (lowest < NEAR_ZERO * highest)) > 0.5)


def _follow(
    own: Float[np.ndarray, " time"],
    reporters: Float[np.ndarray, "time source"],
    changes: Float[np.ndarray, "pair source"],
    gap: int,
) -> tuple[Float[np.ndarray, " row"], float] | None:
    """A node's course over its last `gap` rows and the error of that, or None if the others tell too little."""
    moved = own[gap:] - own[:-gap]
    seen = ~np.isnan(moved)
    if seen.sum() < max(FEWEST_PAIRS, (FEWEST_GAPS - 1) * gap):
        return None
    x, y = changes[seen], moved[seen]
    misses = np.concatenate(
        [
            y[fold] - x[fold] @ _ridge(np.delete(x, fold, 0), np.delete(y, fold))
            for fold in np.array_split(np.arange(len(y)), FOLDS)
        ]
    )
    if not np.mean(misses**2) < (1 - LEAST_EXPLAINED) * np.var(y):
        return None
    explained = reporters @ _ridge(x, y)
    rest = own - explained
    rest, mean = rest - np.nanmean(rest), np.nanmean(rest)
    memory = np.array([_autocorrelation(rest, lag) for lag in range(1, gap + 1)])
    course = explained[-gap:] + mean + memory * rest[-gap - 1]
    return course, float(np.sqrt(np.mean(misses**2) * (1 + memory[-1]) / 2))


def _ridge(x: Float[np.ndarray, "pair source"], y: Float[np.ndarray, " pair"]) -> Float[np.ndarray, " source"]:
    """On the sources that correlate most with `y`."""
    chosen = np.argsort(-np.abs(y @ x) / (np.linalg.norm(x, axis=0) + 1e-12))[:MOST_SOURCES]
    gram, weights = x[:, chosen].T @ x[:, chosen], np.zeros(x.shape[1])
    penalty = PENALTY * np.trace(gram) / len(gram) + 1e-12
    weights[chosen] = np.linalg.solve(gram + penalty * np.eye(len(gram)), y @ x[:, chosen])
    return weights


def _autocorrelation(centred: Float[np.ndarray, " time"], lag: int) -> float:
    """From the variogram, which keeps it near 1 for a series that wanders."""
    changes = centred[lag:] - centred[:-lag]
    seen = ~np.isnan(changes)
    variogram = np.sum(changes[seen] ** 2) / max(seen.sum(), 1) / 2
    return float(np.clip(1 - variogram / (np.nanmean(centred**2) + 1e-300), 0, 1))
