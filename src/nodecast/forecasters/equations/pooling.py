"""The posterior of a law's parameters, where nodes share a term's weight as far as the data says that they do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy
from jaxtyping import Float, Int

ABSENT = -1.0  # as a spread: the term is left out
SPREADS = (0.0, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 30.0)
TERM_PRICE, SPREAD_PRICE = 6.0, 5.0  # in -2 log probability: of having an own term, and of its differing by node
SWEEPS = 2


@dataclass(frozen=True, eq=False)
class Group:
    """The prior of some parameters: `means`, plus one normal shift for all, plus a normal deviation for each."""

    parameters: Int[np.ndarray, " member"]
    means: Float[np.ndarray, " member"]
    sizes: Float[np.ndarray, " member"]  # the deviations are these times the spread
    spread: float
    shift: float = 0.0
    choices: tuple[float, ...] = ()  # the spreads among which the evidence may choose

    def price(self, spread: float) -> float:
        present = TERM_PRICE * (ABSENT in self.choices and spread != ABSENT)
        return present + SPREAD_PRICE * (bool(self.choices) and spread > 0)

    def typical(self, values: Float[np.ndarray, " member"]) -> float:
        """The value that they share. Where nodes have units of their own, a plain mean would be the largest one's."""
        weights = np.divide(1, self.sizes**2, out=np.zeros(len(values)), where=self.sizes > 0)
        return float(np.average(values, weights=weights if weights.any() else None))


def factor(groups: Sequence[Group]) -> scipy.sparse.csr_array:
    """Independent standard normals times this are the parameters' departure from their means."""
    parameters, values, lengths, first = [np.zeros(0, int)], [np.zeros(0)], [0], 0
    for group in groups:
        members, first = first + np.arange(len(group.sizes)), first + len(group.sizes)
        if group.spread > 0:
            parameters.append(members)
            values.append(group.spread * group.sizes)
            lengths += [1] * len(members)
        if group.shift > 0 and group.spread != ABSENT:
            parameters.append(members)
            values.append(np.full(len(members), group.shift))
            lengths.append(len(members))
    rows = np.concatenate(values), np.concatenate(parameters), np.cumsum(lengths)
    return scipy.sparse.csr_array(rows, shape=(len(lengths) - 1, first))


@dataclass(frozen=True, eq=False)
class Quadratic:
    """-2 log likelihood as `rest + 2 gradient·d + d·curvature·d`, for a departure d from the groups' means."""

    curvature: Float[np.ndarray, "parameter parameter"]
    gradient: Float[np.ndarray, " parameter"]
    rest: float


class Posterior:
    def __init__(self, quadratic: Quadratic, groups: Sequence[Group]) -> None:
        """The quadratic's parameters are the groups', in their order."""
        self.factor = factor(groups)
        self.crossed = self.factor @ quadratic.curvature
        precision = self.factor @ self.crossed.T + np.eye(self.factor.shape[0])
        self.root = np.linalg.cholesky(precision)
        self.pull = self.whitened(self.factor @ quadratic.gradient)
        self.cost = quadratic.rest - self.pull @ self.pull + 2 * np.log(self.root.diagonal()).sum()
        self.cost += sum(group.price(group.spread) for group in groups)

    def whitened(self, columns: np.ndarray) -> np.ndarray:
        return scipy.linalg.solve_triangular(self.root, columns, lower=True, check_finite=False)

    def departures(self, normals: np.ndarray) -> np.ndarray:
        """How far draws are from the posterior's mean, for standard normals with a first axis of free parameters."""
        return self.factor.T @ scipy.linalg.solve_triangular(self.root.T, normals, check_finite=False)

    @property
    def mean(self) -> Float[np.ndarray, " parameter"]:
        return -self.departures(self.pull)

    def marginal(self, quadratic: Quadratic, part: slice | np.ndarray) -> Quadratic:
        """What is known of some parameters that these groups leave out, whatever the others are."""
        crossed = self.whitened(self.crossed[:, part])
        curvature = quadratic.curvature[part][:, part] - crossed.T @ crossed
        return Quadratic(curvature, quadratic.gradient[part] - crossed.T @ self.pull, 0.0)


def pooled(quadratic: Quadratic, groups: Sequence[Group]) -> list[Group]:
    """Give each group in turn the spread with most evidence, the last first."""
    choosing = np.concatenate([np.full(len(group.sizes), bool(group.choices)) for group in groups])
    settled = Posterior(quadratic, [replace(group, spread=ABSENT) if group.choices else group for group in groups])
    quadratic, chosen = settled.marginal(quadratic, choosing), [group for group in groups if group.choices]
    edges, unchanged = np.cumsum([0, *(len(group.sizes) for group in chosen)]), 0
    for number in SWEEPS * list(reversed(range(len(chosen)))):
        if unchanged == len(chosen):
            break
        group = chosen[number]
        others = Posterior(quadratic, [replace(other, spread=ABSENT) if other is group else other for other in chosen])
        spread = group.choices[_costs(others.marginal(quadratic, slice(*edges[number : number + 2])), group).argmin()]
        unchanged = unchanged + 1 if spread == group.spread else 1
        chosen[number] = replace(group, spread=spread)
    return [chosen.pop(0) if group.choices else group for group in groups]


def _costs(quadratic: Quadratic, group: Group) -> Float[np.ndarray, " choice"]:
    """Along the curvature's eigenvectors, the deviations are independent. The shift is then fitted to what is left."""
    curvature, gradient, sizes = quadratic.curvature, quadratic.gradient, group.sizes
    scales, axes = np.linalg.eigh(curvature * sizes * sizes[:, None])
    pull, overlap = (axes.T @ (sizes * vector) for vector in (gradient, group.shift * curvature.sum(1)))
    spreads = np.array(group.choices)
    precisions = 1 + spreads[:, None] ** 2 * scales.clip(0)
    variances = spreads[:, None] ** 2 / precisions
    shift_precision = np.maximum(1 + group.shift**2 * curvature.sum() - variances @ overlap**2, 1)
    shift_pull = group.shift * gradient.sum() - variances @ (overlap * pull)
    costs = np.log(precisions).sum(1) - variances @ pull**2 + np.log(shift_precision) - shift_pull**2 / shift_precision
    return np.where(spreads == ABSENT, 0, costs) + [group.price(spread) for spread in group.choices]
