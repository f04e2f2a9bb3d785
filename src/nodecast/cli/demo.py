"""`nodecast demo`: the whole product on a system whose truth is known."""

from pathlib import Path
from typing import Annotated

from typer import Option

import nodecast as nc
from nodecast.cli.options import Seed, check_outputs, say

WINDOW, HORIZON, TEST_RUNS = 12, 24, 8


def demo(
    output: Annotated[Path, Option("--output", "-o", help="The folder for the picture and the report.")] = Path(
        "nodecast-demo"
    ),
    nodes: Annotated[int, Option(min=3, help="How many species.")] = 16,
    runs: Annotated[int, Option(min=4, help="How many runs to learn from.")] = 30,
    seed: Seed = 0,
) -> None:
    """Simulate a food web, hide its links, forecast it, and find its equations."""
    import networkx as nx
    import numpy as np

    from nodecast.mechanism.links import FOUND
    from nodecast.report.style import save

    output.mkdir(parents=True, exist_ok=True)
    check_outputs([], [output / "forecast.png", output / "report.html"])
    system = nc.simulate(
        "food-web",
        nodes=nodes,
        runs=runs + TEST_RUNS,
        steps=50,
        duration=12.25,
        sensor_noise=0.02,
        seed=seed,
        p=min(2 / nodes, 0.5),
    )
    train, test = system.select(slice(runs)), system.select(slice(runs, None))
    say(f"Simulated a food web of {nodes} species. Learning from {runs} noisy runs, without its links...")
    model = nc.fit(train, HORIZON, WINDOW, seed=seed)
    say(model.describe())
    history, truth = test.select(lengths=WINDOW), test.values[:, WINDOW : WINDOW + HORIZON]
    models = {"auto": model} | {name: nc.fit(train, HORIZON, WINDOW, name) for name in ("ridge", "last-value")}
    print(f"Mean absolute error over {HORIZON} steps of {TEST_RUNS} new runs:")
    for name, fitted in models.items():
        print(f"  {name:11}{nc.mae(truth, fitted.forecast(history).values):.4f}")
    true = (system.links[0] + system.links[0].T).toarray() > 0
    found = nx.to_numpy_array(model.network(), system.nodes, weight="stability").T >= FOUND
    print(f"Found {found.sum()} links, of which {np.sum(found & true)} are among the {true.sum()} true ones.")
    forecast = model.forecast(history.select(0))
    save(forecast.plot(system.nodes[:6], truth=test), output / "forecast.png")
    nc.write_report(output / "report.html", model, train, forecast, truth=test, title="A simulated food web")
    print(f"Wrote {output / 'forecast.png'}. Open {output / 'report.html'} for the forecasts and the network.")
    _print_equations(model, system)


def _print_equations(model: "nc.Model", system: "nc.Panel") -> None:
    from nodecast.pipeline.law.text import sum_of
    from nodecast.simulation.dynamics import food_web_rates

    if not model.law.found:
        print(model.law.reason)
    print("The equations that were found, above the true ones:" if model.law.found else "The true equations:")
    growth, matrix = food_web_rates(system.links[0])
    found, effects = model.law.lines, matrix.toarray()
    for target, node in enumerate(system.nodes):
        terms = [(growth[target], node), (effects[target, target], f"{node}**2")]
        sources = [source for source in effects[target].nonzero()[0] if source != target]
        terms += [(effects[target, source], f"{node} * {system.nodes[source]}") for source in sources]
        for line in found.get(node, ()):
            print(f"  found  {line}")
        print(f"  true   d({node})/dt = {sum_of([(float(f'{weight:.3g}'), term) for weight, term in terms])}")
