"""`auto`: fit the candidates that suit the data, and weigh them on the held-out origins."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from nodecast.data.windows import Window
from nodecast.errors import NodecastError
from nodecast.forecasters.base import Forecaster
from nodecast.forecasters.blend import Blend, weigh
from nodecast.forecasters.cumulative import Cumulative
from nodecast.forecasters.registry import AUTO, MODELS, spec_of
from nodecast.forecasters.spec import Twin
from nodecast.mechanism.base import Mechanism
from nodecast.mechanism.effects import EffectModel
from nodecast.scoring.task import Task

AUTO_TWIN = Twin("direct", {"coupled": False})


@dataclass(frozen=True)
class Candidate:
    name: str
    error: float
    weight: float
    failure: str = ""


@dataclass(frozen=True, eq=False)
class Choice:
    forecaster: Forecaster
    candidates: tuple[Candidate, ...]
    path: Window  # the held-out forecast, from before the held-out data was learnt from
    effects: EffectModel | None

    @classmethod
    def make(cls, task: Task, name: str, totals: tuple[int, ...], options: dict[str, Any]) -> Self:
        """`totals` are the cumulative targets. One named model is a choice among one."""
        fitted: dict[str, Forecaster] = {}
        paths: dict[str, Window] = {}
        failures: dict[str, str] = {}
        for candidate in _suited(task) if name == AUTO else [name]:
            spec = spec_of(candidate)
            fit: Callable[..., Forecaster] = partial(spec.fit, **options)
            if spec.wants_rival and paths and not totals:
                fit = partial(fit, rival=min(paths.values(), key=task.error))
            try:
                model = Cumulative.fit(task, totals, fit) if totals and spec.takes_increments else fit(task)
                path = model.predict(task.held_out, task.horizon)
                if not np.isfinite(path).all():
                    raise NodecastError(f"Model {candidate!r} gave forecasts that are not finite. Try another model.")
                fitted[candidate], paths[candidate] = model, path
            except (NodecastError, np.linalg.LinAlgError, FloatingPointError) as error:
                if name != AUTO:
                    raise NodecastError(str(error)) from None
                failures[candidate] = str(error)
        if not fitted:
            raise NodecastError(f"Every candidate failed. {' '.join(failures.values())}")
        errors = {candidate: task.error(path) for candidate, path in paths.items()}
        weights = dict(zip(paths, weigh(task, list(paths.values())), strict=True))
        fitted = {candidate: model.refit(task) if weights[candidate] else model for candidate, model in fitted.items()}
        candidates = [Candidate(candidate, errors[candidate], float(weights[candidate])) for candidate in fitted]
        candidates += [Candidate(candidate, np.nan, 0.0, failure) for candidate, failure in failures.items()]
        mechanisms = {candidate: model for candidate, model in fitted.items() if isinstance(model, Mechanism)}
        effects = None
        if mechanisms:
            best = min(mechanisms, key=errors.__getitem__)
            effects = EffectModel.of(task, mechanisms[best], paths[best])
        forecaster = Blend.of(list(fitted.values()), np.array(list(weights.values()))) if name == AUTO else fitted[name]
        return cls(forecaster, tuple(candidates), sum(weights[each] * paths[each] for each in paths), effects)  # type: ignore[arg-type]


def _suited(task: Task) -> list[str]:
    return [name for name in MODELS if spec_of(name).suits(task)]
