"""A panel as the smoother reads it, on a model's clock and by its names, and the way back."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int, Shaped

from nodecast.data.outliers import wild_cells
from nodecast.data.roles import Kind
from nodecast.data.season import SAME_SEASON, find_seasons
from nodecast.data.series import Series
from nodecast.panel import Panel
from nodecast.pipeline.schema import Schema
from nodecast.resources import require_memory
from nodecast.smoothing.clock import Cells, Clock, Mask, PerSeries, Variables
from nodecast.uncertainty.limits import Limits

BYTES_PER_CELL = 500.0
FEWEST_CYCLES = 1.5  # of a season, in the longest run
SHORTEST_SEASONAL = 8  # rows


@dataclass(frozen=True, eq=False)
class Sheet:
    """Runs of the same nodes, end to end."""

    values: Cells
    wild: Mask
    clock: Clock
    names: tuple[str, ...]  # of the variables, with the model's targets first
    kinds: tuple[Kind, ...]  # of the targets
    fitted: tuple[PerSeries, PerSeries]  # the range that the model saw, or NaN
    given: Bool[np.ndarray, " row"]  # the other rows bridge gaps in time
    places: tuple[Int[np.ndarray, "..."], ...]  # of the given cells in the panel

    @property
    def variables(self) -> Variables:
        return np.arange(len(self.values)) % len(self.names)

    @property
    def targets(self) -> Bool[np.ndarray, "series 1"]:
        return self.variables[:, None] < len(self.kinds)

    @property
    def totals(self) -> Bool[np.ndarray, "series 1"]:
        return np.isin(self.variables[:, None], [place for place, kind in enumerate(self.kinds) if kind.cumulative])

    def put(self, cells: Shaped[np.ndarray, "series row"], into: Shaped[np.ndarray, "run time node variable"]) -> None:
        into[self.places] = cells[:, self.given].T.reshape(self.given.sum(), -1, len(self.names))

    def bounded(self, cells: Cells) -> Cells:
        """Within each variable's kind, and not negative in a series that never was."""
        kinds = [*self.kinds, *(len(self.names) - len(self.kinds)) * [Kind()]]
        low, high, whole = np.array([(kind.low, kind.high, kind.whole) for kind in kinds])[self.variables].T[..., None]
        lowest = np.fmin(np.fmin.reduce(self.values, 1, keepdims=True), self.fitted[0])
        cells = cells.clip(np.where(lowest >= 0, np.maximum(low, 0), low), high)
        return np.where(whole, cells.round(), cells) + 0.0  # which turns -0 into 0


def sheets_of(panel: Panel, schema: Schema, limits: Limits) -> list[Sheet]:
    """Runs that are different networks stand apart. So do totals, which would echo the faults and blanks of a part."""
    nodes, known = schema.node_order(panel), schema.variable_order(panel)
    unknown = sorted(name for place, name in enumerate(panel.variables) if place not in known)
    schema = replace(schema, roles=replace(schema.roles, past=(*schema.roles.past, *unknown)))
    ranges = np.full((2, len(panel.nodes), len(panel.variables)), np.nan)
    ranges[:, nodes, : len(schema.targets)] = np.where(
        limits.scanty & ~limits.steady, np.nan, [limits.lowest, limits.highest]
    )
    totals = np.array([panel.nodes.index(name) for name in schema.total_names if name in panel.nodes], int)
    every_run = np.arange(len(panel.runs))
    return [
        _sheet(panel, schema, limits.kinds, ranges, runs, columns)
        for runs in (every_run[:, None] if schema.nodes is None else [every_run])
        for columns in (nodes, totals)
        if len(columns)
    ]


def _sheet(
    panel: Panel,
    schema: Schema,
    kinds: tuple[Kind, ...],
    ranges: Float[np.ndarray, "2 node variable"],
    runs: Int[np.ndarray, " run"],
    nodes: Int[np.ndarray, " chosen"],
) -> Sheet:
    part = panel.select(runs)
    rows = schema.runs(part, nodes)
    marks = Series.from_runs([(times, np.zeros((len(times), 1, 1))) for times, _ in rows], 1, 0)
    cells = int(marks.lengths.sum()) * len(nodes) * len(panel.variables)
    require_memory(BYTES_PER_CELL * cells, f"Estimating {cells:,} cells")
    # No covariate is held from row to row here, as its blanks must stay in sight.
    series = Series.from_runs(rows, len(kinds), 0, schema.axis.periods)
    within = np.arange(series.times.shape[1]) < series.lengths[:, None]
    values, wild = (
        np.ascontiguousarray(whole[within].reshape(within.sum(), -1).T)
        for whole in (series.values, wild_cells(series, per_node=True))
    )
    run, row = np.nonzero(pd.notna(part.times))
    places = runs[run, None, None], row[:, None, None], nodes[:, None], np.array(schema.variable_order(panel))
    clock = Clock(series.times[within], series.lengths, _seasons(series))
    lowest, highest = ranges[:, nodes].reshape(2, -1, 1)
    given = ~np.isnan(marks.values[within][:, 0, 0])
    return Sheet(values, wild, clock, schema.roles.order, kinds, (lowest, highest), given, places)


def cell_table(
    panel: Panel,
    chosen: Bool[np.ndarray, "run time node variable"],
    columns: dict[str, Shaped[np.ndarray, "run time node variable"]],
) -> pd.DataFrame:
    """The chosen cells as rows of `run, variable, node, time` and the given columns."""
    run, variable, node, row = np.nonzero(chosen.transpose(0, 3, 2, 1))
    timed = pd.notna(panel.times)
    keys = {
        "run": pd.Index(panel.runs)[run],
        "variable": pd.Index(panel.variables)[variable],
        "node": pd.Index(panel.nodes)[node],
        "time": panel.axis.labels(panel.times[timed])[np.cumsum(timed).reshape(timed.shape)[run, row] - 1],
    }
    table = pd.DataFrame(keys | {name: cells[run, row, node, variable] for name, cells in columns.items()})
    return table if len(panel.runs) > 1 else table.drop(columns="run")


def _seasons(series: Series) -> tuple[float, ...]:
    """The calendar's, and any others that the data shows."""
    longest = series.times[np.arange(len(series.lengths)), series.lengths - 1].max()
    seasons = [period for period in series.periods if FEWEST_CYCLES * period <= longest]
    found = find_seasons(series) if longest >= SHORTEST_SEASONAL else []
    return (*seasons, *(float(lag) for lag in found if all(abs(lag - s) > SAME_SEASON * s for s in seasons)))
