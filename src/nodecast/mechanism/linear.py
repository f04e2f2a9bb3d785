"""What a cut does to a network that a regression found."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

from nodecast.data.scaling import Scaling


@dataclass(frozen=True, eq=False)
class LinearResponse:
    """With the links' weights w, the regression's law for a departure d from a course x, in scaled units:

    dᵢ(t + 1) = Σₗ memoryᵢₗ dᵢ(t − l) + Σⱼ wᵢⱼ dⱼ(t) − Σ over cut links of wᵢⱼ (xⱼ(t) + dⱼ(t) − silenceⱼ)
    """

    scaling: Scaling
    memory: Float[np.ndarray, "node lag"]
    silence: Float[np.ndarray, " node"]  # what a cut link goes on seeing: its source's resting level, or its mean

    def cut_effect(
        self,
        course: Float[np.ndarray, "origin lead node"],
        held: Bool[np.ndarray, "origin lead node"],
        sources: Int[np.ndarray, "node source"],
        weights: Float[np.ndarray, "node source"],
        cut: Bool[np.ndarray, "node source"],
    ) -> Float[np.ndarray, "origin step node"]:
        """The course is the first target's forecast without the cuts, from lead 0. Both are in the data's units."""
        scaled = self.scaling.apply(course[..., None])[..., 0]
        excess = np.nan_to_num(scaled - self.silence)
        departure = np.zeros(course.shape)
        for lead in range(course.shape[1] - 1):
            recent = departure[:, lead::-1][:, : self.memory.shape[1]]
            own = np.einsum("oln,nl->on", recent, self.memory[:, : recent.shape[1]])
            heard = np.where(cut, -excess[:, lead, sources], departure[:, lead, sources])
            departure[:, lead + 1] = np.where(held[:, lead + 1], 0, own + (weights * heard).sum(2))
        changed, unchanged = (self.scaling.undo(path[:, 1:, :, None]) for path in (scaled + departure, scaled))
        return np.nan_to_num(changed - unchanged)[..., 0]  # a node without a forecast is not moved
