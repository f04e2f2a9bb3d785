"""A calibration after new rows. Their errors take their share of it, and it stands in for the older errors itself."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from jaxtyping import Float

from nodecast.data.node_change import NodeChange
from nodecast.data.normal import scores_at
from nodecast.forecasters.base import Outlook
from nodecast.scoring.new_rows import NewRows
from nodecast.uncertainty.calibration import Calibration, centred_table, regular_errors
from nodecast.uncertainty.copula import Copula
from nodecast.uncertainty.own_quantiles import offsets_at, steadiness_of
from nodecast.uncertainty.recent import Recent
from nodecast.uncertainty.tables import Table, look_up
from nodecast.uncertainty.zeros import Intermittence

MOST_OF_THE_ROWS = 0.5  # from this share of the recent rows, the new ones also say how errors hang together
POOLED_DRAWS = 8000
LEAST_PACE = 0.25  # an unsteady history's own quantiles are stretched by all of it, and not by its last quarter
SCORE_STEP, FARTHEST_SCORE = 0.2, 4.0
MOST_STRETCHED_CELLS = 20_000
STRETCHES = (0.25, 4.0)


def recalibrated(old: Calibration, task: NewRows, outlook: Outlook) -> Calibration:
    """`outlook` is from the task's origins, by a forecaster that has not learnt from the new rows."""
    forecast, leads, share = task.aligned(outlook.points), task.answers[1], task.share
    errors, recent = task.answers[0] - forecast, Recent.of(task.held_out)
    regular = regular_errors(task, forecast, old.intermittence, outlook.quantiles is not None)
    seen = ~np.isnan(regular)
    sizes = old.sizes.moved(task, recent, forecast, regular)
    before, expected = old.sizes(recent, forecast, leads), sizes(recent, forecast, leads)
    # The older errors are as large as they were, though the size that they are measured by has moved.
    older = old.draws * np.median((before / expected)[seen])
    new = replace(old, sizes=sizes, draws=_pooled(older, (regular / expected)[seen], share))
    if outlook.quantiles is not None:
        offsets = np.stack([task.aligned(level) for level in outlook.quantiles]) - forecast
        excess = _excess(new, regular[seen], offsets[:, seen], expected[seen])
        pace = share * max(steadiness_of(task), LEAST_PACE)
        stretch = np.clip(old.own.stretch * (1 + pace * (excess - 1)), *STRETCHES)
        new = replace(new, own=replace(old.own, stretch=float(stretch)))
    if share >= MOST_OF_THE_ROWS:
        # An unsteady history's new rows may all be calm, and its fit has seen the storms.
        copula = old.copula if old.copula.unrest else Copula.fit(errors / expected, task.same_nodes)
        new = replace(new, copula=copula, intermittence=Intermittence.fit(task, forecast))
    # As in a fit, errors within half a horizon of each other count as one.
    count = share * task.memory / max(task.horizon // 2, 1) * np.sum(~np.isnan(errors).all((0, 1)))
    return replace(new, count=max(old.count, round((1 - share) * old.count + count)))


def for_nodes(old: Calibration, change: NodeChange, task: NewRows) -> Calibration:
    """A new node errs as the others do on average, on its own scale."""
    factors, usual = old.copula.factors, old.intermittence.usual_size
    factors = change.carried(factors.reshape(change.old_count, -1)).reshape(-1, factors.shape[1])
    usual = change.carried(usual, np.nan) if isinstance(usual, np.ndarray) else usual
    return replace(
        old,
        sizes=old.sizes.for_nodes(change, task),
        copula=replace(old.copula, factors=factors),
        intermittence=replace(old.intermittence, usual_size=usual),
    )


def _pooled(older: Table, draws: Float[np.ndarray, " cell"], share: float) -> Table:
    """The table of a sample of which that `share` is like the new `draws`."""
    if share == 1:
        return centred_table(draws)
    new_count = int(np.ceil(share * POOLED_DRAWS))
    new = np.quantile(draws, _even_levels(new_count), method="inverted_cdf")
    return centred_table(np.concatenate([look_up(older, scores_at(_even_levels(POOLED_DRAWS - new_count))), new]))


def _even_levels(count: int) -> Float[np.ndarray, " level"]:
    return (np.arange(count) + 0.5) / max(count, 1)


def _excess(
    calibration: Calibration,
    errors: Float[np.ndarray, " cell"],
    own: Float[np.ndarray, "level cell"],
    expected: Float[np.ndarray, " cell"],
) -> float:
    """How many times too narrow the intervals were: the mean size of the errors' normal scores, over a normal's."""
    kept = slice(None, None, 1 + len(errors) // MOST_STRETCHED_CELLS)
    scores, trust = np.arange(SCORE_STEP / 2, FARTHEST_SCORE, SCORE_STEP)[:, None], calibration.own
    low, high = (
        trust.share * trust.stretch * offsets_at(own[:, kept], side)
        + (1 - trust.share) * expected[kept] * look_up(calibration.draws, side)
        for side in (-scores, scores)
    )
    outside = (errors[kept] < low) | (errors[kept] > high)
    return float(SCORE_STEP * outside.sum(0).mean() / np.sqrt(2 / np.pi))
