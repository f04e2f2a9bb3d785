"""Fitting the linear response, which answers holds, pushes and cuts where held-out data supports no mechanism."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from nodecast.data.scaling import Scaling, moments
from nodecast.data.series import Series
from nodecast.mechanism.clock import Clock, Columns
from nodecast.mechanism.estimates import DRAWS, SCALE_SERIES, SCALES, Estimator, clear_chance
from nodecast.mechanism.evidence import CONSTANT, OWN_LAGS, spread_of_origins
from nodecast.mechanism.intervention import resting_levels
from nodecast.mechanism.linear import LinearResponse
from nodecast.mechanism.links import FOUND, Links
from nodecast.mechanism.screening import partial_out
from nodecast.mechanism.stability import SPARE_ROWS

DOUBTFUL_LINKS, ROWS_PER_DOUBTFUL = 8, 10  # of a target's strongest links that were not found


class _Slots(NamedTuple):
    """The found links come first and the node's other targets last. A spare slot holds the series itself."""

    sources: Int[np.ndarray, "series slot"]
    found: Bool[np.ndarray, "series slot"]


def fit_response(series: Series, links: Links | None, rng: np.random.Generator) -> LinearResponse:
    """Each series is regressed on its own past, its found sources, and its node's other targets where they matter."""
    slots = _slots(series, links)
    rows = min((_Rows(series, slots, *scale) for scale in SCALES), key=_Rows.error)
    clock, crowded = Clock.at(rows.origins, rows.scaling), links is not None and links.shared_shocks
    terms = np.zeros((1 + DRAWS, len(slots.sources), OWN_LAGS + slots.sources.shape[1]))
    for number in np.flatnonzero(rows.seen.sum(0) >= OWN_LAGS + SPARE_ROWS).tolist():
        terms[:, number] = rows.terms(number, clock, crowded, rng)
    rest = np.nan_to_num(resting_levels(rows.scaling.apply(series.values[..., : series.targets])))
    return LinearResponse(rows.scaling, slots.sources, terms[..., OWN_LAGS:], terms[..., :OWN_LAGS], rest.ravel())


def _slots(series: Series, links: Links | None) -> _Slots:
    nodes, targets = series.nodes, series.targets
    numbers, own = np.arange(nodes * targets).reshape(nodes, targets, 1), np.arange(targets)[:, None]
    siblings = numbers[:, :1] + (own + np.arange(1, targets)) % targets
    linked, found = np.zeros((nodes, targets, 0), int), np.zeros((nodes, targets, 0), bool)
    if links is not None:
        stable = links.stability >= FOUND
        order = np.lexsort([-np.abs(links.weights), ~stable])[:, : stable.sum(1).max() + DOUBTFUL_LINKS]
        sources, weights = (np.take_along_axis(each, order, 1)[:, None] for each in (links.sources, links.weights))
        linked = np.where(weights != 0, sources * targets + own, numbers)
        found = np.take_along_axis(stable, order, 1)[:, None] & (own == 0)  # links are found for the first target
    parts = np.concatenate([linked, siblings], 2), np.concatenate([found, np.zeros(siblings.shape, bool)], 2)
    return _Slots(*(part.reshape(nodes * targets, -1) for part in parts))


class _Rows:
    """Every series' scaled values around a spread of origins."""

    def __init__(self, series: Series, slots: _Slots, power: float, knee: float) -> None:
        self.scaling, self.origins = Scaling.fit(series, True, power, knee), spread_of_origins(series, 1)
        self.slots, self.targets, count = slots, series.targets, len(self.origins)
        history = np.nan_to_num(self.scaling.apply(self.origins.past(np.arange(OWN_LAGS))))
        self.past = history[..., : self.targets].reshape(count, OWN_LAGS, -1)
        later = self.scaling.apply(self.origins.future(1)).reshape(count, -1)
        observed = self.origins.seen(np.arange(1))[..., : self.targets].reshape(count, -1)
        self.later, self.seen = np.nan_to_num(later), ~np.isnan(later) & observed & (self.past[:, 0].std(0) > CONSTANT)
        self.totals = np.column_stack([self.later[:, :: self.targets].sum(1), self.past[:, 0, :: self.targets].sum(1)])
        coming = np.nan_to_num(self.scaling.apply(self.origins.known(1), series.unknown))
        self.drivers = np.concatenate([coming[:, 0], history[:, 0, :, series.unknown :]], 2)

    def error(self) -> float:
        """Of a plain regression one step ahead, in the data's own units, so that scales can be compared."""
        guess, count = self.later.copy(), self.later.shape[1]
        for number in range(0, count, 1 + count // SCALE_SERIES):
            seen = self.seen[:, number]
            x = np.column_stack([self._columns(number)[:, self._known(number)], np.ones(len(seen))])
            guess[seen, number] -= partial_out(x[seen], self.later[seen, number, None])[:, 0]
        spread = moments(self.origins.series.values[..., : self.targets], True)[1]
        guessed, true = (self.scaling.undo(each.reshape(-1, *spread.shape)) for each in (guess, self.later))
        return float(np.sum(np.abs(guessed - true) / spread))

    def terms(
        self, number: int, clock: Clock, crowded: bool, rng: np.random.Generator
    ) -> Float[np.ndarray, "member term"]:
        """One series' coefficients on its own lags and on its sources."""
        seen, columns, outcome = self.seen[:, number], self._columns(number), self.later[:, number]
        kept, controls = self._known(number), [self.drivers[:, number // self.targets]]
        if crowded and number % self.targets == 0:
            controls.append(self.totals - np.column_stack([outcome, columns[:, 0]]))
        rivals = np.column_stack([columns[:, kept], *controls])
        controls += clock.needed(outcome, rivals, seen) if kept[OWN_LAGS:].any() else clock.straight
        left = partial_out(np.column_stack(controls)[seen], np.column_stack([columns, outcome])[seen])
        estimator = Estimator(left[:, :-1], left[:, -1], sum(part.shape[1] for part in controls))
        places = np.arange(len(kept))
        siblings = places > len(kept) - self.targets
        likeliest = places < kept.sum() + seen.sum() // ROWS_PER_DOUBTFUL
        filled = np.pad(self.slots.sources[number] != number, (OWN_LAGS, 0))
        kept = estimator.with_clear(kept, siblings, clear_chance(self.later.shape[1] * (self.targets - 1)))
        return estimator.members(kept, filled & (likeliest | siblings), rng)

    def _columns(self, number: int) -> Columns:
        return np.column_stack([self.past[:, :, number], self.past[:, 0, self.slots.sources[number]]])

    def _known(self, number: int) -> Bool[np.ndarray, " term"]:
        return np.append(np.ones(OWN_LAGS, bool), self.slots.found[number])
