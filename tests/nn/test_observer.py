"""The network ODE against its equation, written out node by node in NumPy."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from scipy.integrate import solve_ivp
from scipy.special import expit

from nodecast.forecasters.network_ode.training import loss
from nodecast.nn.network.forcing import Cuts, Forcing
from nodecast.nn.network.observer import Observations, Observer
from nodecast.nn.solve import euler, midpoint

NODES, OBSERVED, KNOWN, LATENT = 4, 2, 1, 9
SENDERS = np.array([[1, 2], [3, 0], [0, 1], [2, 1]])
LIMIT = np.full((OBSERVED, 1, NODES), 50, np.float32)
solve = jax.jit(Observer.__call__)


def observer(senders=None):
    """With links that are strong enough to matter."""
    net = Observer(NODES, OBSERVED, KNOWN, senders, np.random.default_rng(0))
    return eqx.tree_at(lambda net: net.coupling.links, net, 60 * net.coupling.links)


def observations(rows, blank=0.3):
    rng = np.random.default_rng(1)
    values, drivers = (1.5 * rng.standard_normal((rows, count, 1, NODES)) for count in (OBSERVED, KNOWN))
    parts = values, rng.random(values.shape) >= blank, rng.uniform(0.3, 1, (rows, 1, 1)), drivers
    return Observations(*(part.astype(np.float32) for part in parts))


def affine(layer, *parts):
    return np.concatenate(parts) @ np.asarray(layer.weight, float) + np.asarray(layer.bias, float)


def silu(x):
    return x * expit(x)


def traits(net, i):
    biases = np.split(affine(net.traits, np.asarray(net.embedding)[:, i]), [32, 64, 76, 92])
    return dict(zip(["first", "second", "message", "gain", "out"], biases, strict=True))


def matrix(net):
    links = np.zeros((NODES, NODES))
    senders = np.tile(np.arange(NODES), (NODES, 1)) if net.coupling.senders is None else SENDERS
    np.put_along_axis(links, senders, np.asarray(net.coupling.links) / 2, 1)
    np.fill_diagonal(links, 0)
    return links


def equation(net, z, drivers, links):
    """dzᵢ/dt = f(zᵢ, eᵢ, uᵢ) + W[(1 + h(zᵢ, eᵢ, uᵢ)) ⊙ Σⱼ Aᵢⱼ g(zⱼ, eⱼ)], with a row for each node."""
    field = net.field

    def g(j):
        return affine(field.message_out, silu(affine(field.message_in, z[j]) + traits(net, j)["message"]), z[j])

    def slope(i):
        own = traits(net, i)
        hidden = silu(affine(field.second, silu(affine(field.first, z[i], drivers[i]) + own["first"])) + own["second"])
        f, gate = np.split(affine(field.out, hidden, z[i], drivers[i]) + own["out"], [LATENT])
        incoming = sum(links[i, j] * g(j) for j in range(NODES))
        return f + np.asarray(field.mix) @ ((1 + 4 * np.tanh(gate / 4)) * incoming)

    return np.array([slope(i) for i in range(NODES)])


def corrected(net, i, z, values, seen):
    miss = (values - z[:OBSERVED]) * seen
    surprise = miss.clip(-1.5, 1.5)
    z = np.concatenate([z[:OBSERVED] + miss - surprise, z[OBSERVED:] / (1 + np.abs(miss - surprise).max())])
    hidden = np.tanh(affine(net.filter.gain_in, z, surprise, seen) + traits(net, i)["gain"])
    *gains, nudge = affine(net.filter.gain_out, hidden).reshape(OBSERVED + 1, LATENT)
    return z + surprise @ np.array(gains) + 0.1 * nudge * seen.max()


def by_hand(net, sequence, links):
    values, seen, drivers = (part[:, :, 0].mT for part in (sequence.values, sequence.seen, sequence.drivers))
    z, states = np.pad(values[0], ((0, 0), (0, LATENT - OBSERVED))), []
    for row, gap in enumerate(sequence.gaps[1:, 0, 0]):
        z = np.array([corrected(net, i, z[i], values[row, i], seen[row, i]) for i in range(NODES)])
        both = np.concatenate(drivers[row : row + 2], 1)
        z = z + gap * equation(net, z + gap / 2 * equation(net, z, both, links), both, links)
        states.append(z.T[:, None])
    return np.array(states)


@pytest.mark.parametrize("senders", [None, SENDERS], ids=["all pairs", "candidates"])
def test_a_sequence_with_blanks_and_uneven_steps_follows_the_equation(senders):
    net, sequence = observer(senders), observations(5)
    expected = by_hand(net, sequence, matrix(net))
    np.testing.assert_allclose(solve(net, sequence, LIMIT), expected, atol=1e-4)
    assert np.abs(expected - by_hand(net, sequence, np.zeros((NODES, NODES)))).max() > 0.1


def test_a_cut_is_a_zero_in_the_matrix_and_a_held_variable_stands_still():
    net, sequence = observer(SENDERS), observations(5)
    held, levels = np.zeros((4, OBSERVED, 1, NODES), bool), np.zeros((4, OBSERVED, 1, NODES), np.float32)
    cuts = Cuts(np.array([[0, 0], [1, 0], [0, 0], [0, 0]], bool), np.zeros((6, 1, NODES), np.float32))
    links = matrix(net)
    links[1, 3] = 0
    forcing = Forcing(held, levels, np.ones(4, bool))
    np.testing.assert_allclose(solve(net, sequence, LIMIT, forcing, cuts), by_hand(net, sequence, links), atol=1e-4)
    held[:, 0, 0, 2], levels[:, 0, 0, 2] = True, 0.75
    assert np.all(solve(net, sequence, LIMIT, forcing, cuts)[:, 0, 0, 2] == 0.75)


@pytest.mark.parametrize("remembered", [NODES, 0])
def test_the_gradient_of_the_loss_matches_finite_differences(remembered, monkeypatch):
    monkeypatch.setattr("nodecast.nn.network.observer.MOST_REMEMBERED", remembered)
    sequence = observations(5)
    # Small surprises, as the fading of a lost state is left out of the gradient on purpose.
    sequence = Observations(*(part.astype(float) for part in sequence._replace(values=0.1 * sequence.values)))
    with jax.enable_x64():
        flat, rebuild = ravel_pytree(jax.tree.map(lambda leaf: leaf.astype(float), observer()))
        prices = np.ones(observer().coupling.links.shape)
        both = jax.jit(jax.value_and_grad(lambda flat: loss(rebuild(flat), sequence, sequence.seen > 0, LIMIT, prices)))
        for direction in np.random.default_rng(2).standard_normal((5, len(flat))):
            numeric = (both(flat + 1e-7 * direction)[0] - both(flat - 1e-7 * direction)[0]) / 2e-7
            assert float(both(flat)[1] @ direction) == pytest.approx(float(numeric), rel=1e-5)


def test_halving_the_step_quarters_the_error():
    net, start = observer(), observations(1).values[0]
    z, links = np.pad(start[:, 0].T, ((0, 0), (0, LATENT - OBSERVED))), matrix(net)

    def slope(_, flat):
        return equation(net, flat.reshape(z.shape), np.zeros((NODES, 2)), links).ravel()

    exact = solve_ivp(slope, (0, 2), z.ravel(), rtol=1e-8, atol=1e-9).y[:, -1].reshape(z.shape)
    blanks, errors = observations(33, blank=1), []
    blanks.values[0], blanks.drivers[:] = start, 0
    for steps in (8, 16, 32):
        blanks.gaps[:] = 2 / steps
        errors.append(np.abs(solve(net, blanks, LIMIT)[steps - 1, :, 0].T - exact).max())
    np.testing.assert_allclose(-np.diff(np.log2(errors)), 2, atol=0.2)


@pytest.mark.parametrize(("stepper", "order"), [(euler, 1), (midpoint, 2)])
def test_steppers_have_their_order_on_numpy_and_jax_arrays(stepper, order):
    def error(state, steps):
        for _ in range(steps):
            state = stepper(lambda x: x * (1 - x), state, 2 / steps)
        return abs(float(state[0]) - expit(2))

    for start in (np.array([0.5]), jnp.array([0.5])):
        assert np.log2(error(start, 16) / error(start, 32)) == pytest.approx(order, abs=0.1)
