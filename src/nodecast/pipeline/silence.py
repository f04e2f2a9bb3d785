"""The ragged edge: a node whose latest values are blank gets estimates of them before anything is forecast.

Holding its last value instead would read as a sudden stop.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

import numpy as np
from jaxtyping import Int

from nodecast.data.windows import Origins, at_leads
from nodecast.forecasters.base import Forecaster
from nodecast.forecasters.neighbours import speak_for
from nodecast.uncertainty.calibration import Calibration
from nodecast.uncertainty.recent import Recent

LONGEST_FILL = 128  # rows; through an older silence, a node holds its last value
ROUNDS = 16  # a longer silence is crossed several rows at a time
MEAN_TO_RMS = np.sqrt(np.pi / 2)

Gaps = Int[np.ndarray, "run node target"]


def fill_silence(origins: Origins, forecaster: Forecaster, calibration: Calibration) -> tuple[Origins, Recent]:
    """The origins with their trailing blanks estimated, and how much silence those estimates leave unexplained."""
    recent = Recent.of(origins)
    silent = (recent.silence[:, 0] > 0) & ~np.isnan(recent.last[:, 0])
    if not silent.any():
        return origins, recent
    gaps = np.where(silent, origins.rows[:, None, None] - origins.last_rows(), 0)
    values = _carried_on(origins, gaps, forecaster, calibration.horizon)
    own_errors = MEAN_TO_RMS * calibration.sizes(recent, recent.last, np.zeros((len(origins), 1)))[:, 0]
    unexplained = np.ones_like(recent.silence)
    for run, target in np.argwhere(silent.any(1)):
        end = origins.rows[run] + 1
        for estimate in speak_for(origins[run : run + 1], int(target), gaps[run, :, target]):
            # Both start from the same last value, so they err alike, and the better takes nearly all the weight.
            variance_ratio = (estimate.error / own_errors[run, estimate.node, target]) ** 2
            filled = values[run, end - len(estimate.values) : end, estimate.node, target]
            filled += (estimate.values - filled) / (1 + variance_ratio**2)
            unexplained[run, 0, estimate.node, target] = min(variance_ratio, 1)
    filled_origins = origins.on(origins.series.with_values(values))
    # What the neighbours explain is as good as observed. The model's own estimates are not.
    last = unexplained * recent.last + (1 - unexplained) * filled_origins.last()
    return filled_origins, replace(recent, last=last, silence=unexplained * recent.silence)


def _carried_on(origins: Origins, gaps: Gaps, forecaster: Forecaster, horizon: int) -> np.ndarray:
    """The values, with the model's forecasts from each node's last observation. Reports are used as they come."""
    series, longest = origins.series, min(int(gaps.max()), LONGEST_FILL)
    stride = min(-(-longest // ROUNDS), horizon)
    stops = sorted({*range(longest, 0, -stride), *np.unique(gaps[gaps <= longest]).tolist(), 0}, reverse=True)
    values = series.values.copy()
    for back, until in pairwise(stops):  # in rows before the origins
        runs = np.flatnonzero(gaps.max((1, 2)) >= back)
        start = Origins(series.with_values(values), origins.runs[runs], origins.rows[runs] - back)
        rows = start.rows[:, None] + np.arange(1, back - until + 1)
        with np.errstate(all="ignore"):
            path = at_leads(start.last(), forecaster.predict(start, back - until), start.truth(back - until)[1])
        cells = start.runs[:, None], rows, slice(None), slice(series.targets)
        values[cells] = np.where((gaps[runs, None] >= back) & np.isfinite(path), path, values[cells])
    return values
