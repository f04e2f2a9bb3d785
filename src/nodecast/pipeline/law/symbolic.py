"""A law in SymPy, and in LaTeX. Names become Symbols directly: no text is ever parsed by SymPy."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

import sympy

from nodecast.forecasters.equations.formula import Functions, evaluate
from nodecast.pipeline.law.parts import Equation, Estimate, Part
from nodecast.pipeline.law.text import MOST_DIGITS, printable, rounded

ON_SYMBOLS: Functions = {
    "abs": sympy.Abs,
    "cos": sympy.cos,
    "exp": sympy.exp,
    "log": sympy.log,
    "pos": lambda x: sympy.Max(x, 0),
    # Evaluated, exp(a - b * x) would become a huge number times a tiny one.
    "sigmoid": lambda x: 1 / (1 + sympy.exp(-x, evaluate=False)),
    "sin": sympy.sin,
    "sqrt": sympy.sqrt,
    "tanh": sympy.tanh,
    "**": operator.pow,
}
LATEX_ESCAPES = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
TERMS_A_LINE = 3


def expressions(equations: Sequence[Equation]) -> dict[str, sympy.Expr]:
    return {
        equation.symbol: sympy.Add(*(part.weight.value * _term(part, lambda e: e.value) for part in equation.parts))
        for equation in equations
    }


def _term(part: Part, number: Callable[[Estimate], float]) -> sympy.Expr:
    values = {letter: sympy.Symbol(name) for letter, name in part.symbols.items()}
    values |= {letter: sympy.Float(number(constant)) for letter, constant in part.constants.items()}
    return sympy.S.One * evaluate(part.formula, values, ON_SYMBOLS)


def latex(equations: Sequence[Equation], legend: Sequence[str]) -> str:
    """An `align*` of amsmath, to put into a document."""
    rows = []
    for equation in equations:
        terms = [_signed(part) for part in equation.parts] or ["0"]
        terms[0] = terms[0].removeprefix("+ ")
        lines = [" ".join(terms[first : first + TERMS_A_LINE]) for first in range(0, len(terms), TERMS_A_LINE)]
        rows.append(rf"\frac{{d\,{_as_text(equation.symbol)}}}{{dt}} &= " + " \\\\\n  &\\quad ".join(lines))
    comments = "".join(f"% {printable(sentence)}\n" for sentence in legend)
    return comments + "\\begin{align*}\n" + " \\\\\n".join(rows) + "\n\\end{align*}\n"


def _signed(part: Part) -> str:
    factor, term = _term(part, rounded).as_coeff_Mul()
    weight = rounded(Estimate(float(factor) * part.weight.value, abs(float(factor)) * part.weight.error))
    names = {sympy.Symbol(name): _as_text(name) for name in part.symbols.values()}
    short = term.xreplace({number: sympy.Float(number, MOST_DIGITS) for number in term.atoms(sympy.Float)})
    text = sympy.latex(short, symbol_names=names, mul_symbol=r"\,")
    text = "" if term == 1 else rf"\left({text}\right)" if term.is_Add else rf"\,{text}"
    return f"{'-' if weight < 0 else '+'} {sympy.latex(sympy.Float(abs(weight), MOST_DIGITS))}{text}"


def _as_text(name: str) -> str:
    return r"\text{" + "".join(LATEX_ESCAPES.get(character, character) for character in printable(name)) + "}"
