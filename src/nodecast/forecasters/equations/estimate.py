"""One round of fitting a family: make it linear about the path, choose its links, solve, and smooth again."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Bool, Float

from nodecast.data.graph import GraphPrior
from nodecast.forecasters.equations import priors
from nodecast.forecasters.equations.design import Design, Vector
from nodecast.forecasters.equations.flow import FEWEST_SUBSTEPS, Flow
from nodecast.forecasters.equations.kalman import Filter, Path, Smoothed, block_size
from nodecast.forecasters.equations.law import Law, Term
from nodecast.forecasters.equations.library import Family, Form
from nodecast.forecasters.equations.pooling import Group, Posterior, Quadratic, pooled
from nodecast.forecasters.equations.segments import Segments
from nodecast.forecasters.equations.selection import Grams, Selection, select
from nodecast.forecasters.equations.shortlist import with_candidates
from nodecast.forecasters.equations.space import Noise, Space
from nodecast.forecasters.equations.tracking import FIRST_ROWS, Tracker

CANDIDATES, JOINT_CANDIDATES = 12, 6  # new links that a round tests for each node
LEAST_CHANGE = 1e-9  # in a step, as a share of the spread
LONGEST_STRIDE, DAMPINGS = 0.7, (0.0, *np.geomspace(4, 4**12, 12))  # of a constant's log in one round


@dataclass(frozen=True)
class Method:
    rough: bool = False  # see Filter
    joint: bool = False  # whether the nodes are filtered together, where they are few enough
    pooled: bool = False
    hindsight: bool = False  # whether the law is linearised about the smoothed path; see Fit._following


@dataclass(frozen=True, eq=False)
class Fit:
    """Where the fitting of one family stands. Its law has a term for each form, with zero weights for candidates."""

    family: Family
    data: Segments
    space: Space
    graph: GraphPrior | None
    law: Law
    noise: Noise
    path: Path
    smoothed: Smoothed | None = None
    substeps: int = FEWEST_SUBSTEPS
    cost: float = np.inf  # -2 log evidence
    stride: float = 1.0  # the share of a Gauss-Newton step that a round takes; only a whole one changes the terms

    @classmethod
    def start(cls, family: Family, data: Segments, space: Space, graph: GraphPrior | None) -> Self:
        fit = cls(Family("", ()), data, space, graph, Law("", ()), Noise.guess(data, space), space.guess(data))
        fit = fit.joined(family)
        for _ in range(2 * bool(family.hidden)):
            fit = fit._with_hidden(Filter(fit.flow, fit.noise, data, fit.path, 1, rough=True).smoothed())
        return fit

    @classmethod
    def resume(
        cls, family: Family, law: Law, tracker: Tracker, data: Segments, space: Space, graph: GraphPrior | None
    ) -> Self:
        """From a law that has only its acting terms."""
        path = space.points(tracker.space.state(tracker.filtered(law, data)))
        terms = []
        for form in family.forms:
            term = _unplaced(form, data.nodes)
            for found in (found for found in law.terms if (found.name, found.rates) == (form.name, form.rates)):
                weights = np.bincount(found.nodes[:, 0], found.weights, data.nodes)
                term = found if found.is_link else replace(term, weights=weights)
            terms.append(term)
        constants = {name: constant.start for name, constant in family.constants.items()} | law.constants
        law = Law(law.name, tuple(terms), constants, hidden=law.hidden)
        fit = cls(family, data, space, graph, law, tracker.noise, path, substeps=tracker.substeps)
        smoothed = Filter(fit.flow, fit.noise, data, path, block_size(space)).smoothed()
        return replace(fit, smoothed=smoothed)

    @property
    def flow(self) -> Flow:
        return Flow(self.law, self.space, self.substeps)

    def joined(self, family: Family) -> Self:
        """With more terms and constants."""
        terms = self.law.terms + tuple(_unplaced(form, self.data.nodes) for form in family.forms)
        constants = self.law.constants | {name: constant.start for name, constant in family.constants.items()}
        family = self.family.joined(family)
        return replace(self, family=family, law=Law(family.name, terms, constants, hidden=family.hidden))

    def improved(self, method: Method) -> Self:
        round_ = Round(self, method)
        law, vector = round_.law, round_.vector
        smoothed = round_.filter.smoothed(round_.design.change(vector))
        cost = round_.cost if method.rough else round_.cost + round_.promise
        family = replace(self.family, spreads=tuple(group.spread for group in round_.groups))
        fit = replace(self, family=family, law=law, cost=cost)
        return (
            fit._with_hidden(smoothed)
            if method.rough
            else fit._following(smoothed, round_.filter.substeps, method.hindsight)
        )

    def settled(self) -> Self:
        """With the path and the noise that the law gives as it is."""
        kalman = Filter(self.flow, self.noise, self.data, self.path, 1)
        return self._following(kalman.smoothed(), kalman.substeps)

    def _following(self, smoothed: Smoothed, substeps: int, hindsight: bool = False) -> Self:
        """A smoothed path knows what comes next, and would flatter every law. So it is only for a law that has won."""
        first = self.path.shape[1] if hindsight else FIRST_ROWS * bool(self.law.hidden)
        path = np.concatenate([smoothed.path[:, :first], smoothed.filtered[:, first:]], 1)
        path = path.clip(*self.space.bounds(self.space.guess(self.data)))
        noise = self.noise.updated(self.data, self.space, smoothed.measurement, smoothed.process)
        return replace(self, noise=noise, path=path, smoothed=smoothed, substeps=substeps)

    def _with_hidden(self, smoothed: Smoothed) -> Self:
        """The measured cells stay the data's."""
        variables = self.data.variables
        path = np.concatenate([self.path[..., :variables], smoothed.path[..., variables:]], -1)
        return replace(self, path=path, smoothed=smoothed)


class Round:
    def __init__(self, fit: Fit, method: Method, folds: int = 1) -> None:
        data, space, law = fit.data, fit.space, fit.law
        self.fit, size = fit, block_size(space) if method.joint else 1
        self.filter = Filter(fit.flow, fit.noise, data, fit.path, size, method.rough)
        points = self.filter.halfway
        if fit.smoothed is not None:
            believed = np.zeros((0, 2), int) if fit.graph is None else fit.graph.believed[:, ::-1]
            count = JOINT_CANDIDATES if size > 1 else CANDIDATES
            law = with_candidates(law, space, points, data.drivers, fit.smoothed, count, believed)
        self.design = design = Design(fit.family, law, space, points, data.drivers)
        self.slots, slopes = design.in_slots(size)
        self.folded = self.filter.grams(slopes, self.slots.shape[1], folds)
        grams = self.folded.sum(0)
        if not np.isfinite(grams).all():
            raise FloatingPointError("the law's terms are not finite")

        sizes = design.natural_sizes(_typical_changes(data, space), space)
        self.groups = priors.groups(design, sizes, fit.family.spreads if method.pooled else None)
        self.prices = priors.prices(design, law, fit.graph)[0]
        self._centres, self.deviations = self._selection_prior()
        self.selection = self.select(grams, self.filter.counts)
        choosing, own = (
            fit.stride == 1,
            np.pad(np.isinf(self.prices[0]), (0, len(design.vector) - design.weights), constant_values=True),
        )
        self.kept = self.by_parameter(self.selection.kept, True) if choosing else own | (design.vector != 0)
        self.groups = [_only(group, self.kept[group.parameters]) for group in self.groups]
        self.free = np.concatenate([group.parameters for group in self.groups])
        means = np.zeros(len(design.vector))
        means[self.free] = np.concatenate([group.means for group in self.groups])
        self.quadratic = self.quadratic_at(grams, means)
        if method.pooled and choosing:
            self.groups = pooled(self.quadratic, self.groups)
        self.posterior = Posterior(self.quadratic, self.groups)
        best, damped_cost = self._damped(means)
        self.vector = best if choosing else design.vector + fit.stride * (best - design.vector)
        self.law = design.law_at(self.vector)
        self.cost = (
            self.posterior.cost
            + damped_cost
            + (self.filter.log_variances + self.filter.counts * np.log(self.selection.dispersion)).sum()
            + priors.prices(design, self.law, fit.graph)[1]
            + space.unit_cost(data)
        )
        # What the step is expected to gain. The cost and this are what the law had before it.
        after = _shifted(grams, self.by_slot(best - design.vector))[:, -1, -1]
        self.promise = max(float(self.filter.counts @ np.log((grams[:, -1, -1] + 1) / (after.clip(0) + 1))), 0.0)

    def _selection_prior(self) -> tuple[Vector, Vector]:
        """Means and deviations. The constants, and the weights that all nodes share, stay as they are meanwhile."""
        design = self.design
        means, deviations = design.vector.copy(), np.zeros(len(design.vector))
        for group in self.groups[: len(design.family.forms)]:
            if group.spread > 0:
                means[group.parameters] = (
                    group.typical(design.vector[group.parameters]) if group.choices else group.means
                )
                deviations[group.parameters] = group.spread * group.sizes
        return means, deviations

    def select(self, grams: Grams, counts: np.ndarray) -> Selection:
        design = self.design
        prices = np.pad(self.prices, ((0, 0), (0, len(design.vector) - design.weights)), constant_values=-np.inf)
        deviations, shifts = self.by_slot(self.deviations), self.by_slot(self._centres - design.vector)
        scales = np.pad(deviations, ((0, 0), (0, 1)), constant_values=1)
        grams = _shifted(grams, shifts) * scales[:, :, None] * scales[:, None]
        prices = np.stack([self.by_slot(part, -np.inf) for part in prices])
        return select(grams, (self.by_slot(design.vector) != 0) | np.isinf(prices[0]), prices, counts)

    def by_slot(self, values: np.ndarray, empty: float = 0.0) -> np.ndarray:
        return np.append(values, empty)[self.slots]

    def by_parameter(self, values: np.ndarray, empty: float) -> np.ndarray:
        spread = np.full(len(self.design.vector) + 1, empty, values.dtype)
        spread[self.slots] = values
        return spread[:-1]

    def quadratic_at(self, grams: Grams, vector: Vector) -> Quadratic:
        """In the free parameters."""
        grams = _shifted(grams, self.by_slot(vector - self.design.vector)) / self.selection.dispersion[:, None, None]
        count = len(self.free)
        numbers = np.full(len(vector) + 1, count)
        numbers[self.free] = np.arange(count)
        places = numbers[self.slots]
        pairs = places[:, :, None] * (count + 1) + places[:, None]
        curvature = np.bincount(pairs.ravel(), grams[:, :-1, :-1].ravel(), (count + 1) ** 2).reshape(count + 1, -1)
        gradient = np.bincount(places.ravel(), grams[:, :-1, -1].ravel(), count + 1)
        return Quadratic(curvature[:-1, :-1], gradient[:-1], float(grams[:, -1, -1].sum()))

    def _damped(self, means: Vector) -> tuple[Vector, float]:
        """The posterior's mean, with no constant moved far (Levenberg, 1944); and what holding them back costs."""
        quadratic, now = self.quadratic, (self.design.vector - means)[self.free]
        constants = (self.free >= self.design.weights) / np.concatenate([g.sizes for g in self.groups]).clip(
            1e-150
        ) ** 2
        reach = 2 * np.concatenate([max(group.spread, 0) * group.sizes for group in self.groups])
        now, posterior = now.clip(-reach, reach), self.posterior  # pooling may move a node's constant any way
        for damping in DAMPINGS:
            if damping:
                extra = damping * constants
                damped = Quadratic(quadratic.curvature + np.diag(extra), quadratic.gradient - extra * now, 0.0)
                posterior = Posterior(damped, self.groups)
            departure = posterior.mean
            if np.all((departure - now) ** 2 * constants <= LONGEST_STRIDE**2):
                break
        vector, lost = means.copy(), departure - self.posterior.mean
        vector[self.free] += departure
        return vector, float(lost @ quadratic.curvature @ lost)


def _unplaced(form: Form, nodes: int) -> Term:
    """At every node if it is an own term, and nowhere yet if it is a link."""
    places = np.arange(nodes)[:, None] if form.roles == 1 else np.zeros((0, form.roles), int)
    return Term(form.name, form.rates, places, np.zeros(len(places)) if form.start is None else form.start)


def _typical_changes(data: Segments, space: Space) -> Float[np.ndarray, "node coordinate"]:
    """In a step. A hidden coordinate is taken to move as briskly as the first."""
    changes = np.sqrt((np.diff(space.guess(data), axis=1) ** 2).sum((0, 1)) / (data.gaps**2).sum())
    shares = data.usual((changes / space.spread)[:, : data.variables]).clip(LEAST_CHANGE)
    return space.spread * np.column_stack([shares, shares[:, :1]])[:, : changes.shape[1]]


def _only(group: Group, kept: Bool[np.ndarray, " member"]) -> Group:
    return replace(group, parameters=group.parameters[kept], means=group.means[kept], sizes=group.sizes[kept])


def _shifted(grams: Grams, shifts: Float[np.ndarray, "block slot"]) -> Grams:
    """The same quadratic forms, about another origin."""
    origin = np.pad(shifts, ((0, 0), (0, 1)), constant_values=1)
    edge = (grams @ origin[..., None])[..., 0]
    grams = grams.copy()
    grams[:, -1], grams[:, :, -1] = edge, edge
    grams[:, -1, -1] = (edge * origin).sum(1)
    return grams
