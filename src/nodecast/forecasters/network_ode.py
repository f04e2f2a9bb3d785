"""`network-ode`: one hidden network and its dynamics, learnt from many runs or from one long series."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Bool, Float, Int

from nodecast.data.scaling import Scaling
from nodecast.data.series import Series
from nodecast.data.windows import Origins, Window
from nodecast.errors import NodecastError, require_count
from nodecast.forecasters.base import Forecaster, in_batches
from nodecast.forecasters.ridge import Ridge
from nodecast.forecasters.spec import ModelSpec, Twin
from nodecast.mechanism.base import LinkEffects, Mechanism, Paths, States
from nodecast.mechanism.intervention import Intervention
from nodecast.mechanism.screening import candidate_sources
from nodecast.nn.layers import Dense
from nodecast.nn.network.observer import Forcing, Observer, Rows
from nodecast.nn.parallel import compiled, on_devices
from nodecast.nn.train import Batch, Optimiser, train
from nodecast.scoring.task import Task
from nodecast.seeds import Stream

MEMBERS = 2
LONGEST_WARMUP, LONGEST_SEQUENCE = 16, 26
BATCH_NODES = 120
MOST_DENSE, CANDIDATES = 400, 16  # a larger network learns its links among each node's likeliest sources
SPARSITY = 0.09
Schedule = Float[np.ndarray, " step"]


@dataclass(frozen=True, eq=False)
class NetworkODE(Forecaster, Mechanism):
    name: ClassVar[str] = "network-ode"
    scaling: Scaling
    members: tuple[Observer, ...]
    warmup: int  # the rows of history that are solved through
    limit: Float[np.ndarray, "variable 1 node"]  # on the scaled values
    rest: Float[np.ndarray, "variable 1 node"]  # the scaled level at which a node often rests; NaN if it has none
    error_ratio: float = 1.0  # the held-out error over the rival's

    @classmethod
    def fit(
        cls,
        task: Task,
        iterations: int | None = None,
        learning_rate: float = 0.008,
        coupled: bool = True,
        rival: Window | None = None,
    ) -> Self:
        """Training ends after a trial unless it is gaining on the `rival` forecast, which by default is ridge's."""
        if not task.same_nodes:
            raise NodecastError(
                "network-ode learns one network, so it needs the same nodes in every run. Use 'auto' or 'tagode'."
            )
        series, scaling = task.train, Scaling.fit(task.train, True)
        steps = _iterations(series) if iterations is None else iterations
        require_count("iterations", steps, 6)
        senders = _senders(task, scaling) if coupled else np.zeros((series.nodes, 0), int)
        members = tuple(
            Observer(series.nodes, series.unknown, 2 * series.known, senders, task.rng(Stream.INITIAL_WEIGHTS, number))
            for number in range(MEMBERS)
        )
        model = cls(scaling, members, min(task.width, LONGEST_WARMUP), *_limit_and_rest(series, scaling))
        progress, trial = np.arange(steps) / steps, min(steps // 3, max(steps // 6, 600))
        rates = learning_rate * np.interp(progress, [0, 0.6, 1], [1, 0.5, 0])
        # The forecast part of a sequence grows as training goes on: a poor model's long forecasts teach nothing.
        stretch = np.interp(progress, [0, 0.6], [0.2, 1])
        model = model._trained(task, series, rates[:trial], stretch[:trial], "network-ode trial")
        settling = np.linspace(learning_rate / 2, 0, trial // 3)
        best = model._trained(task, series, settling, np.ones(trial), "network-ode trial end")
        rival = Ridge.fit(task).predict(task.held_out, task.horizon) if rival is None else rival
        path = best.predict(task.held_out, task.horizon)
        if iterations or any(task.error(path, leads) < 0.93 * task.error(rival, leads) for leads in (4, None)):
            model = model._trained(task, series, rates[trial:], stretch[trial:], "network-ode")
            if task.error(longer := model.predict(task.held_out, task.horizon)) < task.error(path):
                best, path = model, longer
        return replace(best, error_ratio=task.error(path) / (task.error(rival) + 1e-300))

    def refit(self, task: Task) -> Self:
        steps = _iterations(task.train) // 10
        return self._trained(task, task.everything, np.linspace(0.001, 0, steps), np.ones(steps), "network-ode refit")

    def predict(self, origins: Origins, steps: int) -> Window:
        return self.paths(origins, steps).mean(0)

    def paths(self, origins: Origins, steps: int, intervention: Intervention | None = None) -> Paths:
        targets = origins.series.targets

        def solve(some: Origins) -> np.ndarray:
            rows = self._rows(some, steps)

            def states_of(member: Observer) -> Array:
                return _solve(member, rows, self.limit, intervention and self._forcing(member, intervention, some.runs))

            states = np.stack([states_of(member) for member in self.members])
            return states[:, -steps:, :targets].transpose(3, 0, 1, 4, 2)

        paths = self.scaling.undo(in_batches(solve, origins).astype(float)).swapaxes(0, 1)
        return intervention.pin(paths + intervention.values[:, 1:]) if intervention else paths

    def states(self, origins: Origins) -> States:
        rows = self._rows(origins, 1)
        return np.stack([member.filtered(rows, self.limit) for member in self.members]).transpose(0, 2, 3, 1)

    def slope(self, states: States, origins: Origins) -> States:
        drivers = np.concatenate(self._rows(origins, 1).drivers[-2:])
        pairs = zip(self.members, states.transpose(0, 3, 1, 2), strict=True)
        return np.stack([member.slope(state, drivers) for member, state in pairs]).transpose(0, 2, 3, 1)

    def link_effects(self, origins: Origins, steps: int) -> LinkEffects:
        """Link j → i moves node i's forecast by A[i, j] · Σ_c pull[c, i] · message[c, j]."""

        def solve(some: Origins) -> np.ndarray:
            rows = self._rows(some, 1)
            by_member = np.stack([_pulls(member, rows, self.limit, steps) for member in self.members])
            return by_member.transpose(3, 1, 0, 2, 4)

        both = in_batches(solve, origins)
        pull, message = both[:, 0], both[:, 1]
        message = np.ascontiguousarray((message - message.mean(0)).transpose(3, 0, 1, 2))
        sources = self.members[0].sources()
        links = np.stack([np.asarray(member.coupling()) for member in self.members]) / len(self.members)

        def on(target: int, slots: Int[np.ndarray, " link"]) -> Float[np.ndarray, "origin link"]:
            by_member = np.einsum("omc,lomc->oml", pull[..., target], message[sources[target, slots]])
            return (by_member * links[:, target, slots]).sum(1).astype(float)

        return LinkEffects(sources, np.abs(links).sum(0), on)

    def _trained(self, task: Task, series: Series, rates: Schedule, stretch: Schedule, label: str) -> Self:
        length = int(min(LONGEST_SEQUENCE, self.warmup + max(task.horizon, 6), task.train.lengths.max()))
        size = int(np.clip(round(BATCH_NODES / series.nodes), 1, 16))
        starts = Origins.between(
            series.with_values(self.scaling.apply(series.values).astype(np.float32)), 0, length - 1
        )
        # The ends of a run lie in few sequences, so those are drawn more often.
        ends = np.flatnonzero((starts.rows == 0) | np.append(starts.rows[1:] == 0, True))
        pool = np.concatenate([np.arange(len(starts)), ends.repeat(3)])
        finishes = replace(starts, rows=starts.rows + length - 1)
        rates = rates * np.minimum(np.arange(1, len(rates) + 1) / 30, 1)

        def fit_member(number: int) -> Observer:
            def batch(step: int) -> Batch:
                rng = task.rng(Stream.ODE_BATCHES, number, len(rates), step)
                chosen = finishes[rng.choice(pool, size)]
                values, times = chosen.recent(length)
                rows = np.minimum(length, series.lengths[chosen.runs])
                free = stretch[step] * np.maximum(rows - min(self.warmup, 12), 1)
                shown = np.clip(rows - rng.integers(0.7 * free, free + 1), 1, length - 1)
                return (*_as_rows(values, np.diff(times, prepend=times[:, :1]), series.unknown, shown), self.limit)

            return train(self.members[number], _loss, batch, rates, Optimiser(), task.monitor, f"{label} {number + 1}")

        return replace(self, members=tuple(on_devices(fit_member, range(len(self.members)))))

    def _rows(self, origins: Origins, steps: int) -> Rows:
        values, times = origins.recent(self.warmup)
        future = np.full((len(origins), steps, *values.shape[2:]), np.nan)
        future[..., origins.series.unknown :] = origins.known(steps)
        # No time passes before a run starts.
        gaps = np.diff(times, prepend=times[:, :1]) * (origins.rows[:, None] > np.arange(self.warmup)[::-1])
        gaps = np.concatenate([gaps, np.ones((len(origins), steps))], 1)
        values = self.scaling.apply(np.concatenate([values, future], 1))
        return _as_rows(values, gaps, origins.series.unknown, np.full(len(origins), self.warmup))[0]

    def _forcing(self, member: Observer, intervention: Intervention, runs: Int[np.ndarray, " origin"]) -> Forcing:
        held, values = intervention.held[runs], intervention.values[runs]
        scaled = self.scaling.apply(values) - np.where(held, 0, self.scaling.apply(np.zeros_like(values)))
        margins = ((0, 0), (self.warmup - 1, 0), (0, 0), (0, len(self.limit) - held.shape[-1]))
        held, scaled = (np.pad(part, margins).transpose(1, 3, 0, 2).astype(np.float32) for part in (held, scaled))
        sources = member.sources()
        cut = np.zeros(sources.shape, np.float32)
        for source, target in intervention.cuts:
            cut[target, sources[target] == source] = 1
        # Data cannot tell a link's constant part from its target's own dynamics. A source with a resting level, such
        # as no cases, is taken to do nothing from there.
        silence = np.where(np.isnan(self.rest[0]), 0, _message_at(member, np.nan_to_num(self.rest)))
        return Forcing(held, scaled, (np.arange(len(held)) >= self.warmup - 1).astype(np.float32), cut, silence)


def _iterations(series: Series) -> int:
    """More data can teach more, and a large network makes each step dearer."""
    wanted = 27 * np.sqrt(series.lengths.sum() * series.nodes)
    return int(np.clip(wanted, 300, 6800 * min(1, (BATCH_NODES / series.nodes) ** 0.5)))


def _limit_and_rest(series: Series, scaling: Scaling) -> tuple[np.ndarray, np.ndarray]:
    """A node rests at its floor if a quarter of its values pile up there."""
    scaled = scaling.apply(series.values)[..., : series.unknown]
    table = pd.DataFrame(scaled.transpose(0, 1, 3, 2).reshape(-1, series.unknown * series.nodes))
    low, floor, high = table.quantile([0.05, 0.15, 0.3]).to_numpy().reshape(3, series.unknown, 1, -1)
    limit = 3 + 2 * table.abs().max().fillna(0).to_numpy().reshape(floor.shape)
    return limit.astype(np.float32), np.where((high - low < 0.25)[:1], floor, np.nan).astype(np.float32)


def _senders(task: Task, scaling: Scaling) -> Int[np.ndarray, "node sender"] | None:
    if task.train.nodes <= MOST_DENSE:
        return None
    origins = Origins.between(task.train, 0, 2).thin(3000)
    past, later = (
        np.nan_to_num(scaling.apply(part)[..., 0]) for part in (origins.past(np.arange(4)), origins.future(2))
    )
    return candidate_sources(past, later[:, -1], CANDIDATES)


def _as_rows(
    values: Window, gaps: Float[np.ndarray, "origin row"], unknown: int, shown: Int[np.ndarray, " origin"]
) -> tuple[Rows, Bool[np.ndarray, "row variable origin node"]]:
    """Rows of which the first `shown` are seen, and which cells are there to be scored."""
    cells = values.transpose(1, 3, 0, 2).astype(np.float32, order="C")
    there = ~np.isnan(cells[:, :unknown])
    seen = there & (np.arange(len(cells))[:, None] < shown)[:, None, :, None]
    cells[np.isnan(cells)] = 0
    # A node starts from its first observation, even if that comes later.
    cells[:1, :unknown] = np.take_along_axis(cells[:, :unknown] * seen, seen.argmax(0)[None], 0)
    rows = Rows(cells[:, :unknown], seen.astype(np.float32), gaps.T[..., None].astype(np.float32), cells[:, unknown:])
    return rows, there


def _loss(net: Observer, rows: Rows, there: Array, limit: Array) -> Array:
    """The log of each row's mean error, so that near and far leads count alike, and a penalty on the links."""
    states = net(rows, limit)
    errors = (jnp.abs(states[:, : len(limit)] - rows.values[1:]) * there[1:]).sum((2, 3))
    counts = there[1:].sum((2, 3))
    misfit = (jnp.log((errors + 0.01) / (counts + 1)) * counts).sum() / (counts.sum() + 1)
    unrest = jnp.log1p(jnp.square(states[:, len(limit) :]).mean())  # keeps the hidden state from drifting
    return (
        misfit
        + SPARSITY * jnp.abs(net.coupling()).sum() / len(net.links)
        + 0.03 * net.hidden_messages()
        + 0.02 * unrest
    )


_solve = compiled(Observer.__call__)
_pulls = compiled(Observer.pulls, static_argnums=3)
_message_at = compiled(Observer.message_at)

NETWORK_ODE = ModelSpec(
    fit=NetworkODE.fit,
    stores={"NetworkODE": NetworkODE, "Observer": Observer, "Dense": Dense},
    options=("iterations", "learning_rate", "coupled"),
    suits=lambda task: task.same_nodes,
    reads_future=True,
    twin=Twin("network-ode", {"coupled": False}),
    finds_links=True,
    wants_rival=True,
)
