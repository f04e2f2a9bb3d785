"""How a departure from the forecast spreads through the links that a regression found."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float, Int

from nodecast.data.scaling import Scaling
from nodecast.mechanism.intervention import Intervention

FARTHEST = 20.0  # standard deviations: a series whose law is unstable departs no further by itself
NEAR_ZERO = 5.0  # standard deviations: a zero that lies further from a series is no level that it could rest at


@dataclass(frozen=True, eq=False)
class LinearResponse:
    """The law of a departure d from a course x, in scaled units: dᵢ(t + 1) = Σₗ memoryᵢₗ dᵢ(t − l) + Σⱼ wᵢⱼ dⱼ(t).

    A cut link carries silenceⱼ − xⱼ(t) in place of dⱼ(t). A series is one target of one node. The first member holds
    only the links that were found. The others are draws from a fit with the doubtful ones too.
    """

    scaling: Scaling
    sources: Int[np.ndarray, "series slot"]
    weights: Float[np.ndarray, "member series slot"]
    memory: Float[np.ndarray, "member series lag"]
    silence: Float[np.ndarray, " series"]  # a source's resting level, or its mean

    def effects(
        self, course: Float[np.ndarray, "origin lead node target"], intervention: Intervention
    ) -> Float[np.ndarray, "member origin step node target"]:
        """In the data's units. The `course` starts at lead 0."""
        count, leads, nodes, _ = course.shape
        targets, members = len(self.sources) // nodes, len(self.weights)
        scaled = np.nan_to_num(self.scaling.apply(course[..., :targets]))
        cut = self._cut_slots(intervention.cuts, targets)
        departure = np.zeros((members, count, leads, nodes * targets))
        for lead in range(leads):
            if lead:
                heard = departure[:, :, lead - 1][..., self.sources]
                heard[..., cut] = (self.silence - scaled[:, lead - 1].reshape(count, -1))[:, self.sources[cut]]
                recent = departure[:, :, lead - 1 :: -1][:, :, : self.memory.shape[2]]
                own = np.einsum("mols,msl->mos", recent, self.memory[..., : recent.shape[2]])
                departure[:, :, lead] = (own + np.einsum("mosk,msk->mos", heard, self.weights)).clip(
                    -FARTHEST, FARTHEST
                )
            held, values = (part[:, lead, :, :targets] for part in (intervention.held, intervention.values))
            state = scaled[:, lead] + departure[:, :, lead].reshape(members, count, nodes, targets)
            forced = self.scaling.apply(np.where(held, 0, self.scaling.undo(state)) + values) - scaled[:, lead]
            acted = (held | (values != 0)).reshape(count, -1)
            np.copyto(departure[:, :, lead], forced.reshape(members, count, -1), where=acted)
        changed = self.scaling.undo(scaled + departure.reshape(members, *scaled.shape)) - self.scaling.undo(scaled)
        return np.pad(changed[:, :, 1:], [*[(0, 0)] * 4, (0, course.shape[3] - targets)])

    def silent_at_zero(self, nodes: int) -> LinearResponse:
        zero = self.scaling.apply(np.zeros((1, 1, nodes, len(self.sources) // nodes))).ravel()
        return replace(self, silence=np.where(np.abs(zero) < NEAR_ZERO, zero, self.silence))

    def _cut_slots(self, cuts: tuple[tuple[int, int], ...], targets: int) -> Bool[np.ndarray, "series slot"]:
        receivers, slots = np.arange(len(self.sources))[:, None] // targets, np.zeros(self.sources.shape, bool)
        for source, target in cuts:
            slots |= (receivers == target) & (self.sources // targets == source)
        return slots
