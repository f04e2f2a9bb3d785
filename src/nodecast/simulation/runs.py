"""`simulate`: runs of a dynamics on networks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import networkx as nx
import numpy as np
from scipy import sparse

from nodecast.errors import NodecastError, listed, require_count, require_known
from nodecast.files import PathLike
from nodecast.panel import Panel
from nodecast.resources import require_memory
from nodecast.simulation.dynamics import DYNAMICS, Dynamics, uniform
from nodecast.simulation.graphs import TOPOLOGIES, Wiring, given_links, random_links
from nodecast.simulation.named import HasSystem, Settings
from nodecast.simulation.solving import cut_indices, indices, measured, solve

SHIFTS = ("topology", "weights", "start")


def simulate(
    dynamics: str | Dynamics | Any,
    topology: str = "er",
    nodes: int | None = None,
    runs: int | None = None,
    *,
    steps: int | None = None,
    duration: float | None = None,
    graph: nx.Graph | PathLike | None = None,
    directed: bool = False,
    same_nodes: bool | None = None,
    shift: str | None = None,
    noise: float = 0.0,
    sensor_noise: float = 0.0,
    start: tuple[float, float] | Settings | None = None,
    same_traits: bool = False,
    clamp: Mapping[Any, float] | None = None,
    cut: Sequence[tuple[str, str]] = (),
    after: int = 0,
    covariates: Settings | None = None,
    seed: int = 0,
    **wiring: Any,
) -> Panel:
    """Simulate runs. `panel.links` holds the true networks.

    The paper's dynamics default to 140 runs of 200 steps, each on a new network of 100 nodes; the coupled systems to
    60 runs of 60 steps on one network of 30. `shift` picks an out-of-distribution setting of Tables IV and VI.
    `noise` is relative to each value (Appendix B-D), and `sensor_noise` to the spread of all values. `clamp` and
    `cut` act from row `after` on. `wiring` sets `p`, `m`, `p_in`, `p_out` and `weights`.

    A fitted Model runs its law instead: once, at the data's step and under fixed known `covariates`, from a start
    like the data's. There `start` may also give values by node.
    """
    if isinstance(law := getattr(dynamics, "law", dynamics), HasSystem):
        own = {"nodes": nodes, "graph": graph, "same_nodes": same_nodes, "shift": shift, **wiring}
        own |= {"topology": topology if topology != "er" else None, "directed": directed or None}
        if given := [name for name, value in own.items() if value is not None]:
            raise NodecastError(f"A found law brings its own nodes and links. Leave out {listed(given)}.")
        require_count("runs", runs := 1 if runs is None else runs)
        require_count("seed", seed, 0)
        noises, rng = (noise, sensor_noise), np.random.default_rng(seed)
        return law.system(covariates).simulate(runs, steps, duration, start, clamp or {}, cut, after, noises, rng)
    if covariates or isinstance(start, Mapping):
        raise NodecastError("Only a fitted model's law takes covariates, or a start by node. Leave them out.")
    if isinstance(dynamics, str):
        require_known("dynamics", dynamics, DYNAMICS)
        dynamics = DYNAMICS[dynamics]
    defaults = (30, 60, 60) if dynamics.coupled else (100, 140, 200)
    nodes, runs, steps = (
        usual if given is None else given for given, usual in zip((nodes, runs, steps), defaults, strict=True)
    )
    for what, number, least in (("nodes", nodes, 2), ("runs", runs, 1), ("steps", steps, 2), ("seed", seed, 0)):
        require_count(what, number, least)
    plan = _wiring({"p": min(3 / nodes, 0.5), "m": 2} | wiring if dynamics.coupled else wiring, shift)
    shared = (dynamics.coupled or graph is not None) if same_nodes is None else same_nodes
    draw_start = uniform(*start) if start else dynamics.shifted_start if shift == "start" else dynamics.start
    times = np.linspace(0, duration or dynamics.duration, steps)

    rng = np.random.default_rng(seed)
    names = [f"n{node}" for node in range(nodes)]
    if graph is not None:
        links, names = given_links(graph, directed, plan, rng)
    networks_size = 0 if graph is not None else 400.0 * nodes * (plan.m if topology == "sf" else plan.p * nodes)
    require_memory(32.0 * runs * steps * len(names) + networks_size, "This simulation")
    networks, paths = [], []
    for run in range(runs):
        if graph is None and not (run and shared):
            links = random_links(TOPOLOGIES[run % 3] if topology == "mixed" else topology, nodes, plan, rng)
        if not (run and (shared or same_traits)):
            traits = rng.uniform(0.5, 1.5, (2, len(names)))
        tuned = dynamics.tune(links, traits)
        path = solve(dynamics.build(links, tuned), draw_start(rng, len(names)), times)
        if clamp or cut:
            held, values = indices(names, list(clamp or {})), list((clamp or {}).values())
            path[after:] = solve(
                dynamics.build(_without(links, names, cut), tuned), path[after], times[after:], held, values
            )
        networks.append(links)
        paths.append(dynamics.observe(path if path.ndim == 2 else path[:, 0]))
    seen = measured(np.stack(paths)[..., None], noise, sensor_noise, rng)
    return replace(Panel.from_array(seen, times, names, shared), links=tuple(networks[:1] if shared else networks))


def _wiring(given: dict[str, Any], shift: str | None) -> Wiring:
    for name in given:
        require_known("option", name, Wiring.__dataclass_fields__)
    plan = Wiring(**given)
    if not all(0 <= chance <= 1 for chance in (plan.p, plan.p_in, plan.p_out)) or plan.m < 1:
        raise NodecastError("p, p_in and p_out are chances from 0 to 1, and m is at least 1. Correct them.")
    if shift is not None:
        require_known("shift", shift, SHIFTS)
    if shift == "topology":
        return replace(plan, p=min(2 * plan.p, 1), m=2 * plan.m, p_out=min(2 * plan.p_out, 1))
    return replace(plan, weights=(2, 3)) if shift == "weights" else plan


def _without(links: sparse.csr_array, names: list[str], cut: Sequence[tuple[str, str]]) -> sparse.csr_array:
    kept = links.tolil()
    for source, target in cut_indices(names, cut):
        kept[target, source] = 0
    return sparse.csr_array(kept)
