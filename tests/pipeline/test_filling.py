from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.signal import lfilter

import nodecast as nc

FROZEN = Path(__file__).parent.with_name("frozen")
quiet = pytest.mark.filterwarnings("ignore::nodecast.NodecastWarning")


def fitted(values, model="last-value", **options):
    panel = values if isinstance(values, nc.Panel) else nc.Panel.from_array(values, **options)
    return nc.fit(panel, 1, model=model, progress=False), panel


def fill(values, **options):
    model, panel = fitted(values, **options)
    return model.fill(panel)


def with_blocks(truth, rows, count, seed=1):
    rng, values = np.random.default_rng(seed), truth.astype(float)
    for start in rng.integers(1, len(truth) - rows, count):
        values[start : start + rows, rng.integers(truth.shape[1])] = np.nan
    return values


def scores(filled, truth, values):
    """The error over linear interpolation's, and the share within the 95% interval."""
    blank, line = np.isnan(values), pd.DataFrame(values).interpolate(limit_direction="both").to_numpy()
    ours, low, high = (cells[0, ..., 0] for cells in (filled.values, *filled.interval(95)))
    inside = (low <= truth) & (truth <= high)
    return np.abs(ours - truth)[blank].mean() / np.abs(line - truth)[blank].mean(), inside[blank].mean()


def waves(rows=260, nodes=12):
    rng = np.random.default_rng(0)
    shared = np.exp(2 * np.sin(np.arange(rows) / 8) + lfilter([1], [1, -0.8], rng.normal(0, 0.15, rows)))
    return rng.poisson(np.outer(shared, np.geomspace(5, 200, nodes))).astype(float)


def test_other_nodes_fill_a_gap_in_an_epidemic():
    values = with_blocks(truth := waves(), 8, 40)
    ratio, coverage = scores(filled := fill(values), truth, values)
    assert ratio < 0.4 and 0.9 < coverage < 0.99
    seen = ~np.isnan(values)
    for cells in (filled.values, *filled.interval(95)):
        np.testing.assert_array_equal(cells[0, ..., 0][seen], values[seen])
        assert cells.min() >= 0


def test_lone_walks_get_the_brownian_bridge():
    truth = 100 + np.random.default_rng(0).normal(size=(400, 20)).cumsum(0)
    values = truth.copy()
    for start in range(20, 380, 40):
        values[start + 1 : start + 16, start // 40 % 2 :: 2] = np.nan
    ratio, coverage = scores(filled := fill(values), truth, values)
    assert ratio < 1.06 and coverage > 0.9
    low, high = filled.interval(95)
    widths = (high - low)[0, [21, 28], ::2, 0].mean(1)
    np.testing.assert_allclose(widths, 2 * 1.96 * np.sqrt([15 / 16, 4]), rtol=0.2)


def test_the_season_fills_rows_that_every_node_lacks():
    rng = np.random.default_rng(0)
    truth = 50 + 10 * np.resize(rng.normal(size=24), 480)[:, None] + rng.normal(size=(480, 3))
    values = truth.copy()
    values[100:130] = values[300:330] = np.nan
    ratio, coverage = scores(fill(values, times=pd.date_range("2024-01-01", periods=480, freq="h")), truth, values)
    assert ratio < 0.2 and coverage > 0.88


def test_a_smooth_curve_is_followed_at_uneven_times():
    rng = np.random.default_rng(0)
    times = rng.uniform(0.3, 1.7, 200).cumsum()
    truth = np.sin(times[:, None] / [4, 5.3, 7.1])
    values = with_blocks(truth, 3, 15)
    assert scores(fill(values, times=times), truth, values)[0] < 0.2


def test_rows_after_the_last_report_are_the_forecast(counts):
    model, _ = fitted(counts, "ridge")
    values = counts.values.copy()
    values[0, -3:] = np.nan
    filled, forecast = model.fill(replace(counts, values=values)), model.forecast(counts.select(lengths=77), 3)
    np.testing.assert_allclose(filled.values[:, -3:], forecast.values)
    np.testing.assert_allclose(np.array(filled.interval(80))[:, :, -3:], forecast.interval(80))


def test_a_wild_value_stays_and_is_not_spread_to_the_blanks():
    values = waves()
    values[100:104, 3] = np.nan
    without = fill(values).values
    values[99, 3] = values[101, 4] = 1e7
    filled = fill(values).values
    assert filled[0, 99, 3] == 1e7
    np.testing.assert_allclose(filled[0, 100:104, 3], without[0, 100:104, 3], rtol=0.1)


def test_repair_replaces_faults_and_nothing_else():
    values = (truth := waves()).copy()
    values[60, 9] *= 10
    values[150:162, 10] = 0
    model, panel = fitted(values)
    filled = model.fill(panel, repair=1e-4)
    faults = values != truth
    np.testing.assert_array_equal(filled.filled[0, ..., 0], faults)
    np.testing.assert_allclose(filled.values[0, ..., 0], truth, rtol=0.35)


def test_the_order_of_nodes_and_their_units_change_nothing():
    values = with_blocks(waves(120, 5) + np.random.default_rng(0).random((120, 5)), 5, 12)
    model, panel = fitted(values, nodes="abcde")
    turned = model.fill(nc.Panel.from_array(values[:, ::-1], nodes="edcba"))
    np.testing.assert_array_equal(np.array(turned.interval(80))[..., ::-1, :], model.fill(panel).interval(80))
    units = 10.0 ** np.array([-8, 0, 3, 8, 1])
    np.testing.assert_allclose(fill(values * units).values[..., 0] / units, model.fill(panel).values[..., 0], rtol=1e-3)


def test_kinds_hold():
    counts = waves(100, 4)
    truth = np.stack([counts, counts.cumsum(0), counts / counts.sum(1, keepdims=True), counts.clip(max=100)], -1)
    values = np.where(np.random.default_rng(0).random(truth.shape) < 0.3, np.nan, truth)
    values[:, :, 2] = np.where(np.arange(100)[:, None] % 2, values[:, :, 2], truth[:, :, 2])
    kinds = {"new": "count", "all": "cumulative", "share": "share", "capped": (0, 100)}
    panel = nc.Panel.from_array(values[None], variables=list(kinds), kinds=kinds)
    filled = fitted(truth[None], variables=list(kinds), kinds=kinds)[0].fill(panel)
    for cells in (filled.values[0], *np.array(filled.interval(95))[:, 0]):
        assert np.all(cells[..., 0] % 1 == 0) and np.all(np.diff(cells[..., 1], axis=0) >= 0)
        assert cells.min() >= 0 and cells[..., 2].max() <= 1 and cells[..., 3].max() <= 100
    np.testing.assert_allclose(filled.values[..., 2].sum(2), 1)


def test_a_total_and_its_parts_fill_each_other():
    parts = waves(120, 5)
    truth = np.column_stack([parts.sum(1), parts])
    values = truth.copy()
    values[10, 0] = values[20, 3] = values[30, [0, 2]] = values[40, [1, 5]] = np.nan
    values[50, 0], values[50, 5] = truth[50, 0] - truth[50, 5], np.nan  # this total leaves the blank part out
    model, panel = fitted(values, kinds="count")
    assert model.schema.total_names == ("0",)
    filled = model.fill(panel).values[0, ..., 0]
    assert np.all(filled % 1 == 0)
    np.testing.assert_allclose(filled[[10, 20]], truth[[10, 20]])
    np.testing.assert_allclose(filled[:50, 0], filled[:50, 1:].sum(1))
    assert filled[50, 5] == pytest.approx(truth[50, 5], rel=0.25)


def test_a_total_that_holds_more_than_its_parts_does_not_pass_that_on():
    parts = waves(120, 5) + 100
    truth = np.column_stack([parts.sum(1) * np.random.default_rng(0).uniform(1.03, 1.033, 120), parts]).round()
    values = truth.copy()
    values[10, 0] = values[15, 1] = np.nan
    model, panel = fitted(values)
    assert model.schema.total_names == ("0",)
    filled = model.fill(panel)
    low, high = (bound[0, ..., 0] for bound in filled.interval(99))
    assert np.all((low <= truth) & (truth <= high)) and high[10, 0] - low[10, 0] < 0.01 * truth[10, 0]


def test_runs_of_several_lengths_with_covariates_of_every_role():
    rng, rows = np.random.default_rng(0), []
    for run, length in (("a", 60), ("b", 45)):
        for node, site in (("x", "coast"), ("y", "hill")):
            heat, dose = rng.normal(size=length), 1.0 * (np.arange(length) >= 20)
            columns = {"size": 10 + 3 * heat + rng.normal(0, 0.1, length), "heat": heat, "dose": dose, "site": site}
            rows.append(pd.DataFrame({"run": run, "node": node, "time": np.arange(length)} | columns))
    whole = pd.concat(rows, ignore_index=True)
    table = whole.copy()
    table.loc[10:15, "size"] = table.loc[30:33, "heat"] = table.loc[21:25, "dose"] = table.loc[5:8, "site"] = None
    roles = {"past": "heat", "known": "dose", "static": "site"}
    model, panel = fitted(nc.Panel.from_frame(table, **roles))
    filled = model.fill(panel)
    np.testing.assert_allclose(filled.values, nc.Panel.from_frame(whole, **roles).values, atol=0.6)
    frame = filled.to_frame([50])
    assert list(frame) == ["run", "variable", "node", "time", "value", "filled", "lo-50", "hi-50"]
    assert frame["value"].notna().all() and frame.query("filled and variable == 'size'")["time"].tolist() == [
        *range(10, 16)
    ]
    assert filled.to_panel().describe().endswith("0 blanks")


def test_runs_that_are_different_networks_learn_their_own_links():
    rng = np.random.default_rng(0)
    sources = rng.normal(size=(2, 100, 2))
    truth = np.stack([sources[0][:, [0, 0, 1, 1]], sources[1][:, [0, 1, 0, 1]]]) + rng.normal(0, 0.05, (2, 100, 4))
    values = truth.copy()
    values[:, 40:50, 0] = np.nan
    assert np.abs(fill(values, same_nodes=False).values[..., 0] - truth).max() < 0.5


def test_a_node_without_values_is_filled_from_its_range_at_the_fit():
    values = np.random.default_rng(0).normal([10, 1000, 50], 1, (60, 3))
    model, _ = fitted(values)
    blank = values.copy()
    blank[:, 1] = np.nan
    with pytest.warns(nc.NodecastWarning, match="'1' has a series without any value"):
        filled = model.fill(nc.Panel.from_array(blank))
    low, high = (bound[0, :, 1, 0] for bound in filled.interval(95))
    assert np.mean((low < values[:, 1]) & (values[:, 1] < high)) > 0.9 and (high - low).max() < 6


def test_bad_input_is_refused(counts):
    model, _ = fitted(counts)
    with pytest.raises(nc.NodecastError, match="must be a Panel"):
        model.fill(counts.values)
    with pytest.raises(nc.NodecastError, match="has the unknown 'Zala'"):
        model.fill(replace(counts, nodes=("Győr", "Pest", "Zala")))
    with pytest.raises(nc.NodecastError, match="did you mean 95"):
        model.fill(counts).interval(0.95)
    extra = np.concatenate([counts.values, np.nan * counts.values], -1)
    with pytest.raises(nc.NodecastError, match="Nothing can fill 'rain' of node 'Győr'"):
        model.fill(replace(counts, values=extra, variables=("value", "rain")))


@quiet
@pytest.mark.parametrize("folder", sorted(FROZEN.glob("format-*")), ids=lambda folder: folder.name)
@pytest.mark.parametrize("name", ["auto", "covariates", "uneven", "tagode-ve"])
def test_saved_models_of_every_format_fill_and_watch(folder, name):
    from frozen.make import data

    model, panel = nc.load(folder / f"{name}.nodecast"), data(name).select(slice(2))
    values, target = panel.values.copy(), panel.variables.index(panel.roles.targets[0])
    values[0, 5, 0, target] = np.nan
    values[0, 9, 1, target] = 1000 * np.nanmax(values)
    flawed = replace(panel, values=values)
    assert np.isfinite(model.fill(flawed).values[0, 5]).all()
    assert model.anomalies(flawed)["value"].max() == values[0, 9, 1, target]


@pytest.fixture(scope="module")
def three_nodes():
    return fitted(np.random.default_rng(0).normal(size=(30, 3)))[0]


@quiet
@settings(max_examples=12)
@given(
    arrays(
        float,
        st.tuples(st.integers(1, 2), st.integers(1, 20), st.just(3)),
        elements=st.sampled_from([np.nan, 0.0, 1.0]) | st.floats(-1e12, 1e12),
    )
)
def test_any_panel_is_filled_and_judged(three_nodes, values):
    panel = nc.Panel.from_array(values)
    filled = three_nodes.fill(panel)
    low, high = filled.interval(95)
    assert np.isfinite([low, high]).all() and np.all((low <= filled.values) & (filled.values <= high))
    np.testing.assert_array_equal(filled.values[panel.mask], panel.values[panel.mask])
    if values[..., 0].size >= 8:
        table = three_nodes.anomalies(panel, 0.2)
        assert table["probability"].between(0, 0.2).all() and np.isfinite(table["expected"]).all()
