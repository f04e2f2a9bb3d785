"""`tagode`, `tagode-ve` and `node`: the paper's latent ODEs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from jaxtyping import Array, Float

from nodecast.data.node_change import NodeChange
from nodecast.data.scaling import Scaling
from nodecast.data.windows import WHOLE, Origins, Window
from nodecast.errors import require_count, require_known
from nodecast.forecasters.base import Forecaster, in_batches
from nodecast.forecasters.published.recipe import SHARED_OPTIONS, TrainingRecipe, squared_error, trained_on
from nodecast.forecasters.spec import ModelSpec, Twin
from nodecast.nn.latent.encoders import (
    ENCODERS,
    DynamicGraphEncoder,
    FeedForwardEncoder,
    RelationalEncoder,
    TransformerEncoder,
)
from nodecast.nn.latent.fields import AttentionField, Field, GeneralAttentionField, Heads, OwnField, StaticField
from nodecast.nn.latent.graph_ode import GraphODE
from nodecast.nn.layers import Dense, FeedForward
from nodecast.nn.parallel import compiled_for_pairs, each
from nodecast.nn.train import Batch
from nodecast.resources import require_memory
from nodecast.scoring.new_rows import NewRows
from nodecast.scoring.task import Task
from nodecast.seeds import Stream

TRAINING_BYTES, EDGE_BYTES = 100.0, 16.0  # for a pair of nodes: in each solver step and head, and at each lead
BALANCE_ORIGINS = 100
BALANCE_FLOOR = 0.01  # of the largest direction's variance; smaller directions are not stretched further


@dataclass(frozen=True, eq=False)
class LatentODE(Forecaster):
    net: GraphODE
    scaling: Scaling
    width: int
    horizon: int
    balance: Float[np.ndarray, "time time"]
    marks: bool  # whether the encoder is told which values were observed, and when

    @classmethod
    def fit(
        cls,
        task: Task,
        edges: str = "static",
        latent: int = 16,
        heads: int = 3,
        general: bool = False,
        encoder: str = "ffw",
        solver_steps: int = 4,
        chunk: int = 128,
        **recipe: Any,
    ) -> Self:
        for name, number in (("latent", latent), ("heads", heads), ("solver_steps", solver_steps), ("chunk", chunk)):
            require_count(name, number)
        require_known("encoder", encoder, ENCODERS)
        series, rng = task.train, task.rng(Stream.INITIAL_WEIGHTS)
        if edges != "none":
            require_memory(
                TRAINING_BYTES * solver_steps * heads * series.nodes**2,
                f"Training on all pairs of {series.nodes:,} nodes",
                "Use model 'auto', or train on smaller networks.",
            )
        field: Field
        if edges == "attention":
            field = (GeneralAttentionField if general else AttentionField)(latent, heads, rng)
        else:
            field = (StaticField if edges == "static" else OwnField)(latent, rng)
        marks, variables = not (series.complete and series.regular), series.values.shape[3]
        reader = ENCODERS[encoder](task.width, 2 * variables + 1 if marks else variables, latent, rng)
        net = GraphODE(reader, field, FeedForward(latent, latent, series.targets, rng), solver_steps, chunk)
        model = cls(
            net, Scaling.fit(task.reference, task.same_nodes), task.width, task.horizon, np.eye(task.width), marks
        )
        if not marks:
            model = replace(model, balance=_balance(model._history(task.origins().thin(BALANCE_ORIGINS))))
        label = {"static": "tagode", "attention": "tagode-ve", "none": "node"}[edges]
        return replace(model, net=TrainingRecipe(**recipe).train(net, _loss, model._examples, task, label))

    def update(self, task: NewRows) -> Self:
        return replace(self, net=trained_on(self.net, _loss, self._examples, task))

    def with_nodes(self, change: NodeChange, task: Task) -> Self:
        return replace(self, scaling=change.scaling(self.scaling, Scaling.fit(task.reference, task.same_nodes)))

    def predict(self, origins: Origins, steps: int) -> Window:
        times = np.arange(1, self.horizon + 1, dtype=np.float32) / self.horizon
        scaled = in_batches(lambda some: np.asarray(_forecast(self.net, self._history(some), times)), origins)
        return self.scaling.undo(scaled[:, :steps].astype(float))

    def edges(self, origin: Origins, leads: Float[np.ndarray, " time"]) -> Float[np.ndarray, "time target source"]:
        require_memory(EDGE_BYTES * len(leads) * origin.series.nodes**2, "The latent edges of this many nodes")
        return np.asarray(_edges(self.net, self._history(origin)[0], (leads / self.horizon).astype(np.float32)))

    def _history(self, origins: Origins) -> Float[np.ndarray, "origin node time feature"]:
        targets = origins.series.targets
        if self.marks:
            values, times = origins.recent(self.width)
            ages = np.broadcast_to(times[..., None, None] / self.width, (*values.shape[:3], 1))
            features = np.concatenate([self.scaling.inputs(values, targets), np.isnan(values), ages], -1)
        else:  # a model that never met a blank cannot read a mask, so it gets them bridged
            features = self.scaling.inputs(origins.past(np.arange(self.width)[::-1]), targets)
        balanced = self.balance @ np.nan_to_num(features).reshape(len(origins), self.width, -1)
        return balanced.reshape(features.shape).swapaxes(1, 2).astype(np.float32)

    def _examples(self, origins: Origins, rng: np.random.Generator) -> Batch:
        truth, leads = origins.truth(self.horizon)
        truth[leads > self.horizon + WHOLE] = np.nan
        return (
            self._history(origins),
            (leads / self.horizon).astype(np.float32),
            self.scaling.apply(truth).astype(np.float32),
        )


def _balance(histories: Float[np.ndarray, "origin node time feature"]) -> Float[np.ndarray, "time time"]:
    """A window's values are nearly equal, so its shape is learnt slowly. This map over time shrinks the level to the
    size of the shape. The encoder's first layer could undo it, so the model is still the paper's."""
    flat = np.moveaxis(histories, 2, 0).reshape(histories.shape[2], -1).astype(float)
    sizes, directions = np.linalg.eigh(flat @ flat.T / flat.shape[1])
    return directions / np.sqrt(sizes + BALANCE_FLOOR * sizes[-1] + 1e-12) @ directions.T


def _loss(net: GraphODE, history: Array, times: Array, truth: Array) -> Array:
    return squared_error(net(history, times), truth)


@compiled_for_pairs
def _forecast(net: GraphODE, histories: Array, times: Array) -> Array:
    return each(lambda history: net(history, times), histories)


_edges = compiled_for_pairs(GraphODE.edges)

_OPTIONS = (*SHARED_OPTIONS, "encoder", "solver_steps", "chunk")
_CLASSES = {
    "LatentODE": LatentODE,
    "GraphODE": GraphODE,
    "Dense": Dense,
    "FeedForward": FeedForward,
    "OwnField": OwnField,
    "StaticField": StaticField,
    "Heads": Heads,
    "AttentionField": AttentionField,
    "GeneralAttentionField": GeneralAttentionField,
    "FeedForwardEncoder": FeedForwardEncoder,
    "RelationalEncoder": RelationalEncoder,
    "TransformerEncoder": TransformerEncoder,
    "DynamicGraphEncoder": DynamicGraphEncoder,
}
TAGODE = ModelSpec(
    fit=partial(LatentODE.fit, edges="static"), stores=_CLASSES, options=_OPTIONS, twin=Twin("node"), latent_edges=True
)
TAGODE_VE = ModelSpec(
    fit=partial(LatentODE.fit, edges="attention"),
    stores=_CLASSES,
    options=(*_OPTIONS, "heads", "general"),
    twin=Twin("node"),
    latent_edges=True,
)
NODE = ModelSpec(fit=partial(LatentODE.fit, edges="none"), stores=_CLASSES, options=_OPTIONS)
