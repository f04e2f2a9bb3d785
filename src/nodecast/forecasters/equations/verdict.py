"""Whether a law explains the data: does it foresee the next value better than what needs no law?"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nodecast.forecasters.equations.flow import Flow
from nodecast.forecasters.equations.law import Law
from nodecast.forecasters.equations.lawless import Lawless
from nodecast.forecasters.equations.segments import Segments
from nodecast.forecasters.equations.tracking import Tracker

CLEAR_RATIO = 0.95
RIVAL = "a trend, a cycle and each series' own last values"


@dataclass(frozen=True)
class Verdict:
    found: bool
    reason: str
    ratio: float = 1.0  # the law's error a step ahead over that of the best account without a law


def verdict_on(law: Law, tracker: Tracker, data: Segments) -> Verdict:
    ratio = error_ratio(law, tracker, data)
    if np.isnan(ratio):
        return Verdict(False, "There are too few values that vary to tell a law from chance. Give more data.")
    if all(not term.names for term in law.terms):
        return Verdict(False, "No law explains the data: no node's change depends on any value.", ratio)
    if ratio < CLEAR_RATIO:
        return Verdict(True, f"The law's errors a step ahead are {1 - ratio:.0%} smaller than those of {RIVAL}.", ratio)
    return Verdict(
        False,
        f"No law explains the data: the best one does not foresee the next value clearly better than {RIVAL} do. "
        "Runs from other starting points, or terms of your own, may show one.",
        ratio,
    )


def error_ratio(law: Law, tracker: Tracker, data: Segments) -> float:
    """The law pays for each parameter as in the BIC, and for the choice of each source."""
    data, space = data.lagged(tracker.lag), tracker.space
    before = tracker.filtered(law, data)[:, :-1]
    gaps = data.gaps[..., None, None]
    foreseen = Flow(law, space, tracker.substeps).step(before, data.drivers, gaps, space.bounds(before))[1]
    numbers = [term.weights for term in law.acting] + list(law.constants.values())
    parameters, sources = sum(len(np.unique(part)) for part in numbers), law.links(data.nodes).sum()
    price = parameters * np.log(data.seen.sum() / data.nodes) + sources * np.log(data.nodes)
    return Lawless(data, space).ratio(foreseen, float(price))
