"""Panel: runs × times × nodes × variables, with their names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int, Shaped
from numpy.typing import ArrayLike

from nodecast.data.roles import Roles, as_names, level_name
from nodecast.data.timeaxis import TimeAxis, as_times
from nodecast.errors import NodecastError, listed
from nodecast.panel.versions import lengths_by_version, until
from nodecast.readers.arrays import read_xarray
from nodecast.readers.frames import read_sheet
from nodecast.readers.grid import Versions
from nodecast.readers.labelled import Labelled
from nodecast.readers.options import Options
from nodecast.readers.tidy import sheet_of_frame
from nodecast.readers.times import requested_times

if TYPE_CHECKING:
    import xarray as xr

MEANING_OPTIONS = ("targets", "past", "known", "static", "kinds", "same_nodes")


@dataclass(frozen=True, eq=False, repr=False)
class Panel:
    """Measurements over time on many nodes. NaN marks a blank, and pads a short run, in its times too."""

    values: Float[np.ndarray, "run time node variable"]
    times: Shaped[np.ndarray, "run time"]
    axis: TimeAxis
    runs: tuple[str, ...]
    nodes: tuple[str, ...]
    variables: tuple[str, ...]
    roles: Roles
    same_nodes: bool = True
    timed: bool = True  # False if the times only number the rows
    source: str = ""  # how a table was understood
    links: tuple[Any, ...] = ()  # a simulation's true networks, [target, source]; models never read them
    node_ids: pd.Series | None = None  # by name, where the nodes came as something other than text
    versions: Versions | None = None  # every report, where the values are the latest of several

    @classmethod
    def from_array(
        cls,
        x: ArrayLike,
        times: Any = None,
        nodes: Sequence[object] | None = None,
        same_nodes: bool = True,
        *,
        variables: Sequence[object] | None = None,
        runs: Sequence[object] | None = None,
        **roles: Any,
    ) -> Panel:
        """`x` is (run, time, node[, variable]), (time, node), or a list of runs of any lengths.

        `times` is one sequence of numbers or dates for all runs, or one for each. `roles` are as in `read`.
        """
        values, lengths = _stack(x)
        stamps, zone = _stack_times(times, lengths)
        run_names = _names("run", runs, values.shape[0])
        node_names = _names("node", nodes, values.shape[2])
        names = (
            ("value",) if variables is None and values.shape[3] == 1 else _names("variable", variables, values.shape[3])
        )
        axis = TimeAxis.infer(stamps, zone)
        panel = cls(
            values,
            stamps,
            axis,
            run_names,
            node_names,
            names,
            Roles.assign(names, **roles),
            same_nodes,
            times is not None,
            node_ids=None if nodes is None else _ids(nodes, node_names),
        )
        panel._check_values()
        return panel

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, **options: Any) -> Panel:
        """A wide, long or transposed table, with the options of `read`."""
        reading, meaning = split_options(options)
        return cls.from_labelled(read_sheet(sheet_of_frame(frame, reading)), **meaning)

    @classmethod
    def from_labelled(cls, data: Labelled, **meaning: Any) -> Panel:
        meaning = {"same_nodes": data.same_nodes, "categories": data.categories, **meaning}
        panel = cls.from_array(data.values, data.times, data.nodes, variables=data.variables, runs=data.runs, **meaning)
        axis = replace(panel.axis, elapsed=data.elapsed)
        return replace(panel, axis=axis, source=data.source, timed=data.timed, versions=data.versions)

    @classmethod
    def from_xarray(cls, data: xr.DataArray | xr.Dataset, same_nodes: bool = True, **options: Any) -> Panel:
        """Dimensions are read by name. `time=`, `node=`, `run=` and `variable=` give other names than these."""
        names = {role: options.pop(role, role) for role in ("run", "time", "node", "variable")}
        return cls.from_labelled(read_xarray(data, names), same_nodes=same_nodes, **options)

    @property
    def lengths(self) -> Int[np.ndarray, " run"]:
        return pd.notna(self.times).sum(1)

    @property
    def mask(self) -> Bool[np.ndarray, "run time node variable"]:
        """Which cells were observed."""
        return ~np.isnan(self.values)

    def select(self, runs: ArrayLike | slice = slice(None), lengths: ArrayLike | None = None) -> Panel:
        """Some of the runs, by position, each cut to its first `lengths` rows. Earlier versions are not kept."""
        index = np.atleast_1d(np.arange(len(self.runs))[runs])  # type: ignore[index]
        kept = self.lengths[index] if lengths is None else np.minimum(self.lengths[index], lengths)
        values, times = self.values[index, : kept.max()], self.times[index, : kept.max()]
        beyond = np.arange(kept.max()) >= kept[:, None]
        values[beyond], times[beyond] = np.nan, None
        links = tuple(self.links[run] for run in index) if len(self.links) > 1 else self.links
        names = tuple(self.runs[run] for run in index)
        return replace(self, values=values, times=times, runs=names, links=links, versions=None)

    def as_of(self, date: Any) -> Panel:
        """Versioned data as it stood on a date, with its versions up to then."""
        if self.versions is None:
            raise NodecastError("The data has only one version. Read a table with an `as_of` column, or pass vintage=.")
        moment, dates = as_times(requested_times([date])[0])[0], self.versions.dates
        if moment.dtype.kind != dates.dtype.kind or moment[0] < dates[0]:
            raise NodecastError(f"There is no version as of {date}. The first is of {pd.Index(dates).astype(str)[0]}.")
        version = int(np.searchsorted(dates, moment[0], "right")) - 1
        return self._in_version(version, lengths_by_version(self.versions)[version])

    def known_at(self, lengths: Int[np.ndarray, " run"]) -> Panel:
        """Each run's first `lengths` rows, as they stood when the latest was first reported. Empty runs are dropped."""
        runs = np.flatnonzero(lengths)
        if self.versions is None:
            return self.select(runs, lengths[runs])
        first, ends = (each[runs, lengths[runs] - 1] for each in (self.versions.first_reports(), self.times))
        return self._in_version(int(first[ends == ends.max()].min()), lengths)

    def with_levels(self, categories: Mapping[str, tuple[str, ...]]) -> Panel:
        """With a variable for each level that a model knows, though this data may hold only some of them."""
        panel = self
        for name in sorted(categories.keys() & self.roles.categories.keys()):
            own = self.roles.categories[name]
            if unseen := [level for level in own if level not in categories[name]]:
                raise NodecastError(
                    f"The covariate {name!r} is {listed(unseen)} here, and the model knows only "
                    f"{listed(categories[name])}. Correct it, or fit again on data that has it."
                )
            variables = [level_name(name, level) for level in categories[name]]
            absent = [variable for variable in variables if variable not in self.variables]
            recorded = self.mask[..., [self.variables.index(level_name(name, level)) for level in own]].any(-1)
            zeros = np.where(recorded, 0.0, np.nan)[..., None].repeat(len(absent), -1)
            values = np.concatenate([panel.values, zeros], -1)
            panel = replace(panel, values=values, variables=(*panel.variables, *absent))
            panel = replace(panel, versions=None) if absent else panel
        return panel

    def to_frame(self) -> pd.DataFrame:
        """The long table: `run` if there are several, `time`, `node`, and a column for each variable."""
        run, row = np.nonzero(pd.notna(self.times))
        count = len(self.nodes)
        keys = {
            "run": pd.Categorical.from_codes(run.repeat(count), self.runs),
            "time": self.axis.labels(self.times[run, row]).repeat(count),
            "node": pd.Categorical.from_codes(np.tile(np.arange(count), len(run)), self.nodes),
        }
        cells = self.values[run, row].reshape(-1, len(self.variables))
        frame = pd.DataFrame(keys | dict(zip(self.variables, cells.T, strict=True)))
        return frame if len(self.runs) > 1 else frame.drop(columns="run")

    def describe(self) -> str:
        shortest, longest = self.lengths.min(), self.lengths.max()
        parts = [f"{len(self.runs)} runs"] if len(self.runs) > 1 else []
        parts += [f"{longest} times" if shortest == longest else f"{shortest} to {longest} times"]
        parts += [_counted(len(self.nodes), "node")]
        parts += [f"{len(self.variables)} variables ({listed(self.variables)})"] if len(self.variables) > 1 else []
        span = f"{self.axis.text(np.nanmin(self.times))} to {self.axis.text(np.nanmax(self.times))}"
        blanks = self.lengths.sum() * self.values[0, 0].size - self.mask.sum()
        text = f"{' × '.join(parts)}, {span}, {self.axis.describe()}, {_counted(blanks, 'blank')}"
        if self.versions:
            text += f", the latest of {_counted(len(self.versions.dates), 'version')}"
        return f"{self.source}: {text}" if self.source else text

    def __repr__(self) -> str:
        return f"<Panel {self.describe()}>"

    def place(self, run: int, row: int, node: int, variable: int = 0) -> str:
        """A cell in words, for a message."""
        text = f"node {self.nodes[node]!r} at time {self.axis.text(self.times[run, row])}"
        text = f"{self.variables[variable]!r} of {text}" if len(self.variables) > 1 else text
        return f"{text} in run {self.runs[run]!r}" if len(self.runs) > 1 else text

    def _in_version(self, version: int, lengths: Int[np.ndarray, " run"]) -> Panel:
        assert self.versions is not None
        versions = until(self.versions, version, lengths)
        rows = self.select(np.flatnonzero(lengths), lengths[lengths > 0])
        return replace(rows, values=versions.values(version), versions=versions)

    def _check_values(self) -> None:
        if np.isinf(self.values).any():
            place = self.place(*np.argwhere(np.isinf(self.values))[0])
            raise NodecastError(f"The value of {place} is infinite. Correct it or leave it blank.")
        for name, kind in self.roles.kinds.items():
            column = self.variables.index(name)
            outside = (self.values[..., column] < kind.low) | (self.values[..., column] > kind.high)
            if outside.any():
                run, row, node = np.argwhere(outside)[0]
                raise NodecastError(
                    f"The value of {self.place(run, row, node, column)} is {self.values[run, row, node, column]:g}, "
                    f"outside its declared {kind.low:g} to {kind.high:g}. Correct it, or declare another kind."
                )


def split_options(options: dict[str, Any]) -> tuple[Options, dict[str, Any]]:
    """The options that say how a table is read, and those that say what its variables mean."""
    meaning = {name: value for name, value in options.items() if name in MEANING_OPTIONS}
    reading = {name: value for name, value in options.items() if name not in MEANING_OPTIONS}
    covariates = tuple(name for role in ("past", "known", "static") for name in as_names(meaning.get(role)))
    kinds = meaning.get("kinds")
    targets = as_names(meaning.get("targets")) + (as_names(list(kinds)) if isinstance(kinds, Mapping) else ())
    return Options.of(**reading, covariates=covariates, targets=targets), meaning


def require_panel(data: object) -> Panel:
    if not isinstance(data, Panel):
        raise NodecastError(
            f"The data must be a Panel, not {type(data).__name__}. Make one with read or Panel.from_frame."
        )
    return data


def _stack(x: Any) -> tuple[Float[np.ndarray, "run time node variable"], list[int]]:
    try:
        ragged = isinstance(x, list | tuple) and len(x) > 0 and np.ndim(x[0]) >= 2
        lengths = [len(run) for run in x] if ragged else []
        if ragged:
            x = [np.concatenate([run, np.full((max(lengths) - len(run), *np.shape(run)[1:]), np.nan)]) for run in x]
        values = np.array(np.ma.filled(x.astype(float), np.nan) if isinstance(x, np.ma.MaskedArray) else x, float)
    except (TypeError, ValueError) as error:
        raise NodecastError(f"The array must hold numbers, with the same nodes in every run: {error}") from None
    if values.ndim not in (2, 3, 4) or not values.size:
        raise NodecastError(f"The array has shape {values.shape}. Give (time, node) or (run, time, node[, variable]).")
    values = values[None] if values.ndim == 2 else values
    return (values[..., None] if values.ndim == 3 else values), lengths or [values.shape[1]] * len(values)


def _stack_times(times: Any, lengths: list[int]) -> tuple[Shaped[np.ndarray, "run time"], str | None]:
    if times is None:
        times = [np.arange(length) for length in lengths]
    elif not len(times) or np.ndim(next(iter(times))) == 0:
        times = [times] * len(lengths)
    if [len(run) for run in times] != lengths:
        raise NodecastError(
            f"The runs have {listed(lengths)} rows, but {listed(map(len, times))} times. Give one a row."
        )
    try:
        rows, zones = zip(*map(as_times, times), strict=True)
    except (TypeError, ValueError) as error:
        raise NodecastError(f"Times must be numbers or dates: {error}") from None
    stamps = np.full((len(rows), max(lengths)), None, rows[0].dtype)
    for run, row in enumerate(rows):
        if not (np.isfinite(row).all() and np.all(row[1:] > row[:-1])):
            raise NodecastError(f"The times of run {run} are blank, repeat or go backwards. Give each once, in order.")
        stamps[run, : len(row)] = row
    return stamps, zones[0]


def _counted(count: int, thing: str) -> str:
    return f"1 {thing}" if count == 1 else f"{count} {thing}s"


def _ids(nodes: Sequence[object], names: tuple[str, ...]) -> pd.Series | None:
    ids = pd.Series(nodes if isinstance(nodes, pd.Index) else list(nodes), list(names))
    return ids if ids.dtype.kind in "iuf" or isinstance(ids.dtype, pd.CategoricalDtype) else None


def _names(what: str, given: Sequence[object] | None, count: int) -> tuple[str, ...]:
    names = tuple(map(str, range(count) if given is None else given))
    if len(names) != count:
        raise NodecastError(f"There are {count} {what}s but {len(names)} names. Give one for each.")
    if len(set(names)) < count:
        twice = [name for name, times in Counter(names).items() if times > 1]
        raise NodecastError(f"The {what} name {listed(twice)} stands twice. Give each {what} its own name.")
    return names
