"""`nodecast backtest`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import nodecast as nc
from nodecast.cli.fitting import read_for, read_related, state
from nodecast.cli.options import (
    MODEL_NAMES,
    File,
    GraphFile,
    Metric,
    Quantity,
    RelatedFiles,
    ReportPath,
    Scheduler,
    Seed,
    Text,
    Texts,
    Title,
    Window,
    check_outputs,
    say,
    with_reading,
)
from nodecast.errors import NodecastError, require_known
from nodecast.forecasters.registry import learns_from_related

SCORE_DIGITS = 5


@with_reading
def backtest(
    file: File,
    reading: dict[str, Any],
    horizon: Annotated[int | None, Option(min=1, help="How many steps to forecast.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Also write every fold's forecasts here.")] = None,
    model: Annotated[Texts, Option(help=f"One of {MODEL_NAMES}. Repeatable.", show_default="auto")] = None,
    saved: Annotated[Path | None, Option("--from", help="Score this saved model, as it is, on the new data.")] = None,
    folds: Annotated[
        int | None, Option(min=1, help="How many cutoffs, a horizon apart, or sets of runs.", show_default="12, or 3")
    ] = None,
    refit: Annotated[bool, Option("--refit", help="Fit anew at each cutoff, instead of updating.")] = False,
    by: Annotated[Text, Option(help="Hold out the latest times (time) or whole runs (run).")] = None,
    per: Annotated[Texts, Option(help="Also split the scores by lead, node, run or fold. Repeatable.")] = None,
    alone: Annotated[bool, Option(help="Whether to test if using other nodes helps.")] = True,
    style: Annotated[str, Option("--format", help="The forecasts' layout: table or nixtla.")] = "table",
    report: ReportPath = None,
    title: Title = None,
    quantity: Quantity = None,
    scheduler: Scheduler = None,
    window: Window = None,
    metric: Metric = None,
    seed: Seed = 0,
    related: RelatedFiles = None,
    graph: GraphFile = None,
) -> None:
    """Score models on data that they were not fitted on, beside simple baselines."""
    if not (horizon or saved):
        raise NodecastError("Say how far to forecast, with --horizon.")
    require_known("format", style, ("table", "nixtla"))
    for key in per or []:
        require_known("grouping", key, ("lead", "node", "run", "fold"))
    check_outputs([file, saved, graph, *(related or [])], [output, report])
    from nodecast.analysis.backtest import BASELINES
    from nodecast.pipeline.graph import reads_graph
    from nodecast.report.tables import require_table_path, write_table

    if output:
        require_table_path(output)
    fitted, histories = nc.load(saved) if saved else None, read_related(related, reading)
    if fitted:
        panel, names = read_for(fitted, file, reading), model or []
    else:
        panel, names = nc.read(file, **reading), model or ["auto"]
        state(panel)
    metric = metric or "mae"
    result = nc.backtest(
        panel,
        horizon,
        [fitted, *names] if fitted else names,
        related=histories,
        graph=graph,
        folds=folds,
        refit=refit,
        by=by,
        window=window,
        metric=metric,
        seed=seed,
        alone=alone,
        scheduler=scheduler,
    )
    scores = result.scores_by(*per or [])
    write_table(scores.map(lambda cell: float(f"{cell:.{SCORE_DIGITS}g}") if isinstance(cell, float) else cell), None)
    say(f"{result.conclusion} {result.verdict}".strip())
    if output:
        write_table(result.to_nixtla() if style == "nixtla" else result.to_frame(), output)
    if report:
        if fitted is None:
            name = next(name for name in [*names, *BASELINES] if name not in result.failures)
            lessons = {
                "related": histories if learns_from_related(name) else None,
                "graph": graph if reads_graph(name) else None,
            }
            fitted = nc.fit(panel, horizon, window, name, metric, seed, **lessons)  # type: ignore[arg-type]
        nc.write_report(
            report,
            fitted,
            panel,
            None if panel.roles.known else fitted.forecast(panel),
            result,
            title=title or file.name,
            quantity=quantity,
        )
