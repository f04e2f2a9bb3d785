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

    @property
    def price(self) -> float:
        present = TERM_PRICE * (ABSENT in self.choices and self.spread != ABSENT)
        return present + SPREAD_PRICE * (bool(self.choices) and self.spread > 0)

    def typical(self, values: Float[np.ndarray, " member"]) -> float:
        """The value that they share. Where nodes have units of their own, a plain mean would be the largest one's."""
        weights = np.divide(1, self.sizes**2, out=np.zeros(len(values)), where=self.sizes > 0)
        return float(np.average(values, weights=weights if weights.any() else None))

    def factor(self) -> Float[np.ndarray, "member free"]:
        """The parameters' departure from their means is this times independent standard normals."""
        each = np.diag(self.spread * self.sizes)[:, : len(self.sizes) * (self.spread > 0)]
        shared = np.full((len(self.sizes), int(self.shift > 0 and self.spread != ABSENT)), self.shift)
        return np.column_stack([each, shared])


@dataclass(frozen=True, eq=False)
class Quadratic:
    """-2 log likelihood as `rest + 2 gradient·d + d·curvature·d`, for a departure d from the groups' means."""

    curvature: Float[np.ndarray, "parameter parameter"]
    gradient: Float[np.ndarray, " parameter"]
    rest: float


class Posterior:
    def __init__(self, quadratic: Quadratic, groups: Sequence[Group]) -> None:
        """The quadratic's parameters are the groups', in their order."""
        self.factor = scipy.sparse.block_diag([scipy.sparse.csr_array(group.factor()) for group in groups], "csr")
        self.crossed = self.factor.T @ quadratic.curvature
        precision = self.factor.T @ self.crossed.T + np.eye(self.factor.shape[1])
        self.root = np.linalg.cholesky(precision)
        self.pull = self.whitened(self.factor.T @ quadratic.gradient)
        self.cost = quadratic.rest - self.pull @ self.pull + 2 * np.log(self.root.diagonal()).sum()
        self.cost += sum(group.price for group in groups)

    def whitened(self, columns: np.ndarray) -> np.ndarray:
        return scipy.linalg.solve_triangular(self.root, columns, lower=True, check_finite=False)

    def departures(self, normals: np.ndarray) -> np.ndarray:
        """How far draws are from the posterior's mean, for standard normals with a first axis of free parameters."""
        return self.factor @ scipy.linalg.solve_triangular(self.root.T, normals, check_finite=False)

    @property
    def mean(self) -> Float[np.ndarray, " parameter"]:
        return -self.departures(self.pull)


def pooled(quadratic: Quadratic, groups: Sequence[Group]) -> list[Group]:
    """Give each group in turn the spread with most evidence, the last first."""
    groups, edges = list(groups), np.cumsum([0, *(len(group.sizes) for group in groups)])
    for _ in range(SWEEPS):
        before = [group.spread for group in groups]
        for number in reversed([number for number, group in enumerate(groups) if group.choices]):
            group, part = groups[number], slice(*edges[number : number + 2])
            others = Posterior(quadratic, [replace(g, spread=ABSENT) if g is group else g for g in groups])
            crossed = others.whitened(others.crossed[:, part])
            curvature = quadratic.curvature[part, part] - crossed.T @ crossed
            gradient = quadratic.gradient[part] - crossed.T @ others.pull
            options = [replace(group, spread=spread) for spread in group.choices]
            groups[number] = min(options, key=lambda option: _cost(curvature, gradient, option))
        if before == [group.spread for group in groups]:
            break
    return groups


def _cost(curvature: np.ndarray, gradient: np.ndarray, group: Group) -> float:
    factor = group.factor()
    precision, pull = factor.T @ curvature @ factor + np.eye(factor.shape[1]), factor.T @ gradient
    return np.linalg.slogdet(precision)[1] - pull @ np.linalg.solve(precision, pull) + group.price
