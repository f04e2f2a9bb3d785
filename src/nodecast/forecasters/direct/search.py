"""`direct`: from a window to the whole future in one step, by ridges and by networks on what the ridges leave."""

from __future__ import annotations

from dataclasses import replace

from nodecast.forecasters.base import Forecaster
from nodecast.forecasters.blend import Blend
from nodecast.forecasters.direct.guard import Guarded
from nodecast.forecasters.direct.residual import BRIEF, MEDIUM, MOST_EXAMPLES, RidgeWithNet, Trainer
from nodecast.forecasters.direct.witnesses import Witnesses
from nodecast.forecasters.graph_view import with_neighbours
from nodecast.forecasters.ridge import Ridge
from nodecast.forecasters.spec import ModelSpec, Twin
from nodecast.forecasters.views import View
from nodecast.forecasters.weighing import weigh
from nodecast.nn.layers import Dense
from nodecast.nn.parallel import on_devices
from nodecast.nn.pooled import PooledNet
from nodecast.scoring.task import Task

POWERS = (1.0, 0.5, 0.0)  # the data as it is, under a root, and under a log
SECOND_MEMBER, SHORT_MEMBER = len(POWERS), len(POWERS) + 1  # numbers for their seeds
PROBE_ROWS, TRIAL_ROWS = 9000, 20_000
FIRST_SEASON, FURTHER_SEASON = 1.05, 0.98  # of the error without it: the first stays unless it clearly hurts
CLOSE = 1.5  # a second transform within this of the best is kept: outside the data, the two err in different ways
GAINING = 0.97  # of the error before: training goes on for longer while it gains this much
STEPS_PER_EXAMPLE = 2  # at most
PLENTIFUL = MOST_EXAMPLES // 2
SHORTEST_GUARDED, SHORT_WINDOW_SHARE, SHORTEST_WINDOW = 12, 4, 5
SHORT_FUTURE = 2 / 3  # the short-window model also learns from later origins, with states that no run starts from


def fit_direct(task: Task, coupled: bool = True) -> Forecaster:
    """Unless `coupled`, each node is forecast from its own history alone."""
    first, second = _best_two(task, coupled and task.train.nodes > 1)
    # With one network and modest data, the time of the longest effort is better left to the network ODE.
    at_length = not task.same_nodes or first.trainer.example_count >= PLENTIFUL
    nets = on_devices(lambda trial: trial.finish(at_length), [first, second])
    members = [*(net.ridge for net in nets), *nets]
    blend = Blend.of(members, weigh(task, [member.predict(task.held_out, task.horizon) for member in members]))
    if not nets[0].ridge.noise_free or task.width < SHORTEST_GUARDED:
        return blend
    short_view = replace(first.view, width=max(task.width // SHORT_WINDOW_SHARE, SHORTEST_WINDOW))
    short = _Trial(replace(task, least_future=SHORT_FUTURE), SHORT_MEMBER, short_view).finish(at_length=False)
    return Guarded.fit(task, blend, nets[0], short)


def _best_two(task: Task, coupled: bool) -> tuple[_Trial, _Trial]:
    views = [replace(View.fit(task, power), context=coupled and task.same_nodes, pooled=coupled) for power in POWERS]
    views = [with_neighbours(view, task) if coupled else view for view in views]
    noisy = not any(Ridge.through(view, task, PROBE_ROWS)[0].noise_free for view in views)
    views = [replace(view, medians=noisy) for view in views]
    seasons = _useful_seasons(task, views[POWERS.index(0.5)])
    trials = on_devices(lambda number: _Trial(task, number, replace(views[number], seasons=seasons)), range(len(views)))
    first, second = sorted(trials, key=lambda trial: trial.error)[:2]
    if noisy:  # real peaks differ in size, so one member measures each window against its own roughness
        return first, _Trial(task, SECOND_MEMBER, replace(second.view, local=True))
    return first, second if second.error <= CLOSE * first.error else _Trial(task, SECOND_MEMBER, first.view)


def _useful_seasons(task: Task, view: View) -> tuple[int, ...]:
    if not task.seasons:
        return ()
    seasons: tuple[int, ...] = ()
    best = Ridge.through(view, task, PROBE_ROWS)[1]
    for season in task.seasons:
        error = Ridge.through(replace(view, seasons=(*seasons, season)), task, PROBE_ROWS)[1]
        if error < best * (FURTHER_SEASON if seasons else FIRST_SEASON):
            seasons, best = (*seasons, season), error
    return seasons


class _Trial:
    """A view's ridge and its briefly trained network, with their held-out errors."""

    def __init__(self, task: Task, number: int, view: View) -> None:
        self.view, self.trainer = view, Trainer(Ridge.through(view, task, TRIAL_ROWS)[0], task, number)
        self.held_out = view.examples(task, task.held_out, TRIAL_ROWS)
        self.model = self.trainer.train(BRIEF)
        paths = (model.predict(task.held_out, task.horizon) for model in (self.model.ridge, self.model))
        self.error = min(map(task.error, paths))

    def finish(self, at_length: bool) -> RidgeWithNet:
        """Train for longer while that pays: noisy data is soon overfitted, and clean data hardly ever."""
        best = self.model
        before, error = self.held_out.error(best.ridge.linear(self.held_out.inputs)), self._error(best)
        for effort in (MEDIUM, self.trainer.longest) if at_length else (MEDIUM,):
            if effort > STEPS_PER_EXAMPLE * self.trainer.example_count or error > GAINING * before:
                break
            longer = self.trainer.train(effort)
            before, error = error, self._error(longer)
            best = longer if error < before else best
        return best

    def _error(self, model: RidgeWithNet) -> float:
        return self.held_out.error(model.outputs(self.held_out.inputs, self.held_out.nodes))


DIRECT = ModelSpec(
    fit=fit_direct,
    stores={
        "Corrected": RidgeWithNet,
        "Guarded": Guarded,
        "Witnesses": Witnesses,
        "PooledNet": PooledNet,
        "Dense": Dense,
    },
    options=("coupled",),
    usual_weight=1,
    reads_future=True,
    reads_graph=True,
    twin=Twin("direct", {"coupled": False}),
)
