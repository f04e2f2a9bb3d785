"""Series with no particular mechanism: seasons, trends, walks, shifts and curves."""

from __future__ import annotations

import numpy as np

from nodecast.simulation.worlds.draws import Draws, Field, remember, sigmoid


def composite(draw: Draws) -> Field:
    """A sum of the usual parts, each present or not, seen straight, as a factor, or through a ceiling or a floor."""
    common = draw.uniform(0, 1) ** 0.7

    def part(share: float, low: float, high: float) -> Field:
        return draw.sometimes(share, draw.size(low, high)) * draw.varied(0.3)

    slow = part(0.4, 0.01, 0.2) * np.cumsum(draw.shocks(common), 0)
    slow += part(0.4, 0.002, 0.04) * np.cumsum(draw.wander(draw.size(10, 500), common), 0)
    slow += part(0.3, 0.3, 2) * np.cumsum(draw.jumps(draw.size(0.002, 0.03), common), 0)
    slow += part(0.4, 0.1, 1) * draw.wander(draw.size(2, 30), common, True)
    slow += part(0.2, 0.5, 3) * remember(draw.jumps(draw.size(0.005, 0.05), common), draw.uniform(0.3, 0.95))
    total = draw.followed(slow + part(0.8, 0.05, 0.8) * draw.wander(draw.size(0.5, 30), common), 0.3)
    for period in filter(None, (draw.short, draw.long)):
        swell = np.exp(draw.size(0.02, 0.4) * draw.wander(period * draw.size(0.5, 5), common))
        profile = draw.season(period, 1 - draw.size(0.01, 1))
        if period == draw.short and draw.long and draw.long % period == 0:
            resting = (draw.time + period * draw.uniform(0, 7).round()) % draw.long < 2 * period
            profile = np.where(resting, draw.uniform(0.2, 1) * profile - draw.uniform(0, 1), profile)
        total += part(0.85, 0.25, 2.5) * swell * profile
    total = (total - total.mean(0)) / (total.std(0) + 1e-6)
    look = draw.uniform(0, 1)
    return np.select(
        [look < 0.2, look < 0.5, look < 0.83, look < 0.92],
        [
            total + draw.by_node(),
            total + draw.size(3, 100),
            np.exp(draw.size(0.1, 1) * total),
            sigmoid(draw.uniform(1, 3) * total + draw.by_node()),
        ],
        np.maximum(total + draw.uniform(-0.5, 1), 0),
    )


def walks(draw: Draws) -> Field:
    """Prices and rates, which nothing forecasts better than their last value: heavy tails, calm and wild spells."""
    common = draw.uniform(0, 0.8)
    wildness = np.exp(draw.uniform(0, 0.6) * draw.wander(draw.size(5, 100), common))
    tails = np.exp(draw.uniform(0, 0.5) * draw.by_node(draw.steps))
    pegged = draw.some_nodes(draw.sometimes(0.2, draw.uniform(0, 0.4))) & ~draw.events(draw.size(0.02, 0.3))
    path = np.cumsum(np.where(pegged, 0, wildness * tails * draw.shocks(common)), 0)
    return np.where(draw.chance(0.75), np.exp((draw.size(0.002, 0.025) * path).clip(-10, 10)), path)


def stationary(draw: Draws) -> Field:
    """White noise and autoregressions, some skewed or heavy-tailed."""
    keep = draw.sometimes(0.6, 1 - draw.size(0.03, 1.5))
    tails = np.exp(draw.sometimes(0.4, draw.uniform(0, 0.9)) * draw.by_node(draw.steps))
    path = remember(tails * draw.shocks(draw.sometimes(0.5, draw.uniform(0, 0.9))), keep)
    path /= path.std(0)
    skewed = np.exp(draw.uniform(0.2, 1) * path.clip(-8, 8))
    return np.where(draw.chance(0.25), skewed, path + draw.sometimes(0.6, draw.size(1, 100)))


def curves(draw: Draws) -> Field:
    """Growth, decay and settling, with little or no noise."""
    age = draw.time / (draw.size(5, 200) * draw.varied(0.3))
    kind = draw.uniform(0, 1)
    rough = draw.sometimes(0.6, draw.size(0.01, 0.7)) * draw.wander(draw.size(3, 60), draw.uniform(0, 1))
    age = np.cumsum(np.gradient(age, axis=0) * np.exp(rough), 0)
    curve = np.select(
        [kind < 0.25, kind < 0.45, kind < 0.6, kind < 0.75, kind < 0.9],
        [
            sigmoid(2 * age - draw.uniform(1, 7) + 0.5 * draw.by_node()),
            age,
            np.exp(np.minimum(0.3 * age, 12)),
            1 - np.exp(-np.minimum(age, 30)),
            np.exp(-np.minimum(age, 30)) * np.cos(draw.sometimes(0.5, draw.uniform(0, 5)) * age),
        ],
        age ** draw.uniform(0.4, 2.5),
    )
    falls = draw.some_nodes(draw.sometimes(0.3, draw.uniform(0, 1)))
    return np.where(falls, curve.max(0) - curve, curve) + draw.sometimes(0.5, draw.size(0.05, 10))


def demand(draw: Draws) -> Field:
    """The rate of sales, visits or faults: a level that drifts, with seasons, promotions and idle spells."""
    common = draw.uniform(0, 0.7)
    level = draw.size(0.03, 0.7) * draw.wander(draw.size(5, 200), common)
    level += draw.sometimes(0.4, draw.uniform(0.3, 1.2)) * remember(
        np.abs(draw.jumps(draw.size(0.005, 0.08), common)), draw.uniform(0, 0.8)
    )
    for period in filter(None, (draw.short, draw.long)):
        level += draw.sometimes(0.7, draw.size(0.1, 0.8)) * draw.season(period, draw.uniform(0.4, 1))
    idle = draw.chance(0.2) & (draw.wander(draw.size(1, 40), common) > draw.uniform(0, 1.5))
    return np.where(idle, 0, np.exp(level))
