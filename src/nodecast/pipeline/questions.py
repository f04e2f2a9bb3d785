"""Questions about a forecast, each answered by counting its joint paths."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from nodecast.errors import NodecastError, listed, require_known
from nodecast.pipeline.schema import places_of
from nodecast.pipeline.span import PerPath, Span, wave_start
from nodecast.uncertainty.levels import interval_quantiles

if TYPE_CHECKING:
    from nodecast.pipeline.forecast import Forecast

Threshold = float | Mapping[Any, float]  # for all nodes, or by node or (node, variable)
Edges = Sequence[float] | Mapping[Any, Sequence[float]]
EDGE_DIGITS = 9  # so that 10% of 50 is 5, and a change of 5 reaches it


def chance(forecast: Forecast, above: Threshold | None, below: Threshold | None) -> pd.DataFrame:
    if above is None and below is None:
        raise NodecastError("Give a threshold, as `above` or `below`.")
    high, low = (np.nan if given is None else _by_cell(forecast, given, 0) for given in (above, below))
    if np.any(np.greater(low, high)):
        raise NodecastError("Every value is above the one threshold or below the other. Make `below` the lower.")
    order, paths = np.argsort(forecast.source.request.asked), 0
    then, by_then = np.zeros((2, *forecast.values.shape))
    for batch in forecast.batches():
        passed = (batch > high) | (batch < low)
        paths, then = paths + len(batch), then + passed.sum(0)
        by_then[:, order] += np.logical_or.accumulate(passed[:, :, order], axis=2).sum(0)
    known = np.where(np.isnan(forecast.values), np.nan, 1 / paths)
    asked = np.broadcast_to(~(np.isnan(high) & np.isnan(low)), then.shape)
    return _rows(forecast, forecast.table({"probability": then * known, "by_then": by_then * known, "asked": asked}))


def peak(forecast: Forecast, start: Any, end: Any, levels: Sequence[float]) -> pd.DataFrame:
    span = Span.of(forecast, start, end, wave_start(forecast))
    sizes, rows = span.peaks()
    blank, times = np.isnan(sizes[0]), span.times
    runs = np.arange(len(times))[:, None, None]
    whens = {name: np.where(blank, np.nan, cells) for name, cells in _summary(1.0 * rows, levels, "time").items()}
    leads, final = span.leads[runs, rows], forecast.source.request.leads[:, -1, None, None]
    shares = {"past": (leads <= 0).mean(0), "still_rising": (leads == final).mean(0)}
    columns = _summary(sizes, levels, "peak") | whens | {name: np.where(blank, np.nan, p) for name, p in shares.items()}
    table = forecast.table({name: cells[:, None] for name, cells in columns.items()}, timed=False)
    run = pd.Index(forecast.runs).get_indexer(table["run"])
    for name in whens:
        labels = forecast.axis.labels(times[run, table[name].fillna(0).astype(int)])
        table[name] = pd.Series(labels).where(table[name].notna())
    return forecast.without_lone_keys(table)


def peak_times(forecast: Forecast, start: Any, end: Any) -> pd.DataFrame:
    span = Span.of(forecast, start, end, wave_start(forecast))
    sizes, rows = span.peaks()
    inside = span.inside
    kept = np.flatnonzero(inside.any(0))
    shares = np.stack([np.mean(rows == row, 0) for row in kept], 1)
    columns = {
        "time": span.times[:, kept, None, None],
        "probability": np.where(np.isnan(sizes[0])[:, None], np.nan, shares),
        "asked": inside[:, kept, None, None],
    }
    table = forecast.table({name: np.broadcast_to(cells, shares.shape) for name, cells in columns.items()}, timed=False)
    table = _rows(forecast, table)
    return table.assign(time=forecast.axis.labels(table["time"].to_numpy()))


def total(forecast: Forecast, start: Any, end: Any, levels: Sequence[float]) -> pd.DataFrame:
    seen, centre, paths = Span.of(forecast, start, end, forecast.source.request.leads[:, 0]).sums()
    columns = {"so_far": seen} | _summary(paths, levels, "total") | {"total": centre}
    for level in levels:  # as in `interval`
        for side, widen in (("lo", np.minimum), ("hi", np.maximum)):
            columns[f"total-{side}-{level:g}"] = widen(columns[f"total-{side}-{level:g}"], centre)
    table = forecast.table({name: cells[:, None] for name, cells in columns.items()}, timed=False)
    return forecast.without_lone_keys(table)


def change(forecast: Forecast, edges: Edges, percent: bool, names: Sequence[str] | None) -> pd.DataFrame:
    limits, now = _by_cell(forecast, edges, 1), forecast.latest
    if np.any(np.diff(limits) <= 0):
        raise NodecastError(f"The edges of the bands must rise, as in [-10, 10], unlike {edges}.")
    bands = list(names or _band_names(edges, limits.shape[-1], "%" if percent else ""))
    if len(set(bands)) != limits.shape[-1] + 1:
        raise NodecastError(f"{limits.shape[-1]} edges make {limits.shape[-1] + 1} bands, not {listed(bands)}.")
    signs = np.sign(limits)
    limits = limits * np.abs(now)[..., None] / 100 if percent else limits
    counts = sum(band_counts(batch - now, limits, signs) for batch in forecast.batches())
    shares = np.where(np.isnan(forecast.values + now)[..., None], np.nan, counts / np.sum(counts, -1, keepdims=True))
    asked = np.broadcast_to(~np.isnan(signs[..., 0]), forecast.values.shape)
    table = forecast.table({band: shares[..., place] for place, band in enumerate(bands)} | {"asked": asked})
    return _rows(forecast, table)


def band_counts(
    changes: Float[np.ndarray, "path *cell"], edges: np.ndarray, signs: np.ndarray
) -> Int[np.ndarray, "*cell band"]:
    """The `edges` are on the last axis. A change that reaches one is in the outer band, unless it is no change."""
    sizes, edges = changes.round(EDGE_DIGITS)[..., None], edges.round(EDGE_DIGITS)
    beyond = (sizes > edges) | ((sizes == edges) & np.where(sizes == 0, signs < 0, sizes > 0))
    bands = beyond.sum(-1)
    return np.stack([np.sum(bands == band, 0) for band in range(edges.shape[-1] + 1)], -1)


def _band_names(edges: Edges, count: int, unit: str) -> list[str]:
    if isinstance(edges, Mapping):
        return [f"band {number}" for number in range(1, count + 2)]
    texts = [f"{edge:g}{unit}" for edge in edges]
    return [f"under {texts[0]}", *(f"from {low} to {high}" for low, high in pairwise(texts)), f"over {texts[-1]}"]


def _summary(paths: PerPath, levels: Sequence[float], name: str) -> dict[str, Float[np.ndarray, "run node variable"]]:
    """The median and the bounds, each a value that some path has."""
    chances = {name: 0.5}
    for level in levels:
        chances[f"{name}-lo-{level:g}"], chances[f"{name}-hi-{level:g}"] = interval_quantiles(level)
    return dict(zip(chances, np.quantile(paths, list(chances.values()), 0, method="nearest"), strict=True))


def _rows(forecast: Forecast, table: pd.DataFrame) -> pd.DataFrame:
    return forecast.without_lone_keys(table[table["asked"]].drop(columns="asked").reset_index(drop=True))


def _by_cell(forecast: Forecast, given: Any, dimensions: int) -> Float[np.ndarray, "node variable *edge"]:
    """A number, or with one dimension a list, for each node and variable. NaN for those that are not named."""
    settings = given if isinstance(given, Mapping | pd.Series) else {None: given}
    try:
        numbers = np.array([setting for _, setting in settings.items()], float)
    except (TypeError, ValueError):
        numbers = np.array(np.nan)
    if numbers.ndim != dimensions + 1 or not numbers.size or not np.isfinite(numbers).all():
        what = "a list of numbers" if dimensions else "a number"
        raise NodecastError(f"Give {what}, or a dictionary with one for each node, not {given!r}.")
    cells = np.full((*forecast.values.shape[2:], *numbers.shape[1:]), np.nan)
    nodes = places_of(forecast.nodes)
    for place, number in zip(settings.keys(), numbers, strict=True):
        name, variable = place if isinstance(place, tuple) else (place, None)
        if name in forecast.variables and name not in nodes:
            name, variable = None, name
        if name is not None:
            require_known("node", str(name), nodes)
        if variable is not None:
            require_known("target", variable, forecast.variables)
        cell = (
            slice(None) if name is None else nodes[str(name)],
            slice(None) if variable is None else forecast.variables.index(variable),
        )
        cells[cell] = number
    return cells
