import numpy as np
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st

from nodecast.data.peaks import find_peaks


@given(st.integers(0, 300), st.floats(-3, 3), st.floats(0, 3), st.integers(0, 1000))
def test_peaks_are_scipys(length, height, prominence, seed):
    curve = np.random.default_rng(seed).standard_normal(length).cumsum()
    places, properties = scipy.signal.find_peaks(curve, height=height, prominence=prominence)
    np.testing.assert_equal(find_peaks(curve, height, prominence), (places, properties["prominences"]))
