"""What each of a hub's targets asks, and of which variable. `tasks.json` says so only by types, units and names."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from enum import Enum, auto

import numpy as np

from nodecast.data.roles import Kind
from nodecast.errors import NodecastError, listed, require_known
from nodecast.hub.tasks import CATEGORICAL, HORIZON, ModelTask, Target, is_date
from nodecast.panel import Panel
from nodecast.pipeline.sums import holds_counts
from nodecast.readers.words import MAIN_VALUES, is_one_of

PEAK_WORDS = {"peak", "max", "maximum"}
CHANGE_WORDS = {"change", "trend"}
FORM_WORDS = {"wk", "week", "weekly", "day", "daily", "month", "monthly", "inc", "incident", "incidence", "ahead"}
FORM_WORDS |= {"rate", "category", "level", "size", "time", "timing", "date", "season", *PEAK_WORDS, *CHANGE_WORDS}
COUNT_WORDS = {"count", "counts", "number"}
CUMULATIVE_WORDS = {"cum", "cumulative"}
PER = re.compile(r"\bper (\d[\d, ]*)(k\b)?", re.IGNORECASE)

Asked = tuple[ModelTask, Target]


class Meaning(Enum):
    VALUE = auto()
    LEVEL_BAND = auto()
    CHANGE_BAND = auto()
    PEAK_SIZE = auto()
    PEAK_TIME = auto()


def meaning_of(task: ModelTask, target: Target) -> Meaning | None:
    if target.step_ahead and task.values(HORIZON):
        if target.kind == "ordinal":
            return Meaning.CHANGE_BAND if _words(target.name) & CHANGE_WORDS else Meaning.LEVEL_BAND
        is_plain = target.kind not in (*CATEGORICAL, "date") and not _words(target.name) & (CHANGE_WORDS | PEAK_WORDS)
        return Meaning.VALUE if is_plain else None
    if not _words(target.name) & PEAK_WORDS or target.kind in CATEGORICAL:
        return None
    if target.kind == "date":
        return Meaning.PEAK_TIME if listed_dates(task) else None
    return None if _words(target.name) & {"time", "timing", "date"} else Meaning.PEAK_SIZE


def listed_dates(task: ModelTask) -> list[str]:
    return [value for output in task.outputs for value in output.ids.values if is_date(value)]


def subject_of(target: Target) -> frozenset[str]:
    """Targets whose names differ only in words such as `peak` and `rate` are of one variable."""
    return frozenset(_words(target.name) - FORM_WORDS)


def people_per_unit(target: Target) -> float | None:
    """100,000 for a rate per 100,000."""
    match = PER.search(target.units)
    return float(re.sub(r"\D", "", match[1])) * (1000 if match[2] else 1) if match else None


def match_variables(asked: Sequence[Asked], panel: Panel, given: Mapping[str, str | None]) -> dict[str, str]:
    """The targets that the data's variables are, at most one for each subject, and those variables."""
    targets, variables = {target.name: target for _, target in asked}, panel.roles.targets
    for name, variable in given.items():
        require_known("target at this hub", name, targets)
        if variable:
            require_known("target variable", variable, variables)
    plain = [(task, target) for task, target in asked if meaning_of(task, target) is Meaning.VALUE] or asked
    found = {target.name: target.name for _, target in plain if target.name in variables}
    for name in sorted(given, key=lambda name: name not in {target.name for _, target in plain}):
        if subject_of(targets[name]) not in {subject_of(targets[other]) for other in found}:
            found[name] = given[name] or _main_variable(panel)
    if found:
        return found
    variable = _main_variable(panel)
    fitting = [target for task, target in plain if _could_be(task, target, panel, variable)]
    if len({subject_of(target) for target in fitting}) != 1:
        raise NodecastError(
            f"The data could be {'any' if fitting else 'none'} of the hub's targets "
            f"{listed(target.name for target in fitting or [target for _, target in plain])}, by their kind and "
            "units. Say which it is with --hub-target."
        )
    return {min(fitting, key=lambda target: people_per_unit(target) is not None).name: variable}


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.casefold()))


def _main_variable(panel: Panel) -> str:
    variables = panel.roles.targets
    main = variables if len(variables) == 1 else [name for name in variables if is_one_of(name, MAIN_VALUES)]
    if len(main) != 1:
        raise NodecastError(
            f"Any of the variables {listed(variables)} could be the hub's. Say which, as --hub-target TARGET=VARIABLE."
        )
    return main[0]


def _could_be(task: ModelTask, target: Target, panel: Panel, variable: str) -> bool:
    if panel.roles.kinds.get(variable, Kind()).cumulative != bool(_words(target.name) & CUMULATIVE_WORDS):
        return False
    if _words(target.units) & COUNT_WORDS and people_per_unit(target) is None and not holds_counts(panel, variable):
        return False
    values = panel.values[..., panel.variables.index(variable)]
    return not any(np.any(values > output.high) for output in task.outputs if output.name not in ("pmf", "cdf"))
