"""`nodecast submit`."""

import sys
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
    RelatedFiles,
    ReportPath,
    Settings,
    Text,
    Texts,
    Window,
    check_outputs,
    pairs,
    say,
    with_reading,
)


@with_reading
def submit(
    file: File,
    reading: dict[str, Any],
    tasks: Annotated[Path, Option(help="The hub's tasks.json.", show_default=False)],
    output: Annotated[
        Path | None, Option("--output", "-o", help="Your model's folder in the hub, or a file; else standard output.")
    ] = None,
    style: Annotated[Text, Option("--format", help="csv or parquet.", show_default="csv")] = None,
    report: ReportPath = None,
    locations: Annotated[Path | None, Option(help="The hub's table of locations and populations.")] = None,
    reference_date: Annotated[Text, Option(help="The round's date.", show_default="the first after the data")] = None,
    hub_target: Annotated[
        Texts, Option(metavar="TARGET[=VARIABLE]", help="Which of the hub's targets the data is. Repeatable.")
    ] = None,
    skip: Annotated[Texts, Option(help="Leave out this target or output type. Repeatable.")] = None,
    task_id: Annotated[Texts, Option(metavar="NAME=VALUE", help="The value of a further column. Repeatable.")] = None,
    bands: Annotated[
        Texts,
        Option(metavar="[TARGET:][HORIZON=]EDGES", help="Where an ordinal target's categories meet. Repeatable."),
    ] = None,
    least_change: Annotated[float | None, Option(min=0, help="A smaller change counts as none.")] = None,
    change_from: Annotated[int | None, Option(help="The horizon that changes are taken from.")] = None,
    season: Annotated[Text, Option(metavar="FIRST..LAST", help="The dates that a peak may fall on.")] = None,
    horizon_zero: Annotated[Text, Option(help="The date of horizon 0, if it is not the round's.")] = None,
    group: questions.Group = None,
    group_file: questions.GroupFile = None,
    model: ModelName = None,
    saved: From = None,
    window: Window = None,
    metric: Metric = None,
    seed: FitSeed = None,
    option: Settings = None,
    related: RelatedFiles = None,
    graph: GraphFile = None,
) -> None:
    """Write a submission that meets a forecast hub's tasks.json. Nothing is sent anywhere."""
    flags = FitFlags(model, window, metric, seed, option, related, graph)
    if saved:
        flags.refuse()
    if output is None and style not in (None, "csv"):
        raise nc.NodecastError("Only CSV goes to standard output. Name a folder or a file with -o.")
    from nodecast.hub.submission import destination

    fitted = nc.load(saved) if saved else None
    panel = read_for(fitted, file, reading) if fitted else nc.read(file, **reading)
    week = nc.hub_round(
        panel,
        tasks,
        locations,
        reference_date,
        targets={name: variable for name, _, variable in (text.partition("=") for text in hub_target or [])},
        skip=skip,
        groups=questions.parse_groups(group, group_file, panel.nodes) or None,
        task_ids=pairs("--task-id", task_id),
        bands=dict(map(_parse_bands, bands)) if bands else None,
        least_change=least_change,
        change_from=change_from,
        season=season.split("..") if season else None,
        horizon_zero=horizon_zero,
    )
    written = destination(output, week.round_id, style)[0] if output else None
    check_outputs([file, tasks, locations, group_file, saved, graph, *(related or [])], [written, report])
    fitted = fitted or flags.fit(week.panel, week.horizon, reading)
    say(week.describe())
    submission = week.submission(fitted)
    if report:
        title = f"Round {week.round_id}: {week.quantity or file.name}"
        nc.write_report(
            report,
            fitted,
            week.panel,
            submission.forecast,
            title=title,
            quantity=week.quantity,
            node_names=week.node_names,
        )
    if written:
        submission.write(written, style)
        say(f"Wrote {written}: {len(submission.typed):,} rows that meet {tasks.name}.")
    else:
        sys.stdout.write(submission.to_csv())


def _parse_bands(text: str) -> tuple[Any, list[float]]:
    place, _, edges = text.rpartition("=")
    if not place:
        target, _, edges = text.rpartition(":")
        return target or None, questions.numbers("--bands", edges)
    target, _, horizon = place.rpartition(":")
    if not horizon.removeprefix("-").isdecimal():
        return place, questions.numbers("--bands", edges)
    return ((target, int(horizon)) if target else int(horizon)), questions.numbers("--bands", edges)
