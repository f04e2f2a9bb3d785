"""The links that a user believes in or rules out, as models see them."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import scipy
from jaxtyping import Bool, Float, Int

Sources = Int[np.ndarray, "target slot"]

FOUND = 0.8  # the stability from which a link counts as found
# Before any link is found, the graph is trusted as if so many had been, and it had listed this share of them.
IMAGINED_LINKS, LISTED_SHARE = 2.0, 0.5
RULED_OUT_RATE = 0.05  # of the rate of links among the pairs that the graph does not mention
FEWEST_TO_JUDGE, LUCK = 8, 0.002  # the found links that can refute a graph, and the chance that a wrong one passes
HELPED = 0.99  # of the held-out error without the graph


class Given(IntEnum):
    """What the graph says of a pair. A road is often listed in one direction only, and a matrix may be transposed."""

    UNLISTED = 0
    BELIEVED = 1
    REVERSED = 2  # only the opposite direction is listed
    RULED_OUT = 3


@dataclass(frozen=True, eq=False)
class GraphPrior:
    """Pairs are (source, target), in the model's order of nodes. None is listed twice or links a node to itself."""

    nodes: int
    believed: Int[np.ndarray, "believed 2"]
    strengths: Float[np.ndarray, " believed"]  # not 0, and negative for a link that inhibits
    ruled_out: Int[np.ndarray, "ruled_out 2"]

    def given(self, sources: Sources | None = None) -> Int[np.ndarray, "target slot"]:
        """What is said of each target's `sources`, which by default are all nodes."""
        if sources is None:
            return self._table.toarray()
        targets = np.repeat(np.arange(self.nodes), sources.shape[1])
        return self.said_of(sources.ravel(), targets).reshape(sources.shape)

    def said_of(self, sources: Int[np.ndarray, " pair"], targets: Int[np.ndarray, " pair"]) -> Int[np.ndarray, " pair"]:
        return self._table[targets, sources] if len(sources) else np.zeros(0, int)

    def log_lift(
        self, found: Bool[np.ndarray, "target slot"], sources: Sources | None = None
    ) -> Float[np.ndarray, "target slot"]:
        """The log of how much likelier than the average pair each one is to be a link.

        The links that are `found` so far say how good the graph is, so a wrong one soon counts for nothing.
        """
        pairs = np.bincount(self._table.data, minlength=len(Given)).astype(float)
        pairs[Given.UNLISTED] = self.nodes * (self.nodes - 1) - pairs.sum()
        shares = pairs / pairs.sum()
        expected = shares * np.where(np.arange(len(Given)) == Given.RULED_OUT, RULED_OUT_RATE, 1)
        expected /= expected.sum()
        if len(self.believed):
            expected *= 1 - LISTED_SHARE
            expected[Given.BELIEVED] += LISTED_SHARE
        given = self.given(sources)
        counts = np.bincount(given[found], minlength=len(Given)) + IMAGINED_LINKS * expected
        lifts = np.divide(counts / counts.sum(), shares, out=np.ones(len(Given)), where=shares > 0)
        return np.log(lifts)[given]

    def is_borne_out(self, found: Bool[np.ndarray, "target slot"], sources: Sources | None = None) -> bool | None:
        """Whether it lists more of the `found` links, one way round or the other, than luck would.

        None if it does not, but they are too few to hold that against it.
        """
        kinds = [Given.BELIEVED, Given.REVERSED]
        shares = np.bincount(self._table.data, minlength=len(Given))[kinds] / (self.nodes * (self.nodes - 1))
        hits = np.bincount(self.given(sources)[found], minlength=len(Given))[kinds]
        if np.any(scipy.special.bdtrc(hits - 1, found.sum(), shares) < LUCK):
            return True
        return False if found.sum() >= FEWEST_TO_JUDGE else None

    @cached_property
    def _table(self) -> scipy.sparse.csr_array:
        """[target, source]. What is said of a pair outright comes before what its reverse suggests."""
        parts = {Given.BELIEVED: self.believed, Given.RULED_OUT: self.ruled_out, Given.REVERSED: self.believed[:, ::-1]}
        kinds = np.concatenate([np.full(len(pairs), int(kind)) for kind, pairs in parts.items()])
        pairs, first = np.unique(np.concatenate(list(parts.values())), return_index=True, axis=0)
        return scipy.sparse.csr_array((kinds[first], (pairs[:, 1], pairs[:, 0])), (self.nodes, self.nodes))
