import pickle
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from utilsforecast.evaluation import evaluate
from utilsforecast.losses import mae

import nodecast as nc
from nodecast.analysis import trial
from nodecast.analysis.cluster import Lost
from nodecast.analysis.jobs import run_jobs


def test_each_truth_belongs_to_its_node_and_time():
    rows = [(t, str(base), base + t) for base, start in ((100, 0), (200, 9), (300, 22)) for t in range(start, 50)]
    table = nc.backtest(
        nc.Panel.from_frame(pd.DataFrame(rows, columns=["time", "node", "y"])), 4, "ridge", folds=3
    ).to_frame()
    assert set(table["model"]) == {"ridge", "last-value"} and sorted(set(table["cutoff"])) == [37, 41, 45]
    assert (table["truth"] == table["node"].astype(int) + table["time"]).all()
    assert (table["time"] - table["cutoff"] == table["lead"]).all() and table["lead"].min() == 1


def test_nothing_after_a_cutoff_changes_its_fold(counts):
    changed = counts.values.copy()
    changed[:, 76:] *= -100
    tables = [
        nc.backtest(nc.Panel.from_array(values), 4, "ridge-across", folds=2, alone=False).to_frame()
        for values in (counts.values, changed)
    ]
    first, second = (table.drop(columns=["truth", "wis23"]) for table in tables)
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
    result = nc.backtest(panel, 7, "ridge")
    assert result.to_frame().groupby("run")["fold"].nunique().tolist() == [1] * 6
    assert result.scores.set_index("model").loc["ridge", "mae"] < 0.01


def test_the_verdict_says_whether_other_nodes_helped():
    noise = np.random.default_rng(0).standard_normal((4, 60, 4))
    led = noise.copy()
    led[:, 1:, 1:] = 3 * noise[:, :-1, :1] + 0.2 * noise[:, 1:, 1:]
    verdicts = [nc.backtest(nc.Panel.from_array(each), 1, "ridge-across", folds=1).verdict for each in (led, noise)]
    assert "nodes helped" in verdicts[0] and "did not clearly help" in verdicts[1]


def test_utilsforecast_scores_the_nixtla_export_as_we_do(counts):
    result = nc.backtest(counts, 4, "seasonal", folds=3)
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
    with pytest.raises(nc.NodecastError, match=r"last 90 steps.* fewer folds"):
        nc.backtest(counts, 30, "ridge", folds=3)


@pytest.mark.filterwarnings("ignore:Only about")
def test_a_model_is_fitted_once_and_updated_at_the_other_cutoffs(counts):
    with mock.patch.object(trial, "fit", wraps=trial.fit) as fit:
        result = nc.backtest(counts, 4, "ridge")
    rows = result.to_frame().query("model == 'ridge'")
    assert fit.call_count == 2 and rows["cutoff"].nunique() == 12
    assert result.dates == ("2024-01-13", "2024-06-15", "2024-07-13") and "12 cutoffs" in result.conclusion
    first, second = (int(np.sum(counts.times <= cutoff)) for cutoff in rows["cutoff"].unique()[:2].to_numpy())
    history = counts.select(lengths=second)
    forecast = nc.fit(counts.select(lengths=first), 4, model="ridge").update(history).forecast(history)
    np.testing.assert_allclose(rows.query("fold == 2")["hi-80"], forecast.to_frame()["hi-80"])


@pytest.mark.filterwarnings("ignore:Only about")
def test_the_hubs_score_is_the_weighted_sum_of_eleven_interval_scores(counts):
    """By its definition in Bracher et al. (2021)."""
    history, truth = counts.select(lengths=76), counts.values[:, 76:]
    forecast = nc.fit(history, 4, model="ridge").forecast(history)
    total = np.abs(truth - forecast.quantiles([0.5])[0]) / 2
    for alpha in (0.02, 0.05, *np.arange(1, 10) / 10):
        low, high = forecast.quantiles([alpha / 2, 1 - alpha / 2])
        total += alpha / 2 * (high - low + 2 / alpha * ((low - truth).clip(0) + (truth - high).clip(0)))
    assert nc.backtest(counts, 4, "ridge", folds=1).scores["wis23"][0] == pytest.approx(total.mean() / 11.5)


@pytest.mark.filterwarnings("ignore:Only about")
def test_a_saved_model_is_scored_as_it_is_on_what_is_new_to_it(counts, weekly, invoke, tmp_path):
    model = nc.fit(counts.select(lengths=60), 4, model="ridge")
    rows = nc.backtest(counts, models=model).to_frame().query("model == 'ridge (saved)'")
    assert rows["cutoff"].min() == counts.times[0, 59]
    last = model.forecast(counts.select(lengths=76)).to_frame()
    np.testing.assert_array_equal(rows.query("fold == 12")["forecast"], last["forecast"])
    with pytest.raises(nc.NodecastError, match="newer rows"):
        nc.backtest(counts.select(lengths=60), models=model)
    model.save(tmp_path / "model")
    weekly.to_csv(tmp_path / "cases.csv", index=False)
    assert "ridge (saved)," in invoke("backtest", "cases.csv", "--from", "model").stdout


def test_a_saved_model_is_scored_on_the_runs_that_it_has_not_seen():
    runs = np.random.default_rng(0).standard_normal((12, 20, 3)).cumsum(1)
    model = nc.fit(nc.Panel.from_array(runs[:6]), 8, model="ridge")
    for given, scored in ((runs[:9], "678"), (runs[6:], "012345")):
        assert set(nc.backtest(nc.Panel.from_array(given), models=model).to_frame()["run"]) == set(scored)
    with pytest.raises(nc.NodecastError, match="all of these runs"):
        nc.backtest(nc.Panel.from_array(runs[:6]), models=model)


def test_a_total_is_not_counted_twice(weekly):
    parts, summed = weekly, weekly.assign(all=weekly.iloc[:, 1:].sum(axis=1))
    without, with_total = (nc.backtest(nc.Panel.from_frame(table), 4, "ridge", folds=2) for table in (parts, summed))
    pd.testing.assert_frame_equal(without.scores, with_total.scores)
    assert "all" in set(with_total.scores_by("node")["node"])


def test_the_conclusion_names_a_clear_lead_and_poor_coverage():
    noise = np.random.default_rng(0).standard_normal((120, 10))
    calm = nc.backtest(nc.Panel.from_array(noise), 2, "ridge")
    assert "ridge has the lowest MAE" in calm.conclusion and "is beyond chance" in calm.conclusion
    assert calm.poor_coverage.empty
    noise[-2:] *= 10
    stormy = nc.backtest(nc.Panel.from_array(noise), 2, "ridge", folds=1)
    assert "too few separate forecasts" in stormy.conclusion and "95% intervals held too little" in stormy.conclusion
