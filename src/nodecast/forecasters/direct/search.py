"""`direct`: from a window to the whole future in one step, by ridges and by networks on what the ridges leave."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from nodecast.data.windows import Origins, Window
from nodecast.forecasters.base import Forecaster
from nodecast.forecasters.blend import Blend
from nodecast.forecasters.direct.residual import EFFORTS, MOST_ROWS, Corrected, Trainer
from nodecast.forecasters.naive import Repeat
from nodecast.forecasters.ridge import Ridge
from nodecast.forecasters.spec import ModelSpec, Twin, always
from nodecast.forecasters.views import View
from nodecast.forecasters.weighing import weigh
from nodecast.nn.layers import Dense
from nodecast.nn.parallel import on_devices
from nodecast.nn.pooled import PooledNet
from nodecast.scoring.task import Task

POWERS = (1.0, 0.5, 0.0)
CLOSE = 1.5  # a second transform within this of the best is kept: outside the data, the two err in different ways


def fit_direct(task: Task, coupled: bool = True) -> Forecaster:
    """Unless `coupled`, each node is forecast from its own history alone."""
    trials = sorted(
        on_devices(lambda item: _Trial(task, *item), list(enumerate(_views(task, coupled)))),
        key=lambda trial: trial.error,
    )
    first, second = trials[:2]
    del trials
    if task.same_nodes:  # measuring each window against its own roughness suits real series, whose peaks differ in size
        second = _Trial(task, len(POWERS), replace(second.view, local=True))
    elif second.error > CLOSE * first.error:
        second = _Trial(task, len(POWERS), first.view)
    # With one network and a modest amount of data, the time of the longest effort is better left to the ODE.
    modest = task.same_nodes and first.trainer.rows < MOST_ROWS / 2
    nets = on_devices(lambda trial: trial.finish(EFFORTS[1] if modest else EFFORTS[-1]), [first, second])
    members = [*(net.ridge for net in nets), *nets]
    blend = Blend.of(members, weigh(task, [member.predict(task.held_out, task.horizon) for member in members]))
    if not nets[0].ridge.noise_free or task.width < 12:
        return blend
    # The fallback also learns from later origins, which show it states that no run starts from.
    short = _Trial(
        replace(task, least_future=2 / 3), len(POWERS) + 1, replace(first.view, width=max(task.width // 4, 5))
    ).finish(EFFORTS[1])
    return Guarded.fit(task, blend, nets[0], short)


def _views(task: Task, coupled: bool) -> list[View]:
    """A view for each transform. The likeliest season stays unless it clearly hurts, and others if they help."""
    coupled = coupled and task.train.nodes > 1
    views = [
        replace(View.fit(task, power), context=coupled and task.same_nodes, pooled=coupled, medians=task.same_nodes)
        for power in POWERS
    ]
    seasons: tuple[int, ...] = ()
    best = Ridge.through(views[1], task, 9000)[1] if task.seasons else np.inf
    for season in task.seasons:
        error = Ridge.through(replace(views[1], seasons=(*seasons, season)), task, 9000)[1]
        if error < best * (0.98 if seasons else 1.05):
            seasons, best = (*seasons, season), error
    return [replace(view, seasons=seasons) for view in views]


class _Trial:
    """A view's ridge and its briefly trained network, with their held-out errors."""

    def __init__(self, task: Task, number: int, view: View) -> None:
        self.view, self.trainer = view, Trainer(Ridge.through(view, task, 20_000)[0], task, number)
        self.held_out = view.examples(task, task.held_out, 20_000)
        self.model = self.trainer.train(EFFORTS[0])
        self.errors = [self.held_out.error(self.model.ridge.linear(self.held_out.inputs)), self._error(self.model)]
        self.error = min(
            task.error(model.predict(task.held_out, task.horizon)) for model in (self.model.ridge, self.model)
        )

    def finish(self, most: int) -> Corrected:
        """Train for longer while that pays: noisy data is soon overfitted, and clean data hardly ever."""
        for effort in EFFORTS[1:]:
            if effort > min(most, 2 * self.trainer.rows) or self.errors[-1] > 0.97 * self.errors[-2]:
                break
            longer = self.trainer.train(effort)
            self.errors.append(self._error(longer))
            self.model = longer if self.errors[-1] < self.errors[-2] else self.model
        return self.model

    def _error(self, model: Corrected) -> float:
        return self.held_out.error(model.outputs(self.held_out.inputs, self.held_out.nodes))


@dataclass(frozen=True, eq=False)
class Guarded(Forecaster):
    """A sharp forecaster that gives way, node by node, to a short-window one and then to the last value.

    Each is expected to err by its held-out error, times the square of how strange the window is to it.
    """

    sharp: Forecaster
    probe: Corrected  # the part of `sharp` that measures strangeness
    short: Corrected
    last: Repeat
    errors: tuple[float, ...]
    widest: Float[np.ndarray, " target"]  # the range of the data
    usual: tuple[float, ...]  # the strangeness that 98% of the held-out windows stay under

    @classmethod
    def fit(cls, task: Task, sharp: Forecaster, probe: Corrected, short: Corrected) -> Guarded:
        last = Repeat.fit(task, 1)
        errors = tuple(task.error(model.predict(task.held_out, task.horizon)) + 1e-30 for model in (sharp, short, last))
        usual = tuple(float(np.quantile(model.strangeness(task.held_out), 0.98)) + 1e-30 for model in (probe, short))
        values = task.train.values[..., : task.train.targets]
        widest = np.nanmax(values, (0, 1, 2)) - np.nanmin(values, (0, 1, 2))
        return cls(sharp, probe, short, last, errors, widest, usual)

    def predict(self, origins: Origins, steps: int) -> Window:
        trusts, expected = [], np.log(self.errors[2])
        for probe, rung in ((self.short, 1), (self.probe, 0)):
            strange = np.maximum(probe.strangeness(origins) / self.usual[rung], 1)[:, None, :, None]
            # The last value gets no such penalty, so a single power of it weighs the short window against that.
            own = np.log(self.errors[rung]) + 2 * np.log(strange)
            trusts.append(np.where(strange > 1, np.clip(0.5 + expected - own + rung * np.log(strange), 0, 1), 1))
            expected = np.minimum(expected, own)
        last = self.last.predict(origins, 1)
        path = np.zeros_like(last).repeat(steps, 1)  # at first, as changes from the last value
        for model, share in ((self.short, trusts[0] * (1 - trusts[1])), (self.sharp, trusts[1])):
            if share.any():
                part = model.predict(origins, steps)
                part -= last
                np.add(path, np.multiply(part, share, out=part), out=path, where=share > 0)
        # Whatever slips through still cannot move far beyond both the data's range and the window's own speed.
        speed = np.abs(np.diff(origins.past(np.arange(4))[..., : last.shape[-1]], axis=1)).max(1)
        for step in range(steps):
            reach = self.widest + 3 * np.nan_to_num(speed) * (step + 1)
            path[:, step] = last[:, 0] + path[:, step].clip(-reach, reach)
        return path

    def refit(self, task: Task) -> Guarded:
        return replace(self, sharp=self.sharp.refit(task))


DIRECT = ModelSpec(
    fit=fit_direct,
    stores={"Corrected": Corrected, "Guarded": Guarded, "PooledNet": PooledNet, "Dense": Dense},
    options=("coupled",),
    suits=always,
    reads_future=True,
    twin=Twin("direct", {"coupled": False}),
)
