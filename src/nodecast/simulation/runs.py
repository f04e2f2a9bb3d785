"""`simulate`: runs of a dynamics on networks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import networkx as nx
import numpy as np
from jaxtyping import Float
from scipy import sparse
from scipy.integrate import solve_ivp

from nodecast.errors import NodecastError, require_count, require_known
from nodecast.files import PathLike
from nodecast.panel import Panel
from nodecast.resources import require_memory
from nodecast.simulation.dynamics import DYNAMICS, Dynamics, Rate, State, uniform
from nodecast.simulation.graphs import TOPOLOGIES, Wiring, given_links, random_links

SHIFTS = ("topology", "weights", "start")


def simulate(
    dynamics: str | Dynamics,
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
    start: tuple[float, float] | None = None,
    same_traits: bool = False,
    clamp: Mapping[str, float] | None = None,
    cut: Sequence[tuple[str, str]] = (),
    after: int = 0,
    seed: int = 0,
    **wiring: Any,
) -> Panel:
    """Simulate runs. `panel.links` holds the true networks.

    The paper's dynamics default to 140 runs of 200 steps, each on a new network of 100 nodes; the coupled systems to
    60 runs of 60 steps on one network of 30. `shift` picks an out-of-distribution setting of Tables IV and VI.
    `noise` is relative to each value (Appendix B-D), and `sensor_noise` to the spread of all values. `clamp` and
    `cut` act from row `after` on. `wiring` sets `p`, `m`, `p_in`, `p_out` and `weights`.
    """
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
        path = _solve(dynamics.build(links, traits), draw_start(rng, len(names)), times)
        if clamp or cut:
            held, values = _indices(names, list(clamp or {})), list((clamp or {}).values())
            path[after:] = _solve(
                dynamics.build(_without(links, names, cut), traits), path[after], times[after:], held, values
            )
        networks.append(links)
        paths.append(dynamics.observe(path if path.ndim == 2 else path[:, 0]))
    clean = np.stack(paths)
    seen = clean + np.hypot(noise * clean, sensor_noise * clean.std()) * rng.standard_normal(clean.shape)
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


def _indices(names: list[str], chosen: Sequence[str]) -> list[int]:
    for name in chosen:
        require_known("node", name, names)
    return [names.index(name) for name in chosen]


def _without(links: sparse.csr_array, names: list[str], cut: Sequence[tuple[str, str]]) -> sparse.csr_array:
    kept = links.tolil()
    for source, target in (_indices(names, pair) for pair in cut):
        kept[target, source] = 0
    return sparse.csr_array(kept)


def _solve(
    rate: Rate, start: State, times: Float[np.ndarray, " time"], held: Sequence[int] = (), values: Sequence[float] = ()
) -> Float[np.ndarray, "time *hidden node"]:
    state, free = start.flatten(), np.ones(start.size)
    state[list(held)], free[list(held)] = values, 0

    def slope(_: float, flat: State) -> State:
        return free * rate(flat.reshape(start.shape)).ravel()

    solution = solve_ivp(slope, (times[0], times[-1]), state, "DOP853", times, rtol=1e-10, atol=1e-12)
    if not solution.success or not np.isfinite(solution.y).all():
        reached = solution.t[-1] if len(solution.t) else times[0]
        raise NodecastError(
            f"The simulation blows up after time {reached:.3g}. Shorten the duration or weaken the links."
        )
    return solution.y.T.reshape(len(times), *start.shape)
