"""Model: a fitted forecaster with all that it needs to answer a user."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from nodecast.data.windows import Origins
from nodecast.errors import NodecastError, listed, require_known, warn
from nodecast.files import PathLike
from nodecast.forecasters.base import Forecaster
from nodecast.forecasters.cumulative import Cumulative
from nodecast.forecasters.registry import AUTO, spec_of
from nodecast.forecasters.treated import with_treatments
from nodecast.mechanism.effects import EffectModel
from nodecast.mechanism.links import Links
from nodecast.panel import FutureLike, Panel, as_future, require_panel
from nodecast.pipeline import model_file
from nodecast.pipeline.choice import Candidate
from nodecast.pipeline.experience import Experience
from nodecast.pipeline.forecast import Forecast
from nodecast.pipeline.graph import GraphCheck
from nodecast.pipeline.law.consequences import Equilibrium
from nodecast.pipeline.law.reading import LawReading
from nodecast.pipeline.law.record import LawRecord
from nodecast.pipeline.prediction import Prediction
from nodecast.pipeline.request import Request
from nodecast.pipeline.scenario import Place, Scenario
from nodecast.pipeline.schema import Schema
from nodecast.pipeline.watching import anomalies, filling
from nodecast.pipeline.what_if import Difference, what_if
from nodecast.scoring.skill import Skill
from nodecast.uncertainty.calibration import Calibration
from nodecast.uncertainty.limits import Limits

if TYPE_CHECKING:
    import networkx as nx
    import sympy


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    name: str
    horizon: int
    window: int | None
    metric: str
    schema: Schema
    forecaster: Forecaster
    candidates: tuple[Candidate, ...]
    calibration: Calibration
    limits: Limits
    mechanism: EffectModel | None
    links: Links | None
    skill: Skill | None = None
    graph_check: GraphCheck | None = None  # what the data made of the user's graph
    experience: Experience | None = None
    law_record: LawRecord | None = None

    @property
    def scores(self) -> pd.DataFrame:
        """Each candidate's held-out error, its weight in the forecast, and why it failed, if it did."""
        return pd.DataFrame([vars(candidate) for candidate in self.candidates]).rename(columns={"name": "model"})

    @property
    def node_scores(self) -> pd.DataFrame:
        """Each node's held-out error beside that of its own mean. A `skill` of 0 or less is no better than that."""
        if self.skill is None or self.schema.nodes is None:
            raise NodecastError("This model has no scores for its nodes. Fit again, with the same nodes in every run.")
        index = pd.MultiIndex.from_product([self.schema.nodes, self.schema.targets], names=["node", "variable"])
        table = pd.DataFrame({name: errors.ravel() for name, errors in vars(self.skill).items()}, index)
        mean_error = table["error_of_mean"]
        return table.assign(skill=1 - table["error"] / mean_error.where(mean_error > 0)).reset_index()

    def describe(self) -> str:
        used = sorted((c for c in self.candidates if c.weight), key=lambda c: -c.weight)
        errors = ", ".join(f"{c.name} {'failed' if c.failure else format(c.error, '.3g')}" for c in self.candidates)
        chosen = f"auto chose {' + '.join(f'{c.weight:.0%} {c.name}' for c in used)}. " if self.name == AUTO else ""
        unit = "" if self.metric == "mape" else " in standard deviations"
        text = f"{chosen}Held-out {self.metric.upper()}{unit}: {errors}"
        if self.skill is not None and len(poor := self.node_scores.query("skill <= 0")["node"].unique()):
            text += f". No better than their own mean: {listed(poor)}"
        return f"{text}. {self.graph_check}" if self.graph_check else text

    def forecast(
        self,
        panel: Panel,
        horizon: int | None = None,
        at: Sequence[Any] | None = None,
        *,
        future: FutureLike | None = None,
        clamp: Mapping[Place, Any] | None = None,
        push: Mapping[Place, Any] | None = None,
        cut: Sequence[tuple[str, str]] = (),
        covariates: Mapping[Place, Any] | None = None,
    ) -> Forecast:
        """Forecast from the end of each run, for `horizon` steps or `at` any later times.

        `future` gives the known covariates. The other arguments ask what if: `clamp` holds nodes at values, `push`
        moves them once, `cut` removes links, and `covariates` sets known covariates to other values.
        """
        if horizon is not None and at is not None:
            raise NodecastError("Give a horizon or times to forecast at, not both.")
        request = self._request(panel, self.horizon if horizon is None else horizon, at, future)
        forecaster = with_treatments(self.forecaster, self.mechanism)
        result = baseline = Prediction.make(request, forecaster, self.calibration, self.limits)
        cautions: list[str] = []
        parts: dict[str, Any] = {}
        if clamp or push or cut or covariates:
            scenario = Scenario.of(request, self.links, clamp or {}, push or {}, cut, covariates or {})
            result, cautions = what_if(self, baseline, scenario)
            parts = {
                "baseline": Forecast.of(baseline, self.name, notes=baseline.notes()),
                "difference": Forecast.of(Difference(baseline, result), self.name),
                "changes": scenario.changes,
                "changed_nodes": scenario.changed_nodes,
            }
        notes = (*result.notes(), *cautions)
        for note in notes:
            warn(note)
        return Forecast.of(result, self.name, notes=notes, **parts)

    def network(self, panel: Panel | None = None, run: str | None = None, lead: float = 0) -> nx.DiGraph:
        """Who drives whom: edge j -> i has a signed `weight` and a `stability`, and counts as found at 0.8.

        The paper's models give the latent edges of one `run` of a `panel` instead, `lead` steps after its end.
        """
        if self._has_latent_edges:
            if panel is None:
                raise NodecastError(f"The latent edges of {self.name} belong to a run. Pass it, as network(panel).")
            import networkx as nx

            graph = nx.from_numpy_array(
                self.latent_edges(panel, run, [lead])[0].T, create_using=nx.DiGraph, nodelist=panel.nodes
            )
            graph.graph.update(
                kind="latent", note="Latent edges serve the forecast, and need not match the true links."
            )
            return graph
        if self.links is None or self.schema.nodes is None:
            raise NodecastError(
                f"Model {self.name!r} has no network here. Fit 'auto' or 'network-ode' on at least two nodes that are "
                "the same in every run, or 'tagode' for the latent edges of each run."
            )
        graph = self.links.graph(self.schema.nodes)
        if self.graph_check:
            self.graph_check.mark(graph)
        if graph.graph["note"]:
            warn(graph.graph["note"])
        return graph

    @property
    def law(self) -> LawReading:
        """Whether a law was found, and the law as text, as LaTeX and as a table of terms."""
        return LawReading(self.name, self.schema, self.law_record)

    def equations(self) -> dict[str, sympy.Expr]:
        """Each node's rate of change, in the data's names, units and time. Empty if no law explains the data."""
        return self.law.expressions()

    def equilibria(self, covariates: Mapping[Place, float] | None = None) -> list[Equilibrium]:
        """The law's states of rest, the stable ones first. Known covariates stay at their medians unless given."""
        return self.law.equilibria(covariates)

    def keystones(self, covariates: Mapping[Place, float] | None = None, duration: float | None = None) -> pd.DataFrame:
        """The nodes, ranked by how far the law moves the others without each: in the long run, or over a `duration`."""
        return self.law.keystones(covariates, duration)

    def latent_edges(
        self, panel: Panel, run: str | None = None, leads: Sequence[float] | None = None
    ) -> Float[np.ndarray, "time target source"]:
        """The latent edges at each lead, by default from 0 to the horizon. Only `tagode-ve`'s change over time."""
        if not self._has_latent_edges:
            raise NodecastError(
                f"Model {self.name!r} has no latent edges. Use network(), or fit 'tagode' or 'tagode-ve'."
            )
        run = panel.runs[0] if run is None else str(run)
        require_known("run", run, panel.runs)
        series = self.schema.series(self.schema.runs(self.schema.on_own_clock(panel).select(panel.runs.index(run))))
        origin, source = Origins(series, np.zeros(1, int), series.lengths - 1), self.forecaster
        if isinstance(source, Cumulative):
            origin, source = source.increments(origin), source.inner
        times = np.arange(self.calibration.horizon + 1.0) if leads is None else np.asarray(leads, float)
        order = self.schema.node_order(panel)
        edges = np.zeros((len(times), len(panel.nodes), len(panel.nodes)))  # a total has none
        edges[:, order[:, None], order] = source.edges(origin, times)  # type: ignore[attr-defined]
        return edges

    def update(self, panel: Panel, *, progress: bool = True) -> Model:
        """A model that has also learnt from the new and revised rows of this whole history, and from its nodes."""
        from nodecast.pipeline.updating import update

        return update(self, panel, progress)

    def fill(self, panel: Panel, repair: float | None = None) -> filling.Filled:
        """Estimate the blanks, from both sides in time and from the other nodes.

        Observed values stay as they are, unless `repair` gives a false-alarm rate at which to replace anomalies too.
        """
        return filling.fill(self, panel, repair)

    def anomalies(self, panel: Panel, rate: float = anomalies.RATE, last: int | None = None) -> pd.DataFrame:
        """Unlikely values, and stuck, dead or silent sensors, in all rows or the `last` so many of each run.

        `rate` is the share of sound values that may be listed.
        """
        return anomalies.anomalies(self, panel, rate, last)

    def save(self, path: PathLike) -> None:
        model_file.save(path, self)

    def _repr_html_(self) -> str:
        from nodecast.report.notebook import model_html

        return model_html(self)

    def __repr__(self) -> str:
        return f"<Model {self.name}, horizon {self.horizon}. {self.describe()}>"

    @property
    def _has_latent_edges(self) -> bool:
        return self.name != AUTO and spec_of(self.name).latent_edges

    def _request(self, panel: Panel, horizon: int, at: Sequence[Any] | None, future: FutureLike | None) -> Request:
        panel = self.schema.on_own_clock(require_panel(panel))
        known = None if future is None else as_future(future, self.schema.roles)
        request = Request.of(self.schema, panel, horizon, at, known)
        if self.window and request.origins.rows.min() + 1 < self.window and self.schema.axis.regular:
            short = int(request.origins.rows.argmin())
            raise NodecastError(
                f"Run {panel.runs[short]!r} has {request.origins.rows[short] + 1} steps of history, and the model was "
                f"promised {self.window}. Give a longer history, or fit with a shorter window."
            )
        return request


def load(path: PathLike) -> Model:
    """Open a saved model. No code in the file is run."""
    return model_file.load(path, Model)
