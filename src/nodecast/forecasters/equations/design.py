"""A law's parameters as one vector, and the derivatives of its slope by them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np
from jaxtyping import Float, Int

from nodecast.forecasters.equations.flow import NUDGE, changes
from nodecast.forecasters.equations.formula import evaluate, meaning
from nodecast.forecasters.equations.kalman import Steps
from nodecast.forecasters.equations.law import Drivers, Law
from nodecast.forecasters.equations.library import Family
from nodecast.forecasters.equations.space import Space

Vector = Float[np.ndarray, "*member parameter"]
LEAST_EFFECT = 1e-100
STEADY = 1e-6  # a column that varies by less than this share of its size is constant


class Design:
    """The parameters are each term's weights, then each constant at each node. They fall into groups in that order.

    A column is the derivative of one node's slope by one parameter, in every step. A source's constant has a column for
    each of its targets.
    """

    def __init__(self, family: Family, law: Law, space: Space, points: Steps, drivers: Drivers) -> None:
        self.family, self.law, self.nodes = family, law, points.shape[2]
        constants = [
            np.log(law.constants[name]) if constant.scale is None else law.constants[name] / constant.scale.mean()
            for name, constant in family.constants.items()
        ]
        parts = [term.weights for term in law.terms] + constants
        edges = np.cumsum([0, *map(len, parts)])
        self.groups = [np.arange(first, end) for first, end in pairwise(edges)]
        self.vector, self.weights = np.concatenate(parts), int(edges[len(law.terms)])

        state = space.state(points)
        of_weights = np.zeros((self.weights, points.shape[-1], *points.shape[:2]))
        for term, group in zip(law.terms, self.groups, strict=False):
            values = law.values(term, state, drivers)
            for coordinate, formula in term.rates:
                parts_ = np.broadcast_to(evaluate(formula, values), (*points.shape[:2], len(group)))
                of_weights[group, coordinate] = np.moveaxis(parts_, -1, 0)
        parameters, targets, of_constants = self._by_constants(state, drivers)
        self.parameters = np.append(np.arange(self.weights), parameters)
        self.targets = np.concatenate([*(term.nodes[:, 0] for term in law.terms), targets])
        self.columns = np.concatenate([of_weights, of_constants])
        if state is not points:
            self.columns /= np.transpose(space.stretch(state), (2, 3, 0, 1))[self.targets]

    def _by_constants(self, state: Steps, drivers: Drivers) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        firsts = {name: self.weights + number * self.nodes for number, name in enumerate(self.family.constants)}
        keys, coordinates, parts = [np.zeros(0, int)], [np.zeros(0, int)], [np.zeros((0, *state.shape[:2]))]
        for term in self.law.acting:
            values, steps = self.law.values(term, state, drivers), {}
            for name in term.names:
                if meaning(name).kind == "constant":
                    scale = self.family.constants[meaning(name).key].scale
                    steps[name] = NUDGE * (values[name] if scale is None else scale.mean())
            for name, coordinate, change in changes(term, values, steps):
                _, role, key = meaning(name)
                keys.append((firsts[key] + term.nodes[:, role]) * self.nodes + term.nodes[:, 0])
                coordinates.append(np.full(len(term.nodes), coordinate))
                parts.append(np.moveaxis(np.broadcast_to(change / NUDGE, (*state.shape[:2], len(term.nodes))), -1, 0))
        distinct, where = np.unique(np.concatenate(keys), return_inverse=True)
        columns = np.zeros((len(distinct), state.shape[-1], *state.shape[:2]))
        np.add.at(columns, (where, np.concatenate(coordinates)), np.concatenate(parts))
        return *np.divmod(distinct, self.nodes), columns

    def law_at(self, vector: Vector) -> Law:
        pairs = zip(self.law.terms, self.groups, strict=False)
        terms = tuple(replace(term, weights=vector[..., group]) for term, group in pairs)
        constants = {
            name: np.exp(vector[..., group]) if constant.scale is None else vector[..., group] * constant.scale.mean()
            for (name, constant), group in zip(self.family.constants.items(), self.groups[len(terms) :], strict=True)
        }
        return replace(self.law, terms=terms, constants=constants)

    def change(self, vector: Vector) -> Steps:
        """What moving the parameters there adds to the slope, to first order."""
        moves = np.zeros((self.nodes, len(self.columns)))
        moves[self.targets, np.arange(len(self.columns))] = (vector - self.vector)[self.parameters]
        return np.tensordot(moves, self.columns, 1).transpose(2, 3, 0, 1)

    def natural_sizes(
        self, typical: Float[np.ndarray, "node coordinate"], space: Space
    ) -> Float[np.ndarray, " weight"]:
        """The weight at which each entry would by itself give its target's `typical` change."""
        targets = self.targets[: self.weights]
        columns = self.columns[: self.weights].reshape(self.weights, typical.shape[1], -1)
        spread, size = columns.std(-1), np.abs(columns.mean(-1))
        # A constant must also make up for the other terms' means, which are large where the data is far from zero.
        offset = 1 + np.abs(space.centre / space.spread)[targets]
        effect = (np.where(spread > STEADY * size, spread, size / offset) / typical[targets]).max(1)
        return np.divide(1, effect, out=np.zeros_like(effect), where=effect > LEAST_EFFECT)

    def in_slots(self, size: int) -> tuple[Int[np.ndarray, "block slot"], Callable[[int], np.ndarray]]:
        """The parameter in each slot of each block, or -1; and each step's columns as `Filter.grams` takes them."""
        blocks = self.targets // size
        order = np.argsort(blocks, kind="stable")
        slots = np.empty_like(order)
        slots[order] = np.arange(len(order)) - np.searchsorted(blocks[order], blocks[order])
        table = np.full((self.nodes // size, slots.max() + 1), -1)
        table[blocks, slots] = self.parameters
        _, coordinates, segments, _ = self.columns.shape
        cells = np.arange(coordinates) * size + self.targets[:, None] % size
        buffer = np.zeros((segments, len(table), coordinates * size, table.shape[1]))
        places = np.ravel_multi_index((blocks[:, None], cells, slots[:, None]), buffer.shape[1:]).ravel()
        by_step = np.ascontiguousarray(self.columns.reshape(len(places), segments, -1).T)

        def slopes(step: int) -> np.ndarray:
            buffer.reshape(segments, -1)[:, places] = by_step[step]
            return buffer

        return table, slopes
