"""One candidate, fitted and tried on the held-out origins."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nodecast.errors import NodecastError
from nodecast.forecasters.base import Forecaster, Outlook
from nodecast.forecasters.cumulative import Cumulative
from nodecast.forecasters.registry import spec_of
from nodecast.scoring.task import Task

TIE = 1.01  # of the error without the graph, which may tell of links that no held-out row uses


@dataclass(frozen=True, eq=False)
class Attempt:
    name: str
    model: Forecaster
    outlook: Outlook  # from the held-out origins
    error: float
    without_graph: Attempt | None = None  # the same model's, where this one read the user's graph and did no worse

    def refit(self, task: Task) -> Forecaster:
        return self.model.refit(task if self.without_graph else replace(task, graph=None))


def attempt(task: Task, name: str, fit: Callable[[Task], Forecaster], totals: tuple[int, ...]) -> Attempt:
    """A model that can read the user's graph is fitted with it and without, so that a wrong one does no harm."""
    if task.graph is None:
        return _attempt(task, name, fit, totals)
    plain = _attempt(replace(task, graph=None), name, fit, totals)
    if not spec_of(name).reads_graph:
        return plain
    folder = task.monitor.checkpoints
    monitor = replace(task.monitor, checkpoints=folder and folder / "with graph")
    try:
        informed = _attempt(replace(task, monitor=monitor), name, fit, totals)
    except (NodecastError, np.linalg.LinAlgError, FloatingPointError):
        return plain
    return replace(informed, without_graph=plain) if informed.error < TIE * plain.error else plain


def _attempt(task: Task, name: str, fit: Callable[[Task], Forecaster], totals: tuple[int, ...]) -> Attempt:
    model = Cumulative.fit(task, totals, fit) if totals and spec_of(name).takes_increments else fit(task)
    outlook = model.outlook(task.held_out, task.horizon).completed(task.held_out, task.mean)
    if not np.isfinite(outlook.points).all():
        raise NodecastError(f"Model {name!r} gave forecasts that are not finite. Try another model.")
    return Attempt(name, model, outlook, task.error(outlook.points))
