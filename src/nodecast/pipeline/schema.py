"""What a model knows of its data's names and times, and how it reads another panel by them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Int, Shaped

from nodecast.data.names import natural_order
from nodecast.data.roles import Roles
from nodecast.data.series import Run, Series
from nodecast.data.timeaxis import TimeAxis
from nodecast.errors import NodecastError, listed
from nodecast.panel import Panel

FEWEST_GAPS = 8  # between rows, to show a panel's step
STEP_TOLERANCE = 0.15  # months differ in length by a tenth
OTHER_UNIT = 5  # uneven times whose typical gap differs by this factor are in another unit
UNNAMED = "value"  # the variable of a table that names none


@dataclass(frozen=True, eq=False)
class Schema:
    axis: TimeAxis
    roles: Roles
    nodes: tuple[str, ...] | None  # sorted, so that the order of a file's columns changes nothing; None if any will do

    @classmethod
    def of(cls, panel: Panel) -> Self:
        return cls(panel.axis, panel.roles, tuple(sorted(panel.nodes, key=natural_order)) if panel.same_nodes else None)

    @property
    def targets(self) -> tuple[str, ...]:
        return self.roles.order[: len(self.roles.targets)]

    def node_order(self, panel: Panel) -> Int[np.ndarray, " node"]:
        """Where each of the model's nodes stands in the panel."""
        if self.nodes is None:
            return np.arange(len(panel.nodes))
        if set(self.nodes) != set(panel.nodes):
            missing, new = (
                sorted(set(one) - set(other)) for one, other in ((self.nodes, panel.nodes), (panel.nodes, self.nodes))
            )
            faults = {"lacks": missing, "has the unknown": new}
            parts = [f"{fault} {listed(names)}" for fault, names in faults.items() if names]
            raise NodecastError(
                f"The data {' and '.join(parts)} among its nodes. Match the model's names, or fit again."
            )
        return pd.Index(panel.nodes).get_indexer(self.nodes)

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

    def runs(self, panel: Panel) -> list[Run]:
        """Each run's times in the model's steps, and its values in the model's order."""
        if panel.axis.dated != self.axis.dated:
            kinds = ("dates", "numbers") if self.axis.dated else ("numbers", "dates")
            raise NodecastError(
                f"The model was fitted with {kinds[0]} as time, but this data has {kinds[1]}. Use the same."
            )
        names = panel.variables
        if len(names) == len(self.roles.order) == 1 and UNNAMED in (*names, *self.roles.order):
            names = self.roles.order
        if missing := set(self.roles.order) - set(names):
            raise NodecastError(f"The data lacks the variable {listed(sorted(missing))}. Add it, or fit again.")
        nodes, variables = self.node_order(panel)[:, None], [names.index(name) for name in self.roles.order]
        positions = self.axis.positions(self.local(panel.times, panel.axis.zone))
        return [
            (positions[run, :length], panel.values[run, :length][:, nodes, variables])
            for run, length in enumerate(panel.lengths)
        ]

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
