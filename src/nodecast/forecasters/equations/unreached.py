"""Believed links that the data cannot test, since no run reached their source.

Each is taken to be like the law's own links, as often as the graph's other links were borne out. So a wrong graph adds
next to nothing.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from jaxtyping import Bool

from nodecast.data.graph import GraphPrior
from nodecast.forecasters.equations.doubt import MEMBERS, Findings
from nodecast.forecasters.equations.law import Law, Term

LEAST_TRUST = 0.5  # the share of the graph's testable links that the law must have


def with_untested_links(
    findings: Findings, graph: GraphPrior, reached: Bool[np.ndarray, " node"], rng: np.random.Generator
) -> Findings:
    law, pairs = findings.law, graph.believed[:, ::-1]
    links = [term for term in law.terms if term.nodes.shape[1] == 2]
    testable, found = reached[pairs[:, 1]], law.links(len(reached))[*pairs.T]
    trust, untested = found[testable].sum() / (testable.sum() + 1), pairs[~testable & ~found]
    if len(links) != 1 or trust < LEAST_TRUST or not len(untested):
        return findings
    (term,), ones = links, np.ones(len(untested))
    draws = rng.choice(term.weights, (MEMBERS, len(untested))) * (rng.random((MEMBERS, len(untested))) < trust)
    expected = replace(
        term, weights=trust * term.weights.mean() * ones, errors=draws.std() * ones, stability=0 * ones, nodes=untested
    )
    return replace(
        findings,
        law=_joined(law, expected),
        members=_joined(findings.members, Term(term.name, term.rates, untested, draws)),
    )


def _joined(law: Law, more: Term) -> Law:
    """With more entries for its term of that formula, in the order of the targets."""

    def joined(term: Term) -> Term:
        nodes = np.concatenate([term.nodes, more.nodes])
        order = np.argsort(nodes[:, 0], kind="stable")
        parts = {name: (getattr(term, name), getattr(more, name)) for name in ("weights", "errors", "stability")}
        figures = {name: np.concatenate(pair, -1)[..., order] for name, pair in parts.items() if pair[1] is not None}
        return Term(term.name, term.rates, nodes[order], **figures)

    return replace(
        law, terms=tuple(joined(term) if term.is_link and term.rates == more.rates else term for term in law.terms)
    )
