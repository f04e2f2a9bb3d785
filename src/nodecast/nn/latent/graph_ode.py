"""Encoder → vector field → solve → decoder: TAGODE, TAGODE-VE and NODE, by the choice of field."""

from __future__ import annotations

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from nodecast.nn.latent.encoders import Encoder, History
from nodecast.nn.latent.fields import Field, OwnField
from nodecast.nn.layers import AnyArray, FeedForward
from nodecast.nn.solve import dense_output, stages

Times = Float[AnyArray, " lead"]  # from 0 at the origin to 1 at the horizon


class GraphODE(eqx.Module):
    encoder: Encoder
    field: Field
    decoder: FeedForward
    steps: int = eqx.field(static=True)
    chunk: int = eqx.field(static=True)

    def __call__(self, history: History, times: Times, horizons: int = 1) -> Float[AnyArray, "lead node target"]:
        """Eq. 7 and 11, for times within so many `horizons`.

        The decoder's first layer is applied to the stages, of which there are fewer than times.
        """
        first, last, solved = self.decoder.first, self.decoder.last, self._stages(history, horizons)
        projected = jnp.einsum("snd,dh->hsn", solved, first.weight).at[:, 0].add(first.bias[:, None])
        spread = dense_output(times / horizons, self.steps * horizons)

        def add_unit(total: Array, unit: tuple[Array, Array]) -> tuple[Array, None]:  # one at a time stays in cache
            return total + jax.nn.relu(spread @ unit[0]) * unit[1][:, None, None], None

        zero = jnp.zeros((len(last.bias), len(times), len(history)), projected.dtype)
        return jnp.moveaxis(jax.lax.scan(add_unit, zero, (projected, last.weight))[0], 0, -1) + last.bias

    def edges(self, history: History, times: Times) -> Float[AnyArray, "lead receiver sender"]:
        """The latent edges along the forecast."""
        assert not isinstance(self.field, OwnField)
        solved, field = self._stages(history), self.field
        return jax.lax.map(
            lambda z: field.edges(solved[0], z), jnp.tensordot(dense_output(times, self.steps), solved, 1)
        )

    def _stages(self, history: History, horizons: int = 1) -> Float[AnyArray, "stage node latent"]:
        start = self.encoder(history, self.chunk)
        slope = self.field.bind(start, self.chunk)
        return stages(lambda z: horizons * slope(z), start, self.steps * horizons)
