"""The interface of a model that says how nodes act on each other, and not only what comes next."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from jaxtyping import Float, Int

from nodecast.data.scaling import Scaling
from nodecast.data.windows import Origins
from nodecast.mechanism.intervention import Intervention

# In scaled units. The first coordinates are the variables that the future does not give, and any others are hidden.
States = Float[np.ndarray, "member origin node coordinate"]
Paths = Float[np.ndarray, "member origin step node target"]


@dataclass(frozen=True, eq=False)
class LinkEffects:
    """What a mechanism's links do to its forecasts of the first target, from some origins."""

    sources: Int[np.ndarray, "target slot"]
    sizes: Float[np.ndarray, "target slot"]  # only to rank a target's links
    # For a target and some of its slots: how far each link moves its scaled forecast, about the link's mean message.
    # A function, since all links at all origins would not fit in memory.
    on: Callable[[int, Int[np.ndarray, " link"]], Float[np.ndarray, "origin link"]]
    stability: Float[np.ndarray, "target slot"] | None = None  # from a mechanism that chooses its links, and tests them
    idle_sources: bool = False  # whether a node that never moved has only not been reached yet, and may act when it is


class Mechanism(ABC):
    """A law of motion on a network. Its members are equally likely fits, whose disagreement is its doubt."""

    name: ClassVar[str]  # as a graph's `method` gives it
    # Its held-out error must be under this share of the best other model's. A sparse law, which checks itself, need
    # only keep up, as noise can be most of both errors.
    clear_win: ClassVar[float] = 1.03
    form_error: ClassVar[float] = 0.08  # the share of an effect that it misses, however well it forecasts
    scaling: Scaling
    error_ratio: float  # its held-out error over that of the best forecaster without a mechanism

    def is_supported(self, error: float, rival: float) -> bool:
        """Whether it may answer what-ifs and give the links, by its held-out error and that of the best other model."""
        return error < self.clear_win * rival

    @abstractmethod
    def states(self, origins: Origins) -> States:
        """The filtered state at each origin: the best estimate from the history up to and including it."""

    @abstractmethod
    def slope(self, states: States, origins: Origins) -> States:
        """The change per step at any states, under the known covariates of the step after each origin."""

    @abstractmethod
    def link_effects(self, origins: Origins, steps: int) -> LinkEffects:
        """The links that it can express, and their effects on the forecast `steps` ahead."""

    @abstractmethod
    def paths(self, origins: Origins, steps: int, intervention: Intervention | None = None) -> Paths:
        """Each member's forecast in the data's units. An intervention cuts only links that it can express."""
