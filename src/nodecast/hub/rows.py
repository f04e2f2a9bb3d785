"""The rows of a submission. All of them are read off one forecast and its paths."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from nodecast.data.timeaxis import ON_GRID
from nodecast.errors import NodecastError, listed, warn
from nodecast.hub.calendar import Calendar, days, iso
from nodecast.hub.locations import Locations
from nodecast.hub.meanings import Meaning
from nodecast.hub.plan import Entry
from nodecast.hub.tasks import HORIZON, ModelTask, Output
from nodecast.pipeline.forecast import Forecast
from nodecast.pipeline.questions import band_counts
from nodecast.pipeline.span import Span, recent_past

TYPE, ID, VALUE = "output_type", "output_type_id", "value"
USUAL_SAMPLES = 100
RAREST = 0.001  # stands in for the quantiles at 0 and 1
UNSEEN_PATHS = 0.5  # that each category is given, as a chance of zero would be scored without mercy

Paths = Float[np.ndarray, "path horizon place"]
Answer = tuple[list[Any], Float[np.ndarray, "id horizon place"]]


@dataclass(frozen=True, eq=False)
class Rows:
    calendar: Calendar
    locations: Locations
    forecast: Forecast
    _peaks: dict[Any, tuple[Span, np.ndarray, np.ndarray]] = field(default_factory=dict)  # by season

    def table(self, entries: Sequence[Entry]) -> pd.DataFrame:
        """With the hub's own values in the task ids: dates are text, and a blank is None."""
        parts, first_sample = [], 1
        for task in dict.fromkeys(entry.task for entry in entries):
            own = [entry for entry in entries if entry.task is task]
            for output in task.outputs:
                if blocks := [self._block(entry, output) for entry in own if output in entry.outputs]:
                    rows = pd.concat(blocks, ignore_index=True)
                    if output.sampling and not output.ids.values:
                        rows, first_sample = _with_sample_ids(rows, task, output, first_sample)
                    parts.append(rows)
        table = pd.concat(parts, ignore_index=True)
        if (blank := table[VALUE].isna()).any():
            places = table.loc[blank, self.locations.column or TYPE].unique()
            warn(f"Some targets are left out for {listed(places)}, for want of values or of a population.")
        return table[~blank].reset_index(drop=True)

    def _block(self, entry: Entry, output: Output) -> pd.DataFrame:
        ids, values = self._answer(entry, output)
        place, step, which = np.indices(values.shape[::-1]).reshape(3, -1)
        columns = dict.fromkeys(self.calendar.rounds.columns) | entry.keys | {TYPE: output.name}
        columns[ID] = np.array(ids, object)[which]
        if entry.dates:
            columns[HORIZON] = np.array(list(entry.dates), object)[step]
            if entry.task.end_column:
                columns[entry.task.end_column] = np.array([*map(iso, entry.dates.values())], object)[step]
        rows = pd.DataFrame(columns, dtype=object).assign(**{VALUE: values.T.ravel()})
        if (column := self.locations.column) and entry.task.values(column):
            rows[column] = pd.Series(np.array(self.locations.codes, object)[place], dtype=object)
            rows = rows[rows[column].isin(entry.task.values(column))]
        return rows

    def _answer(self, entry: Entry, output: Output) -> Answer:
        if entry.meaning is Meaning.PEAK_TIME:
            return self._peak_chances(entry, output)
        if entry.season:
            paths = self._chosen(self._peak(entry.season)[1][:, 0, None], entry)
        else:
            paths = self._paths_at(list(entry.dates.values()), entry)
        if entry.edges is not None:
            changes = paths - self._paths_at([entry.baseline], entry) if entry.baseline else paths
            edges = entry.edges[:, None] / entry.factors[:, None]
            edges = np.sign(edges) * np.maximum(np.abs(edges), entry.least_change)
            counts = np.moveaxis(band_counts(changes, edges, np.sign(edges)), -1, 0)
            return entry.categories, _chances(counts, np.isnan(changes[0] + entry.factors))
        ids, values = self._summary(entry, output, paths * entry.factors)
        stays_count = entry.variable in self.forecast.sums.counts and np.all(entry.factors == 1)
        if output.whole or (stays_count and output.name in ("quantile", "median")):
            values = values.round()
        return ids, values.clip(output.low, output.high) + 0.0

    def _summary(self, entry: Entry, output: Output, paths: Paths) -> Answer:
        if output.sampling:
            count = int(np.clip(USUAL_SAMPLES, output.sampling.fewest, output.sampling.most))
            if count > len(paths):
                raise NodecastError(f"The hub takes {count} samples, and {len(paths)} are drawn. Use --skip sample.")
            return list(output.ids.values or range(count)), paths[:count]
        if output.name == "mean":
            return [None], paths.mean(0, keepdims=True)
        ids = sorted(output.ids.values, key=float) or [None]
        if output.name == "cdf":
            return ids, np.stack([np.where(np.isnan(paths[0]), np.nan, np.mean(paths <= float(at), 0)) for at in ids])
        levels = np.clip([0.5 if level is None else float(level) for level in ids], RAREST, 1 - RAREST)
        values = np.quantile(paths, levels, 0)
        leads = np.array([self.calendar.lead_of(date) for date in entry.dates.values()], int)
        if (ahead := np.flatnonzero(leads > 0)).size:  # these need no paths, and so are exact
            exact = self._chosen(self.forecast.quantiles(levels.tolist())[:, 0], entry)
            values[:, ahead] = exact[:, leads[ahead] - 1] * entry.factors
        return ids, values

    def _peak_chances(self, entry: Entry, output: Output) -> Answer:
        span, sizes, rows = self._peak(entry.season)
        when = self._chosen(rows[:, 0, None], entry)
        row_of = {iso(date): row for row, date in enumerate(days(self.forecast.axis, span.times))}
        counts = np.stack([np.sum(when == row_of.get(date, -1), 0) for date in output.ids.values])
        return list(output.ids.values), _chances(counts, np.isnan(self._chosen(sizes[:1, 0, None], entry)[0]))

    def _peak(self, season: Any) -> tuple[Span, np.ndarray, np.ndarray]:
        if season not in self._peaks:
            first, last = (np.array([self.calendar.steps_to(date)]) for date in season)
            span = Span(self.forecast, first - ON_GRID, last + ON_GRID)
            self._peaks[season] = (span, *span.peaks())
        return self._peaks[season]

    @cached_property
    def _paths(self) -> Float[np.ndarray, "path lead node variable"]:
        return np.concatenate(list(self.forecast.batches()))[:, 0]

    def _paths_at(self, dates: Sequence[pd.Timestamp], entry: Entry) -> Paths:
        """A date that has passed has its known value on every path."""
        leads = [self.calendar.lead_of(date) for date in dates]
        past = recent_past(self.forecast, np.arange(max(-min(leads), 0) + 1))[0][0]
        past[0] = self.forecast.latest[0, 0]
        shape = self._paths[:, 0].shape
        cells = [self._paths[:, lead - 1] if lead > 0 else np.broadcast_to(past[-lead], shape) for lead in leads]
        return self._chosen(np.stack(cells, 1), entry)

    def _chosen(self, cells: np.ndarray, entry: Entry) -> np.ndarray:
        """The hub's places and the entry's variable, from the last two axes."""
        variables = self.forecast.variables
        return cells[..., self.locations.nodes, variables.index(entry.variable) if len(variables) > 1 else 0]


def _chances(counts: Int[np.ndarray, "id horizon place"], blank: np.ndarray) -> Float[np.ndarray, "id horizon place"]:
    padded = counts + UNSEEN_PATHS
    return np.where(blank, np.nan, padded / padded.sum(0))


def _with_sample_ids(rows: pd.DataFrame, task: ModelTask, output: Output, first: int) -> tuple[pd.DataFrame, int]:
    """Each of the hub's units gets ids of its own, in the order of the paths. Also the next id that is free."""
    units = [name for name in (output.sampling and output.sampling.units) or () if name in task.ids]
    unit = rows[units].astype(str).groupby(units, sort=False, dropna=False).ngroup() if units else 0
    ids = first + unit * (rows[ID].max() + 1) + rows[ID].astype(int)
    return rows.assign(**{ID: ids.astype(object)}), int(ids.max()) + 1
