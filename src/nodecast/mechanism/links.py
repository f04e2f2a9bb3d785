"""The network: how strongly each node moves each other, and how sure that is.

The links are a mechanism's own where held-out data supports one, and otherwise a regression's.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Bool, Float, Int

from nodecast.data.graph import FOUND
from nodecast.mechanism.base import Mechanism
from nodecast.mechanism.evidence import Evidence, MechanismEvidence
from nodecast.mechanism.regression import RegressionEvidence
from nodecast.mechanism.stability import stabilities
from nodecast.scoring.task import Task
from nodecast.seeds import Stream

if TYPE_CHECKING:
    import networkx as nx

# A link matters if its weight reaches these shares of the median node's strongest link, and of its target's change.
SHARE_OF_STRONGEST, SHARE_OF_CHANGE = 0.15, 0.02


@dataclass(frozen=True, eq=False)
class Links:
    sources: Int[np.ndarray, "target source"]
    weights: Float[np.ndarray, "target source"]  # a slot whose weight is 0 is no link
    stability: Float[np.ndarray, "target source"]
    method: str
    shared_shocks: bool = False  # whether the nodes move together by a cause that was not measured

    def graph(self, nodes: tuple[str, ...]) -> nx.DiGraph:
        import networkx as nx

        note = f"The data cannot tell the network: no link has a stability of {FOUND}. More data may."
        graph = nx.DiGraph(kind="effects", method=self.method, note="" if np.any(self.stability >= FOUND) else note)
        graph.add_nodes_from(nodes)
        for target, slot in np.argwhere(self.weights != 0):
            weight, stability = float(self.weights[target, slot]), float(self.stability[target, slot])
            graph.add_edge(nodes[self.sources[target, slot]], nodes[target], weight=weight, stability=stability)
        return graph

    def lists(self, source: int, target: int) -> bool:
        return bool(self.weights[target, self.sources[target] == source].any())

    def found(self, source: int, target: int) -> bool:
        return bool(np.any(self.stability[target, self.sources[target] == source] >= FOUND))

    def downstream(self, starts: Bool[np.ndarray, " node"]) -> Bool[np.ndarray, " node"]:
        """Some nodes, and all that found links lead to from them."""
        targets, slots = np.nonzero(self.stability >= FOUND)
        sources, reached = self.sources[targets, slots], starts.copy()
        while (new := reached[sources] & ~reached[targets]).any():
            reached[targets[new]] = True
        return reached


def find_links(task: Task, mechanism: Mechanism | None) -> Links:
    """A weight is the target's change per step for a typical change of the source, both in standard deviations."""
    evidence = RegressionEvidence(task) if mechanism is None else MechanismEvidence(task, mechanism)
    if evidence.stability is None:
        stability = np.where(_matters(evidence), stabilities(evidence, task.rng(Stream.LINK_HALVES)), 0)
    else:
        stability = np.where(evidence.weights != 0, evidence.stability, 0)
    return Links(evidence.sources, evidence.weights, stability, evidence.method, evidence.shared_shocks)


def _matters(evidence: Evidence) -> Bool[np.ndarray, "target source"]:
    """A link that barely counts only patches a flaw of the model, however steadily."""
    sizes = np.abs(evidence.weights)
    least = np.maximum(SHARE_OF_STRONGEST * np.median(sizes.max(1)), SHARE_OF_CHANGE * evidence.typical_changes())
    return sizes > least[:, None]
