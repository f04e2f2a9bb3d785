"""A found law set in motion, under covariates that stay as they are."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from numbers import Real

import numpy as np
from jaxtyping import Float

from nodecast.errors import NodecastError, listed, require_known
from nodecast.forecasters.equations.formula import evaluate
from nodecast.forecasters.equations.law import Law, Rates
from nodecast.mechanism.motion import Absent, Draws, Motion, Slope
from nodecast.pipeline.law.record import FoundLaw, Territory
from nodecast.pipeline.scenario import Place
from nodecast.pipeline.schema import Schema

ANY_STATE = math.e  # at which no term is zero by chance
Known = Float[np.ndarray, "node known"]
Covariates = Mapping[Place, float] | None


def known_values(law: FoundLaw, schema: Schema, covariates: Covariates) -> Known:
    """Each is at its median in the data, unless it is given, by name or as (node, name)."""
    names, nodes, values = (*schema.roles.known, *schema.roles.static), schema.nodes or (), law.territory.known.copy()
    if not isinstance(covariates or {}, Mapping):
        raise NodecastError(f"covariates must map names to numbers, as in {{'diet': 1}}, not {covariates!r}.")
    for place, level in (covariates or {}).items():
        name, where = place, np.arange(len(nodes))
        if isinstance(place, tuple):
            require_known("node", place[0], nodes)
            name, where = place[1], np.array([nodes.index(place[0])])
        if name not in names:
            raise NodecastError(f"{name!r} is not a known covariate of the model, which has {listed(names) or 'none'}.")
        if not isinstance(level, Real) or not np.isfinite(level):
            raise NodecastError(f"The covariate {name!r} must be one number, as it holds throughout, not {level!r}.")
        for variable, value in schema.roles.setting(str(name), level).items():
            values[where, names.index(variable)] = value
    return values


def motion_of(law: FoundLaw, known: Known, targets: int) -> Motion:
    """An amount's size is its root mean square in the data. Any other coordinate's is its standard deviation."""
    territory = law.territory
    is_amount = np.broadcast_to(territory.amounts, territory.centre.shape)
    size = np.where(is_amount, np.hypot(territory.centre, territory.spread), territory.spread)
    size = np.where(size > 0, size, np.where(size.max(0) > 0, size.max(0), 1))

    exchanges = _exchanges(law.best, territory)

    def slope(draws: Draws, absent: Absent) -> Slope:
        chosen = law.best if draws is None else _drawn(law.draws, draws)
        chosen = chosen if absent is None else _without(chosen, absent, exchanges)
        return partial(chosen.slope, drivers=known)

    draws = len(law.draws.terms[0].weights)
    floor = np.where(is_amount, 0, -np.inf)
    places = territory.low, territory.high, territory.centre, territory.starts[1]
    return Motion(slope, draws, law.best.links(len(size)), targets, *places, size, floor, float(territory.steps))


def _drawn(members: Law, draws: np.ndarray) -> Law:
    terms = tuple(replace(term, weights=term.weights[draws]) for term in members.terms)
    constants = {name: values[draws] if values.ndim > 1 else values for name, values in members.constants.items()}
    return replace(members, terms=terms, constants=constants)


def _without(law: Law, absent: np.ndarray, exchanges: set[Rates]) -> Law:
    """An absent node stays at zero, which the others feel. But there is nothing to exchange with it."""
    terms = []
    for term in law.terms:
        involved = term.nodes if term.rates in exchanges else term.nodes[:, :1]
        terms.append(replace(term, weights=term.weights * ~absent[:, involved].any(-1)))
    return replace(law, terms=tuple(terms))


def _exchanges(law: Law, territory: Territory) -> set[Rates]:
    """The links that vanish between nodes in the same state, as diffusion and the pull between phases do."""
    state, drivers = np.full(territory.centre.shape, ANY_STATE), np.ones(territory.known.shape)
    return {
        term.rates
        for term in law.terms
        if term.is_link
        and not any(np.any(evaluate(formula, law.values(term, state, drivers))) for _, formula in term.rates)
    }
