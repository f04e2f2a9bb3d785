"""What an experiment is made of: data to simulate, models to fit, and cells to score."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

WINDOW, HORIZON = 25, 175


@dataclass(frozen=True)
class Data:
    """Arguments of `simulate`. The dynamics `covid` stands for the COVID-19 data."""

    dynamics: str
    topology: str = "er"
    runs: int = 120
    seed: int = 0
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Fit:
    data: Data
    model: str
    options: dict[str, Any] = field(default_factory=dict)
    window: int = WINDOW
    horizon: int = HORIZON
    seed: int = 0


@dataclass(frozen=True)
class Cell:
    """`measure` names a function in `measures`, which gets `settings`."""

    row: str
    column: str
    label: str  # of the model
    fit: Fit
    test: Data
    measure: str = "error"
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def needs(self) -> str | None:
        """The outside data set that this cell needs."""
        return "covid" if self.test.dynamics == "covid" else "proteins" if self.test.topology == "proteins" else None


@dataclass(frozen=True)
class Experiment:
    title: str
    cells: Callable[[], Iterable[Cell]]
    seeds: int = 1
    picture: str | None = None  # a function in `figures`
