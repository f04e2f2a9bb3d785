"""Which links of a network to show, and where to put its nodes."""

from __future__ import annotations

import networkx as nx
import numpy as np
import pandas as pd

from nodecast.mechanism.links import FOUND
from nodecast.report.tables import links_table

MOST_NODES = 500  # for the slower and clearer layout


def telling_links(graph: nx.DiGraph) -> tuple[pd.DataFrame, bool]:
    """The links that were found, or else the likeliest, as many as there are nodes; and whether they were found."""
    table = links_table(graph).query("source != target")
    found = table[table["stability"] >= FOUND]
    return (found, True) if len(found) else (table.head(len(graph)), False)


def layout(graph: nx.DiGraph) -> dict[str, np.ndarray]:
    """Places from -1 to 1. Distances are capped, so that unlinked parts stay near, and not at the far corners."""
    if not 2 < len(graph) <= MOST_NODES:
        return nx.spring_layout(graph, weight=None, seed=0)
    cap = max(4, round(0.8 * np.sqrt(len(graph))))
    steps = dict(nx.all_pairs_shortest_path_length(graph.to_undirected(), cutoff=cap))
    distances = {node: {other: steps[node].get(other, cap) for other in graph} for node in graph}
    return nx.kamada_kawai_layout(graph, distances)
