"""A law as a list of parts: one for each term of each equation, with its weight in the user's time."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from nodecast.forecasters.equations.formula import meaning, names_in
from nodecast.forecasters.equations.law import Law, Term
from nodecast.pipeline.law.naming import Naming
from nodecast.pipeline.law.record import FoundLaw

GUARDED = re.compile(r"\bpos\(([xyz]\d+)\)")
UNDER_BROKEN_POWER = re.compile(r"\b[xyz]\d+(?=\s*\*\*\s*(?:[^\W\d]|\d*\.))|(?<=sqrt\()[xyz]\d+(?=\))")


class Estimate(NamedTuple):
    value: float
    error: float  # a standard error


@dataclass(frozen=True)
class Part:
    kind: str
    formula: str  # without the weight, in the law's own letters
    symbols: dict[str, str]  # the user's name for each letter that is a variable
    constants: dict[str, Estimate]  # and the value of each other one
    sources: tuple[str, ...]
    weight: Estimate
    stability: float


@dataclass(frozen=True)
class Equation:
    node: str
    variable: str
    symbol: str  # whose rate of change it gives
    parts: list[Part]


def equations_of(law: FoundLaw, naming: Naming) -> list[Equation]:
    """By node, and then by variable. A node's own terms come before its links."""
    by_node = [
        [Equation(node, variable, symbol, []) for variable, symbol in zip(naming.variables, symbols, strict=True)]
        for node, symbols in zip(naming.nodes, naming.states, strict=True)
    ]
    for term in sorted(law.best.acting, key=lambda term: term.is_link):
        for coordinate, formula in term.rates:
            plain = _as_solved(formula, law.territory.amounts)
            for target, part in zip(term.nodes[:, 0], _parts(law.best, term, plain, naming), strict=True):
                by_node[target][coordinate].parts.append(part)
    for node, equations in enumerate(by_node):
        equations[:0] = [_running_total(naming, node, coordinate) for coordinate in naming.running_totals]
    return [equation for equations in by_node for equation in equations]


def _as_solved(formula: str, amounts: Bool[np.ndarray, " coordinate"]) -> str:
    """A broken power reads what is below zero as zero. For an amount, neither that nor pos() needs saying."""
    guarded = UNDER_BROKEN_POWER.sub(r"pos(\g<0>)", formula)
    return GUARDED.sub(lambda match: match[1] if amounts[meaning(match[1]).key] else match[0], guarded)


def _parts(law: Law, term: Term, formula: str, naming: Naming) -> Iterator[Part]:
    unknown = np.full(len(term.nodes), np.nan)
    errors, stability = (unknown if column is None else column for column in (term.errors, term.stability))
    for entry, nodes in enumerate(term.nodes):
        symbols, constants = {}, {}
        for letter in names_in(formula):
            kind, role, key = meaning(letter)
            if kind == "constant":
                error = law.constant_errors[key][nodes[role]] if key in law.constant_errors else np.nan
                constants[letter] = Estimate(float(law.constants[key][nodes[role]]), float(error))
            else:
                symbols[letter] = (naming.states if kind == "state" else naming.drivers)[nodes[role]][key]
        weight = Estimate(float(term.weights[entry] / naming.step), float(errors[entry] / naming.step))
        sources = tuple(naming.nodes[source] for source in nodes[1:])
        yield Part(term.name, formula, symbols, constants, sources, weight, float(stability[entry]))


def _running_total(naming: Naming, node: int, coordinate: int) -> Equation:
    """It holds by definition."""
    growth = Part(
        "increment", "x0", {"x0": naming.states[node][coordinate]}, {}, (), Estimate(1 / naming.step, 0.0), 1.0
    )
    symbol = naming.running_totals[coordinate][node]
    return Equation(naming.nodes[node], naming.measured[coordinate], symbol, [growth])
