"""What removing each node does to the others."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy
from jaxtyping import Bool, Float, Int

from nodecast.mechanism.motion import Draws, Motion

GONE = 0.01  # of its size: an amount below it has died out
TRACE = 0.001  # of its size: what is left of such an amount, so that it can return once its rival has gone
MOST_DOUBTED = 20  # nodes, from the top of the ranking, whose removal is repeated with each draw of the law


@dataclass(frozen=True, eq=False)
class Removals:
    changes: Float[np.ndarray, "removed node target"]  # in the data's units; zero for the removed node itself
    effects: Float[np.ndarray, " removed"]  # the others' mean absolute change, in their sizes
    lost: Bool[np.ndarray, "removed node"]
    settled: Bool[np.ndarray, " removed"]
    runaway: Bool[np.ndarray, " removed"]


def dies_out(motion: Motion) -> bool:
    amounts = np.isfinite(motion.floor[:, : motion.targets]).all()
    return bool(amounts and _gone(motion, motion.long_run(motion.start[None]).mean).all())


def remove_each(motion: Motion, steps: float | None) -> tuple[Removals, Float[np.ndarray, " removed"]]:
    """With each effect's standard deviation. `steps` is a span from a typical start; None asks for the long run."""
    nodes = len(motion.start)
    best = _removals(motion, steps, np.arange(nodes), None)
    top = np.argsort(-best.effects, kind="stable")[:MOST_DOUBTED]
    drawn = _removals(motion, steps, np.tile(top, motion.draws), np.arange(motion.draws).repeat(len(top)))
    deviations = np.full(nodes, np.nan)
    deviations[top] = np.sqrt(np.mean((drawn.effects.reshape(motion.draws, -1) - best.effects[top]) ** 2, 0))
    return best, deviations


def _removals(motion: Motion, steps: float | None, removed: Int[np.ndarray, " removed"], draws: Draws) -> Removals:
    """Each law also runs with every node, for as long, so that a slow drift is not taken for an effect."""
    nodes, count = len(motion.start), len(removed)
    laws, which = (None, np.zeros(count, int)) if draws is None else (np.arange(motion.draws), draws)
    starts = motion.start[None].repeat(which.max() + 1, 0)
    cases = np.append(which, np.arange(len(starts)))
    absent = np.pad(removed[:, None] == np.arange(nodes), [(0, len(starts)), (0, 0)])
    conditions = None if draws is None else cases, absent
    if steps is None:  # a node leaves a system that has settled
        settled = np.maximum(motion.long_run(starts, laws).last, motion.floor + TRACE * motion.size)
        outcome = motion.long_run(settled[cases], *conditions)
    else:
        outcome = motion.over(steps, starts[cases], *conditions)
    without, intact = outcome.mean[:count], outcome.mean[count:][which]

    # Where no chain of links leads, a difference is only the solver's error, which chaos would blow up.
    distances = scipy.sparse.csgraph.shortest_path(motion.links.T.copy(), unweighted=True)
    reached = np.isfinite(distances)[removed] & ~absent[:count]
    changes = np.where(reached[..., None], without - intact, 0)[..., : motion.targets]
    effects = np.abs(changes / motion.size[:, : motion.targets]).mean(2).sum(1) / (nodes - 1)
    lost = _gone(motion, without) & ~_gone(motion, intact) & reached
    return Removals(changes, effects, lost, outcome.settled[:count], outcome.runaway[:count])


def _gone(motion: Motion, states: Float[np.ndarray, "case node coordinate"]) -> Bool[np.ndarray, "case node"]:
    return np.all((states < motion.floor + GONE * motion.size)[..., : motion.targets], 2)
