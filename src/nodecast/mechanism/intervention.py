"""What is done to a system in a what-if."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float


@dataclass(frozen=True, eq=False)
class Intervention:
    """In the data's units, from lead 0, the origin. `values` is where a `held` cell stands, or else its push."""

    held: Bool[np.ndarray, "run lead node target"]
    values: Float[np.ndarray, "run lead node target"]
    cuts: tuple[tuple[int, int], ...] = ()  # (source, target)

    @property
    def acts(self) -> bool:
        return bool(self.cuts or self.held.any() or self.values.any())

    def pin(self, path: Float[np.ndarray, "*member run step node target"]) -> np.ndarray:
        """A forecast with its held cells at their values."""
        return np.where(self.held[:, 1:], self.values[:, 1:], path)
