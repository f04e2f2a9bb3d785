"""A network as a list of its links."""

from __future__ import annotations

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
        first, others = table.iloc[0].str.strip().str.lower(), table.iloc[1:, [0, 1]].to_numpy()
    except (ValueError, IndexError, OSError) as error:
        raise NodecastError(f"{path} is not an edge list ({error}). Give a source and a target on each row.") from None
    table.index += 1
    new_words = not any(looks_numeric(cell) or cell in others for cell in table.iloc[0, :2])
    named = first[0] in ("source", "from") or (len(first) > 2 and not looks_numeric(first[2]))
    if new_words and not named and len(others) and not looks_numeric(others[0, 0]):
        raise NodecastError(f"{path}: line 1 may be a header or a link. Start the file with the line source,target.")
    header = named or (new_words and len(others) > 0)
    table = table.iloc[int(header) :]
    graph = nx.DiGraph() if directed else nx.Graph()
    ends = table[0].str.strip(), table[1].str.strip()
    if len(first) > 2 and (first[2] == "weight" or not header):
        graph.add_weighted_edges_from(zip(*ends, to_numbers(table[2], f"{path}: line", Options()), strict=True))
    else:
        graph.add_edges_from(zip(*ends, strict=True))
    return graph
