"""The model `equations`, as a forecaster and a mechanism."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from jaxtyping import Float, Int

from nodecast.data.node_change import NeedsNewFit, NodeChange
from nodecast.data.scaling import Scaling
from nodecast.data.series import Series
from nodecast.data.windows import Origins, Window
from nodecast.errors import NodecastError
from nodecast.forecasters.base import Forecaster
from nodecast.forecasters.equations.cuts import without_links
from nodecast.forecasters.equations.doubt import FOLDS, MEMBERS, Findings
from nodecast.forecasters.equations.estimate import Fit, Round
from nodecast.forecasters.equations.formula import evaluate
from nodecast.forecasters.equations.law import Law, Term
from nodecast.forecasters.equations.library import Constant, Family, Form
from nodecast.forecasters.equations.menu import Formulas, Menu
from nodecast.forecasters.equations.promise import is_promising
from nodecast.forecasters.equations.search import EXACT, resumed, rough_fits, winner
from nodecast.forecasters.equations.seeding import is_seeded
from nodecast.forecasters.equations.segments import Segments
from nodecast.forecasters.equations.space import Noise, Space
from nodecast.forecasters.equations.tracking import Tracker
from nodecast.forecasters.equations.unreached import with_untested_links
from nodecast.forecasters.equations.verdict import Verdict, verdict_on
from nodecast.forecasters.spec import ModelSpec, Twin
from nodecast.mechanism.base import LinkEffects, Mechanism, Paths, States
from nodecast.mechanism.intervention import Intervention
from nodecast.scoring.new_rows import NewRows
from nodecast.scoring.task import Task
from nodecast.seeds import Stream

MOST_SERIES, MOST_VARIABLES = 600, 4  # in all, and of one node, that the future does not give
EVIDENT = 2 / 3  # its errors a step ahead, over those without a law
SEARCH_ROWS, FINAL_ROWS = 640, 3200


@dataclass(frozen=True, eq=False)
class Equations(Forecaster, Mechanism):
    name: ClassVar[str] = "equations"
    any_horizon: ClassVar[bool] = True

    law: Law
    members: Law
    hints: Law
    verdict: Verdict
    tracker: Tracker
    family: Family
    scaling: Scaling
    error_ratio: float = 1.0

    @classmethod
    def fit(cls, task: Task, terms: Formulas = (), law: Formulas | None = None, coupled: bool = True) -> Self:
        if refusal := _refusal(task):
            raise NodecastError(refusal)
        data = Segments.to_learn_from(task.train, SEARCH_ROWS)
        menu = Menu.of(data, terms, law, coupled)
        with np.errstate(all="ignore"):
            fits = rough_fits(menu, data, task.graph)
            if not fits:
                raise NodecastError("No law could be solved on this data. Check any terms that you gave.")
            model, plain = cls._of(winner(fits), task), [fit for fit in fits if not fit.law.hidden]
            if model.law.hidden and not model.verdict.found and plain:
                # A hidden variable can mimic noise, and its forecasts then run away.
                return cls._of(winner(plain), task)
            return model

    def refit(self, task: Task) -> Self:
        data = Segments.to_learn_from(task.everything, FINAL_ROWS)
        with np.errstate(all="ignore"):
            try:
                refitted = self._of(resumed(self.family, self.law, self.tracker, data, task.graph), task)
            except (FloatingPointError, np.linalg.LinAlgError):
                return self
        return replace(refitted, error_ratio=self.error_ratio)

    def with_nodes(self, change: NodeChange, task: NewRows) -> Self:
        """Other nodes may have other links and another law, so it is searched for again."""
        try:
            return replace(self.fit(task, **task.options), error_ratio=self.error_ratio)
        except NodecastError:
            raise NeedsNewFit from None

    @classmethod
    def _of(cls, fit: Fit, task: Task) -> Self:
        findings = Findings.of(Round(replace(fit, stride=0.0), EXACT, FOLDS), task.rng(Stream.LAW_DRAWS))
        tracker = Tracker(fit.space, fit.noise, fit.substeps, fit.data.lag, is_seeded(fit.data, fit.space, fit.noise))
        verdict, scaling = verdict_on(findings.law, tracker, fit.data), Scaling.fit(task.reference, True)
        if tracker.seeded and task.graph is not None:
            findings = with_untested_links(findings, task.graph, fit.data.varies[:, 0], task.rng(Stream.LAW_DRAWS, 1))
        return cls(findings.law, findings.members, findings.hints, verdict, tracker, fit.family, scaling)

    @property
    def knows_empty_nodes(self) -> bool:
        return self.tracker.seeded and self.verdict.found

    def filtered(self, origins: Origins) -> Float[np.ndarray, "origin node coordinate"]:
        """The state at each origin, in the data's units."""
        with np.errstate(all="ignore"):
            return self.tracker.states(self.law, origins)

    def predict(self, origins: Origins, steps: int) -> Window:
        return self._solved(self.law, 1, origins, steps, None)[0]

    def paths(self, origins: Origins, steps: int, intervention: Intervention | None = None) -> Paths:
        return self._solved(self.members, MEMBERS, origins, steps, intervention)

    def _solved(self, law: Law, members: int, origins: Origins, steps: int, intervention: Intervention | None) -> Paths:
        state, forcing = self.filtered(origins)[:, None].repeat(members, 1), None
        if intervention is not None:
            law = without_links(law, self.law, intervention.cuts, *self._units())
            others = [(0, 0)] * 3 + [(0, state.shape[-1] - intervention.held.shape[-1])]
            forcing = np.pad(intervention.held[origins.runs], others), np.pad(intervention.values[origins.runs], others)
        with np.errstate(all="ignore"):
            course = self.tracker.course(law, state, self.tracker.drivers(origins, steps), forcing)
        return course[..., : origins.series.targets].swapaxes(0, 1).copy()

    def states(self, origins: Origins) -> States:
        zero, unit = self._units()
        return ((self.filtered(origins) - zero) / unit)[None].repeat(MEMBERS, 0)

    def slope(self, states: States, origins: Origins) -> States:
        zero, unit = self._units()
        slopes = self.members.slope(states.swapaxes(0, 1) * unit + zero, self.tracker.drivers(origins, 1))
        return slopes.swapaxes(0, 1) / unit

    def _units(self) -> tuple[Float[np.ndarray, "node coordinate"], Float[np.ndarray, "node coordinate"]]:
        """The zero and the unit of a scaled state. The scaling is a straight one."""
        space, variables = self.tracker.space, self.tracker.space.variables
        pairs = (self.scaling.zero, space.centre), (self.scaling.knee, space.spread)
        zero, unit = (np.column_stack([measured[:, :variables], hidden[:, variables:]]) for measured, hidden in pairs)
        return zero, unit

    def link_effects(self, origins: Origins, steps: int) -> LinkEffects:
        """A link moves its target by its part of the slope at the origin, times the steps."""
        state, drivers = self.filtered(origins), self.tracker.drivers(origins, 1)[:, 0]
        nodes, unit = state.shape[1], self._units()[1][:, 0]

        def on(
            target: int, slots: Int[np.ndarray, " link"], laws: tuple[Law, ...] = (self.law, self.hints)
        ) -> np.ndarray:
            pushes = np.zeros((nodes, len(state)))
            for law in laws:
                for term in (term.kept(term.nodes[:, 0] == target) for term in law.terms if term.is_link):
                    if formula := dict(term.rates).get(0):
                        parts = term.weights * evaluate(formula, law.values(term, state, drivers))
                        np.add.at(pushes, term.nodes[:, 1:].T, parts.T)
            pushes = pushes[slots].T * steps / unit[target]
            return pushes - pushes.mean(0)

        everyone = np.arange(nodes)
        sources = np.array([np.delete(everyone, target) for target in everyone])
        sizes = np.array([on(target, sources[target], (self.law,)).std(0) for target in range(nodes)])
        stability = np.zeros((nodes, nodes))
        for term in (term for term in self.law.terms if term.is_link and term.stability is not None):
            np.maximum.at(stability, (term.nodes[:, :1], term.nodes[:, 1:]), np.asarray(term.stability)[:, None])
        stability = np.take_along_axis(stability, sources, 1)
        return LinkEffects(
            sources, sizes, lambda target, slots: on(target, sources[target, slots]), stability, self.tracker.seeded
        )

    def is_supported(self, error: float, rival: float) -> bool:
        """An evident law outlasts a few held-out runs, where one faint false link can start an outbreak."""
        return self.verdict.found and (self.verdict.ratio < EVIDENT or super().is_supported(error, rival))


def _refusal(task: Task) -> str:
    series: Series = task.train
    if not task.same_nodes:
        return "equations learns one network, so it needs the same nodes in every run. Use 'auto' or 'tagode'."
    if series.unknown > MOST_VARIABLES or series.nodes * series.unknown > MOST_SERIES:
        return (
            f"equations takes up to {MOST_VARIABLES} variables a node and {MOST_SERIES} series in all, and the data "
            f"has {series.unknown} and {series.nodes * series.unknown:,}. Leave some out, or use 'auto'."
        )
    return ""


EQUATIONS = ModelSpec(
    fit=Equations.fit,
    stores={
        "Equations": Equations,
        "Law": Law,
        "LawTerm": Term,
        "LawFamily": Family,
        "LawForm": Form,
        "LawConstant": Constant,
        "LawTracker": Tracker,
        "LawSpace": Space,
        "LawNoise": Noise,
        "Verdict": Verdict,
    },
    options=("terms", "law", "coupled"),
    suits=lambda task: not _refusal(task) and is_promising(task.train),
    reads_future=True,
    reads_graph=True,
    twin=Twin(Equations.name, {"coupled": False}),
    finds_links=True,
)
