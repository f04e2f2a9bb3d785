"""The network: how strongly each node moves each other, and how sure that is.

A link is a column of pushes on its target, one for each origin. They come from the network ODE where that is by far the
best forecaster, and are otherwise the source's last value. A link's stability is the share of regressions, each on a
random half of the data, in which its pushes clearly explain what the target's other links and the common causes do not.
"""

from __future__ import annotations

from dataclasses import dataclass

import networkx as nx
import numpy as np
from jaxtyping import Float, Int

from nodecast.mechanism.base import Mechanism
from nodecast.mechanism.evidence import Evidence, MechanismEvidence, RegressionEvidence
from nodecast.mechanism.screening import partial_out
from nodecast.scoring.task import Task
from nodecast.seeds import Stream

FOUND = 0.8
TESTED = 10  # of a target's links, only the strongest are tested for stability
HALVES, BLOCKS = 40, 20
CLEAR = 2.4  # a t statistic
CLEAR_WIN = 0.75  # an ODE can win narrowly by each node's own dynamics, with links that mean nothing


@dataclass(frozen=True, eq=False)
class Links:
    sources: Int[np.ndarray, "target source"]
    weights: Float[np.ndarray, "target source"]
    stability: Float[np.ndarray, "target source"]
    method: str

    def graph(self, nodes: tuple[str, ...]) -> nx.DiGraph:
        note = f"The data cannot tell the network: no link has a stability of {FOUND}. More data may."
        graph = nx.DiGraph(kind="effects", method=self.method, note="" if np.any(self.stability >= FOUND) else note)
        graph.add_nodes_from(nodes)
        for target, slot in np.argwhere(self.weights != 0):
            weight, stability = float(self.weights[target, slot]), float(self.stability[target, slot])
            graph.add_edge(nodes[self.sources[target, slot]], nodes[target], weight=weight, stability=stability)
        return graph


def find_links(task: Task, mechanism: Mechanism | None) -> Links:
    """A weight is the target's change per step for a typical change of the source, both in standard deviations."""
    ode = mechanism if mechanism and mechanism.error_ratio < CLEAR_WIN else None
    evidence: Evidence = MechanismEvidence(task, ode) if ode else RegressionEvidence(task)
    weights, count = evidence.weights, len(evidence.origins)
    blocks = np.arange(count) * min(BLOCKS, count) // count
    halves = task.rng(Stream.LINK_HALVES).permuted(np.tile(np.arange(blocks[-1] + 1) % 2, (HALVES, 1)), axis=1)
    stability = np.zeros(weights.shape)
    for target in np.flatnonzero(weights.any(1)).tolist():
        rows = evidence.seen[:, target]
        tested = np.argsort(-np.abs(weights[target]))[: int(np.clip(rows.sum() // 20, 1, TESTED))]
        pushes, outcome, controls = evidence.regression(target, tested)
        if rows.sum() >= controls.shape[1] + 8:
            left = partial_out(controls[rows], np.column_stack([pushes, outcome])[rows])
            stability[target, tested] = _stability(left[:, :-1], left[:, -1], halves[:, blocks[rows]], evidence.steps)
    if ode:  # a link that barely counts beside the others only patches the model's own flaws
        stability *= np.abs(weights) >= max(0.15 * np.median(np.abs(weights).max(1)), 1e-3)
    return Links(evidence.sources, weights, stability, ode.name if ode else "regression")


def _stability(
    x: Float[np.ndarray, "row link"], y: Float[np.ndarray, " row"], member: Int[np.ndarray, "half row"], overlap: int
) -> Float[np.ndarray, " link"]:
    """The share of halves in which each coefficient is clearly positive, by standard errors that allow uneven noise."""
    chosen = member.astype(float)
    products = (x[:, :, None] * x[:, None]).reshape(len(x), -1)
    grams = (chosen @ products).reshape(len(chosen), x.shape[1], -1)
    inverse = np.linalg.inv(grams + (1e-9 * (x**2).sum(0) + 1e-12) * np.eye(x.shape[1]))
    coefficients = (inverse @ (chosen @ (x * y[:, None]))[..., None])[..., 0]
    misses = chosen * (y - coefficients @ x.T) ** 2
    # A floor, or a link would look certain wherever a few rows that carry it happen to be fitted exactly.
    misses += chosen * (0.1 * misses.sum(1, keepdims=True) / (chosen.sum(1, keepdims=True) + 1) + 1e-12)
    variance = np.diagonal(inverse @ (misses @ products).reshape(grams.shape) @ inverse, 0, 1, 2)
    return np.mean(coefficients > CLEAR * np.sqrt(np.abs(variance) * np.sqrt(overlap)), 0)
