"""Using every core and device. XLA does not spread small programs over cores, but threads can."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any, TypeVar

import jax

Item = TypeVar("Item")
Result = TypeVar("Result")

# XLA's older CPU code generator compiles in half the time, and its code is as fast except in loops over pairs.
compiled = partial(jax.jit, compiler_options={"xla_cpu_use_fusion_emitters": False})
compiled_for_pairs = partial(jax.jit, compiler_options={"xla_cpu_prefer_vector_width": 512})


def lanes() -> list[Any]:
    """A device for each piece of work that can run at once: every device, or the one CPU device once a core."""
    devices = jax.local_devices()
    if len(devices) > 1 or devices[0].platform != "cpu":
        return devices
    return devices * (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(len(lanes()), "nodecast")


def in_parallel(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Map over the lanes. Work that is already in a lane stays there."""
    devices = lanes()
    if len(items) == 1 or threading.current_thread().name.startswith("nodecast"):
        return [function(item) for item in items]

    def run(number: int) -> Result:
        with jax.default_device(devices[number % len(devices)] if len(set(devices)) > 1 else None):
            return function(items[number])

    return list(_pool().map(run, range(len(items))))


def each(function: Callable[..., Any], *batch: Any) -> Any:
    """Map over a batch: in turn on a CPU, where one example stays in cache, and all at once elsewhere."""
    return jax.lax.platform_dependent(
        *batch, cpu=lambda *parts: jax.lax.map(lambda part: function(*part), parts), default=jax.vmap(function)
    )
