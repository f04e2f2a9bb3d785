"""Models that hold a law written by hand, so that what follows from it has a closed form."""

from dataclasses import replace
from functools import cache

import numpy as np

import nodecast as nc
from nodecast.forecasters.equations.law import Law, Term
from nodecast.pipeline.law.record import FoundLaw, LawRecord, Territory
from nodecast.pipeline.schema import Schema

STEP, ROWS, ERROR = 0.5, 21, 0.01
SHIFTS = np.array([-1.0, 1.0])  # of the draws, in errors


def term(formula, weights, coordinate=0, step=STEP):
    """`weights` are per unit of time: by node, or by [target, source]."""
    weights = step * np.asarray(weights, float)
    nodes = np.argwhere(weights)
    values = weights[tuple(nodes.T)]
    return Term("term", ((coordinate, formula),), nodes, values, ERROR * np.abs(values), np.ones(len(values)))


@cache
def _any_model():
    return nc.fit(nc.Panel.from_array(np.random.default_rng(0).random((12, 2))), 1, model="last-value")


def model_with(terms, nodes, low=0.0, high=2.0, times=None, constants=None, hidden="", known_at=(), **meaning):
    """In its draws, only the first term's weights differ."""
    variables = len(meaning.get("variables", "x"))
    times = STEP * np.arange(ROWS) if times is None else times
    values = np.random.default_rng(0).random((1, len(times), len(nodes), variables))
    values[..., variables - len(known_at) :] = known_at
    values = values.cumsum(1) if meaning.get("kinds") == "cumulative" else values
    schema = Schema.of(nc.Panel.from_array(values, times, nodes, **meaning))
    schema = replace(schema, nodes=tuple(nodes))
    ones = np.ones((len(nodes), variables - len(known_at) + bool(hidden)))
    low, high, known = low * ones, high * ones, np.tile(np.asarray(known_at, float), (len(nodes), 1))
    starts = np.stack([low, 0.6 * low + 0.4 * high, high])
    shared, amounts = np.ones(len(known_at), bool), low.min(0) >= 0
    territory = Territory(low, high, (low + high) / 2, (high - low) / 4, starts, known, shared, amounts, ROWS - 1)
    constants = {name: np.asarray(values, float) for name, values in (constants or {}).items()}
    law = Law("known", tuple(terms), constants, {name: ERROR * abs(c) for name, c in constants.items()}, hidden)
    moved = [1 + ERROR * SHIFTS[:, None] * (each is terms[0]) for each in terms]
    draws = replace(law, terms=tuple(replace(t, weights=t.weights * m) for t, m in zip(terms, moved, strict=True)))
    record = LawRecord("It was written by hand.", FoundLaw(law, draws, territory))
    return replace(_any_model(), name="equations", schema=schema, law_record=record)


def lotka_volterra(growth, effects, nodes=None, **settings):
    effects = np.asarray(effects, float)
    terms = [term("x0", growth), term("x0**2", np.diag(effects)), term("x0 * y0", effects - np.diag(np.diag(effects)))]
    terms = [each for each in terms if len(each.nodes)]
    return model_with(terms, nodes or [f"n{node}" for node in range(len(growth))], **settings)
