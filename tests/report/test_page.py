"""The page, as its reader meets it in a browser."""

import re
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import nodecast as nc
from nodecast.pipeline.choice import Candidate
from nodecast.report.wording import number

pytestmark = pytest.mark.filterwarnings("ignore::nodecast.NodecastWarning")
ODD_NAMES = ["<b>x</b>", "$\\frac{ </script><!--", "a&b=c#d %20+", "__proto__", "Győr", "W" * 90]


def rows(page, selector):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))"
    return page.eval_on_selector_all(f"{selector} tbody tr", cells)


def column(page, selector, index=0):
    return [row[index] for row in rows(page, selector)]


def as_numbers(texts):
    return [float(text.replace(",", "").replace("−", "-")) for text in texts]


def wait_for_chart(page, title):
    page.locator("#chart h2").get_by_text(title, exact=True).wait_for()


def assert_shows(page, forecast, node, run=0, variable=0):
    assert page.input_value("#node") == node
    expected = forecast.values[run, :, forecast.nodes.index(node), variable]
    np.testing.assert_allclose(as_numbers(column(page, "#numbers", 1)), expected, rtol=6e-3)


def test_back_in_a_browser_keeps_the_picker_and_the_numbers_together(open_report, states, states_model, tmp_path):
    forecast = states_model.forecast(states)
    page = open_report(states_model, states, forecast)
    for node in ("Alabama", "Utah"):
        page.select_option("#node", label=node)
        wait_for_chart(page, f"{node}: admissions")
    (tmp_path / "other.html").write_text("<p>Elsewhere")
    page.goto((tmp_path / "other.html").as_uri())
    for move, node in ((page.go_back, "Utah"), (page.reload, "Utah"), (page.go_back, "Alabama")):
        move()
        wait_for_chart(page, f"{node}: admissions")
        assert_shows(page, forecast, node)


def test_the_list_sorts_and_searches_and_the_chart_answers_in_a_browser(open_report, states, states_model):
    forecast = states_model.forecast(states)
    page = open_report(states_model, states, forecast)
    assert column(page, "#node-list") == ["Texas", "Ohio", "Utah", "Alabama"]
    for order in (["Texas", "Ohio", "Alabama", "Utah"], ["Utah", "Alabama", "Ohio", "Texas"]):
        page.click("#node-list th >> text=Change")
        assert column(page, "#node-list") == order
    page.fill("#node-list input", "OH")
    assert column(page, "#node-list") == ["Ohio"]
    page.click("#node-list .spark")
    wait_for_chart(page, "Ohio: admissions")
    plot = page.locator("#chart .plot")
    box = plot.bounding_box()
    plot.hover(position={"x": box["width"] - 3, "y": 100})
    last = forecast.to_frame().query("node == 'Ohio'").iloc[-1]
    assert page.text_content(".readout strong") == f"{last['time']:%Y-%m-%d}"
    assert page.text_content(".readout .value") == f"{last['forecast']:,.0f}"
    assert page.locator("#chart .plot .band-95").bounding_box()["width"] > box["width"] / 4


def test_the_network_follows_the_node_in_a_browser(open_report, states, states_model):
    page = open_report(states_model, states, states_model.forecast(states))
    assert rows(page, "#sources") == [["Ohio", "+0.500", "90%"]]
    assert rows(page, "#targets") == [["Utah", "−0.250", "100%"]]
    page.click("#map a:has-text('Utah') circle")
    wait_for_chart(page, "Utah: admissions")
    assert column(page, "#sources") == ["Texas"] and not rows(page, "#targets")
    assert page.locator("#map .own").count() == page.locator("#map .far").count() == 1


def test_every_found_link_is_there_in_a_browser(open_report, with_links):
    panel = nc.Panel.from_array(np.random.default_rng(0).random((30, 26)))
    pairs = list(permutations(panel.nodes, 2))
    page = open_report(with_links(nc.fit(panel, 2, model="last-value"), dict.fromkeys(pairs, (1, 1))), panel)
    while page.is_visible("#link-list .more"):
        page.dispatch_event("#link-list .more", "click")
    assert sorted(tuple(row[:2]) for row in rows(page, "#link-list")) == sorted(pairs)
    assert len(rows(page, "#sources")) == 25 and page.text_content("#map h3") == "The strongest links of 0"


def test_odd_names_stay_text_and_fit_a_phone_browser(open_report, with_links):
    values = 1e6 * (5 + np.random.default_rng(0).normal(size=(80, 6)))
    hours = pd.date_range("2024-03-29", periods=80, freq="h", tz="Europe/Budapest")
    panel = nc.Panel.from_array(values, hours, ODD_NAMES, variables=[ODD_NAMES[0]])
    model = with_links(nc.fit(panel, 4, model="ridge"), dict.fromkeys(permutations(ODD_NAMES, 2), (1, 1)))
    backtest = nc.backtest(panel, 4, "ridge", folds=2)
    page = open_report(model, panel, model.forecast(panel), backtest, title=ODD_NAMES[1] + ODD_NAMES[5], phone=True)
    assert sorted(page.locator("#node option").all_text_contents()) == sorted(ODD_NAMES)
    page.click("text=The numbers")
    for name in ODD_NAMES:
        page.locator("#node-list").get_by_text(name, exact=True).dispatch_event("click")
        wait_for_chart(page, f"{name}: {ODD_NAMES[0]}")
        assert page.evaluate("document.documentElement.scrollWidth") == 390 and not page.locator("b").count()
    boxes = page.eval_on_selector_all(".plot text", "all => all.map(text => text.getBoundingClientRect().toJSON())")
    assert all(box["height"] >= 11 and box["left"] >= 0 and box["right"] <= 390 for box in boxes) and len(boxes) > 15
    page.tap("#chart .plot", position={"x": 360, "y": 100})
    assert page.inner_text("#chart .readout strong") == f"{hours[-1] + pd.Timedelta(hours=4):%Y-%m-%d %H:%M}"


def test_runs_and_variables_in_a_browser(open_report):
    levels = 100 * np.arange(1, 13).reshape(2, 1, 3, 2) + np.random.default_rng(0).normal(size=(2, 40, 3, 2))
    names = {"nodes": "xyz", "variables": ["cases", "deaths"], "runs": ["wet", "dry"]}
    panel = nc.Panel.from_array(levels, **{role: list(labels) for role, labels in names.items()})
    history = panel.select(lengths=[36, 30])
    model = nc.fit(history, 3, model="last-value")
    forecast = model.forecast(history)
    page = open_report(model, history, forecast, nc.backtest(panel, 3, "last-value", folds=2), truth=panel)
    for field, name in (("run", "dry"), ("variable", "deaths"), ("node", "y")):
        page.select_option(f"#{field}", label=name)
    wait_for_chart(page, "y: deaths, run dry")
    assert_shows(page, forecast, "y", run=1, variable=1)
    assert column(page, "#numbers") == ["30", "31", "32"] and page.locator("#summary summary").count() == 2
    np.testing.assert_allclose(as_numbers(column(page, "#numbers", -1)), levels[1, 30:33, 1, 1], atol=0.06)
    assert page.text_content("#past-forecasts h2") == "Backtest of y: deaths, run dry"
    assert page.text_content("#leads h3").endswith("deaths")


def test_gaps_break_the_line_in_a_browser(open_report):
    values = 10 + np.random.default_rng(0).normal(size=(40, 3))
    values[[33, 35], 0], values[:, 1], values[-3:, 2] = np.nan, np.nan, np.nan
    kept = np.arange(40) != 28
    panel = nc.Panel.from_array(values[kept], np.arange(40)[kept], ["holed", "blank", "late"])
    model = nc.fit(panel, 8, model="last-value")
    page = open_report(model, panel, model.forecast(panel))
    for node, stretches in (("holed", 4), ("late", 2)):
        page.select_option("#node", label=node)
        wait_for_chart(page, f"{node}: value")
        assert page.get_attribute("#chart .plot path.observed", "d").count("M") == stretches
    page.select_option("#node", label="blank")
    wait_for_chart(page, "blank: value")
    assert page.text_content("#chart .note") == "There are no values to show."
    assert rows(page, "#node-list")[-1] == ["blank", "", "–", "–", "–"]


def test_a_failed_model_is_named_in_a_browser(open_report, states, states_model, states_backtest):
    failed = Candidate("network-ode", np.nan, 0.0, "Its loss was <not> finite.")
    model = replace(states_model, candidates=(*states_model.candidates, failed))
    backtest = replace(states_backtest, failures={"gru": "fold 2: <no> memory was left."})
    page = open_report(model, states, None, backtest)
    assert rows(page, "#model")[-1] == ["network-ode", "0%", "Failed: Its loss was <not> finite."]
    assert "gru failed, and is left out. In fold 2: <no> memory was left." in page.text_content("#conclusion")
    assert column(page, "#conclusion") == ["ridge", "last-value"]
    errors = backtest.scores_by("node").pivot(index="node", columns="model", values="mae")
    assert rows(page, "#node-list")[1][:3] == ["Texas", "", f"{(errors['ridge'] / errors['last-value'])['Texas']:.2f}×"]
    assert page.locator("#past-forecasts .plot path.forecast").count() == 3


def test_a_what_if_in_a_browser(open_report, treated):
    page = open_report(*treated)
    assert page.locator(".changes li").all_inner_texts() == list(treated[2].changes) and "dose" in treated[2].changes[0]
    assert page.text_content(".headline") == "The change is likely to raise 3 of 3 nodes, and to lower none."
    np.testing.assert_allclose(as_numbers(column(page, "#numbers", -1)), 10, atol=0.5)
    assert page.is_visible("#difference .plot") and page.locator("#chart .plot .baseline").count() == 1


def test_anomalies_are_listed_and_ringed_in_a_browser(open_report, states, states_model):
    values = states.values.copy()
    values[0, 40, 2] *= 10
    values[0, -6:, 1] = 0
    faulty = replace(states, values=values)
    page = open_report(states_model, faulty, states_model.forecast(faulty))
    assert [row[:3] for row in rows(page, "#anomalies")] == [
        ["Texas", "2024-03-09", "dead, 6 rows"],
        ["Ohio", "2022-10-08", "high"],
    ]
    assert "Texas (dead). Check them" in page.inner_text(".note:has-text('look odd')")
    page.click("#anomalies >> text=Ohio")
    wait_for_chart(page, "Ohio: admissions")
    assert page.locator("#chart .plot .ring").count() == 1


def test_codes_get_their_names_in_a_browser(open_report, states, states_model):
    values = states.values.copy()
    values[0, -7:, 1], values[0, -4, 1] = 0, np.nan
    faulty, names = replace(states, values=values), {"Texas": "<TX>", "Ohio": "OH"}
    page = open_report(states_model, faulty, states_model.forecast(faulty), quantity="beds", node_names=names)
    page.select_option("#node", label="<TX>")
    wait_for_chart(page, "<TX>: beds")
    assert column(page, "#sources") == ["OH"] and rows(page, "#anomalies")[0][:3:2] == ["<TX>", "dead, 6 rows"]
    assert not re.search("Texas|Ohio", page.content())
    for wrong, message in (({"Texas": "Utah"}, "would be called 'Utah'"), ({"Iowa": "IA"}, "Iowa")):
        with pytest.raises(nc.NodecastError, match=message):
            open_report(states_model, states, node_names=wrong)


def test_equations_follow_the_node_in_a_browser(open_report):
    times = np.linspace(0, 6, 60)[:, None]
    starts = np.random.default_rng(0).uniform(1, 5, (5, 1, 2))
    panel = nc.Panel.from_array(starts * np.exp(-0.5 * times), times[:, 0], ["<i>fast", "slow"])
    model = nc.fit(panel, 3, model="equations", law=["x"])
    page = open_report(model, panel)
    assert page.locator("#own-equations p").all_text_contents() == list(model.law.lines["<i>fast"])
    page.select_option("#node", label="slow")
    page.locator("#own-equations").get_by_text("d(slow)/dt = -0.5").wait_for()
    assert page.locator("#equations details p").count() == 2 and not page.locator("i").count()
    assert "d(slow)/dt" in model._repr_html_()


def test_5000_series_in_a_browser(open_report):
    values = 100 + np.random.default_rng(0).normal(size=(24, 5000)).cumsum(0)
    panel = nc.Panel.from_array(values, nodes=[f"sensor {index}" for index in range(5000)])
    model = nc.fit(panel, 3, model="last-value")
    forecast = model.forecast(panel)
    page = open_report(model, panel, forecast)
    assert page.locator("#node option").count() == 5000 and len(rows(page, "#node-list")) < 200
    page.fill("#node-list input", "4999")
    page.click("#node-list a")
    wait_for_chart(page, "sensor 4999: value")
    assert_shows(page, forecast, "sensor 4999")


def test_the_summary_shows_in_a_browser_without_scripts(open_report, states, states_model):
    page = open_report(states_model, states, states_model.forecast(states), scripts=False)
    assert page.locator(".leaders a").all_inner_texts()[:2] == ["Texas", "Ohio"] and not page.is_visible("#explorer")


def test_a_browser_spells_numbers_as_the_summary_does(open_report, states, states_model):
    page = open_report(states_model, states)
    script = re.search(r"// Numbers as a reader.*?(?=// Which node)", page.content(), re.DOTALL)[0]
    rng = np.random.default_rng(0)
    values = [0, 999.96, *(rng.normal(size=300) * 10.0 ** rng.integers(-9, 18, 300)).tolist()]
    cases = [(value, digits, whole) for value in values for digits, whole in ((3, False), (6, False), (3, True))]
    spelt = page.evaluate(f"cases => {{ {script}; return cases.map(each => number(...each)); }}", cases)
    assert spelt == [number(*case) for case in cases]
