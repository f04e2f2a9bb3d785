"""The reports of versioned data, version by version."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from jaxtyping import Int

from nodecast.readers.grid import Values, Versions


def lengths_by_version(versions: Versions) -> Int[np.ndarray, "version run"]:
    """How many rows each run had in each version."""
    first, count = versions.first_reports(), len(versions.dates)
    lengths = np.zeros((count + 1, len(first)), int)
    np.maximum.at(lengths, (first, np.arange(len(first))[:, None]), np.arange(1, first.shape[1] + 1))
    return np.maximum.accumulate(lengths)[:count]


def each_version(versions: Versions, first: int) -> Iterator[Values]:
    """The values of the versions from `first` on, each made from the one before."""
    grid, order = versions.grid, np.argsort(versions.codes, kind="stable")
    latest = np.full(np.prod(grid.shape), -1)
    for number, rows in enumerate(
        np.split(order, np.searchsorted(versions.codes[order], range(1, len(versions.dates))))
    ):
        latest[grid.slots[rows]] = rows
        if number >= first:
            yield grid.values(latest[latest >= 0])


def until(versions: Versions, version: int, lengths: Int[np.ndarray, " run"]) -> Versions:
    """The reports up to a version, on each run's first `lengths` rows. A run of no rows is left out."""
    grid = versions.grid
    run, row, node, variable = np.unravel_index(grid.slots, grid.shape)
    kept = (versions.codes <= version) & (row < lengths[run])
    shape = (int(np.sum(lengths > 0)), int(lengths.max()), *grid.shape[2:])
    places = (np.cumsum(lengths > 0) - 1)[run], row, node, variable
    slots = np.ravel_multi_index(tuple(place[kept] for place in places), shape)
    grid = replace(grid, cells=grid.cells[kept], slots=slots, shape=shape)
    return Versions(grid, versions.codes[kept], versions.dates[: version + 1])
