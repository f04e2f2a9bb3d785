"""A request for a forecast, turned into origins and leads."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int, Shaped

from nodecast.data.timeaxis import ON_GRID, TimeAxis, as_times
from nodecast.data.windows import Leads, Origins
from nodecast.errors import NodecastError, listed, require_count
from nodecast.panel import Panel
from nodecast.pipeline.schema import Schema
from nodecast.readers.dates import parse_times
from nodecast.resources import require_memory

MOST_STEPS = 10_000


@dataclass(frozen=True, eq=False)
class Request:
    schema: Schema
    history: Panel
    origins: Origins  # on a series that goes on for `steps` rows, blank but for the known covariates
    steps: int
    leads: Leads  # in rising order
    times: Shaped[np.ndarray, "run time"]  # in the order asked for
    asked: Int[np.ndarray, " time"]  # where each of those stands among the leads

    @classmethod
    def of(cls, schema: Schema, panel: Panel, horizon: int, at: Sequence[Any] | None, future: Panel | None) -> Self:
        runs, lengths = schema.runs(panel), schema.history_lengths(panel)
        history = panel if np.array_equal(lengths, panel.lengths) else panel.select(lengths=lengths)
        history = replace(history, roles=schema.roles) if set(schema.roles.order) <= set(panel.variables) else history
        ends = _ends(schema, history)
        if at is None:
            require_count("horizon", horizon)
            _require_reach(horizon)
            leads, asked = np.tile(np.arange(1.0, horizon + 1), (len(runs), 1)), np.arange(horizon)
            times = schema.axis.after(ends[:, None], leads)
        else:
            wanted = _as_model_times(schema, at)
            ordered, asked = np.unique(wanted, return_inverse=True)
            leads = schema.axis.positions(ordered) - schema.axis.positions(ends)[:, None]
            times = np.tile(wanted, (len(runs), 1))
            if leads.min() <= 0:
                late = int(leads[:, 0].argmin())
                raise NodecastError(
                    f"Cannot forecast at {schema.axis.text(ordered[0])}: the history runs to "
                    f"{schema.axis.text(ends[late])}. Ask only for later times."
                )
        steps = max(int(np.ceil(leads.max() - 1e-6)), 1)
        _require_reach(steps)
        require_memory(
            160.0 * steps * panel.values[:, 0].size, f"A forecast of {steps} steps for {len(panel.nodes):,} nodes"
        )
        extended = []
        given = (
            _given_future(schema, panel, future)
            if future is not None
            else [(t[n:], x[n:, :, _known(schema)]) for (t, x), n in zip(runs, lengths, strict=True)]
        )
        for run, ((positions, values), length) in enumerate(zip(runs, lengths, strict=True)):
            ahead = positions[length - 1] + np.arange(1, steps + 1)
            rows = np.pad(values[:length], ((0, steps), (0, 0), (0, 0)), constant_values=np.nan)
            if schema.roles.known:
                rows[length:, :, _known(schema)] = _on_steps(schema, history, run, ahead, leads[run, -1], *given[run])
            extended.append((np.append(positions[:length], ahead), rows))
        series = schema.series(extended)
        origins = Origins(series, np.arange(len(runs)), series.lengths - steps - 1)
        return cls(schema, history, origins, steps, leads, times, asked)

    @property
    def axis(self) -> TimeAxis:
        return self.schema.axis

    def leads_of(self, time: Any) -> Float[np.ndarray, " run"]:
        ends = _ends(self.schema, self.history)
        return self.axis.positions(_as_model_times(self.schema, [time])) - self.axis.positions(ends)

    def in_user_order(
        self, cells: Float[np.ndarray, "*draw run time node target"]
    ) -> Float[np.ndarray, "*draw run time node target"]:
        nodes = np.argsort(self.schema.node_order(self.history))
        targets = [self.schema.targets.index(name) for name in self.schema.roles.targets]
        for axis, order in ((-3, self.asked), (-2, nodes), (-1, targets)):
            if not np.array_equal(order, np.arange(cells.shape[axis])):
                cells = cells.take(order, axis)
        return cells

    def node_name(self, node: int) -> str:
        return self.history.nodes[self.schema.node_order(self.history)[node]]

    def first_place(self, cells: Bool[np.ndarray, "run step node target"]) -> str:
        run, step, node, _ = np.argwhere(cells)[0]
        return self.place(run, step + 1.0, node)

    def place(self, run: int, lead: float, node: int) -> str:
        """A cell of the model's own arrays in words."""
        name = self.node_name(node)
        time = self.axis.text(self.axis.after(_ends(self.schema, self.history)[run], np.array(lead)))
        return f"node {name!r} at time {time}" + (
            f" in run {self.history.runs[run]!r}" if len(self.history.runs) > 1 else ""
        )


def steps_until(panel: Panel, times: Sequence[Any]) -> int:
    """A horizon that reaches the last of `times`, or as far as the history allows a fit."""
    schema = Schema.of(panel)
    ends = schema.axis.positions(_ends(schema, panel.select(lengths=schema.history_lengths(panel))))
    steps = np.ceil(schema.axis.positions(_as_model_times(schema, times)).max() - ends.min() - 1e-6)
    return int(np.clip(steps, 1, max(panel.lengths.max() // 2, 1)))


def _require_reach(steps: int) -> None:
    if steps > MOST_STEPS:
        raise NodecastError(
            f"The forecast would go more than {MOST_STEPS:,} steps ahead, which is the limit. Ask for less."
        )


def _known(schema: Schema) -> slice:
    first = len(schema.roles.targets) + len(schema.roles.past)
    return slice(first, first + len(schema.roles.known))


def _ends(schema: Schema, history: Panel) -> Shaped[np.ndarray, " run"]:
    return schema.local(history.times[np.arange(len(history.runs)), history.lengths - 1], history.axis.zone)


def _as_model_times(schema: Schema, times: Sequence[Any]) -> Shaped[np.ndarray, " time"]:
    column = pd.Series([times] if isinstance(times, str) or np.ndim(times) == 0 else list(times), name="time")
    if column.empty:
        raise NodecastError("No times were asked for. Give at least one, or a horizon.")
    rows, distinct = parse_times(column.set_axis(column.index + 1), "Requested time")
    stamps, zone = as_times(distinct[rows])
    if (stamps.dtype.kind == "M") != schema.axis.dated or not np.isfinite(stamps).all():
        raise NodecastError(
            f"The data's times are {'dates' if schema.axis.dated else 'numbers'}, unlike {listed(column)}. Give the "
            "same kind."
        )
    return schema.local(stamps, zone)


def _given_future(schema: Schema, panel: Panel, future: Panel) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each run, positions and the known covariates at them. A table without nodes or runs holds for all."""
    known = schema.roles.known
    names = pd.Index(panel.nodes)[schema.node_order(panel)]
    if set(known) <= set(future.variables):
        padded = np.pad(future.values, ((0, 0), (0, 0), (0, 1), (0, 0)), constant_values=np.nan)
        values = padded[:, :, pd.Index(future.nodes).get_indexer(names)][
            ..., [future.variables.index(name) for name in known]
        ]
    elif set(known) <= set(future.nodes):
        values = future.values[:, :, None, [future.nodes.index(name) for name in known], 0].repeat(len(names), 2)
    else:
        raise NodecastError(f"The future lacks some of the known covariates {listed(known)}. Add them.")
    if future.axis.dated != schema.axis.dated:
        raise NodecastError(
            "The future's times are not of the same kind as the history's. Give it a time column like theirs."
        )
    rows = pd.Index(future.runs).get_indexer(panel.runs) if future.runs != ("0",) else np.zeros(len(panel.runs), int)
    if rows.min() < 0:
        raise NodecastError(f"The future has no rows for run {panel.runs[rows.argmin()]!r}. Add them.")
    positions = schema.axis.positions(schema.local(future.times, future.axis.zone))
    return [(positions[row, : future.lengths[row]], values[row, : future.lengths[row]]) for row in rows]


def _on_steps(
    schema: Schema, history: Panel, run: int, ahead: np.ndarray, reach: float, positions: np.ndarray, values: np.ndarray
) -> Float[np.ndarray, "step node known"]:
    """On a regular axis every step needs its own row. On an uneven one, a row holds until the next."""
    needed = np.minimum(ahead, ahead[0] - 1 + reach) if not schema.axis.regular else ahead
    rows = np.searchsorted(positions, needed + ON_GRID) - 1
    rows = rows if schema.axis.regular else rows.clip(0)
    cells = np.full((len(ahead), *values.shape[1:]), np.nan)
    if len(positions):
        covered = (
            np.abs(positions[rows] - needed) < ON_GRID if schema.axis.regular else needed < positions[-1] + ON_GRID
        )
        cells[covered] = values[rows[covered]]
    if np.isnan(cells).any():
        step, node, variable = np.argwhere(np.isnan(cells))[0]
        time = schema.axis.text(schema.axis.after(_ends(schema, history)[run], np.array(step + 1.0)))
        raise NodecastError(
            f"The known covariate {schema.roles.known[variable]!r} is missing for node "
            f"{history.nodes[schema.node_order(history)[node]]!r} at {time}"
            + (f" in run {history.runs[run]!r}" if len(history.runs) > 1 else "")
            + ". Give it for every step ahead, with --future or in rows after the data."
        )
    return cells
