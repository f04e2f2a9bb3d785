"""From a hub's targets and the user's choices to the entries of a submission. All of it comes before any fit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from nodecast.errors import NodecastError, listed, require_known, warn
from nodecast.hub.bands import LEAST_CHANGE, Bands, given_edges, named_targets, rising, tabled_edges
from nodecast.hub.calendar import Calendar, as_date, iso
from nodecast.hub.locations import Locations
from nodecast.hub.meanings import Asked, Meaning, listed_dates, match_variables, meaning_of, people_per_unit, subject_of
from nodecast.hub.tasks import HORIZON, POINTS, ModelTask, Output, Target

OF_NUMBERS = ("quantile", "cdf", "sample", *POINTS)
BANDS = (Meaning.LEVEL_BAND, Meaning.CHANGE_BAND)


@dataclass(frozen=True)
class Choices:
    """As in `hub_round`."""

    targets: Mapping[str, str | None]
    skip: tuple[str, ...]
    task_ids: Mapping[str, Any]
    bands: Bands | None
    least_change: float | None
    change_from: int | None
    season: Sequence[Any] | None


@dataclass(frozen=True, eq=False)
class Entry:
    """One target, and how to answer it."""

    task: ModelTask
    target: Target
    meaning: Meaning
    variable: str
    outputs: tuple[Output, ...]
    keys: dict[str, Any]  # the task ids that all its rows share
    factors: Float[np.ndarray, " place"]  # from the data's units to the target's
    dates: dict[int, pd.Timestamp] = field(default_factory=dict)  # by horizon
    baseline: pd.Timestamp | None = None  # of a change
    edges: Float[np.ndarray, "horizon edge"] | None = None  # in the target's units
    least_change: float = 0.0  # in the data's
    season: tuple[pd.Timestamp, pd.Timestamp] | None = None  # of a peak

    @property
    def categories(self) -> list[Any]:
        return rising(self.outputs[0].ids.values)


class _Unanswerable(Exception):
    """Says why, and the remedy."""


@dataclass(frozen=True, eq=False)
class Planner:
    calendar: Calendar
    locations: Locations
    choices: Choices

    @property
    def asked(self) -> list[Asked]:
        tasks = self.calendar.rounds.tasks_on(iso(self.calendar.reference))
        return [(task, target) for task in tasks for target in task.targets]

    def entries(self) -> list[Entry]:
        """An optional target that cannot be answered is left out, with a note."""
        self._check_names()
        asked, entries = self.asked, []
        matched = match_variables(asked, self.calendar.panel, self.choices.targets)
        given = {subject_of(target): (task, target) for task, target in asked if target.name in matched}
        for task, target in asked:
            if target.name in self.choices.skip:
                continue
            try:
                if subject_of(target) not in given:
                    raise _Unanswerable("the data does not hold it. If it does, say so with --hub-target")
                data = given[subject_of(target)]
                entries.append(self._entry(task, target, matched[data[1].name], data))
            except _Unanswerable as reason:
                if _is_required(task, target) or target.name in self.choices.targets:
                    raise NodecastError(
                        f"The target {target.name!r} cannot be answered: {reason}, or leave it out with --skip."
                    ) from None
                warn(f"The optional target {target.name!r} is left out: {reason}.")
        if not entries:
            raise NodecastError("None of the hub's targets is left to answer. See the notes on each.")
        banded = [entry.target.name for entry in entries if entry.meaning in BANDS]
        if self.choices.bands is not None and len(banded) > 1 and None in named_targets(self.choices.bands):
            raise NodecastError(f"The bands could be for any of {listed(banded)}. Give them as --bands TARGET:EDGES.")
        return entries

    def _check_names(self) -> None:
        names = [name for task, target in self.asked for name in (target.name, *(each.name for each in task.outputs))]
        for name in self.choices.skip:
            require_known("target or output type", name, dict.fromkeys(names))
        for name in self.choices.task_ids:
            require_known("task id", name, self.calendar.rounds.columns)
        banded = [target.name for task, target in self.asked if meaning_of(task, target) in BANDS]
        for key in [] if self.choices.bands is None else named_targets(self.choices.bands):
            if not banded:
                raise NodecastError("No target of this hub has bands. Leave out --bands.")
            require_known("target with bands", key or banded[0], banded)

    def _entry(self, task: ModelTask, target: Target, variable: str, data: Asked) -> Entry:
        meaning = meaning_of(task, target)
        kinds = ("pmf",) if meaning in (*BANDS, Meaning.PEAK_TIME) else OF_NUMBERS
        outputs = tuple(each for each in task.outputs if each.name in kinds and each.name not in self.choices.skip)
        if skipped := [each.name for each in task.outputs if each.required and each.name in self.choices.skip]:
            raise NodecastError(f"The hub requires {listed(skipped)} for {target.name!r}. Skip the target, or neither.")
        if meaning is None:
            raise _Unanswerable("its name and type do not say what it asks. Add its rows yourself")
        if not outputs:
            raise _Unanswerable("its output types are skipped, or do not suit its kind. Add its rows yourself")
        entry = Entry(task, target, meaning, variable, outputs, self._keys(task, target), self._factors(target, data))
        if meaning in (Meaning.PEAK_SIZE, Meaning.PEAK_TIME):
            return replace(entry, season=self._season(entry))
        entry = self._with_dates(entry)
        return self._with_edges(entry) if meaning in BANDS else entry

    def _keys(self, task: ModelTask, target: Target) -> dict[str, Any]:
        keys, rounds = dict(target.keys), self.calendar.rounds
        if rounds.date_column:
            keys[rounds.date_column] = iso(self.calendar.reference)
        varying = (self.locations.column, *((HORIZON, task.end_column) if target.step_ahead else ()))
        for name, allowed in task.ids.items():
            if name in keys or name in varying or not allowed.values:
                continue
            texts = {str(value): value for value in allowed.values}
            if name in self.choices.task_ids:
                require_known(name, str(self.choices.task_ids[name]), texts)
                keys[name] = texts[str(self.choices.task_ids[name])]
            elif len(allowed.required or allowed.values) == 1:
                keys[name] = (allowed.required or allowed.values)[0]
            else:
                raise _Unanswerable(f"its {name} may be {listed(texts)}. Give the data's with --task-id {name}=VALUE")
        return keys

    def _factors(self, target: Target, data: Asked) -> Float[np.ndarray, " place"]:
        """The data is in the units of the target that it is, unless that one only has categories."""
        per, data_per = people_per_unit(target), None if meaning_of(*data) in BANDS else people_per_unit(data[1])
        ones, people = np.ones(len(self.locations.codes)), self.locations.populations
        if per == data_per or target.kind == "date":
            return ones
        if np.isnan(people).all():
            raise _Unanswerable("it needs populations. Give a table with a column `population` as --locations")
        return (per / people if per else ones) * (people / data_per if data_per else ones)

    def _with_dates(self, entry: Entry) -> Entry:
        """Optional horizons are left out where their answer is already known."""
        task, calendar, unit = entry.task, self.calendar, entry.target.time_unit
        horizons, baseline, known = task.ids[HORIZON], None, calendar.last
        if entry.meaning is Meaning.CHANGE_BAND:
            usual = 0 if min(horizons.values) >= 1 else -1
            baseline = calendar.date_of(usual if self.choices.change_from is None else self.choices.change_from, unit)
            known = max(known, baseline)
        dates = {horizon: calendar.date_of(horizon, unit) for horizon in sorted(horizons.values)}
        calendar.lead_of(calendar.zero)
        ends = task.values(task.end_column)
        kept = {
            horizon: date
            for horizon, date in dates.items()
            if horizon in horizons.required or (date > known and (not ends or iso(date) in ends))
        }
        if not kept:
            raise _Unanswerable("none of its horizons falls after the data on a date that it lists. See --horizon-zero")
        return replace(entry, dates=kept, baseline=baseline)

    def _with_edges(self, entry: Entry) -> Entry:
        choices, count, per = self.choices, len(entry.categories), people_per_unit(entry.target)
        of_change, edges, least = entry.meaning is Meaning.CHANGE_BAND, None, 0.0
        if choices.bands is not None:
            edges = given_edges(choices.bands, entry.target.name, list(entry.dates), count, of_change)
        if edges is None and entry.baseline is not None and per:
            from_counts = np.any(entry.factors != 1)
            edges, least = self._tabled_edges(entry, entry.baseline, per), LEAST_CHANGE if from_counts else 0.0
        if edges is None:
            raise _Unanswerable("tasks.json does not say where its categories meet. Give their edges with --bands")
        least = least if choices.least_change is None else choices.least_change
        return replace(entry, edges=edges, least_change=least if of_change else 0.0)

    def _tabled_edges(
        self, entry: Entry, baseline: pd.Timestamp, per: float
    ) -> Float[np.ndarray, "horizon edge"] | None:
        unit = entry.target.time_unit
        ahead = [at for at in sorted(entry.task.values(HORIZON)) if self.calendar.date_of(at, unit) > baseline]
        edges = tabled_edges(self.locations.rates(per), len(ahead), len(entry.categories))
        return None if edges is None else edges[np.searchsorted(ahead, list(entry.dates))]

    def _season(self, entry: Entry) -> tuple[pd.Timestamp, pd.Timestamp]:
        """The span of the dates that the hub lists for the peak, moved by whole years to this round's."""
        subject = subject_of(entry.target)
        timed = [
            (task, target)
            for task, target in self.asked
            if subject_of(target) == subject and meaning_of(task, target) is Meaning.PEAK_TIME
        ]
        if not timed:
            if self.choices.season is None:
                raise _Unanswerable("tasks.json does not say when its season starts and ends. Give that with --season")
            return _as_season(self.choices.season)
        task, target = timed[0]
        dates = listed_dates(task)
        own = (pd.Timestamp(min(dates)), pd.Timestamp(max(dates)))
        if self.choices.season is not None:
            season = _as_season(self.choices.season)
        else:
            season = own if _is_required(task, target) else self.calendar.season_like(dates)
        if entry.meaning is Meaning.PEAK_TIME:
            if not own[0] <= season[0] <= season[1] <= own[1]:
                raise _Unanswerable(
                    f"it lists the dates of another season than this round's. To forecast that one, pass --season "
                    f"{min(dates)}..{max(dates)}"
                )
            self.calendar.lead_of(own[0])
        return season


def _as_season(ends: Sequence[Any]) -> tuple[pd.Timestamp, pd.Timestamp]:
    if len(ends) != 2 or as_date(ends[0]) > as_date(ends[1]):
        raise NodecastError(f"A season is its first date and its last, not {listed(ends)}.")
    return as_date(ends[0]), as_date(ends[1])


def _is_required(task: ModelTask, target: Target) -> bool:
    named = all(name in task.ids and value in task.ids[name].required for name, value in target.keys.items())
    return named and any(output.required for output in task.outputs)
