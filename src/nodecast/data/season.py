"""Finding a season."""

from __future__ import annotations

import numpy as np
import scipy

from nodecast.data.peaks import find_peaks
from nodecast.data.scaling import Scaling
from nodecast.data.series import Series
from nodecast.data.windows import Origins

MOST_SERIES = 256


def find_seasons(series: Series, most: int = 3) -> list[int]:
    """Lags, in steps, at which the nodes' autocorrelation peaks, the most prominent first."""
    length = int(series.times[np.arange(len(series.lengths)), series.lengths - 1].max()) + 1
    longest = np.flatnonzero(series.lengths >= 0.9 * series.lengths.max())[: max(1, MOST_SERIES // series.nodes)]
    part = series.select(longest)
    part = part.with_values(part.values[:, :, :: max(1, series.nodes // MOST_SERIES)])
    grid = Origins(part, np.arange(len(longest)), part.lengths - 1).past(np.arange(length)[::-1])
    x = (
        np.nan_to_num(Scaling.fit(part, True, 0.5).apply(grid)[..., : series.targets])
        .swapaxes(0, 1)
        .reshape(length, -1)
    )
    found: dict[int, float] = {}
    # A trend hides short seasons and noise hides long ones, so look through several high-pass filters.
    for width in np.unique(np.minimum(4 ** np.arange(2, 7), length // 2)).clip(2):
        detail = x - scipy.ndimage.uniform_filter1d(x, width, axis=0, mode="reflect")
        power = np.abs(np.fft.rfft(detail / (detail.std(0) + 1e-9), 2 * length, axis=0)) ** 2
        correlation = np.fft.irfft(power.mean(1))[: min(length // 2 + 2, 2 * width)] / length
        lags, prominences = find_peaks(correlation, max(0.06, 3 / np.sqrt(x.size)), least_prominence=0.1)
        if len(lags):
            score = prominences + correlation[lags]
            best = np.argmax(score > 0.8 * score.max())  # the first strong peak: the later ones are its multiples
            lag = int(lags[best])
            lag = next((other for other in found if abs(other - lag) <= 0.04 * lag), lag)
            found[lag] = max(found.get(lag, 0), score[best])
    return sorted(found, key=lambda lag: -found[lag])[:most]
