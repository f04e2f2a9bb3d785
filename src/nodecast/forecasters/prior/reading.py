"""One pass of the network over one target, with what a later adjustment needs to see of it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from nodecast.data.windows import Origins
from nodecast.forecasters.prior.features import Features
from nodecast.forecasters.prior.history import History, Seasons
from nodecast.nn.prior import DEAF, Weights, decode, encode, knot_shares, lead_states


@dataclass(frozen=True, eq=False)
class Reading:
    origins: Origins
    history: History
    features: Features
    hidden: Float[np.ndarray, "origin node lead state"]  # the last layer
    quantiles: Float[np.ndarray, "origin node lead level"]  # on the features' ruler

    @classmethod
    def of(
        cls,
        weights: Weights,
        seasons: Seasons,
        origins: Origins,
        target: int,
        leads: Int[np.ndarray, " lead"],
        speakers: int,
        coupled: bool,
    ) -> Reading:
        """The first `speakers` nodes are those that the others hear. Unless `coupled`, each hears only itself."""
        history = History.read(origins, target, leads, seasons)
        features = Features.of(history, speakers, coupled)
        deafness = np.zeros((1, 1, speakers)) if coupled else DEAF * (1 - np.eye(origins.series.nodes)[None])
        states = encode(weights, features.inputs, deafness.astype(np.float32))
        hidden = lead_states(weights, states, knot_shares(leads.astype(float)), features.lead_inputs)
        # Rounding may swap two quantiles that all but meet.
        return cls(origins, history, features, hidden, np.sort(decode(weights, hidden, features.lead_inputs), -1))
