"""`ridge-graph`, and the View with which it and `direct` read each node's neighbours in the user's graph."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

import numpy as np
import scipy
from jaxtyping import Float, Int

from nodecast.data.graph import GraphPrior
from nodecast.data.node_change import NEW, NodeChange
from nodecast.data.windows import Origins
from nodecast.forecasters.ridge import Ridge
from nodecast.forecasters.spec import ModelSpec, Twin
from nodecast.forecasters.views import LARGEST_CONTEXT, Frame, Part, View
from nodecast.scoring.task import Task

POWERS = (1.0, 0.5)
LAGS = np.array([0, 1, 2, 3, 7])


@dataclass(frozen=True, eq=False, kw_only=True)
class GraphView(View):
    """Also reads where a node's sources stand and how they have moved, and the same of the nodes that it leads to."""

    graph: GraphPrior

    def frame(self, origins: Origins) -> Frame:
        frame = super().frame(origins)
        past = np.nan_to_num(self.scaling.apply(origins.past(LAGS[self.width > LAGS])))[..., : origins.series.targets]
        past[:, 1:] -= past[:, :1]
        by_node = past.clip(-LARGEST_CONTEXT, LARGEST_CONTEXT).transpose(2, 0, 1, 3)
        heard = [(mixing @ by_node.reshape(len(by_node), -1)).reshape(by_node.shape) for mixing in self._mixings()]
        inputs = np.concatenate(heard, 2).swapaxes(0, 1) / frame.size.swapaxes(1, 2)
        return replace(frame, inputs=np.concatenate([frame.inputs, inputs.reshape(*inputs.shape[:2], -1)], -1))

    def with_nodes(self, change: NodeChange, task: Task) -> View:
        pairs = change.after[self.graph.believed]
        kept = (pairs != NEW).all(1)
        graph = GraphPrior(len(change.before), pairs[kept], self.graph.strengths[kept], np.zeros((0, 2), int))
        return _with_graph(super().with_nodes(change, task), graph)

    def _examples_of(self, task: Task, origins: Origins, nodes: Int[np.ndarray, " node"]) -> list[Part]:
        """Their neighbours may be any nodes, so all are read."""
        parts = self._examples_of_all(task.metric, task.spread, origins)
        return [tuple(array[:, nodes] for array in part) for part in parts]

    def _mixings(self) -> list[scipy.sparse.csr_array]:
        """The mean over a node's sources, their sum as a share of the usual one, and the mean over its targets."""
        (sources, targets), nodes = self.graph.believed.T, self.graph.nodes
        links = scipy.sparse.csr_array((self.graph.strengths, (targets, sources)), (nodes, nodes))
        incoming, outgoing = abs(links).sum(1), abs(links).sum(0)
        return [_over(links, incoming), _over(links, np.full(nodes, incoming.mean())), _over(links.T, outgoing)]


def _over(links: scipy.sparse.sparray, totals: Float[np.ndarray, " node"]) -> scipy.sparse.csr_array:
    return scipy.sparse.csr_array(scipy.sparse.diags_array(1 / np.where(totals > 0, totals, 1)) @ links)


def _with_graph(view: View, graph: GraphPrior) -> GraphView:
    return GraphView(**{field.name: getattr(view, field.name) for field in fields(View)}, graph=graph)


def with_neighbours(view: View, task: Task) -> View:
    return view if task.graph is None or not len(task.graph.believed) else _with_graph(view, task.graph)


def fit_on_graph(task: Task) -> Ridge:
    ridges = [Ridge.through(with_neighbours(View.fit(task, power), task), task)[0] for power in POWERS]
    return min(ridges, key=lambda ridge: task.error(ridge.predict(task.held_out, task.horizon)))


RIDGE_GRAPH = ModelSpec(
    fit=fit_on_graph,
    stores={"GraphView": GraphView},
    suits=lambda task: task.graph is not None,
    reads_future=True,
    reads_graph=True,
    needs_graph=True,
    twin=Twin("ridge"),
)
