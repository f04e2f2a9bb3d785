"""Which worlds there are, how common each is, and what a forecaster is told about their seasons."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from nodecast.simulation.worlds import epidemics, general, systems
from nodecast.simulation.worlds.draws import Draws, Field
from nodecast.simulation.worlds.observing import counted, measured, unsettled, with_gaps, with_strangers

Calendar = tuple[int, float]  # the short season and the long one, in steps; 0 for none
NONE, DAILY, WEEKLY, MONTHLY, QUARTERLY = (0, 0.0), (7, 0.0), (0, 52.18), (12, 0.0), (4, 0.0)
DAILY_FOR_YEARS, HOURLY, HALF_HOURLY, FIVE_MINUTES = (7, 365.25), (24, 168.0), (0, 48.0), (0, 288.0)
ODD = (-1, -1.0)  # seasons of any length
ANY = (
    NONE,
    NONE,
    DAILY,
    WEEKLY,
    WEEKLY,
    MONTHLY,
    QUARTERLY,
    DAILY_FOR_YEARS,
    HOURLY,
    HALF_HOURLY,
    FIVE_MINUTES,
    ODD,
    ODD,
)
UNTOLD, FALSE, INEXACT = 0.07, 0.5, 0.15  # how often a season is withheld, made up where there is none, or a little off
FAR_TOO_LONG = 0.15  # of the seasons that are made up


@dataclass(frozen=True)
class Kind:
    truth: Callable[[Draws], Field]
    weight: float
    calendars: tuple[Calendar, ...]
    counts: tuple[float, float] | None = None  # the range of a usual node's mean count, if it is counted
    noisy: float = 0.8  # otherwise, the share of worlds that are measured with an error
    steps: int = 420


KINDS = {
    "seasonal waves": Kind(epidemics.seasonal_waves, 17, (*9 * [WEEKLY], MONTHLY, DAILY_FOR_YEARS), (5, 5000)),
    "metapopulation": Kind(epidemics.metapopulation, 8, (WEEKLY, WEEKLY, WEEKLY, WEEKLY, NONE), (5, 5000)),
    "wandering growth": Kind(epidemics.wandering_growth, 13, (DAILY, DAILY, NONE), (2, 2000), steps=320),
    "outbreak": Kind(epidemics.outbreak, 7, (DAILY, DAILY, DAILY, NONE), (1, 300), steps=150),
    "endemic": Kind(epidemics.endemic, 7, (WEEKLY, WEEKLY, WEEKLY, MONTHLY), (2, 500)),
    "demand": Kind(general.demand, 5, ANY, (0.03, 300)),
    "composite": Kind(general.composite, 16, ANY),
    "walks": Kind(general.walks, 7, (NONE,), noisy=0.1, steps=1500),
    "stationary": Kind(general.stationary, 3, (NONE,), noisy=0.2, steps=300),
    "curves": Kind(general.curves, 3, (NONE,), noisy=0.6, steps=150),
    "congestion": Kind(systems.congestion, 7, (*4 * [FIVE_MINUTES], (0, 96.0), (0, 144.0), HOURLY), noisy=0.2),
    "ecosystem": Kind(systems.ecosystem, 3, (NONE, NONE, WEEKLY), steps=220),
    "gene circuit": Kind(systems.gene_circuit, 2, (NONE,), steps=150),
    "oscillators": Kind(systems.oscillators, 3, (NONE,), steps=260),
    "linear network": Kind(systems.linear_network, 2, (NONE,), noisy=0.4, steps=300),
}
SEASONS_SIMULATED = 6


@dataclass(frozen=True, eq=False)
class Worlds:
    """Worlds of one kind, size and calendar."""

    values: Float[np.ndarray, "world time node"]
    short: int  # the seasons that a forecaster is told, which need not be true
    long: float
    counted: bool


def simulate(kind: Kind, worlds: int, nodes: int, rng: np.random.Generator) -> Worlds:
    short, long = _calendar(kind.calendars, rng)
    draw = Draws(rng, max(kind.steps, round(SEASONS_SIMULATED * long)), worlds, nodes, short, long)
    truth = kind.truth(draw).astype(np.float32)
    seen = counted(draw, unsettled(draw, truth), *kind.counts) if kind.counts else measured(draw, truth, kind.noisy)
    values = np.ascontiguousarray(with_gaps(draw, with_strangers(draw, seen)).swapaxes(0, 1), np.float32)
    return Worlds(values, *_told(short, long, rng), counted=kind.counts is not None)


def _calendar(calendars: tuple[Calendar, ...], rng: np.random.Generator) -> Calendar:
    calendar = calendars[rng.integers(len(calendars))]
    if calendar != ODD:
        return calendar
    return (int(rng.integers(2, 27)), 0.0) if rng.random() < 0.5 else (0, float(27 * 8 ** rng.random()))


def _told(short: int, long: float, rng: np.random.Generator) -> Calendar:
    if rng.random() < UNTOLD:
        return NONE
    if rng.random() < INEXACT:
        long *= rng.uniform(0.975, 1.025)
    if (short, long) in (NONE, DAILY) and rng.random() < FALSE:
        false_short, false_long = _calendar((WEEKLY, WEEKLY, DAILY_FOR_YEARS, MONTHLY, HOURLY, ODD), rng)
        return short or false_short, false_long * (rng.uniform(1, 6) if rng.random() < FAR_TOO_LONG else 1)
    return short, long
