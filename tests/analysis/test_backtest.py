import pickle

import numpy as np
import pandas as pd
import pytest
from utilsforecast.evaluation import evaluate
from utilsforecast.losses import mae

import nodecast as nc
from nodecast.analysis.cluster import Lost
from nodecast.analysis.jobs import run_jobs

pytestmark = pytest.mark.filterwarnings("ignore:Only about")


def test_each_truth_belongs_to_its_node_and_time():
    rows = [(t, str(base), base + t) for base, start in ((100, 0), (200, 9), (300, 22)) for t in range(start, 50)]
    table = nc.backtest(nc.Panel.from_frame(pd.DataFrame(rows, columns=["time", "node", "y"])), 4, "ridge").to_frame()
    assert set(table["model"]) == {"ridge", "last-value"} and sorted(set(table["cutoff"])) == [37, 41, 45]
    assert (table["truth"] == table["node"].astype(int) + table["time"]).all()
    assert (table["time"] - table["cutoff"] == table["lead"]).all() and table["lead"].min() == 1


def test_nothing_after_a_cutoff_changes_its_fold(counts):
    changed = counts.values.copy()
    changed[:, 76:] *= -100
    tables = [
        nc.backtest(nc.Panel.from_array(values), 4, "direct", folds=1, alone=False).to_frame()
        for values in (counts.values, changed)
    ]
    first, second = (table.drop(columns="truth") for table in tables)
    assert first.equals(second) and not tables[0]["truth"].equals(tables[1]["truth"])


def test_scores_by_hand():
    values = np.r_[np.tile([1.0, 5], 8), 0, 0, 0, 10][:, None]
    result = nc.backtest(nc.Panel.from_array(values), 4, "last-value", folds=1)
    row = result.scores.iloc[0]
    assert (row["mae"], row["rmse"], row["mape"], row["mape_excluded"], row["mase"]) == (5, 5, 0.5, 3, 1.25)
    assert len(result.scores_by("lead", "node")) == 8


def test_runs_are_held_out_once_with_their_known_covariates():
    rng = np.random.default_rng(0)
    drug = rng.integers(2, size=(6, 24, 2)).astype(float)
    panel = nc.Panel.from_array(np.stack([3 * drug + 1, drug], -1), variables=["level", "drug"], known="drug")
    result = nc.backtest(panel, 3, "ridge")
    assert result.to_frame().groupby("run")["fold"].nunique().tolist() == [1] * 6
    assert result.scores.set_index("model").loc["ridge", "mae"] < 0.01


def test_the_verdict_says_whether_other_nodes_helped():
    noise = np.random.default_rng(0).standard_normal((8, 30, 4))
    led = noise.copy()
    led[:, 1:, 1:] = 3 * noise[:, :-1, :1] + 0.2 * noise[:, 1:, 1:]
    verdicts = [nc.backtest(nc.Panel.from_array(values), 1, "direct", folds=1).verdict for values in (led, noise)]
    assert "nodes helped" in verdicts[0] and "did not clearly help" in verdicts[1]


def test_utilsforecast_scores_the_nixtla_export_as_we_do(counts):
    result = nc.backtest(counts, 4, "seasonal")
    table = result.to_nixtla()
    assert list(table.columns[:7]) == ["unique_id", "ds", "cutoff", "y", "seasonal", "seasonal-lo-80", "seasonal-hi-80"]
    theirs = evaluate(table, [mae])[["seasonal", "last-value", "ridge"]].mean()
    np.testing.assert_allclose(theirs, result.scores["mae"])


def test_mase_counts_the_series_that_it_cannot_scale_and_reads_across_blanks():
    moving = np.r_[np.tile([1.0, np.nan, 5, np.nan], 4), 1, 3, 3, 3, 3]
    still = np.r_[np.zeros(17), 7, 7, 7, 7]
    row = nc.backtest(nc.Panel.from_array(np.c_[moving, still]), 4, "last-value", folds=1).scores.iloc[0]
    assert (row["cells"], row["mase_excluded"], row["mase"]) == (8, 4, 2 / 4)


def test_a_lost_fold_costs_only_its_model(counts, monkeypatch):
    def lose_the_first(function, jobs, scheduler):
        return [(0, Lost.KILLED), *list(run_jobs(function, jobs))[1:]]

    monkeypatch.setattr("nodecast.analysis.backtest.run_jobs", lose_the_first)
    with pytest.warns(nc.NodecastWarning, match="'seasonal' failed .* fold 1: its workers kept dying"):
        result = nc.backtest(counts, 4, "seasonal", folds=2)
    assert list(result.scores["model"]) == ["last-value", "ridge"]


def test_the_jobs_do_not_each_carry_the_data(monkeypatch):
    sizes = []

    def weighed(function, jobs, scheduler):
        sizes.extend(len(pickle.dumps(job)) for job in jobs)
        return run_jobs(function, jobs)

    monkeypatch.setattr("nodecast.analysis.backtest.run_jobs", weighed)
    panel = nc.Panel.from_array(np.random.default_rng(0).random((300, 10)))
    nc.backtest(panel, 2, "ridge", folds=2)
    assert max(sizes) < panel.values.nbytes / 20


def test_too_many_folds_are_refused(counts):
    with pytest.raises(nc.NodecastError, match="fewer folds"):
        nc.backtest(counts, 30, "ridge")
