"""Writing tables and networks."""

from __future__ import annotations

import sys
from pathlib import Path

import networkx as nx
import pandas as pd

from nodecast.errors import NodecastError, listed
from nodecast.files import PathLike, replacing, require_writable
from nodecast.readers.numbers import looks_numeric

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".parquet", ".xlsx")
SHEET_ROWS = 1_048_575


def require_table_path(path: PathLike, *others: str) -> None:
    require_writable(path)
    if Path(path).suffix.lower() not in (*TABLE_SUFFIXES, *others, ""):
        raise NodecastError(
            f"Cannot tell what to write to {path}. End its name in one of {listed((*TABLE_SUFFIXES, *others), 9)}."
        )


def write_table(frame: pd.DataFrame, path: PathLike | None) -> None:
    """By the path's ending, or as CSV to standard output."""
    if path is None:
        _for_spreadsheets(frame).to_csv(sys.stdout, index=False, lineterminator="\n")
        return
    require_table_path(path)
    suffixes = [suffix.lower() for suffix in Path(path).suffixes] or [""]
    with replacing(path) as scratch:
        if suffixes[-1] == ".parquet":
            frame.to_parquet(scratch, index=False)
        elif suffixes[-1] == ".xlsx":
            _write_sheet(frame, scratch)
        else:
            _for_spreadsheets(frame).to_csv(scratch, index=False, sep="\t" if ".tsv" in suffixes[-2:] else ",")


def links_table(graph: nx.DiGraph) -> pd.DataFrame:
    """The most stable links first, and among those the strongest."""
    rows = [(source, target, link["weight"], link.get("stability")) for source, target, link in graph.edges(data=True)]
    table = pd.DataFrame(rows, columns=["source", "target", "weight", "stability"]).astype(
        {"weight": float, "stability": float}
    )
    return table.sort_values(["stability", "weight"], key=abs, ascending=False, ignore_index=True)


def write_network(graph: nx.DiGraph, path: PathLike | None) -> None:
    if path is not None and Path(path).suffix.lower() == ".graphml":
        with replacing(path) as scratch:
            nx.write_graphml(graph, scratch)
    else:
        write_table(links_table(graph), path)


def _as_text(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) and not looks_numeric(cell)
    return f"'{cell}" if risky else cell


def _iso(times: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(times)
    daily = (distinct == distinct.normalize()).all()
    return pd.Series(
        pd.Index([time.date().isoformat() if daily else time.isoformat() for time in distinct])[codes], times.index
    )


def _for_spreadsheets(frame: pd.DataFrame) -> pd.DataFrame:
    columns = {}
    for name, column in frame.items():
        if column.dtype.kind == "M":
            column = _iso(column)
        elif column.dtype.kind == "O":
            column = column.astype("category").map(_as_text, na_action="ignore")
        columns[_as_text(name)] = column
    return pd.DataFrame(columns)


def _write_sheet(frame: pd.DataFrame, path: Path) -> None:
    if len(frame) > SHEET_ROWS:
        raise NodecastError(
            f"The table has {len(frame):,} rows, and a sheet holds {SHEET_ROWS:,}. Write CSV or Parquet."
        )
    zoned = {name: _iso(column) for name, column in frame.items() if isinstance(column.dtype, pd.DatetimeTZDtype)}
    with pd.ExcelWriter(path, engine="openpyxl") as writer:
        frame.assign(**zoned).to_excel(writer, index=False)
        for row in writer.book.active.iter_rows():
            for cell in row:
                if cell.data_type == "f":
                    cell.data_type = "s"
