"""The adapter, around a stand-in for the published pipeline."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import nodecast as nc
from nodecast.data.series import Series
from nodecast.data.windows import Origins
from nodecast.forecasters import chronos
from nodecast.forecasters.base import LEVELS


class CountsOn:
    """Forecasts the last value plus the lead plus the level, in the published pipeline's layout."""

    def __init__(self):
        self.inputs = []

    def predict_quantiles(self, inputs, prediction_length, quantile_levels):
        self.inputs += inputs
        offsets = np.add.outer(np.arange(1, prediction_length + 1), quantile_levels)
        return [variates[:, -1, None, None] + offsets for variates in inputs], None


@pytest.fixture
def install(monkeypatch):
    def use(load):
        package = load and SimpleNamespace(Chronos2Pipeline=SimpleNamespace(from_pretrained=load))
        monkeypatch.setitem(sys.modules, "chronos", package)
        chronos._pipeline.cache_clear()

    yield use
    chronos._pipeline.cache_clear()


def test_every_node_and_target_goes_in_with_its_blanks_and_comes_back_in_its_place(install):
    pipeline = CountsOn()
    install(lambda *_, **__: pipeline)
    values = 100 * np.arange(60.0).reshape(10, 3, 2)
    values[2, 1, 0] = np.nan
    origins = Origins(Series.from_runs([(np.arange(10.0), values)], 2, 0), np.array([0, 0]), np.array([4, 9]))
    quantiles = chronos.Chronos().outlook(origins, 4).quantiles
    expected = values[[4, 9], None] + np.arange(1, 5)[:, None, None] + LEVELS.reshape(-1, 1, 1, 1, 1)
    np.testing.assert_allclose(quantiles, expected)
    np.testing.assert_array_equal(pipeline.inputs[0], values[:5].reshape(5, 6).T)


def test_a_saved_model_answers_again(install, counts, tmp_path):
    install(lambda *_, **__: CountsOn())
    model = nc.fit(counts, 2, model="chronos-2")
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(nc.load(tmp_path / "model").forecast(counts).values, model.forecast(counts).values)


def test_without_the_extra_the_error_names_it(install, counts):
    install(None)
    with pytest.raises(nc.NodecastError, match="extra `chronos`"):
        nc.fit(counts, 2, model="chronos-2")


def test_without_the_weights_the_error_says_so(install, counts):
    def offline(*_, **__):
        raise OSError("No connection.")

    install(offline)
    with pytest.raises(nc.NodecastError, match=r"could not load its weights.*No connection"):
        nc.fit(counts, 2, model="chronos-2")
