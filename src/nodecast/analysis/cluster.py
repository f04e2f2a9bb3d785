"""Running jobs on a Dask cluster.

The scheduler unpickles the tasks that it is sent. So a task here is only bytes and a function of the standard library,
and nodecast is needed on the workers alone. Everything travels by value, so they need no shared disk.
"""

from __future__ import annotations

import operator
import pickle
import pkgutil
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from enum import Enum
from functools import partial
from typing import TYPE_CHECKING, Any

import nodecast
from nodecast.errors import NodecastError, warn

if TYPE_CHECKING:
    from distributed import Client, Future

CONNECT_SECONDS = 10
WORKER_SECONDS = 30  # how long a cluster may be without a worker
POLL_SECONDS = 0.2


class Lost(Enum):
    """In place of the result of a job that the cluster could not finish."""

    KILLED = "its workers kept dying, most likely for lack of memory. Give them more."
    ABANDONED = "the cluster lost its workers or its scheduler. Start them again."


def run_on_cluster(function: Callable[[Any], Any], jobs: Sequence[Any], address: str) -> Iterator[tuple[int, Any]]:
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise NodecastError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, or check the address."
        ) from None
    with client:
        cluster, suspects = _Cluster(client, address), []
        if not cluster.await_workers():
            raise NodecastError(
                f"No worker joined the Dask scheduler at {address} within {WORKER_SECONDS} seconds. Start one with "
                f"`dask worker {address}`."
            )
        for position, result in cluster.run(function, dict(enumerate(jobs))):
            if result is Lost.KILLED:
                suspects.append(position)
            else:
                yield position, result
        for position in suspects:  # Dask also blames a job that only waited on the dying workers, so try each alone
            yield from cluster.run(function, {position: jobs[position]})


class _Cluster:
    def __init__(self, client: Client, address: str) -> None:
        self.client, self.address = client, address
        self.checked_workers: set[str] = set()
        self.gone = False

    def run(self, function: Callable[[Any], Any], jobs: dict[int, Any]) -> Iterator[tuple[int, Any]]:
        """Each job's position, and its result or why it was lost."""
        unfinished = set(jobs)
        futures = {} if self.gone else self._submit(function, jobs)
        while futures and not any(future.cancelled() for future in futures.values()):
            time.sleep(POLL_SECONDS)
            done = [position for position, future in futures.items() if future.status in ("finished", "error")]
            if not self.await_workers():  # which also checks those that have just joined
                break
            for position in done:
                if (outcome := _fetch(futures[position])) is not None:
                    del futures[position]
                    unfinished.remove(position)
                    yield position, outcome if isinstance(outcome, Lost) else pickle.loads(outcome)
        yield from ((position, Lost.ABANDONED) for position in sorted(unfinished))

    def await_workers(self) -> bool:
        """Whether there is a worker, or one comes in time."""
        deadline = time.monotonic() + WORKER_SECONDS
        try:
            if not (workers := set(self.client.nthreads())):
                warn(f"The Dask scheduler at {self.address} has no workers. Waiting up to {WORKER_SECONDS} seconds.")
            while not workers and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)
                workers = set(self.client.nthreads())
            self._require_same_version(workers - self.checked_workers)
        except OSError:  # the scheduler no longer answers
            workers = set()
        self.gone = not workers
        return not self.gone

    def _require_same_version(self, workers: set[str]) -> None:
        if not workers:
            return
        answers = self.client.run(pkgutil.resolve_name, "nodecast:__version__", workers=[*workers], on_error="return")
        for worker, version in answers.items():
            if version == nodecast.__version__:
                self.checked_workers.add(worker)
            elif not isinstance(version, OSError):  # a worker that has just died is no concern
                found = f"nodecast {version}" if isinstance(version, str) else "no working nodecast"
                raise NodecastError(
                    f"The Dask worker at {worker} has {found}, and this is nodecast {nodecast.__version__}. Install "
                    "the same version on every worker."
                )

    def _submit(self, function: Callable[[Any], Any], jobs: dict[int, Any]) -> dict[int, Future]:
        """The function is a task of its own. Unlike scattered data, it is then made again if its worker is lost."""
        import cloudpickle

        submit = partial(self.client.submit, pure=False)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            runner = submit(pickle.loads, cloudpickle.dumps(partial(_run_pickled, function)))
            return {
                position: submit(operator.call, runner, cloudpickle.dumps(job), priority=-position)
                for position, job in jobs.items()
            }


def _fetch(future: Future) -> bytes | Lost | None:
    """None if the result has gone with its worker or the scheduler. A job's own exception is raised."""
    from distributed import KilledWorker

    if future.status == "error":
        if isinstance(error := future.exception(), KilledWorker):
            return Lost.KILLED
        raise error.with_traceback(future.traceback())
    try:
        return future.result(timeout=WORKER_SECONDS)
    except (OSError, CancelledError):
        return None


def _run_pickled(function: Callable[[Any], Any], job: bytes) -> bytes:
    import cloudpickle

    return cloudpickle.dumps(function(pickle.loads(job)))
