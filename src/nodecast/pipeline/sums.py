"""From the model's nodes to a forecast's: the data's own totals and the user's groups are sums of the former."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from nodecast.data.roles import Kind, as_names
from nodecast.errors import NodecastError, require_known
from nodecast.files import PathLike
from nodecast.panel import Panel
from nodecast.pipeline.request import Request
from nodecast.pipeline.schema import Total, places_of
from nodecast.readers.lists import read_groups

LATEST_ROWS = 8  # that show how much of a total its parts lack
SLIGHT = 0.1  # of a total's mean step: less than this is not worth forecasts that fail to add up

Groups: TypeAlias = Mapping[Any, Iterable[Any]] | PathLike | pd.DataFrame
Scales = Float[np.ndarray, "row run target"]


@dataclass(frozen=True, eq=False)
class Sums:
    request: Request
    history: Panel  # the request's, and after its nodes the groups
    totals: tuple[Total, ...]  # those that this history holds, and the groups
    scales: tuple[Scales, ...]  # of each, over the sum of its parts, in its latest rows
    bounded: bool  # a difference is not

    @classmethod
    def of(cls, request: Request, bounded: bool) -> Self:
        totals = tuple(total for total in request.schema.totals if total.name in request.history.nodes)
        return cls(request, request.history, totals, tuple(_scales(request, total) for total in totals), bounded)

    @cached_property
    def columns(self) -> Int[np.ndarray, " total"]:
        """Where the totals stand among the history's nodes."""
        return pd.Index(self.history.nodes).get_indexer([total.name for total in self.totals])

    @cached_property
    def counts(self) -> tuple[str, ...]:
        """The targets that hold counts, declared or not."""
        history = self.request.history
        return tuple(name for name in history.roles.targets if self.bounded and holds_counts(history, name))

    def with_groups(self, groups: Groups) -> Self:
        history, places = self.history, places_of(self.history.nodes)
        parts_of = {name: (name,) for name in history.nodes} | {total.name: total.parts for total in self.totals}
        added = []
        for name, members in as_groups(groups, history.nodes).items():
            parts_of[str(name)] = parts = _parts(str(name), as_names(members), parts_of)
            added.append(Total(str(name), parts, np.ones((len(parts), len(history.roles.targets)))))
        pasts = [_past(history.values[:, :, [places[part] for part in group.parts]]) for group in added]
        nodes, values = (*history.nodes, *(group.name for group in added)), np.concatenate([history.values, *pasts], 2)
        history = replace(history, nodes=nodes, values=values, node_ids=None, versions=None, links=())
        scales = [np.ones((1, len(history.runs), len(history.roles.targets)))] * len(added)
        return replace(self, history=history, totals=(*self.totals, *added), scales=(*self.scales, *scales))

    def in_user_order(
        self, cells: Float[np.ndarray, "*draw run time node target"], rng: np.random.Generator | None = None
    ) -> Float[np.ndarray, "*draw run time user_node target"]:
        """With `rng` the cells are paths, each of which lacks as much of a total as one of the latest rows did."""
        request, schema = self.request, self.request.schema
        ordered = schema.in_panel_order(cells, request.history)
        if not self.totals:
            return ordered
        groups = len(self.history.nodes) - len(request.history.nodes)
        ordered = np.pad(ordered, [*[(0, 0)] * (cells.ndim - 2), (0, groups), (0, 0)])
        kinds = [schema.roles.kinds.get(name, Kind()) for name in schema.targets]
        places = places_of(request.node_names)
        for total, scales, column in zip(self.totals, self.scales, self.columns, strict=True):
            scale = np.median(scales, 0) if rng is None else scales[rng.integers(len(scales), size=len(cells))]
            summed = total.add_up(cells, places) * scale[..., None, :]
            if self.bounded and total in schema.totals:
                summed = summed.clip([kind.low for kind in kinds], [kind.high for kind in kinds])
                summed = np.where([kind.whole for kind in kinds], summed.round(), summed)
            ordered[..., column, :] = summed[..., schema.target_order]
        return ordered


def as_groups(groups: Groups, nodes: Sequence[str]) -> Mapping[Any, Any]:
    if isinstance(groups, str | os.PathLike | pd.DataFrame):
        groups = read_groups(groups, nodes)
    if not isinstance(groups, Mapping) or not groups:
        raise NodecastError('There are no groups. Give them as in {"North": ["Vas", "Zala"]}, or as a table.')
    return groups


def holds_counts(panel: Panel, variable: str) -> bool:
    seen = panel.values[..., panel.variables.index(variable)]
    return not np.any(seen % 1 > 0) and not np.any(seen < 0)


def _parts(name: str, members: tuple[str, ...], parts_of: Mapping[str, tuple[str, ...]]) -> tuple[str, ...]:
    """A member that is itself a total stands for its parts, so that none is counted twice."""
    if name in parts_of:
        raise NodecastError(f"The group {name!r} has the name of a node. Give it another.")
    if not members:
        raise NodecastError(f"The group {name!r} has no nodes. Give it some, or leave it out.")
    for member in members:
        require_known("node", member, parts_of)
    return tuple(dict.fromkeys(part for member in members for part in parts_of[member]))


def _past(parts: Float[np.ndarray, "run time part variable"]) -> Float[np.ndarray, "run time 1 variable"]:
    """Their sum. It is blank where a part is that has values at other times."""
    never = np.isnan(parts).all(1, keepdims=True)
    return np.where(never.all(2, keepdims=True), np.nan, np.where(never, 0, parts).sum(2, keepdims=True))


def _scales(request: Request, total: Total) -> Scales:
    """A running total carries its shortfall with it, so only its last row counts."""
    schema, history = request.schema, request.history
    parts = request.origins.series
    given = schema.series(schema.runs(history, np.array([history.nodes.index(total.name)])))
    scales = np.ones((LATEST_ROWS, len(history.runs), parts.targets))
    for run, target in np.ndindex(scales.shape[1:]):
        rows = np.flatnonzero(~np.isnan(given.values[run, :, 0, target]))[-LATEST_ROWS:]
        if not len(rows):
            continue
        origin, seen = request.origins[run : run + 1], given.values[run, rows, 0, target]
        lags = np.round(parts.times[run, origin.rows[0]] - parts.times[run, rows]).astype(int)
        cells = parts.values[run, rows][..., : parts.targets]
        cells = np.where(np.isnan(cells), origin.past(lags)[0, ..., : parts.targets], cells)
        summed = total.add_up(cells, places_of(request.node_names))[:, target]
        step = np.abs(np.diff(seen)).sum() / max(len(seen) - 1, 1)
        usable = summed * seen > 0
        if usable.any() and np.median(np.abs(seen - summed)) > SLIGHT * step:
            ratios = seen[usable] / summed[usable]
            cumulative = schema.roles.kinds.get(schema.targets[target], Kind()).cumulative
            scales[:, run, target] = ratios[-1] if cumulative else _without_slips(ratios)
    return scales


def _without_slips(ratios: Float[np.ndarray, " seen"]) -> Float[np.ndarray, " row"]:
    """As many as there are latest rows, from the middle half: the others may stem from a late or mistyped part."""
    return np.quantile(ratios, np.linspace(0.25, 0.75, LATEST_ROWS))
