"""A law as plain text, and as a table."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

import pandas as pd

from nodecast.forecasters.equations.formula import meaning, renamed
from nodecast.mechanism.motion import DEVIATIONS
from nodecast.pipeline.law.parts import Equation, Estimate, Part

FEWEST_DIGITS, MOST_DIGITS = 3, 6
COLUMNS = ["node", "variable", "term", "kind", "source", "parameter", "value", "lo-95", "hi-95", "stability"]


def rounded(estimate: Estimate) -> float:
    """To three digits, or down to the first digit of its error."""
    value, error = estimate
    known = (
        math.floor(math.log10(abs(value))) - math.floor(math.log10(error)) + 1 if value and 0 < error < math.inf else 0
    )
    return float(f"{value:.{min(max(known, FEWEST_DIGITS), MOST_DIGITS)}g}")


def shown(name: str) -> str:
    """A name that could be misread as arithmetic stands in quotes."""
    return name if name.isidentifier() else repr(name)


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def line(equation: Equation) -> str:
    terms = [
        (rounded(part.weight), f"({_term(part)})" if _is_sum(part.formula) else _term(part)) for part in equation.parts
    ]
    return f"d({shown(equation.symbol)})/dt = {sum_of(terms)}"


def sum_of(terms: Sequence[tuple[float, str]]) -> str:
    """Each term is a weight, and a product or a quotient as text."""
    text = ""
    for weight, term in terms:
        minus = (weight < 0) != term.startswith("-")
        sign = (" - " if minus else " + ") if text else "-" * minus
        factors = [factor for factor in (f"{abs(weight):g}", term.removeprefix("-")) if factor != "1"]
        text += sign + (" * ".join(factors) or "1")
    return text or "0"


def _term(part: Part) -> str:
    numbers = {letter: rounded(constant) for letter, constant in part.constants.items()}
    words = {letter: f"({number:g})" if number < 0 else f"{number:g}" for letter, number in numbers.items()}
    return renamed(part.formula.strip(), words | {letter: shown(name) for letter, name in part.symbols.items()})


@lru_cache(maxsize=1024)
def _is_sum(formula: str) -> bool:
    tree = ast.parse(formula.strip(), mode="eval").body
    return isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.Add | ast.Sub)


def table(equations: Sequence[Equation]) -> pd.DataFrame:
    """A row for each term's weight, followed by one for each constant inside the term."""
    rows = [row for equation in equations for part in equation.parts for row in _rows(equation, part)]
    return pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[-4:], float))


def _rows(equation: Equation, part: Part) -> Iterator[tuple]:
    labels = equation.node, equation.variable, _term(part), part.kind, ", ".join(part.sources)
    inner = [(meaning(letter).key, constant) for letter, constant in part.constants.items()]
    for parameter, (value, error) in [("weight", part.weight), *inner]:
        yield *labels, parameter, value, value - DEVIATIONS * error, value + DEVIATIONS * error, part.stability
