"""How sure a fit is: its weights' errors, how stable each entry is, and draws of the law."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy

from nodecast.forecasters.equations.estimate import Round
from nodecast.forecasters.equations.law import Law

FOLDS, RESAMPLES, MEMBERS = 16, 24, 16


@dataclass(frozen=True, eq=False)
class Findings:
    law: Law  # with errors and stability
    members: Law
    hints: Law  # the links that it lacks, each with its weight times its chance

    @classmethod
    def of(cls, last: Round, rng: np.random.Generator) -> Self:
        """`last` has its Gram matrices by folds."""
        design, free = last.design, last.posterior.root.shape[0]
        inflation = _inflation(last)
        errors = np.zeros(len(last.vector))
        errors[last.free] = inflation * np.linalg.norm(last.posterior.departures(np.eye(free)), axis=1)
        normals = rng.standard_normal((free, MEMBERS // 2))
        draws = np.tile(last.vector, (MEMBERS, 1))
        draws[:, last.free] += inflation * last.posterior.departures(np.hstack([normals, -normals])).T
        stability, expected = _resampled(last, errors, rng)

        law, wider = last.law, design.law_at(last.vector + errors)
        pairs = zip(law.terms, design.groups, strict=False)
        law = replace(law, terms=tuple(replace(t, errors=errors[g], stability=stability[g]) for t, g in pairs))
        used = {key for term in law.acting for key in term.constants}
        constant_errors = {name: wider.constants[name] - law.constants[name] for name in law.constants if name in used}
        hints = design.law_at(np.where(last.kept, 0, expected))
        hints = replace(hints, terms=tuple(term for term in hints.acting if term.is_link), constants=law.constants)
        members = design.law_at(draws)
        law = replace(law, terms=law.acting, constants={name: law.constants[name] for name in constant_errors})
        return cls(replace(law, constant_errors=constant_errors), replace(members, terms=members.acting), hints)


def _inflation(last: Round) -> float:
    """By how much stretches of the data disagree more than the noise explains: a sandwich estimate, as one factor."""
    posterior = last.posterior
    gradients = np.column_stack([last.quadratic_at(grams, last.vector).gradient for grams in last.folded])
    scatter = np.sum(posterior.whitened(posterior.factor @ (gradients - gradients.mean(1, keepdims=True))) ** 2)
    determined = len(posterior.root) - np.sum(posterior.whitened(np.eye(len(posterior.root))) ** 2)
    return float(np.sqrt(max(scatter / max(determined, 1) * FOLDS / (FOLDS - 1), 1)))


def _resampled(last: Round, errors: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each parameter's stability and expected value, as the folds are given random weights (Rubin, 1981).

    An own term is kept for all nodes or none, so its stability is the chance that its sign is right.
    """
    kept, expected = np.zeros((2, len(last.vector)))
    for shares in FOLDS * rng.dirichlet(np.ones(FOLDS), RESAMPLES):
        selection = last.select(np.tensordot(shares, last.folded, 1), last.filter.counts)
        kept += last.by_parameter(selection.kept, True)
        chances = scipy.special.expit(selection.merit / 2)
        expected += last.by_parameter(chances * selection.values, 0.0) * last.deviations / RESAMPLES
    sparse = np.pad(np.isfinite(last.prices[0]), (0, len(kept) - last.design.weights))
    signs = scipy.special.erf(np.abs(last.vector) / np.maximum(errors, np.finfo(float).tiny) / np.sqrt(2))
    return np.where(sparse, kept / RESAMPLES, signs).clip(0, 1), expected
