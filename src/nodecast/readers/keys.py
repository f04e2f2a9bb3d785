"""Which columns tell a table's series apart, and whether each names nodes, runs or variables."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nodecast.errors import NodecastError, listed
from nodecast.readers.options import Columns, flags
from nodecast.readers.table import Content, Table
from nodecast.readers.time_columns import LEADING, is_vintage
from nodecast.readers.words import MAIN_VALUES, Strength, hint, is_one_of

ROLES = ("run", "node", "variable")
MOST_NAMES = 0.75  # for each row
WELL_FILLED = 0.5  # of the grid of times by labels
# The series that a column splits off must run beside the others for this share of a usual series. A column that only
# parts a few rows from their doubles is a remark on them.
LEAST_OVERLAP = 0.2

Keys = dict[str, Columns]  # by role


def given_keys(table: Table) -> Columns:
    return tuple(name for role in (*ROLES, "vintage") for name in getattr(table.options, role))


def find_labels(table: Table, time: Columns, columns: Sequence[str]) -> list[str]:
    """The columns that could name series, the likeliest first. Without `time`, a series may have a single row."""

    def could_label(name: str) -> bool:
        role, strength = hint(name)
        if (role in ("node", "variable") and strength is Strength.SURE) or table.content(name) is Content.TEXT:
            return _repeats(table, time, name)
        if role not in (*ROLES, "code") or table.content(name) in (Content.DATE, Content.ELAPSED):
            return False
        if not len(table.distinct(name).cells) or np.any(table.rough_numbers(name) % 1):
            return False
        return _repeats(table, time, name) and (table.fill(time, [name]) >= WELL_FILLED or _in_blocks(table, name))

    def likelihood(name: str) -> tuple[bool, ...]:
        role, strength = hint(name)
        named, whole = role in ROLES, not table.has_gaps(name)
        usual = named and whole and strength >= Strength.USUAL
        if usual:  # the first of them, as a reader would take
            return True, strength is Strength.SURE
        return False, table.content(name) is Content.TEXT, named, whole

    return sorted(filter(could_label, columns), key=likelihood, reverse=True)


def needed_labels(table: Table, time: Columns, labels: list[str], columns: Sequence[str]) -> list[str]:
    """The labels without which rows would stand in each other's place. Plain numbers are the last resort."""
    fixed = (*time, *given_keys(table))
    if table.count(*fixed) == len(table):
        return []
    vintages = [] if table.options.vintage else [name for name in columns if is_vintage(table, name)]
    needed = _without_spares(table, time, _one_of_each(table, labels), vintages)
    if table.count(*fixed, *needed) < len(table):
        numbers = [
            name
            for name in columns[:LEADING]
            if name not in (*labels, *vintages) and table.content(name) is Content.NUMBER
            if not time or (table.count(name) <= len(table) / 2 and table.fill(time, [name]) >= WELL_FILLED)
        ]
        more = _without_spares(table, time, _one_of_each(table, labels + numbers), vintages)
        return more if table.count(*fixed, *more) == len(table) else needed
    return needed


def untimed_labels(table: Table, labels: list[str]) -> list[str]:
    """Without times, no row is another's double. Text is a key if it repeats, and numbers if their name says so."""
    varied = [name for name in _one_of_each(table, labels) if 1 < table.count(name) <= len(table) / 2]
    named: dict[str | None, str] = {}
    for name in varied:
        role, strength = hint(name)
        sizes = np.bincount(table.distinct(name).codes + 1)[1:]
        tidy = table.content(name) is Content.TEXT or _in_blocks(table, name) or np.ptp(sizes) == 0
        if role in ROLES and strength >= Strength.USUAL and tidy and not getattr(table.options, role):
            named.setdefault(role, name)
    text = [name for name in varied if table.content(name) is Content.TEXT and name not in named.values()]
    return [*named.values(), *([] if "node" in named or table.options.node else text[:1])]


def assign_roles(table: Table, needed: list[str], labels: list[str], values: Columns, layout: str | None) -> Keys:
    """`needed` labels all get a role. Other `labels` get one only by their name."""
    given = {role: getattr(table.options, role) for role in (*ROLES, "vintage")}
    keys, unknown = dict(given), []
    for name in needed:
        role = "vintage" if is_vintage(table, name) else "run" if layout == "wide" else hint(name).role
        if role in keys and not given[role]:
            keys[role] += (name,)
        else:
            unknown.append(name)
    spare = [name for name in labels if name not in needed]
    for role in ("run",) if layout == "wide" else ("run", "variable", "node"):
        for name in spare:
            # A column called `node` or `location` is part of the nodes' names, whatever else is.
            vacant = not keys[role] or (hint(name) == ("node", Strength.SURE) and not given[role])
            if hint(name).role == role and vacant and _named_key(table, name, keys, unknown, values, layout):
                keys[role] = (name, *keys[role])
    if unknown:
        _require_nodes(table, keys, unknown, values, layout)
        keys["node"] += tuple(unknown)
    if not keys["node"] and layout != "wide":
        keys["node"], keys["variable"] = keys["variable"], ()
    if not given["node"]:
        keys["node"] = tuple(sorted(keys["node"], key=lambda name: _coarseness(table, name)))
    return keys


def _repeats(table: Table, time: Columns, name: str) -> bool:
    """A column with a new cell on nearly every row names rows, not series, unless there is but one time."""
    return table.count(*time) == 1 or table.count(name) < MOST_NAMES * len(table)


def _in_blocks(table: Table, name: str) -> bool:
    return np.count_nonzero(np.diff(table.distinct(name).codes)) == table.count(name) - 1


def _one_of_each(table: Table, labels: list[str]) -> list[str]:
    """Of columns that group the rows alike, such as a name and its code, the first."""
    kept: list[str] = []
    for name in labels:
        if not any(table.count(other) == table.count(name) == table.count(other, name) for other in kept):
            kept.append(name)
    return kept


def _without_spares(table: Table, time: Columns, labels: list[str], vintages: list[str]) -> list[str]:
    """Drop what tells no rows apart, beginning with the label that leaves its grid emptiest, or is least likely."""
    given, kept = given_keys(table), [*labels, *vintages]
    order = sorted(labels, key=lambda name: (table.fill(time, [name]), -labels.index(name)))
    for name in [*reversed(vintages), *order]:
        rest = [other for other in kept if other != name]
        parted = table.count(*time, *given, *kept) - table.count(*time, *given, *rest)
        series = table.count(*given, *kept)
        expected = (series - table.count(*given, *rest)) * len(table) / series
        named = name in vintages or hint(name).role in ROLES
        if parted == 0 or (not named and parted < LEAST_OVERLAP * expected):
            kept = rest
    return kept


def _named_key(table: Table, name: str, keys: Keys, unknown: list[str], values: Columns, layout: str | None) -> bool:
    """Whether a column that no two rows need is a key all the same: a lone subject, or nodes that share no time."""
    role, strength = hint(name)
    text = table.content(name) is not Content.NUMBER
    single_value = len([other for other in values if other != name]) == 1
    if role == "node" and strength is Strength.SURE:
        return True
    if table.count(name) == 1:
        if not text and strength is not Strength.SURE and not table.rough_numbers(name).any():
            return False  # a node with no cases
        if role == "variable":
            main = single_value or any(is_one_of(other, MAIN_VALUES) for other in values)
            return strength >= Strength.USUAL and main and not set(values) & set(table.options.targets)
        return role == "run" or (not unknown and (strength >= Strength.USUAL or layout == "transposed"))
    others = [*(key for names in keys.values() for key in names), *unknown]
    if table.count(*others, name) == table.count(*others) or table.has_gaps(name):
        return False
    if role == "run":
        numbered = strength is Strength.SURE or name.lower().endswith("id")
        return strength >= Strength.USUAL and (text or (numbered and _in_blocks(table, name)))
    if not text or unknown or (strength is Strength.LOOSE and (role == "variable" or not single_value)):
        return False
    if role == "variable" or layout or (single_value and strength is Strength.USUAL):
        return True
    raise NodecastError(
        f"Column {name!r} may name the nodes, though no two of them share a time. Pass {flags('node', [name])}, or "
        "--layout wide to leave it out."
    )


def _require_nodes(table: Table, keys: Keys, unknown: list[str], values: Columns, layout: str | None) -> None:
    """Text of no known name names nodes, unless it could as well name the runs of a wide table."""
    text = all(
        hint(name).role == "code" or (table.content(name) is Content.TEXT and hint(name).role != "run")
        for name in unknown
    )
    plainly_long = len(values) == 1 or any(keys[role] for role in ROLES)
    if not table.options.node and (layout in ("long", "transposed") or (layout is None and text and plainly_long)):
        return
    as_nodes, as_runs = flags("node", [*keys["node"], *unknown]), flags("run", [*keys["run"], *unknown])
    if layout == "wide":
        raise NodecastError(f"Column {listed(unknown)} tells runs apart too. Pass {as_runs}.")
    raise NodecastError(f"Column {listed(unknown)} may name the nodes or the runs. Pass {as_nodes}, or {as_runs}.")


def _coarseness(table: Table, name: str) -> tuple[bool, bool, int, str]:
    """The order of the parts of a node's name, which does not depend on the order of the columns."""
    larger_first = [word in name.lower() for word in ("countr", "region", "state", "province", "")]
    return hint(name).role != "node", table.has_gaps(name), larger_first.index(True), name
