"""What a law's coordinates, covariates and time are called."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

from nodecast.data.roles import Kind
from nodecast.data.timeaxis import CALENDARS, ELAPSED_UNITS, TimeAxis
from nodecast.pipeline.law.record import FoundLaw
from nodecast.pipeline.schema import Schema

DAYS_A_WEEK, MONTHS_A_YEAR = 7, 12
INCREMENT, PLAIN_UNIT = "new", "unit of the data's time"
HIDDEN_MEANINGS = {
    "susceptible": "the share that can still be infected",
    "recovery": "a slow variable that follows the node and pushes it back",
    "quadrature": "the cosine of the phase whose sine the node shows",
}


def time_unit(axis: TimeAxis) -> tuple[str, float]:
    """The unit that rates are given in, and a step's length in it."""
    if not axis.dated:
        return axis.elapsed or PLAIN_UNIT, axis.step
    if axis.opening:
        return "open step", 1.0
    if axis.unit == "second":
        unit = next((unit for unit in reversed(ELAPSED_UNITS) if ELAPSED_UNITS[unit] <= axis.step), "second")
        return unit, axis.step / ELAPSED_UNITS[unit]
    if axis.unit == "day" and axis.regular and axis.step % DAYS_A_WEEK == 0:
        return "week", axis.step / DAYS_A_WEEK
    if CALENDARS.get(axis.unit) == "month" and axis.step % MONTHS_A_YEAR == 0:
        return "year", axis.step / MONTHS_A_YEAR
    return CALENDARS.get(axis.unit, axis.unit), axis.step


@dataclass(frozen=True)
class Naming:
    """A node with one target has its own name as its symbol. Every other symbol is NODE_VARIABLE, and all differ."""

    nodes: tuple[str, ...]
    measured: tuple[str, ...]  # the variables that the future does not give
    variables: tuple[str, ...]  # of each coordinate: those, or their increments, and then any hidden one
    states: tuple[tuple[str, ...], ...]  # by node and coordinate
    drivers: tuple[tuple[str, ...], ...]  # by node and known covariate
    running_totals: dict[int, tuple[str, ...]]  # by node, for each coordinate that is the increment of one
    unit: str
    step: float  # in that unit
    legend: tuple[str, ...]

    @classmethod
    def of(cls, schema: Schema, law: FoundLaw) -> Self:
        roles, nodes, hidden = schema.roles, schema.nodes or (), law.best.hidden
        one_target, (unit, step) = len(roles.targets) == 1, time_unit(schema.axis)
        taken = {*nodes, *schema.total_names}
        legend = [f"Rates are per {unit}."]

        def unused(name: str) -> str:
            while name in taken:
                name += "_"
            taken.add(name)
            return name

        def by_node(variable: str) -> tuple[str, ...]:
            return tuple(unused(f"{node}_{variable}") for node in nodes)

        measured = (*schema.targets, *roles.past)
        variables = list(measured)
        columns = [nodes if one_target and name in roles.targets else by_node(name) for name in variables]
        running_totals = {}
        for coordinate, name in enumerate(schema.targets):
            if roles.kinds.get(name, Kind()).cumulative:
                variables[coordinate] = INCREMENT if one_target else f"{INCREMENT}_{name}"
                running_totals[coordinate], columns[coordinate] = columns[coordinate], by_node(variables[coordinate])
                legend.append(f"NODE_{variables[coordinate]} is what a running total grows by in one step.")
        if hidden:
            variables.append(hidden)
            columns.append(by_node(hidden))
            legend.append(f"NODE_{hidden} is not measured: it is {HIDDEN_MEANINGS.get(hidden, 'inferred')}.")
        known = [
            (unused(name),) * len(nodes) if shared else by_node(name)
            for name, shared in zip((*roles.known, *roles.static), law.territory.shared, strict=True)
        ]
        states, drivers = (
            tuple(tuple(column[node] for column in part) for node in range(len(nodes))) for part in (columns, known)
        )
        return cls(nodes, measured, tuple(variables), states, drivers, running_totals, unit, step, tuple(legend))
