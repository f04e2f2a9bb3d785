"""Sums over all pairs of nodes, which are where the paper's models spend their time.

With h[i, j, k] = relu(receiver[i, k] + sender[j, k]), `pair_sum` and `pair_scores` are two derivatives of the one
form Σ edges[i, j] · probe[i, k] · h[i, j, k], so they share their gradients. None of them stores h.
"""

from __future__ import annotations

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from nodecast.nn.layers import AnyArray

Receivers = Float[AnyArray, "receiver width"]
Senders = Float[AnyArray, "sender width"]
Edges = Float[AnyArray, "receiver sender"]

LEAK = 0.2  # of the attention's LeakyReLU, as in the released code


def _sum_over(count: int, term: Callable[[Array], Array]) -> Array:
    """On a CPU, XLA turns this small loop into one kernel that stays in cache. Elsewhere a reduction is faster."""
    shape = jax.eval_shape(term, jnp.int32(0))
    return jax.lax.platform_dependent(
        cpu=lambda: jax.lax.fori_loop(0, count, lambda index, total: total + term(index), jnp.zeros_like(shape)),
        default=lambda: jax.vmap(term)(jnp.arange(count)).sum(0),
    )


def _sum(edges: Edges, receiver: Receivers, sender: Senders) -> Receivers:
    incoming, own = edges.T, receiver.T
    return _sum_over(len(sender), lambda j: incoming[j] * jnp.maximum(own + sender[j][:, None], 0)).T


def _scores(probe: Receivers, receiver: Receivers, sender: Senders) -> Edges:
    weights, own, other = probe.T, receiver.T, sender.T
    return _sum_over(len(own), lambda k: weights[k][:, None] * jnp.maximum(own[k][:, None] + other[k], 0))


def _end_gradients(edges: Edges, probe: Receivers, receiver: Receivers, sender: Senders) -> tuple[Receivers, Senders]:
    incoming, own, other = edges.T, receiver.T, sender.T
    inward = _sum_over(len(sender), lambda j: jnp.where(own + sender[j][:, None] > 0, incoming[j], 0))
    outward = _sum_over(
        len(receiver), lambda i: jnp.where(other + receiver[i][:, None] > 0, edges[i] * probe[i][:, None], 0)
    )
    return inward.T * probe, outward.T


pair_sum = jax.custom_vjp(_sum)  # Σⱼ edges[i, j] · h[i, j, k]
pair_sum.defvjp(
    lambda *inputs: (_sum(*inputs), inputs),
    lambda inputs, probe: (_scores(probe, *inputs[1:]), *_end_gradients(inputs[0], probe, *inputs[1:])),
)
pair_scores = jax.custom_vjp(_scores)  # Σₖ probe[i, k] · h[i, j, k]
pair_scores.defvjp(
    lambda *inputs: (_scores(*inputs), inputs),
    lambda inputs, edges: (_sum(edges, *inputs[1:]), *_end_gradients(edges, *inputs)),
)


def attention_weights(queries: Receivers, keys: Senders) -> Edges:
    """Eq. 8 and 9."""
    return jax.nn.softmax(jax.nn.leaky_relu(queries @ keys.T, LEAK))


def _attend_forward(queries: Receivers, keys: Senders) -> tuple[Receivers, tuple[Array, ...]]:
    logits = keys @ queries.T
    logits = jnp.maximum(logits, LEAK * logits)
    weights = jnp.exp(logits - logits.max(0))
    # A row of ones makes the product give the softmax's denominator too.
    sums = jnp.concatenate([keys.T, jnp.ones_like(keys.T[:1])]) @ weights
    mixed = sums[:-1] / sums[-1]
    return mixed.T, (queries, keys, logits, weights, sums[-1], mixed)


def _attend_backward(saved: tuple[Array, ...], gradient: Receivers) -> tuple[Receivers, Senders]:
    queries, keys, logits, weights, total, mixed = saved
    scaled = gradient.T / total
    by_logit = weights * (keys @ scaled - (scaled * mixed).sum(0)) * jnp.where(logits > 0, 1, LEAK)
    return (keys.T @ by_logit).T, by_logit @ queries + weights @ scaled.T


attend = jax.custom_vjp(lambda queries, keys: _attend_forward(queries, keys)[0])  # attention_weights(...) @ keys
attend.defvjp(_attend_forward, _attend_backward)


def by_chunks(function: Callable[..., Array], chunk: int, *receivers: Array) -> Array:
    """Apply a function of receivers to `chunk` of them at a time. Each chunk meets every sender, so this is exact."""
    count = len(receivers[0])
    if count <= chunk:
        return function(*receivers)
    padded = [
        jnp.pad(x, [(0, -count % chunk)] + [(0, 0)] * (x.ndim - 1)).reshape(-1, chunk, *x.shape[1:]) for x in receivers
    ]
    results = jax.lax.map(lambda parts: function(*parts), padded)
    return results.reshape(-1, *results.shape[2:])[:count]
