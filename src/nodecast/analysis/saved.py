"""What of a table is new to a saved model, so that it is never scored on what it has learnt from."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from jaxtyping import Bool

from nodecast.data.timeaxis import ON_GRID
from nodecast.errors import NodecastError
from nodecast.panel import Panel
from nodecast.pipeline.experience import Experience, History
from nodecast.pipeline.model import Model
from nodecast.pipeline.updating import as_fitted


def saved_label(model: Model) -> str:
    return f"{model.name} (saved)"


def as_the_model_reads(panel: Panel, model: Model) -> Panel:
    model.schema.runs(panel)  # refuses other nodes and variables
    return as_fitted(model.schema.on_own_clock(panel), model.schema)


def for_scoring(model: Model, panel: Panel, horizon: int) -> Model:
    """A table without versions shows each history as it ended up, so there is no revision left to foresee."""
    calibration = model.calibration if panel.versions else replace(model.calibration, revisions=None)
    return replace(model, horizon=horizon, calibration=calibration)


def last_learnt(model: Model, panel: Panel) -> float:
    """The position, on the panel's own axis, of its first row from which all that follows is new to the model."""
    end = max(_experience(model).ends.values())
    later = model.schema.axis.positions(model.schema.local(panel.times, panel.axis.zone)) >= end - ON_GRID
    return float(panel.axis.positions(panel.times)[later].min(initial=np.inf))


def seen_runs(model: Model, panel: Panel) -> Bool[np.ndarray, " run"]:
    return _experience(model).seen_runs(History.of(panel, model.schema))


def _experience(model: Model) -> Experience:
    if model.experience is None:
        raise NodecastError(
            "This model's file does not say where its data ended, so it might be scored on what it has learnt. Update "
            "it with the data that it was fitted on, or fit again."
        )
    return model.experience
