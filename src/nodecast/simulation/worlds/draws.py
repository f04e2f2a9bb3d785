"""The random parts that worlds are made of, for many worlds at once."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

Field = Float[np.ndarray, "#time #world #node"]
Switch = Bool[np.ndarray, "#time #world #node"]
CLUSTERS = 3  # of nodes that move together more than the rest
LONGEST_LAG = 8


@dataclass(frozen=True)
class Draws:
    """Every array that it gives has the axes (time, world, node), of length 1 where it does not vary."""

    rng: np.random.Generator
    steps: int
    worlds: int
    nodes: int
    short: int  # a season such as the week of daily data, in steps; 0 for none
    long: float  # a season such as the year of weekly data

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.steps, self.worlds, self.nodes

    @property
    def time(self) -> Field:
        return np.arange(self.steps, dtype=np.float32)[:, None, None]

    def uniform(self, low: float, high: float) -> Field:
        """One value a world."""
        return self.rng.uniform(low, high, (1, self.worlds, 1)).astype(np.float32)

    def size(self, low: float, high: float) -> Field:
        """One value a world, uniform in its logarithm."""
        return np.exp(self.uniform(np.log(low), np.log(high)))

    def chance(self, share: float) -> Switch:
        return self.uniform(0, 1) < share

    def sometimes(self, share: float, value: Field) -> Field:
        """`value` in a share of the worlds, and zero in the others."""
        return np.where(self.chance(share), value, 0)

    def by_node(self, count: int = 1) -> Field:
        return self.rng.standard_normal((count, self.worlds, self.nodes), np.float32)

    def by_world(self, count: int = 1) -> Field:
        return self.rng.standard_normal((count, self.worlds, 1), np.float32)

    def varied(self, spread: float | Field) -> Field:
        """A factor near 1 for each node."""
        return np.exp(spread * self.by_node())

    def some_nodes(self, share: float | Field) -> Switch:
        return self.rng.random((1, self.worlds, self.nodes)) < share

    def events(self, rate: float | Field) -> Switch:
        return self.rng.random(self.shape, np.float32) < rate

    def common_events(self, rate: float | Field) -> Switch:
        return self.rng.random((self.steps, self.worlds, 1), np.float32) < rate

    def shocks(self, common: Field, count: int | None = None) -> Field:
        """White noise of variance 1, of which the share `common` is common to a world or to a cluster of its nodes."""
        count = count or self.steps
        clustered = self.sometimes(0.5, self.uniform(0, 0.7))
        clusters = self.rng.standard_normal((count, self.worlds * CLUSTERS), np.float32)
        members = self.rng.integers(CLUSTERS, size=self.shape[1:]) + CLUSTERS * np.arange(self.worlds)[:, None]
        shared = np.sqrt(1 - clustered) * self.by_world(count) + np.sqrt(clustered) * clusters[:, members]
        return np.sqrt(common) * shared + np.sqrt(1 - common) * self.by_node(count)

    def wander(self, memory: Field, common: Field, smooth: bool = False) -> Field:
        """Stationary noise of variance about 1 that forgets in `memory` steps. A `smooth` one has momentum."""
        keep = np.exp(-1 / memory)
        shocks = self.shocks(common)
        shocks[1:] *= np.sqrt(1 - keep**2)
        path = remember(shocks, keep)
        if not smooth:
            return path
        path[1:] *= 1 - keep
        return 1.4 * remember(path, keep)

    def jumps(self, rate: Field, common: Field) -> Field:
        """Rare shocks, which in some worlds strike all nodes at once."""
        struck = np.where(self.uniform(0, 1) < common, self.common_events(rate), self.events(rate))
        return np.where(struck, self.shocks(common), 0)

    def followed(self, path: Field, share: float) -> Field:
        """In a share of the worlds each node runs some steps late, so that there are leaders and followers."""
        lags = self.sometimes(share, self.uniform(1, LONGEST_LAG)) * self.rng.random((1, *self.shape[1:]))
        return np.take_along_axis(path, np.abs(self.time - lags.round()).astype(int), axis=0)

    def season(self, period: float, common: Field) -> Field:
        """A repeating profile of variance about 1, from a plain wave to a jagged one."""
        harmonics = np.arange(1, min(int(period // 2), 12) + 1, dtype=np.float32)[:, None, None]
        strengths = harmonics ** -self.uniform(*((0, 1.5) if period < 10 else (0.7, 3)))
        strengths /= np.sqrt(np.sum(strengths**2, 0))
        angles = (2 * np.pi / period * self.time * harmonics[:, 0, 0])[:, 0].astype(np.float32)
        sines, cosines = (strengths * self.shocks(common, len(harmonics)) for _ in range(2))
        return np.tensordot(np.sin(angles), sines, 1) + np.tensordot(np.cos(angles), cosines, 1)

    def links(self) -> Float[np.ndarray, "world node node"]:
        """Sparse weighted networks: [i, j] is how much j acts on i."""
        shape = (self.worlds, self.nodes, self.nodes)
        linked = self.rng.random(shape) < self.uniform(1, 4)[0, ..., None] / self.nodes
        return (linked * self.rng.uniform(0.5, 1.5, shape) * (1 - np.eye(self.nodes))).astype(np.float32)


def remember(shocks: Field, keep: Field) -> Field:
    """xₜ = keep · xₜ₋₁ + shockₜ."""
    path = shocks.copy()
    kept = np.broadcast_to(keep[0], path.shape[1:]).astype(path.dtype)
    for step in range(1, len(path)):
        path[step] += kept * path[step - 1]
    return path


def heard(links: Float[np.ndarray, "world node node"], state: Float[np.ndarray, "world node"]) -> np.ndarray:
    return (links @ state[..., None])[..., 0]


def sigmoid(x: Field) -> Field:
    return 0.5 + 0.5 * np.tanh(0.5 * x)
