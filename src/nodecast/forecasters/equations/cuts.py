"""What a law is without some links.

A link such as x (y - 1) or tanh(y) is fitted as x y or as a sigmoid, and its constant part goes into an own term of its
target. One node cannot tell the two apart. But where the nodes' own weights follow from the sums of their links, the
part belongs to the links, and a cut takes it away too.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy
from jaxtyping import Float

from nodecast.forecasters.equations.formula import evaluate
from nodecast.forecasters.equations.law import Law, Term

Levels = Float[np.ndarray, "node coordinate"]

FEWEST_NODES = 5
UNEXPLAINED, CHANCE = 0.05, 0.01  # the most of the own weights' variance that the links may leave, and by how much luck
OWN_UNITS = 30.0  # nodes whose sizes are further apart than this factor share no level


def without_links(members: Law, law: Law, cuts: Sequence[tuple[int, int]], mean: Levels, spread: Levels) -> Law:
    """The `members` are draws of the `law`. The levels are those of the data."""
    parts = []
    for link in (term for term in law.terms if term.nodes.shape[1] == 2 and len(term.rates) == 1):
        cut = np.array([(source, target) in cuts for target, source in link.nodes.tolist()], bool)
        if cut.any() and (own := _own_term_like(law, link, mean, spread)):
            shares = _constant_parts(law, link, own, mean, spread)
            parts.append(Term(own.name, own.rates, link.nodes[cut, :1], (link.weights * shares)[cut]))
    remaining = members.without_links(cuts)
    return replace(remaining, terms=(*remaining.terms, *parts))


def _at(law: Law, formula_of: Term, link: Term, target: Levels, source: Levels) -> Float[np.ndarray, " entry"]:
    """A term's formula at each entry of a link, with its targets and its sources at different levels."""
    nodes, drivers = len(target), np.zeros((2 * len(target), 0))
    doubled = Law(law.name, (), {name: np.tile(values, 2) for name, values in law.constants.items()})
    roles = [link.nodes[:, 0], link.nodes[:, 1] + nodes]
    values = doubled.values(formula_of, np.concatenate([target, source]), drivers, roles)
    return evaluate(formula_of.rates[0][1], values) * np.ones(len(link.nodes))


def _own_term_like(law: Law, link: Term, mean: Levels, spread: Levels) -> Term | None:
    """The own term that depends on the target as the link does."""
    usable = [term for term in law.terms if not any(name.startswith("u") for name in (*term.names, *link.names))]
    for own in usable:
        if not own.is_link and [coordinate for coordinate, _ in own.rates] == [link.rates[0][0]]:
            ratios = [
                _at(law, link, link, level, mean + spread) / _at(law, own, link, level, mean)
                for level in (mean + spread, mean + 2 * spread)
            ]
            if np.allclose(ratios[0], ratios[1], atol=0):
                return own
    return None


def _constant_parts(law: Law, link: Term, own: Term, mean: Levels, spread: Levels) -> Float[np.ndarray, " entry"]:
    """For each entry, the value of the link's formula, over the own term's, at which the link does nothing."""
    nodes, targets, level = len(mean), link.nodes[:, 0], np.hypot(mean, spread)
    sizes, none = level[:, link.rates[0][0]], np.zeros(len(targets))
    own_weights = np.bincount(own.nodes[:, 0], own.weights, nodes)
    # A repressor does nothing where an activator does most.
    offers = np.column_stack([none + 1] if own.names else [link.weights > 0, link.weights < 0]).astype(float)
    scale = np.ones(nodes)
    if sizes.max() > OWN_UNITS * sizes.min():
        offers *= (_at(law, link, link, level, mean) / _at(law, own, link, level, mean))[:, None] if own.names else 1
        scale = scale if own.names else sizes
    sums = np.column_stack([np.bincount(targets, link.weights * offer, nodes) for offer in offers.T]) / scale[:, None]
    sums, own_weights = sums - sums.mean(0), own_weights / scale - np.mean(own_weights / scale)
    slopes, _, rank, _ = np.linalg.lstsq(sums, -own_weights)
    if nodes < FEWEST_NODES or not rank or not own_weights.any():
        return none
    left, freedom = np.sum((own_weights + sums @ slopes) ** 2) / np.sum(own_weights**2), nodes - 1 - rank
    clear = left < UNEXPLAINED and scipy.special.betainc(freedom / 2, rank / 2, left) < CHANCE
    return offers @ slopes if clear else none
