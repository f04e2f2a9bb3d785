"""Freezes small models of the current file format, with their answers. Files that are there are never rewritten."""

from pathlib import Path
from unittest import mock

import networkx as nx
import numpy as np
import pandas as pd

import nodecast as nc
from nodecast.storage.migrations import FORMAT

TINY = {"epochs": 1, "latent": 4}
FITS = {
    "auto": {},
    "direct": {"model": "direct", "window": 12},
    "cumulative": {"model": "ridge"},
    "tagode": {"model": "tagode", "encoder": "nri", **TINY},
    "tagode-ve": {"model": "tagode-ve", "encoder": "gt", **TINY},
    "general": {"model": "tagode-ve", "encoder": "gt-dg", "general": True, **TINY},
    **{name: {"model": name, **TINY} for name in ("node", "lstm", "gru", "nri", "aidd")},
    "covariates": {},
    "uneven": {},
    "senders": {"model": "network-ode", "iterations": 12},
    "ode-links": {"model": "network-ode", "window": 8, "iterations": 900},
}
LINKED = ("auto", "covariates", "uneven", "senders", "ode-links")
WEB = np.array([[0, 1, 0, 0], [-1, 0, 1, 0], [0, -1, 0, 1], [0, 0, -1, 0]])


def data(name):
    t, node = np.arange(60.0)[:, None], np.arange(3)
    values = 3 + np.sin(0.5 * t + node) + (name != "direct") * 0.2 * np.sin(t**2 + node)
    dates = pd.date_range("2020-01-31", periods=60, freq="ME")
    if name == "cumulative":
        return nc.Panel.from_array(values.cumsum(0), dates, kinds="cumulative")
    if name == "covariates":
        dose = np.broadcast_to(np.sin(t**3) > 0, values.shape)
        cases = np.where(t < 55, values + 2 * dose, np.nan)
        cells = np.stack([cases, np.cos(0.5 * t + node), dose, np.broadcast_to(node, values.shape)], -1)
        roles = {"past": "rain", "known": "dose", "static": "size"}
        return nc.Panel.from_array(cells[None], dates, "abc", variables=["cases", "rain", "dose", "size"], **roles)
    if name == "uneven":
        times = t + 0.4 * np.sin(t**2)
        return nc.Panel.from_array(3 + np.sin(0.5 * times + node) + 0.05 * np.sin(t**3 + node), times[:, 0], "abc")
    if name == "senders":
        many = np.arange(8)
        return nc.Panel.from_array(3 + np.sin(0.5 * t[:24] + many) + 0.2 * np.sin(t[:24] ** 2 * many))
    if name == "ode-links":
        states = [np.sin(np.outer(np.arange(1, 25), [1, 2.3, 3.7, 5.1]) ** 2)]
        for _ in range(19):
            states.append(0.95 * states[-1] + 0.3 * np.tanh(states[-1]) @ WEB.T)
        return nc.Panel.from_array(3 + np.stack(states, 1), nodes="abcd")
    return nc.Panel.from_array(values, dates, ["a", "b", "c"], same_nodes=name != "direct")


def answers(name, model):
    panel = data(name)
    forecast = model.forecast(panel, 5)
    times = forecast.times.astype("M8[D]") if forecast.axis.dated else forecast.times
    found = {"values": forecast.values, "quantiles": forecast.quantiles([0.1, 0.9]), "days": times.astype(float)}
    if name in LINKED:
        found["links"] = nx.to_numpy_array(model.network())
        found["effect"] = model.forecast(panel, clamp={panel.nodes[0]: 3}).difference.values
    if name == "covariates":
        found["dosed"] = model.forecast(panel, covariates={"dose": 1}).difference.values
    if name == "ode-links":
        found["cut"] = model.forecast(panel, cut=[("a", "b")]).difference.values
    return found


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"format-{FORMAT}")
    folder.mkdir(exist_ok=True)
    for name, options in FITS.items():
        if not (folder / f"{name}.nodecast").exists():
            # Candidate senders are for large networks, whose files would be too large to keep.
            with mock.patch.multiple("nodecast.forecasters.network_ode.model", MOST_DENSE=6, CANDIDATES=3):
                model = nc.fit(data(name), 3, **options)
            model.save(folder / f"{name}.nodecast")
            np.savez_compressed(folder / f"{name}.npz", **answers(name, model))
