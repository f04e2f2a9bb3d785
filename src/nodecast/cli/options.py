"""Options that several commands share, and the parsing of their text."""

import functools
import inspect
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from nodecast.errors import NodecastError
from nodecast.forecasters.registry import AUTO, MODELS

Text = str | None
Texts = list[str] | None
File = Annotated[Path, Argument(help="A table: CSV, TSV, gzip, Parquet, Excel or .npy.", show_default=False)]
Output = Annotated[Path | None, Option("--output", "-o", help="Where to write; standard output if left out.")]
ReportPath = Annotated[Path | None, Option("--report", help="Also write an HTML report here.")]
Title = Annotated[Text, Option(help="The report's heading.", show_default="the file's name")]
Quantity = Annotated[Text, Option(help="What the report calls the values, such as 'weekly cases'.")]
Horizon = Annotated[int, Option(min=1, help="How many steps to forecast.")]
MODEL_NAMES = ", ".join([AUTO, *MODELS])
ModelName = Annotated[Text, Option("--model", help=f"One of {MODEL_NAMES}.", show_default="auto")]
Window = Annotated[int | None, Option(min=1, help="The history that a forecast is sure to have.")]
Metric = Annotated[Text, Option(help="What auto trains and chooses for: mae, rmse or mape.", show_default="mae")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
FitSeed = Annotated[int | None, Option(min=0, help="The same seed gives the same result.", show_default="0")]
Settings = Annotated[Texts, Option("--option", metavar="NAME=VALUE", help="An option of the model, such as epochs=20.")]
RelatedFiles = Annotated[
    list[Path] | None, Option("--related", help="Also learn from this history of the same kind. Repeatable.")
]
GraphFile = Annotated[
    Path | None, Option("--graph", help="Links that you believe in or rule out: an edge list, a matrix or GraphML.")
]
From = Annotated[Path | None, Option("--from", help="Use this saved model instead of fitting one.")]
Scheduler = Annotated[Text, Option(metavar="ADDRESS", help="Run the fits on this Dask scheduler.")]


def _reading(
    layout: Annotated[Text, Option(help="wide, long or transposed.")] = None,
    time: Annotated[Texts, Option(help="The column of times, or none. Repeat it for a time in parts.")] = None,
    node: Annotated[Texts, Option(help="A column of node names. Repeatable.")] = None,
    run: Annotated[Texts, Option(help="A column of run names. Repeatable.")] = None,
    variable: Annotated[Texts, Option(help="A column of variable names. Repeatable.")] = None,
    vintage: Annotated[Text, Option(help="The column that says when each row was reported.")] = None,
    where: Annotated[Texts, Option(metavar="COLUMN=TEXT", help="Read only these rows. Repeatable.")] = None,
    value: Annotated[Texts, Option(help="Read only this column of values. Repeatable.")] = None,
    targets: Annotated[Texts, Option("--target", help="Forecast only this variable. Repeatable.")] = None,
    past: Annotated[Texts, Option(help="A covariate that is known up to the present. Repeatable.")] = None,
    known: Annotated[Texts, Option(help="A covariate that is known for the future too. Repeatable.")] = None,
    static: Annotated[Texts, Option(help="A covariate that never changes. Repeatable.")] = None,
    kinds: Annotated[
        Texts, Option("--kind", metavar="[VARIABLE=]KIND", help="count, cumulative, share or LOW:HIGH.")
    ] = None,
    same_nodes: Annotated[
        bool | None, Option("--same-nodes/--different-nodes", help="Whether every run has the same nodes and links.")
    ] = None,
    header: Annotated[bool | None, Option(help="Whether a first row of numbers holds names.")] = None,
    day_first: Annotated[bool | None, Option("--day-first/--month-first", help="How to read 01/02/2024.")] = None,
    date_format: Annotated[Text, Option(help="The dates' format, such as %Y%m.")] = None,
    weeks: Annotated[Text, Option(help="How weeks are numbered: iso, or mmwr as by the CDC.")] = None,
    timezone: Annotated[Text, Option(help="The times' zone, such as America/Chicago.")] = None,
    separator: Annotated[Text, Option(help="The character between cells.")] = None,
    decimal: Annotated[Text, Option(help="The decimal mark: . or ,")] = None,
    blanks: Annotated[Texts, Option("--blank", help="A cell that marks a blank. Repeatable.")] = None,
    drop_flags: Annotated[bool | None, Option("--drop-flags", help="Read 50 p and 50* as 50.")] = None,
    encoding: Annotated[Text, Option(help="The text encoding, if not UTF-8.")] = None,
    sheet: Annotated[Text, Option(help="The Excel sheet.")] = None,
    lines: Annotated[Text, Option(metavar="FIRST:LAST", help="The lines of the file that hold the table.")] = None,
    samples: Annotated[Path | None, Option(help="A table with each sample's time and subject.")] = None,
    events: Annotated[Path | None, Option(help="With --samples: treatments by name, start and end.")] = None,
    shares: Annotated[bool | None, Option("--shares", help="With --samples: divide each by its total.")] = None,
    top: Annotated[int | None, Option(min=1, help="With --samples: keep this many of the largest nodes.")] = None,
) -> None:
    """Declares the options of `nodecast.read`."""


def with_reading(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reading options. It receives those that were set as the dictionary `reading`."""
    shared = inspect.signature(_reading).parameters
    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "reading"]

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        reading = {name: value for name in shared if (value := arguments.pop(name)) not in (None, [])}
        if kinds := reading.get("kinds"):
            reading["kinds"] = kinds[0] if len(kinds) == 1 and "=" not in kinds[0] else pairs("--kind", kinds)
        if conditions := reading.get("where"):
            reading["where"] = {}
            for condition in conditions:
                for column, text in pairs("--where", [condition]).items():
                    reading["where"].setdefault(column, []).append(text)
        command(reading=reading, **arguments)

    parameters = [*own, *shared.values()]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def say(message: str) -> None:
    print(message, file=sys.stderr)


def pairs(flag: str, texts: Texts) -> dict[str, str]:
    if wrong := [text for text in texts or [] if "=" not in text]:
        raise NodecastError(f"{flag} takes NAME=VALUE, not {wrong[0]!r}.")
    return {name: value for name, _, value in (text.rpartition("=") for text in texts or [])}


def settings(texts: Texts) -> dict[str, Any]:
    """Values are numbers, booleans or lists where they read as JSON, and text otherwise."""

    def parse(text: str) -> Any:
        try:
            return json.loads(text)
        except ValueError:
            return text

    return {name.replace("-", "_"): parse(text) for name, text in pairs("--option", texts).items()}


def check_outputs(inputs: list[Path | None], outputs: list[Path | None]) -> None:
    """Before any long work, and so that no result replaces an input or another result."""
    from nodecast.files import is_stream, require_writable

    taken = [path.resolve() for path in inputs if path]
    for path in filter(None, outputs):
        require_writable(path)
        if path.resolve() in taken and not is_stream(path):
            raise NodecastError(f"{path} is also an input or another output of this command. Choose another name.")
        taken.append(path.resolve())
