"""The pretrained network. It is written once for NumPy, which forecasts, and JAX, which trains."""

from __future__ import annotations

from typing import Any

import numpy as np
from jaxtyping import Float

Tensor = Any  # an array of either library
Weights = dict[str, Tensor]

KNOTS = np.array([1, 2, 4, 7, 12, 22, 45, 128])  # the leads that have a state of their own; others lie between
HEADS, HEAD_SIZE = 2, 24
DEAF = 1e4  # takes all attention from a speaker
USUAL_GAP = 0.25  # a quantile's usual distance from the next, in a fresh network


def fresh_weights(
    inputs: int, lead_inputs: int, levels: int, rng: np.random.Generator, width: int = 192, depth: int = 4
) -> Weights:
    narrow, talk = width // 3, HEADS * HEAD_SIZE
    layers = {
        "read": (inputs, width, 1.0),
        "knots": (width, len(KNOTS) * narrow, 0.7),
        "lead": (lead_inputs, narrow, 1.0),
        "mix": (narrow, narrow, 1.0),
        "answer": (narrow, 1 + levels + lead_inputs, 0.02),
    }
    for block in range(depth):
        layers |= {f"widen{block}": (width, 2 * width, 1.0), f"narrow{block}": (2 * width, width, 0.3)}
    for block in range(1, depth):
        layers |= {f"speak{block}": (width, 3 * talk, 0.7), f"hear{block}": (talk, width, 0.2)}
    weights = {}
    for name, (rows, columns, gain) in layers.items():
        weights[name] = (gain / np.sqrt(rows) * rng.standard_normal((rows, columns))).astype(np.float32)
        weights[f"{name}.bias"] = np.zeros(columns, np.float32)
    return weights


def knot_shares(leads: Float[np.ndarray, " lead"]) -> Float[np.ndarray, "lead knot"]:
    """How much of each knot's state a lead takes. Beyond the last knot, all of that one."""
    return np.stack([np.interp(np.log(leads), np.log(KNOTS), own) for own in np.eye(len(KNOTS))], 1).astype(np.float32)


def encode(weights: Weights, inputs: Tensor, deafness: Tensor) -> Tensor:
    """From (group, node, input) to a state at each knot: (group, node, knot, state).

    `deafness` is (group, node, speaker): 0 where a node hears a speaker, and large where it does not. The speakers
    are the first nodes of a group, so the cost is linear in the others.
    """
    xp = inputs.__array_namespace__()
    hidden, block = _dense(weights, "read", inputs), 0
    while f"widen{block}" in weights:
        if block:
            hidden = hidden + _attend(weights, block, _normalised(hidden), deafness)
        wide = xp.maximum(_dense(weights, f"widen{block}", _normalised(hidden)), 0)
        hidden, block = hidden + _dense(weights, f"narrow{block}", wide), block + 1
    return _dense(weights, "knots", _normalised(hidden)).reshape(*inputs.shape[:2], len(KNOTS), -1)


def lead_states(weights: Weights, states: Tensor, shares: Tensor, lead_inputs: Tensor) -> Tensor:
    """The last layer, (group, node, lead, state), from the knots' `shares` and the inputs of each lead."""
    hidden = _silu(shares @ states + _dense(weights, "lead", lead_inputs))
    return hidden + _silu(_dense(weights, "mix", hidden))


def decode(weights: Weights, hidden: Tensor, lead_inputs: Tensor) -> Tensor:
    """Ordered quantiles, (group, node, lead, level), from the last layer."""
    xp = hidden.__array_namespace__()
    answer, count = _dense(weights, "answer", hidden), lead_inputs.shape[-1]
    # Most inputs of a lead are simple forecasts of it, and the median may take a share of each.
    median = answer[..., count : count + 1] + xp.sum(answer[..., :count] * lead_inputs, axis=-1, keepdims=True)
    gaps = USUAL_GAP * xp.exp(xp.clip(answer[..., count + 1 : count + 2] + answer[..., count + 2 :], -12, 5))
    return median + (gaps.reshape(-1, gaps.shape[-1]) @ _outwards(gaps.shape[-1])).reshape(*gaps.shape[:-1], -1)


def _outwards(gaps: int) -> Float[np.ndarray, "gap level"]:
    """Sums the gaps between the median and each level."""
    gap, level = np.indices((gaps, gaps + 1))
    return (level > gap).astype(np.float32) - (gap < gaps // 2)


def _attend(weights: Weights, block: int, hidden: Tensor, deafness: Tensor) -> Tensor:
    """A weighted mean of what the speakers say, which is bounded because `hidden` is normalised."""
    xp, speakers = hidden.__array_namespace__(), deafness.shape[-1]
    parts = _dense(weights, f"speak{block}", hidden).reshape(*hidden.shape[:2], 3, HEADS, HEAD_SIZE)
    query, key, value = parts.transpose(2, 0, 3, 1, 4)
    interest = query @ key[:, :, :speakers].swapaxes(2, 3) * HEAD_SIZE**-0.5 - deafness[:, None]
    attention = xp.exp(interest - interest.max(-1, keepdims=True))
    heard = attention @ value[:, :, :speakers] / attention.sum(-1, keepdims=True)
    return _dense(weights, f"hear{block}", heard.swapaxes(1, 2).reshape(*hidden.shape[:2], -1))


def _dense(weights: Weights, name: str, x: Tensor) -> Tensor:
    return (x.reshape(-1, x.shape[-1]) @ weights[name] + weights[f"{name}.bias"]).reshape(*x.shape[:-1], -1)


def _normalised(x: Tensor) -> Tensor:
    return x * ((x * x).mean(-1, keepdims=True) + 1e-6) ** -0.5


def _silu(x: Tensor) -> Tensor:
    return x * (0.5 + 0.5 * x.__array_namespace__().tanh(0.5 * x))
