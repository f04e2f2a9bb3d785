import os
import subprocess
import sys
from dataclasses import replace

import equinox as eqx
import jax
import networkx as nx
import numpy as np
import pytest

import nodecast as nc
from nodecast.nn.latent.graph_ode import GraphODE

LATENT = ["tagode", "tagode-ve", "node"]


@pytest.fixture(scope="module")
def fitted(small_runs):
    models = {}
    return lambda name: models.get(name) or models.setdefault(name, nc.fit(small_runs, 15, 5, name, epochs=60))


@pytest.fixture(scope="module")
def unseen():
    return nc.simulate("regulatory", nodes=8, runs=3, steps=20, p=0.4, seed=1)


def forecast(model, values):
    return model.forecast(nc.Panel.from_array(values[:, :5], np.arange(5) * 5 / 19, same_nodes=False)).values


@pytest.mark.parametrize("name", [*LATENT, "lstm", "gru"])
def test_models_learn_and_survive_their_file(name, fitted, unseen, tmp_path):
    truth, values = unseen.values[:, 5:], forecast(fitted(name), unseen.values)
    assert nc.mae(truth, values) < 0.75 * nc.mae(truth, unseen.values[:, 4:5].repeat(15, 1))
    fitted(name).save(tmp_path / "model")
    np.testing.assert_array_equal(forecast(nc.load(tmp_path / "model"), unseen.values), values)


@pytest.mark.parametrize("name", ["gru", "nri"])
def test_a_baseline_learns_from_samples_of_the_nodes(name, small_runs, unseen):
    options = {"edge_types": 1} if name == "nri" else {}
    model, truth = nc.fit(small_runs, 15, 5, name, epochs=60, sample=5, **options), unseen.values[:, 5:]
    assert nc.mae(truth, forecast(model, unseen.values)) < 0.75 * nc.mae(truth, unseen.values[:, 4:5].repeat(15, 1))


@pytest.mark.parametrize("name", LATENT)
def test_permuting_nodes_permutes_the_forecast(name, fitted, unseen):
    order = np.random.default_rng(0).permutation(8)
    np.testing.assert_allclose(
        forecast(fitted(name), unseen.values[:, :, order]),
        forecast(fitted(name), unseen.values)[:, :, order],
        atol=1e-4,
    )


@pytest.mark.parametrize(("name", "reaches"), [("tagode", True), ("tagode-ve", True), ("node", False)])
def test_one_history_reaches_the_others_only_through_edges(name, reaches, fitted, unseen):
    changed = unseen.values.copy()
    changed[:, :, 0] += 2
    assert (
        np.abs(forecast(fitted(name), changed) - forecast(fitted(name), unseen.values))[:, :, 1:].max() > 1e-4
    ) == reaches


@pytest.mark.parametrize("name", LATENT[:2])
def test_halving_the_solver_step_barely_moves_a_trained_forecast(name, fitted, unseen):
    model = fitted(name)
    net = model.forecaster.net
    finer = replace(
        model, forecaster=replace(model.forecaster, net=GraphODE(net.encoder, net.field, net.decoder, 8, 128))
    )
    assert nc.mape(forecast(model, unseen.values), forecast(finer, unseen.values)) < 0.01


@pytest.mark.parametrize("name", LATENT[:2])
def test_a_hub_far_outside_the_training_range_is_forecast_and_spares_the_others(name, fitted, unseen):
    values = unseen.values.copy()
    values[:, :, values[0, -1, :, 0].argmax()] *= 300
    errors = np.abs(forecast(fitted(name), values) - values[:, 5:]).mean((0, 1, 3))
    assert np.all(errors < 0.4 * values[:, 5:].mean((0, 1, 3)))


@pytest.mark.parametrize("name", ["tagode-ve", "lstm"])
def test_a_model_that_saw_only_the_runs_starts_carries_on_past_its_horizon(name, fitted, unseen):
    model, history = fitted(name), unseen.select(lengths=5)
    restarting = replace(model, forecaster=replace(model.forecaster, any_horizon=False))
    carried, restarted = (either.forecast(history, 20).values for either in (model, restarting))
    np.testing.assert_allclose(carried[:, :15], restarted[:, :15], atol=1e-4)
    assert np.abs(carried - restarted)[:, 15:].max() > 1e-3


def test_a_field_too_stiff_for_the_solver_is_solved_again_with_more_steps(fitted, unseen):
    """For f(z) = -40 z, a step of 1/4 is far past RK4's limit of 2.8 / 40, and one of 1/16 is within it."""
    model, identity = fitted("node"), np.eye(16, dtype=np.float32)
    net, offset = model.forecaster.net, np.full(16, 100, np.float32)
    stiff = eqx.tree_at(lambda net: jax.tree.leaves(net.field), net, [identity, offset, -40 * identity, 40 * offset])
    model = replace(model, forecaster=replace(model.forecaster, net=stiff))
    rest = model.forecaster.scaling.undo(np.asarray(net.decoder(np.zeros((1, 16), np.float32)), float))
    np.testing.assert_allclose(forecast(model, unseen.values)[:, -1], max(rest.item(), 0), atol=0.02)


def test_a_model_of_100_nodes_runs_on_37_with_several_variables():
    values = np.random.default_rng(0).random((6, 8, 100, 2))
    model = nc.fit(nc.Panel.from_array(values, same_nodes=False), 4, 4, "tagode", epochs=1, batch=2)
    result = model.forecast(nc.Panel.from_array(values[:1, :, :37], same_nodes=False))
    assert result.values.shape == (1, 4, 37, 2) and np.isfinite(result.quantiles([0.3, 0.7])).all()


def test_one_series_with_blanks_and_uneven_times():
    rng = np.random.default_rng(0)
    times = np.cumsum(rng.uniform(0.5, 1.5, 203))
    values = np.sin(times[:, None] / 4 + [0, 2]) * [1, 1000]
    panel = nc.Panel.from_array(np.where(rng.random((200, 2)) < 0.2, np.nan, values[:200]), times[:200])
    result = nc.fit(panel, 4, model="tagode-ve", epochs=40).forecast(panel, at=times[200:])
    assert np.abs((result.values[0, ..., 0] - values[200:]) / [1, 1000]).max() < 0.25


def test_latent_edges_are_labelled_and_only_attention_changes_them(fitted, unseen):
    history = unseen.select(lengths=5)
    static, moving = (fitted(name).latent_edges(history, "1") for name in LATENT[:2])
    assert static.shape == (16, 8, 8) and np.ptp(static, axis=0).max() == 0 < np.ptp(moving, axis=0).max()
    np.testing.assert_allclose(moving.sum(2), 1, atol=1e-5)
    graph = fitted("tagode").network(history, "1")
    assert graph.graph["kind"] == "latent" and graph["n2"]["n5"]["weight"] == pytest.approx(static[0, 5, 2], abs=1e-6)


@pytest.mark.parametrize(
    ("name", "options"),
    [("nri", {"skip_first": True, "epochs": 100, "learning_rate": 0.005}), ("aidd", {"epochs": 150})],
)
def test_baselines_recover_a_known_graph(name, options):
    graph = nx.Graph([(0, 1), (2, 3), (3, 4)])
    diffusion = nc.Dynamics.from_terms(lambda x: -0.2 * x, lambda own, other: other - own, start=(-1, 1), duration=1.5)
    panel = nc.simulate(diffusion, graph=graph, runs=200, steps=12, weights=(1, 1))
    model, history = nc.fit(panel, 4, 8, name, **options), panel.select(lengths=8)
    edges = np.mean([model.latent_edges(history, run, [0])[0] for run in panel.runs[:8]], 0)
    linked, others = panel.links[0].toarray() > 0, ~np.eye(5, dtype=bool)
    assert np.mean(edges[linked][:, None] > edges[others & ~linked]) > 0.9


def test_aidd_beats_the_last_value_on_an_outbreak():
    runs = nc.simulate("outbreak", nodes=8, runs=70, seed=3)
    model, unseen = nc.fit(runs.select(slice(60)), 45, 15, "aidd"), runs.select(slice(60, 70))
    truth, last = unseen.values[:, 15:], unseen.values[:, 14:15].repeat(45, 1)
    assert nc.mae(truth, model.forecast(unseen.select(lengths=15)).values) < 0.9 * nc.mae(truth, last)


def test_a_huge_learning_rate_recovers_or_stops_with_advice(small_runs):
    model = nc.fit(small_runs, 15, 5, "tagode", epochs=5, learning_rate=50)
    assert np.isfinite(forecast(model, small_runs.values[:3])).all()
    with pytest.raises(nc.NodecastError, match="Lower learning_rate"):
        nc.fit(small_runs, 15, 5, "tagode", epochs=2, learning_rate=1e30)


def test_an_interrupted_fit_resumes_to_the_same_model(small_runs, fitted, unseen, tmp_path, monkeypatch):
    from nodecast.nn import checkpoint, train

    monkeypatch.setattr(checkpoint, "SAVE_EVERY", 0)
    update, steps = train._update, []

    def counted(*arguments):
        steps.append(1)
        if len(steps) == 50:
            raise KeyboardInterrupt
        return update(*arguments)

    whole = forecast(fitted("node"), unseen.values)
    monkeypatch.setattr(train, "_update", counted)
    with pytest.raises(KeyboardInterrupt):
        nc.fit(small_runs, 15, 5, "node", epochs=60, checkpoint=tmp_path)
    resumed = nc.fit(small_runs, 15, 5, "node", epochs=60, checkpoint=tmp_path)
    assert len(steps) == 122 and not list(tmp_path.iterdir())
    np.testing.assert_array_equal(forecast(resumed, unseen.values), whole)


def test_new_origins_and_further_fits_compile_nothing(small_runs, fitted, unseen, caplog):
    forecast(fitted("node"), unseen.values)
    with jax.log_compiles():
        fitted("node").forecast(unseen.select([0, 1], lengths=11), 3)
        nc.fit(small_runs.select(slice(19)), 15, 5, "node", epochs=1)
    assert "Compiling" not in caplog.text


def test_two_devices_give_what_one_gives(small_runs, tmp_path):
    script = f"""
import jax, nodecast as nc
assert len(jax.devices()) == 2
runs = nc.simulate("regulatory", nodes=8, runs=24, steps=20, p=0.4)
nc.fit(runs, 15, 5, "tagode-ve", epochs=3).save({str(tmp_path / "model")!r})
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"JAX_NUM_CPU_DEVICES": "2"}, check=True)
    models = nc.load(tmp_path / "model"), nc.fit(small_runs, 15, 5, "tagode-ve", epochs=3)
    np.testing.assert_allclose(*(forecast(model, small_runs.values[:3]) for model in models), rtol=1e-3)


def test_a_covariate_far_outside_its_range_does_not_swamp_the_forecast(small_runs):
    noise = np.random.default_rng(0).standard_normal(small_runs.values.shape)

    def panel(size):
        values = np.concatenate([small_runs.values, size * noise], -1)
        return nc.Panel.from_array(values, same_nodes=False, variables=["x", "noise"], targets="x")

    model = nc.fit(panel(1), 15, 5, "node", epochs=10)
    usual, wild = (model.forecast(panel(size).select(lengths=5)).values for size in (1, 1000))
    assert nc.mae(usual, wild) < small_runs.values.std()
