"""A law of motion under fixed conditions, and where it takes a state in the long run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy
from jaxtyping import Bool, Float, Int

from nodecast.errors import NodecastError

ByNode = Float[np.ndarray, "node coordinate"]
Cases = Float[np.ndarray, "case node coordinate"]
Slope = Callable[[Cases], Cases]  # the change per step, in the data's units
Draws = Int[np.ndarray, " case"] | None  # which draw of the law each case follows; None for the best fit
Absent = Bool[np.ndarray, "case node"] | None  # the nodes that each case lacks

DEVIATIONS = 1.96  # of a 95% interval
REACH = 10.0  # a state that is so many sizes beyond the data has run away
STRETCHES = 24  # of a long run, each as long as a run of the data. The later half is averaged.
LONGEST_STRETCH = 200.0  # steps
SAMPLES = 32  # of a stretch, for its mean
SETTLED = 1e-4  # of a size: the most that a settled state would move in a stretch
TOLERANCE = 1e-6  # of the solver


@dataclass(frozen=True, eq=False)
class Outcome:
    mean: Cases
    last: Cases
    settled: Bool[np.ndarray, " case"]
    runaway: Bool[np.ndarray, " case"]


@dataclass(frozen=True, eq=False)
class Motion:
    slope: Callable[[Draws, Absent], Slope]
    draws: int
    links: Bool[np.ndarray, "target source"]
    targets: int  # how many of the first coordinates are forecast
    low: ByNode  # of the data
    high: ByNode
    centre: ByNode
    start: ByNode  # of a typical run
    size: ByNode  # by which differences are judged
    floor: ByNode  # zero for an amount, and otherwise minus infinity
    steps: float  # of a run of the data

    @property
    def bounds(self) -> tuple[ByNode, ByNode]:
        return np.maximum(self.low - REACH * self.size, self.floor), self.high + REACH * self.size

    def over(self, steps: float, starts: Cases, draws: Draws = None, absent: Absent = None) -> Outcome:
        """The course from each start. A coordinate that reaches its bound goes no further."""
        slope, (low, high) = self.slope(draws, absent), self.bounds
        if absent is not None:  # zero may be out of bounds
            low, high = (np.where(absent[..., None], edge, bound) for edge, bound in ((-np.inf, low), (np.inf, high)))
            starts = np.where(absent[..., None], 0, starts)

        def bounded(state: np.ndarray) -> np.ndarray:
            slopes = slope(state.clip(low, high))
            blocked = np.where(slopes < 0, state <= low, state >= high)
            return np.where(blocked | ~np.isfinite(slopes), 0, slopes)

        def rate(_: float, flat: np.ndarray) -> np.ndarray:
            return bounded(flat.reshape(starts.shape)).ravel()

        midpoints = (np.arange(SAMPLES) + 0.5) * steps / SAMPLES
        least = np.broadcast_to(TOLERANCE**2 * self.size, starts.shape).ravel()  # small amounts may grow again
        with np.errstate(all="ignore"):
            solution = scipy.integrate.solve_ivp(
                rate, (0, steps), starts.ravel(), t_eval=[*midpoints, steps], rtol=TOLERANCE, atol=least
            )
            if not solution.success:
                raise NodecastError("The law cannot be solved so far from the data. Ask about a shorter duration.")
            path = solution.y.T.reshape(SAMPLES + 1, *starts.shape).clip(low, high)
            settled = np.all(np.abs(bounded(path[-1])) * steps < SETTLED * self.size, (1, 2))
        runaway = np.any((path[-1] >= high) | ((path[-1] <= low) & (low > self.floor)), (1, 2))
        return Outcome(path[:-1].mean(0), path[-1], settled, runaway)

    def long_run(
        self, starts: Cases, draws: Draws = None, absent: Absent = None, stretches: int = STRETCHES
    ) -> Outcome:
        """The state in which each case settles, or else its mean once the start is forgotten."""
        last, mean, averaged = starts.copy(), np.zeros(starts.shape), stretches // 2
        settled, runaway = np.zeros((2, len(starts)), bool)
        for stretch in range(stretches):
            going = np.flatnonzero(~settled & ~runaway)
            if not len(going):
                break
            conditions = (None if part is None else part[going] for part in (draws, absent))
            outcome = self.over(min(self.steps, LONGEST_STRETCH), last[going], *conditions)
            last[going], settled[going], runaway[going] = outcome.last, outcome.settled, outcome.runaway
            if stretch >= stretches - averaged:
                mean[going] += outcome.mean / averaged
        return Outcome(np.where((settled | runaway)[:, None, None], last, mean), last, settled, runaway)
