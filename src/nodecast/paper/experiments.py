"""The paper's tables and figures. Where its text and its released code differ, the data follows the code."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import Any

from nodecast.paper.cells import Cell, Data, Experiment, Fit

DYNAMICS = ("sis", "population", "regulatory", "mutualistic", "neural", "lotka-volterra")
TOPOLOGIES = ("er", "sf", "community")
OURS = ("tagode", "tagode-ve")
SIMPLE = ("ridge", "last-value")
STEPWISE = ("lstm", "gru", "nri", "aidd")
# The baselines learn from so many nodes of each window. That is several times quicker than from all 100.
SAMPLES = {"lstm": 16, "gru": 16, "nri": 32, "aidd": 32}
ALL = (*OURS, "node", *STEPWISE, *SIMPLE)


def released(dynamics: str, topology: str, runs: int, seed: int, **options: Any) -> Data:
    settings: dict[str, Any] = {"same_traits": True}
    if dynamics == "sis":
        settings["p"] = 0.3
    if dynamics == "mutualistic" and options.get("shift") != "start":
        settings["start"] = (0, 2)
    return Data(dynamics, topology, runs * (3 if topology == "mixed" else 1), seed, settings | options)


def unseen(dynamics: str, topology: str, runs: int = 20, **options: Any) -> Data:
    return released(dynamics, topology, runs, 1, **options)


def trained(dynamics: str, topology: str, model: str, window: int = 25, **options: Any) -> Fit:
    """Appendix B: one head for SIS on ER and scale-free networks."""
    if model == "tagode-ve" and dynamics == "sis" and topology in ("er", "sf"):
        options["heads"] = 1
    return Fit(released(dynamics, topology, 120, 0), model, options | _usual(model), window, 200 - max(window, 25))


def small_study(dynamics: str, model: str, **options: Any) -> Fit:
    """Appendix B-B3: 76 runs on ER networks of average degree 10, trained 100 steps ahead."""
    return Fit(released(dynamics, "er", 76, 0, p=0.1), model, options | _usual(model), horizon=100)


def _usual(model: str) -> dict[str, Any]:
    """Appendix B gives NRI one edge type."""
    return ({"sample": SAMPLES[model]} if model in SAMPLES else {}) | ({"edge_types": 1} if model == "nri" else {})


def table1() -> Iterator[Cell]:
    for protocol, weeks, model in product(("published", "clean"), (1, 2, 3), (*ALL, "auto", "carry-on")):
        options: dict[str, Any] = {"latent": 20} if model in (*OURS, "node", *STEPWISE) else {}
        options |= {"edge_types": 3} if model == "nri" else {}
        # The other models' fits do not depend on the horizon: they step forward, or have an output for each lead.
        horizon = 7 * weeks if model in (*OURS, "node", "auto") else 21
        fit = Fit(Data("covid"), "last-value" if model == "carry-on" else model, options, 21, horizon)
        for metric in ("mae", "mape"):
            settings = {"protocol": protocol, "weeks": weeks, "metric": metric, "carry_on": model == "carry-on"}
            yield Cell(protocol, f"{weeks}-week {metric}", model, fit, Data("covid"), "deaths", settings)


def table3() -> Iterator[Cell]:
    for topology, dynamics, model in product((*TOPOLOGIES, "mixed"), DYNAMICS, ALL):
        yield Cell(topology, dynamics, model, trained(dynamics, topology, model), unseen(dynamics, topology))


def table7() -> Iterator[Cell]:
    for topology, model in product(("er", "sf"), (*OURS, "auto", *SIMPLE)):
        fit = trained("regulatory", topology, model)
        if topology == "er":
            yield Cell("trained on er", "10000 nodes", model, fit, unseen("regulatory", "er", 1, nodes=10_000, p=0.001))
        for lead in (10, 50, 100, 175):
            yield Cell(
                f"trained on {topology}",
                f"proteins {lead}",
                model,
                fit,
                unseen("regulatory", "proteins", 1),
                "median_error",
                {"lead": lead},
            )


def table8() -> Iterator[Cell]:
    for topology, shift, model in product(TOPOLOGIES, ("topology", "weights"), ALL):
        yield Cell(
            "mutualistic",
            f"{topology} {shift}",
            model,
            trained("mutualistic", "mixed", model),
            unseen("mutualistic", topology, 100, shift=shift),
        )


def table9() -> Iterator[Cell]:
    for dynamics, shift, model in product(
        DYNAMICS, (None, "start", "topology", "weights"), (*OURS, "nri", "lstm", *SIMPLE)
    ):
        yield Cell(
            dynamics, shift or "same", model, small_study(dynamics, model), unseen(dynamics, "er", p=0.1, shift=shift)
        )


def table10() -> Iterator[Cell]:
    for dynamics in DYNAMICS:
        test = unseen(dynamics, "er", p=0.1, shift=None)
        yield Cell("er", dynamics, "tagode-ve ffw", small_study(dynamics, "tagode-ve"), test)
        for encoder in ("nri", "gt", "gt-dg"):
            yield Cell(
                "er", dynamics, f"tagode-ve {encoder}", small_study(dynamics, "tagode-ve", encoder=encoder), test
            )
        yield from (Cell("er", dynamics, model, small_study(dynamics, model), test) for model in SIMPLE)


def figure2() -> Iterator[Cell]:
    for dynamics, topology, model in product(("sis", "population"), ("er", "sf"), (*OURS, "node", *SIMPLE)):
        yield Cell(
            f"{dynamics} on {topology}",
            "step",
            model,
            trained(dynamics, topology, model),
            unseen(dynamics, topology),
            "error_by_lead",
        )


def figure3() -> Iterator[Cell]:
    for dynamics, model in product(DYNAMICS, ("tagode-ve", *SIMPLE)):
        for density in (0.1, 0.3, 0.5, 0.7, 0.9):
            yield Cell(
                f"{dynamics}: density",
                f"{density}",
                model,
                trained(dynamics, "er", model),
                unseen(dynamics, "er", 10, p=density),
            )
        for topology in TOPOLOGIES:
            yield Cell(
                f"{dynamics}: network type", topology, model, trained(dynamics, "er", model), unseen(dynamics, topology)
            )


def figure4() -> Iterator[Cell]:
    test = unseen("regulatory", "er")
    for window, model in product((2, 5, 10, 25, 35), ("tagode", *SIMPLE)):
        yield Cell("regulatory: window", f"{window}", model, trained("regulatory", "er", model, window), test)
    for latent, model in product((2, 4, 8, 16, 32), ("tagode", *SIMPLE)):
        options = {"latent": latent} if model == "tagode" and latent != 16 else {}
        yield Cell("regulatory: latent size", f"{latent}", model, trained("regulatory", "er", model, **options), test)


def figure5() -> Iterator[Cell]:
    for dynamics, noise, model in product(DYNAMICS, (0, 0.01, 0.05, 0.1, 0.2), (*OURS, *SIMPLE)):
        yield Cell(
            f"{dynamics}: noise",
            f"{noise}",
            model,
            trained(dynamics, "er", model),
            unseen(dynamics, "er"),
            "error",
            {"noise": noise},
        )


def figure6() -> Iterator[Cell]:
    for dynamics, model in product(("population", "lotka-volterra"), OURS):
        yield Cell(dynamics, "states", model, trained(dynamics, "sf", model), unseen(dynamics, "sf"), "states")


EXPERIMENTS = {
    "table1": Experiment("COVID-19 deaths, 1 to 3 weeks ahead (needs --covid)", table1, seeds=5),
    "table3": Experiment("Six dynamics on four kinds of network", table3),
    "table7": Experiment("Train on 100 nodes; forecast 10,000, and the protein network (needs --proteins)", table7),
    "table8": Experiment("Denser networks and heavier links than in training; holds Table V", table8),
    "table9": Experiment("Other starts, networks and weights than in training", table9),
    "table10": Experiment("The four encoders", table10),
    "figure2": Experiment("Error over time", figure2, picture="lines"),
    "figure3": Experiment("Error by density and by network type, trained on ER", figure3, picture="lines"),
    "figure4": Experiment("Error by window and by latent size", figure4, picture="lines"),
    "figure5": Experiment("Error by noise on the window", figure5, picture="lines"),
    "figure6": Experiment("True and forecast states", figure6, picture="grids"),
}
