"""The network's inputs. All are bounded, and none depends on any node's units."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from nodecast.forecasters.prior.history import AROUND, RECENT, WEEK, History, offsets
from nodecast.forecasters.prior.ruler import Ruler, compress

Rows = Float[np.ndarray, "_ origin node"]
Parts = list[np.ndarray]  # each is (origin, node), or has one more axis in front

DENSE, BLOCK = 40, 6  # the latest steps are given one by one, and those before them as means of a few
LOGS, CHANGES, SHARED = 16, 12, 16  # how many of the latest steps the other views show
LOG_FLOOR = 0.1  # in roots: a hundredth of the mean
LIKENESS = 4.0  # how much more a node hears those that move like it
SMALL = 1e-3


@dataclass(frozen=True, eq=False)
class Features:
    ruler: Ruler
    inputs: Float[np.ndarray, "origin node input"]
    lead_inputs: Float[np.ndarray, "origin node lead lead_input"]

    @classmethod
    def of(cls, history: History, speakers: int) -> Features:
        """The first `speakers` nodes are those that the others hear."""
        ruler = Ruler.fit(history.recent)
        readings, seen = _split(ruler.read(history.recent))
        dense = _carried_forward(readings, seen)[:DENSE]
        logs = _logs(ruler, dense[:LOGS])
        silence = seen.argmax(0).astype(np.float32)
        short, short_by_lead = _short_season(history, readings, seen, dense)
        long, long_by_lead = _long_season(history, ruler, readings, seen)
        company, hearing = _company(dense, logs, seen[:DENSE].any(0) & (ruler.size > 0), speakers)
        inputs = [dense, logs, np.log1p(silence) / 2, *_course(ruler, readings, seen, dense), *short, *long, *company]
        leads = history.leads.astype(np.float32)[:, None, None]
        by_lead = [*short_by_lead, *long_by_lead]
        by_lead += [dense[0], np.minimum(np.log(leads + silence), 5) / 2 - 1]
        lead_inputs = np.stack(np.broadcast_arrays(*by_lead), dtype=np.float32).transpose(2, 3, 1, 0)
        seasonal = lead_inputs[:, :speakers, :, [0, *range(len(short_by_lead), len(short_by_lead) + 4)]]
        overheard = (hearing @ seasonal.reshape(*seasonal.shape[:2], -1)).reshape(*lead_inputs.shape[:3], -1)
        rows = np.concatenate([part.reshape(-1, *silence.shape) for part in inputs], dtype=np.float32)
        return cls(ruler, np.ascontiguousarray(rows.transpose(1, 2, 0)), np.concatenate([lead_inputs, overheard], -1))


def _split(readings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The readings with zeros for blanks, and ones where they were seen."""
    blank = np.isnan(readings)
    return np.where(blank, 0, readings), (~blank).astype(np.float32)


def _carried_forward(readings: Rows, seen: Rows) -> Rows:
    filled = readings.copy()
    for lag in np.flatnonzero(~seen[:-1].all((1, 2)) & seen[::-1].any((1, 2)).cumsum()[-2::-1].astype(bool))[::-1]:
        np.copyto(filled[lag], filled[lag + 1], where=seen[lag] == 0)
    return filled


def _means(weights: np.ndarray, cells: Rows, seen: Rows) -> Rows:
    """A weighted mean over time for each row of `weights`; 0 where nothing was seen. Blank cells must hold 0."""
    weights = weights.astype(np.float32)
    return np.tensordot(weights, cells, 1) / np.maximum(np.tensordot(weights, seen, 1), 1e-12)


def _mean(cells: np.ndarray, seen: np.ndarray) -> np.ndarray:
    return (cells * seen).sum(0) / np.maximum(seen.sum(0), 1e-6)


def _log_ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.log((top + SMALL) / (bottom + SMALL)).clip(-5, 5)


def _cosine(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return (one * other).sum(0) / np.sqrt((one * one).sum(0) * (other * other).sum(0) + SMALL**2)


def _logs(ruler: Ruler, readings: np.ndarray) -> np.ndarray:
    """The logarithm of each value over the recent level, in which growth rates are alike at every level."""
    ratio = (np.maximum(ruler.root(readings), 0) + LOG_FLOOR) / (np.maximum(ruler.anchor, 0) + LOG_FLOOR)
    return np.where(ruler.signed, 0, 2 * np.log(ratio)).astype(np.float32)


def _course(ruler: Ruler, readings: Rows, seen: Rows, dense: Rows) -> Parts:
    """The older past in brief, what is blank, where zero lies, and how rough the series is."""
    lag = np.arange(RECENT)
    blocks = (lag - DENSE) // BLOCK == np.arange((RECENT - DENSE) // BLOCK)[:, None]
    spans = np.searchsorted([8, 12, 18, 28, 40, 60, 90, 120], lag, "right") == np.arange(9)[:, None]
    zero = ruler.read(np.zeros_like(ruler.size))
    paired = seen[:-1] * seen[1:]
    changes = (readings[:-1] - readings[1:]) * paired
    rough, lately_rough = _means(np.stack([lag[:-1] >= 0, np.exp(-lag[:-1] / 10)]), np.abs(changes), paired)
    squares = changes * changes
    power = _mean(squares, paired)
    level = _mean(readings, seen)
    further = [_mean(np.abs(readings[:-gap] - readings[gap:]), seen[:-gap] * seen[gap:]) for gap in (2, 4, 12, 36)]
    return [
        _means(blocks, readings, seen),
        1 - seen[:6],
        1 - _means(spans, seen, np.ones_like(seen)),
        np.log1p(seen.sum(0)) - 4,
        compress((dense[:CHANGES] - dense[1 : CHANGES + 1]) / (lately_rough + SMALL)),
        zero / 4,
        ruler.signed,
        np.tanh(ruler.anchor - 1),
        np.log(ruler.spread).clip(-6, 3) / 2 + 1,
        2 * _mean(readings == zero, seen),
        2 * _mean(changes == 0, paired),
        np.stack([level, readings.max(0), readings.min(0), _mean(np.abs(readings - level), seen)]) / 2,
        np.stack([_log_ratio(size, rough) for size in (np.ones_like(rough), lately_rough, np.sqrt(power), *further)]),
        np.tanh(_mean(squares * changes, paired) / (power + SMALL**2) ** 1.5),
        np.stack([2 * _cosine(changes[:span][1:], changes[:span][:-1]) for span in (24, RECENT)]),
    ]


def _short_season(history: History, readings: Rows, seen: Rows, dense: Rows) -> tuple[Parts, Parts]:
    """Departures from a moving mean over one season, averaged phase by phase over the last few seasons or over all."""
    period, lag = history.seasons.short or WEEK, np.arange(RECENT)
    start = (lag - period // 2).clip(0)[:, None]
    trend = _means((lag >= start) & (lag < start + period), readings, seen)
    detail = (readings - trend) * seen
    in_phase, cycle = lag % period == np.arange(period)[:, None], lag // period
    steady, lately, last = (_means(in_phase * keep**cycle, detail, seen) for keep in (0.92, 0.65, 0.05))
    raw = _means(in_phase * 0.2**cycle, readings, seen)
    repeats = [
        2 * _cosine(detail[period : period + span], detail[: RECENT - period][:span])
        for span in (2 * period, 5 * period, RECENT)
    ]
    told = np.full_like(trend[0], np.log(period / WEEK))
    ahead = -history.leads % period
    inputs = [np.stack(repeats), told, dense[:SHARED] - lately[lag[:SHARED] % period], trend[0], np.abs(steady).mean(0)]
    return inputs, [lately[ahead], steady[ahead], last[ahead], raw[ahead]]


def _long_season(history: History, ruler: Ruler, readings: Rows, seen: Rows) -> tuple[Parts, Parts]:
    """Earlier seasons around this date and at each lead, and how well they agree with each other and with this one."""
    period = history.seasons.long
    around, around_seen = _split(ruler.read(history.around))
    usual, known = _mean(around, around_seen), around_seen.max(0)
    scatter = _mean(np.abs(around - usual), around_seen)
    behind = AROUND <= 0
    lags = -offsets(period)[behind]
    both = seen[lags] * known[behind]
    now, then = ((cells - _mean(cells, both)) * both for cells in (readings[lags], usual[behind]))
    shapes = (around - _mean(around.swapaxes(0, 1), around_seen.swapaxes(0, 1))[:, None]) * around_seen
    near = np.abs(AROUND) <= 1
    usual_now = _mean(usual[near], known[near])
    logs_now = _logs(ruler, usual_now)
    inputs = [
        around[0] / 2,
        around[min(1, len(around) - 1)] / 2,
        usual / 2,
        (_logs(ruler, usual) - logs_now)[::2] * known[::2],
        scatter[1::3],
        np.sqrt(around_seen.sum(0)[[0, len(AROUND) // 2, -1]]) / 2,
        2 * _cosine(now, then),
        _mean(np.abs(now - then), both),
        2 * _cosine(*(part.reshape(-1, *usual_now.shape) for part in (shapes[1:], shapes[:-1]))),
        np.full_like(usual_now, np.log(period / 52).clip(-1, 2.5) if period else 0),
    ]
    taps, taps_seen = _split(ruler.read(history.ahead))
    ahead, ahead_seen = _mean(taps.swapaxes(0, 1), taps_seen.swapaxes(0, 1)), taps_seen.max(1)
    count, mean = ahead_seen.sum(0), _mean(ahead, ahead_seen)
    highest, lowest = (np.where(ahead_seen > 0, ahead, mean).max(0), np.where(ahead_seen > 0, ahead, mean).min(0))
    trimmed = np.where(count > 2, (mean * count - highest - lowest) / np.maximum(count - 2, 1), mean)
    before, exact, after = _mean(taps, taps_seen)
    comparable = (count > 0) & (known[near].max(0) > 0)
    growth = np.where(comparable, _logs(ruler, mean) - logs_now, 0)
    scaled = compress((np.abs(ruler.anchor) + LOG_FLOOR) * np.expm1(growth / 2) / ruler.spread)
    last_now = _mean(around[0, near], around_seen[0, near])
    last_growth = (_logs(ruler, taps[0, 1]) - _logs(ruler, last_now)) * taps_seen[0, 1] * around_seen[0, near].max(0)
    by_lead = [
        np.where(comparable, mean - usual_now, 0),
        exact - mean,
        growth,
        last_growth,
        scaled,
        mean,
        trimmed,
        ahead[0],
    ]
    return inputs, [part / 2 for part in (*by_lead, highest, lowest, after - before, np.sqrt(count))]


def _company(dense: Rows, logs: Rows, alive: np.ndarray, speakers: int) -> tuple[Parts, np.ndarray]:
    """What the other nodes did lately: their plain mean, and a mean in which those alike count more.

    Clean nodes resemble any node more than noisy ones do, so they speak for them. Also gives the weights of that mean.
    """
    centred = dense - dense.mean(0)
    changes = dense[:-1] - dense[1:]
    size, pace = (np.sqrt((cells * cells).mean(0) + SMALL) for cells in (centred, changes))
    shape, moves = centred / size, changes / pace
    nodes = dense.shape[2]
    others = (alive[:, None, :speakers] & (np.arange(nodes)[:, None] != np.arange(speakers))).astype(np.float32)

    def likeness(cells: Rows) -> np.ndarray:
        return cells.transpose(1, 2, 0) @ cells[..., :speakers].transpose(1, 0, 2) / len(cells)

    def heard(weights: np.ndarray, cells: Rows) -> Rows:
        return (weights @ cells[..., :speakers].transpose(1, 2, 0)).transpose(2, 0, 1)

    alike = others * np.exp(LIKENESS * (likeness(shape) + likeness(moves) / 2))
    alike, plain = (weights / np.maximum(weights.sum(2, keepdims=True), 1e-12) for weights in (alike, others))
    near, mean = heard(alike, shape), heard(plain, shape)
    near_moves, mean_moves = near[:-1] - near[1:], mean[:-1] - mean[1:]
    agreement = [(shape, near), (shape, mean), (moves, near_moves), (moves, mean_moves)]
    agreement += [(moves[:-gap], mean_moves[gap:]) for gap in (1, 3)] + [
        (moves[gap:], mean_moves[:-gap]) for gap in (1, 3)
    ]
    return [
        size * (near[:SHARED] - near[:3].mean(0)),
        mean[:SHARED],
        heard(plain, logs),
        np.stack([2 * _cosine(*pair) for pair in agreement]),
        np.sqrt((mean * mean).mean(0)),
        1 / np.sqrt(1 + others.sum(2)).clip(0, 6),
    ], alike
