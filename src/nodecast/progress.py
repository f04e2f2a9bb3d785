"""Watching a fit: progress bars on standard error, and the means to stop and resume it."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

Report = Callable[[str, float], None]  # a label, and the share of its work that is done


def silent(label: str, done: float) -> None:
    """Report nothing."""


@dataclass(frozen=True)
class Monitor:
    """How a training is watched, stopped and resumed."""

    report: Report = silent
    checkpoints: Path | None = None  # a folder that belongs to one fit of one data set
    stop: threading.Event = field(default_factory=threading.Event)


@contextmanager
def progress_bars(shown: bool = True) -> Iterator[Report]:
    """One bar a label. They appear only in a terminal or a notebook, and vanish at the end."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (shown and watched):
        yield silent
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        tasks = {}

        def report(label: str, done: float) -> None:
            if label not in tasks:
                tasks[label] = bars.add_task(label, total=1)
            bars.update(tasks[label], completed=done)

        yield report
