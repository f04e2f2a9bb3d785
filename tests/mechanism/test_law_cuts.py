"""A cut takes a link's constant part with it where the nodes show that it has one, and not otherwise."""

import numpy as np
import pytest

from nodecast.forecasters.equations.cuts import without_links
from nodecast.forecasters.equations.law import Law, Term

NODES = 8
RNG = np.random.default_rng(0)
LINKS = (RNG.random((NODES, NODES)) < 0.4) * RNG.uniform(-1, 1, (NODES, NODES)) * (1 - np.eye(NODES))
OWN, STATE = RNG.uniform(0.5, 1.5, (2, NODES))
# The true slope on a network; and the formulas of the link and the own term that a fit gives, with their weights.
SYSTEMS = {
    "competition": (lambda a, x: x * (OWN + a @ x), "x0 * y0", 1, "x0", OWN),
    "about an equilibrium": (lambda a, x: x * (0.1 + a @ (x - 1)), "x0 * y0", 1, "x0", 0.1 - LINKS.sum(1)),
    "signed units": (lambda a, x: a @ np.tanh(x), "sigmoid(2 * y0)", 2, "1", -LINKS.sum(1)),
    "repressors": (
        lambda a, x: a.clip(0) @ (x / (1 + x)) + (-a).clip(0) @ (1 / (1 + x)),
        *("y0 / (1 + y0)", 1, "1", (-LINKS).clip(0).sum(1)),
    ),
}


def slope_after_cuts(system, cuts, units):
    _, link, factor, own, own_weights = SYSTEMS[system]
    pairs = np.argwhere(LINKS)
    weights = factor * LINKS[LINKS != 0] / units[pairs[:, 1]]
    terms = Term("link", ((0, link),), pairs, weights), Term("own", ((0, own),), np.arange(NODES)[:, None], own_weights)
    law = without_links(Law("", terms), Law("", terms), cuts, units[:, None], 0.3 * units[:, None])
    return law.slope((STATE * units)[:, None], np.zeros((NODES, 0)))[:, 0] / units


@pytest.mark.parametrize(
    ("system", "decades"), [*((name, 0) for name in SYSTEMS), ("competition", 3), ("about an equilibrium", 3)]
)
def test_the_slope_after_cuts_is_the_true_systems(system, decades):
    cuts, left = [], LINKS.copy()
    for place in (LINKS.argmax(), LINKS.argmin()):
        left.flat[place] = 0
        cuts.append((int(place % NODES), int(place // NODES)))
    slope = slope_after_cuts(system, cuts, np.logspace(-decades, decades, NODES))
    np.testing.assert_allclose(slope, SYSTEMS[system][0](left, STATE), atol=1e-9)
