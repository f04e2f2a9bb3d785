"""A network as a list of its links."""

from __future__ import annotations

import csv
from pathlib import Path

import networkx as nx
import pandas as pd

from nodecast.errors import NodecastError
from nodecast.files import PathLike
from nodecast.readers.numbers import looks_numeric, to_numbers
from nodecast.readers.options import Options


def read_edges(path: PathLike, directed: bool = False) -> nx.Graph:
    """Rows of `source, target`, with or without a header. A third column counts if it is unnamed or `weight`."""
    if not Path(path).is_file():
        raise NodecastError(f"There is no file {path}. Check the path of the edge list.")
    try:
        table = pd.read_csv(path, sep=None, engine="python", header=None, dtype=str, keep_default_na=False)
        if table.shape[1] < 2:
            raise ValueError("it has one column")
    except (ValueError, OSError, csv.Error) as error:
        raise NodecastError(f"{path} is not an edge list ({error}). Give a source and a target on each row.") from None
    table = table.apply(lambda column: column.str.strip())
    header = _has_header(table, path)
    weighted = table.shape[1] > 2 and (not header or table.iloc[0, 2].lower() == "weight")
    rows = table.set_axis(table.index + 1).iloc[1 if header else 0 :]
    graph = nx.DiGraph() if directed else nx.Graph()
    if weighted:
        weights = to_numbers(rows[2], f"{path}: line", Options())
        graph.add_weighted_edges_from(zip(rows[0], rows[1], weights, strict=True))
    else:
        graph.add_edges_from(zip(rows[0], rows[1], strict=True))
    return graph


def _has_header(table: pd.DataFrame, path: PathLike) -> bool:
    first, ends = list(table.iloc[0]), table.iloc[1:, :2].to_numpy()
    if first[0].lower() in ("source", "from") or (len(first) > 2 and not looks_numeric(first[2])):
        return True
    if not len(ends) or any(looks_numeric(cell) or cell in ends for cell in first[:2]):
        return False
    if not looks_numeric(ends[0, 0]):
        raise NodecastError(f"{path}: line 1 may be a header or a link. Start the file with the line source,target.")
    return True
