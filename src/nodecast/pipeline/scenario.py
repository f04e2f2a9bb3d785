"""What-if runs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from jaxtyping import Bool

from nodecast.data.windows import Origins
from nodecast.errors import NodecastError, listed, require_known
from nodecast.mechanism.intervention import Intervention
from nodecast.mechanism.links import Links
from nodecast.pipeline.request import Request

Place = str | tuple[str, str]  # a node, or a node and one of its variables


@dataclass(frozen=True, eq=False)
class Scenario:
    intervention: Intervention
    origins: Origins  # with the changed covariates
    changes_covariates: bool

    @classmethod
    def of(
        cls,
        request: Request,
        links: Links | None,
        clamp: Mapping[Place, Any],
        push: Mapping[Place, Any],
        cut: Sequence[tuple[str, str]],
        covariates: Mapping[Place, Any],
    ) -> Self:
        """A value may come with its times: `(value, start, end)`, or for a push `(value, time)`."""
        schema, origins = request.schema, request.origins
        nodes = [request.history.nodes[index] for index in schema.node_order(request.history)]
        shape = (len(origins), request.steps + 1, len(nodes), len(schema.targets))
        held, values = np.zeros(shape, bool), np.zeros(shape)

        def cell(place: Place) -> tuple[int, int]:
            if not isinstance(place, tuple) and len(schema.targets) > 1:
                raise NodecastError(
                    f"Say which variable of {place!r} is meant, as (node, variable), from {listed(schema.targets)}."
                )
            node, variable = place if isinstance(place, tuple) else (place, schema.targets[0])
            require_known("node", str(node), nodes)
            require_known("target", variable, schema.targets)
            return nodes.index(str(node)), schema.targets.index(variable)

        for place, setting in push.items():
            size, span = _timed(request, place, setting)
            values[np.arange(len(span)), span.argmax(1), *cell(place)] += size
        for place, setting in clamp.items():
            level, span = _timed(request, place, setting)
            held[:, :, *cell(place)] |= span
            values[:, :, *cell(place)][span] = level
        for pair in cut:
            if isinstance(pair, str) or len(pair) != 2 or pair[0] == pair[1]:
                raise NodecastError(f"A cut is a pair of two nodes, (source, target), not {pair!r}.")
        cuts = tuple(
            (cell((source, schema.targets[0]))[0], cell((target, schema.targets[0]))[0]) for source, target in cut
        )
        changed = origins.series.values.copy() if covariates else origins.series.values
        for place, setting in covariates.items():
            name = place[1] if isinstance(place, tuple) else place
            if name not in schema.roles.known:
                raise NodecastError(
                    f"{name!r} is not a known-future covariate of the model. Fit it with --known {name}."
                )
            level, span = _timed(request, place, setting)
            run, step = np.nonzero(span[:, 1:])
            where = cell((place[0], schema.targets[0]))[0] if isinstance(place, tuple) else slice(None)
            changed[run, origins.rows[run] + step + 1, where, schema.roles.order.index(name)] = level
        return cls(Intervention(held, values, cuts), origins.on(origins.series.with_values(changed)), bool(covariates))


def _timed(request: Request, place: Place, setting: Any) -> tuple[float, Bool[np.ndarray, "run lead"]]:
    """The value of a setting, and the whole leads that its span covers."""
    value, *span = setting if isinstance(setting, tuple | list) else (setting,)
    if not isinstance(value, int | float | np.number) or not np.isfinite(value) or len(span) > 2:
        raise NodecastError(f"The setting for {place!r} must be a number, or (number, start, end), not {setting!r}.")
    start, end = (
        np.full(1, usual) if time is None else np.round(request.leads_of(time))
        for time, usual in zip([*span, None, None], (0, np.inf), strict=False)
    )
    leads = np.broadcast_to(np.arange(request.steps + 1), (len(request.origins), request.steps + 1))
    covered = (leads >= start[:, None]) & (leads <= end[:, None])
    if start.min() < 0 or not covered.any(1).all():
        raise NodecastError(
            f"The times {listed(span)} for {place!r} lie outside the forecast. Give times from its origin to its end."
        )
    return float(value), covered
