"""Which column of a table holds the time, the nodes, the runs and the values."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from nodecast.errors import NodecastError, listed, require_known
from nodecast.readers.dates import looks_like_date
from nodecast.readers.numbers import BLANKS, TRUTHS, looks_numeric

LAYOUTS = ("wide", "long", "transposed")
UNNAMED = "unnamed column "
NO_TIME = "none"
USUAL_NAMES = {
    "time": "time date ds datetime timestamp t step timestep timepoint day days week month year hour hours period",
    "node": "node uniqueid id name series item itemid location region state county country city town site station "
    "sensor species taxon gene fips",
    "run": "run runid subject subjectid experiment experiments replicate trial trajectory mouse patient",
    "variable": "variable measure feature",
}


@dataclass(frozen=True)
class Layout:
    kind: str
    time: str | None
    node: str | None
    run: str | None
    variable: str | None
    values: tuple[str, ...]
    unused: tuple[str, ...]

    def describe(self) -> str:
        keys = {"time": self.time, "nodes": self.node, "runs": self.run, "variables": self.variable}
        parts = [f"{self.kind} table", *(f"{role} in {name!r}" for role, name in keys.items() if name)]
        parts += ["no time column"] if self.time is None and self.kind != "transposed" else []
        return ", ".join(parts + ([f"leaving out {listed(self.unused)}"] if self.unused else []))


@lru_cache(100_000)
def usual_role(name: str) -> str | None:
    """The role that a column of this name usually has. Case, punctuation and a unit in brackets do not count."""
    word = re.sub(r"\s*[(\[].*|[\W_]", "", name.casefold())
    return next((role for role, names in USUAL_NAMES.items() if word in names.split()), None)


def find_column(name: str, columns: list[str]) -> str:
    alike = [column for column in columns if column.casefold() == name.strip().casefold()]
    if name not in columns and len(alike) == 1:
        return alike[0]
    require_known("column", name, columns)
    return name


def infer_layout(
    frame: pd.DataFrame,
    kind: str | None,
    keys: dict[str, str | None],
    chosen: tuple[str, ...],
    covariates: tuple[str, ...],
) -> Layout:
    """`keys` maps each role to the column that the user named, if any. `chosen` are the value columns, if named."""
    if kind is not None:
        require_known("layout", kind, LAYOUTS)
    untimed = keys["time"] == NO_TIME
    found = {role: name for role, name in keys.items() if name and not (role == "time" and untimed)}
    free = [name for name in frame.columns if name not in {*found.values(), *chosen, *covariates}]
    content = {name: _content(frame[name]) for name in free}

    def claim(role: str, names: list[str]) -> None:
        if role not in found and names:
            found[role] = names[0]
            free.remove(names[0])

    def usual(role: str) -> list[str]:
        return [name for name in free if usual_role(name) == role]

    if kind == "transposed" or (kind is None and "time" not in found and _times_across(free, content)):
        return _transposed(frame, found, free, content)
    if not untimed:
        dated = [name for name in free if content[name] == "date"]
        timed = [name for name in usual("time") if _orders_rows(frame[name]) or len(usual("time")) == 1]
        if "time" not in found and len(dated or timed) > 1:
            raise NodecastError(f"The columns {listed(dated or timed)} may each be the time. Name one with --time.")
        claim("time", dated or timed)
    unused = [name for name in free if name.startswith(UNNAMED) and _counts_rows(frame[name]) and "time" in found]
    unused += [name for name in free if "time" in found and content[name] == "date"]
    unused += [name for name in usual("time") if name not in unused and len(name) > 1 and "time" in found]
    free = [name for name in free if name not in unused]
    if not untimed and "time" not in found and free and free[0] == frame.columns[0] and _evenly_spaced(frame[free[0]]):
        if not (free[0].startswith(UNNAMED) or _counts_rows(frame[free[0]])):
            raise NodecastError(
                f"Column {free[0]!r} rises evenly and may be the time. Pass --time with it, or --time none."
            )
        claim("time", free[:1])

    def labelling(role: str) -> list[str]:
        """Numbers are ids only where the times repeat, so a count that happens to be called `mouse` stays a node."""
        unique = (
            "time" in found and any(content[name] != "text" for name in usual(role)) and frame[found["time"]].is_unique
        )
        numbered = [name for name in usual(role) if not unique or name.lower() == role or name.lower().endswith("id")]
        return [
            name for name in usual(role) if content[name] == "text" or (name in numbered and _repeats_ids(frame[name]))
        ]

    claim("run", labelling("run"))
    if kind != "wide":
        claim("variable", [name for name in usual("variable") if content[name] == "text"])
        claim("node", labelling("node"))
        if "node" not in found and "variable" in found:
            found["node"] = found.pop("variable")
    text = [name for name in free if content[name] == "text"]
    numeric = [name for name in free if name not in text]
    repeats = "time" not in found or frame.duplicated([found[role] for role in found]).any() if text else False
    if (repeats and not chosen) or (repeats and "node" not in found):
        if kind == "wide":
            claim("run", text)
        elif "node" not in found and (kind == "long" or "run" in found or len(chosen or numeric) == 1):
            claim("node", text)
        elif "node" not in found and "run" not in found:
            raise NodecastError(f"Column {text[0]!r} may name the nodes or the runs. Pass --node or --run with it.")
    if kind == "long" and "node" not in found:
        raise NodecastError("A long table needs a column of node names. Name it with --node.")
    values = chosen or tuple(numeric)
    if not values:
        raise NodecastError(
            f"There is no column of numbers among {listed(frame.columns)}. Check --separator and --value."
        )
    unused += [name for name in free if name not in values]
    return _layout("long" if "node" in found else "wide", found, values, unused)


def _layout(kind: str, found: dict[str, str], values: tuple[str, ...], unused: list[str]) -> Layout:
    return Layout(
        kind, found.get("time"), found.get("node"), found.get("run"), found.get("variable"), values, tuple(unused)
    )


def _times_across(names: list[str], content: dict[str, str]) -> bool:
    if any(content[name] == "date" or usual_role(name) == "time" for name in names):
        return False
    labelled = any(content[name] == "text" or usual_role(name) == "node" for name in names)
    return sum(looks_like_date(name) or (labelled and looks_numeric(name)) for name in names) > max(len(names) / 2, 1)


def _transposed(frame: pd.DataFrame, found: dict[str, str], free: list[str], content: dict[str, str]) -> Layout:
    values = tuple(name for name in free if looks_like_date(name) or looks_numeric(name))
    others = [name for name in free if name not in values]
    for role in ("run", "variable"):
        if role not in found and (named := [name for name in others if usual_role(name) == role]):
            found[role] = named[0]
    others = [name for name in others if name not in found.values()]
    ranked = sorted(others, key=lambda name: (usual_role(name) != "node", content[name] != "text"))
    if "node" not in found and ranked:
        found["node"] = ranked[0]
    if not values or "node" not in found:
        raise NodecastError("A transposed table needs times in its header and a column of node names. Check --layout.")
    return _layout("transposed", found, values, [name for name in others if name != found["node"]])


def _content(column: pd.Series) -> str:
    """`number`, `date` or `text`, by most of the first cells, so that one mistyped number is reported as such."""
    if pd.api.types.is_numeric_dtype(column):
        return "number"
    cells = [cell for cell in column.dropna().iloc[:50] if str(cell).strip().lower() not in BLANKS]
    if 2 * sum(map(looks_like_date, cells)) > len(cells):
        return "date"
    # A unit or a sign around a number, as in "12%" or "$5", must be reported too, not dropped as text.
    bare = [re.sub(r"^[<>~$€£(]\s*|\s*[%$€£)*]$|\s+[a-zµ°/]{1,5}$", "", str(cell).strip().lower()) for cell in cells]
    return "number" if 2 * sum(looks_numeric(cell) or cell in TRUTHS for cell in bare) >= len(cells) else "text"


def _first_numbers(column: pd.Series) -> np.ndarray:
    return pd.to_numeric(column.iloc[:200].astype(object), errors="coerce").to_numpy(float)


def _evenly_spaced(column: pd.Series) -> bool:
    gaps = np.diff(_first_numbers(column))
    return len(gaps) > 1 and bool(gaps[0] > 0 and np.allclose(gaps, gaps[0], rtol=1e-6, atol=0))


def _counts_rows(column: pd.Series) -> bool:
    numbers = _first_numbers(column)
    return bool(numbers[0] in (0, 1) and np.all(np.diff(numbers) == 1))


def _orders_rows(column: pd.Series) -> bool:
    return bool(np.mean(np.diff(_first_numbers(column)) >= 0) > 0.6)


def _repeats_ids(column: pd.Series) -> bool:
    sizes = column.value_counts()
    sizes = sizes[sizes > 0]
    return bool(np.all(_first_numbers(sizes.index.to_series()) % 1 == 0) and sizes.median() > 1)
