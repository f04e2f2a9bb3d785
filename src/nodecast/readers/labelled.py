"""What every reader returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Labelled:
    """An array with its labels, as `Panel.from_array` takes them."""

    values: Any
    times: Any = None
    nodes: Sequence[str] | None = None
    variables: Sequence[str] | None = None
    runs: Sequence[str] | None = None
    timed: bool = False
    source: str = ""  # how the table was understood
    same_nodes: bool = True
