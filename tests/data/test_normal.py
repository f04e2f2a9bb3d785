import numpy as np
import scipy.special

from nodecast.data.normal import chances_below, scores_at


def test_chances_and_scores_are_scipys():
    scores = np.linspace(-4, 4, 33).reshape(3, -1)
    np.testing.assert_allclose(chances_below(scores), scipy.special.ndtr(scores), rtol=1e-10)
    np.testing.assert_allclose(scores_at(scipy.special.ndtr(scores)), scores, atol=1e-10)
