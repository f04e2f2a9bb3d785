from dataclasses import replace

import numpy as np
import pytest

from nodecast.data.graph import GraphPrior
from nodecast.data.series import Series
from nodecast.forecasters.graph_view import with_neighbours
from nodecast.forecasters.views import View
from nodecast.progress import Monitor
from nodecast.scoring.task import Task

NODES = 11
RING = GraphPrior(NODES, np.c_[np.arange(NODES), np.roll(np.arange(NODES), 1)], np.ones(NODES), np.zeros((0, 2), int))


@pytest.mark.parametrize(("same_nodes", "graph"), [(True, None), (False, None), (True, RING)])
def test_a_sample_of_the_nodes_gives_the_examples_that_those_have_among_all(same_nodes, graph):
    values = np.random.default_rng(0).gamma(2, 2.0 ** np.arange(NODES), (90, NODES))[..., None]
    task = Task.split(Series.from_runs([(np.arange(90.0), values)], 1, 0), 3, None, "mae", same_nodes, 0, Monitor())
    view = with_neighbours(replace(View.fit(task, 0.5), seasons=(7,)), replace(task, graph=graph))
    whole, sample = (view.examples(task, task.origins(), nodes=count) for count in (NODES, 4))
    origins = np.concatenate([np.arange(len(whole.nodes))[first::3] for first in range(3)])[:, None]
    assert set(sample.nodes.ravel()) == set(range(NODES))
    for part in ("inputs", "outputs", "weights"):
        np.testing.assert_allclose(getattr(sample, part), getattr(whole, part)[origins, sample.nodes])
