"""`nodecast equations`, `equilibria` and `keystones`: a law, and what follows from it."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import nodecast as nc
from nodecast.cli.fitting import FitFlags, usual_horizon
from nodecast.cli.options import (
    FitSeed,
    From,
    GraphFile,
    Settings,
    Text,
    Texts,
    check_outputs,
    pairs,
    say,
    with_reading,
)
from nodecast.errors import NodecastError, require_known

MODEL_SUFFIX, LATEX_SUFFIX = ".nodecast", ".tex"
Source = Annotated[
    Path | None, Argument(help=f"A table to find the law in, or a saved {MODEL_SUFFIX} model.", show_default=False)
]
Table = Annotated[Path | None, Option("--output", "-o", help="Also write a table, with every digit.")]
LawModel = Annotated[Text, Option("--model", help="equations or auto.", show_default="equations")]
Held = Annotated[
    Texts,
    Option("--set", metavar="[NODE:]NAME=VALUE", help="Hold a known covariate here, not at its median. Repeatable."),
]


@with_reading
def equations(
    reading: dict[str, Any],
    file: Source = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help=f"Also write a table of the terms, or LaTeX to a {LATEX_SUFFIX} file."),
    ] = None,
    saved: From = None,
    model: LawModel = None,
    seed: FitSeed = None,
    option: Settings = None,
    graph: GraphFile = None,
) -> None:
    """Find each node's rate of change, and print it. If no law explains the data, say so."""
    from nodecast.files import replacing
    from nodecast.report.tables import write_table

    flags = FitFlags(model=model, seed=seed, option=option, graph=graph)
    law = _model(file, saved, flags, reading, output, LATEX_SUFFIX).law
    if output and output.suffix.lower() == LATEX_SUFFIX:
        with replacing(output) as scratch:
            scratch.write_text(law.latex(), encoding="utf-8")
    elif output:
        write_table(law.terms, output)
    _show(str(law), output)


@with_reading
def equilibria(
    reading: dict[str, Any],
    file: Source = None,
    output: Table = None,
    held: Held = None,
    saved: From = None,
    model: LawModel = None,
    seed: FitSeed = None,
    option: Settings = None,
    graph: GraphFile = None,
) -> None:
    """List the found law's states of rest, with their stability and return times."""
    from nodecast.pipeline.law.consequences import equilibria_table, equilibria_text
    from nodecast.report.tables import write_table

    levels = _levels(held)
    fitted = _model(file, saved, FitFlags(model=model, seed=seed, option=option, graph=graph), reading, output)
    covariates = _by_place(levels, fitted)
    found = fitted.equilibria(covariates)
    if output:
        write_table(equilibria_table(found), output)
    _show(f"{equilibria_text(found)}\n\n{fitted.law.conditions(covariates)}", output)


@with_reading
def keystones(
    reading: dict[str, Any],
    file: Source = None,
    output: Table = None,
    duration: Annotated[
        float | None, Option(help="Average over this span, in the data's time.", show_default="the long run")
    ] = None,
    held: Held = None,
    saved: From = None,
    model: LawModel = None,
    seed: FitSeed = None,
    option: Settings = None,
    graph: GraphFile = None,
) -> None:
    """Rank the nodes by how far the found law moves the others when each is removed."""
    from nodecast.pipeline.law.consequences import keystones_text
    from nodecast.report.tables import write_table

    levels = _levels(held)
    fitted = _model(file, saved, FitFlags(model=model, seed=seed, option=option, graph=graph), reading, output)
    covariates = _by_place(levels, fitted)
    ranking = fitted.keystones(covariates, duration)
    if output:
        write_table(ranking, output)
    _show(f"{keystones_text(ranking)} {fitted.law.conditions(covariates)}", output)


def _show(text: str, output: Path | None) -> None:
    """The output may be standard output itself."""
    (say if output else print)(text)


def _model(
    file: Path | None, saved: Path | None, flags: FitFlags, reading: dict[str, Any], output: Path | None, *suffixes: str
) -> "nc.Model":
    """`suffixes` are those that the output may have, besides a table's."""
    from nodecast.report.tables import require_table_path

    check_outputs([file, saved, flags.graph], [output])
    if output:
        require_table_path(output, *suffixes)
    if file and not saved and file.suffix.lower() == MODEL_SUFFIX:
        file, saved = None, file
    if saved:
        flags.refuse()
        if file or reading:
            say("Note: A saved model holds its law, so no table is read.")
        return nc.load(saved)
    if file is None:
        raise NodecastError("Name a table to find the law in, or a saved model.")
    require_known("model with equations", flags.model or "equations", ["equations", "auto"])
    panel = nc.read(file, **reading)
    return replace(flags, model=flags.model or "equations").fit(panel, usual_horizon(panel), reading)


def _levels(held: Texts) -> dict[str, float]:
    levels = {}
    for name, text in pairs("--set", held).items():
        try:
            levels[name] = float(text)
        except ValueError:
            raise NodecastError(f"--set {name}={text}: {text!r} is not a number. Write NAME=VALUE.") from None
    return levels


def _by_place(levels: dict[str, float], model: "nc.Model") -> dict[Any, float]:
    places: dict[Any, float] = {}
    for name, level in levels.items():
        node, _, covariate = name.rpartition(":")
        places[(node, covariate) if node in (model.schema.nodes or ()) else name] = level
    return places
