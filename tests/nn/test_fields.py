"""The tuned fields and encoders against the paper's equations, written out pair by pair."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from scipy.integrate import solve_ivp
from scipy.special import expit, softmax

from nodecast.nn.baselines.recurrent import Recurrent
from nodecast.nn.baselines.relational import AIDD, NRI, pair_messages
from nodecast.nn.latent.encoders import ENCODERS
from nodecast.nn.latent.fields import AttentionField, GeneralAttentionField, OwnField, StaticField
from nodecast.nn.latent.graph_ode import GraphODE
from nodecast.nn.layers import FeedForward
from nodecast.nn.parallel import each
from nodecast.nn.solve import dense_output, stages

NODES, LATENT = 5, 4
FIELDS = {
    "static": lambda rng: StaticField(LATENT, rng),
    "attention": lambda rng: AttentionField(LATENT, 3, rng),
    "general": lambda rng: GeneralAttentionField(LATENT, 2, rng),
    "own": lambda rng: OwnField(LATENT, rng),
}
EVERY = range(NODES)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def states(rng, *shape):
    return rng.standard_normal(shape or (NODES, LATENT)).astype(np.float32)


def affine(layer, x):
    return x @ np.asarray(layer.weight) + np.asarray(layer.bias)


def mlp(net, *parts):
    return affine(net.last, np.maximum(affine(net.first, np.concatenate(parts)), 0))


def attention(heads, h, z):
    query, key = np.asarray(heads.query[h]), np.asarray(heads.key[h])
    logits = np.array([[(z[j] @ key) @ (z[i] @ query) for j in EVERY] for i in EVERY])
    return softmax(np.where(logits > 0, logits, 0.2 * logits), axis=1)


def test_static_field_is_equations_3_and_6(rng):
    field, start, z = FIELDS["static"](rng), states(rng), states(rng)
    edges = np.array([[mlp(field.edge, start[i], start[j])[0] / NODES for j in EVERY] for i in EVERY])
    expected = [mlp(field.f, z[i]) + sum(edges[i, j] * mlp(field.g, z[i], z[j]) for j in EVERY) for i in EVERY]
    np.testing.assert_allclose(field.edges(start, z), edges, atol=1e-6)
    np.testing.assert_allclose(field.bind(start, 128)(z), expected, atol=1e-5)


def test_attention_field_is_equation_25(rng):
    field, z = FIELDS["attention"](rng), states(rng)
    heads = [attention(field.heads, h, z) @ z @ np.asarray(field.heads.value[h]) - z for h in range(3)]
    np.testing.assert_allclose(field.bind(z, 128)(z), affine(field.out, np.concatenate(heads, 1)), atol=1e-5)


def test_general_attention_field_is_equation_10(rng):
    field, z = FIELDS["general"](rng), states(rng)

    def head(h, i):
        weights, value = attention(field.heads, h, z), np.asarray(field.heads.value[h])
        return sum(weights[i, j] * mlp(field.g, z[i], z[j] @ value) for j in EVERY)

    expected = [affine(field.out, mlp(field.f, z[i]) + np.concatenate([head(0, i), head(1, i)])) for i in EVERY]
    np.testing.assert_allclose(field.bind(z, 128)(z), expected, atol=1e-5)


def test_own_field_is_a_feedforward_network(rng):
    field, z = FIELDS["own"](rng), states(rng)
    np.testing.assert_allclose(field.bind(z, 128)(z), [mlp(field.f, row) for row in z], atol=1e-6)


def test_relational_encoder_is_equations_17_to_19(rng):
    encoder, history = ENCODERS["nri"](3, 2, LATENT, rng), states(rng, NODES, 3, 2)
    h = [mlp(encoder.node.node, row.ravel()) for row in history]
    incoming = [sum(mlp(encoder.edge, h[i], h[j]) for j in EVERY if j != i) / NODES for i in EVERY]
    np.testing.assert_allclose(encoder(history, 128), [mlp(encoder.edge_to_node, row) for row in incoming], atol=1e-5)


def test_transformer_encoder_is_equations_20_to_23(rng):
    encoder, history = ENCODERS["gt"](3, 2, LATENT, rng), states(rng, NODES, 3, 2)
    h = np.array([mlp(encoder.node.node, row.ravel()) for row in history])
    expected = h + np.maximum(attention(encoder.head, 0, h) @ h @ np.asarray(encoder.head.value[0]), 0)
    np.testing.assert_allclose(encoder(history, 128), expected, atol=1e-5)


def test_dynamic_graph_encoder_is_attention_on_a_graph_of_observations(rng):
    """A vertex hears every node at its own time, and its own node at all earlier times."""
    window = 3
    encoder, history = ENCODERS["gt-dg"](window, 2, LATENT, rng), states(rng, NODES, window, 2)
    query, key, value = (np.asarray(part[0]) for part in (encoder.head.query, encoder.head.key, encoder.head.value))

    def gelu(x):
        return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))

    def time_encoding(t):
        angles = [200 * t / (window - 1) / 10000 ** (2 * (k // 2) / LATENT) for k in range(LATENT)]
        return np.array([np.cos(angle) if k % 2 else np.sin(angle) for k, angle in enumerate(angles)])

    h = {(i, t): gelu(affine(encoder.embed, history[i, t])) + time_encoding(t) for i in EVERY for t in range(window)}

    def attended(i, t):
        heard = np.array([h[j, s] for j, s in h if s == t or (j == i and s < t)])
        logits = heard @ key @ (h[i, t] @ query)
        return h[i, t] + np.maximum(softmax(np.where(logits > 0, logits, 0.2 * logits)) @ heard @ value, 0)

    def pooled(i):
        course = np.array([attended(i, t) for t in range(window)])
        context = gelu(affine(encoder.summary, course.mean(0)))
        return np.mean([expit(context @ vertex) * vertex for vertex in course], 0)

    np.testing.assert_allclose(encoder(history, 128), [mlp(encoder.out, pooled(i)) for i in EVERY], atol=1e-5)


def test_pair_messages_equal_a_loop_over_pairs(rng):
    phi, x, edges = FeedForward(2 * LATENT, 6, 3, rng), states(rng), states(rng, NODES, NODES)
    expected = [sum(edges[i, j] * np.maximum(mlp(phi, x[i], x[j]), 0) for j in EVERY) for i in EVERY]
    np.testing.assert_allclose(pair_messages(phi, edges, x), expected, atol=1e-5)


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_recurrent_cells_follow_their_definitions(cell, rng):
    net, (x, hidden, memory) = Recurrent(cell, 1, 1, LATENT, rng), states(rng, 3, NODES, LATENT)
    new, old = (
        part.reshape(NODES, -1, LATENT).swapaxes(0, 1)
        for part in (affine(net.from_input, x), affine(net.from_hidden, hidden))
    )
    gates = expit(new + old)
    if cell == "lstm":
        expected = gates[3] * np.tanh(gates[1] * memory + gates[0] * np.tanh(new[2] + old[2]))
    else:
        expected = (1 - gates[1]) * np.tanh(new[2] + gates[0] * old[2]) + gates[1] * hidden
    np.testing.assert_allclose(net.update(x.T, hidden.T, memory.T)[0].T, expected, atol=1e-6)


def graph_ode(field, encoder, rng, chunk=128):
    return GraphODE(ENCODERS[encoder](3, 2, LATENT, rng), FIELDS[field](rng), FeedForward(LATENT, 6, 2, rng), 2, chunk)


COMBINATIONS = [("static", "nri"), ("attention", "gt"), ("general", "gt-dg")]


@pytest.mark.parametrize(("field", "encoder"), COMBINATIONS)
def test_gradients_match_finite_differences(field, encoder, rng):
    with jax.enable_x64():
        flat, rebuild = ravel_pytree(jax.tree.map(lambda x: x.astype(float), graph_ode(field, encoder, rng)))
        history, times = rng.standard_normal((NODES, 3, 2)), np.array([0.3, 1.0])
        both = jax.jit(jax.value_and_grad(lambda flat: jnp.sin(rebuild(flat)(history, times)).sum()))
        for direction in rng.standard_normal((5, len(flat))):
            numeric = (both(flat + 1e-7 * direction)[0] - both(flat - 1e-7 * direction)[0]) / 2e-7
            assert float(both(flat)[1] @ direction) == pytest.approx(float(numeric), rel=1e-5)


@pytest.mark.parametrize(("field", "encoder"), COMBINATIONS)
def test_chunk_size_changes_nothing_and_coupling_crosses_chunks(field, encoder):
    history, times = states(np.random.default_rng(1), 37, 3, 2), np.array([0.5, 1], np.float32)
    small, large = (graph_ode(field, encoder, np.random.default_rng(0), chunk) for chunk in (8, 64))
    run = jax.jit(GraphODE.__call__)
    before = run(small, history, times)
    np.testing.assert_allclose(before, run(large, history, times), atol=1e-5)
    history[0] += 20
    assert np.abs(run(small, history, times) - before)[:, -1].max() > 1e-6


def test_the_code_for_accelerators_gives_the_same_gradients(rng, monkeypatch):
    net, batch = graph_ode("static", "ffw", rng), states(rng, 2, NODES, 3, 2)

    def gradient():
        one = jax.grad(lambda net, history: net(history, np.ones(1, np.float32)).sum())
        return ravel_pytree(jax.jit(lambda net: each(lambda history: one(net, history), batch))(net))[0]

    on_cpu = gradient()
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda *arguments, cpu, default: default(*arguments))
    np.testing.assert_allclose(gradient(), on_cpu, atol=1e-5)


def test_decoding_the_stages_equals_decoding_the_states(rng):
    net, history, times = graph_ode("own", "ffw", rng), states(rng, NODES, 3, 2), np.array([0.2, 0.7], np.float32)
    path = np.tensordot(dense_output(times, 2), stages(net.field.f, net.encoder(history, 128), 2), 1)
    np.testing.assert_allclose(net(history, times), net.decoder(path), atol=1e-5)


def test_solving_past_the_horizon_follows_the_same_field(rng):
    net, history, times = graph_ode("own", "ffw", rng), states(rng, NODES, 3, 2), np.array([0.7, 1.8], np.float32)

    def slope(_, z):
        return np.ravel([mlp(net.field.f, row) for row in z.reshape(NODES, LATENT)])

    exact = solve_ivp(slope, (0, 2), np.ravel(net.encoder(history, 128)), t_eval=times, rtol=1e-8).y.T
    np.testing.assert_allclose(net(history, times, 2), net.decoder(exact.reshape(2, NODES, LATENT)), atol=2e-3)


def test_solver_has_order_four_and_so_has_its_dense_output():
    times = np.linspace(0, 1, 53)
    exact = solve_ivp(lambda _, y: [y[1], -4 * np.sin(y[0])], (0, 1), [1, 0], t_eval=times, rtol=1e-12, atol=1e-13).y.T
    with jax.enable_x64():
        solved = [
            dense_output(times, n) @ stages(lambda y: jnp.array([y[1], -4 * jnp.sin(y[0])]), jnp.array([1.0, 0]), n)
            for n in (8, 16, 32)
        ]
        errors = np.abs(np.array(solved) - exact)
    for error in (errors[:, -1].max(1), errors.max((1, 2))):
        np.testing.assert_allclose(np.log2(error[:-1] / error[1:]), 4, atol=0.3)


def test_a_sample_of_nodes_steps_as_the_whole_network_does_that_is_made_of_its_copies():
    rng = np.random.default_rng(0)
    nri, aidd, x = NRI(3, 1, 1, LATENT, 1, False, rng), AIDD(3 * NODES, 1, 1, LATENT, rng), states(rng, NODES, 1)
    copies, key = np.tile(x, (3, 1)), jax.random.key(0)
    whole = nri.step(copies, jnp.ones((1, 3 * NODES, 3 * NODES)))
    np.testing.assert_allclose(nri.step(x, jnp.ones((1, NODES, NODES)), 1 / 3), whole[:NODES], rtol=1e-5)
    certain = eqx.tree_at(lambda net: net.logits, aidd, aidd.logits + 100)
    sample = certain.among(np.arange(NODES)).step(x, key, 1 / 3)
    np.testing.assert_allclose(sample, certain.step(copies, key)[:NODES], rtol=1e-5)
