"""A forecaster that leaves some known covariates to their own regression.

A treatment that was given once, or that acts on each node in its own way, is lost on models that were chosen on a
stretch without it. So its effect is taken out of the history, and put back into the forecast.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nodecast.data.windows import Origins, Window
from nodecast.forecasters.base import Forecaster, Outlook
from nodecast.mechanism.effects import EffectModel
from nodecast.mechanism.exposure import CovariateResponse, exposures


@dataclass(frozen=True, eq=False)
class Treated(Forecaster):
    inner: Forecaster
    response: CovariateResponse
    columns: tuple[int, ...]  # among the known covariates

    def predict(self, origins: Origins, steps: int) -> Window:
        return self.outlook(origins, steps).points

    def outlook(self, origins: Origins, steps: int) -> Outlook:
        series, scaling, columns = origins.series, self.response.scaling, list(self.columns)
        felt = exposures(series, self.response.usual)[:, :, :, columns]
        departure = np.einsum("rsnkh,ntkh->rsnt", felt, self.response.weights[0][:, :, columns])
        untreated = series.values.copy()
        untreated[..., series.unknown + np.array(columns)] = self.response.usual[:, columns]
        targets = untreated[..., : series.targets]
        np.copyto(targets, scaling.undo(scaling.apply(targets) - departure), where=departure != 0)
        outlook = self.inner.outlook(origins.on(series.with_values(untreated)), steps)
        rows = np.minimum(origins.rows[:, None] + np.arange(1, steps + 1), series.lengths[origins.runs, None] - 1)
        points = scaling.undo(scaling.apply(outlook.points) + departure[origins.runs[:, None], rows])
        return Outlook(points, None if outlook.quantiles is None else outlook.quantiles + (points - outlook.points))


def with_treatments(forecaster: Forecaster, effects: EffectModel | None) -> Forecaster:
    if effects is None or effects.covariates is None or not effects.treatments:
        return forecaster
    return Treated(forecaster, effects.covariates, effects.treatments)
