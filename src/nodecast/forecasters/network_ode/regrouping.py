"""A trained Observer for other nodes."""

from __future__ import annotations

import equinox as eqx
import numpy as np

from nodecast.data.node_change import NodeChange
from nodecast.nn.network.observer import Observer


def with_nodes(trained: Observer, fresh: Observer, change: NodeChange) -> Observer:
    """The `fresh` one says which links there may be. Those of a new node start from nothing."""
    old = trained.coupling
    links = change.carried_links(old.sources(), np.asarray(old.links), fresh.coupling.sources())
    coupling = eqx.tree_at(lambda coupling: coupling.links, fresh.coupling, links)
    embedding = change.carried(trained.embedding, axis=1)
    return eqx.tree_at(lambda net: (net.coupling, net.embedding), trained, (coupling, embedding))
