"""A found law as a system that `simulate` can run."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nodecast.pipeline.law.moving import Known, motion_of
from nodecast.pipeline.law.naming import Naming
from nodecast.pipeline.law.record import FoundLaw
from nodecast.pipeline.schema import Schema
from nodecast.simulation.dynamics import Rate
from nodecast.simulation.named import NamedSystem


def system_of(law: FoundLaw, schema: Schema, naming: Naming, known: Known) -> NamedSystem:
    motion = motion_of(law, known, len(schema.targets))
    floor = motion.floor.T

    def rate(cuts: Sequence[tuple[int, int]]) -> Rate:
        uncut = law.best.without_links(cuts)

        def at(state: np.ndarray) -> np.ndarray:
            slope = uncut.slope(np.maximum(state, floor).T, known).T / naming.step
            return np.where((state <= floor) & (slope < 0), 0, slope)

        return at

    return NamedSystem(
        nodes=naming.nodes,
        roles=schema.roles,
        axis=schema.axis,
        step=naming.step,
        steps=law.territory.steps,
        rate=rate,
        links=motion.links,
        starts=law.territory.starts.mT,
        floor=floor,
        size=motion.size.T,
        known=known,
    )
