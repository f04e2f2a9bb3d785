"""The cores and the memory that this process may use, on a machine of its own, in a container or in a SLURM job."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from nodecast.errors import NodecastError

MEBIBYTE = 2**20
SURE_TO_FIT = 16 * MEBIBYTE  # asking the system would take longer than so small a job
OWN_CGROUPS = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class _MemoryController:
    """Where one version of cgroups keeps its figures."""

    folder: str
    limit: str
    usage: str
    page_cache: tuple[str, str]  # in memory.stat; it counts as used, but is given up on demand


# By the controller's name in /proc/self/cgroup, which is empty in version 2.
_CONTROLLERS = {
    "": _MemoryController("", "memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": _MemoryController(
        "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")
    ),
}


@cache
def core_count() -> int:
    """Within the process's affinity, its container's quota and its SLURM allocation."""
    import loky

    usable = loky.cpu_count()
    return min(usable, _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE") or usable)


def free_memory() -> int:
    """In bytes: the least that the machine, the process's cgroups and its SLURM job have left."""
    import psutil

    free = [psutil.virtual_memory().available, *_free_in_cgroups()]
    if allocated := _slurm("MEM_PER_NODE") or _slurm("MEM_PER_CPU") * _slurm("CPUS_ON_NODE"):
        free.append(allocated * MEBIBYTE - psutil.Process().memory_info().rss)
    return max(min(free), 0)


def require_memory(size: float, job: str, remedy: str = "Use fewer nodes, runs or times.") -> None:
    if size > SURE_TO_FIT and size > (free := free_memory()):
        raise NodecastError(f"{job} needs about {_in_words(size)} of memory, and {_in_words(free)} is free. {remedy}")


def _in_words(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _slurm(name: str) -> int:
    """Zero where SLURM sets no such limit."""
    return int(os.environ.get(f"SLURM_{name}") or 0)


def _free_in_cgroups() -> Iterator[int]:
    """A limit may sit on any group above the process's own: a container's on the root, a SLURM job's in between."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []:
        _, name, own_group = line.split(":", 2)
        if controller := _CONTROLLERS.get(name):
            group = Path(own_group.lstrip("/"))
            for ancestor in (group, *group.parents):
                with suppress(OSError, ValueError):  # the group is out of sight, or its limit is "max"
                    yield _free_in_group(CGROUP_ROOT / controller.folder / ancestor, controller)


def _free_in_group(folder: Path, controller: _MemoryController) -> int:
    limit, usage = (int((folder / name).read_text()) for name in (controller.limit, controller.usage))
    statistics = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
    return limit - usage + sum(int(statistics.get(name, 0)) for name in controller.page_cache)
