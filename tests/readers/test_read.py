import gzip

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import nodecast as nc
from nodecast.readers.files import open_sheet
from nodecast.readers.options import Options

DATES = pd.date_range("2024-01-06", periods=5, freq="7D")
WIDE = pd.DataFrame({"date": DATES, "Győr": [1.5, 2, 1200.25, np.nan, -5], "NA": [10.0, 20, 30, 40, 50]})
LONG = WIDE.melt("date", var_name="node")


def csv(frame, **options):
    return frame.to_csv(index=False, **options)


def assert_is_the_table(panel):
    assert panel.nodes == ("Győr", "NA")
    np.testing.assert_array_equal(panel.values[0, ..., 0], WIDE[["Győr", "NA"]])
    assert list(panel.axis.labels(panel.times)) == list(DATES)


SPELLINGS = {
    "plain": csv,
    "semicolons and decimal commas": lambda frame: csv(frame, sep=";", decimal=","),
    "quoted decimal commas": lambda frame: csv(frame, decimal=","),
    "thousands": lambda frame: csv(frame).replace("1200.25", '"1,200.25"'),
    "european thousands": lambda frame: csv(frame, sep=";", decimal=",").replace("1200,25", "1.200,25"),
    "tabs": lambda frame: csv(frame, sep="\t"),
    "pipes": lambda frame: csv(frame, sep="|"),
    "padded": lambda frame: csv(frame).replace(",", " , "),
    "all quoted": lambda frame: csv(frame, quoting=1),
    "crlf and a mark": lambda frame: "\ufeff" + csv(frame, lineterminator="\r\n"),
    "bare cr": lambda frame: csv(frame, lineterminator="\r"),
    "title": lambda frame: "Cases, by county, 2024\nSource: a lab\n\n" + csv(frame),
    "padded title": lambda frame: "Cases,,\n,,\n" + csv(frame),
    "empty rows": lambda frame: csv(frame).replace("\n", "\n\n,,\n"),
    "rows of spaces": lambda frame: csv(frame).replace("\n", "\n  \n , , \n"),
    "trailing separators": lambda frame: csv(frame).replace("\n", ",\n"),
    "day first": lambda frame: csv(frame, date_format="%d/%m/%Y"),
    "dotted": lambda frame: csv(frame, date_format="%d.%m.%y"),
    "month first": lambda frame: csv(frame, date_format="%m/%d/%Y"),
    "month names": lambda frame: csv(frame, date_format="%d %b %Y"),
    "compact dates": lambda frame: csv(frame, date_format="%Y%m%d"),
    "midnight": lambda frame: csv(frame, date_format="%Y-%m-%dT%H:%M:%S"),
    "capitals": lambda frame: csv(frame.rename(columns={"date": "DATE", "node": "Node"})),
    "newest first": lambda frame: csv(frame[::-1]),
    "row numbers": lambda frame: frame.to_csv(),
    "spelled blanks": lambda frame: csv(frame, na_rep="N/A"),
    "typeset minus": lambda frame: csv(frame).replace("-5.0", "−5.0"),
}


@pytest.mark.parametrize("frame", [WIDE, LONG], ids=["wide", "long"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_panel(frame, spelling, read):
    assert_is_the_table(read(SPELLINGS[spelling](frame)))


def test_other_layouts_and_formats(read, tmp_path):
    across = WIDE.set_index("date").T.rename_axis("name")
    assert_is_the_table(read(across.to_csv()))
    assert_is_the_table(read(across.reset_index().to_csv()))
    assert_is_the_table(read(csv(LONG.set_axis(["ds", "unique_id", "y"], axis=1))))
    assert_is_the_table(read(gzip.compress(csv(WIDE).encode()), "data.csv.gz"))
    assert_is_the_table(read(csv(WIDE).encode("utf-16"), encoding="utf-16"))
    assert_is_the_table(read(LONG.to_parquet(), "data.parquet"))
    WIDE.to_excel(tmp_path / "data.xlsx", index=False, startrow=2)
    assert_is_the_table(nc.read(tmp_path / "data.xlsx"))
    for frame in (WIDE, WIDE.set_index("date"), LONG, LONG.set_index(["node", "date"]), across):
        assert_is_the_table(nc.Panel.from_frame(frame))
    assert_is_the_table(nc.Panel.from_xarray(xr.DataArray(across.to_numpy(), {"node": ["Győr", "NA"], "time": DATES})))
    np.save(tmp_path / "data.npy", across.T)
    np.testing.assert_array_equal(nc.read(tmp_path / "data.npy").values[0, ..., 0], across.T)


@pytest.mark.parametrize("spelling", [{}, {"sep": ";", "decimal": ","}])
@pytest.mark.parametrize("row", [3, 290])
def test_a_blank_is_read_wherever_it_first_stands(read, spelling, row):
    table = pd.DataFrame(np.random.default_rng(0).random((300, 2)), columns=["a", "b"]).rename_axis("time")
    table.loc[row, "a"] = np.nan
    np.testing.assert_allclose(read(table.to_csv(na_rep="n/A", **spelling)).values[0, ..., 0], table)


def test_ids_stay_as_typed(read):
    assert read("t,fips,y\n0,007,1\n0,7,2\n0,1e3,3\n1,007,4\n1,7,5\n1,1e3,6\n").nodes == ("1e3", "007", "7")


def test_a_count_with_the_name_of_an_id_stays_a_node(read):
    assert read("day,owl,mouse\n1,3,2\n2,4,2\n3,5,1\n4,5,1\n").nodes == ("owl", "mouse")


def test_runs_come_from_a_column_or_from_restarts(read):
    named = read("Subject,Time,a,b\nP,0,1,2\nP,1,3,4\nP,3,5,6\nQ,0,7,8\nQ,0.4,9,1\n")
    restarted = read('"Time"\ta\tb\n\n0\t1\t2\n1\t3\t4\n3\t5\t6\n\n0\t7\t8\n0.4\t9\t1\n')
    assert named.runs == ("P", "Q") and list(restarted.lengths) == [3, 2]
    np.testing.assert_array_equal(named.values, restarted.values)
    np.testing.assert_array_equal(named.times, [[0, 1, 3], [0, 0.4, np.nan]])


def test_covariates_of_a_wide_table_apply_to_every_node(read):
    panel = read("day,drug,a,b\n1,0,5,6\n2,1,7,8\n", known="drug")
    assert panel.nodes == ("a", "b") and panel.roles.known == ("drug",)
    np.testing.assert_array_equal(panel.values[0, 1], [[7, 1], [8, 1]])


def test_flags_settle_what_is_ambiguous(read):
    assert read("7,9\n1,5\n3,4\n2,2\n", header=True).nodes == ("7", "9")
    assert read("7,9\n1,5\n3,4\n2,2\n", header=False).lengths[0] == 4
    text = "date,a\n01/02/2024,1\n01/03/2024,2\n"
    assert [read(text, day_first=first).axis.describe() for first in (True, False)] == [
        "a step of 1 month",
        "a step of 1 day",
    ]
    assert "2024-01-06 to 2024-01-13" in read("date,a\n45297,1\n45304,2\n", date_format="excel").describe()
    assert read("t;a\n1;1,234\n2;7\n", decimal=".").values[0, 0] == 1234


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("date,a\n", "no rows"),
        ("t,a,b\n1,2,3\n2,x,4\n3,1,1\n", "Line 3, column 'a': 'x' is not a number"),
        ("t,a,b\n1,2%,3\n2,4%,4\n", "Line 2, column 'a': '2%' is not a number"),
        ("t,a\n1,2\n2,3\n2,4\n", r"Line 4 is a duplicate of line 3 \(time 2"),
        ("t,node,y\n1,a,2\n1,b,3\n1,a,4\n", "duplicate of line 2 .*node 'a'"),
        ("t,a,a\n1,2,3\n", "'a' stands twice"),
        ("t,a\n1,2\n,3\n", "Line 3: the time is blank"),
        ("t,a\n1,2\n2,inf\n", "node 'a' at time 2 is infinite"),
        ("date,a\n2024-01-01,2\n2024-01-02,2\nTotal,4\n", "Line 4: 'Total' is not a time"),
        ("date,a\n2024-01-01,2\n2024-13-02,2\n", "Line 3: '2024-13-02' is not a time"),
        ("date,a\n01/02/2024,1\n01/03/2024,2\n", "--day-first or --month-first"),
        ("7,9\n1,5\n3,4\n", "--header or --no-header"),
        ("t;a\n1;1,234\n2;7\n", "--decimal"),
        ("t,thing,a,b\n1,x,1,2\n1,y,3,4\n", "--node thing, or --run thing"),
        ("t,plot,y\n0,1,5\n1,1,6\n0,2,7\n1,2,9\n", "'plot' may name the nodes or the runs"),
        ("date,a\n45297,1\n45304,2\n", "--date-format excel"),
        ("year,week,a\n2026,1,5\n2026,2,6\n", "--weeks iso or --weeks mmwr"),
        ("a,b\n5,2\n\n3,4\n", "Line 3 is empty"),
        ("t,Győr\n1,2\n".encode("cp1250"), "--encoding"),
    ],
)
def test_bad_tables_name_the_place_and_the_remedy(text, message, read):
    with pytest.raises(nc.NodecastError, match=message):
        read(text)


@pytest.mark.parametrize("name", ["data.parquet", "data.xlsx", "data.npy", "data.csv.gz"])
def test_a_broken_binary_file_is_a_plain_error(name, read):
    with pytest.raises(nc.NodecastError, match="cannot be read"):
        read(b"not what the name says", name)


@given(st.integers(1, 3), st.integers(2, 5), st.integers(1, 4), st.integers(1, 2), st.integers(0, 99))
def test_a_panel_survives_its_shuffled_table(runs, times, nodes, variables, seed):
    values = np.random.default_rng(seed).standard_normal((runs, times, nodes, variables))
    table = nc.Panel.from_array(values, variables=["u", "v"][:variables]).to_frame().sample(frac=1, random_state=seed)
    np.testing.assert_array_equal(nc.Panel.from_frame(table).values, values)


def test_many_columns_named_like_nodes_are_parsed_as_numbers_and_an_id_among_them_is_not(tmp_path):
    sensors = pd.DataFrame(np.arange(120).reshape(10, 12)).add_prefix("sensor ")
    sensors.assign(sensor_id=[*"123456789", "009"]).to_csv(tmp_path / "data.csv", index=False)
    frame = open_sheet(tmp_path / "data.csv", Options()).frame
    assert list(frame.select_dtypes("number")) == list(sensors) and frame["sensor_id"].iloc[-1] == "009"


def test_data_in_memory_is_pointed_to_its_own_readers():
    with pytest.raises(nc.NodecastError, match=r"not DataFrame.*Panel\.from_frame"):
        nc.read(WIDE)


def test_a_name_in_another_letter_case_is_suggested(read):
    with pytest.raises(nc.NodecastError, match=r"Did you mean 'Győr'\?"):
        read(csv(LONG), where={"node": "GYŐR"})
