"""Finding a season."""

from __future__ import annotations

import numpy as np
import scipy
from jaxtyping import Float

from nodecast.data.peaks import find_peaks
from nodecast.data.scaling import Scaling
from nodecast.data.series import Series
from nodecast.data.windows import Origins

MOST_SERIES, MOST_SEASONS = 256, 3
LONG_RUN = 0.9  # of the longest
ROOT = 0.5  # so that one great peak does not outweigh all the others
FILTER_WIDTHS = 4 ** np.arange(2, 7)
LEAST_CORRELATION, STANDARD_ERRORS, LEAST_PROMINENCE = 0.06, 3, 0.1  # of a peak
STRONG = 0.8  # of the best peak's score
SAME_SEASON = 0.04  # of the lag


def find_seasons(series: Series, most: int = MOST_SEASONS) -> list[int]:
    """Lags, in steps, at which the nodes' autocorrelation peaks, the most prominent first."""
    x = _sample_on_steps(series)
    length = len(x)
    found: dict[int, float] = {}
    # A trend hides short seasons and noise hides long ones, so look through several high-pass filters.
    for width in np.unique(np.minimum(FILTER_WIDTHS, length // 2)).clip(2):
        detail = x - scipy.ndimage.uniform_filter1d(x, width, axis=0, mode="reflect")
        power = np.abs(np.fft.rfft(detail / (detail.std(0) + 1e-9), 2 * length, axis=0)) ** 2
        correlation = np.fft.irfft(power.mean(1))[: min(length // 2 + 2, 2 * width)] / length
        least = max(LEAST_CORRELATION, STANDARD_ERRORS / np.sqrt(x.size))
        lags, prominences = find_peaks(correlation, least, LEAST_PROMINENCE)
        if len(lags):
            score = prominences + correlation[lags]
            best = np.argmax(score > STRONG * score.max())  # the first strong peak: the later ones are its multiples
            lag = int(lags[best])
            lag = next((other for other in found if abs(other - lag) <= SAME_SEASON * lag), lag)
            found[lag] = max(found.get(lag, 0), score[best])
    return sorted(found, key=lambda lag: -found[lag])[:most]


def _sample_on_steps(series: Series) -> Float[np.ndarray, "step series"]:
    """Some of the longest runs' targets, scaled, at every whole step."""
    length = int(series.times[np.arange(len(series.lengths)), series.lengths - 1].max()) + 1
    longest = np.flatnonzero(series.lengths >= LONG_RUN * series.lengths.max())[: max(1, MOST_SERIES // series.nodes)]
    part = series.select(longest)
    part = part.with_values(part.values[:, :, :: max(1, series.nodes // MOST_SERIES)])
    grid = Origins(part, np.arange(len(longest)), part.lengths - 1).past(np.arange(length)[::-1])
    scaled = np.nan_to_num(Scaling.fit(part, True, ROOT).apply(grid)[..., : series.targets])
    return scaled.swapaxes(0, 1).reshape(length, -1)
