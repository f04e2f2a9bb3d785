"""Sums over the first axis of arrays that have blanks."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float

Rows = Float[np.ndarray, "_ origin node"]
Parts = list[np.ndarray]  # inputs of the network: each is (origin, node), or has one more axis in front
SMALL = 1e-3  # in spreads; it keeps ratios bounded


def split_blanks(readings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The readings with zeros for blanks, and ones where they were seen."""
    blank = np.isnan(readings)
    return np.where(blank, 0, readings), (~blank).astype(np.float32)


def weighted_means(weights: np.ndarray, cells: Rows, seen: Rows) -> Rows:
    """A weighted mean over time for each row of `weights`; 0 where nothing was seen. Blank cells must hold 0."""
    weights = weights.astype(np.float32)
    return np.tensordot(weights, cells, 1) / np.maximum(np.tensordot(weights, seen, 1), 1e-12)


def seen_mean(cells: np.ndarray, seen: np.ndarray) -> np.ndarray:
    return (cells * seen).sum(0) / np.maximum(seen.sum(0), 1e-6)


def cosine(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return (one * other).sum(0) / np.sqrt((one * one).sum(0) * (other * other).sum(0) + SMALL**2)
