"""The states in which nothing changes, and what a small disturbance of each does."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy
from jaxtyping import Complex, Float

from nodecast.mechanism.motion import ByNode, Cases, Motion, Slope

STABLE, NEUTRAL, UNSTABLE = "stable", "neutral", "unstable"
NUDGE = 1e-6  # of a size, for a derivative
NEWTON_STEPS, LONGEST_MOVE = 40, 2.0  # the latter in sizes
AT_REST = 1e-10  # in sizes a step
SINGULAR = 1e-8  # of the largest singular value
FLAT = 1e-6  # of the largest eigenvalue: a real part within it is zero
SAME = 1e-3  # in sizes
BELOW_ZERO = 0.03  # in sizes: a fitted law may put an amount that is gone slightly below zero
BEYOND = 0.25  # in sizes: a state that is further from the data's range is extrapolated
APPROACH = 4  # stretches, which bring a start near enough to where it settles
MOST_STARTS, FEWEST_STARTS, START_CELLS = 32, 2, 1200  # larger systems get fewer starts


@dataclass(frozen=True, eq=False)
class Rest:
    state: ByNode
    deviation: ByNode  # among the draws of the law
    eigenvalues: Complex[np.ndarray, " mode"]  # per step, the slowest to fade first
    stability: str
    chance_stable: float  # the share of the draws in which it exists and is stable
    within_data: bool
    isolated: bool  # or else one of a continuum


def find_equilibria(motion: Motion, most: int, rng: np.random.Generator) -> list[Rest]:
    """The stable ones first, and among those the nearest to the data. A continuum gives one of each stability."""
    slope, found, continua = motion.slope(None, None), [], set()
    for state in _distinct_roots(motion, slope, _starts(motion, rng)):
        eigenvalues = _eigenvalues(slope, state, motion.size)
        if not _is_isolated(eigenvalues):
            if stability_of(eigenvalues) in continua:
                continue
            continua.add(stability_of(eigenvalues))
        distance = np.linalg.norm((state - motion.centre) / motion.size)
        found.append(((stability_of(eigenvalues) != STABLE, distance), state, eigenvalues))
    found.sort(key=lambda entry: entry[0])
    return [_with_doubt(motion, state, eigenvalues) for _, state, eigenvalues in found[:most]]


def stability_of(eigenvalues: Complex[np.ndarray, " mode"]) -> str:
    growth = eigenvalues.real.max()
    return NEUTRAL if abs(growth) <= _flat(eigenvalues) else STABLE if growth < 0 else UNSTABLE


def _is_isolated(eigenvalues: Complex[np.ndarray, " mode"]) -> bool:
    return bool(np.abs(eigenvalues).min() > _flat(eigenvalues))


def _flat(eigenvalues: Complex[np.ndarray, " mode"]) -> float:
    return FLAT * float(np.abs(eigenvalues).max())


def _starts(motion: Motion, rng: np.random.Generator) -> Cases:
    """States in the data's range, where they lead, and for amounts the states with none or all but one of the nodes."""
    count = int(np.clip(START_CELLS // motion.centre.size, FEWEST_STARTS, MOST_STARTS))
    scattered = rng.uniform(motion.low, motion.high, (count, *motion.centre.shape))
    within = np.concatenate([[motion.start, motion.centre], scattered])
    can_go = np.isfinite(motion.floor) & (np.arange(motion.start.shape[1]) < motion.targets)
    gone = np.where(can_go, motion.floor, motion.start)
    one_gone = np.where(np.eye(len(gone), dtype=bool)[:count, :, None], gone, motion.centre)
    approach = motion.long_run(within, stretches=APPROACH)  # on a continuum, a typical run's end is the one to show
    return np.concatenate([[gone], approach.last[:1], approach.mean, within, one_gone])


def _distinct_roots(motion: Motion, slope: Slope, starts: Cases) -> Iterator[ByNode]:
    roots: list[ByNode] = []
    for start in starts:
        root = _root(motion, slope, start)
        if root is not None and not any(np.all(np.abs(root - other) < SAME * motion.size) for other in roots):
            roots.append(root)
            yield root


def _root(motion: Motion, slope: Slope, start: ByNode) -> ByNode | None:
    """By Newton's method, with least-squares steps, as a conserved quantity makes the Jacobian singular."""
    state, size, (low, high) = start, motion.size, motion.bounds
    with np.errstate(all="ignore"):
        for _ in range(NEWTON_STEPS):
            residual = slope(state[None])[0] / size
            if np.abs(residual).max() < AT_REST:
                return state if np.all((state >= low - BELOW_ZERO * size) & (state <= high)) else None
            jacobian = _jacobian(slope, state, size)
            if not (np.isfinite(jacobian).all() and np.isfinite(residual).all()):
                break
            move = scipy.linalg.lstsq(jacobian, -residual.ravel(), SINGULAR, lapack_driver="gelsy")[0]
            state = state + size * move.reshape(size.shape) / max(np.abs(move).max() / LONGEST_MOVE, 1)
    return None


def _jacobian(slope: Slope, state: ByNode, size: ByNode) -> Float[np.ndarray, "cell cell"]:
    """In sizes, which changes no eigenvalue."""
    nudges = NUDGE * size * np.eye(state.size).reshape(-1, *state.shape)
    changes = (slope(state + nudges) - slope(state - nudges)) / size
    return changes.reshape(state.size, -1).T / (2 * NUDGE)


def _eigenvalues(slope: Slope, state: ByNode, size: ByNode) -> Complex[np.ndarray, " mode"]:
    return np.sort_complex(np.linalg.eigvals(_jacobian(slope, state, size)))[::-1]


def _with_doubt(motion: Motion, state: ByNode, eigenvalues: Complex[np.ndarray, " mode"]) -> Rest:
    roots, stable = [], 0
    for draw in range(motion.draws):
        slope = motion.slope(np.array([draw]), None)
        if (root := _root(motion, slope, state)) is not None:
            roots.append(root)
            stable += stability_of(_eigenvalues(slope, root, motion.size)) == STABLE
    deviation = np.sqrt(np.mean((np.array(roots) - state) ** 2, 0)) if roots else np.full(state.shape, np.nan)
    within = np.all((state > motion.low - BEYOND * motion.size) & (state < motion.high + BEYOND * motion.size))
    tidy = np.where(state < motion.floor + NUDGE * motion.size, motion.floor, state)
    return Rest(
        tidy,
        deviation,
        eigenvalues,
        stability_of(eigenvalues),
        stable / motion.draws,
        bool(within),
        _is_isolated(eigenvalues),
    )
