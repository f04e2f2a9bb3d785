"""Refusing a job before it exhausts the machine."""

from __future__ import annotations

import psutil

from nodecast.errors import NodecastError


def require_memory(size: float, job: str, remedy: str = "Use fewer nodes, runs or times.") -> None:
    free = psutil.virtual_memory().available
    if size > free:
        raise NodecastError(
            f"{job} needs about {size / 1e9:,.1f} GB of memory, and {free / 1e9:.1f} GB is free. {remedy}"
        )
