"""Runs of a system that brings its own nodes, links, units and clock, as a law found in data does."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Protocol, runtime_checkable

import numpy as np
from jaxtyping import Bool, Float
from scipy import sparse

from nodecast.data.roles import Kind, Roles
from nodecast.data.timeaxis import EPOCH, TimeAxis, Times
from nodecast.errors import NodecastError, listed, require_count, require_known
from nodecast.panel import Panel
from nodecast.resources import require_memory
from nodecast.simulation.dynamics import Rate
from nodecast.simulation.solving import cut_indices, indices, measured, solve

Place = str | tuple[str, str]  # a node, or a node and one of its variables
Settings = Mapping[Place, float]
ByNode = Float[np.ndarray, "coordinate node"]  # the variables that the future does not give, then any hidden one
BYTES_A_CELL = 32.0
FOUR_YEARS = np.timedelta64(1461, "D")
MOST_STEPS = 100_000  # of the data, in one run


@runtime_checkable
class HasSystem(Protocol):
    def system(self, covariates: Settings | None) -> NamedSystem: ...


@dataclass(frozen=True, eq=False)
class NamedSystem:
    """The coordinate of a running total is what it grows by in a step."""

    nodes: tuple[str, ...]
    roles: Roles
    axis: TimeAxis
    step: float  # the data's, in the user's unit of time
    steps: int  # of the data's longest run
    rate: Callable[[Sequence[tuple[int, int]]], Rate]  # per unit of time, without some links (source, target)
    links: Bool[np.ndarray, "target source"]
    starts: Float[np.ndarray, "3 coordinate node"]  # the lowest, the mean and the highest
    floor: ByNode
    size: ByNode
    known: Float[np.ndarray, "node known"]

    @property
    def variables(self) -> tuple[str, ...]:
        return self.roles.order[: len(self.roles.targets) + len(self.roles.past)]

    def simulate(
        self,
        runs: int,
        steps: int | None,
        duration: float | None,
        start: tuple[float, float] | Settings | None,
        clamp: Settings,
        cut: Sequence[tuple[str, str]],
        after: int,
        noises: tuple[float, float],
        rng: np.random.Generator,
    ) -> Panel:
        times = self._times(steps, duration)
        require_memory(BYTES_A_CELL * runs * len(times) * (self.floor.size + self.known.size), "This simulation")
        require_count("after", after, 0)
        if after >= len(times):
            raise NodecastError(f"after is row {after}, and the runs have {len(times)} rows. Give an earlier one.")
        held, values = self._cells(clamp)
        cuts = cut_indices(self.nodes, cut)
        paths = []
        for _ in range(runs):
            path = solve(
                self.rate([]), self._start(start, rng), times[: after + 1 if clamp or cut else None], sizes=self.size
            )
            if clamp or cut:
                path = np.concatenate(
                    [path[:-1], solve(self.rate(cuts), path[-1], times[after:], held, values, self.size)]
                )
            paths.append(np.maximum(path, self.floor)[:, : len(self.variables)].mT)
        return self._panel(measured(np.stack(paths), *noises, rng), times / self.step)

    def _times(self, steps: int | None, duration: float | None) -> Float[np.ndarray, " time"]:
        """By default at the data's step, and as long as its longest run."""
        if duration is not None and not (isinstance(duration, Real) and duration > 0):
            raise NodecastError(f"duration must be a number above 0, not {duration!r}.")
        if steps is not None:
            require_count("steps", steps, 2)
        span = float(duration / self.step if duration else steps - 1 if steps else self.steps)
        if span > MOST_STEPS:
            raise NodecastError(f"A run may span {MOST_STEPS:,} of the data's steps, not {span:,.0f}. Shorten it.")
        if steps is None:
            return np.arange(max(round(span), 1) + 1) * float(self.step)
        require_memory(BYTES_A_CELL * steps, "This simulation")
        return np.linspace(0, span, steps) * float(self.step)

    def _start(self, start: tuple[float, float] | Settings | None, rng: np.random.Generator) -> ByNode:
        lowest, mean, highest = self.starts.copy()
        if start is None:
            return rng.uniform(lowest, highest, lowest.shape)
        if isinstance(start, Mapping):
            cells, values = self._cells(start)
            mean.flat[cells] = values
        elif np.shape(start) != (2,):
            raise NodecastError(f"start must be (low, high), or values by node, not {start!r}.")
        else:
            mean[: len(self.variables)] = rng.uniform(*start, mean[: len(self.variables)].shape)
        return mean

    def _cells(self, settings: Settings) -> tuple[list[int], list[float]]:
        """Where each setting stands in a flattened state, and its value."""
        cells: list[int] = []
        for place, value in settings.items():
            if not isinstance(place, tuple) and len(self.roles.targets) > 1:
                raise NodecastError(
                    f"Say which variable of {place!r} is meant, as (node, variable), from {listed(self.variables)}."
                )
            node, variable = place if isinstance(place, tuple) else (place, self.variables[0])
            require_known("variable", variable, self.variables)
            if not isinstance(value, Real) or not np.isfinite(value):
                raise NodecastError(f"The value for {place!r} must be a number, not {value!r}.")
            cells.append(self.variables.index(variable) * len(self.nodes) + indices(self.nodes, [str(node)])[0])
        return cells, list(settings.values())

    def _panel(self, values: Float[np.ndarray, "run time node variable"], steps: Float[np.ndarray, " time"]) -> Panel:
        roles = self.roles
        totals = [name for name in roles.targets if roles.kinds.get(name, Kind()).cumulative]
        for index in map(self.variables.index, totals):
            values[..., index] = np.cumsum(values[..., index] * np.diff(steps, prepend=0)[:, None], 1)
        known = np.broadcast_to(self.known, (*values.shape[:2], *self.known.shape))
        meaning: dict[str, Any] = {role: getattr(roles, role) for role in ("targets", "past", "known", "static")}
        panel = Panel.from_array(
            np.concatenate([values, known], -1),
            self.axis.labels(_from_origin(self.axis, steps)),
            self.nodes,
            variables=roles.order,
            kinds=dict.fromkeys(totals, "cumulative"),
            **meaning,
        )
        axis = replace(panel.axis, elapsed=self.axis.elapsed)
        return replace(panel, axis=axis, links=(sparse.csr_array(self.links.astype(float)),))


def _from_origin(axis: TimeAxis, steps: Float[np.ndarray, " time"]) -> Times:
    """A calendar counts only forwards, so from a date some years before the data."""
    anchor = np.array([axis.origin])
    if axis.dated:
        at_epoch, later = axis.positions(np.array([EPOCH, EPOCH + FOUR_YEARS]))
        anchor = np.array([EPOCH + FOUR_YEARS * (int(-at_epoch // (later - at_epoch)) - 1)])
    return axis.after(anchor, steps - axis.positions(anchor))
