"""The names of nodes, runs and variables."""

from __future__ import annotations

import re


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts `n2` before `n10`."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))], name
