import numpy as np
import pytest

import nodecast as nc
from nodecast.data.series import Series
from nodecast.forecasters.weighing import weigh, weigh_by_node
from nodecast.progress import Monitor
from nodecast.scoring.task import Task


@pytest.fixture(scope="module")
def led():
    """White noise, but the last node repeats the difference of the first two a step later."""
    values = np.random.default_rng(0).standard_normal((400, 6))
    values[1:, -1] = values[:-1, 0] - values[:-1, 1] + 0.05 * values[1:, -1]
    return values


def test_a_node_that_others_decide_is_forecast_and_the_rest_are_named(led):
    panel = nc.Panel.from_array(led, nodes="abcdez")
    model = nc.fit(panel, 1, model="ridge-across")
    assert model.forecast(panel).values[0, 0, -1, 0] == pytest.approx(led[-1, 0] - led[-1, 1], abs=0.25)
    skill = model.node_scores.set_index("node")["skill"]
    assert skill["z"] > 0.8 and skill.drop("z").abs().max() < 0.1
    named = model.describe().partition("No better than their own mean: ")[2]
    assert named == ", ".join(f"'{node}'" for node in skill.index[skill <= 0]) != ""


def test_a_member_that_is_clearly_best_at_one_node_takes_that_node_alone(led):
    task = Task.split(Series.from_runs([(np.arange(400.0), led[..., None])], 1, 0), 2, None, "mae", True, 0, Monitor())
    truth, rng = np.nan_to_num(task.answers[0]), np.random.default_rng(1)
    errors = np.array([[0.3] * 5 + [1], [3] * 5 + [0.01]])[..., None]
    paths = [truth + size * rng.standard_normal(truth.shape) for size in errors]
    pooled = weigh(task, paths)
    np.testing.assert_allclose(weigh_by_node(task, paths, pooled)[1][:, 0], [0] * 5 + [1], atol=0.01)
    assert pooled[1] < 0.1


def test_it_needs_the_same_nodes_in_every_run(small_runs):
    with pytest.raises(nc.NodecastError, match="same nodes in every run"):
        nc.fit(small_runs, 4, model="ridge-across")
