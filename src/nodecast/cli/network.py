"""`nodecast network`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import nodecast as nc
from nodecast.cli.fitting import USUAL_HORIZON, FitFlags, read_for, usual_horizon
from nodecast.cli.options import (
    File,
    FitSeed,
    From,
    GraphFile,
    ModelName,
    ReportPath,
    Settings,
    Text,
    Window,
    check_outputs,
    say,
    with_reading,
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
    horizon: Annotated[
        int | None, Option(min=1, help="The horizon to fit for.", show_default=f"up to {USUAL_HORIZON}")
    ] = None,
    of_run: Annotated[Text, Option(help="For the paper's models: the run whose latent edges to give.")] = None,
    lead: Annotated[float, Option(min=0, help="For tagode-ve: how many steps ahead to read the latent edges.")] = 0,
    report: ReportPath = None,
    window: Window = None,
    seed: FitSeed = None,
    option: Settings = None,
    graph: GraphFile = None,
) -> None:
    """Show who drives whom: source, target, weight and stability."""
    flags = FitFlags(model=model, window=window, seed=seed, option=option, graph=graph)
    if saved:
        flags.refuse(horizon=horizon)
    check_outputs([file, saved, graph], [output, report])
    from nodecast.mechanism.links import FOUND
    from nodecast.report.tables import require_table_path, write_network

    if output:
        require_table_path(output, ".graphml")
    if saved:
        fitted = nc.load(saved)
        panel = read_for(fitted, file, reading)
    else:
        panel = nc.read(file, **reading)
        fitted = flags.fit(panel, horizon or usual_horizon(panel), reading)
    links = fitted.network(panel, of_run, lead)
    if links.graph["kind"] == "latent":
        say(f"Note: {links.graph['note']}")
    else:
        found = sum(stability >= FOUND for *_, stability in links.edges(data="stability"))
        say(f"Found {found} {'link' if found == 1 else 'links'} with a stability of at least {FOUND}.")
    if report:
        nc.write_report(report, fitted, panel, None if panel.roles.known else fitted.forecast(panel), title=file.name)
    write_network(links, output)
