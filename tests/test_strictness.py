import warnings

import numpy as np
import pytest
from jaxtyping import TypeCheckError

from nodecast.report.plots import plot_state_grid


def test_a_wrong_shape_is_an_error():
    with pytest.raises(TypeCheckError, match="states"):
        plot_state_grid({"truth": np.zeros((1, 4, 1))}, ["start"])


def test_a_warning_is_an_error():
    with pytest.raises(RuntimeWarning):
        warnings.warn("overflow", RuntimeWarning, stacklevel=1)
