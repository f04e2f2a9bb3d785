"""The models by name, and where each one's spec is. A spec is imported on first use, as some need JAX."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nodecast.forecasters.spec import ModelSpec

AUTO = "auto"  # a blend of those of the following models that suit the data, which it tries in this order
NAIVE = ("last-value", "seasonal")
QUICK = (*NAIVE, "ridge", "ridge-across", "ridge-graph", "prior", "prior-tuned")
SLOW = ("equations", "direct", "network-ode")  # these take seconds, so they are tried only where they can win

MODELS = {
    "last-value": "nodecast.forecasters.naive:LAST_VALUE",
    "seasonal": "nodecast.forecasters.naive:SEASONAL",
    "ridge": "nodecast.forecasters.ridge:RIDGE",
    "ridge-across": "nodecast.forecasters.across:ACROSS",
    "ridge-graph": "nodecast.forecasters.graph_view:RIDGE_GRAPH",
    "prior": "nodecast.forecasters.prior.fitting:PRIOR",
    "prior-tuned": "nodecast.forecasters.prior.fitting:PRIOR_TUNED",
    "equations": "nodecast.forecasters.equations.model:EQUATIONS",
    "direct": "nodecast.forecasters.direct.search:DIRECT",
    "network-ode": "nodecast.forecasters.network_ode.model:NETWORK_ODE",
    "tagode": "nodecast.forecasters.published.tagode:TAGODE",
    "tagode-ve": "nodecast.forecasters.published.tagode:TAGODE_VE",
    "node": "nodecast.forecasters.published.tagode:NODE",
    "lstm": "nodecast.forecasters.published.stepwise:LSTM",
    "gru": "nodecast.forecasters.published.stepwise:GRU",
    "nri": "nodecast.forecasters.published.stepwise:NRI_SPEC",
    "aidd": "nodecast.forecasters.published.stepwise:AIDD_SPEC",
    "chronos-2": "nodecast.forecasters.chronos:CHRONOS",
}


def spec_of(name: str) -> ModelSpec:
    return resolve_name(MODELS[name])


def options_of(name: str) -> tuple[str, ...]:
    return ("coupled",) if name == AUTO else spec_of(name).options


def learns_from_related(name: str) -> bool:
    return name == AUTO or spec_of(name).learns_from_related
