"""The commands that make their own data."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import nodecast as nc
from nodecast.cli.options import Output, Scheduler, Seed, Text, Texts, check_outputs, say, settings
from nodecast.errors import NodecastError

Count = int | None
DYNAMICS = (
    "sis, population, regulatory, mutualistic, neural, lotka-volterra, outbreak, food-web, oscillators or neurons"
)


def simulate(
    dynamics: Annotated[str, Argument(help=f"{DYNAMICS}.")],
    output: Output = None,
    topology: Annotated[str, Option(help="er, sf, community or mixed.")] = "er",
    nodes: Annotated[Count, Option(min=2)] = None,
    runs: Annotated[Count, Option(min=1)] = None,
    steps: Annotated[Count, Option(min=2)] = None,
    graph: Annotated[Path | None, Option(help="Use the network in this edge list.")] = None,
    directed: Annotated[bool, Option(help="Whether the edge list's links go one way.")] = False,
    same_nodes: Annotated[
        bool | None, Option("--same-nodes/--different-nodes", help="Whether all runs share a network.")
    ] = None,
    shift: Annotated[Text, Option(help="Out of distribution: topology, weights or start.")] = None,
    noise: Annotated[float, Option(min=0, help="Noise, as a share of each value.")] = 0.0,
    sensor_noise: Annotated[float, Option(min=0, help="Noise, as a share of the values' spread.")] = 0.0,
    option: Annotated[
        Texts, Option(metavar="NAME=VALUE", help="p, m, p_in, p_out, weights, start or duration.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Simulate runs of a networked system, as a long table."""
    check_outputs([graph], [output])
    from nodecast.report.tables import require_table_path, write_table

    if output:
        require_table_path(output)
    panel = nc.simulate(
        dynamics,
        topology,
        nodes,
        runs,
        steps=steps,
        graph=graph,
        directed=directed,
        same_nodes=same_nodes,
        shift=shift,
        seed=seed,
        noise=noise,
        sensor_noise=sensor_noise,
        **settings(option),
    )
    table = panel.to_frame()
    table.attrs["same_nodes"] = panel.same_nodes
    write_table(table, output)
    say(f"Simulated {panel.describe()}")
    if not panel.same_nodes and len(panel.runs) > 1 and not (output and output.suffix.lower() == ".parquet"):
        say("Each run has its own network, which only Parquet records. Read this table with --different-nodes.")


def reproduce(
    name: Annotated[Text, Argument(help="An experiment, such as table3.")] = None,
    show_list: Annotated[bool, Option("--list", help="List the experiments.")] = False,
    quick: Annotated[bool, Option("--quick", help="A smoke run, on tiny settings.")] = False,
    cell: Annotated[
        Texts, Option(help="Only the cells whose name has all these words, such as er/sis. Repeatable.")
    ] = None,
    model: Annotated[Texts, Option(help="Only this model. Repeatable.")] = None,
    seed: Annotated[list[int] | None, Option(min=0, help="Use this seed. Repeatable.")] = None,
    results: Annotated[Path, Option(help="The folder for cells, models, tables and figures.")] = Path(
        "nodecast-results"
    ),
    covid: Annotated[Path | None, Option(help="A folder of JHU's daily reports, or of CG-ODE's arrays.")] = None,
    mobility: Annotated[Path | None, Option(help="A table of mobility by state and day.")] = None,
    proteins: Annotated[Path | None, Option(help="The protein network's edge list.")] = None,
    stored_only: Annotated[bool, Option("--stored-only", help="Show the finished cells, and run none.")] = False,
    scheduler: Scheduler = None,
) -> None:
    """Repeat an experiment of the TAGODE paper. A run that was stopped goes on where it was."""
    from nodecast.paper.experiments import EXPERIMENTS

    if show_list:
        print("\n".join(f"{key:9} {experiment.title}" for key, experiment in EXPERIMENTS.items()))
        return
    if name is None:
        raise NodecastError("Name an experiment. --list shows them.")
    from nodecast.paper.run import reproduce as run

    inputs = {"covid": covid, "mobility": mobility, "proteins": proteins}
    print(
        run(
            name,
            results,
            inputs,
            cells=cell or (),
            models=model or (),
            seeds=seed or (),
            quick=quick,
            stored_only=stored_only,
            scheduler=scheduler,
        )
    )
