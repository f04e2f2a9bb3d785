"""Pictures of a network: as a graph, and as a matrix."""

from __future__ import annotations

from typing import Any

import networkx as nx
import numpy as np
from matplotlib.lines import Line2D

from nodecast.errors import require_known
from nodecast.mechanism.links import FOUND
from nodecast.report.network_layout import MOST_NODES, layout, telling_links
from nodecast.report.style import BLUE, INK, MUTED, RED, Picture, grid, plain

MOST_LINKS, MOST_LABELS = 400, 40
LABEL_SIZE = (0.3, 0.08)  # in a layout that spans -1 to 1


def plot_network(graph: nx.DiGraph, kind: str = "graph") -> Picture:
    """`graph` draws the links that were found; `matrix` shows every weight, with a dot on those found."""
    require_known("kind of plot", kind, ("graph", "matrix"))
    figure, (axis,) = grid(1, 1, (6.4, 5.8))
    (_draw_graph if kind == "graph" else _draw_matrix)(graph, axis)
    return figure


def _draw_graph(graph: nx.DiGraph, axis: Any) -> None:
    links, found = telling_links(graph)
    title = f"{len(links)} links found" + (f", the {MOST_LINKS} surest drawn" if len(links) > MOST_LINKS else "")
    if not found:
        title = (
            "The strongest latent edges"
            if graph.graph.get("kind") == "latent"
            else "No link found: the dashed ones are guesses"
        )
    drawn = nx.from_pandas_edgelist(links.head(MOST_LINKS), edge_attr="weight", create_using=nx.DiGraph)
    small = len(graph) <= MOST_LABELS
    if small:
        drawn.add_nodes_from(graph)
    places = layout(drawn)
    size, weights = (330 if small else 18), np.array([weight for *_, weight in drawn.edges(data="weight")])
    nx.draw_networkx_nodes(drawn, places, ax=axis, node_size=size, node_color="#e7ecf2" if small else MUTED)
    nx.draw_networkx_edges(
        drawn,
        places,
        ax=axis,
        edge_color=[RED if weight > 0 else BLUE for weight in weights],
        width=((2.2 if small else 1.0) * np.abs(weights) / np.abs(weights).max(initial=1e-30) + 0.4).tolist(),
        style="solid" if found else "dashed",
        alpha=0.75,
        node_size=size,
        arrowsize=11 if small else 5,
        connectionstyle="arc3,rad=0.1",
    )
    named = list(drawn) if small else _spaced_hubs(drawn, places)
    nx.draw_networkx_labels(
        drawn, places, {node: plain(node, 14) for node in named}, font_size=8, font_color=INK, ax=axis
    )
    keys = [Line2D([], [], color=RED, label="raises its target"), Line2D([], [], color=BLUE, label="lowers its target")]
    axis.legend(handles=keys, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False, fontsize=9)
    axis.set_title(title, loc="left", fontsize=11)
    axis.set_axis_off()


def _spaced_hubs(graph: nx.DiGraph, places: dict[str, np.ndarray], most: int = 12) -> list[str]:
    """The best-linked nodes whose labels do not cover each other."""
    named: list[str] = []
    for node in sorted(graph, key=graph.degree, reverse=True):
        if all(np.any(np.abs(places[node] - places[other]) > LABEL_SIZE) for other in named[:most]):
            named.append(node)
    return named[:most]


def _draw_matrix(graph: nx.DiGraph, axis: Any) -> None:
    nodes, title = list(graph), "Effect of source on target"
    if len(nodes) > MOST_NODES:
        strength = {node: sum(abs(weight) for *_, weight in graph.out_edges(node, data="weight")) for node in nodes}
        nodes, title = (
            sorted(nodes, key=lambda node: -strength[node])[:MOST_NODES],
            f"{title}, for the {MOST_NODES} strongest sources",
        )
    weights = nx.to_numpy_array(graph, nodes).T
    top = np.sort(np.abs(weights), axis=None)[-max(len(nodes) // 4, 1)] or 1
    image = axis.imshow(weights, cmap="RdBu_r", vmin=-top, vmax=top)
    if graph.graph.get("kind") != "latent":
        target, source = np.nonzero(nx.to_numpy_array(graph, nodes, weight="stability").T >= FOUND)
        axis.scatter(source, target, s=np.clip(150 / len(nodes), 0.3, 14), color=INK, linewidths=0)
        title += " (dot: found)"
    ticks = np.arange(0, len(nodes), -(-len(nodes) // MOST_LABELS))
    labels = [plain(nodes[tick], 14) for tick in ticks]
    axis.set_xticks(ticks, labels, rotation=90, fontsize=7)
    axis.set_yticks(ticks, labels, fontsize=7)
    axis.set(xlabel="source", ylabel="target")
    axis.set_title(title, loc="left", fontsize=11)
    axis.figure.colorbar(image, ax=axis, shrink=0.7, label="weight")
