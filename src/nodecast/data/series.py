"""Series: a Panel as models see it, with no names and with time counted in steps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from nodecast.data.timeaxis import ON_GRID
from nodecast.resources import require_memory

Run = tuple[Float[np.ndarray, " _time"], Float[np.ndarray, "_time node variable"]]  # runs differ in length
BYTES_PER_ROW = 1e3  # a rough guess, as the nodes are not known yet


@dataclass(frozen=True, eq=False)
class Series:
    """No two rows of a run are more than a step apart: blank rows bridge longer gaps.

    The variables are the `targets`, then past-only covariates, then the `known` ones that the future also gives.
    """

    values: Float[np.ndarray, "run time node variable"]
    times: Float[np.ndarray, "run time"]  # zero at a run's start, and going on a step at a time past its end
    lengths: Int[np.ndarray, " run"]
    targets: int
    known: int
    periods: tuple[float, ...] = ()  # the calendar's seasons, in steps, the shortest first; none without dates

    @classmethod
    def from_runs(cls, runs: Sequence[Run], targets: int, known: int, periods: tuple[float, ...] = ()) -> Series:
        rows = [_bridge(times) for times, _ in runs]
        lengths = np.array([len(times) for times, _ in rows])
        shape = (len(runs), lengths.max(), *runs[0][1].shape[1:])
        values, times = np.full(shape, np.nan), np.zeros(shape[:2])
        for run, ((bridged, given), (_, cells)) in enumerate(zip(rows, runs, strict=True)):
            values[run, given] = cells
            times[run] = np.append(bridged, bridged[-1] + np.arange(1, shape[1] - len(bridged) + 1))
            if known:  # a treatment stays as it was until it is next recorded
                drivers = values[run, : len(bridged), :, -known:]
                drivers[:] = pd.DataFrame(drivers.reshape(len(drivers), -1)).ffill().to_numpy().reshape(drivers.shape)
        return cls(values, times, lengths, targets, known, periods)

    @property
    def nodes(self) -> int:
        return self.values.shape[2]

    @property
    def unknown(self) -> int:
        """How many variables the future does not give."""
        return self.values.shape[3] - self.known

    @cached_property
    def regular(self) -> bool:
        return bool(np.all(np.diff(self.times) == 1))

    @cached_property
    def full_rows(self) -> Int[np.ndarray, " run"]:
        """How many rows each run has before its first blank."""
        return np.cumprod(~np.isnan(self.values).any((2, 3)), 1).sum(1)

    @property
    def complete(self) -> bool:
        return bool(np.all(self.full_rows >= self.lengths))

    @cached_property
    def first_rows(self) -> Int[np.ndarray, "run node target"]:
        return np.isnan(self.values[..., : self.targets]).argmin(1)

    @cached_property
    def observed_share(self) -> Float[np.ndarray, " target"]:
        """Of each target's cells, for the node that has most."""
        return np.sum(~np.isnan(self.values[..., : self.targets]), (0, 1)).max(0) / self.lengths.sum()

    @cached_property
    def neighbours(self) -> tuple[Int[np.ndarray, "run time node variable"], Int[np.ndarray, "run time node variable"]]:
        """For each cell, the nearest observed row at or before it (or -1) and at or after it (or past the end)."""
        count = self.values.shape[1]
        rows, blank = np.arange(count, dtype=np.int32)[:, None, None], np.isnan(self.values)
        before = np.maximum.accumulate(np.where(blank, -1, rows), axis=1)
        after = np.minimum.accumulate(np.where(blank, count, rows)[:, ::-1], axis=1)[:, ::-1]
        return before, after

    def select(self, runs: Int[np.ndarray, " kept"], lengths: Int[np.ndarray, " kept"] | None = None) -> Series:
        lengths = self.lengths[runs] if lengths is None else lengths
        values = self.values[runs, : lengths.max()]
        values[np.arange(lengths.max()) >= lengths[:, None]] = np.nan
        return replace(self, values=values, times=self.times[runs, : lengths.max()], lengths=lengths)

    def without_blank_end(self) -> Series:
        """Rows that nobody has reported yet would take the place of real ones among those held out."""
        observed = ~np.isnan(self.values[..., : self.targets]).all((2, 3))
        lengths = np.minimum(self.lengths, observed.shape[1] - observed[:, ::-1].argmax(1))
        return self if np.array_equal(lengths, self.lengths) else self.select(np.arange(len(lengths)), lengths)

    def with_values(self, values: Float[np.ndarray, "run time node variable"]) -> Series:
        return replace(self, values=values)


def _bridge(times: Float[np.ndarray, " time"]) -> tuple[Float[np.ndarray, " row"], Int[np.ndarray, " time"]]:
    """The times of a run with its long gaps cut evenly, and where the given rows stand among them."""
    gaps = np.diff(times)
    whole = np.round(gaps)
    gaps = np.where((whole > 0) & (np.abs(gaps - whole) < 2 * ON_GRID), whole, gaps)
    given = np.append(0, np.cumsum(np.ceil(gaps))).astype(int)
    require_memory(BYTES_PER_ROW * given[-1], f"A run that spans {given[-1]:,} steps", "Look for a mistyped time.")
    return np.interp(np.arange(given[-1] + 1), given, np.append(0, np.cumsum(gaps))), given
