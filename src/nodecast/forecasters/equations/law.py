"""A law: weighted terms that add up to each node's change per step, in the data's units."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from nodecast.forecasters.equations.formula import ON_ARRAYS, Functions, evaluate, meaning, names_in

State = Float[np.ndarray, "*#batch node coordinate"]  # the variables that the future does not give, then any hidden one
Drivers = Float[np.ndarray, "*#batch node known"]
Rates = tuple[tuple[int, str], ...]  # the coordinates of its target that a term changes, each by a formula


@dataclass(frozen=True, eq=False)
class Term:
    """One formula, and the places where it acts. A term such as an infection changes two coordinates at once."""

    name: str
    rates: Rates
    nodes: Int[np.ndarray, "entry role"]  # the target, then any sources; in the order of the targets
    weights: Float[np.ndarray, "*member entry"]
    errors: Float[np.ndarray, " entry"] | None = None  # the weights' standard errors
    stability: Float[np.ndarray, " entry"] | None = None  # the share of resampled data that keeps each entry

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for _, formula in self.rates for name in names_in(formula)))

    @property
    def constants(self) -> set[str]:
        return {key for kind, _, key in map(meaning, self.names) if kind == "constant"}

    @property
    def is_link(self) -> bool:
        return self.nodes.shape[1] > 1

    def kept(self, entries: Bool[np.ndarray, " entry"]) -> Self:
        errors, stability = (None if part is None else part[entries] for part in (self.errors, self.stability))
        return replace(
            self, nodes=self.nodes[entries], weights=self.weights[..., entries], errors=errors, stability=stability
        )

    @cached_property
    def by_target(self) -> tuple[Int[np.ndarray, " target"], Int[np.ndarray, " target"]]:
        """The targets, and each one's first entry."""
        return np.unique(self.nodes[:, 0], return_index=True)


@dataclass(frozen=True, eq=False)
class Law:
    """Weights and constants may have a leading axis of members, which meets the last batch axis of a state."""

    name: str
    terms: tuple[Term, ...]
    constants: dict[str, Float[np.ndarray, "*member node"]] = field(default_factory=dict)
    constant_errors: dict[str, Float[np.ndarray, " node"]] = field(default_factory=dict)
    hidden: str = ""  # what the last coordinate is, if it is not measured

    @cached_property
    def acting(self) -> tuple[Term, ...]:
        """The terms without the entries whose weight is zero."""
        used = [term.kept(np.count_nonzero(np.atleast_2d(term.weights), 0) > 0) for term in self.terms]
        return tuple(term for term in used if len(term.nodes))

    def links(self, nodes: int) -> Bool[np.ndarray, "target source"]:
        links = np.zeros((nodes, nodes), bool)
        for term in self.acting:
            links[term.nodes[:, :1], term.nodes[:, 1:]] = True
        return links

    def slope(self, state: State, drivers: Drivers) -> State:
        slope = np.zeros(state.shape)
        for term in self.acting:
            values, (targets, firsts) = self.values(term, state, drivers), term.by_target
            for coordinate, formula in term.rates:
                parts = term.weights * evaluate(formula, values)
                alone = len(targets) == len(term.nodes)
                slope[..., targets, coordinate] += parts if alone else np.add.reduceat(parts, firsts, axis=-1)
        return slope

    def values(
        self, term: Term, state: np.ndarray, drivers: np.ndarray, roles: Sequence[np.ndarray] | None = None
    ) -> dict[str, np.ndarray]:
        """What each name of a term stands for, with a last axis of entries, or at the nodes given for each role."""
        values = {}
        for name in term.names:
            kind, role, key = meaning(name)
            by_node = self.constants[key] if kind == "constant" else (state if kind == "state" else drivers)[..., key]
            values[name] = by_node[..., term.nodes[:, role] if roles is None else roles[role]]
        return values

    def entry(
        self,
        term: Term,
        index: int,
        state: Sequence[Sequence[Any]],
        drivers: Sequence[Sequence[Any]],
        functions: Functions = ON_ARRAYS,
    ) -> dict[int, Any]:
        """What one entry adds to its target's coordinates, without its weight. The state may hold symbols."""
        values = {}
        for name in term.names:
            kind, role, key = meaning(name)
            node = term.nodes[index, role]
            if kind == "constant":
                values[name] = float(self.constants[key][node])
            else:
                values[name] = (state if kind == "state" else drivers)[node][key]
        return {coordinate: evaluate(formula, values, functions) for coordinate, formula in term.rates}

    def without_links(self, cuts: Sequence[tuple[int, int]]) -> Self:
        """`cuts` are pairs of a source and a target."""

        def uncut(term: Term) -> Term:
            cut = np.zeros(len(term.nodes), bool)
            for source, target in cuts:
                cut |= (term.nodes[:, 0] == target) & (term.nodes[:, 1:] == source).any(1)
            return term.kept(~cut)

        return replace(self, terms=tuple(term for term in map(uncut, self.terms) if len(term.nodes)))
