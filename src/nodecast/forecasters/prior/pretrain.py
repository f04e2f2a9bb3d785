"""Train the shipped weights: `python -m nodecast.forecasters.prior.pretrain OUT`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import jax
import loky
import numpy as np
import safetensors.numpy
import typer
from jaxtyping import Array, Float

from nodecast.files import replacing
from nodecast.forecasters.base import LEVELS
from nodecast.forecasters.prior.examples import Examples, simulated
from nodecast.forecasters.prior.stock import PASSES, Stocks
from nodecast.nn.checkpoint import Checkpoint, TrainingState
from nodecast.nn.muon import Muon
from nodecast.nn.prior import Tensor, Weights, fresh_weights
from nodecast.nn.prior_training import quantiles_of
from nodecast.nn.train import train
from nodecast.progress import Monitor
from nodecast.resources import core_count
from nodecast.scoring.metrics import pinball
from nodecast.seeds import Stream

STEPS, WIDTH, DEPTH = 25_000, 192, 4
GROUPS = 48  # in a batch
SETS = 240  # of worlds, which are simulated at a time and take 1 GB
MOST_SIMULATORS = 6  # processes, which keep up with a GPU
RATE, WARM_UP, COOLING = 2.2e-3, 0.01, 0.7  # the last two are shares of the steps
WEIGHT_DECAY = 0.05
CHECKS = 20  # on worlds that are never trained on
EARLIER_CHECK = 15  # its weights are averaged with the last, which keep too closely to the simulations
VALIDATION_STRIDE = 13  # groups


def loss(weights: Weights, *batch: Tensor) -> Float[Array, ""]:
    *inputs, truth, importance = batch
    misses = truth[..., None] - quantiles_of(weights, *inputs)
    return (importance[..., None] * pinball(misses, LEVELS.astype(np.float32))).mean()


def pretrain(
    steps: int, seed: int, monitor: Monitor, width: int = WIDTH, depth: int = DEPTH, sets: int = SETS
) -> Weights:
    """The batch of a step depends on the seed and the step alone, so a resumed training ends as an unbroken one."""
    unseen = simulated(sets, np.random.default_rng([seed, Stream.VALIDATION_EXAMPLES]))
    groups = len(unseen.inputs)
    steps_a_stock = PASSES * groups // GROUPS
    unseen = unseen.take(np.arange(0, groups, VALIDATION_STRIDE))

    simulators = int(np.clip(core_count() - 1, 1, MOST_SIMULATORS))
    pool = loky.ProcessPoolExecutor(simulators, env={"OMP_NUM_THREADS": "1"})
    stocks = Stocks(pool, simulators, -(-steps // steps_a_stock), sets, seed)
    reached = 0  # steps

    def batch(step: int) -> Examples:
        nonlocal reached
        reached = step + 1
        number, place = divmod(step, steps_a_stock)
        examples, order = stocks[number]
        return examples.take(order[place * GROUPS : (place + 1) * GROUPS])

    def validate(weights: Weights) -> float:
        if reached == EARLIER_CHECK * every:
            earlier.weights = jax.tree.leaves(weights)
            checkpoint.keep(earlier, finished=True)
        score = float(jax.jit(loss)(weights, *unseen))
        monitor.report(f"loss {score:.4f}", 0)
        return score

    rng = np.random.default_rng([seed, Stream.INITIAL_WEIGHTS])
    start = fresh_weights(unseen.inputs.shape[-1], unseen.lead_inputs.shape[-1], len(LEVELS), rng, width, depth)
    done = (np.arange(steps) + 0.5) / steps
    rates = RATE * np.minimum(np.minimum(done / WARM_UP, (1 - done) / COOLING), 1)
    label, every = f"prior-{steps}-{seed}", steps // CHECKS
    checkpoint = Checkpoint(monitor.checkpoints, f"{label}-earlier")
    leaves, structure = jax.tree.flatten(start)
    earlier = checkpoint.resume(TrainingState(leaves, [], []))
    with pool:
        optimiser = Muon(WEIGHT_DECAY)
        last = train(start, loss, batch, rates, optimiser, monitor, label, check_every=every, validate=validate)
    return jax.tree.map(_half_precision_mean, last, jax.tree.unflatten(structure, earlier.weights))


def _half_precision_mean(*arrays: np.ndarray) -> np.ndarray:
    return np.asarray(np.mean(np.array(arrays, np.float16), 0, np.float32), np.float16)


def main(
    out: Annotated[Path, typer.Argument(help="The safetensors file to write.")],
    steps: Annotated[int, typer.Option(min=CHECKS)] = STEPS,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Train `prior` on simulated worlds. Run it again after an interruption, and it goes on from OUT.checkpoints."""

    def report(label: str, done: float) -> None:
        typer.echo(f"{done:.0%} done" if done else label, err=True)

    weights = pretrain(steps, seed, Monitor(report, out.with_name(f"{out.name}.checkpoints")))
    with replacing(out) as scratch:
        scratch.write_bytes(safetensors.numpy.save(weights))


if __name__ == "__main__":
    typer.run(main)
