from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from frozen import make
from hypothesis import given
from hypothesis import strategies as st

import nodecast as nc
from nodecast.data.node_change import NEW, NodeChange
from nodecast.data.windows import Origins
from nodecast.pipeline.experience import History
from nodecast.scoring.new_rows import NewRows
from nodecast.uncertainty.own_quantiles import OwnQuantiles

pytestmark = pytest.mark.filterwarnings("ignore:Only about")
panel = nc.Panel.from_array
NAMES = list("abcdefgh")


def autoregression(rng, rows, memory=0.7, nodes=8):
    values = np.zeros((rows, nodes))
    for row, kept in enumerate(np.broadcast_to(memory, rows)):
        values[row] = kept * values[row - 1] + rng.standard_normal(nodes)
    return 50 + values


def stepwise(model, values, rows):
    for length in rows:
        model = model.update(panel(values[:length]))
    return model


def coverage(model, values, first, level):
    ends = range(first, len(values) - model.horizon)
    low, high = model.forecast(panel([values[:end] for end in ends])).interval(level)
    truth = np.stack([values[end : end + model.horizon] for end in ends])[..., None]
    return np.mean((low <= truth) & (truth <= high))


@pytest.fixture(scope="module")
def values():
    return autoregression(np.random.default_rng(0), 200)


@pytest.fixture(scope="module")
def ridge(values):
    return nc.fit(panel(values[:120], nodes=NAMES), 3, model="ridge")


def test_it_learns_from_new_rows():
    """The series turns from persistent to alternating, which only the new rows show."""
    values = autoregression(np.random.default_rng(1), 400, np.where(np.arange(400) < 130, 0.8, -0.8))
    old = nc.fit(panel(values[:130]), 1, model="ridge")
    models = old, old.update(panel(values[:300])), nc.fit(panel(values[:300]), 1, model="ridge")
    histories = panel([values[:end] for end in range(300, 400)])
    stale, updated, fresh = (nc.mae(values[300:], model.forecast(histories).values[:, 0, :, 0]) for model in models)
    assert updated < 1.03 * fresh and updated < 0.6 * stale


def test_it_learns_from_revised_rows_and_leaves_the_old_model_alone(ridge, values):
    revised = panel(np.where(np.arange(120)[:, None] % 2, 100 - values[:120], values[:120]), nodes=NAMES)
    before = ridge.forecast(revised).values
    updated, fresh = (
        model.forecast(revised).values for model in (ridge.update(revised), nc.fit(revised, 3, model="ridge"))
    )
    assert np.abs(updated - fresh).mean() < 0.3 * np.abs(before - fresh).mean()
    assert np.array_equal(ridge.forecast(revised).values, before)


def test_the_same_data_changes_nothing(ridge, values):
    same = panel(values[:120], nodes=NAMES)
    pair = (model.forecast(same).quantiles([0.1, 0.9]) for model in (ridge, ridge.update(same)))
    np.testing.assert_allclose(*pair, rtol=1e-3)


@pytest.mark.parametrize("step", [4, 60])
@pytest.mark.parametrize("factor", [1 / 3, 1, 3])
def test_intervals_follow_the_recent_errors(factor, step):
    noise = np.random.default_rng(2).standard_normal((330, 8))
    values = 50 + noise * np.where(np.arange(330) < 120, 1, factor)[:, None]
    model = stepwise(nc.fit(panel(values[:120]), 2, model="ridge"), values, range(120 + step, 241, step))
    assert coverage(model, values, 240, 80) == pytest.approx(0.8, abs=0.06)
    assert coverage(model, values, 240, 95) == pytest.approx(0.95, abs=0.035)


def test_a_models_own_quantiles_are_stretched_by_its_errors():
    rng = np.random.default_rng(3)
    values = 50 + rng.standard_normal((200, 8)).cumsum(0)
    old = nc.fit(panel(values[:120]), 2, model="prior")
    narrow = replace(old, calibration=replace(old.calibration, own=OwnQuantiles(1.0, 0.5)))
    assert coverage(narrow, values, 170, 80) < 0.6
    assert coverage(stepwise(narrow, values, range(130, 171, 10)), values, 170, 80) > 0.68


def test_new_runs_are_learnt_from():
    runs = (
        np.random.default_rng(4).standard_normal((24, 20, 4)).cumsum(1)
        * np.where(np.arange(24) < 12, 1, 2)[:, None, None]
    )
    model = nc.fit(panel(runs[:12]), 3, 8, "last-value").update(panel(runs))
    low, high = model.forecast(panel(runs[12:, :10])).interval(80)
    np.testing.assert_allclose((high - low).mean((0, 2, 3)), 2 * 2 * 1.2816 * np.sqrt([1, 2, 3]), rtol=0.2)


@pytest.mark.parametrize("name", ["last-value", "ridge", "ridge-across", "prior"])
def test_nodes_come_and_go(name, values, tmp_path):
    old = nc.fit(panel(values[:120, :6], nodes=NAMES[:6]), 3, model=name)
    now = panel(values[:130, 1:7] * [1, 1, 1, 1, 1, 1000], nodes=NAMES[1:7])
    old.update(now).save(tmp_path / "model")
    updated, fresh = (model.forecast(now) for model in (nc.load(tmp_path / "model"), nc.fit(now, 3, model=name)))
    assert updated.nodes == tuple(NAMES[1:7]) and not updated.notes
    np.testing.assert_allclose(updated.values, fresh.values, rtol=0.03)
    widths = (np.subtract(*forecast.interval(80)).mean(1) for forecast in (updated, fresh))
    np.testing.assert_allclose(*widths, rtol=0.35)
    assert updated.sample(5).shape == (5, 1, 3, 6, 1)


def test_a_node_that_wakes_gets_its_own_scale(values):
    late = values * [1000, *[1] * 7]
    late[:118, 0] = np.nan
    model = stepwise(nc.fit(panel(late[:120]), 3, model="ridge"), late, range(122, 161, 2))
    forecast = model.forecast(panel(late[:160]))
    widths = np.diff(forecast.interval(80), axis=0)[0, 0, :, :, 0]
    assert not forecast.notes and widths[:, 0].mean() / widths[:, 1:].mean() == pytest.approx(1000, rel=0.4)


def test_a_wild_value_does_not_make_its_node_a_new_one(ridge, values):
    slipped = values[:130].copy()
    slipped[125, :5] *= 10
    assert np.array_equal(ridge.update(panel(slipped, nodes=NAMES)).experience.widths, ridge.experience.widths)


def test_a_total_is_carried_along(values):
    table = pd.DataFrame(values.round(), columns=NAMES)
    old = nc.fit(nc.Panel.from_frame(table[:120].assign(all=lambda parts: parts.sum(axis=1))), 3, model="ridge")
    fewer = nc.Panel.from_frame(table[:130].drop(columns="a").assign(all=lambda parts: parts.sum(axis=1)))
    forecast = old.update(fewer).forecast(fewer)
    assert forecast.totals == ("all",)
    np.testing.assert_allclose(forecast.values[:, :, -1], forecast.values[:, :, :-1].sum(2))


def test_an_outgrown_model_is_fitted_anew(values):
    old = nc.fit(panel(values[:30]), 3, model="seasonal", season=2)
    with pytest.warns(nc.NodecastWarning, match="fitted anew"):
        new = old.update(panel(values))
    fresh = nc.fit(panel(values), 3, model="seasonal", season=2)
    assert np.array_equal(*(model.forecast(panel(values)).quantiles([0.1, 0.9]) for model in (new, fresh)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: panel(x[120:130], np.arange(120, 130), NAMES), "old rows together with the new"),
        (lambda x: panel(x[:100], nodes=NAMES), "ends 20 steps before"),
        (lambda x: panel(1000 * x, nodes=NAMES), "same units"),
        (lambda x: panel(x), "none of the model's nodes"),
        (lambda x: panel(x, 7 * np.arange(200), NAMES), "same step"),
        (lambda x: x, "must be a Panel"),
    ],
)
def test_other_data_is_refused(change, message, ridge, values):
    with pytest.raises(nc.NodecastError, match=message):
        ridge.update(change(values))


@given(st.permutations(range(5)), st.integers(1, 5), st.integers(0, 2))
def test_links_follow_their_nodes(order, kept, added):
    weights, change = np.arange(1.0, 26).reshape(5, 5), NodeChange(np.array([*order[:kept], *[NEW] * added]), 5)
    count = kept + added
    carried = change.carried_links(np.indices((5, 5))[1], weights, np.indices((count, count))[1])
    assert np.array_equal(carried, np.pad(weights[np.ix_(order[:kept], order[:kept])], (0, added)))


def test_the_command_replaces_a_model(invoke, weekly, tmp_path):
    weekly[:70].drop(columns="Vas").to_csv(tmp_path / "old.csv", index=False)
    weekly.to_csv(tmp_path / "new.csv", index=False)
    invoke("fit", "old.csv", "--horizon", 2, "--model", "ridge", "-o", "m")
    assert "update it" in invoke("forecast", "new.csv", "--from", "m").stderr
    assert "80 rows. Added 'Vas'." in invoke("update", "new.csv", "--from", "m", "-o", "m").stderr
    assert "Vas" in invoke("forecast", "new.csv", "--from", "m").stdout


def test_links_and_the_users_graph_follow_the_nodes(monkeypatch):
    monkeypatch.setattr("nodecast.pipeline.choice.SLOW", ())
    values = np.random.default_rng(5).standard_normal((220, 5))
    values[1:, 2] += values[:-1, 1]
    values[1:, 4] += values[:-1, 3]
    graph = pd.DataFrame({"source": ["a", "b"], "target": ["b", "c"]})
    old = nc.fit(panel(values[:200, :4], nodes=NAMES[:4]), 1, graph=graph)
    now = panel(values[:, 1:], nodes=NAMES[1:5])
    model = old.update(now)
    assert {link[:2] for link in model.network().edges(data="stability") if link[2] >= 0.8} == {("b", "c"), ("d", "e")}
    assert model.graph_check.graph[["source", "target"]].to_numpy().tolist() == [["b", "c"]]
    assert model.forecast(now, push={"d": 1}).difference.values[0, 0, -1, 0] == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("version", [1, 2])
def test_a_model_from_an_older_file_is_updated(version):
    old, same = (
        nc.load(Path(make.__file__).with_name(f"format-{version}") / "cumulative.nodecast"),
        make.data("cumulative"),
    )
    new = old.update(same)
    np.testing.assert_allclose(new.forecast(same).values, old.forecast(same).values, rtol=0.002)
    assert old.experience is None and new.experience.rows == 60


def test_a_trained_network_keeps_what_it_knows_of_the_nodes_that_stay():
    old, same = nc.load(Path(make.__file__).with_name("format-2") / "senders.nodecast"), make.data("senders")
    history = History.of(same, old.schema)
    order = np.array([3, 0, 1, 2, 7, 6, 5, 4])
    series = history.series.with_values(history.series.values[:, :, order])
    task = NewRows.of(series, series.lengths, 3, None, "mae", True, 0)
    with mock.patch.multiple("nodecast.forecasters.network_ode.model", MOST_DENSE=100):
        moved = old.forecaster.with_nodes(NodeChange(order, 8), task)
    ends = (Origins(each, np.array([0]), each.lengths - 1) for each in (history.series, series))
    before, after = (model.predict(end, 3) for model, end in zip((old.forecaster, moved), ends, strict=True))
    np.testing.assert_allclose(after, before[:, :, order], rtol=1e-4)
