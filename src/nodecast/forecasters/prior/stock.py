"""The examples that pretraining draws its batches from. Other processes simulate them while the network trains."""

from __future__ import annotations

from concurrent.futures import Executor, Future
from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Int

from nodecast.forecasters.prior.examples import Examples, simulated
from nodecast.seeds import Stream

PASSES = 2  # how often each example is used

Stock = tuple[Examples, Int[np.ndarray, " turn"]]  # and the order in which its groups are used


@dataclass
class Stocks:
    pool: Executor
    ahead: int  # how many are simulated before they are needed
    count: int
    sets: int  # of worlds, in each
    seed: int
    _begun: dict[int, Future[Stock]] = field(default_factory=dict)

    def __getitem__(self, number: int) -> Stock:
        self._begun = {
            wanted: self._begun.get(wanted) or self.pool.submit(_stock, self.sets, self.seed, wanted)
            for wanted in range(number, min(number + self.ahead + 1, self.count))
        }
        return self._begun[number].result()


def _stock(sets: int, seed: int, number: int) -> Stock:
    rng = np.random.default_rng([seed, Stream.TRAINING_EXAMPLES, number])
    examples = simulated(sets, rng)
    return examples, np.concatenate([rng.permutation(len(examples.inputs)) for _ in range(PASSES)])
