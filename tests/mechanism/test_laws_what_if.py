"""Holds and cuts that need a law: a linear response, or a neural one, misses them by much of the effect."""

from functools import partial

import numpy as np
import pytest

import nodecast as nc

pytestmark = pytest.mark.filterwarnings("ignore::nodecast.NodecastWarning")
LEARNT, WINDOW, HORIZON = 6, 12, 25
SIGNED = nc.Dynamics.from_terms(f=lambda x: -x, g=lambda own, other: np.tanh(other), start=(-3, 3), duration=6)
# How each is simulated, its law, and where its hub is held.
SYSTEMS = {
    "outbreak": ({"dynamics": "outbreak", "p": 0.3}, "susceptible", 0.0),
    "signed": ({"dynamics": SIGNED, "topology": "sf", "m": 2, "weights": (-2, 2)}, "sigmoid", 2.0),
}


@pytest.mark.parametrize("name", SYSTEMS)
def test_holding_the_hub_and_cutting_its_strongest_link(name):
    settings, law, level = SYSTEMS[name]
    simulate = partial(nc.simulate, **settings, nodes=8, runs=LEARNT + 3, steps=60, same_nodes=True)
    clean, seen = simulate(), simulate(sensor_noise=0.02)
    model = nc.fit(seen.select(slice(LEARNT)), HORIZON, WINDOW, "equations", law=law)
    links = np.abs(clean.links[0].toarray())
    hub = links.sum(0).argmax()
    source, target = clean.nodes[hub], clean.nodes[links[:, hub].argmax()]
    for change in ({"clamp": {source: level}}, {"cut": [(source, target)]}):
        difference = model.forecast(seen.select(slice(LEARNT, None), lengths=WINDOW), **change).difference
        true = (simulate(**change, after=WINDOW - 1).values - clean.values)[LEARNT:, WINDOW : WINDOW + HORIZON]
        cells = true, difference.values, *difference.interval(95)
        true, guess, low, high = (np.delete(each, hub, 2) for each in cells)
        moved = np.abs(true) > 0.05 * np.abs(true).max()
        assert np.abs(guess - true).sum() < 0.25 * np.abs(true).sum()
        assert ((low <= true) & (true <= high))[moved].mean() >= 0.85
