"""`nodecast forecast`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import nodecast as nc
from nodecast.cli import questions
from nodecast.cli.fitting import FitFlags, read_for
from nodecast.cli.options import (
    File,
    FitSeed,
    From,
    GraphFile,
    Metric,
    ModelName,
    Output,
    Quantity,
    RelatedFiles,
    ReportPath,
    Settings,
    Text,
    Texts,
    Title,
    Window,
    check_outputs,
    with_reading,
)
from nodecast.cli.what_if import TIMED, parse_link, parse_timed
from nodecast.errors import NodecastError, require_known


@with_reading
def forecast(
    file: File,
    reading: dict[str, Any],
    horizon: Annotated[int | None, Option(min=1, help="How many steps to forecast.")] = None,
    at: Annotated[Texts, Option(help="Forecast at this time instead. Repeatable.")] = None,
    output: Output = None,
    model: ModelName = None,
    saved: From = None,
    report: ReportPath = None,
    title: Title = None,
    quantity: Quantity = None,
    level: Annotated[
        list[float] | None, Option(help="An interval, in percent. Repeatable.", show_default="80, 95")
    ] = None,
    style: Annotated[str, Option("--format", help="table, nixtla or hubverse.")] = "table",
    reference_date: Annotated[Text, Option(help="The hubverse's reference date.")] = None,
    hub_target: Annotated[Text, Option(help="The hubverse's target name.")] = None,
    future: Annotated[Path | None, Option(help="A table with the future of the known covariates.")] = None,
    clamp: Annotated[Texts, Option(metavar=TIMED, help="What if a node were held at a value?")] = None,
    push: Annotated[Texts, Option(metavar="NODE=SIZE[@TIME]", help="What if a node were moved once?")] = None,
    cut: Annotated[Texts, Option(metavar="SOURCE:TARGET", help="What if a link were cut?")] = None,
    covariates: Annotated[
        Texts, Option("--set", metavar=TIMED, help="What if a known covariate had this value?")
    ] = None,
    group: questions.Group = None,
    group_file: questions.GroupFile = None,
    above: questions.Above = None,
    below: questions.Below = None,
    peak: questions.Peak = False,
    peak_times: questions.PeakTimes = False,
    total: questions.Total = False,
    change: questions.Change = None,
    start: questions.Start = None,
    end: questions.End = None,
    window: Window = None,
    metric: Metric = None,
    seed: FitSeed = None,
    option: Settings = None,
    related: RelatedFiles = None,
    graph: GraphFile = None,
) -> None:
    """Forecast every node of a table, with intervals, or answer a question about it."""
    if not (horizon or at or saved):
        raise NodecastError("Say how far to forecast, with --horizon or --at.")
    flags = FitFlags(model, window, metric, seed, option, related, graph)
    if saved:
        flags.refuse(horizon=horizon if at else None)
    require_known("format", style, ("table", "nixtla", "hubverse"))
    check_outputs([file, saved, future, graph, group_file, *(related or [])], [output, report])
    from nodecast.panel import as_future
    from nodecast.pipeline.request import steps_until
    from nodecast.report.tables import require_table_path, write_table
    from nodecast.uncertainty.levels import LEVELS, interval_quantiles

    if output:
        require_table_path(output)
    for percent in level or ():
        interval_quantiles(percent)
    fitted = nc.load(saved) if saved else None
    panel = read_for(fitted, file, reading) if fitted else nc.read(file, **reading)
    groups = questions.parse_groups(group, group_file, panel.nodes)
    question = questions.Question(above, below, peak, peak_times, total, change, start, end)
    question.check(style, [*panel.nodes, *groups])
    scenario = {
        "clamp": parse_timed("--clamp", clamp, panel),
        "push": parse_timed("--push", push, panel),
        "covariates": parse_timed("--set", covariates, panel),
        "cut": [parse_link(text, panel) for text in cut or []],
    }
    known = as_future(future, fitted.schema.roles if fitted else panel.roles, **reading) if future else None
    fitted = fitted or flags.fit(panel, horizon or steps_until(panel, at or []), reading)
    result = fitted.forecast(panel, None if at else horizon, at or None, future=known, **scenario)  # type: ignore[arg-type]
    result = result.with_groups(groups) if groups else result
    if question.flags:
        table = question.answer(result, level or LEVELS)
    elif style == "hubverse":
        table = result.to_hubverse(reference_date, hub_target, level or None)
    else:
        table = (result.to_nixtla if style == "nixtla" else result.to_frame)(level or LEVELS)
    if report:
        nc.write_report(report, fitted, panel, result, title=title or file.name, quantity=quantity)
    write_table(table, output)
