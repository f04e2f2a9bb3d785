"""Writing tables and networks."""

from __future__ import annotations

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from nodecast.errors import NodecastError, listed
from nodecast.files import PathLike, replacing, require_writable
from nodecast.readers.numbers import looks_numeric

if TYPE_CHECKING:
    import networkx as nx

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".parquet", ".xlsx")
SHEET_ROWS = 1_048_575
NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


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
    if any(given := [word for *_, word in graph.edges(data="given")]):
        table["given"] = given
    return table.sort_values(["stability", "weight"], key=abs, ascending=False, ignore_index=True)


def write_network(graph: nx.DiGraph, path: PathLike | None) -> None:
    if path is not None and Path(path).suffix.lower() == ".graphml":
        _write_graphml(graph, path)
    else:
        write_table(links_table(graph), path)


def _write_graphml(graph: nx.DiGraph, path: PathLike) -> None:
    import networkx as nx

    escaped = nx.relabel_nodes(graph, _for_xml)
    if len(escaped) < len(graph):
        raise NodecastError("Two nodes have one name once their control characters are spelt out. Rename one of them.")
    escaped.graph.update({key: _for_xml(value) for key, value in graph.graph.items()})
    with replacing(path) as scratch:
        nx.write_graphml(escaped, scratch)


def _for_xml(cell: Any) -> Any:
    r"""XML cannot hold most control characters at all, so they are spelt out, as in \x07."""
    if not isinstance(cell, str):
        return cell
    return NOT_IN_XML.sub(lambda match: match[0].encode("unicode_escape").decode(), cell)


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
    columns = {}
    for name, column in frame.items():
        if isinstance(column.dtype, pd.DatetimeTZDtype):
            column = _iso(column)
        elif column.dtype.kind == "O":
            column = column.map(_for_xml, na_action="ignore")
        columns[_for_xml(name)] = column
    with pd.ExcelWriter(path, engine="openpyxl") as writer:
        pd.DataFrame(columns).to_excel(writer, index=False)
        for row in writer.book.active.iter_rows():
            for cell in row:
                if isinstance(cell.value, str):  # and not a formula or an error, whatever it looks like
                    cell.data_type = "s"
