from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import nodecast as nc

pytestmark = pytest.mark.filterwarnings("ignore:Only about")
ROWS, FIRST_VERSION, NODES = 100, 70, 10


def versioned(truth, complete, noise=0.0, every=1, **options):
    """A value of age a is reported as `complete[a]` of itself, and the newest with some noise too."""
    rng, tables = np.random.default_rng(1), []
    for version in range(FIRST_VERSION, ROWS, every):
        seen = truth[: version + 1].copy()
        seen[-len(complete) :] *= np.array(complete)[::-1].reshape(len(complete), -1)
        seen[-1] *= np.exp(noise * rng.standard_normal(NODES))
        tables.append(pd.DataFrame(seen).rename_axis("time").reset_index().assign(as_of=version))
    return nc.Panel.from_frame(pd.concat(tables).melt(["time", "as_of"], var_name="node"), **options)


@pytest.fixture(scope="module")
def walks():
    return 200 + np.random.default_rng(0).standard_normal((ROWS + 2, NODES)).cumsum(0)


@pytest.mark.parametrize("every", [1, 2])
def test_the_forecast_makes_up_for_late_reports(walks, every, tmp_path):
    complete = np.outer([0.6, 0.9], np.ones(NODES))
    complete[:, 0] = 1
    panel = versioned(walks, complete, every=every)
    nc.fit(panel, 2, model="ridge").save(tmp_path / "model")
    model, rows = nc.load(tmp_path / "model"), panel.lengths[0]
    for history in (panel, replace(panel, versions=None)):
        np.testing.assert_allclose(model.forecast(history).values[0, ..., 0], walks[rows : rows + 2], rtol=0.03)


def test_rows_that_have_settled_since_are_left_alone(walks):
    panel = versioned(walks, [0.6, 0.9])
    forecast = nc.fit(panel, 2, model="ridge").forecast(panel.select(lengths=80))
    np.testing.assert_allclose(forecast.values[0, ..., 0], walks[80:82], rtol=0.03)


def test_intervals_allow_for_revisions_in_so_far_as_the_forecast_rests_on_them(walks):
    noise = 200 + 10 * np.random.default_rng(0).standard_normal(walks.shape)
    widths = []
    for truth in (walks, noise):
        panel = versioned(truth, [1], noise=0.05)
        widths.append(np.diff(nc.fit(panel, 2, model="ridge").forecast(panel).interval(80), axis=0).mean())
    np.testing.assert_allclose(widths, 2 * 1.2816 * 10, rtol=0.25)


def test_a_running_totals_growth_is_what_gets_revised():
    totals = np.arange(1.0, ROWS + 3)[:, None].repeat(NODES, 1) * np.arange(10, 10 + NODES) ** 2
    rows = [
        (version, time, node, totals[time, node] - (time == version) * totals[0, node] / 2)
        for version in range(90, ROWS)
        for time in range(version + 1)
        for node in range(2)
    ]
    panel = nc.Panel.from_frame(pd.DataFrame(rows, columns=["as_of", "time", "node", "y"]), kinds="cumulative")
    forecast = nc.fit(panel, 2, model="ridge").forecast(panel)
    np.testing.assert_allclose(forecast.values[0, ..., 0], totals[ROWS:, :2], atol=10)


def test_an_update_learns_revisions_and_keeps_them_for_a_plain_table(walks):
    panel = versioned(walks, [0.6])
    model = nc.fit(panel.as_of(FIRST_VERSION + 1), 2, model="ridge")
    assert model.calibration.revisions is None
    plain = replace(panel, versions=None)
    forecast = model.update(panel.as_of(90)).update(plain).forecast(plain)
    np.testing.assert_allclose(forecast.values[0, ..., 0], walks[ROWS:], rtol=0.05)


def test_an_earlier_version_knows_nothing_of_later_ones(walks):
    panel = versioned(walks, [0.6, 0.9], noise=0.1)
    then = panel.as_of(85)
    assert then.versions.dates.max() == 85
    assert np.array_equal(then.as_of(80).values, panel.as_of(80).values)


def test_folds_are_cut_where_a_version_ends_and_see_no_later_one(walks):
    panel = versioned(walks, [0.6, 0.9], noise=0.1, every=3)
    whole, earlier = (nc.backtest(data, 2, "ridge").to_frame() for data in (panel, panel.as_of(88)))
    assert sorted(set(whole["cutoff"])) == list(range(70, 95, 3))
    columns = ["forecast", "lo-80", "hi-95"]
    np.testing.assert_array_equal(whole.query("cutoff <= 85")[columns], earlier[columns])


def test_a_run_that_reports_late_lends_a_fold_no_later_version():
    rows = [(time + late, run, time, "a", 1.0) for run, late in (("x", 0), ("y", 2)) for time in range(10)]
    rows.append((7, "x", 5, "a", 9.0))
    panel = nc.Panel.from_frame(pd.DataFrame(rows, columns=["as_of", "run", "time", "node", "y"]))
    np.testing.assert_array_equal(
        panel.known_at(np.array([6, 6])).values[:, 3:, 0, 0], [[1, 1, 1], [1, np.nan, np.nan]]
    )
