"""Runge-Kutta 4 on [0, 1] in a few fixed steps, with dense output.

The state at any time is a fixed combination of the start and the stages' slopes. A caller can therefore apply a
linear layer to these few vectors before it spreads them over many output times.
"""

from __future__ import annotations

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

State = Float[Array, "*state"]


def stages(slope: Callable[[State], State], start: State, steps: int) -> Float[Array, "stage *state"]:
    """The start, followed by the four slopes of every step. One loop body keeps compiling short."""
    reach, weight, closes = np.tile([[0, 1 / 2, 1 / 2, 1], [1 / 6, 1 / 3, 1 / 3, 1 / 6], [0, 0, 0, 1]], steps)

    def stage(carry: tuple[State, State, State], rule: Array) -> tuple[tuple[State, State, State], State]:
        base, total, last = carry
        now = slope(base + rule[0] * last)
        total = total + rule[1] * now
        return (jnp.where(rule[2] > 0, total, base), total, now), now

    rules = jnp.asarray(np.stack([reach / steps, weight / steps, closes], 1), start.dtype)
    return jnp.concatenate([start[None], jax.lax.scan(stage, (start, start, jnp.zeros_like(start)), rules)[1]])


def dense_output(times: Float[Array, " time"], steps: int) -> Float[Array, "time stage"]:
    """The weights that turn `stages` into the states at `times`: RK4's own third-order continuous extension."""
    share = jnp.clip(times[:, None] * steps - jnp.arange(steps), 0, 1)
    square, cube = share**2, 2 / 3 * share**3
    weights = jnp.stack([share - 1.5 * square + cube, square - cube, square - cube, cube - 0.5 * square], -1)
    return jnp.concatenate([jnp.ones_like(times[:, None]), weights.reshape(len(times), -1) / steps], 1)
