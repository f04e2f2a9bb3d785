"""A small made-up hub and its data, for the tests and the docs."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

CODES = ["01", "02", "05", "07"]
NAMES = ["Aland", "Borea", "Cedra", "Doria"]
PEOPLE = np.array([4_100_000, 650_000, 9_300_000, 2_200_000])
LEVELS = [0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975]
TRENDS = ["large_decrease", "decrease", "stable", "increase", "large_increase"]
RATES = {0: (0.4, 1.5), 1: (0.6, 2.5), 2: (0.8, 3.5)}  # per 100,000, by horizon
LAST_WEEK, ROUND = "2025-01-04", "2025-01-11"


def weeks(first, last):
    return [f"{date:%Y-%m-%d}" for date in pd.date_range(first, last, freq="7D")]


def optional(values):
    return {"required": None, "optional": values}


def output(ids, required=False, **value):
    return {"output_type_id": {"required": ids}, "is_required": required, "value": {"type": "double"} | value}


def task(name, kind, units, outputs, ahead=True):
    ids = {
        "reference_date": optional(weeks("2024-11-23", "2025-03-29")),
        "target": optional([name]),
        "horizon": optional([-1, 0, 1, 2] if ahead else None),
        "location": optional(["all", *CODES]),
        "target_end_date": optional(weeks("2024-11-16", "2025-04-12") if ahead else None),
    }
    about = {"target_id": name, "target_keys": {"target": name}, "target_type": kind, "target_units": units}
    about |= {"is_step_ahead": ahead} | ({"time_unit": "week"} if ahead else {})
    return {"task_ids": ids, "output_type": outputs, "target_metadata": [about]}


def tasks():
    sizes = {"min_samples_per_task": 20, "max_samples_per_task": 20}
    params = {"type": "character", "max_length": 6, "compound_taskid_set": ["reference_date", "location", "target"]}
    samples = {
        "output_type_id_params": params | sizes,
        "is_required": False,
        "value": {"type": "integer", "minimum": 0},
    }
    chance = {"minimum": 0, "maximum": 1}
    model_tasks = [
        task("wk inc fever", "continuous", "count", {"quantile": output(LEVELS, True, minimum=0), "sample": samples}),
        task("wk fever rate change", "ordinal", "rate per 100,000 people", {"pmf": output(TRENDS, **chance)}),
        task("peak inc fever", "continuous", "count", {"quantile": output(LEVELS, minimum=0)}, False),
        task("peak week fever", "date", "count", {"pmf": output(weeks("2024-11-23", "2025-03-29"), **chance)}, False),
    ]
    return {"rounds": [{"round_id_from_variable": True, "round_id": "reference_date", "model_tasks": model_tasks}]}


def locations():
    table = pd.DataFrame({"location": CODES, "location_name": NAMES, "population": PEOPLE})
    table.loc[len(table)] = ["all", "Everywhere", PEOPLE.sum()]
    rates = sorted(rate for pair in RATES.values() for rate in pair)
    return table.assign(
        **{f"count at {rate}": (table["population"] * rate / 1e5).round().astype(int) for rate in rates}
    )


def admissions():
    """Two winters and the rise of a third, with the nation as their sum, and a rate beside each count."""
    rng, dates = np.random.default_rng(0), pd.date_range(end=LAST_WEEK, periods=120, freq="7D")
    phase = 2 * np.pi * (np.arange(120)[:, None] - 123 - rng.normal(0, 1, 4)) / 52
    counts = pd.DataFrame(rng.poisson(PEOPLE / 1e5 * np.exp(2 * np.cos(phase))), dates.rename("date"), CODES)
    rows = counts.assign(all=counts.sum(axis=1)).rename_axis(columns="location").stack().rename("value").reset_index()
    rows = rows.merge(locations())
    rows["weekly_rate"] = (rows["value"] / rows["population"] * 1e5).round(4)
    return rows[["date", "location", "location_name", "value", "weekly_rate"]]


def write_hub(folder):
    for name in ("hub-config", "auxiliary-data", "target-data", "model-output/team-model"):
        Path(folder, name).mkdir(parents=True)
    Path(folder, "hub-config/tasks.json").write_text(json.dumps(tasks()))
    locations().to_csv(Path(folder, "auxiliary-data/locations.csv"), index=False)
    admissions().to_csv(Path(folder, "target-data/admissions.csv"), index=False)
