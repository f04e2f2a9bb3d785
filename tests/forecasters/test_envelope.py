import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodecast.forecasters.published.envelope import Envelope


def windows(*courses):
    """One origin, with a node for each course."""
    past = np.array(courses, float).T[None, ..., None]
    return past, past[:, -1:]


TRAINING = windows([1, 2, 3], [4, 3, 2], [2, 4, 5])
ENVELOPE = Envelope.of(*TRAINING)


def test_training_windows_and_their_forecasts_are_left_alone():
    past, level = TRAINING
    np.testing.assert_allclose(ENVELOPE.enclose(past, level), past)
    np.testing.assert_array_equal(ENVELOPE.enlarge(2 * past, level), 2 * past)


def test_a_large_node_is_shrunk_towards_the_floor_and_a_steep_one_is_clipped():
    past, level = windows([11, 31, 41], [30, np.nan, 3])
    enclosed = ENVELOPE.enclose(past, level)
    np.testing.assert_allclose(enclosed, windows([2, 4, 5], [5, np.nan, 3])[0])
    np.testing.assert_allclose(ENVELOPE.enlarge(enclosed, level)[..., 0, 0], [[11, 31, 41]])


@given(st.lists(st.floats(-1e6, 1e6), min_size=3, max_size=3))
def test_any_window_comes_within_reach_and_keeps_its_level(course):
    past, level = windows(course)
    enclosed = ENVELOPE.enclose(past, level)
    assert np.abs(enclosed).max() < 7.001
    assert ENVELOPE.enlarge(enclosed[:, -1:], level) == pytest.approx(level, abs=1e-6)


def test_envelopes_of_parts_join_to_that_of_the_whole():
    past, level = TRAINING
    joined = Envelope.of(past[:, :, :1], level[:, :, :1]).joined(Envelope.of(past[:, :, 1:], level[:, :, 1:]))
    np.testing.assert_equal(vars(joined), vars(ENVELOPE))


def test_training_without_values_sets_no_limit():
    past, level = windows([11, 31, 41])
    np.testing.assert_array_equal(Envelope.of(past * np.nan, level * np.nan).enclose(past, level), past)
