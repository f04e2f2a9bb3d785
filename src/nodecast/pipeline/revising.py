"""From a versioned Panel to the Revisions that a model keeps, and from those to a history as it will end up."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from jaxtyping import Float

from nodecast.data.roles import Kind
from nodecast.data.series import Series
from nodecast.data.windows import Origins, Window
from nodecast.forecasters.base import Forecaster
from nodecast.forecasters.rollout import roll_out
from nodecast.panel import Panel
from nodecast.panel.versions import each_version, lengths_by_version
from nodecast.pipeline.request import Request
from nodecast.pipeline.schema import Schema
from nodecast.uncertainty.calibration import Calibration
from nodecast.uncertainty.revisions import FEWEST_REPORTS, SETTLED, Ages, Report, Revisions

MOST_VERSIONS = 32  # the latest
AS_REPORTED = "last-value"  # the baseline repeats what was reported


def shows_revisions(panel: Panel) -> bool:
    """Whether it has versions enough to tell."""
    return panel.versions is not None and len(panel.versions.dates) > FEWEST_REPORTS


def learn_revisions(panel: Panel, schema: Schema, model: str) -> Revisions | None:
    if panel.versions is None or not shows_revisions(panel) or model == AS_REPORTED:
        return None
    first = max(len(panel.versions.dates) - MOST_VERSIONS, 0)
    positions, nodes = _positions(panel, schema), schema.node_order(panel)[:, None]
    columns = schema.variable_order(panel)[: len(schema.targets)]
    reports, rows = [], None
    for values, lengths in zip(
        each_version(panel.versions, first), lengths_by_version(panel.versions)[first:], strict=True
    ):
        # Known covariates may be reported for rows to come, so the newest row is the last with a target.
        there = (np.arange(values.shape[1]) < lengths[:, None]) & ~np.isnan(values[:, :, nodes, columns]).all((2, 3))
        newest = float(positions[there].max(initial=np.nanmin(positions)))
        ages = np.where(there, np.round(newest - positions), -1).astype(int)
        rows = rows or slice(max(int(np.argmax((there & (ages <= SETTLED)).any(0))) - 1, 0), None)
        reports.append(Report(values[:, rows][:, :, nodes, columns], ages[:, rows]))
    cumulative = np.array([schema.roles.kinds.get(name, Kind()).cumulative for name in schema.targets])
    return Revisions.fit(reports, cumulative, schema.nodes is not None, newest)


def settled(series: Series, panel: Panel, schema: Schema, revisions: Revisions | None) -> Series:
    """The panel's `series` as it is likely to end up."""
    return series if revisions is None else revisions.settled(series, _ages(series, panel, schema, revisions))


def as_revised(request: Request, revisions: Revisions | None) -> Request:
    series = settled(request.origins.series, request.history, request.schema, revisions)
    return replace(request, origins=request.origins.on(series))


def revision_errors(
    request: Request, origins: Origins, path: Window, forecaster: Forecaster, calibration: Calibration
) -> Window | None:
    """How far the forecast `path` moves if the young values end up higher than expected, by their usual scatter."""
    if (revisions := calibration.revisions) is None:
        return None
    ages = _ages(request.origins.series, request.history, request.schema, revisions)
    higher = origins.on(revisions.unsettled(origins.series, ages))
    return np.nan_to_num(
        np.abs(roll_out(forecaster, higher, request.steps, calibration.horizon).points - path), posinf=0
    )


def _ages(series: Series, panel: Panel, schema: Schema, revisions: Revisions) -> Ages:
    """A table without versions that ends before the model's data did was cut from a later one, and has aged since."""
    positions = _positions(panel, schema)[:, :1] + series.times
    reported = ~np.isnan(series.values[..., : series.targets]).all((2, 3))
    newest = positions[reported].max(initial=positions.min())
    newest = newest if panel.versions is not None else max(newest, revisions.newest)
    return np.round(newest - positions).clip(-1, SETTLED).astype(int)


def _positions(panel: Panel, schema: Schema) -> Float[np.ndarray, "run time"]:
    return schema.axis.positions(schema.local(panel.times, panel.axis.zone))
