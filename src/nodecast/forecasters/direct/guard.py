"""On noise-free data a ridge reads very high differences, and would explode on a window unlike those it has seen."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float

from nodecast.data.node_change import NodeChange
from nodecast.data.windows import Origins, Window
from nodecast.forecasters.base import Forecaster
from nodecast.forecasters.direct.residual import RidgeWithNet
from nodecast.forecasters.direct.witnesses import Witnesses
from nodecast.forecasters.naive import Repeat
from nodecast.scoring.new_rows import NewRows
from nodecast.scoring.task import Task

USUAL_SHARE = 0.98  # of the held-out windows count as not strange
SPEED_STEPS, SPEED_MARGIN = 4, 3  # a forecast may move by the data's range, and so many times the window's top speed
SHIFTED_SHARE = 0.15  # of a run's nodes: with so many strange, held-out errors say little of the others either
MOST_REVISED = 0.07  # of a forecast's departure, by one more step of history
SETTLING_DOUBT = 0.1  # of the change that settling gives: forecasts that differ by less agree well enough
TINY = 1e-30

Strangeness = Float[np.ndarray, "origin 1 node 1"]
Trust = Float[np.ndarray, "origin 1 node _target"]


@dataclass(frozen=True, eq=False)
class Guarded(Forecaster):
    """A precise forecaster that gives way, node by node, to a short-window one and then to the last value.

    Each is expected to err by its held-out error, times the square of how strange the window is to it. Where a
    whole run is strange, they must also agree, and the last value goes on settling as it has been. There, what
    `witnesses` agree on comes first.
    """

    precise: Forecaster
    probe: RidgeWithNet  # the part of `precise` that measures strangeness
    short: RidgeWithNet
    last: Repeat
    errors: tuple[float, ...]  # of those three forecasters
    widest: Float[np.ndarray, " target"]  # the range of the data
    usual: tuple[float, ...]  # the strangeness that is usual for `probe`, and for `short`
    witnesses: Witnesses | None = None

    @classmethod
    def fit(cls, task: Task, precise: Forecaster, probe: RidgeWithNet, short: RidgeWithNet) -> Guarded:
        last, origins = Repeat.fit(task, 1), task.held_out
        errors = tuple(task.error(model.predict(origins, task.horizon)) + TINY for model in (precise, short, last))
        usual = tuple(float(np.quantile(model.strangeness(origins), USUAL_SHARE)) + TINY for model in (probe, short))
        values = task.train.values[..., : task.train.targets]
        widest = np.nanmax(values, (0, 1, 2)) - np.nanmin(values, (0, 1, 2))
        return cls(precise, probe, short, last, errors, widest, usual, Witnesses.fit(task, errors[-1]))

    def predict(self, origins: Origins, steps: int) -> Window:
        last = self.last.predict(origins, 1)
        window = origins.past(np.arange(SPEED_STEPS))[..., : last.shape[-1]]
        changes = np.nan_to_num(window[:, :-1] - window[:, 1:])  # the latest first
        precise_trust, short_trust, shifted = self._trusts(origins)
        path = np.zeros_like(last).repeat(steps, 1)  # at first, as changes from the last value
        if shifted.any():
            settling = np.where(shifted, _settling(changes, self.short.ridge.view.horizon), 0)
            short = self.short.predict(origins, settling.shape[1])
            precise_agrees, short_agrees = self._agreements(origins, short, last + settling)
            precise_trust = np.minimum(precise_trust, np.where(shifted, precise_agrees, 1))
            short_trust = np.minimum(short_trust, np.where(shifted, short_agrees, 1))
            path += (1 - precise_trust) * (1 - short_trust) * settling[:, :steps]
        for model, share in ((self.short, short_trust * (1 - precise_trust)), (self.precise, precise_trust)):
            if share.any():  # in place, as a large forecast's time goes on new arrays
                part = model.predict(origins, steps)
                part -= last
                np.add(path, np.multiply(part, share, out=part), out=path, where=share > 0)
        if self.witnesses and shifted.any():
            agreed, change = self.witnesses.verdict(origins, short)
            np.copyto(path, change[:, :steps], where=shifted & agreed)
        speed = np.abs(changes).max(1)
        for step in range(steps):
            reach = self.widest + SPEED_MARGIN * speed * (step + 1)
            path[:, step] = last[:, 0] + path[:, step].clip(-reach, reach)
        return path

    def refit(self, task: Task) -> Guarded:
        return replace(self, precise=self.precise.refit(task))

    def update(self, task: NewRows) -> Guarded:
        return replace(self, precise=self.precise.update(task))

    def with_nodes(self, change: NodeChange, task: NewRows) -> Guarded:
        parts = {name: getattr(self, name) for name in ("precise", "probe", "short", "last", "witnesses")}
        return replace(self, **{name: part and part.with_nodes(change, task) for name, part in parts.items()})

    def _agreements(self, origins: Origins, short: Window, simple: Window) -> tuple[Trust, Trust]:
        """Whether the two forecasters' departures from a `simple` forecast are borne out.

        The precise one's must be by the short one, and the short one's by its own forecast of one step earlier.
        """
        steps = simple.shape[1]
        before = Origins(origins.series, origins.runs, np.maximum(origins.rows - 1, 0))
        precise = self.precise.predict(origins, steps)
        revision = self.short.predict(before, steps) - np.concatenate([origins.last(), short[:, :-1]], 1)
        slack = np.log(SETTLING_DOUBT) + _log_size(simple - origins.last())
        with np.errstate(invalid="ignore"):  # a forecast that has exploded agrees with nothing
            departure = np.logaddexp(_log_size(short - simple), slack)
            shared = np.minimum(departure, np.logaddexp(_log_size(precise - simple), slack))
            margins = shared - _log_size(precise - short), departure + np.log(MOST_REVISED) - _log_size(revision)
        return np.nan_to_num(_share(margins[0])), np.nan_to_num(_share(margins[1]))

    def _trusts(self, origins: Origins) -> tuple[Trust, Trust, Bool[np.ndarray, "origin 1 1 1"]]:
        """How far the precise forecaster is trusted against the other two, and the short one against the last value.

        Also gives the origins at which so many nodes are strange that the system itself is another.
        """
        precise_strange, short_strange = (
            np.log(np.maximum(probe.strangeness(origins) / usual, 1))[:, None, :, None]
            for probe, usual in zip((self.probe, self.short), self.usual, strict=True)
        )
        precise_error, short_error, last_error = np.log(self.errors)
        best_other = np.minimum(last_error, short_error + 2 * short_strange)
        precise_trust = _trust(precise_strange, best_other - precise_error - 2 * precise_strange)
        # A strange window is hard for the last value too, so only one power of the strangeness sets the two apart.
        short_trust = _trust(short_strange, last_error - short_error - short_strange)
        return precise_trust, short_trust, np.mean(precise_strange > 0, 2, keepdims=True) > SHIFTED_SHARE


def _trust(log_strangeness: Strangeness, log_advantage: Strangeness) -> Trust:
    """Full for a usual window."""
    return np.where(log_strangeness > 0, _share(log_advantage), 1)


def _share(log_advantage: Trust) -> Trust:
    """A half where both sides are expected to err alike."""
    return np.clip(0.5 + log_advantage, 0, 1)


def _log_size(gaps: Window) -> Trust:
    return np.log(np.abs(gaps).mean(1, keepdims=True) + TINY)


def _settling(changes: Float[np.ndarray, "origin lag node variable"], steps: int) -> Window:
    """Where the changes are dying away, what is still to come if they go on doing so at the same rate."""
    latest, before = changes[:, :1], changes[:, 1:2]
    ratio = latest / np.where(before == 0, np.inf, before)
    ratio = np.where((ratio > 0) & (ratio < 1), ratio, 0)
    return latest * np.cumsum(ratio ** np.arange(1, steps + 1)[:, None, None], 1)
