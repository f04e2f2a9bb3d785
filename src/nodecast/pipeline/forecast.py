"""Forecast: values, intervals and sample paths, in the user's names, times and units."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from jaxtyping import Float, Shaped

from nodecast.data.normal import scores_at
from nodecast.data.timeaxis import TimeAxis
from nodecast.errors import NodecastError, require_count, warn
from nodecast.panel import Panel
from nodecast.pipeline import questions
from nodecast.pipeline.prediction import Prediction
from nodecast.pipeline.questions import Edges, Threshold
from nodecast.pipeline.sums import Groups, Sums
from nodecast.pipeline.what_if import Difference
from nodecast.resources import require_memory
from nodecast.uncertainty.levels import LEVELS, interval_quantiles

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

Cells = Float[np.ndarray, "run time node variable"]
BYTES_PER_DRAW = 80.0
MOST_PATHS, FEWEST_PATHS = 4000, 400  # behind the bounds of a total, and the answer to a question
DRAWS, DRAWS_AT_ONCE = 20_000_000, 1_000_000  # a large forecast gets fewer paths, a batch at a time


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """A what-if also carries its `baseline`, and their `difference`."""

    values: Cells
    model: str
    source: Prediction | Difference
    sums: Sums
    baseline: Forecast | None = None
    difference: Forecast | None = None
    notes: tuple[str, ...] = ()
    changes: tuple[str, ...] = ()  # a what-if's settings, in words
    changed_nodes: tuple[str, ...] = ()  # the nodes that it holds or pushes

    @classmethod
    def of(cls, source: Prediction | Difference, model: str, **parts: Any) -> Forecast:
        sums = Sums.of(source.request, bounded=isinstance(source, Prediction))
        # A copy, so that a user's edits do not move the intervals.
        return cls(_arranged(sums, source.centre).copy(), model, source, sums, **parts)

    def with_groups(self, groups: Groups) -> Forecast:
        """With a further node for each group, as in `{"North": ["Vas", "Zala"]}`: their sum on every path."""
        sums = self.sums.with_groups(groups)
        baseline, difference = (part and part.with_groups(groups) for part in (self.baseline, self.difference))
        values = _arranged(sums, self.source.centre)
        return replace(self, values=values, sums=sums, baseline=baseline, difference=difference)

    @property
    def times(self) -> Shaped[np.ndarray, "run time"]:
        return self.source.request.times

    @property
    def axis(self) -> TimeAxis:
        return self.source.request.axis

    @property
    def history(self) -> Panel:
        return self.sums.history

    @property
    def runs(self) -> tuple[str, ...]:
        return self.history.runs

    @property
    def nodes(self) -> tuple[str, ...]:
        return self.history.nodes

    @property
    def totals(self) -> tuple[str, ...]:
        """The nodes that are sums of others: the data's own, and groups."""
        return tuple(total.name for total in self.sums.totals)

    @property
    def variables(self) -> tuple[str, ...]:
        return self.history.roles.targets

    def quantiles(self, levels: Sequence[float]) -> Float[np.ndarray, "level run time node variable"]:
        """`levels` lie between 0 and 1."""
        chances = np.atleast_1d(np.asarray(levels, float))
        if not np.all((chances > 0) & (chances < 1)):
            raise NodecastError(f"Quantile levels lie between 0 and 1, such as 0.1 and 0.9, not {chances.tolist()}.")
        rarest, count = min(chances.min(), 1 - chances.max()), self.source.calibration.count
        if rarest * (count + 1) < 1:
            warn(
                f"Only about {count} held-out errors stand behind the {rarest:g} quantile, which needs "
                f"{1 / rarest - 1:.0f}. Treat that bound as rough."
            )
        scores = scores_at(chances).reshape(-1, 1, 1, 1, 1)
        quantiles = _arranged(self.sums, self.source.at(scores, whole_paths=False))
        if self.totals:  # bounds do not add
            quantiles[..., self.sums.columns, :] = np.quantile(self._paths_of_totals, chances, 0, method="nearest")
        return quantiles

    def interval(self, level: float = 80) -> tuple[Cells, Cells]:
        """The central interval that holds `level` percent, widened where it would miss the forecast itself."""
        low, high = self.quantiles(interval_quantiles(level))
        centre = _arranged(self.sums, self.source.centre)
        return np.minimum(low, centre), np.maximum(high, centre)

    def sample(self, paths: int = 1000, seed: int = 0) -> Float[np.ndarray, "path run time node variable"]:
        """Joint paths, on each of which the `totals` are the sums of their parts."""
        require_count("paths", paths)
        require_memory(BYTES_PER_DRAW * paths * self._draws_per_path, f"Drawing {paths:,} paths", "Ask for fewer.")
        return self._draw(paths, np.random.default_rng(seed))

    def chance(self, above: Threshold | None = None, below: Threshold | None = None) -> pd.DataFrame:
        """The `probability` of lying beyond a threshold at each time, and of having passed it `by_then`."""
        return questions.chance(self, above, below)

    def peak(self, start: Any = None, end: Any = None, levels: Sequence[float] = LEVELS) -> pd.DataFrame:
        """The size and the time of each node's highest value, seen or to come. By default, in the present wave."""
        return questions.peak(self, start, end, levels)

    def peak_times(self, start: Any = None, end: Any = None) -> pd.DataFrame:
        """Each time's `probability` of being that of the `peak`."""
        return questions.peak_times(self, start, end)

    def total(self, start: Any = None, end: Any = None, levels: Sequence[float] = LEVELS) -> pd.DataFrame:
        """Each node's sum over a span, which may start in the past. By default, over the forecast."""
        return questions.total(self, start, end, levels)

    def change(self, edges: Edges, percent: bool = False, names: Sequence[str] | None = None) -> pd.DataFrame:
        """The chance of each band of change from the latest value, a column a band."""
        return questions.change(self, edges, percent, names)

    @property
    def latest(self) -> Float[np.ndarray, "run 1 node variable"]:
        """The values that the forecast starts from, with estimates for those that are blank."""
        if not isinstance(self.source, Prediction):
            return np.zeros_like(self.values[:, :1])
        parts = _rounded(self.source.start, self.source.request.schema.targets, self.sums.counts)
        return _rounded(self.sums.in_user_order(parts), self.variables, self.sums.counts)

    def batches(self) -> Iterator[Float[np.ndarray, "_path run time node variable"]]:
        """The paths behind totals and questions. They are the same each time, and counts are whole on them."""
        paths = int(np.clip(DRAWS // self._draws_per_path, FEWEST_PATHS, MOST_PATHS))
        size, rng = max(DRAWS_AT_ONCE // self._draws_per_path, 1), np.random.default_rng(0)
        for start in range(0, paths, size):
            yield self._draw(min(size, paths - start), rng, self.sums.counts)

    @cached_property
    def _paths_of_totals(self) -> Float[np.ndarray, "path run time total variable"]:
        return np.concatenate([batch[..., self.sums.columns, :] for batch in self.batches()])

    @property
    def _draws_per_path(self) -> int:
        return self.values[:, 0].size * max(self.source.request.steps, self.source.calibration.horizon)

    def _draw(
        self, paths: int, rng: np.random.Generator, rounded: tuple[str, ...] = ()
    ) -> Float[np.ndarray, "path run time node variable"]:
        source, calibration, shape = self.source, self.source.calibration, self.source.centre.shape
        scores = calibration.copula.scores(
            paths, source.request.leads, shape[2] * shape[3], calibration.sizes.growth, rng
        )
        cells = source.at(scores.reshape(paths, *shape), whole_paths=True)
        if not rounded:
            return _arranged(self.sums, cells, rng)
        parts = _rounded(cells, source.request.schema.targets, rounded)  # first, so that the totals still add up
        return _rounded(_arranged(self.sums, parts, rng), self.variables, rounded)

    def to_frame(self, levels: Sequence[float] = LEVELS) -> pd.DataFrame:
        """`node, time, forecast` and the bounds, with `run` and `variable` in front where there are several."""
        columns = self.columns(levels)
        if self.baseline and self.difference:
            columns |= self.baseline.columns(levels, "baseline", "baseline-")
            columns |= self.difference.columns(levels, "difference", "difference-")
        return self.without_lone_keys(self.table(columns))

    def without_lone_keys(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.drop(
            columns=[name for name, labels in (("run", self.runs), ("variable", self.variables)) if len(labels) == 1]
        )

    def table(
        self, columns: dict[str, Shaped[np.ndarray, "run time node variable"]], timed: bool = True
    ) -> pd.DataFrame:
        """Cells as rows of `run, variable, node`, the forecast's `time` if they are `timed`, and the given columns."""
        cells = next(iter(columns.values()), self.values)
        run, variable, node, step = np.indices(cells.transpose(0, 3, 2, 1).shape).reshape(4, -1)
        keys = {
            "run": pd.Index(self.runs)[run],
            "variable": pd.Index(self.variables)[variable],
            "node": pd.Index(self.nodes)[node],
        }
        if timed:
            keys["time"] = self.axis.labels(self.times)[run * self.times.shape[1] + step]
        return pd.DataFrame(keys | {name: cells.transpose(0, 3, 2, 1).ravel() for name, cells in columns.items()})

    def to_nixtla(self, levels: Sequence[float] = LEVELS) -> pd.DataFrame:
        from nodecast.report.exports import forecast_to_nixtla

        return forecast_to_nixtla(self, levels)

    def to_hubverse(
        self, reference_date: Any = None, target: str | None = None, levels: Sequence[float] | None = None
    ) -> pd.DataFrame:
        from nodecast.report.exports import to_hubverse

        return to_hubverse(self, reference_date, target, levels)

    def to_xarray(self, levels: Sequence[float] = LEVELS) -> xr.Dataset:
        from nodecast.report.exports import to_xarray

        return to_xarray(self, levels)

    def plot(
        self,
        nodes: Sequence[str] | None = None,
        run: str | None = None,
        variable: str | None = None,
        truth: Panel | None = None,
    ) -> Figure:
        """Fans for the given nodes, or for a dozen that span the sizes."""
        from nodecast.report.plots import plot_forecast

        return plot_forecast(self, nodes, run, variable, truth)

    def _repr_html_(self) -> str:
        from nodecast.report.notebook import forecast_html

        return forecast_html(self)

    def __repr__(self) -> str:
        return f"<Forecast by {self.model}: (run, time, node, variable) = {self.values.shape}>"

    def columns(self, levels: Sequence[float] = LEVELS, name: str = "forecast", prefix: str = "") -> dict[str, Cells]:
        """The values and their bounds, by column name."""
        columns = {name: self.values}
        for level in levels:
            columns[f"{prefix}lo-{level:g}"], columns[f"{prefix}hi-{level:g}"] = self.interval(level)
        return columns


def _arranged(
    sums: Sums, cells: Float[np.ndarray, "*draw run lead part target"], rng: np.random.Generator | None = None
) -> Float[np.ndarray, "*draw run time node target"]:
    return sums.in_user_order(sums.request.in_asked_order(cells), rng)


def _rounded(
    cells: Float[np.ndarray, "*cell variable"], variables: Sequence[str], counts: Sequence[str]
) -> Float[np.ndarray, "*cell variable"]:
    return np.where([name in counts for name in variables], cells.round(), cells)
