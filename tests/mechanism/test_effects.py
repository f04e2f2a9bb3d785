"""A what-if moves what the data connects, by about the right amount, and nothing else."""

import numpy as np
import pytest
import scipy
from hypothesis import given
from hypothesis import strategies as st

import nodecast as nc
from nodecast.mechanism.wander import Wander

pytestmark = pytest.mark.filterwarnings("ignore::nodecast.NodecastWarning")


@pytest.fixture(scope="module")
def chain(plain_auto):
    """0 drives 1, which drives 2. Nodes 3 and 4 only share a season."""
    values = np.random.default_rng(0).standard_normal((2000, 5))
    for t in range(1, len(values)):
        values[t] += 0.5 * values[t - 1]
        values[t, 1:3] += [0.8, -0.6] * values[t - 1, :2]
    values[:, 3:] += 3 * np.sin(np.arange(2000)[:, None] / 4 + [0, 1])
    panel = nc.Panel.from_array(100 + values)
    return panel, plain_auto(panel, 3)


def test_a_push_follows_the_links_and_its_interval_holds_the_truth(chain):
    panel, model = chain
    result = model.forecast(panel, push={"0": 2})
    law = np.array([[0.5, 0, 0], [0.8, 0.5, 0], [0, -0.6, 0.5]])
    true = np.array([2 * np.linalg.matrix_power(law, lead)[:, 0] for lead in (1, 2, 3)])
    effect, low, high = (cells[0, ..., 0] for cells in (result.difference.values, *result.difference.interval(95)))
    np.testing.assert_allclose(effect[:, :3], true, atol=0.3)
    assert not effect[:, 3:].any() and np.all((low[:, :3] <= true) & (true <= high[:, :3]))
    assert low[0, 1] > 0 and not result.notes
    assert (result.changes, result.changed_nodes) == (("0 moved by 2",), ("0",))


def test_holding_a_node_that_drives_nothing_moves_no_other_and_says_what_would_tell(chain):
    panel, model = chain
    result = model.forecast(panel, clamp={"3": 104})
    assert not np.delete(result.difference.values, 3, 2).any() and np.all(result.values[:, :, 3] == 104)
    assert "no link from '3'" in result.notes[0] and "would tell" in result.notes[0]


def test_one_variable_moves_another_of_its_node(plain_auto):
    values = np.random.default_rng(0).standard_normal((1, 300, 2, 2))
    values[:, 1:, 0, 0] += 0.9 * values[:, :-1, 0, 1]
    panel = nc.Panel.from_array(50 + values, variables=["algae", "nitrate"])
    effect = plain_auto(panel, 2).forecast(panel, push={("0", "nitrate"): 2}).difference.values[0, 0]
    assert effect[0, 0] == pytest.approx(1.8, abs=0.3) and not effect[1].any()


def treated(rng, effects):
    """Three subjects on a diet early on, so that no held-out row shows it, and a covariate that does nothing."""
    diet, values = np.zeros(90), np.zeros((3, 90, len(effects)))
    diet[25:40] = 1
    for t in range(1, 90):
        values[:, t] = 0.6 * values[:, t - 1] + 0.4 * diet[t] * np.array(effects) + 0.3 * rng.normal(size=(3, 4))
    values += 20 + 0.3 * rng.standard_normal(values.shape)
    values[rng.random((3, 90)) < 0.2] = np.nan
    cells = np.stack(np.broadcast_arrays(values, diet[:, None], rng.standard_normal((3, 90, 1))), -1)
    return nc.Panel.from_array(cells, variables=["size", "diet", "moon"], known=["diet", "moon"])


def test_a_treatment_that_no_held_out_row_shows_moves_the_nodes_that_it_moves(plain_auto, tmp_path):
    rng, effects = np.random.default_rng(0), [4, -3, 0, 0]
    plain_auto(treated(rng, effects), 8).save(tmp_path / "model")
    model, subject = nc.load(tmp_path / "model"), treated(rng, effects).select(0)
    ask = {"panel": subject.select(lengths=20), "at": [33], "future": subject}
    result = model.forecast(**ask, covariates={"diet": 0})
    np.testing.assert_allclose(result.difference.values.ravel(), -np.array(effects), rtol=0.2)
    np.testing.assert_allclose(result.baseline.values.ravel(), 20 + np.array(effects), atol=0.7)
    unmoved = model.forecast(**ask, covariates={"moon": 2})
    assert not unmoved.difference.values.any() and "no effect of 'moon'" in unmoved.notes[0]


def test_held_out_rows_cannot_fault_a_treatment_that_they_do_not_show(plain_auto, monkeypatch):
    monkeypatch.setattr("nodecast.pipeline.covariate_readers.NO_HARM", 0.0)
    panel = treated(np.random.default_rng(0), [4, -3, 0, 0])
    forecast = plain_auto(panel, 8).forecast(panel.select(0, 20), at=[33], future=panel.select(0))
    np.testing.assert_allclose(forecast.values.ravel(), [24, 17, 20, 20], atol=0.7)


def test_a_covariate_without_an_effect_is_refused_where_no_regression_can_say(plain_auto):
    cells = np.random.default_rng(0).standard_normal((8, 30, 3, 2))
    panel = nc.Panel.from_array(cells, same_nodes=False, variables=["size", "moon"], known="moon")
    with pytest.raises(nc.NodecastError, match=r"no effect of 'moon'.*would tell"):
        plain_auto(panel, 2).forecast(panel.select(0, 20), future=panel.select(0), covariates={"moon": 1})


@given(st.lists(st.floats(0.1, 5), min_size=2, max_size=12), st.floats(0.1, 0.99), st.floats(0.01, 50))
def test_whitening_is_that_of_the_full_covariance(gaps, memory, noise):
    times = np.cumsum(gaps)
    one_run = memory ** np.abs(times - times[:, None]) / (1 - memory**2) + noise * np.eye(len(gaps))
    whitening = Wander.of(np.tile([np.inf, *gaps[1:]], 2), memory, noise).whitened(np.eye(2 * len(gaps)))
    whitened = whitening @ scipy.linalg.block_diag(one_run, one_run) @ whitening.T
    np.testing.assert_allclose(whitened, np.eye(2 * len(gaps)), atol=1e-8)
