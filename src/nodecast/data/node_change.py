"""Nodes that were added, dropped or have changed beyond recognition, and how a fitted array follows them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import scipy
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike

from nodecast.data.scaling import Scaling

NEW = -1


class NeedsNewFit(Exception):
    """A model cannot follow a change of nodes."""


@dataclass(frozen=True, eq=False)
class NodeChange:
    before: Int[np.ndarray, " node"]  # where each node stood among the old ones, or NEW
    old_count: int

    @property
    def new(self) -> Bool[np.ndarray, " node"]:
        return self.before == NEW

    @property
    def changes(self) -> bool:
        return not np.array_equal(self.before, np.arange(self.old_count))

    @property
    def after(self) -> Int[np.ndarray, " old_node"]:
        """Where each old node stands now, or NEW if it is gone."""
        places = np.full(self.old_count, NEW)
        places[self.before[~self.new]] = np.flatnonzero(~self.new)
        return places

    def renewing(self, nodes: Bool[np.ndarray, " node"]) -> NodeChange:
        """With these nodes taken as new too."""
        return replace(self, before=np.where(nodes, NEW, self.before))

    def carried(self, old: ArrayLike, fresh: ArrayLike | None = None, axis: int = 0) -> np.ndarray:
        """An array over the old nodes, for those of now. A new one gets its `fresh` value, or the others' mean."""
        array = np.asarray(old)
        if array.ndim == 0 or array.shape[axis] != self.old_count:  # it holds for all nodes
            return array
        fresh = array.mean(axis, keepdims=True) if fresh is None else fresh
        new = np.expand_dims(self.new, [other for other in range(array.ndim) if other != axis % array.ndim])
        return np.where(new, fresh, array.take(self.before, axis)).astype(array.dtype)

    def carried_links(
        self,
        old_sources: Int[np.ndarray, "old_node old_slot"],
        weights: Float[np.ndarray, "old_node old_slot"],
        sources: Int[np.ndarray, "node slot"],
    ) -> Float[np.ndarray, "node slot"]:
        """The old weights of each node's links from its `sources`, and 0 where there was none."""
        if not (weights.size and sources.size):
            return np.zeros(sources.shape, weights.dtype)
        targets = np.indices(old_sources.shape)[0]
        size = self.old_count + 1  # so that NEW finds an empty row and column
        table = scipy.sparse.csr_array((weights.ravel(), (targets.ravel(), old_sources.ravel())), (size, size))
        places = self.before % size
        return table[places.repeat(sources.shape[1]), places[sources].ravel()].reshape(sources.shape)

    def scaling(self, old: Scaling, fresh: Scaling | None = None) -> Scaling:
        parts = ("zero", "knee", "centre", "spread")
        return Scaling(old.power, *(self.carried(getattr(old, part), getattr(fresh, part, None)) for part in parts))
