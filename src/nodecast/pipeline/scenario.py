"""A user's what-if, by names and times, read into an intervention and changed covariates."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float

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
    covariates: tuple[int, ...]  # those that are set, by their places among the known ones
    changes: tuple[str, ...]  # each setting in words
    changed_nodes: tuple[str, ...]  # those that are held or pushed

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
        intervention = Intervention(*_holds_and_pushes(request, clamp, push), _cuts(request, links, cut))
        origins, columns = _with_covariates(request, covariates)
        changes = (
            *(_in_words(place, "held at", setting) for place, setting in clamp.items()),
            *(_in_words(place, "moved by", setting, "at") for place, setting in push.items()),
            *(f"The link from {source} to {target} cut" for source, target in cut),
            *(_in_words(place, "set to", setting) for place, setting in covariates.items()),
        )
        nodes = dict.fromkeys(str(place[0] if isinstance(place, tuple) else place) for place in (*clamp, *push))
        return cls(intervention, origins, columns, changes, tuple(nodes))

    def on(self, origins: Origins, columns: Sequence[int] | None = None) -> Origins:
        """The history as the forecaster reads it, with the scenario's known covariates, or with some of them."""
        values = origins.series.values.copy()
        variables = [origins.series.unknown + column for column in (self.covariates if columns is None else columns)]
        values[..., variables] = self.origins.series.values[..., variables]
        return origins.on(origins.series.with_values(values))


def _in_words(place: Place, action: str, setting: Any, start: str = "from") -> str:
    value, *span = setting if isinstance(setting, tuple | list) else (setting,)
    name = f"{place[1]} of {place[0]}" if isinstance(place, tuple) else place
    times = [f" {word} {time}" for word, time in zip((start, "to"), span, strict=False) if time is not None]
    return f"{name} {action} {value:g}" + "".join(times).replace(" 00:00:00", "")


def _holds_and_pushes(
    request: Request, clamp: Mapping[Place, Any], push: Mapping[Place, Any]
) -> tuple[Bool[np.ndarray, "run lead node target"], Float[np.ndarray, "run lead node target"]]:
    shape = (len(request.origins), request.steps + 1, request.origins.series.nodes, len(request.schema.targets))
    held, values = np.zeros(shape, bool), np.zeros(shape)
    for place, setting in push.items():
        size, span = _timed(request, place, setting)
        values[np.arange(len(span)), span.argmax(1), *_cell(request, place)] += size
    for place, setting in clamp.items():
        level, span = _timed(request, place, setting)
        node, target = _cell(request, place)
        held[span, node, target], values[span, node, target] = True, level
    return held, values


def _cuts(request: Request, links: Links | None, cut: Sequence[tuple[str, str]]) -> tuple[tuple[int, int], ...]:
    """Only a link that the network lists can be cut."""
    cuts = []
    for pair in cut:
        if isinstance(pair, str) or len(pair) != 2 or pair[0] == pair[1]:
            raise NodecastError(f"A cut is a pair of two nodes, (source, target), not {pair!r}.")
        source, target = (_node(request, name) for name in pair)
        if links is None:
            raise NodecastError(
                "This model has no network, so it has no link to cut. Fit 'auto', with the same nodes in every run."
            )
        if not links.lists(source, target):
            raise NodecastError(
                f"The model has no link from {pair[0]!r} to {pair[1]!r} to cut. It keeps only the "
                f"{links.sources.shape[1]} likeliest sources of each node, and no link of a node that never varied. "
                "Cut a link that network() lists."
            )
        cuts.append((source, target))
    return tuple(cuts)


def _with_covariates(request: Request, covariates: Mapping[Place, Any]) -> tuple[Origins, tuple[int, ...]]:
    roles, origins = request.schema.roles, request.origins
    if not covariates:
        return origins, ()
    values, columns = origins.series.values.copy(), set()
    for place, setting in covariates.items():
        name = place[1] if isinstance(place, tuple) else place
        if name not in roles.known:
            raise NodecastError(f"{name!r} is not a known-future covariate of the model. Fit it with --known {name}.")
        level, span = _timed(request, place, setting)
        run, step = np.nonzero(span[:, 1:])
        nodes = _node(request, place[0]) if isinstance(place, tuple) else slice(None)
        for variable, value in roles.setting(name, level).items():
            values[run, origins.rows[run] + step + 1, nodes, roles.order.index(variable)] = value
            columns.add(roles.order.index(variable) - origins.series.unknown)
    return origins.on(origins.series.with_values(values)), tuple(sorted(columns))


def _node(request: Request, name: object) -> int:
    """A node's number in the model's order."""
    request.schema.require_part(str(name))
    require_known("node", str(name), request.node_names)
    return request.node_names.index(str(name))


def _cell(request: Request, place: Place) -> tuple[int, int]:
    targets = request.schema.targets
    if not isinstance(place, tuple) and len(targets) > 1:
        raise NodecastError(f"Say which variable of {place!r} is meant, as (node, variable), from {listed(targets)}.")
    name, variable = place if isinstance(place, tuple) else (place, targets[0])
    node = _node(request, name)
    require_known("target", variable, targets)
    return node, targets.index(variable)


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
