"""`tagode`, `tagode-ve` and `node`: the paper's latent ODEs."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Self

import numpy as np
from jaxtyping import Array, Float

from nodecast.data.node_change import NodeChange
from nodecast.data.scaling import Scaling
from nodecast.data.windows import WHOLE, Origins, Window
from nodecast.errors import require_count, require_known
from nodecast.forecasters.base import Forecaster, in_batches
from nodecast.forecasters.published.envelope import Envelope, Level
from nodecast.forecasters.published.recipe import (
    SHARED_OPTIONS,
    TrainingRecipe,
    sees_only_starts,
    squared_error,
    trained_on,
)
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
BALANCE_ORIGINS, ENVELOPE_ORIGINS = 100, 1000
ATTENTION_STEPS = 2  # of the solver. Eq. 25 is so nearly linear that more gain nothing
# Unusually strong edges make the field too stiff for RK4's few steps. A forecast that is so many standard deviations
# out is solved again, with so many times the steps.
UNSTABLE, REFINEMENT = 20.0, 4
BALANCE_FLOOR = 0.01  # of the largest direction's variance; smaller directions are not stretched further


@dataclass(frozen=True, eq=False)
class LatentODE(Forecaster):
    net: GraphODE
    scaling: Scaling
    width: int
    horizon: int
    balance: Float[np.ndarray, "time time"]
    marks: bool  # whether the encoder is told which values were observed, and when
    sample: int | None = None  # the most nodes in a training example
    any_horizon: bool = False  # type: ignore[misc]
    envelope: Envelope | None = None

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
        sample: int = 50,
        **recipe: Any,
    ) -> Self:
        counts = {"latent": latent, "heads": heads, "solver_steps": solver_steps, "chunk": chunk, "sample": sample}
        for name, number in counts.items():
            require_count(name, number)
        require_known("encoder", encoder, ENCODERS)
        series, rng = task.train, task.rng(Stream.INITIAL_WEIGHTS)
        if edges != "none":  # whatever the sample, as the held-out forecasts meet every pair too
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
        scaling, size = Scaling.fit(task.reference, task.same_nodes), None if edges == "none" else sample
        model = cls(net, scaling, task.width, task.horizon, np.eye(task.width), marks, size, sees_only_starts(task))
        if not marks:
            model = replace(model, balance=_balance(model._history(task.origins().thin(BALANCE_ORIGINS))))
        label = {"static": "tagode", "attention": "tagode-ve", "none": "node"}[edges]
        net = TrainingRecipe(**recipe).train(net, _loss, model._examples, task, label)
        return replace(model, net=net, envelope=model._envelope_of(task))

    def update(self, task: NewRows) -> Self:
        envelope = self.envelope and self.envelope.joined(self._envelope_of(task))
        return replace(self, net=trained_on(self.net, _loss, self._examples, task), envelope=envelope)

    def with_nodes(self, change: NodeChange, task: Task) -> Self:
        return replace(self, scaling=change.scaling(self.scaling, Scaling.fit(task.reference, task.same_nodes)))

    def predict(self, origins: Origins, steps: int) -> Window:
        horizons = math.ceil(steps / self.horizon)
        times = np.arange(1, horizons * self.horizon + 1, dtype=np.float32) / self.horizon

        def forecast(some: Origins) -> np.ndarray:
            history = self._history(some, self.envelope)
            paths = np.asarray(_forecast(self.net, history, times, horizons))
            stable = np.all(np.abs(paths) < UNSTABLE, (1, 2, 3), keepdims=True)
            if stable.all() or not self.envelope:  # older files have none, and answer as they did
                return paths
            finer = replace(self.net, steps=REFINEMENT * self.net.steps)
            return np.where(stable, paths, np.asarray(_forecast(finer, history, times, horizons)))

        scaled = in_batches(forecast, origins)[:, :steps].astype(float)
        return self.scaling.undo(self.envelope.enlarge(scaled, self._level(origins)) if self.envelope else scaled)

    def edges(self, origin: Origins, leads: Float[np.ndarray, " time"]) -> Float[np.ndarray, "time target source"]:
        require_memory(EDGE_BYTES * len(leads) * origin.series.nodes**2, "The latent edges of this many nodes")
        history = self._history(origin, self.envelope)[0]
        return np.asarray(_edges(self.net, history, (leads / self.horizon).astype(np.float32)))

    def _window(self, origins: Origins) -> Window:
        """Scaled. A model that never met a blank cannot read a mask, so it gets them bridged."""
        values = origins.recent(self.width)[0] if self.marks else origins.past(np.arange(self.width)[::-1])
        return self.scaling.inputs(values, origins.series.targets)

    def _level(self, origins: Origins) -> Level:
        return self.scaling.apply(origins.last())

    def _envelope_of(self, task: Task) -> Envelope:
        batches, targets = task.origins().thin(ENVELOPE_ORIGINS).batches(BALANCE_ORIGINS), task.train.targets
        parts = (Envelope.of(self._window(some)[..., :targets], self._level(some)) for some in batches)
        return reduce(Envelope.joined, parts)

    def _history(
        self, origins: Origins, within: Envelope | None = None
    ) -> Float[np.ndarray, "origin node time feature"]:
        features, targets = self._window(origins), origins.series.targets
        if within:
            features[..., :targets] = within.enclose(features[..., :targets], self._level(origins))
        if self.marks:
            times = origins.recent(self.width)[1]
            ages = np.broadcast_to(times[..., None, None] / self.width, (*features.shape[:3], 1))
            features = np.concatenate([features, np.isnan(features), ages], -1)
        balanced = self.balance @ np.nan_to_num(features).reshape(len(origins), self.width, -1)
        return balanced.reshape(features.shape).swapaxes(1, 2).astype(np.float32)

    def _examples(self, origins: Origins, rng: np.random.Generator) -> Batch:
        truth, leads = origins.truth(self.horizon)
        truth[leads > self.horizon + WHOLE] = np.nan
        history, truth = self._history(origins), self.scaling.apply(truth).astype(np.float32)
        if self.sample and self.sample < origins.series.nodes:
            # The sums over j are means, so some nodes estimate them. The estimate's noise also keeps the network from
            # leaning on a mean that hardly varies in training, and does on another kind of network.
            drawn = rng.choice(origins.series.nodes, self.sample, replace=False)
            history, truth = history[:, drawn], truth[:, :, drawn]
        return history, (leads / self.horizon).astype(np.float32), truth


def _balance(histories: Float[np.ndarray, "origin node time feature"]) -> Float[np.ndarray, "time time"]:
    """A window's values are nearly equal, so its shape is learnt slowly. This map over time shrinks the level to the
    size of the shape. The encoder's first layer could undo it, so the model is still the paper's."""
    flat = np.moveaxis(histories, 2, 0).reshape(histories.shape[2], -1).astype(float)
    sizes, directions = np.linalg.eigh(flat @ flat.T / flat.shape[1])
    return directions / np.sqrt(sizes + BALANCE_FLOOR * sizes[-1] + 1e-12) @ directions.T


def _loss(net: GraphODE, history: Array, times: Array, truth: Array) -> Array:
    return squared_error(net(history, times), truth)


@compiled_for_pairs(static_argnums=3)
def _forecast(net: GraphODE, histories: Array, times: Array, horizons: int) -> Array:
    return each(lambda history: net(history, times, horizons), histories)


_edges = compiled_for_pairs(GraphODE.edges)

_OPTIONS = (*SHARED_OPTIONS, "encoder", "solver_steps", "chunk")
_CLASSES = {
    "LatentODE": LatentODE,
    "Envelope": Envelope,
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
    fit=partial(LatentODE.fit, edges="static"),
    stores=_CLASSES,
    options=(*_OPTIONS, "sample"),
    twin=Twin("node"),
    latent_edges=True,
)
TAGODE_VE = ModelSpec(
    fit=partial(LatentODE.fit, edges="attention", solver_steps=ATTENTION_STEPS),
    stores=_CLASSES,
    options=(*_OPTIONS, "sample", "heads", "general"),
    twin=Twin("node"),
    latent_edges=True,
)
NODE = ModelSpec(fit=partial(LatentODE.fit, edges="none"), stores=_CLASSES, options=_OPTIONS)
