"""How the paper trains its models and its baselines: 80 epochs, batches of 10, the best epoch kept."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from nodecast.data.windows import Origins
from nodecast.errors import NodecastError, require_count
from nodecast.nn.parallel import compiled_for_pairs, each, on_devices
from nodecast.nn.train import Batch, Loss, Optimiser, cosine, train
from nodecast.scoring.new_rows import NewRows
from nodecast.scoring.task import Task
from nodecast.seeds import Stream

Net = TypeVar("Net")
Examples = Callable[[Origins, np.random.Generator], Batch]
SHARED_OPTIONS = ("epochs", "batch", "learning_rate", "latent")
EPOCH_WINDOWS = 100  # an epoch draws one window for each run, and at least this many if there are
# Validation costs a third as much per window as training, so a fifth as many windows are enough.
VALIDATION_THINNING, FEWEST_VALIDATION_BATCHES = 5, 2
ONWARD_RATE = 0.1  # of the learning rate, for a network that has been trained before
OPTIMISER = Optimiser(weight_decay=1e-5, clip=10.0, memory=0.999)


@dataclass(frozen=True)
class TrainingRecipe:
    epochs: int = 80
    batch: int = 10
    learning_rate: float = 0.01

    def __post_init__(self) -> None:
        require_count("epochs", self.epochs)
        require_count("batch", self.batch)
        if not self.learning_rate > 0:
            raise NodecastError(f"learning_rate must be above 0, not {self.learning_rate!r}.")

    def train(
        self,
        net: Net,
        loss: Loss,
        examples: Examples,
        task: Task,
        label: str,
        trials: Examples | None = None,
    ) -> Net:
        """`examples` turns origins into the arguments of `loss`, stacked. `trials` may stand in for it to validate."""
        pool = task.origins()
        per_epoch = math.ceil(min(len(pool), max(len(task.train.lengths), EPOCH_WINDOWS)) / self.batch)
        rng = task.rng(Stream.EPOCH_ORDER)
        order = np.concatenate(
            [np.resize(rng.permutation(len(pool)), per_epoch * self.batch) for _ in range(self.epochs)]
        )
        trial = task.held_out.thin(
            max(FEWEST_VALIDATION_BATCHES * self.batch, per_epoch * self.batch // VALIDATION_THINNING)
        )
        checks = [
            (trials or examples)(some, task.rng(Stream.VALIDATION_EXAMPLES))
            for some in trial.batches(max(1, self.batch // 2))
        ]

        def batch(step: int) -> Batch:
            return examples(
                pool[order[step * self.batch : (step + 1) * self.batch]], task.rng(Stream.TRAINING_EXAMPLES, step)
            )

        def validate(net: Net) -> float:
            return float(np.mean(on_devices(lambda check: float(_mean_loss(loss, net, check)), checks)))

        return train(
            net,
            loss,
            batch,
            cosine(self.learning_rate, self.epochs * per_epoch),
            OPTIMISER,
            task.monitor,
            label,
            check_every=per_epoch,
            validate=validate,
            per_example=True,
        )


def trained_on(net: Net, loss: Loss, examples: Examples, task: NewRows, trials: Examples | None = None) -> Net:
    """A few more epochs of the fit's recipe, at a lower rate."""
    recipe = TrainingRecipe(**{name: value for name, value in task.options.items() if hasattr(TrainingRecipe, name)})
    if not (task.effort and len(task.held_out)):
        return net
    epochs, rate = math.ceil(task.effort * recipe.epochs), ONWARD_RATE * recipe.learning_rate
    return replace(recipe, epochs=epochs, learning_rate=rate).train(net, loss, examples, task, "update", trials)


def sees_only_starts(task: Task) -> bool:
    """Whether each run has room for just one window, as in the paper. Such a model has never read a later one, so past
    its horizon it must carry on, and cannot start again from its own forecast."""
    origins = task.origins()
    return len(np.unique(origins.runs)) == len(origins)


def squared_error(forecast: Float[Array, " *cell"], truth: Float[Array, " *cell"]) -> Float[Array, ""]:
    """Eq. 12, as a mean over the observed cells."""
    seen = ~jnp.isnan(truth)
    return jnp.square(jnp.where(seen, forecast - truth, 0)).sum() / jnp.maximum(seen.sum(), 1)


@compiled_for_pairs(static_argnums=0)
def _mean_loss(loss: Loss, net: Any, batch: Batch) -> Array:
    return each(lambda *example: loss(net, *example), *batch).mean()
