"""The network as the page shows it: every found link, and a map where one can be read."""

from __future__ import annotations

from typing import Any

import networkx as nx
import numpy as np

from nodecast.errors import NodecastError
from nodecast.panel import Panel
from nodecast.pipeline.model import Model
from nodecast.report.labels import Labels
from nodecast.report.network_layout import layout, telling_links
from nodecast.report.rendering import gathered_notes

MOST_MAPPED_NODES, MOST_MAPPED_LINKS = 120, 600  # beyond these, the page draws only a node's own links


def network_section(model: Model, history: Panel, totals: tuple[str, ...], labels: Labels) -> dict[str, Any] | None:
    with gathered_notes():  # the graph holds its own note
        try:
            graph = nx.relabel_nodes(model.network(history), labels.node)
        except NodecastError:
            return None
    links, found = telling_links(graph)
    linked = nx.from_pandas_edgelist(links, create_using=nx.DiGraph)
    places = layout(linked) if len(linked) <= MOST_MAPPED_NODES and len(links) <= MOST_MAPPED_LINKS else {}
    if model.graph_check:
        links["given"] = [graph.edges[pair]["given"] for pair in zip(links["source"], links["target"], strict=True)]
    latent = graph.graph["kind"] == "latent"
    return {
        "found": found,
        "latent": latent,
        "given": "given" in links,
        "totals": [labels.node(node) for node in totals],
        "run": history.runs[0] if latent and len(history.runs) > 1 else None,
        "note": graph.graph["note"],
        "links": links.round({"stability": 2}).replace(np.nan, None).to_dict("records"),
        "places": [[node, *place.round(3).tolist()] for node, place in places.items()],
    }
