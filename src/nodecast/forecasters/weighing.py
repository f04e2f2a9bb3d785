"""The one rule for weighing forecasters by their held-out errors."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float

from nodecast.data.windows import Window
from nodecast.forecasters.base import Outlook
from nodecast.forecasters.blend import Weight, mix
from nodecast.scoring.metrics import cell_errors
from nodecast.scoring.task import Task
from nodecast.seeds import Stream

ROUNDS, RESAMPLES, STRETCHES = 8, 12, 8
MOST_WEIGHED_CELLS = 12_000
LEAST_WEIGHT = 0.05
USUAL_EPISODES = 60  # the usual weights count as much as this many held-out episodes
MEMBER_BEHIND = (1.5, 2.0)  # between these ratios to the best usual member's error, another loses its usual weight
BLEND_BEHIND = (1.05, 1.25)  # and between these to any other member's, they all do
FEWEST_EPISODES, MOST_EPISODES = 5, 16  # for weighing node by node
CLEAR_GAIN = 0.15  # of the blend's error at a node
UNCLEAR_T, CLEAR_T = 3.0, 5.0  # between these t statistics, a node goes over to its own best member

Used = Bool[np.ndarray, " origin"]


def weigh(task: Task, paths: Sequence[Window], used: Used | None = None) -> list[float]:
    """Weights for forecasts from the held-out origins, by the errors at those that are `used`.

    Members join a blend one at a time, each time the one that lowers its error most. Averaging that over resampled
    stretches of origins keeps a narrow or lucky lead from taking all the weight.
    """
    truth = _truths(task, used)
    scored = np.flatnonzero(~np.isnan(cell_errors(task.metric, truth, np.zeros_like(truth))))
    rng = task.rng(Stream.BLEND)
    cells = rng.choice(scored, min(len(scored), MOST_WEIGHED_CELLS), replace=False)
    forecasts = np.stack([(task.aligned(path) / task.spread).ravel()[cells] for path in paths])
    stretches = min(len(truth), STRETCHES)
    stretch = cells // truth[0].size * stretches // len(truth)
    truth, votes = truth.ravel()[cells], np.zeros(len(paths))
    for emphasis in rng.dirichlet(np.ones(stretches), RESAMPLES):
        total, picks, errors = np.zeros_like(truth), [], []
        for size in range(1, ROUNDS + 1):
            trials = cell_errors(task.metric, truth, (total + forecasts) / size) @ emphasis[stretch]
            picks.append(int(np.argmin(trials)))
            errors.append(trials[picks[-1]])
            total += forecasts[picks[-1]]
        best = picks[: np.argmin(errors) + 1]
        votes += np.bincount(best, minlength=len(paths)) / len(best)
    votes[votes < LEAST_WEIGHT * RESAMPLES] = 0
    return (votes / votes.sum()).tolist()


def towards_usual(task: Task, paths: Sequence[Window], learnt: Sequence[float], usual: Sequence[float]) -> list[float]:
    """Which member wins the latest stretch of a history says little about the next, so `usual` weights count too.

    They give way as the stretch grows, and where it is clearly against them. Held-out runs are like those to come.
    """
    errors, general = np.array([task.error(path) for path in paths]), np.array(usual, float)
    if task.holds_out_runs or not general.any():
        return list(learnt)
    general = general * np.interp(errors / (errors[general > 0].min() + 1e-300), MEMBER_BEHIND, [1, 0])
    general /= general.sum()
    best_other = np.min(errors[np.equal(usual, 0)], initial=np.inf)
    behind = task.error(mix(map(Outlook, paths), general.tolist()).points) / (best_other + 1e-300)
    share = USUAL_EPISODES / (USUAL_EPISODES + task.episodes) * np.interp(behind, BLEND_BEHIND, [1, 0])
    weights = share * general + (1 - share) * np.array(learnt)
    weights[weights < LEAST_WEIGHT] = 0
    return (weights / weights.sum()).tolist()


def weigh_by_node(
    task: Task, paths: Sequence[Window], weights: Sequence[float], used: Used | None = None
) -> Sequence[Weight]:
    """A node that one member forecasts clearly better than the blend does goes over to that member."""
    episodes = min(task.episodes // 2, MOST_EPISODES)
    if not task.same_nodes or len(paths) == 1 or episodes < FEWEST_EPISODES:
        return weights
    truth = _truths(task, used)
    blended = mix(map(Outlook, paths), weights).points
    together, *alone = (_episode_errors(task, truth, path, episodes) for path in (blended, *paths))
    gains = together - np.stack(alone)
    gain = gains.mean(1)
    t = np.where(gain > CLEAR_GAIN * together.mean(0), gain / (gains.std(1, ddof=1) + 1e-300) * np.sqrt(episodes), 0)
    best = np.argmax(np.where(t > UNCLEAR_T, gain, 0), axis=0)
    moved = np.interp(np.take_along_axis(t, best[None], 0)[0], [UNCLEAR_T, CLEAR_T], [0, 1])
    if not moved.any():
        return weights
    return [(1 - moved) * weight + moved * (best == member) for member, weight in enumerate(weights)]


def _truths(task: Task, used: Used | None) -> Window:
    truth = task.answers[0] / task.spread
    return truth if used is None else np.where(used[:, None, None, None], truth, np.nan)


def _episode_errors(task: Task, truth: Window, path: Window, count: int) -> Float[np.ndarray, "episode node target"]:
    errors = cell_errors(task.metric, truth, task.aligned(path) / task.spread)
    return np.stack([np.nansum(part, (0, 1)) for part in np.array_split(errors, count)])
