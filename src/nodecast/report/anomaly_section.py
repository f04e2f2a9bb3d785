"""Anomalies as the page shows them: only recent and very unlikely ones, and each stretch as one."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from nodecast.data.timeaxis import as_times
from nodecast.errors import NodecastError
from nodecast.panel import Panel
from nodecast.pipeline.model import Model
from nodecast.pipeline.watching.anomalies import RATE
from nodecast.report.curves import steps_of
from nodecast.report.labels import Labels
from nodecast.report.moves import KEYS
from nodecast.report.wording import time_texts

JUDGED_VALUES = 100_000  # the latest, so that the page stays quick to write
MOST_JUDGED_SERIES = 1000  # more would leave each too few rows to tell its noise by
FALSE_ALARMS = 0.05  # to be expected on a page in the latest row, and as many in all the others


@dataclass(frozen=True)
class Anomalies:
    rows: int  # the latest of each run, which were judged
    stretches: pd.DataFrame  # the latest first

    @classmethod
    def of(cls, model: Model, history: Panel, most_rows: int, labels: Labels) -> Self | None:
        """None if there are none, or if the history is too short or too wide to judge here."""
        series = len(history.runs) * len(history.nodes) * len(history.roles.targets)
        if series > MOST_JUDGED_SERIES:
            return None
        recent = _latest(history, min(JUDGED_VALUES // series, most_rows))
        latest_rate, earlier_rate = (min(FALSE_ALARMS / (series * rows), RATE) for rows in (1, recent.lengths.mean()))
        try:
            cells = model.anomalies(recent, latest_rate)
        except NodecastError:
            return None
        if cells.empty:
            return None
        stretches = _stretches(cells, recent)
        stretches = stretches[stretches["current"] | (stretches["probability"] <= earlier_rate)]
        return cls(int(recent.lengths.max()), labels.on(stretches)) if len(stretches) else None

    @property
    def current(self) -> list[dict[str, Any]]:
        """Those that last to the end of the history, from which a forecast starts."""
        return self.stretches[self.stretches["current"]].drop_duplicates("node").to_dict("records")


def _latest(panel: Panel, count: int) -> Panel:
    """The last `count` rows of each run."""
    rows = np.maximum(panel.lengths - count, 0)[:, None] + np.arange(min(count, panel.lengths.max()))
    runs = np.arange(len(panel.runs))[:, None]
    return replace(panel, values=panel.values[runs, rows], times=panel.times[runs, rows], versions=None)


def _stretches(cells: pd.DataFrame, panel: Panel) -> pd.DataFrame:
    """Cells of one series and kind in a row, blanks aside, with the `value` and `expected` of the first."""
    sole = {"run": panel.runs[0], "variable": panel.roles.targets[0]}
    cells = cells.assign(**{name: label for name, label in sole.items() if name not in cells})
    runs, times = pd.Index(panel.runs).get_indexer(cells["run"]), as_times(cells["time"])[0]
    rows = np.sum(panel.times[runs] < times[:, None], 1)
    nodes, variables = (
        pd.Index(panel.nodes).get_indexer(cells["node"]),
        pd.Index(panel.variables).get_indexer(cells["variable"]),
    )
    cells = cells.assign(
        row=np.where(cells["kind"] == "silent", rows, panel.mask.cumsum(1)[runs, rows, nodes, variables]),
        step=steps_of(panel.axis, times),
        time=time_texts(panel.axis.labels(times), panel.axis),
        current=rows == panel.lengths[runs] - 1,
    ).sort_values([*KEYS, "kind", "row"], ignore_index=True)
    stretches = cells.groupby([*KEYS, "kind", cells["row"] - cells.index], observed=True).agg(
        start=("time", "first"),
        first=("step", "first"),
        last=("step", "last"),
        count=("row", "size"),
        value=("value", "first"),
        expected=("expected", "first"),
        probability=("probability", "min"),
        current=("current", "any"),
    )
    return stretches.droplevel(-1).reset_index().sort_values("last", ascending=False, kind="stable")
