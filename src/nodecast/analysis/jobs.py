"""The job runner: here, one job after another, or on a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from typing import TypeVar

from nodecast.analysis.cluster import Lost, run_on_cluster
from nodecast.errors import NodecastError

Job = TypeVar("Job")
Result = TypeVar("Result")


def run_jobs(
    function: Callable[[Job], Result], jobs: Sequence[Job], scheduler: str | None = None
) -> Iterator[tuple[int, Result | Lost]]:
    """Yield each job's position and result as it finishes.

    The function travels to a cluster once, so bind to it the data that the jobs share. Here, jobs run in turn because
    each fit already uses every core.
    """
    if scheduler is None:
        return enumerate(map(function, jobs))
    if find_spec("distributed") is None:
        raise NodecastError("A scheduler needs Dask. Install nodecast with its extra `cluster`.")
    return run_on_cluster(function, jobs, scheduler)
