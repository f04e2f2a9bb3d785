"""A submission meets its hub's tasks, and says what the forecast's paths say."""

import json
from dataclasses import replace
from pathlib import Path

import example_hub
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from example_hub import CODES, LEVELS, PEOPLE, RATES, ROUND, TRENDS, optional, output, task, weeks
from hub_rules import validate

import nodecast as nc
from nodecast.hub.check import check_submission
from nodecast.hub.rows import Rows

pytestmark = pytest.mark.filterwarnings("ignore:Only about", "ignore:The optional target")
ADMISSIONS = example_hub.admissions()
WIDE = ADMISSIONS.pivot(index="date", columns="location", values="value")
PANEL = nc.Panel.from_frame(ADMISSIONS)


@pytest.fixture(scope="module")
def model():
    return nc.fit(nc.Panel.from_frame(ADMISSIONS.drop(columns="weekly_rate")), 3, model="prior", progress=False)


@pytest.fixture
def config():
    return example_hub.tasks()


@pytest.fixture
def plan(config, tmp_path):
    def make(panel=PANEL, **choices):
        (tmp_path / "tasks.json").write_text(json.dumps(config))
        return nc.hub_round(panel, tmp_path / "tasks.json", **{"locations": example_hub.locations()} | choices)

    return make


def model_tasks(config):
    return config["rounds"][0]["model_tasks"]


def test_one_command_writes_every_target_and_a_report(invoke, tmp_path, config):
    example_hub.write_hub(tmp_path)
    words = ["submit", "target-data/admissions.csv", "--tasks", "hub-config/tasks.json", "--model", "ridge"]
    result = invoke(*words, "-o", "model-output/team-model", "--report", "week.html")
    assert result.returncode == 0, result
    text = Path(f"model-output/team-model/{ROUND}-team-model.csv").read_text()
    found = validate(text, config)
    assert len(found) == 5 * (3 + 3 + 3 + 1 + 1)  # places × (quantiles, samples and trends at 3 horizons, and peaks)
    page = Path("week.html").read_text()
    assert f"<h1>Round {ROUND}: wk inc fever</h1>" in page and '"node":"Cedra"' in page and '"node":"05"' not in page

    assert invoke(*words, "-o", "model-output/team-model", "--format", "parquet").returncode == 0
    written = pq.read_table(f"model-output/team-model/{ROUND}-team-model.parquet")
    assert (
        " ".join(map(str, written.schema.types)) == "date32[day] string int32 string date32[day] string string double"
    )
    np.testing.assert_allclose(written["value"], [float(line.split(",")[-1]) for line in text.splitlines()[1:]])


def test_every_target_is_read_off_the_same_paths(plan, model, config):
    week = plan()
    found = validate(week.submission(model).to_csv(), config)
    forecast = model.forecast(week.panel, 12)  # to the last week that a peak may fall in
    paths = np.concatenate(list(forecast.batches()))[:, 0, :, :, 0]
    for node, (code, people) in enumerate(zip([*CODES, "all"], [*PEOPLE, PEOPLE.sum()], strict=True)):
        for horizon, (small, large) in RATES.items():
            quantiles = found["wk inc fever", "quantile", code, str(horizon)]
            assert list(quantiles.values()) == list(forecast.quantiles(LEVELS)[:, 0, horizon, node, 0].round())
            change = paths[:, horizon, node] - WIDE[code].iloc[-1]
            rate = np.abs(change) * 1e5 / people
            band = np.where((rate < small) | (np.abs(change) < 10), 0, np.where(rate < large, 1, 2)) * np.sign(change)
            chances = found["wk fever rate change", "pmf", code, str(horizon)]
            expected = [np.mean(band == each) for each in range(-2, 3)]
            np.testing.assert_allclose([chances[name] for name in TRENDS], expected, atol=1e-3)
        seen = WIDE.loc["2024-11-23":, code].to_numpy()
        season = np.hstack([np.tile(seen, (len(paths), 1)), paths[..., node]])
        sizes = list(found["peak inc fever", "quantile", code, "NA"].values())
        assert sizes == list(np.quantile(season.max(1), LEVELS).round()) and sizes[0] >= seen.max()
        when = np.bincount(season.argmax(1), minlength=19) / len(season)
        np.testing.assert_allclose(list(found["peak week fever", "pmf", code, "NA"].values()), when, atol=3e-3)
    samples = {code: list(found["wk inc fever", "sample", code, "2"].values()) for code in [*CODES, "all"]}
    assert samples.pop("all") == list(np.sum(list(samples.values()), 0))


def test_a_past_round_sees_only_what_was_reported_by_then(plan):
    counts = ADMISSIONS[["date", "location", "value"]]
    first = counts[counts["date"] <= "2024-12-14"].assign(as_of="2024-12-18")
    versions = nc.Panel.from_frame(pd.concat([first, counts.assign(value=counts["value"] + 1, as_of="2025-01-08")]))
    for panel in (PANEL, versions):
        week = plan(panel, reference_date="2024-12-21")
        np.testing.assert_array_equal(week.panel.values[0, ..., 0], WIDE.loc[:"2024-12-14"])


def test_late_data_is_forecast_across_the_gap(plan, model, config):
    week = plan(reference_date="2025-01-18")
    found = validate(week.submission(model).to_csv(), config)
    assert week.horizon == 4
    assert {key[3] for key in found if key[0] == "wk inc fever"} == {"-1", "0", "1", "2"}
    assert {key[3] for key in found if key[0] == "wk fever rate change"} == {"0", "1", "2"}


def test_a_required_week_that_has_passed_is_what_was_seen(plan, model, config):
    model_tasks(config)[0]["task_ids"]["horizon"] = {"required": [-2, -1, 0], "optional": None}
    found = validate(plan().submission(model).to_csv(), config)
    assert set(found["wk inc fever", "quantile", "05", "-2"].values()) == {WIDE["05"].iloc[-2]}


def test_another_kind_of_hub(plan, model, config):
    """Rounds on Wednesdays, an age group, a region, rates from counts, and the other output types."""
    chance = {"minimum": 0, "maximum": 1}
    points = {"mean": output(None, minimum=0), "median": output(None, True, type="integer")}
    model_tasks(config)[:] = [
        task("inc fever", "discrete", "count", points),
        task("fever rate", "continuous", "cases per 100k", {"cdf": output([2, 6.5, 9], **chance)}),
        task("fever rate category", "ordinal", "per 100 000", {"pmf": output(["high", "mid", "low"], **chance)}),
    ]
    config["rounds"][0]["round_id"] = "origin_date"
    for each in model_tasks(config):
        del each["task_ids"]["reference_date"]
        each["task_ids"] |= {
            "origin_date": optional(weeks("2025-01-01", "2025-01-29")),
            "horizon": {"required": [1, 2]},
            "age": optional(["0-17", "18+"]),
            "location": {"required": ["west"], "optional": CODES},
        }
    places = pd.concat([example_hub.locations(), pd.DataFrame({"location": ["west"], "population": PEOPLE[:2].sum()})])
    choices = {"groups": {"west": CODES[:2]}, "task_ids": {"age": "18+"}, "bands": [2, 6.5], "locations": places}
    with pytest.raises(nc.NodecastError, match=r"Wednesday 2025-01-08.*Saturday 2025-01-04.*--horizon-zero"):
        plan(**choices)
    with pytest.warns(nc.NodecastWarning, match="'all' are none of the hub's"):
        submission = plan(horizon_zero="2025-01-04", **choices).submission(model)
    found = validate(submission.to_csv(), config)
    assert set(submission.table["target_end_date"].astype(str)) == {"2025-01-11", "2025-01-18"}
    west = np.concatenate(list(submission.forecast.batches()))[:, 0, 0, :2, 0].sum(1)
    assert found["inc fever", "mean", "west", "1"]["NA"] == pytest.approx(west.mean())
    below = np.mean(west / PEOPLE[:2].sum() * 1e5 <= 6.5)
    assert 0.05 < below < 0.95 and found["fever rate", "cdf", "west", "1"]["6.5"] == pytest.approx(below)
    assert found["fever rate category", "pmf", "west", "1"]["high"] == pytest.approx(1 - below, abs=1e-3)


def test_variables_go_to_the_targets_of_their_names(plan, config):
    shares = {"quantile": output(LEVELS, minimum=0, maximum=1)}
    model_tasks(config)[1:] = [task("share of visits", "continuous", "proportion", shares)]
    rows = ADMISSIONS.rename(columns={"value": "wk inc fever"}).assign(
        **{"share of visits": ADMISSIONS["weekly_rate"] / 99}
    )
    rows = rows.melt(["date", "location"], ["wk inc fever", "share of visits"], "target", "observation")
    week = plan(nc.Panel.from_frame(rows))
    submission = week.submission(nc.fit(week.panel, week.horizon, model="last-value", progress=False))
    found, now = validate(submission.to_csv(), config), ADMISSIONS.iloc[-1]
    assert submission.forecast.totals == ("all",)
    assert found["wk inc fever", "quantile", "all", "0"]["0.5"] == pytest.approx(now["value"], rel=0.05)
    assert found["share of visits", "quantile", "all", "0"]["0.5"] == pytest.approx(now["weekly_rate"] / 99, rel=0.05)


@pytest.mark.parametrize("names", [["1", "2", "5", "7", "ALL"], [*example_hub.NAMES, "Everywhere"]])
def test_nodes_may_go_by_other_names(plan, names):
    assert plan(nc.Panel.from_array(WIDE, WIDE.index, names)).locations.codes == (*CODES, "all")


@pytest.mark.parametrize(("above", "mark"), [("sep=;\n", "."), ("Places\n\n", " "), ("", ",")])
def test_locations_as_a_spreadsheet_saves_them(plan, tmp_path, above, mark):
    table = example_hub.locations()
    table["population"] = [f"{people:,}".replace(",", mark) for people in table["population"]]
    (tmp_path / "places.csv").write_text(above + table.to_csv(sep=";", index=False))
    week = plan(locations=tmp_path / "places.csv")
    assert week.locations.populations.tolist() == [*PEOPLE, PEOPLE.sum()] and week.node_names["02"] == "Borea"


def test_what_tasks_json_does_not_say_is_not_guessed(plan, config):
    with pytest.warns(nc.NodecastWarning, match="'wk fever rate change' is left out.*--bands"):
        plan(locations=example_hub.locations().iloc[:, :-1])
    with pytest.warns(nc.NodecastWarning, match="'wk fever rate change' is left out.*populations"):
        plan(locations=None, bands=[1, 2])
    trend = plan(bands={0: [1, 2], None: [3, 4]}).entries[1]
    assert trend.edges.tolist() == [[-2, -1, 1, 2], [-4, -3, 3, 4], [-4, -3, 3, 4]] and trend.least_change == 0

    model_tasks(config)[3]["output_type"]["pmf"] = output(weeks("2025-11-22", "2026-03-28"))
    with pytest.warns(nc.NodecastWarning, match="'peak week fever' is left out.*another season"):
        assert "the peak from 2024-11-23 to 2025-03-29" in plan().describe()
    assert len(plan(season=("2025-11-22", "2026-03-28")).entries) == 4

    model_tasks(config).append(task("wk inc cough", "continuous", "count", {"quantile": output(LEVELS)}))
    with pytest.raises(nc.NodecastError, match="any of the hub's targets 'wk inc fever', 'wk inc cough'"):
        plan()
    assert [entry.target.name for entry in plan(targets="wk inc cough").entries] == ["wk inc cough"]


@pytest.mark.parametrize(
    "choices, message",
    [
        ({"reference_date": "2025-01-10"}, "no round on 2025-01-10. The nearest is on 2025-01-11"),
        ({"reference_date": "soon"}, "not a date"),
        ({"panel": PANEL.select(lengths=100)}, "no round follows it closely: the next is on 2024-11-23"),
        ({"panel": nc.Panel.from_array(WIDE)}, "evenly spaced dates"),
        ({"panel": nc.Panel.from_array(WIDE, WIDE.index, list("vwxyz"))}, "None of the nodes"),
        ({"panel": nc.Panel.from_array(WIDE / 7, WIDE.index, list(WIDE))}, "none of the hub's targets"),
        (
            {"panel": nc.Panel.from_array(WIDE, pd.date_range(end="2025-01-10", periods=120), list(WIDE))},
            "by the week, and the data has a step of 1 day",
        ),
        ({"panel": nc.Panel.from_frame(WIDE.cumsum(), kinds="cumulative")}, "none of the hub's targets"),
        ({"targets": "wk inc fevr"}, "Did you mean 'wk inc fever'"),
        ({"skip": "samples"}, "Did you mean 'sample'"),
        ({"skip": "quantile"}, "requires 'quantile' for 'wk inc fever'"),
        ({"bands": [1, 2, 3]}, "has 5 categories"),
        ({"bands": {0: [1, 2]}}, "not given for horizon 1"),
        ({"season": ("2025-03-01", "2025-01-01")}, "its first date and its last"),
        ({"locations": "nowhere.csv"}, "There is no file"),
    ],
)
def test_what_cannot_be_met_is_refused_before_any_fit(plan, choices, message):
    with pytest.raises(nc.NodecastError, match=message):
        plan(**choices)


@pytest.mark.parametrize("text", ["", "<html>", "[]", '{"rounds": [{"round_id": "x"}]}', '{"rounds": []}'])
def test_a_file_that_is_no_tasks_json(text, tmp_path):
    (tmp_path / "tasks.json").write_text(text)
    with pytest.raises(nc.NodecastError, match=r"^tasks\.json "):
        nc.hub_round(PANEL, tmp_path / "tasks.json")


def test_a_file_is_named_after_its_round(plan, model, tmp_path):
    submission = plan(skip=["sample", "peak inc fever", "peak week fever"]).submission(model)
    for name, message in (("2025-01-04-a-b.csv", "not named after"), ("a.xlsx", "End its name"), ("a-b", "no folder")):
        with pytest.raises(nc.NodecastError, match=message):
            submission.write(tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["tasks.json"]


def test_the_check_finds_each_kind_of_fault(plan, model, config):
    model_tasks(config)[0]["task_ids"]["location"] = {"required": ["01"], "optional": ["all", *CODES[1:]]}
    week = plan(skip=["peak inc fever", "peak week fever"])
    table = Rows(week.calendar, week.locations, model.forecast(week.panel)).table(week.entries)
    sample, chance = (table["output_type"].eq(kind).idxmax() for kind in ("sample", "pmf"))

    def changed(row, column, value):
        copy = table.copy()
        copy.loc[row, column] = value
        return copy

    for faulty, message in (
        (changed(0, "value", -1), "leave the range"),
        (changed(0, "value", 1e6), "do not rise"),
        (changed(0, "output_type_id", 0.03), "not listed"),
        (changed(sample, "value", 1.5), "not whole"),
        (changed(sample, "output_type_id", "much too long"), "more than 6 characters"),
        (changed(chance, "value", 0.9), "do not sum to 1"),
        (table.drop(0), "lack some of"),
        (table.drop(sample), "do not number from 20 to 20"),
        (table[table["location"] != "01"], "lacks .*location '01'"),
        (table[table["output_type"] != "quantile"], "lacks .*'quantile'"),
        (pd.concat([table, changed(0, "location", "99")[:1]], ignore_index=True), "no task has .*'99'"),
        (pd.concat([table, table[:1]], ignore_index=True), "stands twice"),
    ):
        with pytest.raises(nc.NodecastError, match=message):
            check_submission(faulty, week.calendar.rounds.tasks, "reference_date")
    with pytest.raises(nc.NodecastError, match="would not meet"):
        replace(week, entries=(replace(week.entries[0], outputs=week.entries[0].outputs[1:]),)).submission(model)
