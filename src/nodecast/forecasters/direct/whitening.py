"""A view's inputs as a network needs them: uncorrelated, of one size, and bounded."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float

from nodecast.forecasters.linear import Linear
from nodecast.forecasters.ridge import Ridge
from nodecast.forecasters.views import ByNode

MOST_WHITENED_ROWS = 20_000
NOISE_MARGIN = 30  # times the variance of the window's middling component, which is noise
SHORT_WINDOW, SHORT_WINDOW_NOISE = 4, 0.01  # so short a window has no component that is surely noise
ROUNDING = 1e-14  # of the largest variance
DIGITS = 5
PADDED_TO = 16


def fit_whitening(ridge: Ridge, inputs: ByNode) -> Linear:
    """To principal components of unit size. Those that are noise stay small."""
    view, flat = ridge.view, inputs.reshape(-1, inputs.shape[-1])
    flat = flat[:: 1 + len(flat) // MOST_WHITENED_ROWS]
    centre = np.zeros(flat.shape[1]) if view.symmetric else flat.mean(0)
    _, sizes, directions = np.linalg.svd((flat - centre) / np.sqrt(len(flat)), full_matrices=False)
    if ridge.noise_free:
        noise = 0.0
    elif view.width <= SHORT_WINDOW:
        noise = SHORT_WINDOW_NOISE
    else:
        window_sizes = np.linalg.svdvals(sizes[:, None] * directions[:, : view.width - 1])
        noise = min(NOISE_MARGIN * np.median(window_sizes) ** 2, 1)
    spreads = np.sqrt(sizes**2 + noise + ROUNDING * sizes[0] ** 2 + 1e-30)
    return Linear(centre, oriented(directions).T / spreads, np.zeros(len(sizes)))


def oriented(directions: Float[np.ndarray, "direction axis"]) -> Float[np.ndarray, "direction axis"]:
    """A decomposition's signs hang on rounding, so a mere change of units could start a training differently."""
    return directions * np.copysign(1, directions @ np.sqrt(np.arange(1, directions.shape[1] + 1)))[:, None]


def squash(whitening: Linear, inputs: ByNode) -> ByNode:
    """Rounded, so that float noise cannot steer a training, and padded, so that views share compiled code."""
    x = np.arcsinh(whitening(inputs).round(DIGITS).astype(np.float32))
    return np.pad(x, ((0, 0), (0, 0), (0, -x.shape[-1] % PADDED_TO)))
