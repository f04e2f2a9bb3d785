import shutil
from dataclasses import replace
from importlib import resources
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nodecast as nc
from nodecast.forecasters.base import Forecaster
from nodecast.paper import measures, run
from nodecast.paper.covid import read_covid
from nodecast.paper.experiments import EXPERIMENTS

DAYS = pd.date_range("2020-08-01", "2020-12-31")


def test_daily_reports_and_mobility(covid_reports, tmp_path):
    pd.DataFrame({"date": DAYS, "Ohio": 7, "Iowa": 9}).to_csv(tmp_path / "moves.csv", index=False)
    panel = read_covid(covid_reports, tmp_path / "moves.csv")
    assert panel.nodes == ("Iowa", "Ohio") and panel.roles.targets == ("deaths",)
    np.testing.assert_allclose(
        panel.values[0, -1], [[300, 5, 0, 2, 153, 1e6, 765, 9], [100, 2, 1, 2, 153, 1e6, 306, 7]]
    )


def test_cg_ode_arrays(tmp_path):
    values = np.arange(5.0)[None, :, None] * np.arange(1, 8) * [[[1]], [[10]]]
    values[0, 0, 2] = -1
    for name, array in {"train": values[:, :3], "test": values[:, 3:], "state_info": np.array([[5.0], [6]])}.items():
        np.save(tmp_path / f"{name}.npy", array)
    (tmp_path / "state_dict.txt").write_text("{'B': 1, 'A': 0}")
    (tmp_path / "feature_dict.txt").write_text(
        "{'Confirmed': 0, 'Deaths': 1, 'Recovered': 2, 'Mortality_Rate': 5, 'Testing_Rate': 6}"
    )
    np.testing.assert_array_equal(
        read_covid(tmp_path).values[0, 0], [[1, 2, 3, 6, 7, 5, 2], [10, 20, 30, 60, 70, 6, 20]]
    )
    with pytest.raises(nc.NodecastError, match="neither"):
        read_covid(tmp_path / "nowhere")


def test_steady_deaths_are_carried_on_without_error(covid_reports, tmp_path):
    run.reproduce("table1", tmp_path, {"covid": covid_reports}, models=["carry-on", "ridge"], seeds=[0])
    table = pd.read_csv(tmp_path / "table1.csv")
    assert len(table) == 24 and table["value"].abs().max() < 1e-9


def test_every_published_number_has_a_cell():
    published = pd.read_csv(resources.files("nodecast.paper") / "published.csv")
    cells = {
        (name, cell.row, cell.column, cell.label)
        for name, experiment in EXPERIMENTS.items()
        for cell in experiment.cells()
    }
    assert set(published.iloc[:, :4].itertuples(index=False, name=None)) <= cells


def test_table_9_learns_from_no_time_after_its_training_horizon(tmp_path, monkeypatch):
    fit, lengths = nc.fit, set()
    monkeypatch.setattr(
        nc, "fit", lambda panel, *rest, **named: lengths.update(panel.lengths) or fit(panel, *rest, **named)
    )
    run.reproduce("table9", tmp_path, {}, models=["last-value"], quick=True)
    assert lengths == {25 + 100}


def test_a_forecast_below_zero_is_scored_as_it_is():
    class Negated(Forecaster):
        def predict(self, origins, steps):
            return -origins.last().repeat(steps, 1)

    cell = run._shrunk(next(cell for cell in EXPERIMENTS["table3"].cells() if cell.label == "last-value"))
    model, (plain,) = measures.run_job({}, measures.Job(cell.fit, [cell], None))
    _, (negated,) = measures.run_job({}, measures.Job(cell.fit, [cell], replace(model, forecaster=Negated())))
    assert negated["value"] == pytest.approx(2, abs=plain["value"])


def test_finished_cells_are_not_run_again(tmp_path, monkeypatch):
    options = {"cells": ["er/neural"], "models": ["last-value", "node"]}
    run.reproduce("table3", tmp_path, {}, cells=["er/neural"], models=["last-value"])
    text = run.reproduce("table3", tmp_path, {}, **options, stored_only=True)
    assert "| node | not run (0.0262) |" in text and "| last-value | 0.2" in text
    monkeypatch.setattr(run, "run_job", lambda inputs, job: pytest.fail("a finished cell ran again"))
    assert "| last-value | 0.2" in run.reproduce("table3", tmp_path, {}, cells=["er/neural"], models=["last-value"])


def test_failures_and_the_results_of_other_code_are_not_served(tmp_path, monkeypatch):
    def table(**options):
        return run.reproduce("table3", tmp_path, {}, models=["last-value"], quick=True, **options)

    with monkeypatch.context() as patch:
        patch.setattr(run, "run_job", lambda inputs, job: (None, [{"failure": "no memory"}] * len(job.cells)))
        assert "failed" in table()
    assert "failed" not in table() and "not run" not in table(stored_only=True)
    edited = tmp_path / "package"
    shutil.copytree(Path(nc.__file__).parent, edited, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(nc, "__file__", str(edited / "__init__.py"))
    assert "not run" not in table(stored_only=True)
    (edited / "nn" / "solve.py").write_text("")
    assert "not run" in table(stored_only=True)


@pytest.mark.parametrize("name", [name for name in EXPERIMENTS if name != "table1"])
@pytest.mark.filterwarnings("ignore:Cells that need")
def test_quick_runs(name, tmp_path):
    run.reproduce(name, tmp_path, {}, models=["tagode" if name == "figure6" else "ridge"], quick=True)
    assert np.isfinite(pd.read_csv(tmp_path / f"{name}-quick.csv")["value"]).all()
    assert bool(list(tmp_path.glob("*.png"))) == name.startswith("figure")
