"""Forecast networked systems from their time series alone, with no graph and no equations."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nodecast.errors import NodecastError, NodecastWarning

if TYPE_CHECKING:
    from nodecast.analysis.backtest import Backtest, backtest
    from nodecast.hub.round import hub_round
    from nodecast.panel import Panel, read
    from nodecast.pipeline.fitting import fit
    from nodecast.pipeline.forecast import Forecast
    from nodecast.pipeline.model import Model, load
    from nodecast.report.network_plots import plot_network
    from nodecast.report.page import write_report
    from nodecast.scoring.metrics import mae, mape, rmse
    from nodecast.simulation.dynamics import Dynamics
    from nodecast.simulation.runs import simulate

__version__ = "0.4.0"
__all__ = [
    "Backtest",
    "Dynamics",
    "Forecast",
    "Model",
    "NodecastError",
    "NodecastWarning",
    "Panel",
    "backtest",
    "fit",
    "hub_round",
    "load",
    "mae",
    "mape",
    "plot_network",
    "read",
    "rmse",
    "simulate",
    "write_report",
]

# Names are imported on first use, so that `nodecast --help` does not wait for JAX.
_HOMES = {
    "analysis.backtest": ("Backtest", "backtest"),
    "hub.round": ("hub_round",),
    "panel": ("Panel", "read"),
    "pipeline.fitting": ("fit",),
    "pipeline.forecast": ("Forecast",),
    "scoring.metrics": ("mae", "mape", "rmse"),
    "pipeline.model": ("Model", "load"),
    "report.network_plots": ("plot_network",),
    "report.page": ("write_report",),
    "simulation.dynamics": ("Dynamics",),
    "simulation.runs": ("simulate",),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"nodecast.{home}"), name)
    raise AttributeError(f"module 'nodecast' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
