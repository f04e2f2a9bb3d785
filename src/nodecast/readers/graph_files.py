"""From a file that holds a network to a NetworkX graph, an array, or a grid of cells as they were typed."""

from __future__ import annotations

import codecs
import gzip
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd
import scipy

from nodecast.errors import NodecastError
from nodecast.readers.header import split

SEPARATORS = ("\t", ";", ",", "|")
SAMPLED_LINES = 50
NETWORKX_READERS = {".graphml": "read_graphml", ".gml": "read_gml", ".gexf": "read_gexf", ".net": "read_pajek"}
UNREAD = (".pkl", ".pickle", ".gpickle", ".json", ".rds", ".mat", ".shp", ".xls", ".dot", ".gv")
# As networkx.write_edgelist ends a line.
ATTRIBUTES, WEIGHT = re.compile(r"\{.*\}$"), re.compile(r"'weight': (?:np\.\w+\()?([-+.\deE]+)")


def open_graph(file: Path) -> Any:
    """A grid's index holds its rows' lines, and its header, if it has one, is its first row."""
    suffix = file.suffix.lower()
    if suffix in UNREAD:
        raise NodecastError(f"A {suffix} file is not read. Save the graph as an edge list, a matrix or GraphML.")
    if suffix in NETWORKX_READERS:
        return _read_networkx(file, NETWORKX_READERS[suffix])
    if suffix in (".npy", ".npz"):
        return _read_array(file)
    if suffix in (".parquet", ".pq"):
        return grid_of_frame(pd.read_parquet(file))
    if suffix in (".xlsx", ".xlsm"):
        cells = pd.read_excel(file, header=None, dtype=object, keep_default_na=False)
        return as_grid(cells.set_axis(cells.index + 1))
    grid = _read_text(file)
    if suffix == ".adjlist":  # its numbers are nodes, and never weights
        return {source: [target for target in targets if target] for source, *targets in grid.to_numpy()}
    return grid


def grid_of_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Labels count as cells, unless they merely number the rows or the columns."""
    if not pd.api.types.is_integer_dtype(frame.index) or set(frame.index) == set(frame.columns):
        frame = frame.reset_index(names="" if frame.index.nlevels == 1 else None)
    header = [] if list(frame.columns) == list(range(frame.shape[1])) else [list(frame.columns)]
    return as_grid(pd.DataFrame([*header, *frame.to_numpy(object)], dtype=object).rename(index=lambda row: row + 1))


def grid_of_rows(rows: Sequence[Sequence[object]], lines: Sequence[int]) -> pd.DataFrame:
    width = max(map(len, rows), default=0)
    return as_grid(pd.DataFrame([[*row, *[""] * (width - len(row))] for row in rows], index=lines, dtype=object))


def as_grid(cells: pd.DataFrame) -> pd.DataFrame:
    """Text without spaces around it, and no empty row or column at the edges."""
    grid = cells.astype(object).where(cells.notna(), "").map(lambda cell: str(cell).strip())
    filled = grid != ""
    columns = np.flatnonzero(filled.any())
    if not len(columns):
        raise NodecastError("The graph is empty. Give a source and a target on each row, or a matrix.")
    grid = grid.iloc[:, columns[0] : columns[-1] + 1][filled.any(axis=1)]
    return grid.set_axis(range(grid.shape[1]), axis=1)


def _read_array(file: Path) -> Any:
    try:
        content = np.load(file)
    except ValueError:
        raise NodecastError("This is not an array of numbers. Save the matrix with numpy.save.") from None
    if isinstance(content, np.ndarray):
        return content
    with content:
        return content[content.files[0]] if len(content.files) == 1 else scipy.sparse.load_npz(file)


def _read_networkx(file: Path, reader: str) -> Any:
    import networkx as nx

    try:
        return getattr(nx, reader)(file)
    except (nx.NetworkXError, ParseError) as error:
        raise NodecastError(f"This is not a whole {file.suffix} file ({error}). Save it again.") from None


def _read_text(file: Path) -> pd.DataFrame:
    content = gzip.decompress(file.read_bytes()) if file.suffix.lower() == ".gz" else file.read_bytes()
    lines = {
        number: ATTRIBUTES.sub(lambda found: (WEIGHT.findall(found[0]) or [""])[0], line.rstrip(" "))
        for number, line in enumerate(_decoded(content).splitlines(), 1)
        if line.strip() and not line.startswith(("#", "%"))
    }
    sample = list(lines.values())[:SAMPLED_LINES]
    separator = next((mark for mark in SEPARATORS if 2 * sum(mark in line for line in sample) > len(sample)), " ")
    rows = [split([line], separator)[0] for line in lines.values()]
    if len(rows) > 2 and {len(row) - 1 for row in rows[1:]} == {len(rows[0])} == {len(rows) - 1}:
        # R leaves out the corner of a matrix.
        rows[0].insert(0, "")
    return grid_of_rows(rows, list(lines))


def _decoded(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16")
    try:
        return content.decode("utf-8-sig")
    except UnicodeError:
        raise NodecastError("This is not UTF-8 text. Save it as UTF-8.") from None
