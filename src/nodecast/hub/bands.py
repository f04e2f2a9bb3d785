"""The edges between an ordinal target's categories, which `tasks.json` does not give."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from nodecast.errors import NodecastError

Bands = Sequence[float] | Mapping[Any, Sequence[float]]  # for all, or by horizon, target or (target, horizon)
LOW_WORDS, HIGH_WORDS = re.compile("decr|fall|down|low", re.I), re.compile("incr|ris|up|high", re.I)
LEAST_CHANGE = 10.0  # in counts: with a hub's own edges, a smaller change is no change


def rising(categories: Sequence[Any]) -> list[Any]:
    """A hub lists them in order, and its words tell if that is from the top."""
    from_top = HIGH_WORDS.search(str(categories[0])) and LOW_WORDS.search(str(categories[-1]))
    return list(categories[::-1] if from_top else categories)


def named_targets(bands: Bands) -> list[str | None]:
    """For each list of edges, the target that it is for, or None if it is for any."""
    keys = [key[0] if isinstance(key, tuple) else key for key in bands] if isinstance(bands, Mapping) else [None]
    return [key if isinstance(key, str) else None for key in keys]


def given_edges(
    bands: Bands, target: str, horizons: Sequence[int], categories: int, of_change: bool
) -> Float[np.ndarray, "horizon edge"] | None:
    """None if the user gave none for this target. Edges of a change may be given for rises alone."""
    by_key: Mapping[Any, Any] = bands if isinstance(bands, Mapping) else {None: bands}
    given = [next((by_key[key] for key in ((target, at), at, target, None) if key in by_key), None) for at in horizons]
    if all(numbers is None for numbers in given):
        return None
    rows = []
    for horizon, numbers in zip(horizons, given, strict=True):
        if numbers is None:
            raise NodecastError(f"The bands of {target!r} are not given for horizon {horizon}. Give them for each.")
        try:
            edges = np.array(numbers, float).ravel()
        except (TypeError, ValueError):
            edges = np.array([])
        if of_change and 2 * len(edges) == categories - 1:
            edges = mirrored(edges)
        if len(edges) != categories - 1 or not np.isfinite(edges).all() or np.any(np.diff(edges) <= 0):
            raise NodecastError(
                f"{target!r} has {categories} categories, which {numbers} does not divide. Give "
                f"{categories - 1} rising edges" + (", or only those above zero." if of_change else ".")
            )
        rows.append(edges)
    return np.array(rows)


def tabled_edges(rates: Sequence[float], horizons: int, categories: int) -> Float[np.ndarray, "horizon edge"] | None:
    """Where a hub has one rate for each horizon and each edge of a rise, the smallest are the innermost edge's."""
    if not categories % 2 or len(rates) != horizons * (categories // 2):
        return None
    return mirrored(np.reshape(rates, (-1, horizons)).T)


def mirrored(rises: Float[np.ndarray, "*horizon rise"]) -> Float[np.ndarray, "*horizon edge"]:
    return np.concatenate([-rises[..., ::-1], rises], -1)
