"""The default model on awkward data, and the promises that hold for every model."""

import random
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

import nodecast as nc
from nodecast.forecasters import registry
from nodecast.forecasters.base import Forecaster
from nodecast.forecasters.linear import RidgePath


def test_auto_finds_the_season_and_says_what_it_chose(counts, counts_model):
    expected = np.array([40, 200, 15]) * (1.3 + np.sin(2 * np.pi * np.arange(80, 84) / 13))[:, None]
    assert nc.mape(expected, counts_model.forecast(counts).values[0, ..., 0]) < 0.12
    assert set(counts_model.scores["model"]) >= {"prior", "last-value", "seasonal", "ridge", "ridge-across"}
    assert counts_model.scores["weight"].sum() == pytest.approx(1) and "auto chose" in counts_model.describe()


def test_the_slow_models_are_tried_only_where_the_data_holds_a_law():
    rng = np.random.default_rng(0)
    chaos = [rng.random(4)]
    for _ in range(120):
        chaos.append(3.9 * chaos[-1] * (1 - chaos[-1]))
    walks = nc.fit(nc.Panel.from_array(rng.standard_normal((120, 4)).cumsum(0)), 2).scores.set_index("model")
    assert "prior-tuned" in walks.index and not set(registry.SLOW) & set(walks.index)
    errors = nc.fit(nc.Panel.from_array(np.array(chaos)), 2).scores.set_index("model")["error"]
    assert errors[list(registry.SLOW)].min() < 0.5 * errors["prior"]


def test_a_history_with_little_noise_gets_the_networks_though_no_plain_model_beats_the_prior(monkeypatch):
    def not_trained(task, **options):
        raise nc.NodecastError("It was tried.")

    for name in registry.SLOW:
        monkeypatch.setattr(registry.MODELS[name].replace(":", "."), replace(registry.spec_of(name), fit=not_trained))
    history = nc.simulate("oscillators", nodes=30, runs=1, steps=300, duration=75, sensor_noise=0.05)
    scores = nc.fit(history, 12).scores.set_index("model")
    assert scores.loc["network-ode", "failure"] == "It was tried."


def test_uncoupled_auto_forecasts_each_node_whatever_the_others_did():
    walks = 50 + np.random.default_rng(0).standard_normal((80, 4)).cumsum(0)
    model = nc.fit(nc.Panel.from_array(walks), 2, coupled=False)
    assert {"prior", "prior-tuned", "ridge"} <= set(model.scores["model"])
    others_reversed = np.column_stack([walks[:, 0], walks[::-1, 1:]])
    first, second = (model.forecast(nc.Panel.from_array(x)).values[..., 0, 0] for x in (walks, others_reversed))
    np.testing.assert_allclose(first, second, rtol=1e-6)


def test_units_of_each_node_and_the_order_of_nodes_change_nothing(counts, counts_model, weekly):
    factors = np.array([1000, 2.0**-30, 2.0**30])
    scaled = nc.Panel.from_frame((weekly.set_index("date") * factors).iloc[:, ::-1])
    result = nc.fit(scaled, 4).forecast(scaled)
    np.testing.assert_allclose(
        result.values[0, :, ::-1, 0] / factors, counts_model.forecast(counts).values[0, ..., 0], rtol=1e-3
    )


def test_a_huge_offset_costs_no_accuracy(counts):
    shifted = nc.Panel.from_array(counts.values + 1e10)
    np.testing.assert_allclose(
        *(nc.fit(p, 4, model="ridge").forecast(p).values - p.values.min() for p in (shifted, counts)), atol=1e-2
    )


def test_a_seed_gives_the_same_result_and_global_state_is_untouched(counts, counts_model):
    before = np.random.get_state()[1].copy(), random.getstate()
    other, again = nc.fit(counts, 4, seed=3), nc.fit(counts, 4)
    np.testing.assert_array_equal(again.forecast(counts).values, counts_model.forecast(counts).values)
    np.testing.assert_array_equal(again.forecast(counts).values, again.forecast(counts).values)
    assert not np.array_equal(other.forecast(counts).values, again.forecast(counts).values)
    assert np.array_equal(before[0], np.random.get_state()[1]) and before[1] == random.getstate()


def test_a_candidate_that_returns_nan_is_marked_failed(counts, monkeypatch):
    @dataclass
    class Broken(Forecaster):
        def predict(self, origins, steps):
            return np.full((len(origins), steps, 3, 1), np.nan)

    for name in ("ridge", "ridge-across"):
        broken = replace(registry.spec_of(name), fit=lambda task, **_: Broken())
        monkeypatch.setattr(registry.MODELS[name].replace(":", "."), broken)
    model = nc.fit(counts, 4)
    row = model.scores.set_index("model").loc["ridge"]
    assert row["weight"] == 0 and "not finite" in row["failure"] and "ridge failed" in model.describe()
    assert np.isfinite(model.forecast(counts).values).all()


def test_uneven_decay_follows_real_elapsed_time():
    times = np.array([0, 0.5, 2, 2.25, 6, 7, 11])
    panel = nc.Panel.from_array(np.exp(-0.2 * times)[:, None] * [1, 2, 5], times)
    result = nc.fit(panel, 3).forecast(panel, at=[11.5, 14])
    np.testing.assert_allclose(result.values[0, ..., 0], np.exp(-0.2 * np.array([[11.5], [14]])) * [1, 2, 5], rtol=0.2)


def test_many_short_runs_with_blanks_share_one_fit():
    rng = np.random.default_rng(0)
    clean = rng.uniform(1, 9, (30, 1, 4)) * 0.8 ** np.arange(7)[:, None]
    values = np.where(rng.integers(4, size=(30, 6, 1)) == np.arange(4), np.nan, clean[:, :6])
    panel = nc.Panel.from_array(values)
    assert "180 blanks" in panel.describe() and panel.lengths.sum() == 180
    assert nc.mape(clean[:, 6:], nc.fit(panel, 1).forecast(panel).values[..., 0]) < 0.1


def test_runs_are_forecast_the_same_together_and_apart():
    times = [np.array([0, 1, 3.0]), np.array([0, 0.4, 5, 6])]
    runs = [np.c_[np.exp(-0.1 * t), 2 + t] for t in times]
    model = nc.fit(nc.Panel.from_array(runs, times), 2)
    apart = [model.forecast(nc.Panel.from_array([run], [t])).values[0] for run, t in zip(runs, times, strict=True)]
    np.testing.assert_allclose(model.forecast(nc.Panel.from_array(runs, times)).values, apart, rtol=1e-5)


def test_one_observed_step_per_run():
    starts = np.random.default_rng(0).uniform(1, 2, (40, 1, 3))
    values = starts * [[1], [2], [3]] + starts[..., ::-1] * [[0], [1], [1]]
    model = nc.fit(nc.Panel.from_array(values[:36]), 2, 1)
    assert nc.mape(values[36:, 1:], model.forecast(nc.Panel.from_array(values[36:, :1])).values[..., 0]) < 0.03


def test_ragged_nodes_and_types_of_id():
    rows = pd.DataFrame(
        [
            (t, name, 10 * k + t + np.sin(t))
            for k, (name, n) in enumerate([("a", 12), ("b", 9), ("c", 15)])
            for t in range(n)
        ],
        columns=["time", "node", "value"],
    )
    panels = [
        nc.Panel.from_frame(rows.astype({"node": kind}).sample(frac=1, random_state=n))
        for n, kind in enumerate([object, "string", "category"])
    ]
    tables = [nc.fit(panel, 2, model="ridge").forecast(panel).to_frame(()) for panel in panels]
    assert tables[0].equals(tables[1]) and tables[0].equals(tables[2]) and tables[0]["forecast"].notna().all()


def test_blanks_constants_and_a_wholly_blank_node():
    rng = np.random.default_rng(0)
    values = np.c_[np.zeros(40), np.full(40, 7), 5 + rng.standard_normal((40, 2)), np.full(40, np.nan)]
    values[[3, 9, 20, 21, 39], [2, 3, 2, 1, 3]] = np.nan
    panel = nc.Panel.from_array(values, nodes=["zero", "seven", "a", "b", "void"])
    assert "45 blanks" in panel.describe()
    with pytest.warns(nc.NodecastWarning, match="'void' is wholly blank"):
        model = nc.fit(panel, 3)
    bounds = model.forecast(panel).quantiles([0.1, 0.5, 0.9])[:, 0, ..., 0]
    assert (
        np.all(bounds[..., :2] == [0, 7])
        and np.abs(bounds[1, :, 2:4] - 5).max() < 1.5
        and np.isnan(bounds[..., 4]).all()
    )
    with pytest.warns(nc.NodecastWarning, match="cannot tell"):
        assert not {"zero", "seven"} & {node for edge in model.network().edges for node in edge}


@pytest.mark.filterwarnings("ignore:1 isolated value")  # the fast decay is over within a step
def test_rates_far_apart():
    t = np.arange(40) * 0.25
    panel = nc.Panel.from_array(np.exp(-np.outer(t, [0.05, 400])), t)
    np.testing.assert_allclose(
        nc.fit(panel, 3).forecast(panel).values[0, -1, :, 0], [np.exp(-0.05 * 10.5), 0], atol=0.02
    )


@pytest.mark.parametrize("same_nodes", [True, False])
def test_a_blow_up_is_reported_with_its_node_and_time(same_nodes):
    t = np.linspace(0, 1, 41)
    panel = nc.Panel.from_array(1 / (2 - t[:, None]), t, ["x"], same_nodes)
    with pytest.warns(nc.NodecastWarning, match=r"diverges .* node 'x' at time \d"):
        nc.fit(panel, 8).forecast(panel, at=[5])


@pytest.mark.filterwarnings("ignore:This history teaches only")
def test_a_dozen_steps_are_enough_and_fewer_name_the_minimum():
    panel = nc.Panel.from_array(np.arange(12.0)[:, None] * [1, 2] + 5)
    np.testing.assert_allclose(nc.fit(panel, 8).forecast(panel).values[0, -1, :, 0], [24, 43], rtol=0.1)
    with pytest.raises(nc.NodecastError, match=r"too short: it has 5 steps.*at least 9"):
        nc.fit(panel.select(lengths=5), 8)


def test_direct_moves_between_sizes_and_stays_sane_far_from_its_data(monkeypatch):
    monkeypatch.setattr("nodecast.forecasters.direct.search.MEDIUM", 800)
    monkeypatch.setattr("nodecast.forecasters.direct.residual.LONG_WITH_MUON", 10**9)
    system = {"steps": 60, "duration": 0.6, "p": 0.25}  # even degrees leave the least to go on when links grow heavier
    model = nc.fit(nc.simulate("mutualistic", "er", nodes=40, runs=30, **system), 35, 25, "direct", "mape")
    for shift in (None, "weights", "start", "topology"):
        test = nc.simulate("mutualistic", "er", nodes=44, runs=3, shift=shift, seed=1, **system)
        errors = [
            nc.mape(test.values[:, 25:], np.broadcast_to(guess, test.values[:, 25:].shape))
            for guess in (model.forecast(test.select(lengths=25)).values, test.values[:, 24:25])
        ]
        assert errors[0] < (1.5 if shift else 0.1) * errors[1]


def test_a_saved_model_matches_nodes_by_name(counts, counts_model, weekly):
    backwards = counts_model.forecast(nc.Panel.from_frame(weekly[["date", "Vas", "Pest", "Győr"]]))
    np.testing.assert_array_equal(backwards.values[:, :, ::-1], counts_model.forecast(counts).values)
    with pytest.raises(nc.NodecastError, match="lacks 'Vas' and has the unknown 'Zala'"):
        counts_model.forecast(nc.Panel.from_frame(weekly.rename(columns={"Vas": "Zala"})))


def test_a_job_too_large_is_refused_with_an_estimate():
    panel = nc.Panel.from_array(np.ones((8, 200_000)))
    with pytest.raises(nc.NodecastError, match=r"needs about [\d,.]+ GB"):
        nc.fit(panel, 2, model="tagode")


def test_5000_nodes_with_unused_columns_stay_in_a_budget():
    import tracemalloc

    frame = nc.Panel.from_array(np.random.default_rng(0).standard_normal((30, 5000)).cumsum(0)).to_frame()
    frame = frame.assign(**{f"unused{k}": 1.0 for k in range(15)})
    tracemalloc.start()
    panel = nc.Panel.from_frame(frame, value="value")
    assert nc.fit(panel, 3, model="ridge").forecast(panel).values.shape == (1, 3, 5000, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6


@pytest.mark.parametrize("blanks", [False, True])
def test_ridge_equals_the_normal_equations(blanks):
    rng = np.random.default_rng(0)
    x, y, weight = rng.standard_normal((50, 4)), rng.standard_normal((50, 2)), rng.random(50)
    y[: 10 * blanks, 0] = np.nan
    rows, design = ~np.isnan(y[:, 0]), np.c_[x, np.ones(50)]
    weighted = design[rows].T * weight[rows] / weight.sum()
    expected = design @ np.linalg.solve(weighted @ design[rows] + np.diag([0.3] * 4 + [0]), weighted @ y[rows, 0])
    np.testing.assert_allclose(RidgePath(x, y, weight).solve(0.3)(x)[:, 0], expected, atol=1e-9)
