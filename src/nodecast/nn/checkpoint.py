"""A training's state, kept so that an interrupted fit can go on. A checkpoint is never a reason to fail."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError

from nodecast.errors import NodecastError, warn
from nodecast.storage import codec
from nodecast.storage.records import ClassTable

Leaves = list[Any]

SAVE_EVERY = 5.0  # seconds; the clock decides only when a checkpoint is written, never the result


@dataclass
class TrainingState:
    weights: Leaves
    moments: Leaves
    best: Leaves
    best_score: float = np.inf
    step: int = 0
    recoveries: int = 0

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [np.shape(leaf) for leaf in (*self.weights, *self.moments)]


_CLASSES = ClassTable([{"TrainingState": TrainingState}])


class Checkpoint:
    """One training's file in its fit's folder. Without a folder, nothing is kept."""

    def __init__(self, folder: Path | None, label: str) -> None:
        self.path = folder / f"{label}.state" if folder else None
        self.saved_at = time.monotonic()

    def resume(self, start: TrainingState) -> TrainingState:
        """The saved state, or `start` if that is missing, damaged or another net's."""
        if self.path is None:
            return start
        try:
            saved = codec.read(self.path, _CLASSES)
        except (OSError, SafetensorError, ValueError, KeyError, TypeError):
            return start
        if saved.shapes != start.shapes:
            return start
        return replace(saved, weights=list(saved.weights), moments=list(saved.moments), best=list(saved.best))

    def keep(self, state: TrainingState, finished: bool) -> None:
        if self.path is None or not (finished or time.monotonic() - self.saved_at > SAVE_EVERY):
            return
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            codec.write(self.path, state, _CLASSES)
        except (OSError, NodecastError):
            warn(f"Cannot write checkpoints in {self.path.parent.parent}, so an interrupted fit would start anew.")
            self.path = None
        self.saved_at = time.monotonic()
