"""The user's graph: how it enters a fit, and what the data made of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from nodecast.data.graph import HELPED, Given, GraphPrior
from nodecast.errors import NodecastError
from nodecast.forecasters.registry import AUTO, MODELS, spec_of
from nodecast.mechanism.links import FOUND, Links
from nodecast.panel import Panel
from nodecast.pipeline.schema import Schema
from nodecast.readers.graph import read_graph

if TYPE_CHECKING:
    import networkx as nx

GIVEN_WORDS = np.array(["unlisted", "believed", "reversed", "ruled out"])  # in the order of Given
# By what the graph says of a pair: the verdict if its link is found, and if it is not.
VERDICTS = {
    "believed": ("supported", "not supported"),
    "unlisted": ("missing", ""),
    "reversed": ("missing", ""),
    "ruled out": ("contradicted", ""),
}


def reads_graph(model: str) -> bool:
    return model == AUTO or spec_of(model).reads_graph


def graph_prior(graph: Any, panel: Panel, schema: Schema, models: Sequence[str]) -> GraphPrior | None:
    if graph is None:
        return None
    if not any(map(reads_graph, models)):
        able = ", ".join(map(repr, filter(reads_graph, [AUTO, *MODELS])))
        raise NodecastError(f"Model {models[0]!r} cannot use a graph. Use one of {able}.")
    if schema.nodes is None:
        raise NodecastError(
            "A graph needs the same nodes in every run. Read the data that way, or leave the graph out."
        )
    return read_graph(graph, panel.nodes, schema.nodes)


def checked_graph(graph: Any, panel: Panel, models: Sequence[str]) -> pd.DataFrame | None:
    """The graph as a plain edge list, so that it is read, and refused, once for many fits."""
    if graph is None:
        return None
    schema = Schema.of(panel)
    prior = graph_prior(graph, panel, schema, models)
    assert prior is not None and schema.nodes is not None
    return _edge_list(prior, schema.nodes)


def _edge_list(prior: GraphPrior, nodes: Sequence[str]) -> pd.DataFrame:
    sources, targets = np.array(nodes, object)[np.concatenate([prior.believed, prior.ruled_out])].T
    weights = np.pad(prior.strengths, (0, len(prior.ruled_out)))
    return pd.DataFrame({"source": sources, "target": targets, "weight": weights})


@dataclass(frozen=True, eq=False, repr=False)
class GraphCheck:
    """What the data made of the graph that a fit was given."""

    nodes: tuple[str, ...]
    prior: GraphPrior
    error: float  # held out
    error_without: float
    pairs: Int[np.ndarray, "link 2"]  # (source, target) of the links that are believed in or found
    weights: Float[np.ndarray, " link"]
    stability: Float[np.ndarray, " link"]

    @classmethod
    def of(cls, nodes: tuple[str, ...], prior: GraphPrior, links: Links, error: float, error_without: float) -> Self:
        targets, slots = np.nonzero((links.stability >= FOUND) | (prior.given(links.sources) == Given.BELIEVED))
        listed = np.column_stack([links.sources[targets, slots], targets])
        pairs, first = np.unique(np.concatenate([listed, prior.believed]), return_index=True, axis=0)
        figures = (np.pad(each[targets, slots], (0, len(prior.believed))) for each in (links.weights, links.stability))
        return cls(nodes, prior, error, error_without, pairs, *(each[first] for each in figures))

    @property
    def helped(self) -> bool:
        """Whether the held-out forecasts were clearly better for it."""
        return self.error < HELPED * self.error_without

    @property
    def graph(self) -> pd.DataFrame:
        """The graph as it was understood. A weight of 0 rules a link out."""
        return _edge_list(self.prior, self.nodes)

    @property
    def links(self) -> pd.DataFrame:
        """Each believed or found link, with a verdict: supported, not supported, missing or contradicted."""
        sources, targets = np.array(self.nodes, object)[self.pairs].T
        given = GIVEN_WORDS[self.prior.said_of(*self.pairs.T)]
        verdicts = [VERDICTS[word][int(share < FOUND)] for word, share in zip(given, self.stability, strict=True)]
        columns = {"given": given, "verdict": verdicts, "weight": self.weights, "stability": self.stability}
        return pd.DataFrame({"source": sources, "target": targets} | columns)

    def mark(self, network: nx.DiGraph) -> None:
        """Give each edge what the graph said of it."""
        numbers = {node: number for number, node in enumerate(self.nodes)}
        pairs = np.array([[numbers[node] for node in edge] for edge in network.edges], int).reshape(-1, 2)
        for link, word in zip(network.edges.values(), GIVEN_WORDS[self.prior.said_of(*pairs.T)].tolist(), strict=True):
            link["given"] = word

    def __repr__(self) -> str:
        effect = "did not help the forecasts"
        if self.helped:
            effect = f"lowered the held-out error by {1 - self.error / self.error_without:.0%}"
        found = np.bincount(self.prior.said_of(*self.pairs[self.stability >= FOUND].T), minlength=len(Given))
        lacking = found[Given.UNLISTED] + found[Given.REVERSED]
        text = f"The graph {effect}. The data supports {found[Given.BELIEVED]} of its {len(self.prior.believed)} links"
        text += f", and shows {lacking} that it lacks"
        if found[Given.REVERSED]:
            text += f" ({found[Given.REVERSED]} of them it lists the other way round)"
        return text + (f" and {found[Given.RULED_OUT]} that it rules out" if len(self.prior.ruled_out) else "")
