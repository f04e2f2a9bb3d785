"""Which entries a law keeps: those that raise its evidence by more than their price. All is in -2 log probability."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

Grams = Float[np.ndarray, "block column column"]  # the slots, and then the outcome
BySlot = Float[np.ndarray, "block slot"]
MOST_MOVES_A_SLOT = 2
LEAST_FREEDOM = 0.2  # the share of a block's values that counts as left over, however many entries it has
LEAST_GAIN = 1e-6
LEAST_DISPERSION = 1e-3


@dataclass(frozen=True, eq=False)
class Selection:
    kept: Bool[np.ndarray, "block slot"]
    merit: BySlot  # of having each entry, given the others: twice its log odds
    values: BySlot  # of each entry if it is had
    dispersion: Float[np.ndarray, " block"]  # the innovations' variance, which is 1 where the noise is right


def select(
    grams: Grams, kept: Bool[np.ndarray, "block slot"], prices: Float[np.ndarray, "2 block slot"], counts: np.ndarray
) -> Selection:
    """Add, drop or exchange the best entry of each block, until none gains. Each entry has a standard normal prior.

    `prices` are those of a negative and a positive entry. One of -inf is always kept, and one of inf never.
    """
    kept, slots, blocks = kept.copy(), np.arange(kept.shape[1]), np.arange(len(kept))
    swept = _swept(grams, kept)
    for _ in range(MOST_MOVES_A_SLOT * len(slots) + 1):
        pivots, links = np.abs(swept[:, slots, slots]), swept[:, :-1, -1]
        known = np.where(kept, 1 - pivots, 0).sum(1)
        freedom = np.maximum(counts - known, LEAST_FREEDOM * counts)
        dispersion = np.maximum((swept[:, -1, -1] + 1) / (freedom + 1), LEAST_DISPERSION)
        values = -np.where(kept, links, links / pivots)
        merit = _merit(values, np.where(kept, 1 / pivots, pivots), dispersion[:, None], prices)
        gains = np.where(kept, -merit, merit)
        best = gains.argmax(1)
        moving = gains[blocks, best] > LEAST_GAIN
        if moving.any():
            _sweep(swept, kept, blocks[moving], best[moving])
        elif not _exchange(swept, kept, merit, dispersion, prices):
            break
    return Selection(kept, merit, values, dispersion)


def _merit(values: np.ndarray, precisions: np.ndarray, dispersion: np.ndarray, prices: np.ndarray) -> np.ndarray:
    return values**2 * precisions / dispersion - np.log(precisions) - np.where(values > 0, prices[1], prices[0])


def _exchange(swept: Grams, kept: np.ndarray, merit: BySlot, dispersion: np.ndarray, prices: np.ndarray) -> bool:
    """A source that only resembles the true one keeps that out, until the two are exchanged in one move."""
    droppable = kept & np.isfinite(merit)
    if not droppable.any():
        return False
    blocks, slots = np.nonzero(droppable)
    rows = swept[blocks, slots]
    shares = rows[:, :-1] / -rows[np.arange(len(rows)), slots, None]
    pivots = np.abs(swept.diagonal(0, 1, 2)[blocks, :-1] + shares * rows[:, :-1]).clip(1)
    values = -(swept[blocks, :-1, -1] + shares * rows[:, -1:]) / pivots
    gains = _merit(values, pivots, dispersion[blocks, None], prices[:, blocks]) - merit[blocks, slots, None]
    gains[kept[blocks]] = -np.inf
    order = np.argsort(-gains.max(1))
    best = order[np.unique(blocks[order], return_index=True)[1]]
    best = best[gains[best].max(1) > LEAST_GAIN]
    if len(best):
        _sweep(swept, kept, blocks[best], slots[best])
        _sweep(swept, kept, blocks[best], gains[best].argmax(1))
    return bool(len(best))


def _swept(grams: Grams, kept: Bool[np.ndarray, "block slot"]) -> Grams:
    """The matrices with the prior added, after a sweep on every kept slot (Goodnight, 1979)."""
    identity = np.eye(grams.shape[-1])
    grams = grams + identity
    grams[:, -1, -1] -= 1
    inside = np.pad(kept, ((0, 0), (0, 1)))
    both, neither = inside[:, :, None] & inside[:, None], ~inside[:, :, None] & ~inside[:, None]
    inverse = np.linalg.inv(np.where(both, grams, identity)) * both
    solved = inverse @ grams * ~inside[:, None]
    return (grams - grams @ solved) * neither + solved + solved.mT - inverse


def _sweep(swept: Grams, kept: np.ndarray, blocks: np.ndarray, slots: np.ndarray) -> None:
    """Take one slot of each of some blocks in or out, in place."""
    rows = swept[blocks, slots]
    pivots = rows[np.arange(len(rows)), slots, None]
    swept[blocks if len(blocks) < len(swept) else slice(None)] -= rows[:, :, None] * (rows / pivots)[:, None]
    swept[blocks, slots] = swept[blocks, :, slots] = rows / np.abs(pivots)
    swept[blocks, slots, slots] = -1 / pivots[:, 0]
    kept[blocks, slots] ^= True
