"""The search for a law: many families are fitted roughly, and ever fewer ever more exactly."""

from __future__ import annotations

from collections.abc import Iterable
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
HEATS = (
    (POOLED, 3, 6, 0.5),
    (POOLED, 3, 3, 0.1),
    (EXACT, 4, 1, 0),
)  # a method, its rounds, and how many fits go on, if their cost is so close for each value
FINAL_ROUNDS, PATIENCE = 6, 1
CALM = 0.03  # with less process noise for each of measurement, the smoothed path is the better one and biases nothing
TOLERANCE, CONVERGED, SHORTENING = 0.005, 1.0, 0.4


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
    fits = [fit.settled() for fit in ranked(fits, replace(ROUGH, pooled=True))]
    for method, rounds, kept, close in HEATS:
        fits = ranked(fits, method, rounds) or fits
        fits = [fit for fit in fits[:kept] if fit.cost <= fits[0].cost + close * fit.data.seen.sum()]
    return polished(fits[0])


def resumed(family: Family, law: Law, tracker: Tracker, data: Segments, graph: GraphPrior | None) -> Fit:
    """A law that has been found, fitted to other data."""
    data, space = data.lagged(tracker.lag), Space.of(data, tracker.space.kind)
    if law.hidden:
        space = HIDDEN[law.hidden].build(data, space)[1]
    fit = Fit.resume(family, law, tracker, data, space, graph)
    return polished(fit)


def polished(fit: Fit) -> Fit:
    fit = (ranked([fit], EXACT, FINAL_ROUNDS) or [fit])[0]
    if np.median(fit.noise.process[:, : fit.data.variables] / fit.noise.measurement) > CALM:
        return fit
    return (ranked([fit], replace(EXACT, hindsight=True), FINAL_ROUNDS) or [fit])[0]


def ranked(fits: Iterable[Fit], method: Method, rounds: int = 1) -> list[Fit]:
    """After some rounds, the likeliest first. A law that cannot be solved drops out."""
    refined = [(_roughly if method.rough else _refined)(fit, method, rounds) for fit in fits]
    return sorted((fit for fit in refined if np.isfinite(fit.cost)), key=lambda fit: fit.cost)


def _roughly(fit: Fit, method: Method, rounds: int) -> Fit:
    for _ in range(rounds):
        fit = _improved(fit, method)
    return fit


def _refined(fit: Fit, method: Method, rounds: int) -> Fit:
    """A step is only judged in the round after it. After two that did harm, it goes back and takes shorter ones."""
    best = fit = replace(fit, cost=np.inf, stride=1.0)
    setbacks = 0
    for _ in range(rounds):
        stepped = _improved(fit, method)
        gain = best.cost - stepped.cost
        if gain > -TOLERANCE * fit.data.seen.sum():
            best, setbacks = replace(fit, cost=stepped.cost), 0
            if abs(gain) < CONVERGED:
                break
        else:
            setbacks += 1
        fit = stepped
        if setbacks > PATIENCE or not np.isfinite(fit.cost):
            fit, setbacks = replace(best, stride=fit.stride * SHORTENING), 0
    return best


def _improved(fit: Fit, method: Method) -> Fit:
    try:
        return fit.improved(method)
    except (FloatingPointError, np.linalg.LinAlgError):
        return replace(fit, cost=np.inf)
