"""Formulas: arithmetic as text, worked out on arrays or on symbols. The text is parsed and walked, never run.

`x0`, `x1`, … are a node's own coordinates, `y0`, … those of a source, and `z0`, … those of a second source. `u0`, … are
the node's known covariates. Any other name is a constant of the node, or with the ending `_y` of the source.
"""

from __future__ import annotations

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import scipy

from nodecast.errors import NodecastError, listed

Functions = Mapping[str, Callable[..., Any]]
Arithmetic = Callable[[Mapping[str, Any], Functions], Any]
ROLES, DRIVER, OF_SOURCE = "xyz", "u", "_y"
VARIABLE = re.compile(r"([xyzu])(\d+)")
LONGEST = 400  # characters
TINY, LARGEST_EXPONENT = 1e-300, 200


def _power(base: Any, exponent: Any) -> Any:
    """Noise takes amounts below zero, where a broken power has no value."""
    if isinstance(exponent, int):
        return base * base * base if exponent == 3 else np.asarray(base, float) ** exponent  # NumPy's cube is slow
    return np.maximum(base, TINY) ** exponent


ON_ARRAYS: Functions = {
    "abs": np.abs,
    "cos": np.cos,
    "exp": lambda x: np.exp(np.minimum(x, LARGEST_EXPONENT)),
    "log": lambda x: np.log(np.maximum(x, TINY)),
    "pos": lambda x: np.maximum(x, 0),
    "sigmoid": lambda x: scipy.special.expit(x),
    "sin": np.sin,
    "sqrt": lambda x: np.sqrt(np.maximum(x, 0)),
    "tanh": np.tanh,
    "**": _power,
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


class Name(NamedTuple):
    """What a name in a formula stands for."""

    kind: str  # "state", "driver" or "constant"
    role: int  # whose it is: 0 for the target, 1 for the source, 2 for the second source
    key: Any  # the number of the coordinate or covariate, or the name of the constant


@lru_cache(maxsize=1024)
def meaning(name: str) -> Name:
    if variable := VARIABLE.fullmatch(name):
        letter, number = variable[1], int(variable[2])
        return Name("driver", 0, number) if letter == DRIVER else Name("state", ROLES.index(letter), number)
    return Name("constant", int(name.endswith(OF_SOURCE)), name.removesuffix(OF_SOURCE))


def evaluate(formula: str, values: Mapping[str, Any], functions: Functions = ON_ARRAYS) -> Any:
    """`functions` has the keys of ON_ARRAYS."""
    return _parsed(formula)[0](values, functions)


def _worked_out(node: Any) -> Arithmetic:
    """The tree as nested functions, since a fit works a formula out many thousand times."""
    match node:
        case ast.Name(id=name):
            return lambda values, _: values[name]
        case ast.Constant(value=number):
            return lambda *_: number
        case ast.BinOp(op=ast.Pow()):
            base, exponent = _worked_out(node.left), _worked_out(node.right)
            return lambda values, functions: functions["**"](base(values, functions), exponent(values, functions))
        case ast.BinOp():
            binary, left, right = _OPERATORS[type(node.op)], _worked_out(node.left), _worked_out(node.right)
            return lambda values, functions: binary(left(values, functions), right(values, functions))
        case ast.UnaryOp():
            unary, operand = _OPERATORS[type(node.op)], _worked_out(node.operand)
            return lambda values, functions: unary(operand(values, functions))
    function, argument = node.func.id, _worked_out(node.args[0])
    return lambda values, functions: functions[function](argument(values, functions))


def _is_finite(arithmetic: ast.expr) -> bool:
    try:
        with np.errstate(all="ignore"):
            return math.isfinite(_worked_out(arithmetic)({}, ON_ARRAYS))
    except ArithmeticError:
        return False


def names_in(formula: str) -> tuple[str, ...]:
    return _parsed(formula)[1]


def renamed(formula: str, names: Mapping[str, str]) -> str:
    return re.sub(r"(?<![\w.])[^\W\d]\w*", lambda word: names.get(word[0], word[0]), formula)


@lru_cache(maxsize=1024)
def _parsed(formula: str) -> tuple[Arithmetic, tuple[str, ...]]:
    """A formula that holds nothing but arithmetic, and its names."""

    def refusal(what: str) -> NodecastError:
        return NodecastError(
            f"The term {formula[:LONGEST]!r} {what}. Write it with numbers, names, + - * / **, and the functions "
            f"{listed([name for name in ON_ARRAYS if name.isalpha()], 12)}, as in 'x * y / (k + y)'."
        )

    def names(node: ast.expr) -> list[str]:
        found = names_below(node)
        if not found and not _is_finite(node):  # SymPy would work out 9**9**9**9 digit by digit
            raise refusal(f"holds {ast.unparse(node)!r}, which is no finite number")
        return found

    def names_below(node: ast.expr) -> list[str]:
        match node:
            case ast.Name() if node.id not in ON_ARRAYS:
                return [node.id]
            case ast.Constant(value=int() | float()):
                return []
            case ast.BinOp() if type(node.op) in (ast.Pow, *_OPERATORS):
                return names(node.left) + names(node.right)
            case ast.UnaryOp() if type(node.op) in _OPERATORS:
                return names(node.operand)
            case ast.Call(func=ast.Name(id=function), args=[argument], keywords=[]) if function in ON_ARRAYS:
                return names(argument)
        raise refusal(f"cannot hold {ast.unparse(node)!r}")

    if len(formula) > LONGEST:
        raise refusal(f"is longer than {LONGEST} characters")
    try:
        tree = ast.parse(formula.strip(), mode="eval").body
    except (SyntaxError, ValueError):
        raise refusal("is not a formula") from None
    found = tuple(dict.fromkeys(names(tree)))
    return _worked_out(tree), found
