"""Calendars with closed times: a shop's opening hours, or a paper that skips Saturdays."""

from __future__ import annotations

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

DAY = 86400
WEEK = 7 * DAY
FIRST_MONDAY = 4 * DAY  # seconds into 1970
FINEST = 60  # seconds between the times of such a calendar
FEWEST_TIMES = 8
LEAST_FILL = 0.8  # of the open times
CLOSED_PER_MISSED = 2  # closed times must explain this many more of the gaps than chance does

Seconds = Float[np.ndarray, "*shape"]  # since 1970, on the wall clock


def find_opening(wall: pd.DatetimeIndex) -> tuple[float, ...]:
    """The open times of a week, in seconds from Monday, or none if no time is closed. `wall` is in order.

    A time of the day or of the week is closed if it never occurs, and was passed over twice. A weekend needs once.
    """
    seconds = wall.to_numpy("datetime64[s]").astype(np.int64) - FIRST_MONDAY
    gaps = pd.unique(np.diff(seconds))
    gaps = gaps[gaps > 0]  # the clock goes back in autumn
    if len(seconds) < FEWEST_TIMES or len(gaps) < 2:
        return ()
    if DAY % gaps.min() and not np.any(gaps % gaps.min()):  # a step of its own, such as five hours
        return ()
    step = int(np.gcd.reduce([*gaps, DAY]))
    if step < FINEST or np.ptp(seconds) > WEEK * len(seconds):
        return ()
    week = np.arange(seconds[0] % step, WEEK, step)
    # How often each time of the week lies within the data's span, and how often it occurs.
    passed = (seconds[-1] - week) // WEEK - (seconds[0] - 1 - week) // WEEK
    seen = np.bincount(seconds % WEEK // step, minlength=len(week))
    closed = _closed(passed.reshape(7, -1), seen.reshape(7, -1)).ravel()
    missed = np.sum((passed - seen)[~closed])
    explained = closed.any() and passed[closed].sum() >= CLOSED_PER_MISSED * missed
    if not explained or len(seconds) < LEAST_FILL * passed[~closed].sum():
        return ()
    return tuple(week[~closed].astype(float).tolist())


def count_open(opening: tuple[float, ...], wall: Seconds) -> Float[np.ndarray, "*shape"]:
    """How many open times lie between 1970 and each time. A closed time lies between its two neighbours."""
    weeks, within = np.divmod(wall - FIRST_MONDAY - opening[0], WEEK)
    return weeks * len(opening) + np.interp(within + opening[0], *_one_week(opening))


def open_time(opening: tuple[float, ...], counts: Float[np.ndarray, "*shape"]) -> Seconds:
    weeks, within = np.divmod(counts, len(opening))
    seconds, numbers = _one_week(opening)
    return FIRST_MONDAY + weeks * WEEK + np.interp(within, numbers, seconds)


def open_per_day(opening: tuple[float, ...]) -> int | None:
    """How many open times a day has, if all open days have the same."""
    counts = np.unique(np.array(opening) // DAY, return_counts=True)[1]
    return int(counts[0]) if np.ptp(counts) == 0 else None


def _one_week(opening: tuple[float, ...]) -> tuple[Float[np.ndarray, " slot"], Int[np.ndarray, " slot"]]:
    return np.append(opening, opening[0] + WEEK), np.arange(len(opening) + 1)


def _closed(passed: Int[np.ndarray, "7 slot"], seen: Int[np.ndarray, "7 slot"]) -> Bool[np.ndarray, "7 slot"]:
    closed = (seen == 0) & (passed >= 2)
    closed |= (seen.sum(0) == 0) & (passed.sum(0) >= 2)
    if not seen[5:].any() and passed[5:].all():
        closed[5:] = True
    return closed
