import numpy as np

import nodecast as nc
from nodecast.data.series import Series
from nodecast.forecasters.direct.witnesses import Witnesses
from nodecast.forecasters.naive import Repeat
from nodecast.progress import Monitor
from nodecast.scoring.task import Task

SYSTEM = {"topology": "er", "nodes": 40, "p": 0.25}


def test_on_a_nearly_linear_system_direct_is_as_good_as_a_ridge_far_from_its_data(monkeypatch):
    monkeypatch.setattr("nodecast.forecasters.direct.search.STEPS_PER_EXAMPLE", 0)
    runs = nc.simulate("regulatory", runs=30, **SYSTEM)
    direct, ridge = (nc.fit(runs, 175, 25, model, "mape") for model in ("direct", "ridge"))
    for shift in ("topology", "weights", "start"):
        test = nc.simulate("regulatory", runs=4, shift=shift, seed=1, **SYSTEM)
        history, truth = test.select(lengths=25), test.values[:, 25:]
        ours, simple = (nc.mape(truth, model.forecast(history).values) for model in (direct, ridge))
        assert ours < 1.5 * simple
        np.testing.assert_array_equal(direct.forecast(history, 9).values, direct.forecast(history).values[:, :9])


def test_ridges_that_are_far_from_exact_are_no_witnesses():
    runs = [(np.arange(200.0), run) for run in nc.simulate("mutualistic", runs=12, **SYSTEM).values]
    task = Task.split(Series.from_runs(runs, 1, 0), 175, 25, "mape", False, 0, Monitor())
    assert Witnesses.fit(task, task.error(Repeat.fit(task, 1).predict(task.held_out, 175))) is None
