"""The file format's number, and the steps from each older format to the next.

A new field with a default needs no step. A field that is renamed, removed or given another meaning does.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from nodecast.storage.records import Record, map_records

FORMAT = 4

# From a record's fields to those of the next format, or to a record of another class.
Step = Callable[[dict[str, Any]], dict[str, Any] | Record]


def _part(name: str, old: dict[str, Any], *fields: str, **others: Any) -> Record:
    return Record(name, {field: old[field] for field in fields} | others)


def _calibration_in_parts(old: dict[str, Any]) -> dict[str, Any]:
    features = _part("ErrorFeatures", old, "horizon", "floor", "typical", scale=old["spread"])
    # A node's youth has become the last feature, and gets no weight.
    padded = {field: np.insert(old[field], old[field].shape[-1], 0, axis=-1) for field in ("ranges", "weights")}
    sizes = _part("ErrorSizes", old, "node_sizes", features=features, growth=Record("Growth", {}), **padded)
    kept = {field: old[field] for field in ("draws", "relative_error", "count")}
    return kept | {"sizes": sizes, "copula": _part("Copula", old, "lead_memory", "factors")}


def _observer_in_parts(old: dict[str, Any]) -> dict[str, Any]:
    return {
        "coupling": _part("Coupling", old, "links", "senders"),
        "embedding": old["embedding"],
        "traits": old["traits"],
        "field": _part("NetworkField", old, "first", "second", "out", "message_in", "message_out", "mix"),
        "filter": _part("LearntFilter", old, "gain_in", "gain_out"),
    }


def _response_beside_mechanism(old: dict[str, Any]) -> dict[str, Any]:
    """The linear response has left the links, and holds their weights itself, as its one member."""
    if old["links"] is None:
        return old
    links, effects = dict(old["links"].fields), old["mechanism"]
    response = links.pop("response", None)
    if response is not None and effects is not None:
        parts = {"weights": links["weights"][None], "memory": response.fields["memory"][None]}
        parts["sources"] = links["sources"]
        effects = Record("Mechanism", effects.fields | {"response": Record("LinearResponse", response.fields | parts)})
    return old | {"links": Record("Links", links), "mechanism": effects}


# For each older format, the steps of the classes that changed after it, by their stored names.
STEPS: dict[int, dict[str, Step]] = {
    1: {
        "Calibration": _calibration_in_parts,
        "Guarded": lambda old: {("precise" if field == "sharp" else field): old[field] for field in old},
        "Observer": _observer_in_parts,
        "Mechanism": lambda old: {"mechanism": old["ode"], "relative_error": old["relative_error"]},
    },
    2: {
        # Its weights were tuned. Whether that was on related histories too mattered only during the fit.
        "TunedPrior": lambda old: _part("Prior", old, "weights", "seasons"),
        "Model": _response_beside_mechanism,
    },
    3: {},
}


def migrate(tree: Any, version: int) -> Any:
    for older in range(version, FORMAT):
        tree = map_records(tree, partial(_step, STEPS[older]))
    return tree


def _step(steps: dict[str, Step], record: Record) -> Record:
    if record.name not in steps:
        return record
    changed = steps[record.name](record.fields)
    return changed if isinstance(changed, Record) else Record(record.name, changed)
