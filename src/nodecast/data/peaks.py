"""A curve's peaks, as scipy.signal.find_peaks gives them. Importing that takes longer than a small forecast."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float, Int


def find_peaks(
    curve: Float[np.ndarray, " point"], least_height: float, least_prominence: float
) -> tuple[Int[np.ndarray, " peak"], Float[np.ndarray, " peak"]]:
    """Each peak's place, and its prominence: how far one must descend from it to reach higher ground or an end."""
    inner = curve[1:-1]
    places = 1 + np.flatnonzero((inner > curve[:-2]) & (inner > curve[2:]) & (inner >= least_height))
    prominences = np.array([min(_descent(curve[place:]), _descent(curve[place::-1])) for place in places], float)
    return places[prominences >= least_prominence], prominences[prominences >= least_prominence]


def _descent(slope: Float[np.ndarray, " point"]) -> float:
    """How far it falls from its first point before it rises above that."""
    not_yet_higher = np.maximum.accumulate(slope) <= slope[0]
    return slope[0] - slope[not_yet_higher].min()
