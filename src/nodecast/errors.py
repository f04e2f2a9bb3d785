"""What nodecast raises and warns with."""

from __future__ import annotations

import difflib
import warnings
from collections.abc import Collection, Iterable


class NodecastError(ValueError):
    """Something that the user can mend. The message says what was wrong, where, and the remedy."""


class NodecastWarning(UserWarning):
    """A result that is sound, but needs a word of caution."""


def warn(message: str) -> None:
    warnings.warn(message, NodecastWarning, stacklevel=3)


def listed(names: Iterable[object], most: int = 6) -> str:
    """Quote a few names, for a message."""
    quoted = [repr(str(name)) for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")


def require_known(what: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        spellings = {str(each).casefold(): each for each in known}
        close = difflib.get_close_matches(str(name).casefold(), spellings, 1)
        hint = f" Did you mean {spellings[close[0]]!r}?" if close else ""
        raise NodecastError(f"There is no {what} {name!r}.{hint} Choose from {listed(known, 14)}.")


def require_count(what: str, number: object, least: int = 1) -> None:
    if isinstance(number, bool) or not hasattr(number, "__index__") or number.__index__() < least:
        raise NodecastError(f"{what} must be a whole number of at least {least}, not {number!r}.")
