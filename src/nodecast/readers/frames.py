"""From a sheet of cells to a labelled array."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from nodecast.data.timeaxis import as_times
from nodecast.errors import NodecastError
from nodecast.readers.covariates import read_covariates
from nodecast.readers.grid import Grid, Versions
from nodecast.readers.ids import Ids, note_alike, read_ids
from nodecast.readers.keys import ROLES
from nodecast.readers.labelled import Labelled
from nodecast.readers.layout import Layout, infer_layout
from nodecast.readers.options import flags
from nodecast.readers.table import Codes, Content, Table, count_distinct
from nodecast.readers.tidy import Sheet, tidy
from nodecast.readers.times import Times, header_times, read_moments, read_times

EVERY_NODE = "every node"  # in a wide table of covariates alone


def read_sheet(sheet: Sheet) -> Labelled:
    table, gaps = tidy(sheet)
    layout = infer_layout(table)
    if len(gaps) and not layout.timed:
        if sheet.typed:
            raise NodecastError(
                f"{table.place} {gaps[0]} is empty. With no time column it may be a missed step or mere spacing. "
                "Delete it, or add a time column."
            )
        table, _ = tidy(sheet, keep_gaps=True)
    labelled = arrange(table, layout)
    if not sheet.typed:
        labelled = replace(labelled, nodes=_in_own_type(labelled.nodes or [], _typed_nodes(sheet.frame, table, layout)))
    return replace(labelled, same_nodes=sheet.same_nodes)


def arrange(table: Table, layout: Layout) -> Labelled:
    every_key = [*layout.time, *(name for names in layout.keys.values() for name in names)]
    ids = {
        role: read_ids(table, names, tuple(key for key in every_key if key not in names))
        for role in ROLES
        if (names := layout.keys[role])
    }
    vintages = read_moments(table, layout.keys["vintage"][0]) if layout.keys["vintage"] else None
    times = _times(table, layout, ids)
    cells, measures, rows = table.numbers(layout.values), list(layout.values), pd.RangeIndex(len(table))
    covariates, covariate_names, categories = read_covariates(table)
    if layout.kind == "transposed":  # a row for each cell
        rows = rows.repeat(len(measures))
        times = times._replace(codes=np.tile(times.codes, len(table)))
        ids = {role: Ids(each.codes[rows], each.names) for role, each in ids.items()}
        cells, measures, covariates = cells.reshape(-1, 1), ["value"], covariates[rows]
    elif not ids and not vintages and len(times.times) < len(table) and times.times.dtype.kind != "M":
        ids = _restarts(times.codes)
    cells = np.hstack([cells, covariates]) if covariate_names else cells
    grid, run_times = Grid.of(cells, len(measures), times, ids)
    versions = Versions(grid, vintages.codes[rows], as_times(vintages.times)[0]) if vintages else None
    places = grid.slots.astype(np.int64) * len(versions.dates) + versions.codes if versions else grid.slots
    _require_no_doubles(table, layout, places, rows, times, ids)
    values = versions.values(len(versions.dates)) if versions else grid.values()
    nodes, variables = _names(ids, measures)
    return Labelled(
        [run[: len(stamps)] for run, stamps in zip(values, run_times, strict=True)] if len(values) > 1 else values,
        run_times,
        nodes,
        [*variables, *covariate_names],
        ids["run"].names if "run" in ids else None,
        timed=layout.timed,
        source=layout.describe(table),
        elapsed=times.unit,
        categories=categories,
        versions=versions,
    )


def _times(table: Table, layout: Layout, ids: dict[str, Ids]) -> Times:
    if layout.kind == "transposed":
        return header_times(layout.values, table.options)
    if layout.time:
        return read_times(table, layout.time)
    series = [each.codes for each in ids.values()] or np.zeros(len(table))
    steps = pd.Series(np.arange(len(table))).groupby(series).cumcount().to_numpy()
    return Times(steps, pd.RangeIndex(steps.max() + 1))


def _restarts(steps: Codes) -> dict[str, Ids]:
    """Runs from a time column that keeps going back to its start. Anything less tidy is a duplicate row."""
    runs = np.cumsum(steps == 0) - 1
    if steps[0] or np.bincount(runs).min() < 2 or np.any((np.diff(steps) <= 0) & (np.diff(runs) == 0)):
        return {}
    return {"run": Ids(runs, [str(run + 1) for run in range(runs[-1] + 1)])}


def _require_no_doubles(
    table: Table, layout: Layout, places: Codes, rows: pd.Index, times: Times, ids: dict[str, Ids]
) -> None:
    if count_distinct(places) == len(places):
        return
    again = int(pd.Series(places).duplicated().argmax())
    first, second = rows[np.argmax(places == places[again])], rows[again]
    time = times.times[[times.codes[again]]].astype(str)[0]
    if first == second:
        raise NodecastError(f"The header has the time {time} twice. Delete or correct one.")
    what = [f"time {time}", *(f"{role} {each.names[each.codes[again]]!r}" for role, each in ids.items())]
    raise NodecastError(
        f"{table.line(second)} is a duplicate of {table.line(first).lower()} ({', '.join(what)}). "
        f"{_remedy_for_doubles(table, layout, [first, second])}"
    )


def _remedy_for_doubles(table: Table, layout: Layout, rows: list[int]) -> str:
    """Offers the first column of dates or text in which the two rows differ."""
    for name in table.free:
        content = table.content(name)
        if name in layout.time or content not in (Content.TEXT, Content.DATE):
            continue
        if len(set(table.distinct(name).codes[rows])) == 1:
            continue
        if content is Content.DATE:
            return f"Delete one, or pass {flags('vintage', [name])} if the later report revises the earlier."
        as_nodes, as_runs = (flags(role, [*layout.keys[role], name]) for role in ("node", "run"))
        return f"Delete one or, if {name!r} tells series apart, pass {as_nodes}, or {as_runs}."
    return "Delete one, or add a column that tells them apart."


def _names(ids: dict[str, Ids], measures: list[str]) -> tuple[list[str], list[str]]:
    """Value columns are nodes in a wide table, and variables otherwise."""
    if "node" not in ids:
        note_alike(measures)
        return (measures, ["value"]) if measures else ([EVERY_NODE], [])
    if "variable" not in ids:
        return ids["node"].names, measures
    kinds = ids["variable"].names
    return ids["node"].names, kinds if len(measures) == 1 else [f"{kind} {name}" for kind in kinds for name in measures]


def _typed_nodes(frame: pd.DataFrame, table: Table, layout: Layout) -> pd.Index:
    if layout.kind == "wide":
        return pd.Index([name for name in frame.columns if not isinstance(name, str)])
    column = table.frame[layout.keys["node"][0]]
    own_type = column.dtype.kind in "iuf" or isinstance(column.dtype, pd.CategoricalDtype)
    return pd.Index(column.unique() if own_type else [])


def _in_own_type(names: Sequence[object], typed: pd.Index) -> Sequence[object]:
    """A frame's node 7 is named `7`, and an export gives it back as 7."""
    text = pd.Index([str(each) for each in typed], dtype=object)
    positions = text.get_indexer(names) if text.is_unique else np.array([-1])
    return typed[positions] if positions.min() >= 0 else names
