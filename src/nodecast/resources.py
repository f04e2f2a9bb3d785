"""Refusing a job before it exhausts the machine."""

from __future__ import annotations

import os
from functools import cache

import loky
import psutil

from nodecast.errors import NodecastError


@cache
def core_count() -> int:
    """The cores that this process may use, within its affinity, its container's quota and its SLURM allocation."""
    allocated = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE")
    return min(loky.cpu_count(), int(allocated)) if allocated else loky.cpu_count()


def require_memory(size: float, job: str, remedy: str = "Use fewer nodes, runs or times.") -> None:
    free = psutil.virtual_memory().available
    if size > free:
        raise NodecastError(
            f"{job} needs about {size / 1e9:,.1f} GB of memory, and {free / 1e9:.1f} GB is free. {remedy}"
        )
