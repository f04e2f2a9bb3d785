"""From a table to a labelled array."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from nodecast.data.names import natural_order
from nodecast.data.roles import Names, as_names
from nodecast.errors import NodecastError, listed
from nodecast.readers.dates import parse_times
from nodecast.readers.labelled import Labelled
from nodecast.readers.layout import NO_TIME, UNNAMED, Layout, find_column, infer_layout
from nodecast.readers.numbers import find_decimal, to_numbers
from nodecast.resources import require_memory

Codes = Int[np.ndarray, " row"]


def from_pandas(frame: pd.DataFrame | pd.Series, place: str = "Row", **options: object) -> Labelled:
    """A named or dated index counts as columns. So does any other that does not merely number the rows."""
    frame = pd.DataFrame(frame)
    labelled = any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index)
    if isinstance(frame.columns, pd.MultiIndex):
        raise NodecastError("The table has several levels of column names. Stack it into a long table first.")
    if labelled:
        unnamed = "time" if frame.index.dtype.kind in "fmM" else "index"
        names = [name or unnamed + "_" * level for level, name in enumerate(frame.index.names)]
        frame = frame.reset_index(names=names, drop=set(names) <= set(frame.columns))
    return from_table(frame.set_axis([str(name) for name in frame.columns], axis=1), place, **options)  # type: ignore[arg-type]


def from_table(
    frame: pd.DataFrame,
    place: str,
    *,
    layout: str | None = None,
    time: str | None = None,
    node: str | None = None,
    run: str | None = None,
    variable: str | None = None,
    value: Names = None,
    covariates: tuple[str, ...] = (),
    decimal: str | None = None,
    day_first: bool | None = None,
    date_format: str | None = None,
    timezone: str | None = None,
    spacers: bool = False,
) -> Labelled:
    """`place` names a row in messages. With `spacers`, as in a typed file, an empty row may be there for looks."""
    frame, empty = _without_empty_parts(frame)
    columns = list(frame.columns)
    named = {"time": time, "node": node, "run": run, "variable": variable}
    keys = {
        role: name and name if name in (None, NO_TIME) else find_column(name, columns) for role, name in named.items()
    }
    chosen = tuple(find_column(name, columns) for name in as_names(value))
    covariates = tuple(name for name in covariates if name in columns)
    filled = frame[~empty] if empty.any() else frame
    plan = infer_layout(filled, layout, keys, chosen, covariates)
    if plan.time or plan.kind == "transposed":
        frame = filled
    elif spacers and empty.any():
        raise NodecastError(
            f"{place} {frame.index[empty.argmax()]} is empty. With no time column it may be a missed step or mere "
            "spacing. Delete it, or add a time column."
        )
    measured = [*(name for name in plan.values if name not in covariates), *covariates]
    typed = [name for name, kind in frame.dtypes[measured].items() if not pd.api.types.is_numeric_dtype(kind)]
    mark = decimal or find_decimal(
        cell.strip() for name in typed for cell in frame[name].dropna() if isinstance(cell, str)
    )
    cells = frame[measured].assign(**{name: to_numbers(frame[name], mark, place) for name in typed}).to_numpy(float)

    lines = frame.index
    spelling = (mark, day_first, date_format, timezone)
    with ThreadPoolExecutor(1) as pool:  # in a long table, the times and the ids each take as long as the numbers
        timing = pool.submit(parse_times, frame[plan.time], place, *spelling) if plan.time else None
        ids = {role: _ids(frame[name], place) for role in ("run", "node", "variable") if (name := getattr(plan, role))}
    if plan.kind == "transposed":
        header = pd.Series(measured, range(1, len(measured) + 1))
        steps, times = parse_times(header, "The header's time", *spelling)
        ids = {role: (codes.repeat(len(steps)), names) for role, (codes, names) in ids.items()}
        steps, lines, cells, measured = (
            np.tile(steps, len(frame)),
            lines.repeat(len(steps)),
            cells.reshape(-1, 1),
            ["value"],
        )
    elif timing:
        steps, times = timing.result()
    else:
        group = [codes for codes, _ in ids.values()] or np.zeros(len(frame))
        steps = pd.Series(np.arange(len(frame))).groupby(group).cumcount().to_numpy()
        times = pd.RangeIndex(steps.max() + 1)
    if not ids and len(times) < len(steps) and times.dtype.kind != "M":
        ids = _restarts(steps, cells[:, : len(measured) - len(covariates)], measured)

    values, run_times = _scatter(cells, steps, times, ids, lines, place)
    nodes, variables, values = _name_axes(values, plan, ids, measured, len(covariates))
    return Labelled(
        [run[: len(stamps)] for run, stamps in zip(values, run_times, strict=True)] if len(values) > 1 else values,
        run_times,
        nodes,
        variables,
        ids["run"][1] if "run" in ids else None,
        timed=bool(plan.time or plan.kind == "transposed"),
        source=plan.describe(),
    )


def _without_empty_parts(frame: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """Drop unnamed empty columns and the empty rows at both ends; also say which remaining rows are empty."""
    names = [name.strip() or f"{UNNAMED}{number}" for number, name in enumerate(frame.columns, 1)]
    if twice := pd.Index(names)[pd.Index(names).duplicated()].tolist():
        raise NodecastError(f"The column name {listed(twice)} stands twice. Give each column its own name.")
    frame = frame.set_axis(names, axis=1)
    frame = frame.drop(columns=[name for name in names if name.startswith(UNNAMED) and frame[name].isna().all()])
    empty = np.ones(len(frame), bool)
    for name in reversed(frame.columns):  # the last column is mostly full, and leaves few rows to look at
        if not empty.any():
            break
        cells = frame[name] if empty.all() else frame[name][empty]
        spaces = cells.dtype.kind == "O" and cells.astype("str").str.strip().eq("")
        empty[empty] = cells.isna() | spaces
    if empty.all():
        raise NodecastError("The table has no rows of data. Give a header and a row for each time.")
    inner = slice(empty.argmin(), len(empty) - empty[::-1].argmin())
    return frame.iloc[inner], empty[inner]


def _ids(column: pd.Series, place: str) -> tuple[Codes, list[str]]:
    """Ids as text, in an order that does not depend on the order of the rows."""
    codes, cells = pd.factorize(column)
    if (codes < 0).any():
        raise NodecastError(
            f"{place} {column.index[codes.argmin()]}: {column.name!r} is blank. Fill it in on every row."
        )
    typed = [str(cell).strip() for cell in cells]
    names = sorted(set(typed), key=natural_order)
    return codes if typed == names else pd.Index(names).get_indexer(typed)[codes], names


def _restarts(
    steps: Codes, cells: Float[np.ndarray, "row column"], names: list[str]
) -> dict[str, tuple[Codes, list[str]]]:
    """Runs from a time column that keeps going back to its start. Anything less tidy is a duplicate row."""
    runs = np.cumsum(steps == 0) - 1
    if steps[0] or np.bincount(runs).min() < 2 or np.any((np.diff(steps) <= 0) & (np.diff(runs) == 0)):
        return {}
    changes = np.diff(cells, axis=0) != 0
    if (marks := np.all(changes == (np.diff(runs) > 0)[:, None], 0)).any():
        raise NodecastError(
            f"Column {names[marks.argmax()]!r} may name the nodes or the runs. Pass --node or --run with it."
        )
    return {"run": (runs, [str(run + 1) for run in range(runs[-1] + 1)])}


def _scatter(
    cells: Float[np.ndarray, "row column"],
    steps: Codes,
    times: pd.Index,
    ids: dict[str, tuple[Codes, list[str]]],
    lines: pd.Index,
    place: str,
) -> tuple[Float[np.ndarray, "run time node variable column"], list[pd.Index]]:
    """Put each row in its place. A run has only the times that stand in its own rows."""
    (run, runs), (node, nodes), (variable, variables) = (
        ids.get(role, (0, [""])) for role in ("run", "node", "variable")
    )
    row, run_times = steps, [times]
    if len(runs) > 1:
        pair, pairs = pd.factorize(run * len(times) + steps, sort=True)
        starts = np.searchsorted(pairs, np.arange(len(runs)) * len(times))
        row, run_times = pair - starts[run], [times[part] for part in np.split(pairs % len(times), starts[1:])]
    shape = (len(runs), max(map(len, run_times)), len(nodes), len(variables))
    require_memory(
        24 * np.prod(shape, dtype=float) * cells.shape[1], f"A table of {shape[1]} times by {shape[2]} nodes"
    )
    slot = row
    for codes, size in ((node, shape[2]), (variable, shape[3])):
        slot = slot * size + codes if size > 1 else slot
    slot = slot + run * np.prod(shape[1:]) if len(runs) > 1 else slot
    in_order = len(slot) == np.prod(shape) and np.all(slot[1:] > slot[:-1])
    if in_order:
        return cells.reshape(*shape, -1), run_times
    if np.bincount(slot).max() > 1:
        again = int(pd.Series(slot).duplicated().argmax())
        what = [f"time {times[[steps[again]]].astype(str)[0]}"]
        what += [f"{role} {names[codes[again]]!r}" for role, (codes, names) in ids.items()]
        raise NodecastError(
            f"{place} {lines[again]} is a duplicate of {place.rpartition(' ')[2].lower()} "
            f"{lines[np.argmax(slot == slot[again])]} ({', '.join(what)}). Delete one, or name the column that tells "
            "them apart with --node or --run."
        )
    values = np.full((np.prod(shape), cells.shape[1]), np.nan)
    values[slot] = cells
    return values.reshape(*shape, -1), run_times


def _name_axes(
    values: Float[np.ndarray, "run time node variable column"],
    plan: Layout,
    ids: dict[str, tuple[Codes, list[str]]],
    measured: list[str],
    covariates: int,
) -> tuple[list[str], list[str], Float[np.ndarray, "run time node variable"]]:
    """Value columns are nodes in a wide table, where each covariate applies to every node, and variables otherwise."""
    own = len(measured) - covariates
    if plan.kind == "wide":
        cells = values[:, :, 0, 0]
        shared = np.broadcast_to(cells[:, :, None, own:], (*cells.shape[:2], own, covariates))
        stacked = np.concatenate([cells[..., :own, None], shared], -1) if covariates else cells[..., None]
        return measured[:own], ["value", *measured[own:]], stacked
    if "variable" not in ids:
        return ids["node"][1], measured, values[..., 0, :]
    if len(measured) > 1:
        raise NodecastError(
            f"With a column of variable names, only one of {listed(measured)} can be read. Pass --value."
        )
    return ids["node"][1], ids["variable"][1], values[..., 0]
