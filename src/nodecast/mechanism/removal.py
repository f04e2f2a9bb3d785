"""What removing each node, with all its links, does to the others."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy
from jaxtyping import Bool, Float, Int

from nodecast.mechanism.motion import Draws, Motion, Outcome

GONE = 0.01  # of its size: an amount below it has died out
MOST_DOUBTED = 20  # nodes, from the top of the ranking, whose removal is repeated with each draw of the law


@dataclass(frozen=True, eq=False)
class Removals:
    changes: Float[np.ndarray, "removed node target"]  # in the data's units; zero for the removed node itself
    effects: Float[np.ndarray, " removed"]  # the others' mean absolute change, in their sizes
    lost: Bool[np.ndarray, "removed node"]
    settled: Bool[np.ndarray, " removed"]
    runaway: Bool[np.ndarray, " removed"]


def dies_out(motion: Motion) -> bool:
    return bool(_gone(motion, motion.long_run(motion.start[None]).mean).all())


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
    absent = removed[:, None] == np.arange(len(motion.start))
    intact, without = _outcomes(motion, steps, absent, draws)
    # Where no chain of links leads, a difference is only the solver's error, which chaos would blow up.
    reached = np.isfinite(scipy.sparse.csgraph.shortest_path(motion.links.T.copy(), unweighted=True))[removed] & ~absent
    changes = np.where(reached[..., None], without.mean - intact, 0)[..., : motion.targets]
    effects = np.abs(changes / motion.size[:, : motion.targets]).mean(2).sum(1) / (len(motion.start) - 1)
    lost = _gone(motion, without.mean) & ~_gone(motion, intact) & reached
    return Removals(changes, effects, lost, without.settled, without.runaway)


def _outcomes(
    motion: Motion, steps: float | None, absent: Bool[np.ndarray, "removed node"], draws: Draws
) -> tuple[Float[np.ndarray, "removed node coordinate"], Outcome]:
    """The mean state with every node, and the outcome without each. In the long run, a node leaves a settled system."""
    laws, which = (None, np.zeros(len(absent), int)) if draws is None else (np.arange(motion.draws), draws)
    starts = motion.start[None].repeat(which.max() + 1, 0)
    if steps is not None:
        return motion.over(steps, starts, laws).mean[which], motion.over(steps, starts[which], draws, absent)
    established = motion.long_run(starts, laws).last
    # Both go on for equally long, so that a slow drift is not taken for an effect.
    return motion.long_run(established, laws).mean[which], motion.long_run(established[which], draws, absent)


def _gone(motion: Motion, states: Float[np.ndarray, "case node coordinate"]) -> Bool[np.ndarray, "case node"]:
    return np.all((states < motion.floor + GONE * motion.size)[..., : motion.targets], 2)
