"""Covariates and declared kinds."""

import numpy as np
import pandas as pd
import pytest

import nodecast as nc


@pytest.fixture(scope="module")
def treated():
    """Eight subjects of three nodes. A drug on days 3 to 5 and 15 to 17, or on other days, pushes the level up."""
    rng, rows = np.random.default_rng(0), []
    for run in range(8):
        drug = np.isin(np.arange(30), [3, 4, 5, 15, 16, 17]) if run == 0 else rng.random(30) < 0.25
        level = rng.uniform(1, 3, 3)
        for day in range(30):
            level = 0.6 * level + 0.8 + 2 * drug[day] + 0.03 * rng.standard_normal(3)
            rows += [
                (f"s{run}", day, name, 900 + 50 * rng.random(), value, float(drug[day]))
                for name, value in zip("abc", level, strict=True)
            ]
    return pd.DataFrame(rows, columns=["run", "time", "node", "rain", "level", "drug"])


def panel_of(frame):
    return nc.Panel.from_frame(frame, targets="level", known="drug")


def test_both_treatment_windows_act_also_after_saving(treated, tmp_path):
    nc.fit(panel_of(treated), 18).save(tmp_path / "model")
    model, subject = nc.load(tmp_path / "model"), treated.query("run == 's0'")
    history, future = panel_of(subject.query("time < 3")), subject.query("3 <= time <= 20")
    result = model.forecast(history, future=future)
    np.testing.assert_allclose(result.values[0, ..., 0], future["level"].to_numpy().reshape(18, 3), atol=0.5)
    untreated = model.forecast(history, future=future, covariates={"drug": (0, 15, 17)})
    assert np.abs(untreated.difference.values[0, :11]).max() < 0.4 and untreated.difference.values[0, 14].max() < -3
    trailing = subject.query("time <= 20").assign(level=lambda rows: rows["level"].where(rows["time"] < 3))
    np.testing.assert_array_equal(model.forecast(panel_of(trailing)).values, result.values)


def test_the_order_of_columns_changes_nothing(treated):
    frames = treated.drop(columns="drug"), treated[["run", "time", "node", "level", "rain"]]
    panels = [nc.Panel.from_frame(frame, targets="level") for frame in frames]
    models = [nc.fit(panel, 2, model="direct") for panel in panels]
    assert models[0].scores.equals(models[1].scores)
    np.testing.assert_array_equal(models[0].forecast(panels[0]).values, models[1].forecast(panels[1]).values)


def test_a_known_covariate_holds_until_it_is_next_recorded(treated):
    subject = (
        treated.query("run == 's1'")
        .drop(columns="run")
        .assign(time=lambda rows: pd.Timestamp("2024-03-01") + pd.to_timedelta(rows["time"], "D"))
    )
    history, future = panel_of(subject[:-12]), subject[-12:][["time", "node", "drug"]]
    model = nc.fit(history, 4, model="ridge")
    assert model.forecast(history, 1, future=future[:3]).values.shape == (1, 1, 3, 1)
    np.testing.assert_array_equal(
        *(model.forecast(history, future=table).values for table in (future, future[::3].drop(columns="node")))
    )
    days, before = future["time"].unique(), subject["drug"].iloc[-13]
    change = pd.DataFrame({"time": days[1:2], "drug": 1 - before})
    every_day = pd.DataFrame({"time": days, "drug": [before, 1 - before, 1 - before, 1 - before]})
    held, full, unchanged = (
        model.forecast(history, future=table).values for table in (change, every_day, every_day.assign(drug=before))
    )
    np.testing.assert_array_equal(held, full)
    assert not np.allclose(held, unchanged)
    for table in (None, every_day.assign(time=days - pd.Timedelta(days=365))):
        with pytest.raises(nc.NodecastError, match="'drug' is missing for node 'a' at 2024-03-27"):
            model.forecast(history, future=table)
    with pytest.raises(nc.NodecastError, match="lacks the node 'b', and has the unknown 'B'"):
        model.forecast(history, future=future.replace({"node": {"b": "B"}}))


def test_a_static_covariate_tells_runs_apart():
    rate = np.random.default_rng(0).uniform(-1, 1, (30, 1, 2))
    values = np.stack([rate * np.arange(4)[:, None], rate.repeat(4, 1)], -1)
    panel = nc.Panel.from_array(values, variables=["level", "rate"], static="rate", same_nodes=False)
    np.testing.assert_allclose(
        nc.fit(panel, 3, 1, "ridge").forecast(panel.select(lengths=1)).values, values[:, 1:, :, :1], atol=1e-3
    )


@pytest.mark.filterwarnings("ignore:Only about")
@pytest.mark.parametrize("model", ["auto", "ridge"])
@pytest.mark.filterwarnings("ignore:This history teaches only")
def test_counts_stay_positive_and_their_totals_never_fall(model):
    falling, levels = np.array([40, 22, 9, 4, 1, 0, 0.0])[:, None], [0.01, 0.2, 0.5, 0.8, 0.99]
    panel = nc.Panel.from_array(falling)
    assert nc.fit(panel, 3, model=model).forecast(panel).quantiles(levels).min() >= 0
    panel = nc.Panel.from_array(falling.cumsum(0), kinds="cumulative")
    result = nc.fit(panel, 3, model=model).forecast(panel)
    for paths in (result.quantiles(levels), result.sample(50)):
        assert np.diff(paths, axis=2, prepend=76).min() >= 0


def test_a_running_total_is_forecast_by_its_increments():
    totals = (10 + np.random.default_rng(0).standard_normal((60, 3))).cumsum(0)
    panel = nc.Panel.from_array(
        np.where(np.arange(55)[:, None] + [0, 0, 3] > 54, np.nan, totals[:55]), kinds="cumulative"
    )
    np.testing.assert_allclose(nc.fit(panel, 5, model="ridge").forecast(panel).values[0, ..., 0], totals[55:], atol=8)


def test_shares_sum_to_one_and_bounds_hold():
    shares = np.random.default_rng(0).dirichlet([0.4, 1, 5], 60)
    panel = nc.Panel.from_array(shares, kinds="share")
    result = nc.fit(panel, 3, model="ridge").forecast(panel)
    np.testing.assert_allclose([result.values.sum(2), *result.sample(20).sum(3)], 1)
    panel = nc.Panel.from_array(100 * shares - 50, kinds=(-50, 50))
    bounds = nc.fit(panel, 3, model="ridge").forecast(panel).quantiles([0.05, 0.95])
    assert bounds.min() == -50 and bounds.max() == 50


def test_data_outside_its_declared_kind_is_refused():
    with pytest.raises(nc.NodecastError, match="node '0' at time 1 is -3"):
        nc.Panel.from_array([[1], [-3]], kinds="count")
    with pytest.raises(nc.NodecastError, match="sum to 1"):
        nc.fit(nc.Panel.from_array(np.full((9, 2), 0.3), kinds="share"), 1)
