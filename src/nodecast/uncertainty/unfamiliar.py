"""The error of a node that the model knows nothing about, which is taken to be a random walk."""

from __future__ import annotations

import numpy as np

from nodecast.data.windows import Leads, Origins, Window
from nodecast.uncertainty.recent import Recent

JUMP_SHARE = 0.5  # of the latest step, so that the interval reaches back to where the node stood before a jump
UNKNOWN_STEP = 0.25  # of the value, for a node whose few values show no change
DOUBT = 2.0  # a step that is known from n changes is raised by 1 + DOUBT / n


def walk_sizes(origins: Origins, leads: Leads) -> Window:
    recent, targets = Recent.of(origins), origins.series.targets
    latest_step = np.abs(recent.last - origins.past(np.ones(1, int))[..., :targets])
    step = np.fmax(recent.roughness, JUMP_SHARE * latest_step)
    changes = np.sum(~np.isnan(origins.series.values[..., :targets]), 1, keepdims=True) - 1
    step = np.where(step > 0, step * (1 + DOUBT / np.maximum(changes, 1)), UNKNOWN_STEP * np.abs(recent.last))
    return np.where(step > 0, step, UNKNOWN_STEP) * np.sqrt(leads[..., None, None] + recent.silence)
