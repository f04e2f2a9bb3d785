"""Networks as sparse matrices. Entry [i, j] is the effect of node j on node i, as in the paper."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse

from nodecast.errors import NodecastError, require_known
from nodecast.files import PathLike
from nodecast.readers.frames import natural_order
from nodecast.readers.numbers import looks_numeric, to_numbers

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


def read_edges(path: PathLike, directed: bool = False) -> nx.Graph:
    """Rows of `source, target`, with or without a header. A third column counts if it is unnamed or `weight`."""
    if not Path(path).is_file():
        raise NodecastError(f"There is no file {path}. Check the path of the edge list.")
    try:
        table = pd.read_csv(path, sep=None, engine="python", header=None, dtype=str, keep_default_na=False)
        first, others = table.iloc[0].str.strip().str.lower(), table.iloc[1:, [0, 1]].to_numpy()
    except (ValueError, IndexError, OSError) as error:
        raise NodecastError(f"{path} is not an edge list ({error}). Give a source and a target on each row.") from None
    table.index += 1
    new_words = not any(looks_numeric(cell) or cell in others for cell in table.iloc[0, :2])
    named = first[0] in ("source", "from") or (len(first) > 2 and not looks_numeric(first[2]))
    if new_words and not named and len(others) and not looks_numeric(others[0, 0]):
        raise NodecastError(f"{path}: line 1 may be a header or a link. Start the file with the line source,target.")
    header = named or (new_words and len(others) > 0)
    table = table.iloc[int(header) :]
    graph = nx.DiGraph() if directed else nx.Graph()
    ends = table[0].str.strip(), table[1].str.strip()
    if len(first) > 2 and (first[2] == "weight" or not header):
        graph.add_weighted_edges_from(zip(*ends, to_numbers(table[2], ".", f"{path}: line"), strict=True))
    else:
        graph.add_edges_from(zip(*ends, strict=True))
    return graph


def _draw(topology: str, nodes: int, wiring: Wiring, seed: int) -> nx.Graph:
    if topology == "er":
        return nx.fast_gnp_random_graph(nodes, wiring.p, seed, directed=True)
    if topology == "sf":
        return nx.barabasi_albert_graph(nodes, min(wiring.m, nodes - 1), seed)
    sizes = [nodes // 3, nodes // 3, nodes // 4]
    return nx.random_partition_graph([*sizes, nodes - sum(sizes)], wiring.p_in, wiring.p_out, seed)
