"""A user's graph, in any of its forms, as a prior on the links between the data's nodes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy
from jaxtyping import Int

from nodecast.data.graph import FOUND, GraphPrior
from nodecast.errors import NodecastError, listed, warn
from nodecast.readers.files import naming
from nodecast.readers.graph_files import grid_of_frame, grid_of_rows, open_graph
from nodecast.readers.graph_tables import as_links, grid_links, matrix_links, positions, require_size

FORMS = "Give a NetworkX graph, a list of (source, target), a table of them, a matrix, or a file with one of those."


def read_graph(graph: Any, nodes: Sequence[str], model_nodes: Sequence[str]) -> GraphPrior:
    """A matrix without names follows the order of `nodes`, and has a row for each source. A weight of 0 rules out."""
    if isinstance(graph, str | PathLike):
        with naming(Path(graph)):
            opened = open_graph(Path(graph))
            links = grid_links(opened, nodes) if isinstance(opened, pd.DataFrame) else _links_of(opened, nodes)
    else:
        links = _links_of(graph, nodes)
    ends = np.append(pd.Index(model_nodes).get_indexer(nodes), -1)[_ends(links, nodes)]
    kept = (ends >= 0).all(1) & (ends[:, 0] != ends[:, 1])
    if not kept.any():
        raise NodecastError("The graph has no link between two of the data's nodes. Add some, or leave the graph out.")
    weights = np.nan_to_num(links["weight"].to_numpy()[kept], nan=1, posinf=1, neginf=-1)
    order = np.argsort(-np.abs(weights), kind="stable")  # of a link that is listed twice, the stronger counts
    pairs, first = np.unique(ends[kept][order], axis=0, return_index=True)
    strengths = weights[order][first]
    believed = strengths != 0
    return GraphPrior(len(model_nodes), pairs[believed], strengths[believed], pairs[~believed])


def _links_of(graph: Any, nodes: Sequence[str]) -> pd.DataFrame:
    if isinstance(graph, pd.DataFrame):
        return grid_links(grid_of_frame(graph), nodes)
    if hasattr(graph, "is_directed") and hasattr(graph, "to_directed"):
        return _networkx_links(graph)
    if scipy.sparse.issparse(graph):
        require_size(graph.shape, nodes)
        source, target, weights = scipy.sparse.find(graph)
        return as_links([nodes[node] for node in source], [nodes[node] for node in target], weights.tolist())
    if isinstance(graph, np.ndarray) and graph.dtype.kind in "biuf":
        if graph.ndim != 2 or graph.shape[0] == graph.shape[1] > 3 or min(graph.shape) > 3:
            require_size(graph.shape, nodes)
        if graph.shape == (len(nodes),) * 2:
            return matrix_links(np.asarray(graph, float), nodes, nodes)
        graph = graph.T if len(graph) == 2 and graph.shape[1] > 3 else graph  # as PyTorch Geometric's edge_index
    if isinstance(graph, Mapping) and all(map(_is_collection, graph.values())):
        graph = [(source, target) for source, targets in graph.items() for target in targets]
    rows: list[Any] = list(graph) if _is_collection(graph) else [None]
    if not all(map(_is_collection, rows)):
        raise NodecastError(f"A {type(graph).__name__} like this is not a graph. {FORMS}")
    # Tuples are links, even if they happen to make a square.
    header = [["source", "target", "weight"]] if all(isinstance(row, tuple) for row in rows) else []
    grid = grid_of_rows([*header, *map(list, rows)], range(1 - len(header), len(rows) + 1))
    return grid_links(grid, nodes)


def _is_collection(item: object) -> bool:
    return isinstance(item, Iterable) and not isinstance(item, str | bytes)


def _networkx_links(graph: Any) -> pd.DataFrame:
    """Of a model's own network, only the found links are believed."""
    edges = [edge for edge in graph.to_directed(as_view=True).edges(data=True) if edge[2].get("stability", 1) >= FOUND]
    weights = [link["weight"] if isinstance(link.get("weight"), Real) else 1 for *_, link in edges]
    return as_links([edge[0] for edge in edges], [edge[1] for edge in edges], weights)


def _ends(links: pd.DataFrame, nodes: Sequence[str]) -> Int[np.ndarray, "link 2"]:
    """Each link's source and target among the nodes, or -1."""
    names = links[["source", "target"]].to_numpy().ravel()
    ends = positions(list(names), nodes)
    if np.all(ends >= 0):
        return ends.reshape(-1, 2)
    numbers = pd.to_numeric(names, errors="coerce")
    for first, telling in ((0, 0), (1, len(nodes))):  # numbers that count the nodes, where it is plain from which one
        if np.isin(numbers, np.arange(len(nodes)) + first).all() and telling in numbers:
            return numbers.astype(int).reshape(-1, 2) - first
    unknown, ends = pd.unique(names[ends < 0]), ends.reshape(-1, 2)
    if (lost := (ends < 0).any(1)).all():
        raise NodecastError(
            f"The graph names {listed(unknown, 3)}, and the data's nodes are {listed(nodes, 3)}. Use the same names."
        )
    warn(f"The graph names {listed(unknown)}, which the data lacks, so {lost.sum():,} of its links are left out.")
    return ends
