"""What is expected of a law's parameters before the data is weighed. Prices are in -2 log probability."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float

from nodecast.data.graph import GraphPrior
from nodecast.forecasters.equations.design import Design
from nodecast.forecasters.equations.law import Law, Term
from nodecast.forecasters.equations.library import ANCHORED, FIXED, REQUIRED
from nodecast.forecasters.equations.pooling import ABSENT, SPREADS, Group
from nodecast.forecasters.equations.shortlist import possible

BROAD = 3.0  # the deviation of an own weight before pooling, in natural sizes
STRIDE = 0.5  # that of a constant's log about its last value, which damps its steps
FIRST_LINK, SMALLEST_LINK = 0.5, 0.1  # that of a link's weight, until there are links to go by
IMAGINED_LINKS = 0.5  # for each node, shared among the terms
MOST_DENSITY = 0.4
IMAGINED_PAIRS = 8  # of links that are no likelier to be mutual than by chance


def groups(design: Design, sizes: Float[np.ndarray, " weight"], spreads: Sequence[float] | None) -> list[Group]:
    """A group for each term and each constant. Without `spreads` nothing is pooled yet."""
    family, vector = design.family, design.vector
    sparse = np.concatenate([np.full(len(g), f.sparse) for f, g in zip(family.forms, design.groups, strict=False)])
    held = sparse & (vector[: design.weights] != 0) & (sizes > 0)
    shares = np.append(vector[: design.weights][held] / sizes[held], FIRST_LINK)
    link_spread = float(np.clip(np.sqrt(np.mean(np.minimum(shares**2, BROAD**2))), SMALLEST_LINK, BROAD))

    made = []
    for form, members in zip(family.forms, design.groups, strict=False):
        zeros, natural = np.zeros(len(members)), sizes[members]
        if form.sparse:
            made.append(Group(members, zeros, natural, link_spread))
        elif form.kind == FIXED:
            made.append(Group(members, vector[members], zeros, 0.0))
        elif form.kind == ANCHORED and form.start is not None:
            start = np.abs(form.start)
            made.append(Group(members, vector[members], start, STRIDE, float(start.mean()), SPREADS))
        else:
            choices = SPREADS if form.kind == REQUIRED else (ABSENT, *SPREADS)
            made.append(Group(members, zeros, natural, BROAD, BROAD * float(np.median(natural)), choices))
    for constant, members in zip(family.constants.values(), design.groups[len(made) :], strict=True):
        scale = np.ones(len(members)) if constant.scale is None else constant.scale / constant.scale.mean()
        spread, doubt = STRIDE * bool(np.ptp(constant.start)), constant.doubt
        made.append(Group(members, vector[members], doubt * scale, spread, doubt * STRIDE, SPREADS))
    if spreads is None:
        return [replace(group, choices=()) for group in made]
    return [
        replace(group, means=np.full_like(group.means, group.typical(group.means)), spread=spread)
        if group.choices
        else group
        for group, spread in zip(made, spreads, strict=True)
    ]


def prices(design: Design, law: Law, graph: GraphPrior | None) -> tuple[Float[np.ndarray, "2 weight"], float]:
    """What each entry costs if it is negative or positive, and what the entries that the `law` has cost in all.

    The law's own entries tell how common each term and each sign is, and whether links tend to be mutual.
    """
    forms, nodes = design.family.forms, design.nodes
    found = law.links(nodes)
    lifts = _mutual_lifts(found) + (0 if graph is None else graph.log_lift(found))
    imagined = IMAGINED_LINKS * nodes / max(sum(form.sparse for form in forms), 1)
    table, total = np.full((2, design.weights), -np.inf), 0.0
    for form, term, members in zip(forms, law.terms, design.groups, strict=False):
        if not form.sparse or not len(members):
            continue
        signs = np.array([np.sum(term.weights < 0), np.sum(term.weights > 0)])
        density = min((signs.sum() + imagined) / possible(term, nodes), MOST_DENSITY)
        odds = np.log(density / (1 - density)) + np.log(2 * (signs + 2) / (signs.sum() + 4))[:, None]
        table[:, members] = np.maximum(-2 * (odds + _lift(term, lifts)), 0)
        total += table[0, members][term.weights < 0].sum() + table[1, members][term.weights > 0].sum()
        total -= 2 * possible(term, nodes) * np.log1p(-density)
    return table, total


def _lift(term: Term, lifts: Float[np.ndarray, "target source"]) -> Float[np.ndarray, " entry"] | float:
    return lifts[term.nodes[:, :1], term.nodes[:, 1:]].mean(1) if term.is_link else 0.0


def _mutual_lifts(found: Bool[np.ndarray, "target source"]) -> Float[np.ndarray, "target source"]:
    """The log of how much likelier a link is, given whether its opposite is found. Predators and prey come in pairs."""
    pairs, links, mutual = max(found.size - len(found), 1), found.sum(), (found & found.T).sum()
    density = (links + 1) / (pairs + 2)
    answered = (mutual + IMAGINED_PAIRS * density) / (links + IMAGINED_PAIRS)
    unanswered = (links - mutual + IMAGINED_PAIRS) / (pairs - links + IMAGINED_PAIRS / density)
    # Each of a pair's two links is given half of what the pair gains.
    return np.log(np.where(found.T, answered, unanswered) / density) / 2
