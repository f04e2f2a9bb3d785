"""Using every core. NumPy and XLA release the interpreter's lock, so threads are enough."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from nodecast.resources import core_count

Item = TypeVar("Item")
Result = TypeVar("Result")


class _ThisThread(threading.local):
    in_pool = False


_this_thread = _ThisThread()


def in_parallel(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Map over the cores, keeping the order. A call from within another runs in turn, as every core is taken."""
    if len(items) <= 1 or _this_thread.in_pool:
        return [function(item) for item in items]
    return list(_pool().map(function, items))


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(core_count(), "nodecast", initializer=_join_pool)


def _join_pool() -> None:
    _this_thread.in_pool = True


if hasattr(os, "register_at_fork"):  # a forked child inherits the pool, but none of its threads
    os.register_at_fork(after_in_child=_pool.cache_clear)
