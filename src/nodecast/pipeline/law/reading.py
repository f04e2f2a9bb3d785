"""`model.law`: the one door to a found law."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from nodecast.errors import NodecastError, warn
from nodecast.forecasters.registry import AUTO
from nodecast.mechanism.equilibria import find_equilibria
from nodecast.mechanism.motion import LONGEST_STRETCH, STRETCHES, Motion
from nodecast.mechanism.removal import dies_out
from nodecast.pipeline.law import text
from nodecast.pipeline.law.consequences import Equilibrium, keystones_table
from nodecast.pipeline.law.moving import Covariates, known_values, motion_of
from nodecast.pipeline.law.naming import PLAIN_UNIT, Naming, time_unit
from nodecast.pipeline.law.parts import Equation, equations_of
from nodecast.pipeline.law.record import FoundLaw, LawRecord
from nodecast.pipeline.schema import Schema

if TYPE_CHECKING:
    import sympy

    from nodecast.simulation.named import NamedSystem

MOST_EQUILIBRIA = 6
SEARCH_SEED = 0  # of the starts from which equilibria are looked for


@dataclass(frozen=True, eq=False, repr=False)
class LawReading:
    """Where no law was found, its equations are empty, and what would follow from it is refused."""

    model: str
    schema: Schema
    record: LawRecord | None

    @property
    def sought(self) -> bool:
        return self.record is not None

    @property
    def found(self) -> bool:
        return self.record is not None and self.record.found is not None

    @property
    def reason(self) -> str:
        if self.record is not None:
            return self.record.reason
        if self.model == AUTO:
            return (
                "auto has no law for this data. It looks for one only where that could forecast best. "
                "Fit the model 'equations' to look anyway."
            )
        return f"Model {self.model!r} has no equations. Fit 'auto' or 'equations'."

    @property
    def time_unit(self) -> str:
        return time_unit(self.schema.axis)[0]

    @property
    def legend(self) -> tuple[str, ...]:
        return self._naming.legend if self.found else ()

    @property
    def lines(self) -> dict[str, tuple[str, ...]]:
        """Each node's equations, as plain text."""
        lines: dict[str, tuple[str, ...]] = {}
        for equation in self._equations:
            lines[equation.node] = (*lines.get(equation.node, ()), text.line(equation))
        return lines

    @property
    def terms(self) -> pd.DataFrame:
        """Each term's weight and inner constants, with their 95% intervals and the term's stability."""
        return text.table(self._equations)

    def expressions(self) -> dict[str, sympy.Expr]:
        if not self.sought and self.model != AUTO:
            raise NodecastError(self.reason)
        if not self.found:
            warn(self.reason)
            return {}
        from nodecast.pipeline.law.symbolic import expressions

        return expressions(self._equations)

    def latex(self) -> str:
        if not self.found:
            return f"% {self.reason}\n"
        from nodecast.pipeline.law.symbolic import latex

        return latex(self._equations, self.legend)

    def equilibria(self, covariates: Covariates = None) -> list[Equilibrium]:
        motion = self._motion(covariates)
        rests = find_equilibria(motion, MOST_EQUILIBRIA, np.random.default_rng(SEARCH_SEED))
        return [Equilibrium.of(rest, motion, self._naming) for rest in rests]

    def keystones(self, covariates: Covariates = None, duration: float | None = None) -> pd.DataFrame:
        motion, naming = self._motion(covariates), self._naming
        if len(naming.nodes) == 1:
            raise NodecastError("With one node, there is no other for its removal to affect. Fit two or more.")
        longest = STRETCHES * LONGEST_STRETCH * naming.step
        if duration is not None and not (isinstance(duration, Real) and 0 < duration <= longest):
            raise NodecastError(
                f"duration must be a number above 0 and up to {longest:g}, not {duration!r}. "
                "Leave it out for the long run."
            )
        if duration is None and (self._law.best.hidden == "susceptible" or dies_out(motion)):
            duration = motion.steps * naming.step
            warn(
                f"This system dies down, so the effects are means over a duration of {duration:g} from a typical start."
            )
        return keystones_table(motion, naming, None if duration is None else duration / naming.step)

    def system(self, covariates: Covariates = None) -> NamedSystem:
        """What `simulate` runs."""
        from nodecast.pipeline.law.running import system_of

        return system_of(self._law, self.schema, self._naming, known_values(self._law, self.schema, covariates))

    def conditions(self, covariates: Covariates = None) -> str:
        """The time unit, and the values at which the known covariates are held, in words."""
        known, names = (
            known_values(self._law, self.schema, covariates),
            (*self.schema.roles.known, *self.schema.roles.static),
        )
        held = [
            f"{name} at {values[0]:g}"
            if np.ptp(values) == 0
            else f"{name} at {values.min():g} to {values.max():g} by node"
            for name, values in zip(names, known.T, strict=True)
        ]
        unit = "the data's own unit" if self.time_unit == PLAIN_UNIT else f"{self.time_unit}s"
        return f"Times are in {unit}." + (f" Held fixed: {', '.join(held)}." if held else "")

    def __repr__(self) -> str:
        if not self.found:
            return self.reason
        return "\n".join([*map(text.line, self._equations), "", " ".join([*self.legend, self.reason])])

    @property
    def _law(self) -> FoundLaw:
        if self.record is None or self.record.found is None:
            raise NodecastError(f"This takes a found law. {self.reason}")
        return self.record.found

    @cached_property
    def _naming(self) -> Naming:
        return Naming.of(self.schema, self._law)

    @cached_property
    def _equations(self) -> list[Equation]:
        return equations_of(self._law, self._naming) if self.found else []

    def _motion(self, covariates: Covariates) -> Motion:
        return motion_of(self._law, known_values(self._law, self.schema, covariates), len(self.schema.targets))
