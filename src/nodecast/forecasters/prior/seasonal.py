"""The inputs that come from seasons. With them come measures of how well the data bears each season out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nodecast.forecasters.prior.history import AROUND, RECENT, WEEK, History, offsets
from nodecast.forecasters.prior.ruler import LOG_FLOOR, Ruler, compress
from nodecast.forecasters.prior.summaries import Parts, Rows, cosine, seen_mean, split_blanks, weighted_means

ADJUSTED = 16  # how many of the latest steps are also shown without their short season
STEADY, LATELY, LAST, RAW = 0.92, 0.65, 0.05, 0.2  # the weight of a season against the next, in four means
NEAR_ORIGIN = np.abs(AROUND) <= 1


@dataclass(frozen=True, eq=False)
class SeasonInputs:
    at_origin: Parts
    shared_by_lead: Parts  # simple forecasts of each lead, which other nodes hear too
    own_by_lead: Parts


def short_season(history: History, readings: Rows, seen: Rows, latest: Rows) -> SeasonInputs:
    """Departures from a moving mean over one season, averaged phase by phase over the last few seasons or over all."""
    period, lag = history.seasons.short or WEEK, np.arange(RECENT)
    start = (lag - period // 2).clip(0)[:, None]
    trend = weighted_means((lag >= start) & (lag < start + period), readings, seen)
    detail = (readings - trend) * seen
    in_phase, cycle = lag % period == np.arange(period)[:, None], lag // period
    steady, lately, last = (weighted_means(in_phase * keep**cycle, detail, seen) for keep in (STEADY, LATELY, LAST))
    raw = weighted_means(in_phase * RAW**cycle, readings, seen)
    spans = (2 * period, 5 * period, RECENT)
    at_origin = [
        np.stack([2 * cosine(detail[period:][:span], detail[:-period][:span]) for span in spans]),
        np.full_like(trend[0], np.log(period / WEEK)),
        latest[:ADJUSTED] - lately[lag[:ADJUSTED] % period],
        trend[0],
        np.abs(steady).mean(0),
    ]
    phases = -history.leads % period
    return SeasonInputs(at_origin, [lately[phases]], [steady[phases], last[phases], raw[phases]])


def long_season(history: History, ruler: Ruler, readings: Rows, seen: Rows) -> SeasonInputs:
    """Earlier seasons around this date, and how well they agree with each other and with this one."""
    period = history.seasons.long
    around, around_seen = split_blanks(ruler.read(history.around))
    usual, known = seen_mean(around, around_seen), around_seen.max(0)
    usual_now = seen_mean(usual[NEAR_ORIGIN], known[NEAR_ORIGIN])
    behind = AROUND <= 0
    lags = -offsets(period)[behind]
    both = seen[lags] * known[behind]
    now, then = ((cells - seen_mean(cells, both)) * both for cells in (readings[lags], usual[behind]))
    shapes = (around - seen_mean(around.swapaxes(0, 1), around_seen.swapaxes(0, 1))[:, None]) * around_seen
    at_origin = [
        around[0] / 2,
        around[min(1, len(around) - 1)] / 2,
        usual / 2,
        (ruler.logs(usual) - ruler.logs(usual_now))[::2] * known[::2],
        seen_mean(np.abs(around - usual), around_seen)[1::3],
        np.sqrt(around_seen.sum(0)[[0, len(AROUND) // 2, -1]]) / 2,
        2 * cosine(now, then),
        seen_mean(np.abs(now - then), both),
        2 * cosine(*(part.reshape(-1, *usual_now.shape) for part in (shapes[1:], shapes[:-1]))),
        np.full_like(usual_now, np.log(period / 52).clip(-1, 2.5) if period else 0),
    ]
    last_now = seen_mean(around[0, NEAR_ORIGIN], around_seen[0, NEAR_ORIGIN])
    shared, own = _seasons_ahead(history, ruler, usual_now, last_now, around_seen[:, NEAR_ORIGIN].max(1))
    return SeasonInputs(at_origin, [part / 2 for part in shared], [part / 2 for part in own])


def _seasons_ahead(
    history: History, ruler: Ruler, usual_now: np.ndarray, last_now: np.ndarray, seen_now: Rows
) -> tuple[Parts, Parts]:
    """Where earlier seasons stood at each lead, and how they got there from this date, as a change and as a factor."""
    taps, taps_seen = split_blanks(ruler.read(history.ahead))
    ahead, ahead_seen = seen_mean(taps.swapaxes(0, 1), taps_seen.swapaxes(0, 1)), taps_seen.max(1)
    count, mean = ahead_seen.sum(0), seen_mean(ahead, ahead_seen)
    filled = np.where(ahead_seen > 0, ahead, mean)
    highest, lowest = filled.max(0), filled.min(0)
    trimmed = np.where(count > 2, (mean * count - highest - lowest) / np.maximum(count - 2, 1), mean)
    before, exact, after = seen_mean(taps, taps_seen)
    comparable = (count > 0) & (seen_now.max(0) > 0)
    growth = np.where(comparable, ruler.logs(mean) - ruler.logs(usual_now), 0)
    last_growth = (ruler.logs(taps[0, 1]) - ruler.logs(last_now)) * taps_seen[0, 1] * seen_now[0]
    grown = compress((np.abs(ruler.anchor) + LOG_FLOOR) * np.expm1(growth / 2) / ruler.spread)
    shared = [np.where(comparable, mean - usual_now, 0), exact - mean, growth, last_growth]
    return shared, [grown, mean, trimmed, ahead[0], highest, lowest, after - before, np.sqrt(count)]
