"""Train the shipped weights: `python -m nodecast.forecasters.prior.pretrain OUT`."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import Annotated

import jax
import numpy as np
import safetensors.numpy
import typer
from jaxtyping import Array, Float

from nodecast.files import replacing
from nodecast.forecasters.base import LEVELS
from nodecast.forecasters.prior.examples import Examples, simulated
from nodecast.nn.prior import Tensor, Weights, fresh_weights
from nodecast.nn.prior_training import Muon, pinball, quantiles_of
from nodecast.nn.train import train
from nodecast.progress import Monitor
from nodecast.seeds import Stream

STEPS, WIDTH, DEPTH = 25_000, 192, 4
GROUPS = 48  # in a batch
SETS, PASSES = 240, 2  # worlds are simulated so many sets at a time, and their examples are used so often
RATE, WARM_UP, COOLING = 2.2e-3, 0.01, 0.7  # the last two are shares of the steps
WEIGHT_DECAY = 0.05
CHECKS = 20  # on worlds that are never trained on


def loss(weights: Weights, *batch: Tensor) -> Float[Array, ""]:
    return pinball(quantiles_of(weights, *batch[:4]), *batch[4:], LEVELS.astype(np.float32))


def pretrain(
    steps: int, seed: int, monitor: Monitor, width: int = WIDTH, depth: int = DEPTH, sets: int = SETS
) -> Weights:
    """The batch of a step depends on the seed and the step alone, so a resumed training ends as an unbroken one."""
    unseen = simulated(sets, np.random.default_rng([seed, Stream.VALIDATION_EXAMPLES]))
    groups = len(unseen.inputs)
    steps_a_stock = PASSES * groups // GROUPS
    unseen = unseen.take(np.arange(0, groups, 13))

    @lru_cache(1)
    def stock(number: int) -> tuple[Examples, np.ndarray]:
        rng = np.random.default_rng([seed, Stream.TRAINING_EXAMPLES, number])
        return simulated(sets, rng), np.concatenate([rng.permutation(groups) for _ in range(PASSES)])

    def batch(step: int) -> Examples:
        number, place = divmod(step, steps_a_stock)
        examples, order = stock(number)
        return examples.take(order[place * GROUPS : (place + 1) * GROUPS])

    def validate(weights: Weights) -> float:
        score = float(jax.jit(loss)(weights, *unseen))
        monitor.report(f"loss {score:.4f}", 0)
        return score

    rng = np.random.default_rng([seed, Stream.INITIAL_WEIGHTS])
    start = fresh_weights(unseen.inputs.shape[-1], unseen.lead_inputs.shape[-1], len(LEVELS), rng, width, depth)
    done = (np.arange(steps) + 0.5) / steps
    rates = RATE * np.minimum(np.minimum(done / WARM_UP, (1 - done) / COOLING), 1)
    label, every = f"prior-{steps}-{seed}", max(1, steps // CHECKS)
    return train(start, loss, batch, rates, Muon(WEIGHT_DECAY), monitor, label, check_every=every, validate=validate)


def main(
    out: Annotated[Path, typer.Argument(help="The safetensors file to write.")],
    steps: Annotated[int, typer.Option(min=1)] = STEPS,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Train `prior` on simulated worlds. Run it again after an interruption, and it goes on from OUT.checkpoints."""

    def report(label: str, done: float) -> None:
        typer.echo(f"{done:.0%} done" if done else label, err=True)

    weights = pretrain(steps, seed, Monitor(report, out.with_name(f"{out.name}.checkpoints")))
    with replacing(out) as scratch:
        scratch.write_bytes(safetensors.numpy.save({name: np.float16(array) for name, array in weights.items()}))


if __name__ == "__main__":
    typer.run(main)
