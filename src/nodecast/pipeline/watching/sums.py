"""What must add up in a filled panel: shares to 1, and parts to their total."""

from __future__ import annotations

import numpy as np
import pandas as pd
from jaxtyping import Float

from nodecast.panel import Panel
from nodecast.pipeline.forecast import Cells
from nodecast.pipeline.schema import Schema
from nodecast.uncertainty.limits import NODE_AXIS, Limits

TINY = 1e-15
OMITTED = 0.1  # a total that leaves its blank parts less than this share of their estimates does not count them

Part = Float[np.ndarray, "*#shape"]


def add_up(cells: Cells, centre: Cells | None, panel: Panel, schema: Schema, limits: Limits) -> None:
    """Mend the estimates in `cells`, in place; or if they are quantiles around a `centre`, those."""
    targets = np.array(schema.variable_order(panel)[: len(schema.targets)])
    if len(shares := targets[[kind.share for kind in limits.kinds]]):
        nodes = schema.node_order(panel)
        _share_out(cells, centre, panel, (nodes[:, None], shares), limits.shares_across)
    for total in schema.totals:
        if total.name in panel.nodes:
            node, parts = panel.nodes.index(total.name), pd.Index(panel.nodes).get_indexer(total.parts)
            _match_total(cells, centre, panel, (parts[:, None], targets), (np.array([[node]]), targets), total.weights)


def _share_out(cells: Cells, centre: Cells | None, panel: Panel, place: tuple, axis: int) -> None:
    observed = panel.values[..., *place]
    left = (1 - np.nansum(observed, axis, keepdims=True)).clip(0)
    cells[..., *place] = _within(left, cells[..., *place], observed, axis, exactly=centre is None)


def _match_total(cells: Cells, centre: Cells | None, panel: Panel, parts: tuple, total: tuple, weights: Part) -> None:
    observed, reported = panel.values[..., *parts], panel.values[..., *total]
    blank = np.isnan(observed)
    left = reported - np.nansum(observed * weights, NODE_AXIS, keepdims=True)
    estimates = (cells if centre is None else centre)[..., *parts] * weights
    counted = (left > OMITTED * np.sum(estimates * blank, NODE_AXIS, keepdims=True)) & np.all(
        (estimates >= 0) & (weights > 0), NODE_AXIS, keepdims=True
    )
    mended = _within(left, cells[..., *parts] * weights, observed * weights, NODE_AXIS, exactly=centre is None)
    cells[..., *parts] = np.where(counted & blank, mended / np.maximum(weights, TINY), cells[..., *parts])
    summed = np.sum(cells[..., *parts] * weights, NODE_AXIS, keepdims=True)
    cells[..., *total] = np.where(np.isnan(reported), summed, reported)


def _within(left: Part, estimates: Part, observed: Part, axis: int, exactly: bool) -> Part:
    """Blanks take what is `left`, in proportion. A bound cannot pass it, and that of a lone blank is it."""
    blank = np.isnan(observed)
    wanted = np.where(blank, estimates + TINY, 0)
    scaled = left * wanted / wanted.sum(axis, keepdims=True).clip(TINY)
    fixed = exactly | (blank.sum(axis, keepdims=True) == 1)
    return np.where(blank, np.where(fixed, scaled, np.minimum(wanted, left)), observed)
