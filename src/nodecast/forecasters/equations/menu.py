"""The laws that a search tries: the library's, with the user's terms, or the one law that the user has fixed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Self

import numpy as np

from nodecast.errors import NodecastError, require_known
from nodecast.forecasters.equations.formula import DRIVER, ROLES, meaning, names_in, renamed
from nodecast.forecasters.equations.hidden import HIDDEN
from nodecast.forecasters.equations.library import (
    INTERACTIONS,
    REQUIRED,
    Constant,
    Family,
    Form,
    Interaction,
    Sizes,
    are_amounts,
    interaction_families,
    own_forms,
    per_capita,
    treatment_forms,
)
from nodecast.forecasters.equations.segments import Segments
from nodecast.forecasters.equations.space import RELATIVE, Space, noise_kinds

Formulas = str | Sequence[str]
UNCOUPLED, CUSTOM = "uncoupled", "custom"
MOST_TERMS, MOST_STARTS = 12, 27
NUMBERED = {letter: f"{letter}0" for letter in ROLES + DRIVER}


@dataclass(frozen=True, eq=False)
class Base:
    """What a node does by itself, for each start of its constants, and the laws of interaction to try on it."""

    space: Space
    starts: list[Family]
    links: list[Family]


@dataclass(frozen=True)
class Menu:
    interactions: Mapping[str, Interaction]
    hidden: tuple[str, ...]
    own: tuple[str, ...] = ()  # the user's terms without a source
    library: bool = True  # whether a node has the library's own terms, too
    plain: bool = True  # whether laws without a hidden variable are tried
    coupled: bool = True

    @classmethod
    def of(cls, data: Segments, terms: Formulas = (), law: Formulas | None = None, coupled: bool = True) -> Self:
        own, links = _checked("terms", terms, data)
        added = {formula: _interaction([formula]) for formula in links}
        if law is None:
            amounts = are_amounts(data)
            fitting = {name: one for name, one in INTERACTIONS.items() if amounts or not one.amounts}
            hidden = tuple(name for name, one in HIDDEN.items() if data.variables == 1 and (amounts or not one.amounts))
            return cls(fitting | added, hidden, own, coupled=coupled)
        if isinstance(law, str):
            require_known("law", law, [*INTERACTIONS, *HIDDEN])
            if law in INTERACTIONS:
                return cls({law: INTERACTIONS[law]} | added, (), own, coupled=coupled)
            if data.variables > 1 or own or links:
                raise NodecastError(
                    f"The law {law!r} has a hidden variable, so it takes one variable a node and no added terms. "
                    "Leave them out, or choose another law."
                )
            return cls({}, (law,), plain=False, coupled=coupled)
        fixed_own, fixed_links = _checked("law", law, data)
        if not fixed_own + fixed_links:
            raise NodecastError("law lists no terms. Give some, as in law=['x', 'x * y'], or leave it out.")
        interactions = {CUSTOM: _interaction(fixed_links + links)} if fixed_links + links else {}
        return cls(interactions, (), fixed_own + own, library=False, coupled=coupled)

    def bases(self, data: Segments) -> Iterator[Base]:
        for kind in noise_kinds(data):
            space = Space.of(data, kind)
            if self.plain:
                yield from self._plain_bases(data, space)
            for hidden in (HIDDEN[name] for name in self.hidden if kind in HIDDEN[name].kinds):
                family, wider = hidden.build(data, space)
                links = self._links({name: INTERACTIONS[name] for name in hidden.interactions}, data)
                links += [Family(form.name, (form,)) for form in hidden.links if self.coupled and data.nodes > 1]
                yield Base(wider, [family.joined(Family(UNCOUPLED, treatment_forms(data)))], links)

    def _plain_bases(self, data: Segments, space: Space) -> Iterator[Base]:
        logs = space.kind == RELATIVE
        fitting = {name: one for name, one in self.interactions.items() if logs or not one.logs}
        if self.interactions and not fitting:
            return
        starts, links = self._own_families(data, space.kind), self._links(fitting, data)
        if not (logs and self.library):
            yield Base(space, starts, links)
            return
        relative = [family for family in links if per_capita(family).forms == family.forms]
        if relative or not links:
            yield Base(space, [per_capita(family) for family in starts], relative)
        others = [family for family in links if family not in relative]
        if (others or not links) and np.all(data.values[data.seen] > 0):
            yield Base(space, starts, others)

    def _own_families(self, data: Segments, kind: str) -> list[Family]:
        usual = Family(UNCOUPLED, own_forms(data, kind == RELATIVE) + treatment_forms(data) if self.library else ())
        families = interaction_families(UNCOUPLED, _interaction(self.own), data)
        return [usual.joined(replace(family, forms=tuple(map(self._own_form, family.forms)))) for family in families]

    def _own_form(self, form: Form) -> Form:
        return replace(form, name=CUSTOM, kind=form.kind if self.library or form.sparse else REQUIRED)

    def _links(self, interactions: Mapping[str, Interaction], data: Segments) -> list[Family]:
        if not self.coupled or data.nodes == 1:
            return []
        return [family for name, one in interactions.items() for family in interaction_families(name, one, data)]


def _interaction(formulas: Sequence[str]) -> Interaction:
    """Nothing says what a user's constant is, so it starts as a pure number, as a level and as a level's inverse."""
    meanings = [meaning(name) for formula in formulas for name in names_in(renamed(formula, NUMBERED))]
    names = list(dict.fromkeys(key for kind, _, key in meanings if kind == "constant"))

    def starts(sizes: Sizes) -> list[dict[str, Constant]]:
        level = sizes.amounts.mean(0)
        values = [Constant(value) for value in (np.ones_like(level), level, 1 / level)]
        return [
            dict(zip(names, start, strict=True)) for start in islice(product(values, repeat=len(names)), MOST_STARTS)
        ]

    return Interaction(tuple(formulas), starts)


def _checked(option: str, given: Formulas, data: Segments) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The formulas without a source, and those with one."""
    formulas = [given] if isinstance(given, str) else given
    if not isinstance(formulas, Sequence) or not all(isinstance(formula, str) for formula in formulas):
        raise NodecastError(f"{option} must be a list of formulas as text, such as ['x * y'], not {given!r}.")
    if len(formulas) > MOST_TERMS:
        raise NodecastError(f"{option} lists {len(formulas)} formulas. Give at most {MOST_TERMS}.")
    counts = {"state": data.variables, "driver": data.known.shape[-1]}
    linking = {}
    for formula in formulas:
        names_in(formula)  # so that a refusal quotes the user's own text
        meanings = [meaning(name) for name in names_in(renamed(formula, NUMBERED))]
        for kind, _, key in meanings:
            if kind in counts and key >= counts[kind]:
                what = "variables" if kind == "state" else "known covariates"
                raise NodecastError(
                    f"The term {formula!r} needs {key + 1} or more {what}, and the data has {counts[kind]}. "
                    "They are numbered from 0."
                )
        roles = {role for _, role, _ in meanings}
        if roles - {0} and 1 not in {role for kind, role, _ in meanings if kind == "state"}:
            raise NodecastError(f"The term {formula!r} has no first source. Call the source y, and a second one z.")
        linking[formula] = bool(roles - {0})
    return tuple(f for f in linking if not linking[f]), tuple(f for f in linking if linking[f])
