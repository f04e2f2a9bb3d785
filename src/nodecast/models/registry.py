"""The models by name. To add one, write a function from a Task to a Forecaster and list it here."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from nodecast.models.base import Forecaster
from nodecast.models.direct import fit_direct
from nodecast.models.naive import Repeat
from nodecast.models.network_ode import NetworkODE
from nodecast.models.ridge import Ridge
from nodecast.models.stepwise import Stepwise
from nodecast.models.tagode import LatentODE

PROTOCOL = ("epochs", "batch", "learning_rate", "latent")
LATENT_ODE = (*PROTOCOL, "encoder", "solver_steps", "chunk")

# Each model's fit, and the options that it takes.
MODELS: dict[str, tuple[Callable[..., Forecaster], tuple[str, ...]]] = {
    "network-ode": (NetworkODE.fit, ("iterations", "learning_rate", "coupled")),
    "direct": (fit_direct, ("coupled",)),
    "tagode": (partial(LatentODE.fit, edges="static"), LATENT_ODE),
    "tagode-ve": (partial(LatentODE.fit, edges="attention"), (*LATENT_ODE, "heads", "general")),
    "node": (partial(LatentODE.fit, edges="none"), LATENT_ODE),
    "lstm": (partial(Stepwise.fit_recurrent, cell="lstm"), PROTOCOL),
    "gru": (partial(Stepwise.fit_recurrent, cell="gru"), PROTOCOL),
    "nri": (Stepwise.fit_nri, (*PROTOCOL, "edge_types", "skip_first")),
    "aidd": (Stepwise.fit_aidd, PROTOCOL),
    "ridge": (Ridge.fit, ()),
    "last-value": (partial(Repeat.fit, season=1), ()),
    "seasonal": (Repeat.fit, ("season",)),
}
