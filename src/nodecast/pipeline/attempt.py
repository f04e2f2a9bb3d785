"""One candidate, fitted and tried on the held-out origins."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nodecast.data.graph import FOUND, HELPED, GraphPrior
from nodecast.errors import NodecastError
from nodecast.forecasters.base import Forecaster, Outlook
from nodecast.forecasters.cumulative import Cumulative
from nodecast.forecasters.registry import spec_of
from nodecast.mechanism.base import Mechanism
from nodecast.scoring.task import Task

TIE = 1.01  # of the error without a graph that is borne out, as that may tell of links that no held-out row uses


@dataclass(frozen=True, eq=False)
class Attempt:
    name: str
    model: Forecaster
    outlook: Outlook  # from the held-out origins
    error: float
    without_graph: Attempt | None = None  # the same model's, where this one read the user's graph and kept it
    graph: GraphPrior | None = None  # what it read

    def refit(self, task: Task) -> Forecaster:
        return self.model.refit(replace(task, graph=self.graph))


def attempt(task: Task, name: str, fit: Callable[[Task], Forecaster], totals: tuple[int, ...]) -> Attempt:
    """A model that can read the user's graph is fitted with it and without, so that a wrong one does no harm."""
    if task.graph is None:
        return _attempt(task, name, fit, totals)
    plain = _attempt(replace(task, graph=None), name, fit, totals)
    if not spec_of(name).reads_graph:
        return plain
    graph, borne_out = task.graph, _is_borne_out(task.graph, plain.model, task)
    if borne_out is False:  # a few held-out runs would let it through by luck
        if not len(graph.ruled_out):
            return plain
        graph = replace(graph, believed=graph.believed[:0], strengths=graph.strengths[:0])
    folder = task.monitor.checkpoints
    monitor = replace(task.monitor, checkpoints=folder and folder / "with graph")
    try:
        informed = _attempt(replace(task, monitor=monitor, graph=graph), name, fit, totals)
    except (NodecastError, np.linalg.LinAlgError, FloatingPointError):
        return plain
    kept = informed.error < (TIE if borne_out else HELPED) * plain.error
    return replace(informed, without_graph=plain, graph=graph) if kept else plain


def _is_borne_out(graph: GraphPrior, model: Forecaster, task: Task) -> bool | None:
    """By the links that a model has found without it, if it tests its own."""
    effects = model.link_effects(task.held_out[:1], 1) if isinstance(model, Mechanism) else None
    if effects is None or effects.stability is None:
        return None
    return graph.is_borne_out(effects.stability >= FOUND, effects.sources)


def _attempt(task: Task, name: str, fit: Callable[[Task], Forecaster], totals: tuple[int, ...]) -> Attempt:
    model = Cumulative.fit(task, totals, fit) if totals and spec_of(name).takes_increments else fit(task)
    outlook = model.outlook(task.held_out, task.horizon).completed(task.held_out, task.mean)
    if not np.isfinite(outlook.points).all():
        raise NodecastError(f"Model {name!r} gave forecasts that are not finite. Try another model.")
    return Attempt(name, model, outlook, task.error(outlook.points))
