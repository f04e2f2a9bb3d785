import numpy as np
import pandas as pd
import pytest

import nodecast as nc

pytestmark = pytest.mark.filterwarnings("ignore:Only about")
WEEKS = pd.date_range("2024-01-06", periods=24, freq="7D")


@pytest.fixture(scope="module")
def revised():
    """Week w has the value 100 + w, but is first reported, four days after its end, as half of that."""
    rows = [
        (WEEKS[last] + pd.Timedelta(days=4), WEEKS[week], "a", (100 + week) / (2 if week == last else 1))
        for last in range(14, 24)
        for week in range(last + 1)
    ]
    return nc.Panel.from_frame(
        pd.DataFrame(rows, columns=["as_of", "date", "location", "y"]).sample(frac=1, random_state=0)
    )


def test_the_latest_version_and_an_earlier_one(revised):
    assert revised.values.ravel().tolist() == [*range(100, 123), 61.5]
    assert revised.as_of(WEEKS[17]).values.ravel().tolist() == [*range(100, 116), 58]
    with pytest.raises(nc.NodecastError, match="The first is of 2024-04-17"):
        revised.as_of("2024-02-01")


def test_a_backtest_sees_what_was_known_then(revised):
    rows = nc.backtest(revised, 2, "last-value", folds=2, progress=False).to_frame().query("model == 'last-value'")
    assert rows["forecast"].tolist() == [59.5, 59.5, 60.5, 60.5] and rows["truth"].tolist() == [120, 121, 122, 61.5]


def test_a_saved_model_reads_levels_as_it_learnt_them(tmp_path):
    rng, effects = np.random.default_rng(0), {"none": 0, "rain": -10, "sun": 20}
    weather = pd.Series(rng.choice(list(effects), 150))
    table = pd.DataFrame(
        {"day": range(150), "weather": weather, "a": 50 + weather.map(effects) + rng.normal(0, 0.1, 150)}
    )
    nc.fit(nc.Panel.from_frame(table, known="weather"), 2, model="ridge").save(tmp_path / "model")
    model = nc.load(tmp_path / "model")
    two_levels = table[weather != "none"]
    history = nc.Panel.from_frame(two_levels.assign(day=np.arange(150)[-len(two_levels) :]), known="weather")
    future = pd.DataFrame({"day": [150, 151], "weather": ["rain", "none"]})
    np.testing.assert_allclose(model.forecast(history, future=future).values.ravel(), [40, 50], atol=1.5)
    what_if = model.forecast(history, future=future, covariates={"weather=sun": 1})
    np.testing.assert_allclose(what_if.values, model.forecast(history, future=future.assign(weather="sun")).values)
    with pytest.raises(nc.NodecastError, match="'weather' is 'hail' here, and the model knows only 'none', 'rain'"):
        model.forecast(history, future=future.assign(weather="hail"))
