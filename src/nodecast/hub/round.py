"""`hub_round`: one round of a hub, ready to be answered by any model."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from nodecast.data.roles import Names, as_names
from nodecast.data.windows import WHOLE
from nodecast.errors import NodecastError, NodecastWarning, listed, warn
from nodecast.files import PathLike
from nodecast.hub.bands import Bands
from nodecast.hub.calendar import Calendar, iso
from nodecast.hub.check import check_submission
from nodecast.hub.locations import Locations, usual_table
from nodecast.hub.meanings import Meaning
from nodecast.hub.plan import Choices, Entry, Planner
from nodecast.hub.rows import Rows
from nodecast.hub.submission import Submission, with_types
from nodecast.hub.tasks import Hub, read_tasks
from nodecast.panel import Panel, require_panel
from nodecast.pipeline.forecast import Forecast
from nodecast.pipeline.model import Model
from nodecast.pipeline.sums import Groups, as_groups

USUAL_HORIZON = 4  # to fit for, where a hub asks only for peaks


@dataclass(frozen=True, eq=False, repr=False)
class HubRound:
    hub: Hub
    calendar: Calendar
    locations: Locations
    entries: tuple[Entry, ...]
    groups: Mapping[Any, Any]

    @property
    def round_id(self) -> str:
        return self.calendar.rounds.name or iso(self.calendar.reference)

    @property
    def panel(self) -> Panel:
        """The data as it stood before the round, with only those targets that the hub asks for."""
        panel, asked = self.calendar.panel, {entry.variable for entry in self.entries}
        targets = tuple(name for name in panel.roles.targets if name in asked)
        kinds = {name: kind for name, kind in panel.roles.kinds.items() if name in asked}
        return replace(panel, roles=replace(panel.roles, targets=targets, kinds=kinds))

    @property
    def horizon(self) -> int:
        """To fit for: the steps to the last horizon. A peak's later steps need no fit of their own."""
        leads = [self.calendar.lead_of(date) for entry in self.entries for date in entry.dates.values()]
        return max(*leads, 1) if leads else USUAL_HORIZON

    @property
    def node_names(self) -> dict[str, str]:
        """What the table of locations calls the nodes, for a report."""
        nodes = [*self.panel.nodes, *map(str, self.groups)]
        names = {nodes[node]: name for node, name in zip(self.locations.nodes, self.locations.names, strict=False)}
        taken = set(nodes) - names.keys()
        return {node: name for node, name in names.items() if name not in taken}

    @property
    def quantity(self) -> str | None:
        """What the hub calls the data's values, if they are of one variable and in a target's own units."""
        plain = [entry for entry in self.entries if entry.meaning is Meaning.VALUE and (entry.factors == 1).all()]
        return plain[0].target.description if plain and len(self.panel.roles.targets) == 1 else None

    def submission(self, model: Model) -> Submission:
        """Checked against `tasks.json`."""
        ends = [self.calendar.steps_to(entry.season[1]) for entry in self.entries if entry.season]
        steps = max([self.horizon, *(math.ceil(end - WHOLE) for end in ends)])
        forecast = self._forecast(model, steps)
        if len(self.panel.variables) > 1 and (lacking := set(self.panel.roles.targets) - set(forecast.variables)):
            raise NodecastError(f"The model does not forecast {listed(sorted(lacking))}. Fit it on the round's panel.")
        table = Rows(self.calendar, self.locations, forecast).table(self.entries)
        rounds = self.calendar.rounds
        check_submission(table, rounds.tasks_on(iso(self.calendar.reference)), rounds.date_column)
        with warnings.catch_warnings(action="ignore", category=NodecastWarning):  # they were given above
            near = forecast if steps == self.horizon else self._forecast(model, self.horizon)
        return Submission(with_types(table, self.hub), self.round_id, near)

    def describe(self) -> str:
        lines = [
            f"Round {self.round_id}, from data to {iso(self.calendar.last)}, for {len(self.locations.codes)} locations:"
        ]
        return "\n".join([*lines, *(f"  {_describe(entry)}" for entry in self.entries)])

    def __repr__(self) -> str:
        return f"<HubRound {self.round_id}: {listed(entry.target.name for entry in self.entries)}>"

    def _forecast(self, model: Model, steps: int) -> Forecast:
        forecast = model.forecast(self.panel, steps)
        return forecast.with_groups(self.groups) if self.groups else forecast


def hub_round(
    panel: Panel,
    tasks: PathLike,
    locations: PathLike | pd.DataFrame | None = None,
    reference_date: Any = None,
    *,
    targets: Names | Mapping[str, str] = None,
    skip: Names = None,
    groups: Groups | None = None,
    task_ids: Mapping[str, Any] | None = None,
    bands: Bands | None = None,
    least_change: float | None = None,
    change_from: int | None = None,
    season: Sequence[Any] | None = None,
    horizon_zero: Any = None,
) -> HubRound:
    """Work out what a hub's `tasks.json` asks of this data. Fit on its `panel`, and then call its `submission`.

    `locations` is the hub's table of codes and populations. `reference_date` is by default the round after the data.
    `targets` says which of the hub's the data is, or which variable is which. `skip` names targets and output types.
    `groups` are locations that the data lacks, as sums of its nodes. `task_ids` gives further columns their value.
    `bands` are the edges of an ordinal target, in its units, and a change of under `least_change` counts as none.
    `change_from` is the horizon that changes are taken from, and `horizon_zero` the date of horizon 0.
    `season` is the first and the last date that a peak may fall on.
    """
    hub = read_tasks(tasks)
    calendar = Calendar.of(hub, require_panel(panel), reference_date, horizon_zero)
    sums = {} if groups is None else as_groups(groups, panel.nodes)
    nodes = [*panel.nodes, *map(str, sums)]
    places = Locations.of(calendar.rounds, nodes, usual_table(tasks) if locations is None else locations)
    named = dict(targets) if isinstance(targets, Mapping) else dict.fromkeys(as_names(targets))
    choices = Choices(named, as_names(skip), task_ids or {}, bands, least_change, change_from, season)
    entries = Planner(calendar, places, choices).entries()
    _note_unmatched(places, nodes, entries)
    return HubRound(hub, calendar, places, tuple(entries), sums)


def _note_unmatched(locations: Locations, nodes: Sequence[str], entries: Sequence[Entry]) -> None:
    if locations.column is None:
        return
    allowed = [entry.task.ids[locations.column] for entry in entries if locations.column in entry.task.ids]
    remedy = "Add them to the data, or name their parts with --group."
    if lacking := dict.fromkeys(code for each in allowed for code in each.required if code not in locations.codes):
        raise NodecastError(f"The hub requires the locations {listed(lacking)}, which the data lacks. {remedy}")
    if lacking := dict.fromkeys(code for each in allowed for code in each.values if code not in locations.codes):
        warn(f"The hub's optional locations {listed(lacking)} are not in the data, and are left out. {remedy}")
    if unknown := [name for node, name in enumerate(nodes) if node not in locations.nodes]:
        warn(f"The nodes {listed(unknown)} are none of the hub's locations, and are left out.")


def _describe(entry: Entry) -> str:
    text = f"{entry.target.name!r} from {entry.variable!r}: {', '.join(output.name for output in entry.outputs)}"
    if entry.season:
        return f"{text}; the peak from {iso(entry.season[0])} to {iso(entry.season[1])}"
    text += f"; horizons {min(entry.dates)} to {max(entry.dates)}"
    if entry.baseline:
        text += f"; the change from {iso(entry.baseline)}"
    if entry.edges is not None:
        rows = [",".join(f"{edge:g}" for edge in row if edge >= 0 or not entry.baseline) for row in entry.edges]
        text += f"; edges {' | '.join(rows)}"
    return text + (f"; under {entry.least_change:g} is no change" if entry.least_change else "")
