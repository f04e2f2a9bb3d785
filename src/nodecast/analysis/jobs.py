"""The job runner: here, one job after another, or on a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from nodecast.errors import NodecastError

Job = TypeVar("Job")
Result = TypeVar("Result")


def run_jobs(
    function: Callable[[Job], Result], jobs: Sequence[Job], scheduler: str | None = None
) -> Iterator[tuple[int, Result]]:
    """Yield each job's position and result as it finishes.

    Jobs and results travel by value, so workers need no shared disk. Dask runs the jobs of a lost worker again. Here,
    jobs run in turn because each fit already uses every core.
    """
    if scheduler is None:
        yield from enumerate(map(function, jobs))
        return
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise NodecastError("A scheduler needs Dask. Install nodecast with its extra `cluster`.") from None
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise NodecastError(
            f"No Dask scheduler answers at {scheduler}. Start one with `dask scheduler`, or check the address."
        ) from None
    with client:
        positions = {client.submit(function, job, pure=False): position for position, job in enumerate(jobs)}
        for future, result in as_completed(list(positions), with_results=True, loop=client.loop):
            yield positions.pop(future), result
