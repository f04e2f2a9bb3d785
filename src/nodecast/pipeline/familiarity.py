"""Whether a history is of the kind that a model learnt from, node by node."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Bool, Float

from nodecast.data.outliers import hidden, wild_cells
from nodecast.data.series import Series
from nodecast.data.windows import Origins
from nodecast.errors import NodecastError, listed
from nodecast.pipeline.request import Request
from nodecast.uncertainty.limits import Limits

FAR = 10.0  # widths of the fitted range beyond it
OTHER_SIZE = 2.0  # a history wholly outside the fitted range, and this many times larger or smaller, is in other units
SHRUNK = 0.1  # as is one that is about as long as the fitted one, and stays within this share of its range from zero
MOST_NODES = 0.5

Nodes = Bool[np.ndarray, "run 1 node target"]


@dataclass(frozen=True, eq=False)
class Familiarity:
    origins: Origins  # what the forecaster may read: no wild value, and no carried node outside its fitted range
    observed: Origins  # the same with the unfamiliar nodes as they were given
    unfamiliar: Nodes  # the fit has seen nothing like them, so their intervals come from their own changes
    carried: Nodes  # those of them that the forecaster cannot speak for, and whose last value stands
    jumps: Float[np.ndarray, "run 1 node target"]  # to a latest value that is wild, and so may yet prove real
    notes: tuple[str, ...]

    @classmethod
    def of(cls, request: Request, limits: Limits, knows_empty_nodes: bool = False) -> Self:
        given, per_node = request.origins, request.schema.nodes is not None
        wild = wild_cells(given.series, per_node, (limits.lowest, limits.highest))
        observed = readable = given.on(hidden(given.series, wild))
        foreign = _in_other_units(observed, limits)
        _refuse_other_units(observed, request.node_names, limits, foreign, per_node)
        unfamiliar = carried = np.zeros_like(foreign)
        if per_node:
            low, high = observed.extremes()
            changed = limits.steady & ((low < limits.lowest) | (high > limits.highest))
            far = limits.beyond(observed.last()) > FAR
            unfamiliar = foreign | far | changed | (limits.scanty & ~np.isnan(low))
            empty = (limits.lowest == 0) & (limits.highest == 0)
            like_others = high <= OTHER_SIZE * np.fmax.reduce(limits.highest)
            carried = unfamiliar & ~(empty & like_others & knows_empty_nodes)
        if carried.any():
            values = observed.series.values.copy()
            targets = values[..., : given.series.targets]
            np.copyto(targets, targets.clip(limits.lowest, limits.highest), where=carried)
            readable = given.on(given.series.with_values(values))
        jumps = np.nan_to_num(given.last() - observed.last())
        notes = _notes(request, wild[..., : given.series.targets], unfamiliar, carried)
        return cls(readable, observed, unfamiliar, carried, jumps, notes)


def require_same_units(series: Series, nodes: Sequence[str], limits: Limits, fitted: Sequence[str] | None) -> None:
    """Of the `nodes` of a whole history, those that are among the `fitted` ones, which the limits are for."""
    if fitted is not None:
        nodes, now, before = (part.tolist() for part in np.intersect1d(nodes, fitted, return_indices=True))
        series = series.with_values(series.values[:, :, now])
        counts = limits.counts[before] if isinstance(limits.counts, np.ndarray) else limits.counts
        limits = replace(limits, lowest=limits.lowest[before], highest=limits.highest[before], counts=counts)
    ends = Origins(series, np.arange(len(series.lengths)), series.lengths - 1)
    _refuse_other_units(ends, nodes, limits, _in_other_units(ends, limits), fitted is not None)


def _in_other_units(origins: Origins, limits: Limits) -> Nodes:
    low, high = origins.extremes()
    width = np.where(limits.highest > limits.lowest, limits.highest - limits.lowest, np.nan)
    size, fitted_size = np.abs(low + high), np.abs(limits.lowest + limits.highest)
    apart = np.maximum(low - limits.highest, limits.lowest - high) / width
    other_size = (size > OTHER_SIZE * fitted_size) | (OTHER_SIZE * size < fitted_size)
    values = origins.series.values[..., : origins.series.targets]
    counts = np.sum(~np.isnan(values), 1, keepdims=True)
    shrunk = (2 * counts >= limits.counts) & (high > low) & (np.maximum(high, -low) < SHRUNK * width)
    mostly_far = 2 * np.sum(limits.beyond(values) > FAR, 1, keepdims=True) > counts
    return mostly_far | ((apart > 0) & other_size & ~np.isnan(width)) | shrunk


def _refuse_other_units(origins: Origins, nodes: Sequence[str], limits: Limits, foreign: Nodes, per_node: bool) -> None:
    """A few such nodes are only unfamiliar. Without identities, no node has a range of its own to leave."""
    share = foreign.mean((0, 1, 2))
    if not np.any(share > MOST_NODES if per_node else share == 1):
        return
    target = int(share.argmax())
    run, _, node = np.argwhere(foreign[..., target])[0]
    low, high = (end[run, 0, node, target] for end in origins.extremes())
    fitted_low, fitted_high = (end[node if per_node else 0, target] for end in (limits.lowest, limits.highest))
    raise NodecastError(
        f"This data is not like the model's: {nodes[node]!r} runs from {low:.4g} to {high:.4g}, and was "
        f"fitted from {fitted_low:.4g} to {fitted_high:.4g}. Give it in the same units, or fit again."
    )


def _notes(
    request: Request, wild: Bool[np.ndarray, "run time node target"], unfamiliar: Nodes, carried: Nodes
) -> tuple[str, ...]:
    notes = []
    if wild.any():
        run, row, node, target = np.argwhere(wild)[0]
        series = request.origins.series
        lead = series.times[run, row] - series.times[run, request.origins.rows[run]]
        notes.append(
            f"{wild.sum()} isolated value{'s' if wild.sum() > 1 else ''} far from all the others counted as blank, "
            f"first {series.values[run, row, node, target]:.6g} for {request.place(run, lead, node)}."
        )

    def named(nodes: Nodes) -> list[str]:
        return [request.node_name(node) for node in np.flatnonzero(nodes.any((0, 1, 3))).tolist()]

    if names := named(unfamiliar & ~carried):
        notes.append(
            f"Node {listed(names)} was zero throughout the fit, so it is taken to follow the same law as the others. "
            "Update the model to learn its own rates and links."
        )
    if names := named(carried):
        notes.append(
            f"Node {listed(names)} had too little past at the fit, or now lies far outside it, so its last value is "
            "carried on, with an interval from its own changes. Check its units, or update the model."
        )
    return tuple(notes)
