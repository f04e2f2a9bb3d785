"""Using every core and device. XLA does not spread small programs over cores, but threads can."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import jax

from nodecast.resources import core_count
from nodecast.threads import in_parallel

Item = TypeVar("Item")
Result = TypeVar("Result")

# XLA's older CPU code generator compiles in half the time, and its code is as fast except in loops over pairs.
compiled = partial(jax.jit, compiler_options={"xla_cpu_use_fusion_emitters": False})
compiled_for_pairs = partial(jax.jit, compiler_options={"xla_cpu_prefer_vector_width": 512})


def lane_count() -> int:
    """How many pieces of work can run at once: one a device, or one a core of the only CPU device."""
    devices = jax.local_devices()
    return core_count() if len(devices) == 1 and devices[0].platform == "cpu" else len(devices)


def on_devices(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`in_parallel`, with the items dealt out among the devices. Work that already has a device stays on it."""
    devices, chosen = jax.local_devices(), jax.config.jax_default_device

    def run(number: int) -> Result:
        dealt = devices[number % len(devices)] if len(devices) > 1 else None
        with jax.default_device(chosen or dealt):
            return function(items[number])

    return in_parallel(run, range(len(items)))


def each(function: Callable[..., Any], *batch: Any) -> Any:
    """Map over a batch: in turn on a CPU, where one example stays in cache, and all at once elsewhere."""
    return jax.lax.platform_dependent(
        *batch, cpu=lambda *parts: jax.lax.map(lambda part: function(*part), parts), default=jax.vmap(function)
    )
