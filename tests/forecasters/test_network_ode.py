"""The network ODE as a mechanism, and on data with silent nodes."""

import subprocess
import sys

import numpy as np
import pytest

from nodecast.data.series import Series
from nodecast.data.windows import Origins
from nodecast.forecasters.network_ode.model import NetworkODE
from nodecast.mechanism.base import Mechanism
from nodecast.progress import Monitor
from nodecast.scoring.task import Task


def as_series(values, known=0):
    return Series.from_runs([(np.arange(len(values), dtype=float), values)], 1, known)


def untrained(series):
    return NetworkODE.untrained(Task.split(series, 3, None, "mae", True, 0, Monitor()))


def test_a_step_from_the_filtered_state_along_the_slope_is_the_forecast():
    series = as_series(np.random.default_rng(0).standard_normal((60, 3, 2)), known=1)
    model, origins = untrained(series), Origins(series, np.zeros(2, int), np.array([20, 50]))
    states = model.states(origins)
    later = states + model.slope(states + model.slope(states, origins) / 2, origins)
    assert isinstance(model, Mechanism) and states.shape == (2, 2, 3, 8)
    np.testing.assert_allclose(model.scaling.undo(later[..., :1]), model.paths(origins, 1)[:, :, 0], atol=1e-5)


def test_a_node_that_is_silent_throughout_the_warm_up_starts_from_its_last_real_value():
    values = 50 + np.random.default_rng(0).standard_normal((80, 3, 1))
    model = untrained(as_series(values))
    values[39, 0], values[40:, 0] = 52.5, np.nan
    from_last_real = values.copy()
    from_last_real[-model.warmup, 0] = 52.5

    def forecast(values):
        return model.predict(Origins(as_series(values), np.zeros(1, int), np.array([79])), 1)[0, 0, 0, 0]

    at_mean = values.copy()
    at_mean[39, 0] = 50
    assert forecast(values) - forecast(at_mean) > 1
    assert forecast(values) == pytest.approx(forecast(from_last_real), abs=0.5)


def test_float64_mode_changes_no_forecast():
    script = """
import jax, numpy as np, nodecast as nc

panel = nc.Panel.from_array(np.random.default_rng(0).random((40, 3)))

def forecasts():
    ode = nc.fit(panel, 2, model="network-ode", iterations=9, progress=False)
    others = [nc.fit(panel, 2, model=name, epochs=1, progress=False) for name in ("tagode", "aidd")]
    return [ode.forecast(panel, clamp={"0": 0.5}).values, *(model.forecast(panel).values for model in others)]

usual = forecasts()
jax.config.update("jax_enable_x64", True)
np.testing.assert_array_equal(forecasts(), usual)
assert jax.numpy.ones(1).dtype == np.float64
"""
    subprocess.run([sys.executable, "-c", script], check=True)
