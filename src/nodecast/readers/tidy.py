"""From the cells as they stand to a Table, without what is there only for the eye."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from jaxtyping import Bool

from nodecast.data.roles import as_names
from nodecast.errors import NodecastError, listed, require_known
from nodecast.readers.dates import MONTH
from nodecast.readers.options import Options
from nodecast.readers.table import Content, Table, content_of
from nodecast.readers.time_columns import YEARS
from nodecast.readers.words import DATE_PARTS, UNNAMED, Strength, hint, is_one_of

MOST_NOTES = 20  # lines right under a table
NOTE_SHARE = 1 / 3  # of a row's cells, which a note may fill
RowMask = Bool[np.ndarray, " row"]


@dataclass(frozen=True, eq=False)
class Sheet:
    """Cells under their header. `place` names a row in messages. In a `typed` file, some rows are there for looks."""

    frame: pd.DataFrame
    place: str
    options: Options
    typed: bool = False
    same_nodes: bool = True  # as a simulation's Parquet file records it


def sheet_of_frame(frame: pd.DataFrame | pd.Series, options: Options) -> Sheet:
    """An index counts as columns, unless it merely numbers the rows."""
    same_nodes, frame = frame.attrs.get("same_nodes", True), pd.DataFrame(frame)
    if isinstance(frame.columns, pd.MultiIndex):
        raise NodecastError("The table has several levels of column names. Stack it into a long table first.")
    index = frame.index
    if (
        any(index.names)
        or not pd.api.types.is_integer_dtype(index)
        or YEARS[0] <= index.min() <= index.max() <= YEARS[1]
    ):
        unnamed = "time" if index.dtype.kind in "fmM" and "time" not in frame.columns else f"{UNNAMED}0"
        names = [name or (f"{unnamed}.{level}" if level else unnamed) for level, name in enumerate(index.names)]
        frame = frame.reset_index(names=names, drop=set(names) <= set(frame.columns))
    return Sheet(frame, "Row", options, same_nodes=same_nodes)


def tidy(sheet: Sheet, keep_gaps: bool = False) -> tuple[Table, pd.Index]:
    """The table of the rows that hold something, and the lines of the empty rows among them."""
    frame, options, notes = _named(sheet.frame), sheet.options, []
    empty = _empty_rows(frame)
    if sheet.typed and (end := _end_of_table(frame, empty, sheet.place)) < len(frame):
        notes.append(f"notes from {sheet.place.lower()} {frame.index[end]} on")
        frame, empty = _named(frame.iloc[:end]), empty[:end]
    if empty.all():
        raise NodecastError("The table has no rows of data. Give a header and a row for each time.")
    inner = slice(empty.argmin(), len(empty) - empty[::-1].argmin())
    gaps = frame.index[inner].take(np.flatnonzero(empty[inner]))
    if empty.any():
        frame = frame.iloc[inner] if keep_gaps else frame[~empty]
    frame = _without_unmade_readings(frame)
    if "\\" in frame.columns[0]:
        frame = pd.concat([_unpacked(frame.iloc[:, 0]), frame.iloc[:, 1:]], axis=1)
        options = replace(options, drop_flags=True)
    if options.layout is None and not options.time:
        frame = _months_down(_times_as_header(frame))
    return chosen_rows(Table(frame, sheet.place, options, notes), options), gaps


def _named(frame: pd.DataFrame) -> pd.DataFrame:
    """Every column gets a name of its own. One that has neither a name nor a cell goes."""
    names = pd.Index([str(name).strip() or f"{UNNAMED}{number}" for number, name in enumerate(frame.columns, 1)])
    if names.has_duplicates:
        twice = listed(names[names.duplicated()].unique())
        raise NodecastError(f"The column name {twice} stands twice. Give each column its own name.")
    frame = frame.set_axis(names, axis=1)
    unused = [name for name in names if name.startswith(UNNAMED) and _is_empty(frame[name]).all()]
    return frame.drop(columns=unused) if unused else frame


def _is_empty(cells: pd.Series) -> RowMask:
    spaces = cells.dtype.kind == "O" and cells.astype(str).str.strip().eq("")
    return (cells.isna() | spaces).to_numpy(bool)


def _empty_rows(frame: pd.DataFrame) -> RowMask:
    if frame.empty:
        return np.ones(len(frame), bool)
    empty = _is_empty(frame.iloc[:, -1]).copy()  # the last column is mostly full, and leaves few rows to look at
    if empty.any():
        rows = frame[empty]
        marks = [_is_empty(cells) for _, cells in rows.select_dtypes(exclude="number").items()]
        empty[empty] = np.all([rows.select_dtypes("number").isna().all(axis=1), *marks], axis=0)
    return empty


def _end_of_table(frame: pd.DataFrame, empty: RowMask, place: str) -> int:
    """Where the notes under a table start: after an empty row, or in a column of times at the very end."""
    few = max(frame.shape[1] * NOTE_SHARE, 1)

    def is_note(row: int) -> bool:
        cells = frame.iloc[row].dropna()
        contents = [content_of(str(cell).strip()) for cell in cells] if len(cells) <= few else []
        return contents[:1] == [Content.TEXT] and Content.NUMBER not in contents

    if empty.all() or frame.shape[1] < 2:
        return len(frame)
    first = int(empty.argmin())
    after_gaps = first + 1 + np.flatnonzero(empty[first:-1] & ~empty[first + 1 :])
    short = after_gaps[frame.iloc[after_gaps].count(axis=1) <= few] if len(after_gaps) else []
    if (start := next(filter(is_note, short), None)) is not None:
        above = frame.iloc[np.flatnonzero(~empty[:start])[-MOST_NOTES:]]
        if frame.iloc[start + 1 :].count(axis=1).gt(max(above.count(axis=1).median() / 2, 1)).any():
            raise NodecastError(
                f"{place} {frame.index[start]} starts another table or section. Delete it, or pass --lines "
                f":{above.index[-1]} to read only the first."
            )
        return int(start)
    end = len(frame)
    if content_of(str(frame.iloc[first, 0]).strip()) is not Content.TEXT:
        for row in range(len(frame) - 1, max(first, len(frame) - MOST_NOTES), -1):
            if " " in str(frame.iloc[row, 0]).strip() and is_note(row):
                end = row
            elif not empty[row]:
                break
    return end


def _without_unmade_readings(frame: pd.DataFrame) -> pd.DataFrame:
    """An instrument that is stopped early leaves rows with no values at time zero."""
    end = len(frame)
    while end > 1 and re.fullmatch("0?0:00:00", "".join(map(str, frame.iloc[end - 1].dropna())).strip()):
        end -= 1
    return frame.iloc[:end]


def _unpacked(column: pd.Series) -> pd.DataFrame:
    """SDMX's tab-separated tables, which Eurostat uses, pack their keys into one column: `sex,unit,geo\\time`."""
    names = str(column.name).partition("\\")[0].split(",")
    parts = column.astype(str).str.split(",", expand=True)
    return parts.set_axis(names, axis=1) if parts.shape[1] == len(names) else column.to_frame()


def _times_as_header(frame: pd.DataFrame) -> pd.DataFrame:
    """Where the header only counts the readings, a first row called `Time` holds their times."""
    counts = [str(number) for number in range(1, frame.shape[1])]
    if list(frame.columns[1:]) != counts or hint(str(frame.iloc[0, 0]).strip()) != ("time", Strength.SURE):
        return frame
    return _named(frame.iloc[1:].set_axis([frame.columns[0], *frame.iloc[0, 1:].fillna("")], axis=1))


def _months_down(frame: pd.DataFrame) -> pd.DataFrame:
    """A row for each year and a column for each month is one series. Other numbers in the row sum up the year."""
    months = [name for name in frame.columns if re.fullmatch(MONTH, name.lower())]
    if len(months) != 12 or not any(is_one_of(name, DATE_PARTS["year"][0]) for name in frame.columns):
        return frame
    keys = [name for name in frame.columns if hint(name).role or is_one_of(name, DATE_PARTS["year"][0])]
    return frame.melt(keys, months, "month", ignore_index=False).sort_index(kind="stable")


def chosen_rows(table: Table, options: Options) -> Table:
    if not options.where:
        return table
    chosen = np.ones(len(table), bool)
    for name, wanted in options.where.items():
        codes, cells = table.distinct(table.find(name))
        for cell in as_names(wanted):
            require_known(f"{name} called", cell, list(cells.astype(str)))
        chosen &= np.append(cells.astype(str).isin(as_names(wanted)), False)[codes]
    if not chosen.any():
        raise NodecastError("No row meets every --where. Leave one out.")
    return Table(table.frame[chosen], table.place, options, table.notes)
