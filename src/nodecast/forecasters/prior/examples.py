"""Examples to learn from, packed into groups of one size, from simulated worlds or from real histories."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from nodecast.data.series import Series
from nodecast.data.windows import Origins
from nodecast.forecasters.prior.features import Features
from nodecast.forecasters.prior.history import History, Seasons, future
from nodecast.forecasters.prior.ruler import TINY
from nodecast.nn.prior import KNOTS, knot_shares
from nodecast.simulation.worlds.catalogue import KINDS, Kind, simulate
from nodecast.simulation.worlds.observing import as_first_reported

GROUP, LEADS = 32, 6  # nodes in a group, which may hold several small worlds; leads in an example
WORLD_SIZES = {1: 0.04, 2: 0.03, 4: 0.11, 8: 0.35, 16: 0.3, 32: 0.17}  # and their shares of all nodes
NODES_AT_ONCE, ORIGINS = 192, 14  # simulated together; drawn from each world
LEAD_RANGES = ((1, 2), (2, 4), (3, 7), (5, 12), (8, 28))  # one lead from each, and one from anywhere


class Examples(NamedTuple):
    inputs: Float[np.ndarray, "group node input"]
    lead_inputs: Float[np.ndarray, "group node lead lead_input"]
    shares: Float[np.ndarray, "group 1 lead knot"]
    company: Int[np.ndarray, "group node"]  # which world of its group a node is in
    truth: Float[np.ndarray, "group node lead"]
    importance: Float[np.ndarray, "group node lead"]

    def take(self, groups: Int[np.ndarray, " kept"]) -> Examples:
        return Examples(*(part[groups] for part in self))


def joined(parts: Sequence[Examples]) -> Examples:
    return Examples(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def simulated(sets: int, rng: np.random.Generator) -> Examples:
    """From so many sets of worlds, with each kind as near to its share as can be."""
    kinds = list(KINDS.values())
    edges = np.cumsum([kind.weight for kind in kinds])
    chosen = np.searchsorted(edges, (np.arange(sets) + rng.random()) / sets * edges[-1])
    return joined([of_kind(kinds[number], rng) for number in chosen])


def of_kind(kind: Kind, rng: np.random.Generator) -> Examples:
    nodes = int(rng.choice(list(WORLD_SIZES), p=list(WORLD_SIZES.values())))
    worlds = simulate(kind, NODES_AT_ONCE // nodes, nodes, rng)
    count, steps = worlds.values.shape[:2]
    times = np.tile(np.arange(steps, dtype=float), (count, 1))
    series = Series(worlds.values[..., None], times, np.full(count, steps), targets=1, known=0)
    runs = np.repeat(np.arange(count), ORIGINS)
    # Short histories are few among a world's rows, but common among users.
    early = np.where(rng.random(len(runs)) < 0.15, 3, 1)
    rows = (rng.random(len(runs)) ** early * (steps - 12)).astype(int)
    leads = [rng.integers(low, high + 1) for low, high in LEAD_RANGES]
    leads.append(round(KNOTS[-1] ** rng.random() ** 0.7))
    origins = Origins(series, runs, rows)
    history = History.read(origins, 0, np.array(leads), Seasons(worlds.short, worlds.long))
    history = replace(history, recent=as_first_reported(history.recent, worlds.counted, rng))
    return packed(history, origins, 0, by_size=worlds.counted)


def packed(history: History, origins: Origins, target: int, by_size: bool = False) -> Examples:
    """The nodes must divide GROUP, and the origins fill whole groups. `by_size` lets larger nodes count for more."""
    nodes = origins.series.nodes
    features = Features.of(history, nodes)
    truth = features.ruler.read(future(origins, target, history.leads)).transpose(1, 2, 0)
    importance = np.where(np.isnan(truth), 0, features.ruler.importance(history.recent)[..., None])
    if by_size:
        roots = np.sqrt(features.ruler.size)
        importance *= (roots / np.maximum(roots.mean(1, keepdims=True), TINY))[..., None]

    def grouped(cells: np.ndarray) -> np.ndarray:
        return cells.reshape(-1, GROUP, *cells.shape[2:]).astype(np.float32, copy=False)

    groups = len(origins) * nodes // GROUP
    return Examples(
        grouped(features.inputs),
        grouped(features.lead_inputs),
        np.tile(knot_shares(history.leads.astype(float)), (groups, 1, 1, 1)),
        np.tile(np.arange(GROUP, dtype=np.int32) // nodes, (groups, 1)),
        grouped(np.nan_to_num(truth)),
        grouped(importance),
    )
