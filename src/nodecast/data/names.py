"""The names of nodes, runs and variables."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts `n2` before `n10`."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))], name


def alike_names(names: Sequence[str]) -> list[list[int]]:
    """The positions of names that differ only by letter case, Unicode form or stray punctuation, in groups."""
    groups = defaultdict(list)
    for position, name in enumerate(names):
        groups[_plain(name) or name].append(position)
    return [group for group in groups.values() if len(group) > 1]


def _plain(name: str) -> str:
    """Signs and marks between digits do count: `A+` is not `A-`, and `1.5` is not `1-5`."""
    if name.isascii() and name.isalnum():
        return name.lower()
    folded = unicodedata.normalize("NFKC", name).casefold()
    visible = re.sub("[\u200b-\u200f\ufeff\xad'’\"]", "", folded)
    spaced = re.sub(r"[\s_*;!?]|[.,:](?!\d)|(?<=[^\W\d])-(?=[^\W\d])", " ", visible)
    return " ".join(spaced.split())
