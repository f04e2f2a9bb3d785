"""The network's inputs. All are bounded, and none depends on any node's units.

Constant factors bring each to a size near 1. The shipped weights hold for exactly these inputs, in this order.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from nodecast.forecasters.prior.history import RECENT, History
from nodecast.forecasters.prior.ruler import Ruler, compress
from nodecast.forecasters.prior.seasonal import long_season, short_season
from nodecast.forecasters.prior.summaries import SMALL, Parts, Rows, cosine, seen_mean, split_blanks, weighted_means

DENSE, BLOCK = 40, 6  # the latest steps are given one by one, and those before them as means of a few
LOGS, CHANGES, SHARED = 16, 12, 16  # how many of the latest steps the other views show
LIKENESS = 4.0  # how much more a node hears those that move like it


@dataclass(frozen=True, eq=False)
class Features:
    ruler: Ruler
    inputs: Float[np.ndarray, "origin node input"]
    lead_inputs: Float[np.ndarray, "origin node lead lead_input"]

    @classmethod
    def of(cls, history: History, speakers: int, coupled: bool = True) -> Features:
        """The first `speakers` nodes are those that the others hear, if they are `coupled`."""
        ruler = Ruler.fit(history.recent)
        readings, seen = split_blanks(ruler.read(history.recent))
        dense = _carried_forward(readings, seen)[:DENSE]
        logs, silence = ruler.logs(dense[:LOGS]), seen.argmax(0).astype(np.float32)
        short, long = short_season(history, readings, seen, dense), long_season(history, ruler, readings, seen)
        company, hearing = _company(dense, logs, seen[:DENSE].any(0) & (ruler.size > 0) & coupled, speakers)
        own = [dense, logs, np.log1p(silence) / 2, *_course(ruler, readings, seen, dense)]
        parts = [*own, *short.at_origin, *long.at_origin, *company]
        inputs = np.concatenate([part.reshape(-1, *silence.shape) for part in parts], dtype=np.float32)

        distance = np.minimum(np.log(history.leads.astype(np.float32)[:, None, None] + silence), 5) / 2 - 1
        seasonal = [*short.shared_by_lead, *short.own_by_lead, *long.shared_by_lead, *long.own_by_lead]
        by_lead = _by_lead([*seasonal, dense[0], distance])
        spoken = _by_lead([part[..., :speakers] for part in (*short.shared_by_lead, *long.shared_by_lead)])
        overheard = (hearing @ spoken.reshape(*spoken.shape[:2], -1)).reshape(*by_lead.shape[:3], -1)
        return cls(ruler, np.ascontiguousarray(inputs.transpose(1, 2, 0)), np.concatenate([by_lead, overheard], -1))


def _by_lead(parts: Parts) -> Float[np.ndarray, "origin node lead lead_input"]:
    return np.stack(np.broadcast_arrays(*parts), dtype=np.float32).transpose(2, 3, 1, 0)


def _carried_forward(readings: Rows, seen: Rows) -> Rows:
    filled = readings.copy()
    for lag in np.flatnonzero(~seen[:-1].all((1, 2)))[::-1]:
        np.copyto(filled[lag], filled[lag + 1], where=seen[lag] == 0)
    return filled


def _log_ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.log((top + SMALL) / (bottom + SMALL)).clip(-5, 5)


def _course(ruler: Ruler, readings: Rows, seen: Rows, dense: Rows) -> Parts:
    """The older past in brief, what is blank, where zero lies, and how rough the series is."""
    lag = np.arange(RECENT)
    blocks = (lag - DENSE) // BLOCK == np.arange((RECENT - DENSE) // BLOCK)[:, None]
    spans = np.searchsorted([8, 12, 18, 28, 40, 60, 90, 120], lag, "right") == np.arange(9)[:, None]
    zero = ruler.read(np.zeros_like(ruler.size))
    paired = seen[:-1] * seen[1:]
    changes = (readings[:-1] - readings[1:]) * paired
    rough, lately_rough = weighted_means(np.stack([lag[:-1] >= 0, np.exp(-lag[:-1] / 10)]), np.abs(changes), paired)
    squares = changes * changes
    power = seen_mean(squares, paired)
    level = seen_mean(readings, seen)
    further = [seen_mean(np.abs(readings[:-gap] - readings[gap:]), seen[:-gap] * seen[gap:]) for gap in (2, 4, 12, 36)]
    return [
        weighted_means(blocks, readings, seen),
        1 - seen[:6],
        1 - weighted_means(spans, seen, np.ones_like(seen)),
        np.log1p(seen.sum(0)) - 4,
        compress((dense[:CHANGES] - dense[1 : CHANGES + 1]) / (lately_rough + SMALL)),
        zero / 4,
        ruler.signed,
        np.tanh(ruler.anchor - 1),
        np.log(ruler.spread).clip(-6, 3) / 2 + 1,
        2 * seen_mean(readings == zero, seen),
        2 * seen_mean(changes == 0, paired),
        np.stack([level, readings.max(0), readings.min(0), seen_mean(np.abs(readings - level), seen)]) / 2,
        np.stack([_log_ratio(size, rough) for size in (np.ones_like(rough), lately_rough, np.sqrt(power), *further)]),
        np.tanh(seen_mean(squares * changes, paired) / (power + SMALL**2) ** 1.5),
        np.stack([2 * cosine(changes[:span][1:], changes[:span][:-1]) for span in (24, RECENT)]),
    ]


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
        np.stack([2 * cosine(*pair) for pair in agreement]),
        np.sqrt((mean * mean).mean(0)),
        1 / np.sqrt(1 + others.sum(2)).clip(0, 6),
    ], alike
