"""Freezes small models of the current file format, with their answers. Run it once for each new format."""

from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

import nodecast as nc
from nodecast.models.model_file import FORMAT

TINY = {"epochs": 1, "latent": 4}
FITS = {
    "auto": {},
    "direct": {"model": "direct", "window": 12},
    "cumulative": {"model": "ridge"},
    "tagode": {"model": "tagode", "encoder": "nri", **TINY},
    "tagode-ve": {"model": "tagode-ve", "encoder": "gt", **TINY},
    "general": {"model": "tagode-ve", "encoder": "gt-dg", "general": True, **TINY},
    **{name: {"model": name, **TINY} for name in ("node", "lstm", "gru", "nri", "aidd")},
}


def data(name):
    t, node = np.arange(60.0)[:, None], np.arange(3)
    values = 3 + np.sin(0.5 * t + node) + (name != "direct") * 0.2 * np.sin(t**2 + node)
    dates = pd.date_range("2020-01-31", periods=60, freq="ME")
    if name == "cumulative":
        return nc.Panel.from_array(values.cumsum(0), dates, kinds="cumulative")
    return nc.Panel.from_array(values, dates, ["a", "b", "c"], same_nodes=name != "direct")


def answers(name, model):
    forecast = model.forecast(data(name), 5)
    found = {
        "values": forecast.values,
        "quantiles": forecast.quantiles([0.1, 0.9]),
        "days": forecast.times.astype("M8[D]").astype(float),
    }
    if name == "auto":
        found["links"] = nx.to_numpy_array(model.network())
        found["effect"] = model.forecast(data(name), clamp={"a": 3}).difference.values
    return found


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"format-{FORMAT}")
    folder.mkdir()
    for name, options in FITS.items():
        model = nc.fit(data(name), 3, **options)
        model.save(folder / f"{name}.nodecast")
        np.savez(folder / f"{name}.npz", **answers(name, model))
