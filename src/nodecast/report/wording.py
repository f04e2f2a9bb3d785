"""Numbers, times and names as a reader wants them. `web/numbers.js` does the same for what the browser draws."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nodecast.data.roles import Kind, Roles
from nodecast.data.timeaxis import TimeAxis
from nodecast.pipeline.schema import UNNAMED

USUAL_DIGITS = 3
SMALLEST_PLAIN, LARGEST_PLAIN = 1e-5, 1e15  # beyond these, a number gets an exponent
BLANK, MINUS = "–", "−"


def number(value: float, digits: int = USUAL_DIGITS, whole: bool = False) -> str:
    """To so many significant digits, but with all of those before the point. Counts get one decimal at most."""
    if not np.isfinite(value):
        return BLANK
    size = round(abs(value), 1 if abs(value) < 10 else 0) if whole else abs(value)
    mantissa, exponent = f"{size:.{digits - 1}e}".split("e")
    if size and not SMALLEST_PLAIN <= size < LARGEST_PLAIN:
        text = f"{mantissa}e{int(exponent):+}"
    elif whole or not size:
        text = f"{size:,.1f}".removesuffix(".0")
    else:
        text = f"{size:,.{max(digits - 1 - int(exponent), 0)}f}"
    return MINUS + text if value < 0 and size else text


def signed(value: float, whole: bool = False) -> str:
    text = number(value, whole=whole)
    return f"+{text}" if value > 0 and text != "0" else text


def percent(share: float, sign: bool = False) -> str:
    if not np.isfinite(share):
        return BLANK
    return f"{signed(100 * share, whole=True)}%" if sign else f"{100 * share:.0f}%"


def times(ratio: float) -> str:
    return f"{ratio:.2f}×" if np.isfinite(ratio) else BLANK


def time_texts(labels: pd.Index, axis: TimeAxis) -> list[str]:
    """On the data's own clock, with no more of the time of day than they have."""
    if not isinstance(labels, pd.DatetimeIndex):
        return [axis.text(label) for label in labels.to_numpy(float)]
    wall = labels.tz_localize(None).to_numpy()
    unit = next((unit for unit in ("D", "m", "s") if np.all(wall == wall.astype(f"M8[{unit}]"))), "ms")
    texts = wall.astype(f"M8[{unit}]").astype(str)
    return [text.replace("T", " ") for text in texts.tolist()]


def time_unit(axis: TimeAxis) -> str:
    """The word before a time that is a number, lest step 2027 be taken for a year."""
    return "" if axis.dated else axis.elapsed or "time"


def quantity(roles: Roles, variable: str) -> str:
    """Where a table did not name its variable, a declared kind says a little more."""
    kind = roles.kinds.get(variable, Kind())
    named = {"running total": kind.cumulative, "share": kind.share, "count": kind.whole}
    return next((name for name, fits in named.items() if fits and variable == UNNAMED), variable)


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}" if count == 1 else f"{count:,} {thing}s"


def joined(names: Sequence[str], most: int = 5) -> str:
    """As in "A, B and 3 more"."""
    parts = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most else list(names)
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
