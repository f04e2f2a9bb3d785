"""The file format's number, and the steps from each older format to the next.

A new field with a default needs no step. A field that is renamed, removed or given another meaning does.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from nodecast.storage.records import Record, map_records

FORMAT = 2

Step = Callable[[dict[str, Any]], dict[str, Any]]  # from a record's fields to those of the next format

# For each older format, the steps of the classes that changed after it, by their stored names.
STEPS: dict[int, dict[str, Step]] = {
    1: {
        "Mechanism": lambda old: {"mechanism": old["ode"], "relative_error": old["relative_error"]},
    },
}


def migrate(tree: Any, version: int) -> Any:
    for older in range(version, FORMAT):
        tree = map_records(tree, partial(_step, STEPS[older]))
    return tree


def _step(steps: dict[str, Step], record: Record) -> Record:
    return Record(record.name, steps[record.name](record.fields)) if record.name in steps else record
