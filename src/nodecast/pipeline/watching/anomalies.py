"""Anomalies: values that the rest of the data makes unlikely, and sensors that are stuck, dead or silent."""

from __future__ import annotations

from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from nodecast.errors import NodecastError, require_count
from nodecast.panel import Panel, require_panel
from nodecast.pipeline.watching.sheets import Sheet, cell_table, sheets_of
from nodecast.smoothing.bend import grains_of
from nodecast.smoothing.clock import Cells, Mask
from nodecast.smoothing.repeats import repeat_chances, silence_chances
from nodecast.smoothing.spikes import judge

if TYPE_CHECKING:
    from nodecast.pipeline.model import Model

RATE, HIGHEST_RATE = 0.005, 0.2
FEWEST_ROWS = 8
KINDS = ("high", "low", "stuck", "dead", "silent")
STUCK = 0.005  # repeats with a lower chance are faults, and say nothing of the cells around them
NEARLY_NONE = 2  # grains; where no more is expected, a zero is no fault

Whole = Float[np.ndarray, "run time node variable"]


def anomalies(model: Model, panel: Panel, rate: float, last: int | None) -> pd.DataFrame:
    """The least likely first."""
    require_rate(rate)
    require_count("last", 1 if last is None else last)
    panel = model.schema.on_own_clock(require_panel(panel))
    expected, chances, kinds = verdicts(model, panel)
    recent = np.arange(chances.shape[1]) >= (0 if last is None else panel.lengths[:, None] - last)
    columns = {"value": panel.values, "expected": expected, "probability": chances, "kind": kinds}
    table = cell_table(panel, (chances <= rate) & recent[..., None, None], columns)
    table["kind"] = pd.Index(KINDS)[table["kind"]]
    table = table.sort_values("probability", kind="stable", ignore_index=True)
    return table if len(model.schema.targets) > 1 else table.drop(columns="variable")


def verdicts(model: Model, panel: Panel) -> tuple[Whole, Whole, Int[np.ndarray, "run time node variable"]]:
    """Each cell's expected value, its chance, and its place in KINDS. One that is not judged has the chance 1."""
    if panel.lengths.sum() < FEWEST_ROWS:
        raise NodecastError(
            f"Values are judged beside the rest of their history, and this one has {panel.lengths.sum()} of the "
            f"{FEWEST_ROWS} rows that takes. Give the earlier rows along with the new ones."
        )
    shape = panel.values.shape
    wholes = np.full(shape, np.nan), np.ones(shape), np.zeros(shape, int)
    for sheet in sheets_of(panel, model.schema, model.limits):
        for cells, whole in zip(_judge_sheet(sheet), wholes, strict=True):
            sheet.put(cells, whole)
    return wholes


def require_rate(rate: object) -> None:
    if not (isinstance(rate, Real) and 0 < float(rate) <= HIGHEST_RATE):
        raise NodecastError(
            f"A false-alarm rate is a share above 0 and up to {HIGHEST_RATE}, such as {RATE} for one value in "
            f"{1 / RATE:.0f}, not {rate!r}."
        )


def _judge_sheet(sheet: Sheet) -> tuple[Cells, Cells, Int[np.ndarray, "series row"]]:
    values, seen = sheet.values, ~np.isnan(sheet.values)
    repeats = _repeats(sheet)
    silence = silence_chances(seen, _reporting(sheet), sheet.variables, sheet.clock)
    stuck = repeats < STUCK
    expected, spikes = judge(
        np.where(stuck, np.nan, values), sheet.targets & seen & ~stuck, sheet.variables, sheet.clock
    )
    expected = np.where(np.any(seen & ~stuck, 1, keepdims=True), expected, np.mean(sheet.fitted, 0))
    repeats[(values == 0) & (np.abs(expected) < NEARLY_NONE * grains_of(values))] = 1
    repeated = repeats < spikes
    cases = {"silent": ~seen, "dead": repeated & (values == 0), "stuck": repeated, "low": values < expected}
    kinds = np.select(list(cases.values()), [KINDS.index(kind) for kind in cases], KINDS.index("high"))
    return sheet.bounded(expected), np.minimum.reduce([repeats, silence, spikes]), kinds


def _repeats(sheet: Sheet) -> Cells:
    """A running total is stuck where its rises are zero."""
    rises = sheet.values - sheet.clock.shifted(sheet.clock.brackets(sheet.values)[0], -1)
    values = np.where(sheet.targets, np.where(sheet.totals, rises, sheet.values), np.nan)
    lowest, highest = (np.where(sheet.totals, np.nan, end) for end in sheet.fitted)
    chances = repeat_chances(values, sheet.variables, (lowest, highest), sheet.clock)
    return np.where(sheet.totals & (rises != 0), 1, chances)


def _reporting(sheet: Sheet) -> Mask:
    """The cells for which a value is due: the node has given some, and other nodes still do."""
    seen, clock = sheet.targets & ~np.isnan(sheet.values), sheet.clock
    begun = clock.latest(seen) >= 0
    if len(clock.lengths) == 1:  # of several runs, some may simply lack a node
        begun |= ~np.isnan(sheet.fitted[0])
    return begun & (clock.soonest(seen.any(0, keepdims=True)) >= 0)
