"""A node that is the sum of others is found by its values, kept from the model, and forecast as that sum."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kstest, norm

import nodecast as nc
from nodecast.forecasters.registry import MODELS, spec_of
from nodecast.pipeline.schema import Schema
from nodecast.uncertainty.copula import Copula
from nodecast.uncertainty.growth import Growth

pytestmark = pytest.mark.filterwarnings("ignore:Only about")
NAMES = [*"abcdef", "sum"]


def seasons(rng, nodes=6, rows=120):
    return rng.uniform(40, 200, nodes) * np.exp(np.sin(2 * np.pi * np.arange(rows) / 26))[:, None]


def panel_of(parts, total, **options):
    return nc.Panel.from_array(np.column_stack([parts, total]), nodes=NAMES[-parts.shape[1] - 1 :], **options)


def ridge(panel, horizon=3):
    return nc.fit(panel, horizon, model="ridge", progress=False)


@pytest.fixture(scope="module")
def parts():
    rng = np.random.default_rng(0)
    return rng.poisson(seasons(rng)).astype(float)


@given(st.integers(0, 1000), st.integers(3, 6))
def test_a_sum_is_found_with_its_flaws_and_a_look_alike_is_not(seed, nodes):
    rng = np.random.default_rng(seed)
    rates = seasons(rng, nodes)
    x, smooth = rng.poisson(rates).astype(float), rates * rng.lognormal(0, 0.001, rates.shape)
    gappy, slipped = np.where(rng.random(x.shape) < 0.05, np.nan, x), x.copy()
    slipped[60, 0] *= 10
    for flawed, total in (
        (x, x.sum(1)),
        (smooth.round(1), smooth.sum(1).round(1)),
        (gappy, x.sum(1)),
        (gappy, np.nansum(gappy, 1)),
        (x, gappy.sum(1)),
        (slipped, x.sum(1)),
        (x, x.sum(1) + rng.poisson(0.03 * rates.sum(1))),
        (x - rates, (x - rates).sum(1)),
    ):
        assert Schema.of(panel_of(flawed, total)).total_names == ("sum",)
    for other in (rng.poisson(rates.sum(1)), 1.02 * rates.sum(1), x.mean(1), np.roll(x.sum(1), 1), x[:, 0]):
        assert not Schema.of(panel_of(x, other)).totals
    assert not Schema.of(panel_of(x / x.sum(1, keepdims=True), np.ones(len(x)))).totals


def test_a_total_changes_nothing_for_its_parts_and_adds_up(parts, tmp_path):
    whole, bare = panel_of(parts, parts.sum(1)), nc.Panel.from_array(parts, nodes=NAMES[:-1])
    ridge(whole).save(tmp_path / "m")
    model = nc.load(tmp_path / "m")
    backwards = nc.Panel.from_array(whole.values[:, :, ::-1], nodes=NAMES[::-1])
    forecast, alone = model.forecast(backwards), ridge(bare).forecast(bare)
    assert forecast.totals == ("sum",) and "sum" not in set(model.node_scores["node"])
    np.testing.assert_allclose(forecast.quantiles([0.1])[..., :0:-1, :], alone.quantiles([0.1]))
    np.testing.assert_allclose(model.forecast(bare).values, alone.values)
    for cells in (forecast.values, forecast.sample(5)):
        np.testing.assert_allclose(cells[..., 0, :], cells[..., 1:, :].sum(-2))
    bounds = np.quantile(alone.sample(20_000, seed=5).sum(3), [0.1, 0.9], 0)
    np.testing.assert_allclose(
        np.stack(forecast.interval(80))[..., 0, :], bounds, atol=0.04 * np.ptp(bounds, axis=0).max()
    )


@pytest.mark.filterwarnings("ignore::nodecast.NodecastWarning")  # these nodes have no links to find
def test_the_other_features_take_a_total(parts, tmp_path, monkeypatch):
    for name in set(MODELS) - {"last-value", "ridge", "ridge-across"}:
        monkeypatch.setattr(MODELS[name].replace(":", "."), replace(spec_of(name), suits=lambda task: False))
    panel = panel_of(parts, parts.sum(1))
    model = nc.fit(panel.select(lengths=110), 2, progress=False).update(panel)
    assert set(model.network()) == set(NAMES[:-1])
    held = model.forecast(panel, clamp={"a": 100})
    for forecast in (held, held.difference):
        np.testing.assert_allclose(forecast.values[..., -1, :], forecast.values[..., :-1, :].sum(-2), atol=1e-9)
    with pytest.raises(nc.NodecastError, match="'sum' is the sum of"):
        model.forecast(panel, clamp={"sum": 0})
    gappy = parts.sum(1)
    gappy[50] = np.nan
    np.testing.assert_allclose(model.fill(panel_of(parts, gappy)).values, panel.values)
    fewer = panel_of(parts[:, 1:], parts[:, 1:].sum(1))
    assert model.update(fewer).forecast(fewer).totals == ("sum",)
    nc.write_report(tmp_path / "page.html", model, panel, model.forecast(panel).with_groups({"northern": ["a", "b"]}))
    assert "northern" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("kind", ["count", "cumulative"])
def test_a_missing_part_stays_in_the_total(parts, kind):
    x = parts.cumsum(0) if kind == "cumulative" else parts
    panel = panel_of(x, (1.06 * x.sum(1)).round(), kinds=kind)
    values = ridge(panel).forecast(panel).values[0, ..., 0]
    np.testing.assert_allclose(values[:, -1], 1.06 * values[:, :-1].sum(1), rtol=2e-3)


def test_regions_beside_their_nation(parts):
    sums = {"north": parts[:, :2].sum(1), "south": parts[:, 2:].sum(1), "nation": parts.sum(1)}
    panel = nc.Panel.from_array(np.column_stack([parts, *sums.values()]), nodes=[*"abcdef", *sums])
    found = {total.name: "".join(total.parts) for total in Schema.of(panel).totals}
    assert found == {"north": "ab", "south": "cdef", "nation": "abcdef"}


def test_a_rate_beside_a_count_is_the_mean_by_population(parts):
    people = np.array([1, 5, 2, 9, 3, 4, 24.0])
    counts = np.column_stack([parts, parts.sum(1)])
    panel = nc.Panel.from_array(np.stack([counts / people, counts], -1)[None], variables=["rate", "count"])
    values = ridge(panel).forecast(panel).values[0]
    np.testing.assert_allclose(values[:, -1, 0], values[:, :-1, 0] @ people[:-1] / people[-1])
    np.testing.assert_allclose(values[:, -1, 1], values[:, :-1, 1].sum(1))


def test_groups_count_each_node_once(parts, tmp_path):
    panel = panel_of(parts, parts.sum(1))
    forecast = ridge(panel).forecast(panel, at=[122, 120])
    grouped = forecast.with_groups({"north": ["a", "b", "a"], "everything": NAMES})
    for cells in (grouped.values, grouped.sample(3), grouped.history.values):
        np.testing.assert_allclose(cells[..., 7, :], cells[..., :2, :].sum(-2))
        np.testing.assert_allclose(cells[..., 8, :], cells[..., 6, :])
    (tmp_path / "groups.csv").write_text("region;place\nnorth;A\nnorth;b\n;c\n", encoding="utf-8-sig")
    pd.testing.assert_frame_equal(forecast.with_groups(tmp_path / "groups.csv").to_frame(), grouped.to_frame()[:-2])
    with pytest.raises(nc.NodecastError, match="has 'north', 'North'"):
        forecast.with_groups(pd.DataFrame({"place": ["a", "b"], "region": ["north", "North"]}))
    for groups, message in (({"a": ["b"]}, "name of a node"), ({"g": []}, "no nodes"), ({"g": ["z"]}, "no node 'z'")):
        with pytest.raises(nc.NodecastError, match=message):
            forecast.with_groups(groups)


@pytest.mark.parametrize("shared", [0, 0.6])
def test_a_totals_interval_has_the_width_that_its_parts_correlation_gives(shared):
    rng = np.random.default_rng(1)
    x = np.sqrt(shared) * rng.normal(size=(1500, 1)) + np.sqrt(1 - shared) * rng.normal(size=(1500, 6))
    panel = panel_of(x, x.sum(1))
    low, high = ridge(panel, 1).forecast(panel).interval(80)
    assert (high - low)[0, 0, -1, 0] == pytest.approx(2 * norm.ppf(0.9) * np.sqrt(6 + 30 * shared), rel=0.12)


def test_unrest_fattens_a_totals_tails_and_leaves_each_node_alone():
    rng = np.random.default_rng(2)
    draws = rng.normal(size=(200, 2, 1, 1)) + 2 * rng.normal(size=(200, 2, 30, 1))
    calm, stormy = (
        Copula.fit(draws, True, steadiness).scores(4000, np.ones((1, 1)), 30, Growth(), rng)[:, 0, 0]
        for steadiness in (1.0, 0.0)
    )
    assert kstest(stormy[:, 0], "norm").pvalue > 0.01
    assert np.quantile(stormy.sum(1), 0.99) > 1.3 * np.quantile(calm.sum(1), 0.99)
