"""The links in a grid of cells, which is an edge list or a matrix. The data's nodes tell which, and where."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from nodecast.data.graph import FOUND
from nodecast.data.names import alike_names
from nodecast.errors import NodecastError
from nodecast.readers.numbers import is_blank, looks_numeric, to_numbers
from nodecast.readers.options import Options

SOURCE_WORDS = ("source", "from", "src", "origin", "regulator", "tf", "sender", "parent")
TARGET_WORDS = ("target", "to", "dst", "dest", "destination", "receiver", "child")
WEIGHT_WORDS = ("weight", "value", "strength", "link", "linked", "edge", "flow", "sign")
# A link's sign, as databases of regulation write it.
PROMOTING, INHIBITING = r"\+|->|(?:activat|stimulat|positive).*", r"[-−]\|?|(?:repress|inhibit|negative).*"
WIDEST_NUMERIC_LIST = 3  # a square of numbers with more columns is a matrix


def positions(names: Sequence[str], nodes: Sequence[str]) -> Int[np.ndarray, " name"]:
    """Where each name stands among the nodes, or -1. Letter case and leading zeros count only to tell nodes apart."""
    codes, distinct = pd.factorize(np.asarray(names, object))
    found = pd.Index(nodes).get_indexer(distinct)
    plain = [re.sub(r"^0*(\d+)(\.0*)?$", r"\1", name) for name in (*nodes, *distinct)]
    for group in map(np.array, alike_names(plain)):
        if np.sum(group < len(nodes)) == 1:
            found[group[1:] - len(nodes)] = group[0]
    return found[codes]


def as_links(sources: Sequence[object], targets: Sequence[object], weights: Sequence[float]) -> pd.DataFrame:
    names = {"source": list(map(str, sources)), "target": list(map(str, targets))}
    return pd.DataFrame(names, dtype=object).assign(weight=np.asarray(weights, float))


def matrix_links(
    matrix: Float[np.ndarray, "source target"], rows: Sequence[str], columns: Sequence[str]
) -> pd.DataFrame:
    """A 0 says nothing, unless blanks off the diagonal are there to say nothing: then it rules a link out."""
    blank = np.isnan(matrix) | np.equal.outer(np.array(rows), np.array(columns))
    has_blanks = blank.sum() > len(set(rows) & set(columns))
    source, target = np.nonzero(~blank & ((matrix != 0) | has_blanks))
    return as_links(
        np.array(rows)[source].tolist(), np.array(columns)[target].tolist(), matrix[source, target].tolist()
    )


def require_size(shape: tuple[int, ...], nodes: Sequence[str]) -> None:
    if shape != (len(nodes), len(nodes)):
        raise NodecastError(
            f"The graph's matrix is {' × '.join(map(str, shape))}, and the data has {len(nodes)} nodes. Give a row and "
            "a column for each node, in the data's order, or name its rows and columns."
        )


def grid_links(grid: pd.DataFrame, nodes: Sequence[str]) -> pd.DataFrame:
    top, side, body = list(grid.iloc[0]), list(grid.iloc[1:, 0]), grid.iloc[1:]
    if len(side) > 1 and len(set(side)) == len(side) and _holds_numbers(body.iloc[:, 1:]):
        if set(side) == set(top[1:]) or (len(top) > WIDEST_NUMERIC_LIST and _named(top[1:], nodes) and not top[0]):
            return matrix_links(_numbers(body.iloc[:, 1:]), side, top[1:])
        if not top[0] and len(side) == len(top) - 1 and _named(top[1:], nodes):  # the rows are merely numbered
            return matrix_links(_numbers(body.iloc[:, 1:]), top[1:], top[1:])
    if len(body) == len(top) and _holds_numbers(body):
        if _named(top, nodes) and len(set(top)) == len(top):
            return matrix_links(_numbers(body), top, top)
        if len(top) > WIDEST_NUMERIC_LIST:
            grid = body
    wide = len(top) > WIDEST_NUMERIC_LIST and (len(top) == len(grid) or 2 * len(top) > len(nodes))
    if (wide or grid.shape == (len(nodes),) * 2) and _holds_numbers(grid.iloc[:1]) and _holds_numbers(grid):
        require_size(grid.shape, nodes)
        return matrix_links(_numbers(grid), nodes, nodes)
    return _listed_links(grid, nodes)


def _listed_links(grid: pd.DataFrame, nodes: Sequence[str]) -> pd.DataFrame:
    if grid.iloc[0, 0] == "" and grid.shape[1] > 2:  # the row numbers that pandas and R write
        grid = grid.iloc[:, 1:].set_axis(range(grid.shape[1] - 1), axis=1)
    if grid.shape[1] < 2:
        raise NodecastError("The graph has one column. Give a source and a target on each row, or a matrix.")
    words = [re.split(r"[\s_.]", cell.lower())[0] for cell in grid.iloc[0]]
    source, target = _end_columns(grid, words, nodes)
    first = [grid.iloc[0, source], grid.iloc[0, target]]
    header = np.all(positions(first, nodes) < 0) and not all(map(looks_numeric, first))
    rows = grid.iloc[1:] if header else grid
    if header and "stability" in words:  # as `nodecast network` writes it
        rows = rows[_numbers(rows[[words.index("stability")]])[:, 0] >= FOUND]
    others = [column for column in grid if column not in (source, target)]
    unnamed = [column for column in others if column > target and not (header and words[column])]
    further = [column for column in unnamed if _holds_names(rows[column], nodes)]
    if (gaps := (rows[[source] if further else [source, target]] == "").any(axis=1)).any():
        raise NodecastError(f"Line {gaps.idxmax()} of the graph lacks a source or a target. Give both, or delete it.")
    if header:
        weighing = [column for column in others if words[column] in WEIGHT_WORDS and _signs(rows[column]) is None]
    else:
        weighing = [column for column in others if len(others) == 1 and _holds_numbers(rows[[column]])]
    weights = np.nan_to_num(_numbers(rows[weighing[:1]])[:, 0], nan=1) if weighing else np.ones(len(rows))
    for signs in (_signs(rows[column]) for column in others):
        weights = weights if signs is None else np.where(signs < 0, -np.abs(weights), weights)
    mutual = rows[others].map(str.lower).eq("undirected").any(axis=1)  # as Gephi writes it
    links = []
    for (sender, *cells), weight, both in zip(
        rows[[source, target, *further]].to_numpy(), weights, mutual, strict=True
    ):
        for receiver in (name for cell in cells if cell for name in _names_in(cell, nodes)):
            links += [(sender, receiver, weight), (receiver, sender, weight)][: 1 + both]
    return as_links([link[0] for link in links], [link[1] for link in links], [link[2] for link in links])


def _holds_names(column: pd.Series, nodes: Sequence[str]) -> bool:
    """Numbers do not count, as they are likelier to be weights."""
    cells = [cell for cell in column if cell]
    return not any(map(looks_numeric, cells)) and 2 * int(np.sum(positions(cells, nodes) >= 0)) > len(cells)


def _names_in(cell: str, nodes: Sequence[str]) -> list[str]:
    """A cell may list a node's neighbours."""
    names = [name.strip() for name in re.split("[,;|]", cell) if name.strip()]
    return names if len(names) > 1 and positions([cell], nodes)[0] < 0 <= positions(names, nodes).max() else [cell]


def _signs(column: pd.Series) -> Int[np.ndarray, " row"] | None:
    """Of a column of words such as `Activation` and `Repression`, and None for any other."""
    cells = column.str.lower()
    signs = cells.str.fullmatch(PROMOTING).to_numpy(int) - cells.str.fullmatch(INHIBITING).to_numpy(int)
    return signs if 2 * np.count_nonzero(signs) >= len(signs) else None


def _end_columns(grid: pd.DataFrame, words: list[str], nodes: Sequence[str]) -> tuple[int, int]:
    """The first two that name nodes, in the order that a header gives."""
    shares = np.array([np.mean(positions(list(grid[column]), nodes) >= 0) for column in grid])
    naming = [column for column in grid if shares[column] >= shares.max() / 2]
    sources, targets = ([column for column in naming if words[column] in own] for own in (SOURCE_WORDS, TARGET_WORDS))
    if sources and targets:
        return sources[0], targets[0]
    return (naming[0], naming[1]) if len(naming) > 1 else (0, 1)


def _named(cells: list[str], nodes: Sequence[str]) -> bool:
    return bool(np.sum(positions(cells, nodes) >= 0) > min(len(cells), len(nodes)) / 2)


def _holds_numbers(grid: pd.DataFrame) -> bool:
    """Most of its filled cells, so that a mistyped one is reported as such."""
    counts = pd.Series(grid.to_numpy().ravel()).value_counts()
    counts = counts[[not is_blank(cell) for cell in counts.index]]
    numeric = [looks_numeric(cell) or cell.lower() in ("true", "false") for cell in counts.index]
    return bool(counts[numeric].sum() > 0.75 * counts.sum())


def _numbers(grid: pd.DataFrame) -> Float[np.ndarray, "row column"]:
    cells = pd.Series(grid.to_numpy().ravel(), grid.index.repeat(grid.shape[1]), name="weight")
    commas = any("," in cell for cell in cells.unique()) and not any("." in cell for cell in cells.unique())
    return to_numbers(cells, "Line", Options(decimal="," if commas else ".")).reshape(grid.shape)
