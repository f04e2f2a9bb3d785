"""How the network ODE is trained: its schedule, its batches and its loss."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from nodecast.data.series import Series
from nodecast.data.windows import Origins
from nodecast.forecasters.network_ode.inputs import as_observations, last_real_values
from nodecast.nn.layers import AnyArray
from nodecast.nn.network.observer import Limit, Observations, Observer
from nodecast.nn.parallel import on_devices, require_not_forked
from nodecast.nn.train import Batch, Optimiser, train
from nodecast.scoring.task import Task
from nodecast.seeds import Stream

ITERATIONS_PER_ROOT_CELL, FEWEST_ITERATIONS, MOST_ITERATIONS = 27, 300, 6800
USUAL_TRIAL = 600  # iterations, kept between a sixth and a third of the training
RAMP_ITERATIONS = 30  # over which the learning rate rises at the start
TURNING_POINT = 0.6  # the share of training by which the rate has halved and the forecasts have their full length
FIRST_REACH = 0.2

BATCH_NODES, MOST_SEQUENCES = 120, 16
LONGEST_SEQUENCE, SHORTEST_FORECAST = 26, 6  # rows
ENOUGH_SHOWN = 12  # rows; the rest of a sequence may be forecast
SHORTEST_SHARE = 0.7  # a sequence's forecast is drawn from this share of the longest allowed, up to all of it
EXTRA_END_DRAWS = 3  # the ends of a run lie in few sequences, so those are drawn more often

ERROR_FLOOR = 0.01  # keeps the log of a row's error finite
LEARNT_LINK, LINK_PRICES = 0.03, (0.2, 4.0)  # a size that no link starts with; the least and most that a graph may ask
SPARSITY, HIDDEN_READING, HIDDEN_DRIFT = 0.09, 0.03, 0.02  # the penalties' weights


@dataclass(frozen=True, eq=False)
class Schedule:
    rates: Float[np.ndarray, " iteration"]
    reach: Float[np.ndarray, " iteration"]  # the share of the longest forecast that is trained on

    @classmethod
    def from_scratch(cls, rate: float, iterations: int) -> Self:
        """The forecast part of a sequence grows as training goes on: a poor model's long forecasts teach nothing."""
        progress = np.arange(iterations) / iterations
        rates = rate * np.interp(progress, [0, TURNING_POINT, 1], [1, 0.5, 0])
        return cls(rates, np.interp(progress, [0, TURNING_POINT], [FIRST_REACH, 1]))

    @classmethod
    def settling(cls, rate: float, iterations: int) -> Self:
        return cls(np.linspace(rate, 0, iterations), np.ones(iterations))

    def __getitem__(self, part: slice) -> Schedule:
        return Schedule(self.rates[part], self.reach[part])


def usual_iterations(series: Series) -> int:
    """More data can teach more."""
    wanted = ITERATIONS_PER_ROOT_CELL * np.sqrt(series.lengths.sum() * series.nodes)
    return int(np.clip(wanted, FEWEST_ITERATIONS, MOST_ITERATIONS * _shortening(series)))


def trial_iterations(series: Series, total: int) -> int:
    return min(total // 3, max(total // 6, int(USUAL_TRIAL * _shortening(series))))


def _shortening(series: Series) -> float:
    """A large network makes each step dearer, and each step teaches more."""
    return min(1, (BATCH_NODES / series.nodes) ** 0.5)


def train_members(
    members: tuple[Observer, ...], scaled: Series, warmup: int, limit: Limit, schedule: Schedule, task: Task, label: str
) -> tuple[Observer, ...]:
    """Each member learns from its own random sequences of the `scaled` series."""
    require_not_forked()
    length = int(min(LONGEST_SEQUENCE, warmup + max(task.horizon, SHORTEST_FORECAST), task.train.lengths.max()))
    size = int(np.clip(round(BATCH_NODES / scaled.nodes), 1, MOST_SEQUENCES))
    starts = Origins.between(scaled, 0, length - 1)
    ends = np.flatnonzero((starts.rows == 0) | np.append(starts.rows[1:] == 0, True))
    pool = np.concatenate([np.arange(len(starts)), ends.repeat(EXTRA_END_DRAWS)])
    last_real = last_real_values(starts)
    finishes = replace(starts, rows=starts.rows + length - 1)
    rates = schedule.rates * np.minimum(np.arange(1, len(schedule.rates) + 1) / RAMP_ITERATIONS, 1)

    prices = _link_prices(members[0], task)

    def fit_member(number: int) -> Observer:
        def batch(iteration: int) -> Batch:
            rng = task.rng(Stream.ODE_BATCHES, number, len(rates), iteration)
            chosen = rng.choice(pool, size)
            values, times = finishes[chosen].recent(length)
            rows = np.minimum(length, scaled.lengths[starts.runs[chosen]])
            longest = schedule.reach[iteration] * np.maximum(rows - min(warmup, ENOUGH_SHOWN), 1)
            shown = np.clip(rows - rng.integers(SHORTEST_SHARE * longest, longest + 1), 1, length - 1)
            return (
                *as_observations(values, np.diff(times, prepend=times[:, :1]), shown, last_real[chosen]),
                limit,
                prices,
            )

        return train(members[number], loss, batch, rates, Optimiser(), task.monitor, f"{label} {number + 1}")

    return tuple(on_devices(fit_member, range(len(members))))


def _link_prices(net: Observer, task: Task) -> Float[np.ndarray, "node sender"]:
    """A link costs less if the user believes in it, so far as the strongest links up to now bear the graph out."""
    sizes = np.abs(np.asarray(net.coupling.weights()))
    if task.graph is None or not sizes.size:
        return np.ones_like(sizes)
    found = (sizes >= np.sort(sizes, None)[-len(sizes)]) & (sizes > LEARNT_LINK)
    return np.exp(-task.graph.log_lift(found, net.coupling.sources())).clip(*LINK_PRICES).astype(sizes.dtype)


def loss(
    net: Observer,
    observations: Observations,
    there: Bool[AnyArray, "row variable batch node"],
    limit: Limit,
    prices: Float[AnyArray, "node sender"],
) -> Float[Array, ""]:
    """The log of each row's mean error, so that near and far leads count alike, and the penalties."""
    states, observed = net(observations, limit), len(limit)
    errors = (jnp.abs(states[:, :observed] - observations.values[1:]) * there[1:]).sum((2, 3))
    counts = there[1:].sum((2, 3))
    misfit = (jnp.log((errors + ERROR_FLOOR) / (counts + 1)) * counts).sum() / (counts.sum() + 1)
    links = net.coupling.weights()
    return (
        misfit
        + SPARSITY * (prices * jnp.abs(links)).sum() / len(links)
        + HIDDEN_READING * net.field.hidden_reading()
        + HIDDEN_DRIFT * jnp.log1p(jnp.square(states[:, observed:]).mean())
    )
