"""What a model knows of its data's names and times, and how it reads another panel by them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int, Shaped

from nodecast.data.names import natural_order
from nodecast.data.roles import Roles
from nodecast.data.series import Run, Series
from nodecast.data.timeaxis import TimeAxis
from nodecast.data.totals import find_sums
from nodecast.errors import NodecastError, listed
from nodecast.panel import Panel

FEWEST_GAPS = 8  # between rows, to show a panel's step
STEP_TOLERANCE = 0.15  # months differ in length by a tenth
OTHER_UNIT = 5  # uneven times whose typical gap differs by this factor are in another unit
UNNAMED = "value"  # the variable of a table that names none


@dataclass(frozen=True, eq=False)
class Total:
    """A node that is the sum of some of the model's. No model sees it."""

    name: str
    parts: tuple[str, ...]
    weights: Float[np.ndarray, "part target"]  # 1, but for a rate, which is their mean

    def add_up(
        self, cells: Float[np.ndarray, "*cell node target"], places: Mapping[str, int]
    ) -> Float[np.ndarray, "*cell target"]:
        """`places` are where the nodes stand among the cells. Blank parts are left out, unless all are."""
        parts = cells.take([places[name] for name in self.parts], -2) * self.weights
        return np.where(np.isnan(parts).all(-2), np.nan, np.nansum(parts, -2))


def places_of(names: Sequence[str]) -> dict[str, int]:
    return {name: place for place, name in enumerate(names)}


@dataclass(frozen=True, eq=False)
class Schema:
    axis: TimeAxis
    roles: Roles
    nodes: tuple[str, ...] | None  # sorted, so that the order of a file's columns changes nothing; None if any will do
    totals: tuple[Total, ...] = ()  # these are not among the `nodes`

    @classmethod
    def of(cls, panel: Panel) -> Self:
        schema = cls(panel.axis, panel.roles, None)
        return schema._with_nodes_of(panel) if panel.same_nodes else schema

    def for_nodes(self, panel: Panel) -> Self:
        """For a panel that may have gained or lost nodes."""
        if self.nodes is None or set(self.nodes) == set(panel.nodes) - set(self.total_names):
            return self
        return self._with_nodes_of(panel)

    def _with_nodes_of(self, panel: Panel) -> Self:
        names = sorted(panel.nodes, key=natural_order)
        order, targets = pd.Index(panel.nodes).get_indexer(names), self.variable_order(panel)[: len(self.targets)]
        sums = find_sums(panel.values[:, :, order[:, None], targets])
        totals = tuple(
            Total(names[each.node], tuple(names[part] for part in each.parts), each.weights) for each in sums
        )
        summed = {total.name for total in totals}
        return replace(self, nodes=tuple(name for name in names if name not in summed), totals=totals)

    @property
    def total_names(self) -> tuple[str, ...]:
        return tuple(total.name for total in self.totals)

    def require_part(self, name: str) -> None:
        for total in self.totals:
            if total.name == name:
                raise NodecastError(f"Node {name!r} is the sum of {listed(total.parts, 3)}. Name those instead.")

    @property
    def targets(self) -> tuple[str, ...]:
        return self.roles.order[: len(self.roles.targets)]

    @property
    def target_order(self) -> Int[np.ndarray, " target"]:
        """Where each of the user's targets stands among the model's."""
        return np.array([self.targets.index(name) for name in self.roles.targets])

    def node_order(self, panel: Panel) -> Int[np.ndarray, " node"]:
        """Where each of the model's nodes stands in the panel, which may hold their totals too."""
        if self.nodes is None:
            return np.arange(len(panel.nodes))
        own, given = set(self.nodes), set(panel.nodes) - set(self.total_names)
        if own != given:
            faults = {"lacks": sorted(own - given), "has the unknown": sorted(given - own)}
            parts = [f"{fault} {listed(names)}" for fault, names in faults.items() if names]
            raise NodecastError(
                f"The data {' and '.join(parts)} among its nodes. Match the model's names, or update it with this data."
            )
        return pd.Index(panel.nodes).get_indexer(self.nodes)

    def in_panel_order(
        self, cells: Float[np.ndarray, "*cell node target"], panel: Panel
    ) -> Float[np.ndarray, "*cell user_node target"]:
        """From the model's nodes and targets to the panel's. Each total gets the sum of its parts."""
        places = self.node_order(panel)
        if totals := [total for total in self.totals if total.name in panel.nodes]:
            sums = np.stack([total.add_up(cells, places_of(self.nodes or ())) for total in totals], -2)
            cells = np.concatenate([cells, sums], -2)
            places = np.append(places, [panel.nodes.index(total.name) for total in totals])
        for axis, order in ((-2, np.argsort(places)), (-1, self.target_order)):
            if not np.array_equal(order, np.arange(cells.shape[axis])):
                cells = cells.take(order, axis)
        return cells

    def on_own_clock(self, panel: Panel) -> Panel:
        """Rows without times are the model's steps. Times with another step are refused."""
        panel = panel.with_levels(self.roles.categories)
        own, given = self.axis, panel.axis
        if not (panel.timed or own.dated):
            return replace(panel, times=own.after(np.array([own.origin]), panel.times), axis=own, timed=True)
        if own.dated == given.dated and not self._same_step(panel):
            raise NodecastError(
                f"The model was fitted with {own.describe()}, but this data has {given.describe()}. Give it times "
                "in the same unit and with the same step, or fit again."
            )
        return panel

    def _same_step(self, panel: Panel) -> bool:
        gaps = np.diff(self.axis.positions(self.local(panel.times, panel.axis.zone)), axis=1)
        gaps = gaps[gaps > 0]
        few = len(gaps) < FEWEST_GAPS
        if not (self.axis.regular and panel.axis.regular):
            return few or bool(1 / OTHER_UNIT < np.median(gaps) < OTHER_UNIT)
        if not len(gaps):
            return True
        whole = np.round(gaps.min()) if few else 1  # a few rows may all happen to skip some steps
        return bool(whole >= 1 and abs(gaps.min() - whole) < STEP_TOLERANCE)

    def runs(self, panel: Panel, columns: Int[np.ndarray, " node"] | None = None) -> list[Run]:
        """Each run's times in the model's steps, and the values of the model's nodes, or of the panel's `columns`."""
        if panel.axis.dated != self.axis.dated:
            kinds = ("dates", "numbers") if self.axis.dated else ("numbers", "dates")
            raise NodecastError(
                f"The model was fitted with {kinds[0]} as time, but this data has {kinds[1]}. Use the same."
            )
        variables = self.variable_order(panel)
        nodes = (self.node_order(panel) if columns is None else columns)[:, None]
        positions = self.axis.positions(self.local(panel.times, panel.axis.zone))
        return [
            (positions[run, :length], panel.values[run, :length][:, nodes, variables])
            for run, length in enumerate(panel.lengths)
        ]

    def variable_order(self, panel: Panel) -> list[int]:
        names = panel.variables
        if len(names) == len(self.roles.order) == 1 and UNNAMED in (*names, *self.roles.order):
            names = self.roles.order
        if missing := set(self.roles.order) - set(names):
            raise NodecastError(f"The data lacks the variable {listed(sorted(missing))}. Add it, or fit again.")
        return [names.index(name) for name in self.roles.order]

    def series(self, runs: list[Run]) -> Series:
        known = len(self.roles.known) + len(self.roles.static)
        return Series.from_runs(runs, len(self.roles.targets), known, self.axis.periods)

    def local(self, times: Shaped[np.ndarray, "*shape"], zone: str | None) -> Shaped[np.ndarray, "*shape"]:
        """Times without a zone are read on the model's clock."""
        if (zone is None) == (self.axis.zone is None):
            return times
        dates: Any = pd.DatetimeIndex(np.ravel(times))
        if zone is None:
            dates = dates.tz_localize(self.axis.zone, ambiguous=True, nonexistent="shift_forward").tz_convert(None)
        else:
            dates = dates.tz_localize("UTC").tz_convert(zone).tz_localize(None)
        return dates.to_numpy().reshape(np.shape(times))

    def history_lengths(self, panel: Panel) -> Int[np.ndarray, " run"]:
        """Rows after the last observed target give the future of the known covariates, if there are any."""
        if not self.roles.known:
            return panel.lengths
        columns = [panel.variables.index(name) for name in self.roles.targets if name in panel.variables]
        observed = np.asarray(panel.mask[..., columns].any((2, 3)))
        return np.minimum(panel.lengths, observed.shape[1] - observed[:, ::-1].argmax(1))
