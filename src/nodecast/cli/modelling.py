"""The commands that work on a user's table."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import nodecast as nc
from nodecast.cli.options import (
    CACHE,
    MODEL_NAMES,
    File,
    From,
    Horizon,
    Metric,
    ModelName,
    Output,
    ReportPath,
    Scheduler,
    Seed,
    Settings,
    Text,
    Texts,
    Window,
    check_outputs,
    pairs,
    say,
    settings,
    with_reading,
)
from nodecast.errors import NodecastError, require_known

if TYPE_CHECKING:
    from nodecast import Model, Panel

TIMED = "NAME=VALUE[@START[..END]]"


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
    window: Window = None,
    metric: Metric = "mae",
    seed: Seed = 0,
    option: Settings = None,
) -> None:
    """Forecast every node of a table, with intervals."""
    if not (horizon or at or saved):
        raise NodecastError("Say how far to forecast, with --horizon or --at.")
    require_known("format", style, ("table", "nixtla", "hubverse"))
    check_outputs([file, saved, future], [output, report])
    from nodecast.pipeline.forecast import LEVELS, interval_quantiles
    from nodecast.pipeline.request import steps_until
    from nodecast.report.tables import require_table_path, write_table

    if output:
        require_table_path(output)
    for percent in level or ():
        interval_quantiles(percent)
    fitted, panel = _open(file, saved, model, reading)
    scenario = {
        "clamp": _timed("--clamp", clamp, panel),
        "push": _timed("--push", push, panel),
        "covariates": _timed("--set", covariates, panel),
        "cut": [_link(text, panel) for text in cut or []],
    }
    fitted = fitted or _fit(panel, horizon or steps_until(panel, at or []), window, model, metric, seed, option)
    result = fitted.forecast(panel, None if at else horizon, at or None, future=future, **scenario)  # type: ignore[arg-type]
    if style == "hubverse":
        table = result.to_hubverse(reference_date, hub_target, level or None)
    else:
        table = (result.to_nixtla if style == "nixtla" else result.to_frame)(level or LEVELS)
    if report:
        nc.write_report(report, fitted, panel, result, title=file.name)
    write_table(table, output)


@with_reading
def fit(
    file: File,
    reading: dict[str, Any],
    horizon: Horizon,
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    model: ModelName = None,
    window: Window = None,
    metric: Metric = "mae",
    seed: Seed = 0,
    option: Settings = None,
) -> None:
    """Fit a model and save it. An interrupted fit goes on when you run it again."""
    check_outputs([file], [output])
    _fit(nc.read(file, **reading), horizon, window, model, metric, seed, option).save(output)


@with_reading
def backtest(
    file: File,
    reading: dict[str, Any],
    horizon: Horizon,
    output: Annotated[Path | None, Option("--output", "-o", help="Also write every fold's forecasts here.")] = None,
    model: Annotated[Texts, Option(help=f"One of {MODEL_NAMES}. Repeatable.", show_default="auto")] = None,
    folds: Annotated[int, Option(min=1, help="How many times to fit and score.")] = 3,
    by: Annotated[Text, Option(help="Hold out the latest times (time) or whole runs (run).")] = None,
    per: Annotated[Texts, Option(help="Also split the scores by lead, node, run or fold. Repeatable.")] = None,
    alone: Annotated[bool, Option(help="Whether to test if using other nodes helps.")] = True,
    style: Annotated[str, Option("--format", help="The forecasts' layout: table or nixtla.")] = "table",
    report: ReportPath = None,
    scheduler: Scheduler = None,
    window: Window = None,
    metric: Metric = "mae",
    seed: Seed = 0,
) -> None:
    """Score models on data that they were not fitted on, beside simple baselines."""
    require_known("format", style, ("table", "nixtla"))
    for key in per or []:
        require_known("grouping", key, ("lead", "node", "run", "fold"))
    check_outputs([file], [output, report])
    from nodecast.report.tables import require_table_path, write_table

    if output:
        require_table_path(output)
    panel, models = nc.read(file, **reading), model or ["auto"]
    _state(panel)
    result = nc.backtest(
        panel,
        horizon,
        models,
        folds=folds,
        by=by,
        window=window,
        metric=metric,
        seed=seed,
        alone=alone,
        scheduler=scheduler,
    )
    write_table(
        result.scores_by(*per or []).map(lambda cell: float(f"{cell:.5g}") if isinstance(cell, float) else cell), None
    )
    if result.verdict:
        say(result.verdict)
    if output:
        write_table(result.to_nixtla() if style == "nixtla" else result.to_frame(), output)
    if report:
        fitted = nc.fit(
            panel,
            horizon,
            window,
            next(name for name in [*models, "last-value"] if name not in result.failures),
            metric,
            seed,
        )
        nc.write_report(
            report, fitted, panel, None if panel.roles.known else fitted.forecast(panel), result, title=file.name
        )


@with_reading
def network(
    file: File,
    reading: dict[str, Any],
    output: Annotated[
        Path | None, Option("--output", "-o", help="A table, or a .graphml file; standard output if left out.")
    ] = None,
    model: ModelName = None,
    saved: From = None,
    horizon: Annotated[int | None, Option(min=1, help="The horizon to fit for.", show_default="up to 10")] = None,
    of_run: Annotated[Text, Option(help="For the paper's models: the run whose latent edges to give.")] = None,
    lead: Annotated[float, Option(min=0, help="For tagode-ve: how many steps ahead to read the latent edges.")] = 0,
    report: ReportPath = None,
    window: Window = None,
    seed: Seed = 0,
    option: Settings = None,
) -> None:
    """Show who drives whom: source, target, weight and stability."""
    check_outputs([file, saved], [output, report])
    from nodecast.mechanism.links import FOUND
    from nodecast.report.tables import require_table_path, write_network

    if output:
        require_table_path(output, ".graphml")
    fitted, panel = _open(file, saved, model, reading)
    fitted = fitted or _fit(
        panel, horizon or max(1, min(10, int(panel.lengths.max()) // 4)), window, model, "mae", seed, option
    )
    graph = fitted.network(panel, of_run, lead)
    if graph.graph["kind"] == "latent":
        say(f"Note: {graph.graph['note']}")
    else:
        say(
            f"Found {sum(stability >= FOUND for *_, stability in graph.edges(data='stability'))} links with a "
            f"stability of at least {FOUND}."
        )
    if report:
        nc.write_report(report, fitted, panel, None if panel.roles.known else fitted.forecast(panel), title=file.name)
    write_network(graph, output)


def _open(file: Path, saved: Path | None, model: Text, reading: dict[str, Any]) -> tuple["Model | None", "Panel"]:
    """The saved model, if any, and the table, whose covariates are then the model's."""
    if saved is None:
        return None, nc.read(file, **reading)
    if model:
        raise NodecastError("A saved model is already chosen. Leave out --model or --from.")
    fitted = nc.load(saved)
    roles = {role: names for role in ("past", "known", "static") if (names := getattr(fitted.schema.roles, role))}
    panel = nc.read(file, **roles | reading)
    _state(panel)
    return fitted, panel


def _state(panel: "Panel") -> None:
    say(f"Read {panel.describe()}")


def _fit(
    panel: "Panel", horizon: int, window: int | None, model: Text, metric: str, seed: int, option: Texts
) -> "Model":
    from nodecast.pipeline.fitting import check_settings, checked_history

    # What can be refused is refused first, so that an error is the only line.
    check_settings(horizon, window, model or "auto", metric, seed, settings(option))
    checked_history(panel, horizon, window)
    _state(panel)
    fitted = nc.fit(
        panel, horizon, window, model or "auto", metric, seed, checkpoint=CACHE / "checkpoints", **settings(option)
    )
    say(fitted.describe())
    return fitted


def _timed(flag: str, texts: Texts, panel: "Panel") -> dict[Any, tuple[Any, ...]]:
    """A name is a node, a covariate, or `NODE:VARIABLE`."""
    result = {}
    for name, text in pairs(flag, texts).items():
        number, _, span = text.partition("@")
        try:
            value = float(number)
        except ValueError:
            raise NodecastError(f"{flag} {name}={text}: {number!r} is not a number. Write {TIMED}.") from None
        node, _, variable = name.rpartition(":")
        place = (node, variable) if node in panel.nodes and variable in panel.variables else name
        if place == name:
            require_known(
                "covariate" if flag == "--set" else "node", name, panel.variables if flag == "--set" else panel.nodes
            )
        result[place] = (value, *(time or None for time in span.split("..")))
    return result


def _link(text: str, panel: "Panel") -> tuple[str, str]:
    """Names may hold colons themselves."""
    for position, character in enumerate(text):
        if character == ":" and text[:position] in panel.nodes and text[position + 1 :] in panel.nodes:
            return text[:position], text[position + 1 :]
    raise NodecastError(
        f"--cut {text!r} does not name two nodes. Write SOURCE:TARGET, such as {panel.nodes[0]}:{panel.nodes[-1]}."
    )
