"""Exports and pictures."""

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest

import nodecast as nc
from nodecast.report.tables import write_network, write_table

pytestmark = pytest.mark.filterwarnings("ignore:Only about")
NAMES = ["=SUM(A1)", "<b>x</b>", "$\\frac{ </script>"]


def test_table_nixtla_and_xarray_agree(counts, counts_model):
    forecast = counts_model.forecast(counts)
    table, nixtla, data = forecast.to_frame(), forecast.to_nixtla([80.0]), forecast.to_xarray()
    assert list(table) == ["node", "time", "forecast", "lo-80", "hi-80", "lo-95", "hi-95"]
    assert list(nixtla) == ["unique_id", "ds", "auto", "auto-lo-80", "auto-hi-80"]
    row = table.iloc[5]
    assert row["hi-80"] == nixtla["auto-hi-80"][5] == data["hi-80"].sel(node=row["node"], time=row["time"]).item()
    assert (row["node"], row["forecast"]) == ("Pest", forecast.values[0, 1, 1, 0])


def test_hubverse(counts, counts_model):
    forecast = counts_model.forecast(counts)
    table = forecast.to_hubverse("2024-07-27", "wk inc flu hosp")
    assert " ".join(table) == "reference_date target horizon target_end_date location output_type output_type_id value"
    assert table.groupby("horizon")["target_end_date"].first().astype(str).to_dict() == {
        -1: "2024-07-20",
        0: "2024-07-27",
        1: "2024-08-03",
        2: "2024-08-10",
    }
    values = table["value"].to_numpy(int).reshape(-1, 23)
    assert not (table["value"] % 1).any() and values.min() >= 0 and np.diff(values).min() >= 0
    assert max(len(str(level)) for level in table["output_type_id"]) == 5
    assert forecast.to_hubverse(levels=[70, 95])["output_type_id"].unique().tolist() == [
        "0.025",
        "0.15",
        "0.5",
        "0.85",
        "0.975",
    ]
    with pytest.raises(nc.NodecastError, match="whole number of steps"):
        forecast.to_hubverse("2024-07-25")


def test_names_stay_text_in_spreadsheets(tmp_path):
    frame = pd.DataFrame({"node": [*NAMES, "-5", "@x"], "value": -1.5})
    write_table(frame, tmp_path / "out.csv")
    write_table(frame, tmp_path / "out.xlsx")
    assert pd.read_csv(tmp_path / "out.csv")["node"].tolist() == ["'=SUM(A1)", *NAMES[1:], "-5", "'@x"]
    cell = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=SUM(A1)", "s")


def test_control_characters_are_spelt_out_in_excel_and_graphml(tmp_path):
    names, spelt = ["a\x07b", "nul\x00", "#N/A", "two\nlines"], ["a\\x07b", "nul\\x00", "#N/A", "two\nlines"]
    write_table(pd.DataFrame({"node": pd.Categorical(names), "esc\x1b": names}), tmp_path / "out.xlsx")
    columns = list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.columns)
    assert [[cell.value for cell in column] for column in columns] == [["node", *spelt], ["esc\\x1b", *spelt]]
    assert {cell.data_type for cell in columns[0]} == {"s"}
    write_network(nx.path_graph(names, nx.DiGraph), tmp_path / "out.graphml")
    assert list(nx.read_graphml(tmp_path / "out.graphml").edges) == list(nx.path_graph(spelt, nx.DiGraph).edges)
    with pytest.raises(nc.NodecastError, match="one name"):
        write_network(nx.path_graph([names[0], spelt[0]], nx.DiGraph), tmp_path / "out.graphml")


def test_a_fan_draws_the_forecast(counts, counts_model):
    forecast = counts_model.forecast(counts)
    (axis,) = forecast.plot("Pest").axes
    np.testing.assert_array_equal(axis.lines[1].get_ydata(), forecast.values[0, :, 1, 0])


def test_pictures_of_500_nodes_stay_small():
    panel = nc.Panel.from_array(np.random.default_rng(0).random((20, 500)))
    assert len(nc.fit(panel, 2, model="last-value").forecast(panel).plot().axes) == 12
    graph = nx.gnm_random_graph(500, 1500, seed=0, directed=True)
    for name in ("weight", "stability"):
        nx.set_edge_attributes(graph, 1.0, name)
    assert len(nc.plot_network(graph).axes[0].texts) == 12
    assert len(nc.plot_network(graph, "matrix").axes[0].get_xticks()) <= 40
