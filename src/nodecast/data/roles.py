"""What each variable is for, and which values it can take."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from nodecast.errors import NodecastError, listed, require_known

Names = str | Sequence[str] | None
KindSpec = str | tuple[float, float]


def as_names(names: Names) -> tuple[str, ...]:
    if names is None:
        return ()
    return tuple(map(str, names)) if isinstance(names, Iterable) and not isinstance(names, str) else (str(names),)


def level_name(covariate: str, level: str) -> str:
    """The variable that is 1 where a categorical covariate has this level, and 0 where it has another."""
    return f"{covariate}={level}"


@dataclass(frozen=True)
class Kind:
    low: float = -np.inf
    high: float = np.inf
    whole: bool = False
    cumulative: bool = False
    share: bool = False  # of a total over the nodes

    @classmethod
    def parse(cls, spec: KindSpec) -> Kind:
        """`count`, `cumulative`, `share`, or bounds as `(low, high)` or `low:high`."""
        if isinstance(spec, str) and ":" not in spec:
            named = {"count": cls(0, whole=True), "cumulative": cls(cumulative=True), "share": cls(0, 1, share=True)}
            require_known("kind", spec, [*named, "LOW:HIGH"])
            return named[spec]
        try:
            low, high = map(float, spec.split(":") if isinstance(spec, str) else spec)
        except ValueError:
            low = high = np.nan
        if not low < high:
            raise NodecastError(f"The bounds {spec!r} are not two rising numbers. Write them as 0:100.")
        return cls(low, high)


@dataclass(frozen=True)
class Roles:
    """Targets are forecast. Of the covariates, `known` ones are given for the future and `static` ones never change."""

    targets: tuple[str, ...]
    past: tuple[str, ...] = ()
    known: tuple[str, ...] = ()
    static: tuple[str, ...] = ()
    kinds: dict[str, Kind] = field(default_factory=dict)
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the levels of each covariate of text

    @classmethod
    def assign(
        cls,
        variables: Sequence[str],
        targets: Names = None,
        past: Names = None,
        known: Names = None,
        static: Names = None,
        kinds: KindSpec | Mapping[str, KindSpec] | None = None,
        categories: Mapping[str, tuple[str, ...]] | None = None,
    ) -> Roles:
        """Variables without a role are targets, or past-only covariates once `targets` is given."""
        categories = dict(categories or {})
        chosen = as_names(targets)
        past, known, static = (_with_levels(as_names(names), categories) for names in (past, known, static))
        named = [*chosen, *past, *known, *static]
        for name in named:
            require_known("variable", name, variables)
        if twice := {name for name in named if named.count(name) > 1}:
            raise NodecastError(f"{listed(twice)} has two roles. Name each variable once.")
        rest = tuple(name for name in variables if name not in named)
        chosen, past = (chosen, past + rest) if chosen else (rest, past)
        if not chosen:
            raise NodecastError("Every variable is a covariate. Leave at least one to forecast.")
        specs = kinds if isinstance(kinds, Mapping) else dict.fromkeys(chosen, kinds) if kinds else {}
        for name in specs:
            require_known("target", name, chosen)
        parsed = {name: Kind.parse(spec) for name, spec in specs.items()}
        # Sorted, so that the order of a file's columns changes nothing.
        return cls(chosen, tuple(sorted(past)), tuple(sorted(known)), tuple(sorted(static)), parsed, categories)

    @property
    def order(self) -> tuple[str, ...]:
        """The order in which models read the variables."""
        return (*sorted(self.targets), *self.past, *self.known, *self.static)

    def columns(self, role: str) -> tuple[str, ...]:
        """The table's columns that give the variables of a role: one for all the levels of a category."""
        sources = {level_name(name, level): name for name, levels in self.categories.items() for level in levels}
        return tuple(dict.fromkeys(sources.get(variable, variable) for variable in getattr(self, role)))

    def setting(self, variable: str, value: float) -> dict[str, float]:
        """What it means to set a covariate: choosing one level of a category turns the others off."""
        for name, levels in self.categories.items():
            variables = [level_name(name, level) for level in levels]
            if variable in variables:
                if value != 1:
                    raise NodecastError(f"{name!r} has one level at a time. Set one of {listed(variables)} to 1.")
                return dict.fromkeys(variables, 0.0) | {variable: 1.0}
        return {variable: value}


def _with_levels(names: tuple[str, ...], categories: Mapping[str, tuple[str, ...]]) -> tuple[str, ...]:
    variables: list[str] = []
    for name in names:
        variables += [level_name(name, level) for level in categories[name]] if name in categories else [name]
    return tuple(variables)
