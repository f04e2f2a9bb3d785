"""Eleven public data sets: where each is published, how it is read, and what is forecast."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

LEARNT_SHARE, ORIGINS = 0.7, 16  # of one long series
TESTED_RUNS = slice(4, None, 5)


@dataclass(frozen=True)
class Contest:
    """Arrays are (run, time, node)."""

    learnt: np.ndarray
    histories: list[np.ndarray]  # each (time, node)
    truth: np.ndarray
    window: int | None  # None for one long series
    season: int  # which the peers are told

    @property
    def horizon(self) -> int:
        return self.truth.shape[1]


@dataclass(frozen=True)
class PublicSet:
    repository: str  # on GitHub
    files: tuple[str, ...]
    read: Callable[..., np.ndarray]  # (time, node), or (run, time, node)
    horizon: int
    season: int = 1

    def paths(self, folder: Path) -> list[Path]:
        """The files may lie anywhere in the folder, so clones of the repositories will do."""
        return [path for name in self.files for path in sorted(folder.rglob(name))[:1]]

    def contest(self, folder: Path) -> Contest:
        values = self.read(*self.paths(folder)).astype(float)
        if values.ndim == 3:
            tested, window = values[TESTED_RUNS], values.shape[1] - self.horizon
            return Contest(np.delete(values, TESTED_RUNS, 0), list(tested[:, :window]), tested[:, window:], window, 1)
        learnt = int(LEARNT_SHARE * len(values))
        ends = sorted({int(end) for end in np.linspace(learnt, len(values) - self.horizon, ORIGINS)})
        truth = np.array([values[end:][: self.horizon] for end in ends])
        return Contest(values[None, :learnt], [values[:end] for end in ends], truth, None, self.season)


def _bare(path: Path) -> np.ndarray:
    return pd.read_csv(path, header=None).to_numpy()


def _numbers(path: Path) -> np.ndarray:
    return pd.read_csv(path).select_dtypes("number").to_numpy()


def _days_in_columns(path: Path) -> np.ndarray:
    return pd.read_csv(path).filter(regex=r"^\d{4}-").T.to_numpy()


def _daily_deaths(*parts: Path) -> np.ndarray:
    """The second feature is the running total of deaths, with -1 for a blank."""
    totals = np.vstack([np.load(part)[:, :, 1].T for part in parts])
    return np.diff(np.maximum(totals, 0), axis=0)


def _gene_runs(path: Path) -> np.ndarray:
    return np.array(np.split(pd.read_table(path).to_numpy(), 10))


def _communities(path: Path) -> np.ndarray:
    abundances = pd.read_csv(path).filter(regex="_OD$").to_numpy()
    return abundances.reshape(-1, 4, abundances.shape[1])


SETS = {
    "covid-us": PublicSet("ZijieH/CG-ODE", ("train.npy", "test.npy"), _daily_deaths, 14, 7),
    "covid-england": PublicSet("geopanag/pandemic_tgnn", ("england_labels.csv",), _days_in_columns, 7, 7),
    "covid-italy": PublicSet("geopanag/pandemic_tgnn", ("italy_labels.csv",), _days_in_columns, 7, 7),
    "flu-japan": PublicSet("amy-deng/colagnn", ("japan.txt",), _bare, 8, 52),
    "flu-us-regions": PublicSet("amy-deng/colagnn", ("region785.txt",), _bare, 8, 52),
    "flu-us-states": PublicSet("amy-deng/colagnn", ("state360.txt",), _bare, 8, 52),
    "chickenpox": PublicSet("theorashid/kronecker-gp", ("hungary_chickenpox.csv",), _numbers, 8, 52),
    "traffic": PublicSet("lehaifeng/T-GCN", ("los_speed.csv",), _numbers, 12, 288),
    "exchange": PublicSet("laiguokun/multivariate-time-series-data", ("exchange_rate.txt.gz",), _bare, 24),
    "dream4": PublicSet("lab319/GRNs_nonlinear_ODEs", ("insilico_size100_1_timeseries.tsv",), _gene_runs, 9),
    "gut": PublicSet(
        "VenturelliLab/Thompson_et_al_2023", ("2021_02_19_MultifunctionalDynamicData.csv",), _communities, 3
    ),
}
