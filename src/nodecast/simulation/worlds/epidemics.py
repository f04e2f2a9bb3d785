"""Epidemics. Each function gives the true incidence, in no particular unit."""

from __future__ import annotations

import numpy as np

from nodecast.simulation.worlds.draws import Draws, Field, heard, remember

WEEKS = 52.18  # rates below are by the week, and are stretched to other seasons
BURN_IN = 104
STEEPEST = 30  # exponents stop here


def seasonal_waves(draw: Draws) -> Field:
    """One to three waves a year above a baseline. Their timing, height and shape vary by year and by node."""
    period = draw.long or draw.short or WEEKS
    weeks = (draw.time / period + draw.uniform(0, 1)).astype(np.float32) * WEEKS
    years = int(weeks.max() / WEEKS) + 3
    midwinters = WEEKS * (np.arange(years, dtype=np.float32)[:, None, None] - 0.5)
    timing, heights = draw.uniform(1.5, 6.5), draw.uniform(0.15, 0.7)
    apart, unlike, together = draw.size(0.5, 2.5), draw.uniform(0.1, 0.4), draw.uniform(0, 0.6)
    usual_peaks = midwinters + draw.uniform(0, 1) * apart * draw.by_node()
    pace, sharpness, shoulders = draw.size(0.25, 0.75), draw.size(0.7, 3), draw.sometimes(0.45, draw.uniform(0, 0.4))
    unusual = np.abs(draw.by_world(years)) > 1.55  # about one year in eight is far out of line
    fortune = np.exp(np.where(unusual, 1, 0.15) * draw.by_world(years))
    strains = (
        (0, 1),
        (draw.uniform(4, 12), draw.sometimes(0.85, draw.size(0.15, 0.9))),
        (draw.uniform(-14, 24), draw.sometimes(0.5, draw.size(0.03, 0.4))),
    )
    waves, early_or_late = np.zeros(draw.shape, np.float32), np.where(unusual, 2, 0.7) * draw.by_world(years)
    for rank, (later, strength) in enumerate(strains):
        peaks = usual_peaks + later + timing * (early_or_late + 0.7 * draw.by_world(years))
        peaks = (peaks + apart * draw.shocks(together, years)).astype(np.float32)
        height = np.exp((heights + 0.25 * rank) * draw.by_world(years) + unlike * draw.by_node(years))
        rise = pace * np.exp(0.25 * draw.by_world(years) + 0.15 * draw.by_node(years))
        fall = rise * draw.uniform(0.45, 1.1) * np.exp(0.25 * draw.by_world(years) + 0.1 * draw.by_node(years))
        for year in range(years):
            near = slice(max(0, int((year - 2.3) * period)), int((year + 0.6) * period) + 1)
            since = (weeks[near] - peaks[year]).clip(-WEEKS, WEEKS)
            wave = _wave(-rise[year] * since, fall[year] * since, sharpness)
            waves[near] += strength * fortune[year] * height[year] * (wave + shoulders * wave**0.45)
    winter = np.cos(2 * np.pi / WEEKS * (weeks - WEEKS / 2 - draw.uniform(-3, 5)))
    baseline = draw.size(0.003, 0.4) * draw.varied(0.35) * np.exp(draw.uniform(0.2, 1.3) * winter)
    ripples = draw.size(0.04, 0.22) * draw.wander(draw.size(1, 4) * period / WEEKS, draw.uniform(0.2, 0.8), True)
    trend = draw.sometimes(0.4, draw.uniform(-0.1, 0.2)) * np.minimum(weeks / WEEKS, 10)
    return (waves + baseline) * np.exp(ripples + trend + _holidays(draw, weeks))


def _wave(rising: Field, falling: Field, sharpness: Field) -> Field:
    """Exponential growth, then exponential decline, joined by a peak of height about 1 that is round or sharp."""
    rounding = np.log((1 + np.exp(-np.minimum(sharpness * np.abs(rising - falling), STEEPEST))) / 2) / sharpness
    return np.exp(-np.minimum(np.maximum(rising, falling) + rounding, STEEPEST))


def _holidays(draw: Draws, weeks: Field) -> Field:
    """Short bumps and dips that keep their dates, wherever the wave may be, and the lull that follows them."""
    effect = np.zeros(draw.shape, np.float32)
    for share, date in ((0.75, WEEKS / 2 + draw.uniform(-8, 2)), (0.3, draw.uniform(0, WEEKS))):
        since = (weeks - date + WEEKS / 2) % WEEKS - WEEKS / 2
        bump = draw.uniform(-0.25, 0.5) * _bell(since / draw.uniform(0.7, 2))
        lull = draw.uniform(0, 0.4) * _bell((since - 2.5) / np.where(since < 2.5, 1.7, draw.uniform(1.7, 4)))
        effect += draw.sometimes(share, bump - lull) * draw.varied(0.3)
    return effect


def _bell(x: Field) -> Field:
    return np.exp(-np.minimum(x * x, STEEPEST))


def metapopulation(draw: Draws) -> Field:
    """Two strains of SIRS among linked towns, forced by the season and shaken by behaviour."""
    period = draw.long or WEEKS
    longer = Draws(draw.rng, draw.steps + BURN_IN, draw.worlds, draw.nodes, draw.short, draw.long)
    phase = 2 * np.pi * (longer.time / period + draw.uniform(0, 1) + draw.uniform(0, 0.04) * draw.by_node())
    forcing = draw.uniform(0.08, 0.35) * np.cos(phase) if draw.long else 0
    behaviour = draw.size(0.015, 0.08) * longer.wander(draw.size(2, 15), draw.uniform(0.4, 0.95))
    contact = draw.size(1.2, 2.2) * draw.varied(0.03) * np.exp(forcing + behaviour)
    generations = (draw.uniform(0.8, 2.2) * min(1, WEEKS / period))[0]  # in a step
    waning, travel = (1 / (period * draw.size(0.7, 5)))[0], draw.size(0.002, 0.1)[0]
    links = draw.links() + np.float32(0.3 / draw.nodes)
    links /= links.sum(2, keepdims=True)
    incidence = np.zeros(longer.shape, np.float32)
    for severity in (1, draw.sometimes(0.6, draw.size(0.2, 1))):
        escape = np.where(
            longer.common_events(1 / period), draw.uniform(0, 0.2) * np.abs(longer.by_world(longer.steps)), 0
        )
        imported, immunity_lost = draw.size(1e-6, 1e-4)[0], np.minimum(waning + escape, 1)
        open_to_it = np.minimum(draw.uniform(0.85, 1.15) / contact.mean(0), 1)[0]
        new, path = (draw.size(1e-5, 1e-3) * draw.varied(0.5))[0], np.empty_like(incidence)
        for step in range(longer.steps):
            pressure = new + travel * (heard(links, new) - new) + imported
            path[step] = new = np.minimum(pressure * (contact[step] * open_to_it) ** generations, 0.3 * open_to_it)
            open_to_it = open_to_it - new + immunity_lost[step] * (1 - open_to_it)
        incidence += severity * path
    incidence = incidence[BURN_IN:]
    return incidence + draw.size(0.005, 0.5) * incidence.mean(0) * draw.varied(0.3)


def wandering_growth(draw: Draws) -> Field:
    """Waves that follow no calendar: the growth rate wanders, and is pushed back by the level."""
    pace = draw.size(0.012, 0.07) if draw.short else draw.size(0.03, 0.25)
    common = draw.uniform(0.15, 0.95)
    growth = draw.followed(pace * draw.wander(draw.size(0.3, 1.2) / pace, common, draw.rng.random() < 0.6), 0.4)
    push, delay = (pace * draw.uniform(0.1, 0.7))[0], np.minimum(pace * draw.uniform(1, 4), 1)[0]
    level, felt, path = draw.by_node()[0], np.zeros(draw.shape[1:], np.float32), np.empty(draw.shape, np.float32)
    for step in range(draw.steps):
        felt += delay * (level - felt)
        path[step] = level = level + growth[step] - push * felt
    local = draw.size(0.02, 0.25) * draw.wander(draw.size(1, 10), draw.uniform(0, 0.4))
    return np.exp((path + local).clip(-8, 6)) + draw.size(0.003, 0.2)


def outbreak(draw: Draws) -> Field:
    """A new disease: fast growth until it is checked, a long decline, and perhaps a return."""
    pace = draw.size(0.08, 0.35)
    turn = draw.uniform(2.5, 7) / pace + draw.size(1, 7) * draw.by_node()
    checked = np.tanh((draw.time - turn) / (draw.uniform(0.5, 2.5) / pace)) / 2 + 0.5
    decline = pace * draw.size(0.08, 0.7) * draw.varied(0.25)
    relaxed = np.exp(-np.maximum(draw.time - turn, 0) * decline / draw.size(2, 12))
    drift = 0.6 * decline * draw.wander(draw.size(8, 40), draw.uniform(0.2, 0.9))
    level = np.cumsum(pace * draw.varied(0.15) * (1 - checked) - checked * decline * relaxed + drift, 0)
    level -= np.take_along_axis(level, turn.clip(0, draw.steps - 1).astype(int), 0)
    flares = remember(np.abs(draw.jumps(draw.size(0.002, 0.03), draw.uniform(0, 0.2))), draw.uniform(0.5, 0.9))
    return np.exp(np.minimum(level, 2 * np.tanh(level / 2)).clip(-9) + draw.uniform(0, 0.8) * flares)


def endemic(draw: Draws) -> Field:
    """A disease, or a demand, that is always there and keeps to its season, with local flares."""
    period = draw.long or draw.short or WEEKS
    profile = draw.season(period, 1 - draw.size(0.005, 0.3))
    plateau = np.where(draw.chance(0.5), 1 - np.exp(-0.7 * profile.clip(-2.2)), profile)
    years = draw.size(0.05, 0.5) * draw.wander(period * draw.size(0.1, 1), draw.uniform(0.1, 0.7), True)
    flares = draw.size(0.05, 0.45) * draw.wander(draw.size(1, 10), draw.uniform(0, 0.5))
    trend = draw.uniform(-0.1, 0.1) * np.minimum(draw.time / period, 15)
    return np.exp(draw.uniform(0.2, 1) * plateau + years + flares + trend)
