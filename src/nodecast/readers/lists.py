"""Small tables about the nodes: which group each is in, or its codes and population."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from nodecast.data.names import alike_names
from nodecast.errors import NodecastError, listed
from nodecast.files import PathLike
from nodecast.readers.files import naming
from nodecast.readers.graph_files import grid_of_frame, open_graph
from nodecast.readers.graph_tables import positions


def read_cells(source: PathLike | pd.DataFrame) -> pd.DataFrame:
    """Every cell as text, so that 01 stays 01. The header, if there is one, is the first row."""
    if isinstance(source, pd.DataFrame):
        return grid_of_frame(source)
    with naming(Path(source)):
        try:
            cells = open_graph(Path(source))
        except NodecastError:
            cells = None
        if not isinstance(cells, pd.DataFrame):
            raise NodecastError(
                "This is empty, or is no table of UTF-8 text. Save it as CSV, with a row for each node."
            )
        return _below_titles(cells)


def _below_titles(cells: pd.DataFrame) -> pd.DataFrame:
    """A title, or a spreadsheet's `sep=` line, fills one cell of its row."""
    return cells.iloc[int(np.argmax((cells != "").sum(axis=1) > 1)) :]


def naming_column(cells: pd.DataFrame, nodes: Sequence[str]) -> int:
    """The column that names most of the nodes."""
    return int(np.argmax([len(set(positions(cells[column].tolist(), nodes)) - {-1}) for column in cells]))


def read_groups(source: PathLike | pd.DataFrame, nodes: Sequence[str]) -> dict[str, list[str]]:
    """From a column of nodes and one of groups, in either order. A node may stand on several rows."""
    cells = read_cells(source)
    if cells.shape[1] != 2:
        raise NodecastError(f"The table of groups has {cells.shape[1]} columns. Give one of nodes and one of groups.")
    column = naming_column(cells, nodes)
    rows = pd.DataFrame({"name": cells[column], "group": cells[1 - column]})
    rows["node"] = positions(rows["name"].tolist(), nodes)
    has_header = rows["node"].iloc[0] < 0 and rows["group"].iloc[0] not in set(rows["group"].iloc[1:])
    rows = rows.iloc[int(has_header) :].query("group != ''")
    if len(unknown := rows.query("node < 0")):
        raise NodecastError(
            f"The table of groups names {listed(unknown['name'])}, first on line {unknown.index[0]}, which the data "
            "lacks. Match the data's names, or delete those rows."
        )
    groups = rows["group"].unique().tolist()
    if alike := alike_names(groups):
        raise NodecastError(f"The table of groups has {listed(groups[place] for place in alike[0])}. Spell them alike.")
    return {str(group): [nodes[node] for node in part["node"]] for group, part in rows.groupby("group", sort=False)}
