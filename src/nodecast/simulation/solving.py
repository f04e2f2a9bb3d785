"""What every simulation does: solve a rate, with some nodes held or links cut, and add noise."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import scipy
from jaxtyping import Float

from nodecast.errors import NodecastError, require_known
from nodecast.simulation.dynamics import Rate, State


def indices(names: Sequence[str], chosen: Sequence[str]) -> list[int]:
    for name in chosen:
        require_known("node", name, names)
    return [names.index(name) for name in chosen]


def cut_indices(names: Sequence[str], cut: Sequence[tuple[str, str]]) -> list[tuple[int, int]]:
    if wrong := [pair for pair in cut if isinstance(pair, str) or len(pair) != 2]:
        raise NodecastError(f"A cut is a pair of two nodes, (source, target), not {wrong[0]!r}.")
    return [(source, target) for source, target in (indices(names, pair) for pair in cut)]


def solve(
    rate: Rate,
    start: State,
    times: Float[np.ndarray, " time"],
    held: Sequence[int] = (),
    values: Sequence[float] = (),
    sizes: State | float = 1.0,
) -> Float[np.ndarray, "time *hidden node"]:
    """`held` are cells of the flattened state. Its error is judged by the `sizes` of its cells."""
    state, free = start.flatten(), np.ones(start.size)
    state[list(held)], free[list(held)] = values, 0
    if len(times) == 1:
        return state.reshape(1, *start.shape)

    def slope(_: float, flat: State) -> State:
        return free * rate(flat.reshape(start.shape)).ravel()

    tolerances = {"rtol": 1e-10, "atol": 1e-12 * np.broadcast_to(sizes, start.shape).ravel()}
    with np.errstate(over="ignore", invalid="ignore"):
        solution = scipy.integrate.solve_ivp(slope, (times[0], times[-1]), state, "DOP853", times, **tolerances)
    if not solution.success or not np.isfinite(solution.y).all():
        reached = solution.t[-1] if len(solution.t) else times[0]
        raise NodecastError(
            f"The simulation blows up after time {reached:.3g}. Shorten the duration or weaken the links."
        )
    return solution.y.T.reshape(len(times), *start.shape)


def measured(
    clean: Float[np.ndarray, "run time node variable"], noise: float, sensor_noise: float, rng: np.random.Generator
) -> Float[np.ndarray, "run time node variable"]:
    deviation = np.hypot(noise * clean, sensor_noise * clean.std((0, 1, 2)))
    return clean + deviation * rng.standard_normal(clean.shape)
