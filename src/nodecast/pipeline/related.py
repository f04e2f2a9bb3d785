"""Related histories: other data of the same kind, which teaches a model and is never forecast."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nodecast.data.outliers import hidden, wild_cells
from nodecast.data.series import Series
from nodecast.errors import NodecastError
from nodecast.forecasters.registry import learns_from_related
from nodecast.panel import Panel, require_panel
from nodecast.pipeline.schema import STEP_TOLERANCE, Schema

Related = Panel | Sequence[Panel] | None
FEWEST_ROWS = 3


def as_panels(related: Related) -> list[Panel]:
    if related is None:
        return []
    return [require_panel(panel) for panel in (related if isinstance(related, list | tuple) else [related])]


def related_series(related: Related, schema: Schema, models: Sequence[str]) -> tuple[Series, ...]:
    """Their targets alone. One without dates is taken to have the data's step, and so its calendar's seasons."""
    if as_panels(related) and not any(map(learns_from_related, models)):
        raise NodecastError(f"Model {models[0]!r} cannot learn from related histories. Use 'auto' or 'prior'.")
    found = []
    for number, panel in enumerate(as_panels(related), 1):
        own = Schema.of(panel)
        if own.axis.dated and schema.axis.dated and not _same_step(own, schema, panel):
            raise NodecastError(
                f"Related history {number} has {own.axis.describe()}, and the data has {schema.axis.describe()}. Give "
                "histories with the same step."
            )
        if np.sum(panel.mask.any((2, 3)), 1).max() < FEWEST_ROWS:
            raise NodecastError(f"Related history {number} has under {FEWEST_ROWS} rows of values. Leave it out.")
        runs = [(times, values[..., : len(own.targets)]) for times, values in own.runs(panel)]
        series = Series.from_runs(runs, len(own.targets), 0, schema.axis.periods)
        found.append(hidden(series, wild_cells(series, panel.same_nodes)))
    return tuple(found)


def _same_step(own: Schema, schema: Schema, panel: Panel) -> bool:
    one_step = own.axis.after(panel.times[0, :1], np.arange(2.0))
    return bool(abs(np.ptp(schema.axis.positions(one_step)) - 1) < STEP_TOLERANCE)
