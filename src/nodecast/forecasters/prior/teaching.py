"""A few small steps of training on related histories, mixed with simulations so that the intervals stay wide enough."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nodecast.data.series import Series
from nodecast.data.windows import Origins
from nodecast.forecasters.prior.examples import GROUP, LEADS, Examples, joined, packed, simulated
from nodecast.forecasters.prior.history import History, Seasons
from nodecast.forecasters.prior.pretrain import loss
from nodecast.nn.prior import Weights
from nodecast.nn.train import Optimiser, cosine, train
from nodecast.scoring.task import Task
from nodecast.seeds import Stream

STEPS, RATE, WARM_UP = 120, 4e-4, 10
REAL, SIMULATED = 7, 7  # groups in a batch
DRAWS, GROUPS_A_DRAW, SETS = 60, 12, 15  # of the real examples, and of the simulated ones
CUT_SHORT = 0.5  # how often a history loses its start, so that the network does not count on a long one


def taught(weights: Weights, histories: Sequence[Series], seasons: Seasons, task: Task) -> Weights:
    rng = task.rng(Stream.PRIOR_TUNING)
    sizes = np.array([np.sqrt(np.sum(series.lengths - 1)) for series in histories])
    if not sizes.any():
        return weights
    chosen = rng.choice(len(histories), DRAWS, p=sizes / sizes.sum())
    real = joined([_examples(histories[number], seasons, task.horizon, rng) for number in chosen])
    made_up = simulated(SETS, rng)

    def batch(step: int) -> Examples:
        rng = task.rng(Stream.PRIOR_TUNING, step + 1)
        parts = ((real, REAL), (made_up, SIMULATED))
        return joined([examples.take(rng.integers(len(examples.inputs), size=count)) for examples, count in parts])

    start = {name: array.astype(np.float32) for name, array in weights.items()}
    return train(start, loss, batch, cosine(RATE, STEPS, WARM_UP), Optimiser(), task.monitor, "prior", check_every=40)


def _examples(series: Series, seasons: Seasons, horizon: int, rng: np.random.Generator) -> Examples:
    """From one target at some of the nodes of some runs."""
    count = min(GROUP, 2 ** int(np.log2(series.nodes)))
    nodes, target = rng.choice(series.nodes, count, replace=False), rng.integers(series.targets)
    origins = GROUPS_A_DRAW * GROUP // count
    runs = rng.choice(len(series.lengths), origins, p=(series.lengths - 1) / np.sum(series.lengths - 1))
    first = int(rng.random() * (series.lengths[runs].min() - 1) / 1.5) if rng.random() < CUT_SHORT else 0
    values = series.values[:, first:, nodes, target, None]
    part = replace(
        series, values=values, times=series.times[:, first:], lengths=series.lengths - first, targets=1, known=0
    )
    drawn = Origins(part, runs, rng.integers(part.lengths[runs] - 1))
    leads = 1 + ((np.arange(LEADS) + rng.random(LEADS)) / LEADS * horizon).astype(int)
    return packed(History.read(drawn, 0, leads, seasons), drawn, 0)
