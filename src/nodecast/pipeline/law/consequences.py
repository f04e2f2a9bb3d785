"""Equilibria and keystones, in the user's names and time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Complex

from nodecast.errors import listed
from nodecast.mechanism.equilibria import FLAT, STABLE, UNSTABLE, Rest
from nodecast.mechanism.motion import DEVIATIONS, Motion
from nodecast.mechanism.removal import remove_each
from nodecast.pipeline.law.naming import Naming
from nodecast.pipeline.law.text import printable

DIGITS = 4  # for reading
SUMMARY = ("stability", "chance_stable", "return_time", "period", "within_data", "isolated")


@dataclass(frozen=True, eq=False, repr=False)
class Equilibrium:
    state: pd.DataFrame  # node, variable, value, lo-95, hi-95
    stability: str  # stable, neutral or unstable
    chance_stable: float  # the share of the law's draws in which it exists and is stable
    eigenvalues: Complex[np.ndarray, " mode"]  # of the Jacobian, per `unit`, by falling real part
    within_data: bool  # whether every value is within or near those that its node has had
    isolated: bool  # or else it stands for a continuum, as where an outbreak can end with any share still susceptible
    absent: tuple[str, ...]  # the nodes whose amount is zero
    unit: str

    @classmethod
    def of(cls, rest: Rest, motion: Motion, naming: Naming) -> Self:
        index = pd.MultiIndex.from_product([naming.nodes, naming.variables], names=["node", "variable"])
        margin = DEVIATIONS * rest.deviation
        columns = {
            "value": rest.state,
            "lo-95": np.maximum(rest.state - margin, motion.floor),
            "hi-95": rest.state + margin,
        }
        state = pd.DataFrame({name: cells.ravel() for name, cells in columns.items()}, index).reset_index()
        is_absent = np.all((rest.state <= motion.floor)[:, : motion.targets], 1)
        absent = tuple(node for node, gone in zip(naming.nodes, is_absent, strict=True) if gone)
        eigenvalues = rest.eigenvalues / naming.step
        return cls(
            state, rest.stability, rest.chance_stable, eigenvalues, rest.within_data, rest.isolated, absent, naming.unit
        )

    @property
    def return_time(self) -> float:
        """In which the slowest small disturbance shrinks by a factor of e. Infinite unless it is stable."""
        return float(-1 / self.eigenvalues[0].real) if self.stability == STABLE else np.inf

    @property
    def period(self) -> float:
        """Of that disturbance's oscillation, or NaN if it has none."""
        frequency = abs(self.eigenvalues[0].imag)
        return float(2 * np.pi / frequency) if frequency > FLAT * np.abs(self.eigenvalues).max() else np.nan

    def __repr__(self) -> str:
        if self.stability == STABLE:
            fate = (
                f"Stable in {self.chance_stable:.0%} of the law's draws, with a return time of {self.return_time:.3g}"
            )
        elif self.stability == UNSTABLE:
            fate = f"Unstable: a disturbance doubles in a time of {np.log(2) / self.eigenvalues[0].real:.3g}"
        else:
            fate = "Neutral: a disturbance neither grows nor fades"
        sentences = [fate + ("" if np.isnan(self.period) else f", and swings with a period of {self.period:.3g}")]
        if self.absent:
            everyone = len(self.absent) == self.state["node"].nunique()
            sentences.append("Every node is at zero" if everyone else f"At zero: {listed(self.absent)}")
        if not self.isolated:
            sentences.append("It is one of a continuum")
        if not self.within_data:
            sentences.append("It lies outside the data's range")
        return ". ".join(sentences) + "."


def equilibria_table(equilibria: Sequence[Equilibrium]) -> pd.DataFrame:
    tables = [
        each.state.assign(equilibrium=number, **{name: getattr(each, name) for name in SUMMARY})
        for number, each in enumerate(equilibria, 1)
    ]
    columns = ["equilibrium", "node", "variable", "value", "lo-95", "hi-95", *SUMMARY]
    return pd.concat(tables, ignore_index=True)[columns] if tables else pd.DataFrame(columns=columns)


def equilibria_text(equilibria: Sequence[Equilibrium]) -> str:
    """A sentence for each, then their states side by side, with intervals for the first."""
    if not equilibria:
        return "No equilibrium is near the data."
    first = equilibria[0].state
    table = first[["node", "variable"][: 1 + (first["variable"].nunique() > 1)]].copy()
    for number, each in enumerate(equilibria, 1):
        table[f"state {number}"] = each.state["value"]
        if number == 1:
            table[["lo-95", "hi-95"]] = first[["lo-95", "hi-95"]]
    sentences = "\n".join(f"{number}. {each}" for number, each in enumerate(equilibria, 1))
    return f"{sentences}\n\n{_for_reading(table)}"


def keystones_text(ranking: pd.DataFrame) -> str:
    return (
        f"{_for_reading(ranking)}\n\nWithout each node, 'effect' is the others' mean change as a share of their usual "
        "sizes, 'lost' counts those that die out, and 'change' is that of the one most moved."
    )


def _for_reading(table: pd.DataFrame) -> str:
    names = {column: table[column].map(printable) for column in table.select_dtypes(exclude="number")}
    return table.assign(**names).to_string(index=False, na_rep="", float_format=f"{{:.{DIGITS}g}}".format)


def keystones_table(motion: Motion, naming: Naming, steps: float | None) -> pd.DataFrame:
    removals, deviations = remove_each(motion, steps)
    count, margins = len(naming.nodes), DEVIATIONS * deviations
    most = np.abs(removals.changes / motion.size[:, : motion.targets]).reshape(count, -1).argmax(1)
    change = removals.changes.reshape(count, -1)[np.arange(count), most]
    symbols = [symbol for of_node in naming.states for symbol in of_node[: motion.targets]]
    table = pd.DataFrame(
        {
            "node": naming.nodes,
            "effect": removals.effects,
            "lo-95": (removals.effects - margins).clip(0),
            "hi-95": removals.effects + margins,
            "lost": removals.lost.sum(1),
            "most_moved": [symbols[cell] if moved else "" for cell, moved in zip(most, change != 0, strict=True)],
            "change": change,
            "outcome": np.select([removals.runaway, removals.settled], ["runs away", "settles"], "keeps moving"),
        }
    )
    return table.sort_values("effect", ascending=False, kind="stable", ignore_index=True)
