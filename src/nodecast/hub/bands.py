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


def given_edges(
    bands: Bands, target: str, horizons: Sequence[int], categories: int, of_change: bool
) -> Float[np.ndarray, "horizon edge"] | None:
    """None if the user gave none for this target. Edges of a change may be given for rises alone."""
    by_key = bands if isinstance(bands, Mapping) else {None: bands}
    keys = [next((key for key in ((target, at), at, target, None) if key in by_key), ...) for at in horizons]
    if all(key is ... for key in keys):
        return None
    rows = []
    for horizon, key in zip(horizons, keys, strict=True):
        if key is ...:
            raise NodecastError(f"The bands of {target!r} are not given for horizon {horizon}. Give them for each.")
        try:
            edges = np.array(by_key[key], float).ravel()
        except (TypeError, ValueError):
            edges = np.array([])
        if of_change and 2 * len(edges) == categories - 1:
            edges = mirrored(edges)
        if len(edges) != categories - 1 or not np.isfinite(edges).all() or np.any(np.diff(edges) <= 0):
            raise NodecastError(
                f"{target!r} has {categories} categories, which {by_key[key]} does not divide. Give "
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
