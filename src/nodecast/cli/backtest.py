"""`nodecast backtest`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import nodecast as nc
from nodecast.cli.fitting import read_related, state
from nodecast.cli.options import (
    MODEL_NAMES,
    File,
    Horizon,
    Metric,
    RelatedFiles,
    ReportPath,
    Scheduler,
    Seed,
    Text,
    Texts,
    Window,
    check_outputs,
    say,
    with_reading,
)
from nodecast.errors import require_known
from nodecast.forecasters.registry import learns_from_related

SCORE_DIGITS = 5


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
    metric: Metric = None,
    seed: Seed = 0,
    related: RelatedFiles = None,
) -> None:
    """Score models on data that they were not fitted on, beside simple baselines."""
    require_known("format", style, ("table", "nixtla"))
    for key in per or []:
        require_known("grouping", key, ("lead", "node", "run", "fold"))
    check_outputs([file, *(related or [])], [output, report])
    from nodecast.analysis.backtest import BASELINES
    from nodecast.report.tables import require_table_path, write_table

    if output:
        require_table_path(output)
    panel, models = nc.read(file, **reading), model or ["auto"]
    histories = read_related(related, reading)
    state(panel)
    metric = metric or "mae"
    result = nc.backtest(
        panel,
        horizon,
        models,
        related=histories,
        folds=folds,
        by=by,
        window=window,
        metric=metric,
        seed=seed,
        alone=alone,
        scheduler=scheduler,
    )
    scores = result.scores_by(*per or [])
    write_table(scores.map(lambda cell: float(f"{cell:.{SCORE_DIGITS}g}") if isinstance(cell, float) else cell), None)
    if result.verdict:
        say(result.verdict)
    if output:
        write_table(result.to_nixtla() if style == "nixtla" else result.to_frame(), output)
    if report:
        finished = next(name for name in [*models, *BASELINES] if name not in result.failures)
        fitted = nc.fit(
            panel, horizon, window, finished, metric, seed, related=histories if learns_from_related(finished) else None
        )
        nc.write_report(
            report, fitted, panel, None if panel.roles.known else fitted.forecast(panel), result, title=file.name
        )
