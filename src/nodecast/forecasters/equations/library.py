"""The textbook's terms, and the families of laws that they make."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, product

import numpy as np
from jaxtyping import Float

from nodecast.data.scaling import moments
from nodecast.forecasters.equations.formula import evaluate, meaning, names_in, renamed
from nodecast.forecasters.equations.law import Rates
from nodecast.forecasters.equations.segments import Segments

# The kinds of term. A sparse one is chosen entry by entry, as links are. The others are at every node: if the evidence
# is for it, or always; near its first weights, as a hidden variable hangs on it; or with just those weights.
SPARSE, OPTIONAL, REQUIRED, ANCHORED, FIXED = "sparse", "optional", "required", "anchored", "fixed"
NEARLY_ALL, NOISE_BELOW_ZERO = 0.05, 0.3  # amounts: this quantile is less than so many deviations below zero
LEVEL_QUANTILES = (0.3, 0.8)
CAPACITIES = (1.0, 2.5)  # of a high level, as an infection may settle far below what it could fill
UNLIKE = 5.0  # nodes whose sizes differ by more than this factor may be in units of their own


@dataclass(frozen=True, eq=False)
class Form:
    """A term that has not been placed yet."""

    name: str
    rates: Rates
    kind: str = OPTIONAL
    start: Float[np.ndarray, " node"] | None = None  # the first weights, if they are not zero

    @property
    def sparse(self) -> bool:
        return self.kind == SPARSE

    @property
    def roles(self) -> int:
        return 1 + max((meaning(name).role for _, formula in self.rates for name in names_in(formula)), default=0)


@dataclass(frozen=True, eq=False)
class Constant:
    start: Float[np.ndarray, " node"]
    scale: Float[np.ndarray, " node"] | None = None  # for one of either sign; otherwise its log is fitted
    doubt: float = 1.0  # less for one whose start is known to be close


@dataclass(frozen=True, eq=False)
class Family:
    """The terms among which a law is chosen, and where the search for their constants starts."""

    name: str
    forms: tuple[Form, ...]
    constants: Mapping[str, Constant] = field(default_factory=dict)
    hidden: str = ""
    spreads: tuple[float, ...] | None = None  # once it is fitted: how far each form and constant differs by node

    def joined(self, other: Family) -> Family:
        constants = {**self.constants, **other.constants}
        return Family(other.name, self.forms + other.forms, constants, self.hidden or other.hidden)


@dataclass(frozen=True, eq=False)
class Sizes:
    """Typical values of one variable, for each node or the same for all."""

    levels: Float[np.ndarray, "level node"]
    spread: Float[np.ndarray, " node"]

    @classmethod
    def each(cls, data: Segments, variable: int) -> Iterator[Sizes]:
        values, ones = data.values[..., variable], np.ones(data.nodes)
        mean, spread = (part[:, 0] for part in moments(values[..., None], True))
        if np.isnan(values).all():
            return
        levels = np.nanquantile(values, LEVEL_QUANTILES)
        yield cls(levels[:, None] * ones, (np.nanstd(values) or spread[0]) * ones)
        size = np.hypot(mean, spread)
        if size.max() > UNLIKE * size.min():
            yield cls(mean[None], spread)

    @property
    def amounts(self) -> Float[np.ndarray, "level node"]:
        return np.maximum(self.levels, self.spread / 4)


Starts = Callable[[Sizes], Sequence[Mapping[str, Constant]]]


@dataclass(frozen=True)
class Interaction:
    """A law of interaction, for one variable: `x` is the target, and `y` and `z` are sources."""

    formulas: tuple[str, ...]
    starts: Starts = lambda sizes: [{}]
    amounts: bool = False  # whether it needs values that are not negative
    logs: bool = False  # whether it needs values that are above zero


def _half(sizes: Sizes) -> list[dict[str, Constant]]:
    return [{"half": Constant(level)} for level in sizes.amounts]


def _hill(sizes: Sizes) -> list[dict[str, Constant]]:
    return [start | {"steepness": Constant(np.full_like(sizes.spread, 3.0))} for start in _half(sizes)]


def _sigmoid(sizes: Sizes) -> list[dict[str, Constant]]:
    gain = Constant(2 / sizes.spread)
    return [{"gain": gain, "threshold": Constant(level, sizes.spread)} for level in sizes.levels]


def _capacity(sizes: Sizes) -> list[dict[str, Constant]]:
    return [{"capacity": Constant(factor * (sizes.amounts[-1] + sizes.spread))} for factor in CAPACITIES]


INTERACTIONS = {
    "linear": Interaction(("y",)),
    "diffusion": Interaction(("y - x",)),
    "mass-action": Interaction(("x * y",)),
    "contagion": Interaction(("(1 - x / capacity) * y",), _capacity, amounts=True),
    "power": Interaction(("y**power_y",), lambda s: [{"power": Constant(np.full_like(s.spread, 0.5))}], amounts=True),
    "michaelis-menten": Interaction(("y / (half_y + pos(y))",), _half, amounts=True),
    "hill-2": Interaction(("y**2 / (half_y**2 + y**2)",), _half, amounts=True),
    "hill": Interaction(("y**steepness_y / (half_y**steepness_y + y**steepness_y)",), _hill, amounts=True),
    "holling": Interaction(("x * y / (half_y + pos(y))",), _half, amounts=True),
    "sigmoid": Interaction(("sigmoid(gain_y * (y - threshold_y))",), _sigmoid),
    "gompertz": Interaction(("x * log(y)",), logs=True),
    "sine": Interaction(("sin(y - x)",)),
    "quadratic": Interaction(("y", "x * y", "y**2", "y * z")),
}
POWERS = {"constant": "1", "linear": "x", "square": "x**2", "cube": "x**3"}
TREATMENTS = {"input": "u", "treatment": "x * u"}


def placed(name: str, formula: str, data: Segments) -> list[Form]:
    """A formula in bare `x`, `y`, `z` and `u` for each variable that it may change, each source and each covariate."""
    names, variables = names_in(formula), range(data.variables)
    sources = variables if "y" in names else [0]
    drivers = range(data.known.shape[-1]) if "u" in names else [0]
    forms = []
    for target, source, driver in product(variables, sources, drivers):
        owns = variables if formula == "x * y" else [target]  # mass action turns one variable into another
        for own in owns:
            numbered = renamed(formula, {"x": f"x{own}", "y": f"y{source}", "z": f"z{source}", "u": f"u{driver}"})
            sparse = any(kind == "driver" or role for kind, role, _ in map(meaning, names_in(numbered)))
            forms.append(Form(name, ((target, numbered),), SPARSE if sparse else OPTIONAL))
    return forms


def own_forms(data: Segments, logs: bool = False) -> tuple[Form, ...]:
    formulas = POWERS | ({"gompertz": "x * log(x)"} if logs else {})
    forms = [form for name, formula in formulas.items() for form in placed(name, formula, data)]
    variables = range(data.variables)
    for target in variables:
        forms += [Form("linear", ((target, f"x{other}"),)) for other in variables if other != target]
        forms += [Form("product", ((target, f"x{one} * x{other}"),)) for one, other in combinations(variables, 2)]
    return tuple(forms)


def treatment_forms(data: Segments) -> tuple[Form, ...]:
    return tuple(form for name, formula in TREATMENTS.items() for form in placed(name, formula, data))


def per_capita(family: Family) -> Family:
    """Only the terms that vanish with what they change. The others swamp a rare species' relative changes."""

    def vanishes(coordinate: int, formula: str) -> bool:
        values = {name: np.float64(name != f"x{coordinate}") / 2 for name in names_in(formula)}
        return bool(evaluate(formula, values) == 0)

    return replace(family, forms=tuple(form for form in family.forms if all(vanishes(*rate) for rate in form.rates)))


def are_amounts(data: Segments) -> bool:
    values = data.values[data.seen]
    return bool(np.quantile(values, NEARLY_ALL) >= -NOISE_BELOW_ZERO * values.std())


def interaction_families(name: str, interaction: Interaction, data: Segments) -> list[Family]:
    """One for each start of the constants. With several variables, each has constants of its own."""
    forms = tuple(form for formula in interaction.formulas for form in placed(name, formula, data))
    by_variable = [
        [start for sizes in Sizes.each(data, variable) for start in interaction.starts(sizes)]
        for variable in range(data.variables)
    ]
    if not any(by_variable[0]):
        return [Family(name, forms)]
    if data.variables == 1:
        return [Family(name, forms, start) for start in by_variable[0]]
    forms = tuple(_with_own_constants(form) for form in forms)
    return [
        Family(name, forms, {f"{key}_{number}": start[key] for number, start in enumerate(starts) for key in start})
        for starts in zip(*(starts or by_variable[0] for starts in by_variable), strict=False)
    ]


def _with_own_constants(form: Form) -> Form:
    ((target, formula),) = form.rates
    meanings = {name: meaning(name) for name in names_in(formula)}
    source = next((key for kind, role, key in meanings.values() if (kind, role) == ("state", 1)), target)
    names = {
        name: f"{key}_{source}_y" if role else f"{key}_{target}"
        for name, (kind, role, key) in meanings.items()
        if kind == "constant"
    }
    return replace(form, rates=((target, renamed(formula, names)),))
