"""What a model declares about itself. Nothing else in the project lists models by name."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from nodecast.forecasters.base import Forecaster
from nodecast.scoring.task import Task
from nodecast.storage.records import Classes


def always(task: Task) -> bool:
    return True


@dataclass(frozen=True)
class Twin:
    """A model's like that forecasts each node from its own history alone."""

    model: str
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    fit: Callable[..., Forecaster]  # takes a Task, and the options as keywords
    stores: Classes  # every dataclass that a fitted model holds, by its name in model files
    options: tuple[str, ...] = ()
    suits: Callable[[Task], bool] = always  # whether `auto` tries it, if it is among its candidates
    # A model that it refines, and that `fit` takes as `start`. `auto` tries it only where that one is near the best.
    improves: str | None = None
    pretrained: bool = False  # whether it brings its own knowledge, where other models learn from the data alone
    usual_weight: float = 0.0  # beside the others', in a blend that does well on real series in general
    reads_future: bool = False  # of the known covariates; a what-if on one is refused otherwise
    learns_from_related: bool = False
    reads_graph: bool = False  # whether it uses the task's graph; it is then tried with and without
    needs_graph: bool = False  # whether `auto` drops it unless the graph helps, so that a wrong one changes nothing
    twin: Twin | None = None
    finds_links: bool = False  # whether a fit also looks for the network
    latent_edges: bool = False  # whether the forecaster has `edges(origin, leads)`
    takes_increments: bool = True  # whether it forecasts a running total through its increments
    wants_rival: bool = False  # whether `fit` takes the best held-out forecast so far as `rival`, to give up early
