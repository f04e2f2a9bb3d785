"""What every reader returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from nodecast.readers.grid import Versions


@dataclass(frozen=True, eq=False)
class Labelled:
    """An array with its labels, as `Panel.from_array` takes them."""

    values: Any
    times: Any = None
    nodes: Sequence[object] | None = None  # in their own type, where they came with one
    variables: Sequence[object] | None = None
    runs: Sequence[object] | None = None
    timed: bool = False
    source: str = ""  # how the table was understood
    same_nodes: bool = True
    elapsed: str | None = None  # the unit of times that were typed as 1:30:00 or 600s
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)  # each level is a variable of 0 and 1
    versions: Versions | None = None
