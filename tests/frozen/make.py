"""Freezes small models of the current file format, with their answers. Files that are there are never rewritten."""

from pathlib import Path
from unittest import mock

import networkx as nx
import numpy as np
import pandas as pd
from scipy.integrate import odeint

import nodecast as nc
from nodecast.forecasters.base import LEVELS
from nodecast.forecasters.prior.examples import simulated
from nodecast.nn.prior import fresh_weights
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
    **{name: {"model": name} for name in ("ridge-across", "prior", "prior-tuned", "chronos-2")},
    "rare": {"model": "ridge"},
    "total": {"model": "ridge"},
    "revised": {"model": "ridge"},
    "graph": {"model": "ridge-graph", "graph": [("a", "b"), ("b", "c")]},
    "law": {"model": "equations"},
}
LINKED = ("auto", "covariates", "uneven", "senders", "ode-links", "graph", "law")
WEB = np.array([[0, 1, 0, 0], [-1, 0, 1, 0], [0, -1, 0, 1], [0, 0, -1, 0]])


def genes():
    """Six runs of three genes in a ring, each repressed by the one before it."""
    starts = 1.6 + 1.5 * np.sin(np.outer(np.arange(1, 7), [1, 2.3, 3.7]) ** 2)

    def slope(x, _):
        return 1.5 / (1 + np.roll(x, 1) ** 2) - 0.3 * x

    return np.stack([odeint(slope, start, 0.6 * np.arange(25)) for start in starts])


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
    if name == "rare":
        return nc.Panel.from_array(np.maximum(np.round(3 * np.sin(t**2 + node) - 1.5), 0), dates)
    if name == "total":
        return nc.Panel.from_array(np.column_stack([values, values.sum(1)]), dates, ["a", "b", "c", "all"])
    if name == "revised":  # the latest value is at first a third too low
        versions = [
            pd.DataFrame(values[:rows] * np.where(t[:rows] == rows - 1, 2 / 3, 1)).assign(time=t[:rows], as_of=rows - 1)
            for rows in range(40, 61)
        ]
        return nc.Panel.from_frame(pd.concat(versions).melt(["time", "as_of"], var_name="node"))
    if name == "graph":  # each node follows the one before it
        shocks = np.sin(np.arange(62.0) ** 2)
        followers = np.column_stack([shocks[2:], shocks[1:-1], shocks[:-2]])
        return nc.Panel.from_array(3 + followers + 0.1 * np.sin(t**3 + node), dates, "abc")
    if name == "law":
        return nc.Panel.from_array(genes() + 0.01 * np.sin(t[:25] ** 2 + node), nodes="abc")
    if name == "senders":
        many = np.arange(8)
        return nc.Panel.from_array(3 + np.sin(0.5 * t[:24] + many) + 0.2 * np.sin(t[:24] ** 2 * many))
    if name == "ode-links":
        states = [np.sin(np.outer(np.arange(1, 25), [1, 2.3, 3.7, 5.1]) ** 2)]
        for _ in range(19):
            states.append(0.95 * states[-1] + 0.3 * np.tanh(states[-1]) @ WEB.T)
        return nc.Panel.from_array(3 + np.stack(states, 1), nodes="abcd")
    return nc.Panel.from_array(values, dates, ["a", "b", "c"], same_nodes=name != "direct")


class SteadyRise:
    """Stands in for Chronos-2, whose weights are not in a model file."""

    def predict_quantiles(self, inputs, prediction_length, quantile_levels):
        offsets = np.add.outer(np.arange(prediction_length), quantile_levels) / 10
        return [variates[:, -1, None, None] + offsets for variates in inputs], None


def small_prior():
    """Files with the shipped weights would be too large to keep."""
    rng = np.random.default_rng(0)
    examples = simulated(1, rng)
    weights = fresh_weights(examples.inputs.shape[-1], examples.lead_inputs.shape[-1], len(LEVELS), rng, 12, 2)
    return {name: array.astype(np.float16) for name, array in (weights | {"answer": 5 * weights["answer"]}).items()}


with_stand_in = mock.patch("nodecast.forecasters.chronos._pipeline", SteadyRise)


@with_stand_in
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
    if name == "law":
        found["slopes"] = np.array([float(rate.subs(dict.fromkeys("abc", 1.5))) for rate in model.equations().values()])
    return found


@with_stand_in
@mock.patch("nodecast.forecasters.prior.fitting.shipped_weights", small_prior)
# Candidate senders are for large networks, whose files would be too large too.
@mock.patch.multiple("nodecast.forecasters.network_ode.model", MOST_DENSE=6, CANDIDATES=3)
def fit(name):
    return nc.fit(data(name), 3, **FITS[name])


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"format-{FORMAT}")
    folder.mkdir(exist_ok=True)
    for name in FITS:
        if not (folder / f"{name}.nodecast").exists():
            model = fit(name)
            model.save(folder / f"{name}.nodecast")
            np.savez_compressed(folder / f"{name}.npz", **answers(name, model))
