"""A hub's `tasks.json`, in any version of the hubverse's schema."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nodecast.errors import NodecastError
from nodecast.files import PathLike

HORIZON = "horizon"
ROUND_DATES, END_DATES = ("reference_date", "origin_date", "forecast_date"), ("target_end_date", "target_date")
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
POINTS = ("mean", "median")
CATEGORICAL = ("ordinal", "nominal", "binary", "compositional")


@dataclass(frozen=True)
class Allowed:
    """The values of a column. If there are none, it is blank."""

    required: tuple[Any, ...]
    values: tuple[Any, ...]  # required or optional


@dataclass(frozen=True)
class Sampling:
    fewest: int
    most: int
    text_ids: bool
    longest_id: float
    units: tuple[str, ...] | None  # the task ids that stay the same within a sample


@dataclass(frozen=True)
class Output:
    name: str
    required: bool
    ids: Allowed
    whole: bool
    low: float
    high: float
    sampling: Sampling | None


@dataclass(frozen=True)
class Target:
    name: str
    keys: Mapping[str, Any]  # the task ids that name it
    kind: str
    units: str
    step_ahead: bool
    time_unit: str | None
    description: str


@dataclass(frozen=True, eq=False)
class ModelTask:
    ids: Mapping[str, Allowed]
    outputs: tuple[Output, ...]
    targets: tuple[Target, ...]

    def values(self, column: str | None) -> tuple[Any, ...]:
        return self.ids[column].values if column and column in self.ids else ()

    @property
    def end_column(self) -> str | None:
        return next((name for name in END_DATES if self.values(name)), None)


@dataclass(frozen=True, eq=False)
class Rounds:
    """Those that share their tasks."""

    name: str | None  # None if each is named by its date
    date_column: str | None
    tasks: tuple[ModelTask, ...]

    @property
    def dates(self) -> list[str]:
        listed = {date for task in self.tasks for date in task.values(self.date_column)} or {self.name}
        return sorted(date for date in listed if is_date(date))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for task in self.tasks for name in task.ids))

    def tasks_on(self, date: str) -> tuple[ModelTask, ...]:
        return tuple(task for task in self.tasks if not self.date_column or date in task.values(self.date_column))


@dataclass(frozen=True, eq=False)
class Hub:
    rounds: tuple[Rounds, ...]
    id_type: str  # of `output_type_id`, or `auto`

    @property
    def tasks(self) -> list[ModelTask]:
        return [task for rounds in self.rounds for task in rounds.tasks]


def is_date(value: object) -> bool:
    return isinstance(value, str) and bool(ISO_DATE.fullmatch(value))


def read_tasks(path: PathLike) -> Hub:
    file = Path(path)
    if not file.is_file():
        raise NodecastError(f"There is no file {file}. Name the hub's hub-config/tasks.json.")
    try:
        config = json.loads(file.read_bytes())
    except (ValueError, RecursionError) as error:
        raise NodecastError(f"{file.name} is not JSON ({error}). Copy the hub's tasks.json again.") from None
    try:
        hub = Hub(tuple(map(_rounds, config["rounds"])), config.get("output_type_id_datatype", "auto"))
        dates = np.array([date for rounds in hub.rounds for date in rounds.dates], "datetime64[D]")
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise NodecastError(f"{file.name} is not a hub's tasks.json: {fault}. Copy that file again.") from None
    if not len(dates):
        raise NodecastError(f"{file.name} has no round with a date, so no forecast can be placed. Use another hub.")
    return hub


def _rounds(config: dict[str, Any]) -> Rounds:
    tasks = tuple(map(_task, config["model_tasks"]))
    if config["round_id_from_variable"]:
        return Rounds(None, config["round_id"], tasks)
    column = next((name for name in ROUND_DATES if any(task.values(name) for task in tasks)), None)
    return Rounds(config["round_id"], column, tasks)


def _task(config: dict[str, Any]) -> ModelTask:
    ids = {name: _allowed(values) for name, values in config["task_ids"].items()}
    if HORIZON in ids and not all(isinstance(value, int) for value in ids[HORIZON].values):
        raise ValueError("its horizons are not whole numbers")
    outputs = tuple(_output(name, output) for name, output in config["output_type"].items())
    return ModelTask(ids, outputs, tuple(map(_target, config["target_metadata"])))


def _allowed(config: dict[str, Any]) -> Allowed:
    required, optional = (_as_tuple(config.get(key)) for key in ("required", "optional"))
    return Allowed(required, tuple(dict.fromkeys(required + optional)))


def _as_tuple(values: Any) -> tuple[Any, ...]:
    if values is None:
        return ()
    return tuple(values) if isinstance(values, list) else (values,)


def _output(name: str, config: dict[str, Any]) -> Output:
    """Before version 4, an output type is required if any of its ids is."""
    params, value = config.get("output_type_id_params", {}), config["value"]
    ids = _allowed(config.get("output_type_id") or config.get("type_id") or {})
    required = bool(config.get("is_required", params.get("is_required", ids.required)))
    sampling = None
    if name == "sample":
        units = params.get("compound_taskid_set")
        sampling = Sampling(
            int(params.get("min_samples_per_task", len(ids.values))),
            int(params.get("max_samples_per_task", len(ids.values))),
            params.get("type") == "character",
            params.get("max_length", np.inf),
            units and tuple(units),
        )
    if name in POINTS:
        ids = Allowed((), ())
    low, high = float(value.get("minimum", -np.inf)), float(value.get("maximum", np.inf))
    return Output(name, required, ids, value.get("type") == "integer", low, high, sampling)


def _target(config: dict[str, Any]) -> Target:
    return Target(
        str(config["target_id"]),
        dict(config.get("target_keys") or {}),
        config["target_type"],
        str(config.get("target_units", "")),
        bool(config["is_step_ahead"]),
        config.get("time_unit"),
        str(config.get("target_name") or config["target_id"]),
    )
