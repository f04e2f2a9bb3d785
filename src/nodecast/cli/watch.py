"""`nodecast fill` and `nodecast anomalies`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import nodecast as nc
from nodecast.cli.fitting import FitFlags, read_for, state
from nodecast.cli.options import (
    MODEL_NAMES,
    File,
    FitSeed,
    From,
    Output,
    Settings,
    Text,
    check_outputs,
    say,
    with_reading,
)
from nodecast.errors import NodecastError, require_known

if TYPE_CHECKING:
    import pandas as pd

FORMATS = ("table", "long", "wide")
HISTORY_PER_STEP = 3  # rows that it takes to teach one step of a horizon


@with_reading
def fill(
    file: File,
    reading: dict[str, Any],
    output: Output = None,
    saved: From = None,
    style: Annotated[
        str, Option("--format", help="table, with intervals; or the data alone, as long or wide.")
    ] = "table",
    level: Annotated[
        list[float] | None, Option(help="An interval, in percent. Repeatable.", show_default="80, 95")
    ] = None,
    repair: Annotated[
        float | None, Option(metavar="RATE", help="Also replace the anomalies at this false-alarm rate.")
    ] = None,
    model: Annotated[
        Text, Option("--model", help=f"What forecasts blank last rows: one of {MODEL_NAMES}.", show_default="auto")
    ] = None,
    seed: FitSeed = None,
    option: Settings = None,
) -> None:
    """Estimate the blanks of a table, from both sides in time and from the other nodes."""
    flags = FitFlags(model=model, seed=seed, option=option)
    require_known("format", style, FORMATS)
    if level and style != "table":
        raise NodecastError(f"The format {style} holds no intervals. Leave out --level, or use --format table.")
    from nodecast.pipeline.forecast import LEVELS, interval_quantiles
    from nodecast.pipeline.watching.anomalies import require_rate
    from nodecast.pipeline.watching.filling import reported_lengths
    from nodecast.report.tables import write_table

    for percent in level or ():
        interval_quantiles(percent)
    if repair is not None:
        require_rate(repair)
    fitted, panel = _open(file, reading, output, saved, flags)
    if style == "wide" and len(panel.variables) > 1:
        raise NodecastError(
            f"A wide table holds one variable, and this data has {len(panel.variables)}. Use --format long."
        )
    if fitted is None:
        reported = reported_lengths(panel, [panel.variables.index(name) for name in panel.roles.targets])
        blank_rows = int(
            min((panel.lengths - reported)[reported > 0].max(initial=0), reported.max() // HISTORY_PER_STEP)
        )
        fitted = flags.fit(panel, max(blank_rows, 1), reading) if blank_rows or model or option else _quickest(panel)
    result = fitted.fill(panel, repair)
    say(f"Filled {result.filled.sum():,} cells.")
    table = result.to_frame(level or LEVELS) if style == "table" else result.to_panel().to_frame()
    write_table(_widened(table, panel) if style == "wide" else table, output)


@with_reading
def anomalies(
    file: File,
    reading: dict[str, Any],
    output: Output = None,
    saved: From = None,
    rate: Annotated[
        float | None, Option(help="The share of sound values that may be listed.", show_default="0.005")
    ] = None,
    last: Annotated[int | None, Option(min=1, help="List only those in so many last rows of each run.")] = None,
) -> None:
    """List unlikely values, and sensors that are stuck, dead or silent."""
    from nodecast.pipeline.watching.anomalies import RATE, require_rate
    from nodecast.report.tables import write_table

    rate = RATE if rate is None else rate
    require_rate(rate)
    fitted, panel = _open(file, reading, output, saved, FitFlags())
    table = (fitted or _quickest(panel)).anomalies(panel, rate, last)
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in table["kind"].value_counts().items())
    say(f"Listed {kinds or 'nothing'}. Up to about 1 sound value in {1 / rate:,.0f} is listed by chance.")
    write_table(table, output)


def _open(
    file: Path, reading: dict[str, Any], output: Path | None, saved: Path | None, flags: FitFlags
) -> "tuple[nc.Model | None, nc.Panel]":
    """The saved model, if there is one, and the table."""
    from nodecast.report.tables import require_table_path

    check_outputs([file, saved], [output])
    if output:
        require_table_path(output)
    if not saved:
        return None, nc.read(file, **reading)
    flags.refuse()
    fitted = nc.load(saved)
    return fitted, read_for(fitted, file, reading)


def _quickest(panel: "nc.Panel") -> "nc.Model":
    """Only rows after the last report are forecast. Without any, the quickest model answers as the best would."""
    fitted = nc.fit(panel, 1, model="last-value", progress=False)
    state(panel)
    return fitted


def _widened(long: "pd.DataFrame", panel: "nc.Panel") -> "pd.DataFrame":
    import pandas as pd

    keys = long.iloc[:: len(panel.nodes), :-2].reset_index(drop=True)
    values = pd.DataFrame(long.iloc[:, -1].to_numpy().reshape(len(keys), -1), columns=panel.nodes)
    return pd.concat([keys, values], axis=1)
