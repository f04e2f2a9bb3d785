"""The links that are worth testing: those that a law has, and those along which its likelihood rises most."""

from __future__ import annotations

from dataclasses import replace
from math import comb

import numpy as np
from jaxtyping import Float, Int

from nodecast.forecasters.equations.formula import evaluate, meaning
from nodecast.forecasters.equations.kalman import Smoothed, Steps
from nodecast.forecasters.equations.law import Drivers, Law, Term
from nodecast.forecasters.equations.space import Space

FEW = 20  # where a node has no more possible links, all are tested
MOST_CELLS = 400_000  # that are worked on at once
TINY = 1e-300


def possible(term: Term, nodes: int) -> int:
    """How many entries a term could have."""
    return nodes * comb(nodes - 1, term.nodes.shape[1] - 1)


def with_candidates(
    law: Law, space: Space, points: Steps, drivers: Drivers, smoothed: Smoothed, count: int, believed: np.ndarray
) -> Law:
    """With about `count` more links to each node, of weight zero, and those that are `believed` in."""
    nodes, state = points.shape[2], space.state(points)
    linking = [term for term in law.terms if term.is_link]
    if not linking:
        return law
    count = FEW if sum(possible(term, nodes) for term in linking) <= FEW * nodes else count
    stretch = space.stretch(state)
    pull, grip = smoothed.pull / stretch, smoothed.grip / stretch**2
    state, drivers, pull, grip = (np.concatenate(by_segment) for by_segment in (state, drivers, pull, grip))
    offers = [
        _pairs(term, state, pull, grip, count)
        if term.nodes.shape[1] > 2
        else _singles(law, term, state, drivers, pull, grip, count)
        for term in linking
    ]
    scores = np.concatenate([score for score, _ in offers], 1)
    least = np.sort(scores, 1)[:, -min(count, scores.shape[1]), None].clip(0)
    widened = {}
    for term, (score, sources) in zip(linking, offers, strict=True):
        good = score >= least
        new = [np.column_stack([np.nonzero(good)[0], sources[good]])]
        if term.nodes.shape[1] == 2:
            new.append(believed)
        held = term.kept(term.weights != 0)
        entries, firsts = np.unique(np.concatenate([held.nodes, *new]), axis=0, return_index=True)
        weights = np.append(held.weights, np.zeros(sum(map(len, new))))[firsts]
        widened[term] = Term(term.name, term.rates, entries, weights)
    return replace(law, terms=tuple(widened.get(term, term) for term in law.terms))


def _singles(
    law: Law, term: Term, state: np.ndarray, drivers: np.ndarray, pull: np.ndarray, grip: np.ndarray, count: int
) -> tuple[Float[np.ndarray, "target offer"], Int[np.ndarray, "target offer 1"]]:
    """A score test of every source, which takes the steps as independent."""
    nodes = state.shape[1]
    everyone = np.arange(nodes)
    rise, curvature = np.zeros((2, nodes, nodes))
    for coordinate, formula in term.rates if nodes - 1 > count else ():
        sums = np.zeros((3, nodes, nodes))
        weights = np.stack([pull[..., coordinate].T, grip[..., coordinate].T], 1)
        for rows in np.array_split(np.arange(len(state)), -(-len(state) * nodes**2 // MOST_CELLS)):
            values = law.values(term, state[rows], drivers[rows], (everyone[:, None], everyone[None]))
            by_target = evaluate(formula, values).swapaxes(0, 1)
            sums[:2] += (weights[..., rows] @ by_target).swapaxes(0, 1)
            sums[2] += (weights[:, 1:, rows] @ by_target**2)[:, 0]
        total_pull, total_grip = weights.sum(-1).T[..., None] + TINY
        rise += sums[0] - total_pull * sums[1] / total_grip
        curvature += sums[2] - sums[1] ** 2 / total_grip
    scores = np.nan_to_num(rise**2 / np.maximum(curvature, TINY))
    scores[everyone, everyone] = -1
    scores[*term.nodes[term.weights != 0].T] = -1
    return scores, np.broadcast_to(everyone[:, None], (nodes, nodes, 1))


def _pairs(
    term: Term, state: np.ndarray, pull: np.ndarray, grip: np.ndarray, count: int
) -> tuple[Float[np.ndarray, "target offer"], Int[np.ndarray, "target offer 2"]]:
    """The same for the product of two sources, which stands in for any term of two: one matrix product a target."""
    nodes, coordinate = state.shape[1], term.rates[0][0]
    sources = state[..., next(key for kind, role, key in map(meaning, term.names) if kind == "state" and role)]
    pairs = np.column_stack(np.triu_indices(nodes, 1))
    squares = sources**2
    variances = (squares.T @ squares / len(state) - (sources.T @ sources / len(state)) ** 2)[*pairs.T]
    count = min(count, len(pairs))
    scores, offers = np.zeros((nodes, count)), np.zeros((nodes, count, 2), int)
    for target in range(nodes):
        weights = pull[:, target, coordinate] - pull[:, target, coordinate].mean()
        rise = ((sources.T * weights) @ sources)[*pairs.T]
        score = np.nan_to_num(rise**2 / np.maximum(variances * grip[:, target, coordinate].sum(), TINY))
        score[(pairs == target).any(1)] = -1
        best = np.argpartition(-score, count - 1)[:count]
        scores[target], offers[target] = score[best], pairs[best]
    return scores, offers
