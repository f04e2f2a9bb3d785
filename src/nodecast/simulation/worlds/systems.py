"""Ecosystems, gene circuits, oscillators and flows: systems whose nodes act on each other."""

from __future__ import annotations

import numpy as np

from nodecast.simulation.worlds.draws import Draws, Field, heard, remember, sigmoid

SUBSTEPS = 2


def ecosystem(draw: Draws) -> Field:
    """Lotka-Volterra, with predators and competitors, shaken by the weather. Some are seen as shares."""
    links = draw.links()
    predation, rivalry = draw.uniform(0, 1)[0, ..., None], draw.uniform(0, 0.3)[0, ..., None]
    effects = predation * (links - links.swapaxes(1, 2)) - rivalry * links
    pace, crowding = draw.size(0.05, 0.5)[0] / SUBSTEPS, (draw.size(0.05, 1) * draw.varied(0.3))[0]
    weather = draw.size(0.005, 0.25) * draw.shocks(draw.uniform(0, 0.5))
    if draw.long:
        weather += draw.size(0.01, 0.1) * draw.season(draw.long, draw.uniform(0.3, 1))
    level = (draw.size(0.3, 1.5) * draw.by_node() - draw.sometimes(0.4, draw.uniform(0, 4)))[0]
    path = np.empty(draw.shape, np.float32)
    for step in range(draw.steps):
        for _ in range(SUBSTEPS):
            excess = np.expm1(level)
            level = (level + pace * (heard(effects, excess) - crowding * excess)).clip(-7, 2.5)
        path[step] = level = level + weather[step]
    sizes = np.exp(path) * draw.varied(1.0)
    return np.where(draw.chance(0.3) & (draw.nodes > 1), sizes / sizes.sum(2, keepdims=True), sizes)


def gene_circuit(draw: Draws) -> Field:
    """Hill activation and repression, with treatments that are switched on and off."""
    links = draw.links()
    activates = draw.rng.random(links.shape) < 0.5
    signed, repressors = np.where(activates, links, -links), np.where(activates, 0, links).sum(2)
    pace, steepness = (draw.size(0.04, 0.4) * draw.varied(0.3)).clip(0, 0.9)[0], draw.uniform(1.5, 4)[0]
    treated = np.cumsum(draw.common_events(draw.size(0.005, 0.08)), 0) % 2 == 1
    drive = np.where(treated & draw.some_nodes(0.35), draw.by_node(), 0)
    drive = np.exp(drive + draw.size(0.01, 0.4) * draw.wander(draw.size(1, 8), draw.uniform(0, 0.3)))
    level, path = draw.varied(0.8)[0], np.empty(draw.shape, np.float32)
    for step in range(draw.steps):
        bound = 1 - 1 / (1 + level**steepness)
        path[step] = level = level + pace * (drive[step] * (0.2 + repressors + heard(signed, bound)) - level)
    return path


def oscillators(draw: Draws) -> Field:
    """Linked cycles, from clockwork to ones that lose their phase in a turn or two; some are spikes."""
    links, turn = draw.links(), 2 * np.pi / (draw.size(6, 70) * draw.varied(draw.uniform(0, 0.3)))
    pull = (turn * draw.size(0.01, 0.3))[0]
    advance = turn + np.sqrt(turn) * draw.size(0.005, 0.4) * draw.shocks(draw.uniform(0, 0.9))
    phase, path = (draw.size(0.3, 5) * draw.by_node())[0], np.empty(draw.shape, np.float32)
    for step in range(draw.steps):
        sine, cosine = np.sin(phase), np.cos(phase)
        path[step] = phase = phase + advance[step] + pull * (cosine * heard(links, sine) - sine * heard(links, cosine))
    wave = np.sin(path + draw.sometimes(0.5, draw.uniform(-0.9, 0.9)) * np.sin(path))
    wave *= np.exp(draw.size(0.02, 0.6) * draw.wander(draw.size(5, 60), draw.uniform(0, 0.9), True))
    return np.where(draw.chance(0.35), np.exp(draw.uniform(0.5, 2) * wave.clip(-3, 3)), wave + draw.by_node())


def linear_network(draw: Draws) -> Field:
    """Shocks that spread along links and die away."""
    links = draw.links()
    links = np.where(draw.rng.random(links.shape) < draw.uniform(0, 0.5)[0, ..., None], -links, links)
    links /= np.maximum(np.abs(links).sum(2, keepdims=True), 1)
    keep, own = 1 - draw.size(0.01, 0.5)[0], draw.uniform(0.2, 0.95)[0]
    path = draw.shocks(draw.uniform(0, 0.6))
    for step in range(1, draw.steps):
        path[step] += keep * (own * path[step - 1] + (1 - own) * heard(links, path[step - 1]))
    return path + draw.sometimes(0.6, draw.size(3, 100))


def congestion(draw: Draws) -> Field:
    """Speeds that sit at a ceiling and collapse at rush hours, on working days more than on others, or by accident."""
    period = draw.long or draw.short or 200
    days = draw.time / period + draw.uniform(0, 1)
    day, count = np.broadcast_to(days.astype(int), draw.shape), int(days.max()) + 1
    working = np.where((day + draw.uniform(0, 7).astype(int)) % 7 < 5, 1, draw.uniform(0, 0.8))
    demand = np.zeros(draw.shape, np.float32)
    for hour in (draw.uniform(0.28, 0.38), draw.uniform(0.65, 0.78)):
        shift = 0.012 * np.take_along_axis(draw.shocks(draw.uniform(0, 0.6), count), day, 0)
        weight = np.exp(0.25 * np.take_along_axis(draw.shocks(draw.uniform(0, 0.6), count), day, 0))
        gap = (days % 1 - hour - 0.025 * draw.by_node() - shift) / (draw.uniform(0.04, 0.1) * draw.varied(0.35))
        demand += (0.8 + 0.8 * draw.by_node()).clip(0) * weight * np.exp(-np.minimum(gap**2, 30))
    memory = np.maximum(period * draw.size(0.015, 0.06), 0.5)
    accidents = remember(np.abs(draw.jumps(draw.size(0.2, 1.5) / period, draw.uniform(0, 0.2))), np.exp(-1 / memory))
    strain = working * demand + draw.uniform(0.1, 0.3) * draw.wander(memory, draw.uniform(0.1, 0.7)) + accidents
    jam = sigmoid(draw.uniform(4, 12) * (draw.followed(strain, 0.5) - draw.uniform(0.55, 0.95)))
    depth = (draw.uniform(0.4, 0.7) * draw.varied(0.2) * (0.8 + 0.2 * np.minimum(strain, 2))).clip(0, 0.92)
    night = np.cos(2 * np.pi * (days - 0.08))
    free = 1 + draw.uniform(0, 0.04) * (0.5 + draw.by_node()) * night
    jitter = draw.size(0.012, 0.05) * draw.varied(0.4) * (1 + 0.4 * night + draw.uniform(1, 6) * jam * (1.3 - jam))
    noise = draw.wander(draw.size(0.3, 1.5), draw.uniform(0, 0.1))
    speed = free * (1 - depth * jam) * np.exp(-jitter * (noise + 0.2 * noise**2))
    return np.where(draw.chance(0.15), 1 / speed, speed)  # as travel times
