"""Compiling programs, and running them on every core and device. XLA does not spread small ones, but threads can."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import cache, partial, wraps
from typing import Any, TypeVar

import jax

from nodecast.resources import core_count
from nodecast.threads import in_parallel

try:
    from jax import enable_x64
except ImportError:  # before JAX 0.8
    from jax.experimental import enable_x64  # type: ignore[attr-defined, no-redef]

Item = TypeVar("Item")
Result = TypeVar("Result")

CpuOption = tuple[str, Any]

# XLA's older CPU code generator compiles in half the time, and its code is as fast except in loops over pairs.
OLDER_CODE_GENERATOR: CpuOption = ("xla_cpu_use_fusion_emitters", False)
WIDEST_VECTORS: CpuOption = ("xla_cpu_prefer_vector_width", 512)


@cache
def _first_process() -> int:
    """The process that first ran JAX. A forked child inherits this answer."""
    return os.getpid()


def require_not_forked() -> None:
    """Not a NodecastError, which `auto` would take for one candidate's failure and so quietly do without JAX."""
    if os.getpid() != _first_process():
        raise RuntimeError(
            "This process was forked after JAX had started, and JAX would hang in it. Start processes with "
            'multiprocessing.get_context("spawn"), or fork before the first fit or forecast.'
        )


def _compile(option: CpuOption, function: Callable[..., Any] | None = None, **settings: Any) -> Any:
    """`jax.jit`, with the option where it applies. That is settled at the call, as importing must not start JAX."""
    if function is None:
        return partial(_compile, option, **settings)
    plain, tuned = jax.jit(function, **settings), jax.jit(function, compiler_options=dict([option]), **settings)

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        require_not_forked()
        # The networks are float32, whichever mode the caller's own JAX code is in. By default, a GPU's matrix products
        # would keep only three digits of that.
        with enable_x64(False), jax.default_matmul_precision("float32"):
            return (tuned if _applies(option) else plain)(*arguments, **keywords)

    return call


@cache
def _applies(option: CpuOption) -> bool:
    """XLA adds and drops options between releases, and the only way to ask is to compile with one."""
    if jax.default_backend() != "cpu":
        return False
    try:
        jax.jit(lambda: None).lower().compile(dict([option]))
    except jax.errors.JaxRuntimeError:
        return False
    return True


compiled = partial(_compile, OLDER_CODE_GENERATOR)
compiled_for_pairs = partial(_compile, WIDEST_VECTORS)


def lane_count() -> int:
    """How many pieces of work can run at once: one a device, or one a core of the only CPU device."""
    devices = jax.local_devices()
    return core_count() if len(devices) == 1 and devices[0].platform == "cpu" else len(devices)


def on_devices(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`in_parallel`, with the items dealt out among the devices. Work that already has a device stays on it."""
    require_not_forked()
    devices, chosen = jax.local_devices(), jax.default_device.value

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
