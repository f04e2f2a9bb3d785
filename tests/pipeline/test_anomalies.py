import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import nodecast as nc

ROWS, NODES = 312, 12


def fitted(values, **options):
    panel = nc.Panel.from_array(values, **options)
    return nc.fit(panel, 1, model="last-value", progress=False), panel


def anomalies(values, rate=0.005, **options):
    model, panel = fitted(values, **options)
    return model.anomalies(panel, rate)


def kinds(table):
    """By (time, node)."""
    return {(row.time, int(row.node)): row.kind for row in table.itertuples()}


def remembered(rng, kept):
    return lfilter([1], [1, -kept], rng.normal(size=(ROWS, NODES)), axis=0)


def epidemics(rng):
    weeks = np.arange(ROWS)[:, None]
    peaks = (26 + rng.normal(0, 3, (6, 1)) + rng.normal(0, 1, (6, NODES))).repeat(52, 0)
    rates = np.geomspace(20, 3000, NODES) * np.exp(-(((weeks % 52 - peaks) / 5) ** 2) / 2)
    return rng.poisson(rates * rng.gamma(30, 1 / 30, rates.shape)).astype(float)


def speeds(rng):
    return (60 + 3 * remembered(rng, 0.9)[:, :1] + remembered(rng, 0.5)).round(1)


SOUND = {
    "speeds": speeds,
    "epidemics": epidemics,
    "heavy tails": lambda rng: rng.standard_t(3, (ROWS, NODES)),
    "rare counts": lambda rng: rng.poisson(np.geomspace(0.02, 5, NODES), (ROWS, NODES)),
    "dry spells": lambda rng: (remembered(rng, 0.9) > 1) * rng.gamma(1, 5, (ROWS, NODES)),
    "nights": lambda rng: (np.arange(ROWS)[:, None] % 24 > 11) * rng.uniform(50, 100, (ROWS, NODES)),
    "on and off": lambda rng: (remembered(rng, 0.97) > 0) * rng.normal(100, 3, (ROWS, NODES)),
    "set points": lambda rng: rng.normal(20, 2, (ROWS // 12, NODES)).round(1).repeat(12, 0),
    "saturating": lambda rng: np.minimum(speeds(rng), 63),
    "slow and rounded": lambda rng: (0.2 * remembered(rng, 0.99)).round(),
    "constant": lambda rng: np.full((ROWS, NODES), 2.5),
    "blanks": lambda rng: np.where(rng.random((ROWS, NODES)) < 0.4, np.nan, speeds(rng)),
}


@pytest.mark.parametrize("name", SOUND)
def test_false_alarms_stay_within_twice_the_rate(name):
    tables = [anomalies(SOUND[name](np.random.default_rng(seed)), 0.02) for seed in range(2)]
    chances = np.concatenate([table["probability"] for table in tables])
    for rate in (0.02, 0.005):
        assert np.sum(chances <= rate) <= 2 * rate * 2 * ROWS * NODES


@pytest.mark.parametrize("make", [speeds, epidemics])
def test_slipped_digits_are_found_and_their_neighbours_are_not_blamed(make):
    rng = np.random.default_rng(0)
    truth = make(rng)
    slipped = (truth >= 20) & (rng.random(truth.shape) < 0.01 / np.mean(truth >= 20))
    values = np.where(slipped, truth * rng.choice([0.1, 10], truth.shape), truth).round(1 if make is speeds else 0)
    table = anomalies(values)
    cells = table["time"].to_numpy(), table["node"].to_numpy(int)
    right = slipped[cells]
    assert right.sum() >= 0.9 * slipped.sum() and np.sum(~right) <= 2 * 0.005 * truth.size
    np.testing.assert_array_equal(table["value"], values[cells])
    np.testing.assert_array_equal((table["kind"] == "high")[right], (values > truth)[cells][right])
    assert np.median(np.abs(table["expected"] / truth[cells].clip(1) - 1)[right]) < 0.25
    assert table["probability"].is_monotonic_increasing


def test_a_value_that_only_the_other_nodes_make_unlikely():
    rng = np.random.default_rng(0)
    values = 10 * rng.normal(size=(ROWS, 1)) + rng.normal(size=(ROWS, NODES))
    values[[100, -1], 3] += 8
    values[200] += 25  # which all nodes share
    found = kinds(anomalies(values))
    assert found[100, 3] == found[ROWS - 1, 3] == "high" and sum(time == 200 for time, _ in found) <= 1


def test_faults_that_span_many_rows_or_all_nodes_do_not_vouch_for_themselves():
    values = (truth := speeds(np.random.default_rng(0))).copy()
    values[40:42, 0] *= 10
    values[100:120, 1] /= 10
    values[200] *= 10
    found = kinds(anomalies(values))
    assert set(map(tuple, np.argwhere(values != truth).tolist())) <= set(found)
    assert len(found) < np.sum(values != truth) + 0.005 * values.size


def test_stuck_dead_and_silent_sensors():
    values = (truth := speeds(np.random.default_rng(0))).copy()
    values[50:58, 1], values[-6:, 2], values[100:250, 3], values[-5:, 4] = values[50, 1], values[-6, 2], 0, np.nan
    values[53, 1] = np.nan
    table = anomalies(values)
    expected = {(time, 1): "stuck" for time in (50, 51, 52, 54, 55, 56, 57)}
    expected |= {(time, 2): "stuck" for time in range(ROWS - 6, ROWS)} | {(time, 3): "dead" for time in range(100, 250)}
    expected |= {(time, 4): "silent" for time in range(ROWS - 5, ROWS)}
    assert {cell: kind for cell, kind in kinds(table).items() if kind not in ("high", "low")} == expected
    dead = table.query("kind == 'dead'")
    assert np.abs(dead["expected"] - truth[dead["time"], 3]).mean() < 2


def test_zeros_are_dead_in_a_season_and_true_between_seasons():
    values = epidemics(np.random.default_rng(0))
    peak = 52 + values[52:104, 8].argmax()
    values[peak - 2 : peak + 4, 8] = 0
    dead = [cell for cell, kind in kinds(anomalies(values)).items() if kind == "dead"]
    assert np.mean(values == 0) > 0.2 and dead == [(time, 8) for time in range(peak - 2, peak + 4)]


def test_a_saved_range_shows_sensors_that_were_faulty_all_along():
    values = speeds(np.random.default_rng(0))
    model, _ = fitted(values)
    latest = values[-24:].copy()
    latest[:, 0], latest[:, 1], latest[:, 2] = 60, 0, np.nan
    table = model.anomalies(nc.Panel.from_array(latest)).query("kind not in ('high', 'low')")
    assert table.value_counts(["node", "kind"]).to_dict() == {
        ("0", "stuck"): 24,
        ("1", "dead"): 24,
        ("2", "silent"): 24,
    }
    assert table["expected"].between(40, 80).all()


def test_a_running_total_that_stops_or_slips():
    rng = np.random.default_rng(0)
    values = rng.poisson(50, (ROWS, NODES)).cumsum(0).astype(float)
    values[100:108, 1], values[200, 2] = values[99, 1], values[200, 2] * 10
    found = kinds(anomalies(values, kinds="cumulative"))
    assert [found.get((time, 1)) for time in range(100, 108)] == 8 * ["stuck"] and found[200, 2] == "high"


def test_a_fault_that_a_total_repeats_is_not_excused_by_it():
    parts = epidemics(np.random.default_rng(0))
    row = parts[:, -1].argmax()
    parts[row, -1] *= 10
    assert kinds(anomalies(np.column_stack([parts, parts.sum(1)])))[row, NODES - 1] == "high"


def test_the_table_names_runs_variables_and_dates_and_can_keep_to_the_last_rows():
    rng = np.random.default_rng(0)
    values, dates = rng.normal(50, 1, (2, 60, 3, 3)), pd.date_range("2024-03-01", periods=60, tz="Europe/Paris")
    values[1, 44, 2, 1] = values[0, 10, 0, 0] = values[0, 20, 1, 2] = 500
    names = {"runs": "pq", "nodes": "cba", "variables": ["warm", "damp", "wind"], "past": "wind"}
    model, panel = fitted([values[0], values[1, :45]], times=[dates, dates[:45]], **names)
    table = model.anomalies(panel, 1e-4)
    assert list(table) == ["run", "variable", "node", "time", "value", "expected", "probability", "kind"]
    late, early = ("q", "damp", "a", dates[44]), ("p", "warm", "c", dates[10])
    assert set(table.iloc[:, :4].itertuples(index=False)) == {late, early}
    assert list(model.anomalies(panel, 1e-4, last=1).iloc[:, :4].itertuples(index=False)) == [late]


def test_bad_input_is_refused(counts):
    model = nc.fit(counts, 1, model="last-value")
    for rate in (0, 5, "0.01", np.nan, None):
        with pytest.raises(nc.NodecastError, match="false-alarm rate is a share"):
            model.anomalies(counts, rate)
    with pytest.raises(nc.NodecastError, match="last must be a whole number"):
        model.anomalies(counts, last=0)
    with pytest.raises(nc.NodecastError, match="Give the earlier rows"):
        model.anomalies(counts.select(lengths=3))
