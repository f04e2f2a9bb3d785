"""The search for a law: many families are fitted roughly, and ever fewer ever more exactly."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from nodecast.data.graph import GraphPrior
from nodecast.forecasters.equations.estimate import Fit, Method
from nodecast.forecasters.equations.hidden import HIDDEN
from nodecast.forecasters.equations.law import Law
from nodecast.forecasters.equations.library import Family
from nodecast.forecasters.equations.menu import Base, Menu
from nodecast.forecasters.equations.segments import Segments
from nodecast.forecasters.equations.space import Space
from nodecast.forecasters.equations.tracking import Tracker

ROUGH, APART, POOLED, EXACT = Method(rough=True), Method(), Method(pooled=True), Method(joint=True, pooled=True)
PLAIN_KEPT, HIDDEN_KEPT = 4, 2  # of the rough fits on one base
HEATS = ((APART, 3, 6), (POOLED, 2, 3), (EXACT, 3, 1))  # a method, its rounds, and how many fits go on
FINAL_ROUNDS = 4


def rough_fits(menu: Menu, data: Segments, graph: GraphPrior | None) -> list[Fit]:
    return [fit for base in menu.bases(data) for fit in _rough_fits_on(base, data, graph)]


def _rough_fits_on(base: Base, data: Segments, graph: GraphPrior | None) -> list[Fit]:
    lags = (0, 1) if data.known.size else (0,)
    starts = [Fit.start(family, data.lagged(lag), base.space, graph) for family in base.starts for lag in lags]
    hidden = bool(base.starts[0].hidden)
    alone = ranked(starts, ROUGH, 1 + hidden)[:1]
    if not (alone and base.links):
        return alone
    best_by_name: dict[str, Fit] = {}
    for fit in ranked((alone[0].joined(family) for family in base.links), ROUGH):
        best_by_name.setdefault(fit.law.name, fit)
    return list(best_by_name.values())[: HIDDEN_KEPT if hidden else PLAIN_KEPT]


def winner(fits: list[Fit]) -> Fit:
    for method, rounds, kept in HEATS:
        fits = (ranked(fits, method, rounds) or fits)[:kept]
    return polished(fits[0])


def resumed(family: Family, law: Law, tracker: Tracker, data: Segments, graph: GraphPrior | None) -> Fit:
    """A law that has been found, fitted to other data."""
    data, space = data.lagged(tracker.lag), Space.of(data, tracker.space.kind)
    if law.hidden:
        space = HIDDEN[law.hidden].build(data, space)[1]
    fit = Fit.resume(family, law, tracker, data, space, graph)
    return polished(fit.improved(replace(EXACT, pooled=False)))


def polished(fit: Fit) -> Fit:
    return (ranked([fit], EXACT, FINAL_ROUNDS) or [fit])[0]


def ranked(fits: Iterable[Fit], method: Method, rounds: int = 1) -> list[Fit]:
    """After some rounds, the likeliest first. A law that cannot be solved drops out."""
    survivors = []
    for fit in fits:
        with suppress(FloatingPointError, np.linalg.LinAlgError):
            for _ in range(rounds):
                fit = fit.improved(method)
            if np.isfinite(fit.cost):
                survivors.append(fit)
    survivors.sort(key=lambda fit: fit.cost)
    return survivors
