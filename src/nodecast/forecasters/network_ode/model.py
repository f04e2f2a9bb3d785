"""The network ODE as a forecaster and a mechanism."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from jaxtyping import Float, Int

from nodecast.data.graph import GraphPrior
from nodecast.data.node_change import NodeChange
from nodecast.data.scaling import Scaling
from nodecast.data.series import Series
from nodecast.data.windows import Origins, Window
from nodecast.errors import NodecastError, require_count
from nodecast.forecasters.base import Forecaster, in_batches
from nodecast.forecasters.network_ode.inputs import as_forcing, history_then_blanks
from nodecast.forecasters.network_ode.regrouping import with_nodes
from nodecast.forecasters.network_ode.training import Schedule, train_members, trial_iterations, usual_iterations
from nodecast.forecasters.ridge import Ridge
from nodecast.forecasters.spec import ModelSpec, Twin
from nodecast.mechanism.base import LinkEffects, Mechanism, Paths, States
from nodecast.mechanism.intervention import Intervention, cut_slots, resting_levels
from nodecast.mechanism.screening import candidate_sources
from nodecast.nn.layers import Dense
from nodecast.nn.network.coupling import Coupling
from nodecast.nn.network.field import NetworkField
from nodecast.nn.network.filter import LearntFilter
from nodecast.nn.network.forcing import Cuts
from nodecast.nn.network.observer import Observer, step_drivers
from nodecast.nn.parallel import compiled
from nodecast.scoring.new_rows import NewRows
from nodecast.scoring.task import Task
from nodecast.seeds import Stream

MEMBERS = 2
LONGEST_WARMUP = 16
LIMIT_MARGIN, LIMIT_FACTOR = 3, 2  # a scaled state stays within the margin plus the factor times the data's largest

MOST_DENSE, CANDIDATES = 400, 16  # a larger network learns its links among each node's likeliest sources
SCREENING_ORIGINS, SCREENING_LAGS, SCREENING_LEAD = 3000, 4, 2

FEWEST_ALLOWED_ITERATIONS = 6
PROMISING_RATIO, NEAR_LEADS = 0.93, 4  # of a trial's held-out error to the rival's, at the near leads or at all
REFIT_RATE, REFIT_SHORTENING = 0.001, 10
UPDATE_RATE = 0.0004  # lower, as updates follow each other with no check on held-out data


@dataclass(frozen=True, eq=False)
class NetworkODE(Forecaster, Mechanism):
    name: ClassVar[str] = "network-ode"
    clear_win: ClassVar[float] = 0.75  # it can win narrowly by each node's own dynamics, with links that mean nothing
    form_error: ClassVar[float] = 0.35  # nothing in its training says what a node would do without its sources

    scaling: Scaling
    members: tuple[Observer, ...]
    warmup: int  # the rows of history that are solved through
    limit: Float[np.ndarray, "variable 1 node"]  # on the scaled values
    rest: Float[np.ndarray, "variable 1 node"]  # the scaled level at which a node often rests; NaN if it has none
    error_ratio: float = 1.0  # the held-out error over the rival's
    iterations: int | None = None  # as the user chose them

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
        total = usual_iterations(task.train) if iterations is None else iterations
        require_count("iterations", total, FEWEST_ALLOWED_ITERATIONS)
        schedule, trial = Schedule.from_scratch(learning_rate, total), trial_iterations(task.train, total)
        model = cls.untrained(task, coupled)._trained(task, task.train, schedule[:trial], "trial")
        settling = Schedule.settling(learning_rate / 2, max(trial // 3, 1))
        best = model._trained(task, task.train, settling, "trial end")
        rival = Ridge.fit(task).predict(task.held_out, task.horizon) if rival is None else rival
        path = best.predict(task.held_out, task.horizon)
        promising = any(
            task.error(path, leads) < PROMISING_RATIO * task.error(rival, leads) for leads in (NEAR_LEADS, None)
        )
        if promising or iterations is not None:
            model = model._trained(task, task.train, schedule[trial:], "training")
            if task.error(longer := model.predict(task.held_out, task.horizon)) < task.error(path):
                best, path = model, longer
        ratio = task.error(path) / (task.error(rival) + 1e-300)  # a rival may be exact
        return replace(best, error_ratio=ratio, iterations=iterations)

    @classmethod
    def untrained(cls, task: Task, coupled: bool = True) -> Self:
        series, scaling = task.reference, Scaling.fit(task.reference, True)
        senders = _senders(series, scaling, task.graph) if coupled else np.zeros((series.nodes, 0), int)
        members = tuple(
            Observer(series.nodes, series.unknown, series.known, senders, task.rng(Stream.INITIAL_WEIGHTS, number))
            for number in range(MEMBERS)
        )
        scaled = scaling.apply(series.values)[..., : series.unknown]
        limit = LIMIT_MARGIN + LIMIT_FACTOR * np.nan_to_num(np.fmax.reduce(np.abs(scaled), (0, 1)))
        limit, rest = (part.T[:, None].astype(np.float32) for part in (limit, resting_levels(scaled)))
        return cls(scaling, members, min(task.width, LONGEST_WARMUP), limit, rest)

    def refit(self, task: Task) -> Self:
        total = self.iterations or usual_iterations(task.train)
        schedule = Schedule.settling(REFIT_RATE, max(total // REFIT_SHORTENING, 1))
        return self._trained(task, task.everything, schedule, "refit")

    def update(self, task: NewRows) -> Self:
        steps = round(task.effort * (self.iterations or usual_iterations(task.train)))
        return self._trained(task, task.train, Schedule.settling(UPDATE_RATE, steps), "update") if steps else self

    def with_nodes(self, change: NodeChange, task: Task) -> Self:
        fresh = self.untrained(task, coupled=self.members[0].coupling.links.size > 0)
        members = tuple(with_nodes(*pair, change) for pair in zip(self.members, fresh.members, strict=True))
        limit, rest = (change.carried(*pair, axis=-1) for pair in ((self.limit, fresh.limit), (self.rest, fresh.rest)))
        return replace(
            self, scaling=change.scaling(self.scaling, fresh.scaling), members=members, limit=limit, rest=rest
        )

    def predict(self, origins: Origins, steps: int) -> Window:
        return self.paths(origins, steps).mean(0)

    def paths(self, origins: Origins, steps: int, intervention: Intervention | None = None) -> Paths:
        cuts = [self._cuts(member, intervention) for member in self.members]

        def solve(some: Origins) -> Float[np.ndarray, "batch member step node target"]:
            observations = history_then_blanks(some, self.scaling, self.warmup, steps)
            forcing = None if intervention is None else as_forcing(intervention, some, self.scaling, self.warmup)
            pairs = zip(self.members, cuts, strict=True)
            states = np.stack([_solve(member, observations, self.limit, forcing, cut) for member, cut in pairs])
            return states[:, -steps:, : origins.series.targets].transpose(3, 0, 1, 4, 2)

        paths = self.scaling.undo(in_batches(solve, origins).astype(float)).swapaxes(0, 1)
        if intervention is None:
            return paths
        # A state is read before its own row's forcing.
        held, values = intervention.held[origins.runs, 1:], intervention.values[origins.runs, 1:]
        return np.where(held, values, paths + values)

    def states(self, origins: Origins) -> States:
        observations = history_then_blanks(origins, self.scaling, self.warmup, 1)
        states = np.stack([_filtered(member, observations, self.limit) for member in self.members])
        return states.transpose(0, 2, 3, 1).astype(float)

    def slope(self, states: States, origins: Origins) -> States:
        drivers = step_drivers(history_then_blanks(origins, self.scaling, 1, 1))[0]
        pairs = zip(self.members, states.transpose(0, 3, 1, 2).astype(np.float32), strict=True)
        slopes = np.stack([_slope(member, state, drivers) for member, state in pairs])
        return slopes.transpose(0, 2, 3, 1).astype(float)

    def link_effects(self, origins: Origins, steps: int) -> LinkEffects:
        """Link j → i moves node i's forecast by A[i, j] · Σ_c pull[c, i] · message[c, j], averaged over the members."""

        def solve(some: Origins) -> Float[np.ndarray, "batch 2 member channel node"]:
            observations = history_then_blanks(some, self.scaling, self.warmup, 1)
            by_member = np.array([_pulls(member, observations, self.limit, steps) for member in self.members])
            return by_member.transpose(3, 1, 0, 2, 4)

        pulls, messages = in_batches(solve, origins).swapaxes(0, 1)
        by_source = np.ascontiguousarray((messages - messages.mean(0)).transpose(3, 0, 1, 2))
        sources = self.members[0].coupling.sources()
        links = np.stack([member.coupling.weights() for member in self.members]) / len(self.members)

        def on(target: int, slots: Int[np.ndarray, " link"]) -> Float[np.ndarray, "origin link"]:
            by_member = np.einsum("omc,lomc->oml", pulls[..., target], by_source[sources[target, slots]])
            return (by_member * links[:, target, slots]).sum(1).astype(float)

        return LinkEffects(sources, np.abs(links).sum(0), on)

    def _trained(self, task: Task, series: Series, schedule: Schedule, stage: str) -> Self:
        scaled = series.with_values(self.scaling.apply(series.values).astype(np.float32))
        members = train_members(self.members, scaled, self.warmup, self.limit, schedule, task, f"{self.name} {stage}")
        return replace(self, members=members)

    def _cuts(self, member: Observer, intervention: Intervention | None) -> Cuts | None:
        if intervention is None or not intervention.cuts:
            return None
        silence = np.where(np.isnan(self.rest[0]), 0, _messages_at(member, np.nan_to_num(self.rest)))
        return Cuts(cut_slots(intervention.cuts, member.coupling.sources()), silence)


def _senders(series: Series, scaling: Scaling, graph: GraphPrior | None) -> Int[np.ndarray, "node sender"] | None:
    if series.nodes <= MOST_DENSE:
        return None
    origins = Origins.between(series, 0, SCREENING_LEAD).thin(SCREENING_ORIGINS)
    windows = origins.past(np.arange(SCREENING_LAGS)), origins.future(SCREENING_LEAD)
    past, later = (np.nan_to_num(scaling.apply(window)[..., 0]) for window in windows)
    return candidate_sources(past, later[:, -1], CANDIDATES, believed=graph.believed if graph else None)


_solve = compiled(Observer.__call__)
_filtered = compiled(Observer.filtered)
_slope = compiled(Observer.slope)
_pulls = compiled(Observer.pulls, static_argnums=3)
_messages_at = compiled(Observer.messages_at)

NETWORK_ODE = ModelSpec(
    fit=NetworkODE.fit,
    stores={
        "NetworkODE": NetworkODE,
        "Observer": Observer,
        "Coupling": Coupling,
        "NetworkField": NetworkField,
        "LearntFilter": LearntFilter,
        "Dense": Dense,
    },
    options=("iterations", "learning_rate", "coupled"),
    suits=lambda task: task.same_nodes,
    reads_future=True,
    reads_graph=True,
    twin=Twin(NetworkODE.name, {"coupled": False}),
    finds_links=True,
    wants_rival=True,
)
