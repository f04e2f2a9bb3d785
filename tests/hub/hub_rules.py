"""The hubverse's rules, row by row, on a CSV file's text. It shares no code with the product."""

import csv
import math
from collections import defaultdict
from datetime import date, timedelta
from itertools import pairwise, product


def listed(spec, keys=("required", "optional")):
    return [str(value) for key in keys for value in spec.get(key) or []]


def validate(text, config):
    """Returns the values by target, output type, location and horizon, and then by id."""
    (spec,) = config["rounds"]
    rows = list(csv.DictReader(text.splitlines()))
    columns = sorted({name for task in spec["model_tasks"] for name in task["task_ids"]})
    assert sorted(rows[0]) == sorted([*columns, "output_type", "output_type_id", "value"])
    assert len({row[spec["round_id"]] for row in rows}) == 1
    groups, owners = defaultdict(dict), defaultdict(set)
    for row in rows:
        (number,) = [
            number
            for number, task in enumerate(spec["model_tasks"])
            if all(row[name] in (listed(task["task_ids"].get(name, {})) or ["NA"]) for name in columns)
        ]
        group = groups[number, row["output_type"], tuple(row[name] for name in columns)]
        assert row["output_type_id"] not in group
        group[row["output_type_id"]] = float(row["value"])
        if row["output_type"] == "sample":
            params = spec["model_tasks"][number]["output_type"]["sample"]["output_type_id_params"]
            owners[row["output_type_id"]].add(tuple(row[name] for name in params["compound_taskid_set"]))
        if row.get("target_end_date", "NA") != "NA" and spec["round_id"] == "reference_date":
            due = date.fromisoformat(row["reference_date"]) + timedelta(weeks=int(row["horizon"]))
            assert row["target_end_date"] == str(due)
    assert all(len(units) == 1 for units in owners.values())
    found = {}
    for (number, kind, key), group in groups.items():
        task, cells = spec["model_tasks"][number], dict(zip(columns, key, strict=True))
        check_group(kind, group, task["output_type"][kind])
        kinds = [name for name, output in task["output_type"].items() if output.get("is_required")]
        free = [name for name in columns if name != "target_end_date"]
        needed = [listed(task["task_ids"].get(name, {}), ["required"]) or [cells[name]] for name in free]
        given = {(n, k, *(cell for name, cell in zip(columns, c, strict=True) if name in free)) for n, k, c in groups}
        assert set(product([number], kinds, *needed)) <= given
        found[cells.get("target"), kind, cells.get("location"), cells.get("horizon")] = group
    return found


def check_group(kind, group, output):
    limits, values = output["value"], list(group.values())
    assert all(limits.get("minimum", -math.inf) <= value <= limits.get("maximum", math.inf) for value in values)
    assert limits["type"] == "double" or all(value.is_integer() for value in values)
    if kind == "sample":
        params = output["output_type_id_params"]
        assert params["min_samples_per_task"] <= len(group) <= params["max_samples_per_task"]
        assert all(len(name) <= params.get("max_length", 99) for name in group)
        return
    assert sorted(group) == sorted(listed(output["output_type_id"]) or ["NA"])
    if kind == "pmf":
        assert math.isclose(math.fsum(values), 1, abs_tol=1e-9)
    if kind in ("quantile", "cdf"):
        assert all(group[low] <= group[high] for low, high in pairwise(sorted(group, key=float)))
