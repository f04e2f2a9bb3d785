"""What happens between the truth and the file: counting, reporting, measuring and gaps."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float

from nodecast.simulation.worlds.draws import Draws, Field, remember

WEEK = 7
MOST_EXPECTED = 1e7
LONGEST_SILENCE = 40


def unsettled(draw: Draws, rate: Field) -> Field:
    """No real process keeps to a model's shapes: bend them, and shake them with rough, heavy-tailed, common shocks."""
    keep = np.exp(-1 / draw.size(1.5, 20))
    shocks = draw.shocks(draw.uniform(0.15, 0.8)) * np.exp(draw.uniform(0, 0.5) * draw.by_world(draw.steps))
    size = draw.size(0.008, 0.06) if draw.short == WEEK else draw.size(0.015, 0.11)
    return rate ** draw.size(0.8, 1.2) * np.exp(remember(draw.sometimes(0.7, size) * shocks, keep))


def with_strangers(draw: Draws, values: Field) -> Field:
    """In some worlds, some nodes come from other worlds, and have nothing to do with the rest."""
    strange = draw.some_nodes(draw.sometimes(0.12, draw.uniform(0, 1)))
    homes = np.where(strange, draw.rng.integers(draw.worlds, size=strange.shape), np.arange(draw.worlds)[:, None])
    return values[:, homes[0], np.arange(draw.nodes)]


def counted(draw: Draws, rate: Field, least: float, most: float) -> Field:
    """Overdispersed counts at nodes of very different size. A usual node's mean is between `least` and `most`."""
    sizes = draw.varied(draw.uniform(0.3, 1.5))
    coverage = draw.size(0.02, 0.35) * draw.wander(draw.size(20, 300), draw.uniform(0, 0.6))
    coverage += draw.sometimes(0.25, draw.uniform(0.1, 0.6)) * np.cumsum(
        draw.jumps(draw.size(0.001, 0.008), draw.uniform(0, 0.7)), 0
    )
    daily = draw.short == WEEK
    scatter = (draw.size(0.06, 0.55) if daily else draw.size(0.02, 0.35)) * draw.varied(0.3) * sizes**-0.2
    noise = scatter * draw.shocks(draw.uniform(0, 0.3))
    noise[1:] -= draw.sometimes(0.3, draw.uniform(0, 0.5)) * noise[:-1]  # what one report misses, the next one has
    if daily:
        weekdays = draw.season(WEEK, draw.uniform(0.3, 1)) * draw.varied(0.4)
        habit = 1 + draw.uniform(0, 0.5) * draw.wander(draw.size(30, 200), draw.uniform(0, 0.7))
        noise += draw.sometimes(0.85, draw.size(0.06, 0.6)) * habit * weekdays
    expected = draw.size(least, most) * sizes * rate / (rate.mean(0) + 1e-12) * np.exp(coverage + noise)
    clump = 1 + draw.sometimes(0.5, draw.size(0.1, 4))  # cases come in households
    counts = np.round(clump * draw.rng.poisson(np.minimum(expected / clump, MOST_EXPECTED))).astype(np.float32)
    counts = _reported(draw, counts, 0.6 if daily else 0.12)
    return np.where(draw.chance(0.04), np.cumsum(counts, 0), counts)


def _reported(draw: Draws, counts: Field, share: float) -> Field:
    """In a share of the worlds reports are missed and made up later, backlogs are dumped, and totals are corrected."""
    untidy = draw.chance(share)
    missed = draw.events(draw.size(0.003, 0.08) * draw.varied(1.0)) | draw.common_events(draw.size(0.0005, 0.01))
    if draw.short == WEEK:
        weekend = (draw.time + draw.uniform(0, WEEK).astype(int)) % WEEK < 1 + draw.some_nodes(0.6)
        since = draw.steps * draw.rng.uniform(-1, 1, (1, *draw.shape[1:]))
        missed |= weekend & draw.some_nodes(draw.uniform(-0.2, 0.4)) & (draw.time > since)
    held = np.where(untidy & missed, np.where(draw.chance(0.6), 1, draw.uniform(0.4, 1)), 0)
    made_up, reports = draw.chance(0.8)[0], counts.copy()
    for step in range(draw.steps - 1):
        late = np.round(held[step] * reports[step])
        reports[step] -= late
        reports[step + 1] += np.where(made_up, late, 0)
    surprise = np.exp(1 + draw.by_node(draw.steps)) * (counts + 0.2 * counts.mean(0))
    reports += np.where(untidy & draw.events(draw.size(0.001, 0.015)), surprise.round(), 0)
    return np.where(
        untidy & draw.events(draw.sometimes(0.4, draw.size(0.001, 0.01))), -np.round(0.2 * surprise), reports
    )


def measured(draw: Draws, truth: Field, noisy: float) -> Field:
    """Readings with an error, in the share `noisy` of the worlds; some with outliers, dropouts or coarse rounding."""
    spread = truth.std(0, keepdims=True)
    error = draw.sometimes(noisy, draw.size(0.005, 0.5)) * draw.varied(0.3) * draw.by_node(draw.steps)
    positive = truth.min(0, keepdims=True) >= 0
    relative = np.minimum(spread / (np.abs(truth).mean(0) + 1e-12), 1)
    values = np.where(positive & draw.chance(0.7), truth * np.exp(relative * error), truth + spread * error)
    wild = draw.events(draw.sometimes(0.2 * noisy, draw.size(0.002, 0.03)))
    values = np.where(wild, np.where(draw.chance(0.3), 0, values + 3 * spread * draw.by_node(draw.steps)), values)
    grain = spread * draw.size(0.02, 0.7) + 1e-12
    return np.where(draw.chance(0.08), grain * np.round(values / grain), values)


def with_gaps(draw: Draws, values: Field) -> Field:
    """Blank cells, blank rows, outages, nodes that are measured seldom, and nodes that start late."""
    blank = draw.events(draw.sometimes(0.15, draw.size(0.01, 0.5)))
    blank |= draw.common_events(draw.sometimes(0.06, draw.size(0.01, 0.6)))
    blank |= draw.chance(0.08) & (draw.wander(draw.size(5, 40), draw.uniform(0, 1)) > draw.uniform(0.8, 2))
    blank |= draw.some_nodes(draw.sometimes(0.03, draw.uniform(0, 1))) & (draw.time % draw.uniform(2, 8).round() > 0)
    starts = draw.steps * draw.rng.random((1, *draw.shape[1:]))
    blank |= draw.some_nodes(draw.sometimes(0.15, draw.uniform(0, 0.5))) & (draw.time < starts)
    return np.where(blank, np.nan, values)


def as_first_reported(
    recent: Float[np.ndarray, "lag origin node"], revised: bool, rng: np.random.Generator
) -> Float[np.ndarray, "lag origin node"]:
    """The latest values, the last first, as they stood then: some nodes are silent, and counts may be incomplete."""
    lag, (origins, nodes) = np.arange(len(recent), dtype=np.float32)[:, None, None], recent.shape[1:]
    if revised:
        usual = np.where(rng.random((origins, 1)) < 0.3, rng.uniform(0, 0.15, (origins, 1)), 0)
        missing = np.minimum(usual * rng.exponential(size=(origins, nodes)), 0.8).astype(np.float32)
        recent = recent * (1 - missing / (1 + lag) ** 2)
    silent = rng.random((origins, nodes)) < np.where(rng.random((origins, 1)) < 0.1, rng.random((origins, 1)) / 2, 0)
    silence = np.where(silent, LONGEST_SILENCE ** rng.random((origins, nodes)), 0)
    return np.where(lag < silence.round(), np.nan, recent)
