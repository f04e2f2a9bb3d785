"""The ODE steppers. A slope is any function of a state, so every model shares them.

`euler` and `midpoint` take one step, and are plain arithmetic on JAX or NumPy arrays. Their `gap` may be an array that
broadcasts against the state, which gives each sequence of a batch its own step, and holds a coordinate where it is 0.

`stages` is Runge-Kutta 4 on [0, 1] in a few fixed steps. The state at any time is a fixed combination of the start and
the stages' slopes, so a caller can apply a linear layer to these few vectors before it spreads them over many times.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from nodecast.nn.layers import AnyArray

State = Float[AnyArray, "*state"]
Slope = Callable[[State], State]

# For each stage of RK4: how far along the last slope it looks, its weight in the step, and whether it ends the step.
RK4_REACH, RK4_WEIGHT, RK4_ENDS = (0, 1 / 2, 1 / 2, 1), (1 / 6, 1 / 3, 1 / 3, 1 / 6), (False, False, False, True)


def euler(slope: Slope, state: State, gap: AnyArray | float) -> State:
    """Order 1."""
    return state + gap * slope(state)


def midpoint(slope: Slope, state: State, gap: AnyArray | float) -> State:
    """Order 2."""
    return state + gap * slope(state + gap * slope(state) / 2)


def stages(slope: Slope, start: State, steps: int) -> Float[Array, "stage *state"]:
    """The start, followed by the four slopes of every step. One loop body keeps compiling short."""

    def stage(carry: tuple[State, State, State], rule: tuple[Any, ...]) -> tuple[tuple[State, State, State], State]:
        (base, total, last), (reach, weight, ends) = carry, rule
        now = slope(base + reach * last)
        total = total + weight * now
        return (jnp.where(ends, total, base), total, now), now

    reaches, weights = (np.tile(RK4_REACH, steps) / steps, np.tile(RK4_WEIGHT, steps) / steps)
    rules = (reaches.astype(start.dtype), weights.astype(start.dtype), np.tile(RK4_ENDS, steps))
    return jnp.concatenate([start[None], jax.lax.scan(stage, (start, start, jnp.zeros_like(start)), rules)[1]])


def dense_output(times: Float[AnyArray, " time"], steps: int) -> Float[Array, "time stage"]:
    """The weights that turn `stages` into the states at `times`: RK4's own third-order continuous extension."""
    share = jnp.clip(times[:, None] * steps - jnp.arange(steps), 0, 1)
    square, cube = share**2, 2 / 3 * share**3
    weights = jnp.stack([share - 1.5 * square + cube, square - cube, square - cube, cube - 0.5 * square], -1)
    return jnp.concatenate([jnp.ones_like(times[:, None]), weights.reshape(len(times), -1) / steps], 1)
