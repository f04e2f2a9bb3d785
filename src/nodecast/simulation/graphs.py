"""Networks as sparse matrices. Entry [i, j] is the effect of node j on node i, as in the paper."""

from __future__ import annotations

from dataclasses import dataclass

import networkx as nx
import numpy as np
from scipy import sparse

from nodecast.data.names import natural_order
from nodecast.errors import NodecastError, require_known
from nodecast.files import PathLike
from nodecast.readers.edges import read_edges

TOPOLOGIES = ("er", "sf", "community")
REDRAWS = 20


@dataclass(frozen=True)
class Wiring:
    """Table IV's in-distribution settings."""

    p: float = 0.1
    m: int = 4
    p_in: float = 0.25
    p_out: float = 0.1
    weights: tuple[float, float] = (0.5, 1.5)


def random_links(topology: str, nodes: int, wiring: Wiring, rng: np.random.Generator) -> sparse.csr_array:
    """Every node hears from another: one that does not decays to zero, where percentage errors mean nothing."""
    require_known("topology", topology, [*TOPOLOGIES, "mixed"])
    for _ in range(REDRAWS):
        graph = _draw(topology, nodes, wiring, int(rng.integers(2**31)))
        links = nx.to_scipy_sparse_array(graph, nodelist=range(nodes), dtype=float)
        deaf = np.flatnonzero(np.diff(links.indptr) == 0)
        if not len(deaf):
            break
    senders = (deaf + rng.integers(1, nodes, len(deaf))) % nodes
    links = sparse.csr_array(links + sparse.csr_array((np.ones(len(deaf)), (deaf, senders)), links.shape))
    links.data = rng.uniform(*wiring.weights, links.nnz)
    return links


def given_links(
    graph: nx.Graph | PathLike, directed: bool, wiring: Wiring, rng: np.random.Generator
) -> tuple[sparse.csr_array, list[str]]:
    """A user's network and its node names. Links without a `weight` draw one."""
    graph = graph if isinstance(graph, nx.Graph) else read_edges(graph, directed)
    index = {node: number for number, node in enumerate(sorted(graph, key=lambda node: natural_order(str(node))))}
    edges = [(index[i], index[j], weight) for j, i, weight in graph.edges(data="weight", default=np.nan)]
    if not edges:
        raise NodecastError("The graph has no links. Add at least one.")
    if not graph.is_directed():
        edges += [(j, i, weight) for i, j, weight in edges if i != j]
    targets, sources, weights = map(np.array, zip(*edges, strict=True))
    weights = np.where(np.isnan(weights), rng.uniform(*wiring.weights, len(weights)), weights)
    return sparse.csr_array((weights, (targets, sources)), (len(index),) * 2), list(map(str, index))


def _draw(topology: str, nodes: int, wiring: Wiring, seed: int) -> nx.Graph:
    if topology == "er":
        return nx.fast_gnp_random_graph(nodes, wiring.p, seed, directed=True)
    if topology == "sf":
        return nx.barabasi_albert_graph(nodes, min(wiring.m, nodes - 1), seed)
    sizes = [nodes // 3, nodes // 3, nodes // 4]
    return nx.random_partition_graph([*sizes, nodes - sum(sizes)], wiring.p_in, wiring.p_out, seed)
