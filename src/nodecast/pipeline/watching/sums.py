"""What must add up in a filled panel: shares to 1, and parts to their total."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from nodecast.panel import Panel
from nodecast.pipeline.forecast import Cells
from nodecast.pipeline.schema import Schema, Total
from nodecast.smoothing.clock import quantile_of
from nodecast.uncertainty.limits import NODE_AXIS, Limits

TINY = 1e-15
OMITTED = 0.5  # a total that leaves its blank parts less than this share of their estimates may not count them
SURE = 10.0  # what it leaves them must also be so many times what it has been off by
NEARLY_ALWAYS = 0.95

Part = Float[np.ndarray, "*#shape"]
Targets = Int[np.ndarray, " target"]


@dataclass(frozen=True, eq=False)
class Sums:
    panel: Panel
    schema: Schema
    limits: Limits
    estimates: Cells  # among the observed values, before they were made to add up

    def mend(self, cells: Cells, level: float) -> Cells:
        """`cells` are the estimates, or their quantiles at a `level`."""
        cells, targets = cells.copy(), np.array(self.schema.variable_order(self.panel)[: len(self.schema.targets)])
        if len(shares := targets[[kind.share for kind in self.limits.kinds]]):
            place, axis = (..., self.schema.node_order(self.panel)[:, None], shares), self.limits.shares_across
            left = 1 - np.nansum(self.panel.values[place], axis, keepdims=True)
            cells[place] = _shared_out(
                left.clip(0), cells[place], self.estimates[place], self.panel.values[place], axis
            )
        for total in self.schema.totals:
            if total.name in self.panel.nodes:
                self._match(total, targets, cells, level)
        counts = targets[[kind.whole for kind in self.limits.kinds]]
        cells[..., counts] = np.where(self.panel.mask[..., counts], cells[..., counts], cells[..., counts].round())
        cells[pd.isna(self.panel.times)] = np.nan
        return cells

    def _match(self, total: Total, targets: Targets, cells: Cells, level: float) -> None:
        nodes = pd.Index(self.panel.nodes)
        parts, whole = ((..., nodes.get_indexer(names)[:, None], targets) for names in (total.parts, [total.name]))
        observed, estimates = self.panel.values[parts] * total.weights, self.estimates[parts] * total.weights
        reported, blank = self.panel.values[whole], np.isnan(observed)
        counted = np.nansum(observed, NODE_AXIS, keepdims=True)
        left = reported - counted
        complete = ~blank.any(NODE_AXIS, keepdims=True) & (counted != 0)
        slips = (left / np.where(complete, np.abs(counted), np.nan)).reshape(-1, len(targets)).T
        doubt = np.nan_to_num(quantile_of(np.abs(slips), NEARLY_ALWAYS))[:, 0] * np.abs(counted)
        telling = left > np.maximum(OMITTED * np.sum(estimates * blank, NODE_AXIS, keepdims=True), SURE * doubt)
        telling &= np.all((estimates >= 0) & (total.weights > 0), NODE_AXIS, keepdims=True)
        shared = _shared_out(left, cells[parts] * total.weights, estimates, observed, NODE_AXIS)
        cells[parts] = np.where(telling & blank, shared / np.maximum(total.weights, TINY), cells[parts])
        summed = np.sum(cells[parts] * total.weights, NODE_AXIS, keepdims=True)
        summed += np.abs(summed) * np.nan_to_num(quantile_of(slips, level))[:, 0]
        cells[whole] = np.where(np.isnan(reported) & ~np.isnan(summed), summed, cells[whole])


def _shared_out(left: Part, cells: Part, estimates: Part, observed: Part, axis: int) -> Part:
    """Blanks take what is `left` in proportion to their estimates. No bound passes it, and a lone blank is it."""
    blank = np.isnan(observed)
    wanted = np.where(blank, estimates + TINY, 0).sum(axis, keepdims=True)
    shared = np.minimum(left * (cells + TINY) / wanted.clip(TINY), left)
    return np.where(blank, np.where(blank.sum(axis, keepdims=True) == 1, left, shared), observed)
