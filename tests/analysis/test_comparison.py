import numpy as np
import pytest
from scipy.stats import ttest_1samp

from nodecast.analysis.comparison import CHANCE, blocks_of_cutoffs, holm, p_value

FOLDS, NODES, TRIALS = 12, 8, 600


def leads_found(horizon, spacing, sizes, rng):
    """How often the best model is said to beat any other, where errors are walks that nodes and cutoffs share."""
    cutoffs = spacing * np.arange(FOLDS)
    blocks, shape = blocks_of_cutoffs(cutoffs.astype(float), horizon), (TRIALS, len(sizes), cutoffs[-1] + horizon + 1)
    walks = (rng.standard_normal((*shape, NODES)) + 2 * rng.standard_normal((*shape, 1))).cumsum(2)
    errors = np.abs(walks[:, :, cutoffs[:, None] + np.arange(1, horizon + 1)] - walks[:, :, cutoffs, None])
    errors = errors.mean((3, 4)) * np.reshape(sizes, (-1, 1))
    found = 0
    for trial in errors:
        best, *others = (np.bincount(blocks, model) for model in trial[trial.sum(1).argsort()])
        found += np.any(holm(np.array([p_value(best, other) for other in others])) < CHANCE)
    return found / TRIALS


@pytest.mark.parametrize("models", [2, 4])
@pytest.mark.parametrize(("horizon", "spacing"), [(1, 1), (4, 2), (4, 4)])
def test_equal_models_are_seldom_told_apart(horizon, spacing, models):
    assert leads_found(horizon, spacing, np.ones(models), np.random.default_rng(0)) < 1.5 * CHANCE


def test_a_real_lead_is_found():
    assert leads_found(4, 4, [1, 2], np.random.default_rng(0)) > 0.8


def test_the_p_value_is_students():
    best, other = np.array([1, 2, 3, 4.0]), np.array([1.5, 1.9, 4, 4.4])
    assert p_value(best, other) == pytest.approx(ttest_1samp((other - best) / (other + best), 0).pvalue)
    assert p_value(other, best) == p_value(best, best) == 1
