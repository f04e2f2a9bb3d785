"""How related histories reach a model. What the prior makes of them is tested with it."""

import numpy as np
import pandas as pd
import pytest

import nodecast as nc
from nodecast.forecasters import registry
from nodecast.forecasters.naive import Repeat
from nodecast.forecasters.spec import ModelSpec

pytestmark = pytest.mark.filterwarnings("ignore::nodecast.NodecastWarning")
TAUGHT = []


def fit_pupil(task):
    TAUGHT.append([series.values[0, :, 0, 0] for series in task.related])
    return Repeat.fit(task, 1)


PUPIL = ModelSpec(fit=fit_pupil, stores={}, learns_from_related=True)


@pytest.fixture
def taught(monkeypatch):
    monkeypatch.setitem(registry.MODELS, "pupil", f"{__name__}:PUPIL")
    TAUGHT.clear()
    return TAUGHT


def numbered(start, step="7D", rows=80):
    return nc.Panel.from_array(np.arange(rows)[:, None] + [0, 5], pd.date_range(start, periods=rows, freq=step))


def test_a_backtest_hides_related_rows_dated_after_each_cutoff(counts, taught):
    undated = nc.Panel.from_array(np.arange(90.0)[:, None])
    related = [numbered("2023-01-07"), numbered("2010-01-02"), numbered("2030-01-05"), undated]
    nc.backtest(counts, 4, "pupil", related=related, folds=2, refit=True)
    assert [[len(values) for values in fold] for fold in taught] == [[72, 80, 90], [76, 80, 90]]


def test_they_teach_and_are_not_forecast(weekly, taught, invoke, tmp_path):
    weekly.to_csv(tmp_path / "cases.csv", index=False)
    older = np.random.default_rng(0).poisson(30, (30, 2))
    np.savetxt(tmp_path / "older.csv", older, delimiter=",", fmt="%d")
    result = invoke("forecast", "cases.csv", "--horizon", 2, "--model", "pupil", "--related", "older.csv")
    assert result.returncode == 0 and len(result.stdout.splitlines()) == 1 + 2 * 3
    assert "Pest" in result.stdout
    np.testing.assert_array_equal(taught[0][0], older[:, 0])


def test_beside_a_running_total_they_teach_increments_whatever_their_shape(taught):
    daily = np.random.default_rng(0).poisson(20, (40, 2, 2))
    panel = nc.Panel.from_array(daily[..., 0].cumsum(0), kinds="cumulative")
    totals, increments = (nc.Panel.from_array(values[None]) for values in (daily.cumsum(0), daily))
    nc.fit(panel, 2, model="pupil", related=[totals, increments])
    np.testing.assert_array_equal([values[1:] for values in taught[0]], [daily[1:, 0, 0]] * 2)


def test_what_cannot_teach_is_refused(counts, taught):
    for model, related, message in [
        ("ridge", numbered("2010-01-02"), "cannot learn from related"),
        ("pupil", numbered("2010-01-02", "D"), "Related history 1 has a step of 1 day"),
        ("pupil", [counts, numbered("2010-01-02", rows=2)], "Related history 2 has under 3 rows"),
        ("pupil", [np.ones((9, 2))], "must be a Panel"),
    ]:
        with pytest.raises(nc.NodecastError, match=message):
            nc.fit(counts, 4, model=model, related=related)
