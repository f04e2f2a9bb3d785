"""What the page and a notebook say, against worlds whose answers are known."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nodecast as nc
from nodecast.data.timeaxis import TimeAxis
from nodecast.pipeline.graph import GraphCheck, graph_prior
from nodecast.report import script_data
from nodecast.report.curves import rounded
from nodecast.report.findings import Findings
from nodecast.report.moves import moves_table, series_table
from nodecast.report.summary import summaries
from nodecast.report.wording import number, time_texts

pytestmark = pytest.mark.filterwarnings("ignore::nodecast.NodecastWarning")


@pytest.fixture
def written(tmp_path):
    """The page's words, and the data of its scripts."""

    def write(*arguments, **options):
        nc.write_report(tmp_path / "report.html", *arguments, **options)
        text = (tmp_path / "report.html").read_text(encoding="utf-8")
        body, data = re.search(r'<body(.*)<script id="data".*?>(.*?)</script>', text, re.DOTALL).groups()
        return " ".join(re.sub("<.*?>", " ", body).split()), json.loads(data)

    return write


def names(rows):
    return [row["node"] for row in rows]


def test_the_summary_names_what_rises_and_falls(states, states_model):
    (summary,) = summaries(moves_table(states_model.forecast(states)), what_if=False)
    assert summary.headline == "By 2024-05-11, 2 of 4 nodes are likely to rise, and 1 to fall."
    leaders = [row for row in summary.up + summary.down if row["direction"]]
    assert names(leaders) == ["Texas", "Ohio", "Utah"]
    np.testing.assert_allclose([row["change"] for row in leaders], [400, 100, -60], rtol=0.1)


def test_a_forecast_is_read_at_its_latest_time_in_any_order(states, states_model):
    moves = moves_table(states_model.forecast(states, at=["2024-05-11", "2024-04-20"]))
    assert set(moves["time"]) == {"2024-05-11"} and moves["change"][1] == pytest.approx(400, rel=0.1)


def test_a_total_stands_apart(states, states_model, written):
    forecast = states_model.forecast(states).with_groups({"All": list(states.nodes)})
    (summary,) = summaries(moves_table(forecast), what_if=False)
    assert "of 4 nodes" in summary.headline and names(summary.totals) == ["All"] and "All" not in names(summary.up)
    words, data = written(states_model, states, forecast)
    assert "All , a total: from 4,000 to 4,4" in words and data["network"]["totals"] == ["All"]


def test_a_what_if_is_read_where_it_differs_most_and_leaves_out_the_changed_node(treated):
    model, panel, _ = treated
    once = replace(model.forecast(panel, covariates={"dose": (1, 151, 151)}), changed_nodes=("east",))
    (summary,) = summaries(moves_table(once), what_if=True)
    assert "2 of 2 other nodes" in summary.headline and {row["time"] for row in summary.up} == {"time 151"}
    np.testing.assert_allclose([row["change"] for row in summary.up], 10, atol=0.5)


def test_a_backtest_states_its_dates_and_its_poor_coverage(states_backtest):
    rows = states_backtest.forecasts
    missed = rows["truth"].mask(rows["node"].isin(["Utah", "Ohio"]), 1e6)
    held = rows.assign(**{"lo-80": 0.0, "lo-95": 0.0, "hi-80": 2e3, "hi-95": 2e3})
    assert not Findings.of(replace(states_backtest, forecasts=held)).cautions
    findings = Findings.of(replace(states_backtest, forecasts=held.assign(truth=missed)))
    assert "80% intervals held too little: 50% for ridge" in findings.cautions[0]
    assert findings.cautions[1].endswith("at Ohio (0%) and Utah (0%).") and findings.scores[0]["poor95"]
    assert "2024-01-20 to 2024-03-16, were scored up to 2024-04-13" in findings.details[1]
    headline = Findings.of(states_backtest).headline
    assert re.fullmatch(r"ridge has the lowest MAE, [\d.]+% below that of last-value\.", headline)


def test_a_backtest_chart_holds_each_forecast_at_its_time(states, states_model, states_backtest, written):
    charts = written(states_model, states, backtest=states_backtest)[1]["backtest"]
    clock, texas = charts["clocks"]["0"], states_backtest.forecasts.query("model == 'ridge' and node == 'Texas'")
    texas = texas.sort_values("time")
    assert clock["labels"][clock["origins"][0] + 1 :] == texas["time"].astype(str).tolist()
    np.testing.assert_allclose(charts["curves"]["1"]["forecast"], texas["forecast"], rtol=1e-4)
    np.testing.assert_allclose(charts["curves"]["1"]["observed"][-12:], texas["truth"], rtol=1e-4)


def test_a_page_that_cannot_hold_every_series_keeps_those_that_move(states, states_model, written, monkeypatch):
    monkeypatch.setattr(script_data, "MOST_SERIES", 3)
    words, data = written(states_model, states, states_model.forecast(states))
    assert names(data["series"]) == ["Texas", "Ohio", "Utah"] and "Of 4 series, the page holds the 3 that" in words


def test_sound_data_and_a_plain_model_get_no_anomalies_and_no_equations(treated, written):
    words, data = written(*treated)
    assert "Anomalies" not in words and "Equations" not in words and data["anomalies"] == data["equations"] == []


def test_a_given_graph_is_judged_on_the_page(states, states_model, written):
    prior = graph_prior(pd.DataFrame({"source": ["Ohio"], "target": ["Texas"]}), states, states_model.schema, ["auto"])
    check = GraphCheck.of(states_model.schema.nodes, prior, states_model.links, error=0.5, error_without=1.0)
    words, data = written(replace(states_model, graph_check=check), states)
    given_as = {link["target"]: link["given"] for link in data["network"]["links"]}
    assert str(check) in words and given_as == {"Texas": "believed", "Utah": "unlisted"}


def test_rough_intervals_are_noted_once(written):
    panel = nc.Panel.from_array(np.random.default_rng(0).random((7, 2)))
    model = nc.fit(panel, 1, model="last-value")
    assert written(model, panel, model.forecast(panel))[0].count("Treat that bound as rough") == 1


def test_arguments_in_the_wrong_place_are_refused(states, states_model, states_backtest, tmp_path):
    with pytest.raises(nc.NodecastError, match="forecast must be a Forecast, not Backtest"):
        nc.write_report(tmp_path / "report.html", states_model, states, states_backtest)
    with pytest.raises(nc.NodecastError, match="The truth has the variables 'deaths', and the forecast 'admissions'"):
        nc.write_report(tmp_path / "report.html", states_model, states, truth=replace(states, variables=("deaths",)))
    assert not list(tmp_path.iterdir())


def test_notebooks_show_results_without_scripts_and_names_as_text(states, states_backtest):
    panel = replace(states, nodes=("Alabama", "<b>$x$</b>", "Ohio", "Utah"))
    model = nc.fit(panel, 4, model="ridge")
    shown = [result._repr_html_() for result in (model, model.forecast(panel), states_backtest)]
    assert not any("<script" in text or "<b>" in text for text in shown)
    assert "4 steps ahead" in shown[0] and "&lt;b&gt;$x$&lt;/b&gt;" in shown[1] and "last-value" in shown[2]
    assert all('src="data:image/png' in text for text in shown[1:])


@pytest.mark.parametrize(
    ("value", "whole", "text"),
    [
        (1234567.8, False, "1,234,568"),
        (-0.012345, False, "−0.0123"),
        (3, False, "3.00"),
        (2.5e-9, False, "2.50e-9"),
        (12.4, True, "12"),
        (0.42, True, "0.4"),
        (-0.01, True, "0"),
        (np.nan, False, "–"),
    ],
)
def test_numbers_have_sensible_digits(value, whole, text):
    assert number(value, whole=whole) == text


@given(st.floats(-1e12, 1e12), st.floats(1e-6, 1), st.integers(-30, 30))
def test_a_chart_can_tell_a_series_values_apart(level, spread, power):
    values = (level + spread * max(abs(level), 1) * np.linspace(0, 1, 7)) * 10.0**power
    digits = series_table(nc.Panel.from_array(values[:, None]))["digits"].to_numpy()
    np.testing.assert_allclose(rounded(values[None], digits)[0], values, rtol=0, atol=np.ptp(values) / 1000)
    assert len({number(value, digits[0]) for value in values}) == 7


@pytest.mark.parametrize("text", ["2024-03-31", "2024-03-31 14:05", "2024-03-31 14:05:30"])
def test_times_are_on_the_datas_own_clock(text):
    assert time_texts(pd.DatetimeIndex([text], tz="Asia/Kolkata"), TimeAxis("second")) == [text]


def test_numeric_times_are_no_longer_than_their_step_needs():
    assert time_texts(pd.Index([1990, 115 / 19, 0.25]), TimeAxis(step=5 / 19)) == ["1990", "6.0526", "0.25"]
