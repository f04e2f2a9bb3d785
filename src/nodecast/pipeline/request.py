"""A request for a forecast, turned into origins and leads."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int, Shaped

from nodecast.data.series import Run
from nodecast.data.timeaxis import ELAPSED_UNITS, ON_GRID, TimeAxis, as_times
from nodecast.data.windows import WHOLE, Leads, Origins
from nodecast.errors import NodecastError, listed, require_count
from nodecast.panel import Panel
from nodecast.pipeline.schema import Schema
from nodecast.readers.frames import EVERY_NODE
from nodecast.readers.times import requested_times
from nodecast.resources import require_memory

MOST_STEPS = 10_000
BYTES_PER_CELL = 160.0  # of a forecast, with its intervals and their copies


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
        steps = max(int(np.ceil(leads.max() - WHOLE)), 1)
        _require_reach(steps)
        require_memory(
            BYTES_PER_CELL * steps * panel.values[:, 0].size,
            f"A forecast of {steps} steps for {len(panel.nodes):,} nodes",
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
                past = (positions[:length], values[:length, :, _known(schema)])
                rows[length:, :, _known(schema)] = _held(schema, history, run, past, given[run], ahead)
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

    def in_asked_order(
        self, cells: Float[np.ndarray, "*draw run time node target"]
    ) -> Float[np.ndarray, "*draw run asked node target"]:
        return cells if np.array_equal(self.asked, np.arange(cells.shape[-3])) else cells.take(self.asked, -3)

    @property
    def node_names(self) -> tuple[str, ...]:
        """In the model's order."""
        return self.schema.nodes or self.history.nodes

    def node_name(self, node: int) -> str:
        return self.node_names[node]

    def first_place(self, cells: Bool[np.ndarray, "run step node target"]) -> str:
        run, step, node, _ = np.argwhere(cells)[0]
        return self.place(run, step + 1.0, node)

    def place(self, run: int, lead: float, node: int) -> str:
        """A cell of the model's own arrays in words."""
        name = self.node_name(node)
        time = self.axis.text(self.axis.after(_ends(self.schema, self.history)[[run]], np.array([lead])))
        return f"node {name!r} at time {time}" + (
            f" in run {self.history.runs[run]!r}" if len(self.history.runs) > 1 else ""
        )


def steps_until(panel: Panel, times: Sequence[Any]) -> int:
    """A horizon that reaches the last of `times`, or as far as the history allows a fit."""
    schema = Schema.of(panel)
    ends = schema.axis.positions(_ends(schema, panel.select(lengths=schema.history_lengths(panel))))
    steps = np.ceil(schema.axis.positions(_as_model_times(schema, times)).max() - ends.min() - WHOLE)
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
    column = [times] if isinstance(times, str) or np.ndim(times) == 0 else list(times)
    if not column:
        raise NodecastError("No times were asked for. Give at least one, or a horizon.")
    parsed, unit = requested_times(column)
    stamps, zone = as_times(parsed)
    if unit and not schema.axis.elapsed:
        raise NodecastError(f"The data's times have no unit, unlike {listed(column)}. Give the same kind.")
    if unit and schema.axis.elapsed:
        stamps = np.round(stamps * ELAPSED_UNITS[unit], 6) / ELAPSED_UNITS[schema.axis.elapsed]
    if (stamps.dtype.kind == "M") != schema.axis.dated or not np.isfinite(stamps).all():
        raise NodecastError(
            f"The data's times are {'dates' if schema.axis.dated else 'numbers'}, unlike {listed(column)}. Give the "
            "same kind."
        )
    return schema.local(stamps, zone)


def _given_future(schema: Schema, panel: Panel, future: Panel) -> list[Run]:
    """For each run, positions and the known covariates at them. A table without nodes or runs holds for all."""
    known = schema.roles.known
    future = future.with_levels(schema.roles.categories)
    names = pd.Index(panel.nodes)[schema.node_order(panel)]
    if set(known) <= set(future.variables):
        for_all = future.nodes == (EVERY_NODE,)
        columns = np.zeros(len(names), int) if for_all else _future_nodes(future, names, schema.total_names)
        padded = np.pad(future.values, ((0, 0), (0, 0), (0, 1), (0, 0)), constant_values=np.nan)
        values = padded[:, :, columns][..., [future.variables.index(name) for name in known]]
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


def _future_nodes(future: Panel, names: pd.Index, totals: tuple[str, ...]) -> Int[np.ndarray, " node"]:
    """Where each node stands in the future, or -1. One that is left out stays as it was, unless it may be misspelt."""
    columns = pd.Index(future.nodes).get_indexer(names)
    if columns.min() < 0 and (unknown := [name for name in future.nodes if name not in names and name not in totals]):
        raise NodecastError(
            f"The future lacks the node {listed(names[columns < 0])}, and has the unknown {listed(unknown)}. Match the "
            "data's names."
        )
    return columns


def _held(
    schema: Schema, history: Panel, run: int, past: Run, future: Run, ahead: Float[np.ndarray, " step"]
) -> Float[np.ndarray, "step node known"]:
    """The known covariates at each step ahead. A value holds until it is next recorded."""
    (past_positions, past_values), (future_positions, future_values) = past, future
    positions = np.append(past_positions, future_positions)
    order = np.argsort(positions, kind="stable")
    records = np.concatenate([past_values, future_values])[order]
    held = pd.DataFrame(records.reshape(len(records), -1)).ffill().to_numpy().reshape(records.shape)
    cells = held[np.searchsorted(positions[order], ahead + ON_GRID) - 1]
    # A covariate of which nothing is said from now on was forgotten, rather than meant to stay.
    forgotten = np.isnan(future_values[future_positions > past_positions[-1] - ON_GRID]).all((0, 1))
    if (missing := np.isnan(cells) | forgotten).any():
        step, node, variable = np.argwhere(missing)[0]
        time = schema.axis.text(schema.axis.after(_ends(schema, history)[[run]], np.array([step + 1.0])))
        where = f" in run {history.runs[run]!r}" if len(history.runs) > 1 else ""
        raise NodecastError(
            f"The known covariate {schema.roles.known[variable]!r} is missing for node "
            f"{history.nodes[schema.node_order(history)[node]]!r} at {time}{where}. Give its future, with --future or "
            "in rows after the data."
        )
    return cells
