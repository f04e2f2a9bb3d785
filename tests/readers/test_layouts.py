"""A layout must explain its table, and a flag that a message offers must lead to a right reading."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

import nodecast as nc

DAYS = pd.date_range("2024-03-10", periods=16)


def noise(*shape):
    return np.random.default_rng(0).poisson(30, shape)


def long_table(**keys):
    rows = pd.MultiIndex.from_product([*keys.values(), DAYS], names=[*keys, "date"]).to_frame(index=False)
    return rows.assign(y=noise(len(rows)))


def csv(frame):
    return frame.to_csv(index=False)


@pytest.mark.parametrize("name", ["ID", "T", "Run", "state", "mouse", "MO", "Month", "NO"])
def test_a_node_may_have_the_name_of_a_key(name, read):
    table = pd.DataFrame(noise(16, 2) // 5, columns=[name, "b"]).assign(date=DAYS)
    np.testing.assert_array_equal(read(csv(table)).values[0, ..., 0], table[[name, "b"]])


def test_a_temperature_is_not_the_time(read):
    table = pd.DataFrame({"T": np.sin(np.arange(40) / 2).round(3), "rain": noise(40)})
    assert read(csv(table)).nodes == ("T", "rain")
    assert read(csv(table.assign(T=range(40)))).nodes == ("rain",)


@pytest.mark.parametrize("subject", ["P", 7])
def test_one_subject_is_a_run(subject, read):
    panel = read(csv(pd.DataFrame(noise(16, 2), columns=["a", "b"]).assign(time=range(16), subject=subject)))
    assert (panel.runs, panel.nodes) == ((str(subject),), ("a", "b"))


def test_a_key_that_follows_from_another_is_left_out(read):
    table = long_table(site=["a", "b", "c"]).assign(
        experiment=lambda rows: rows["site"].eq("a").map({True: "x", False: "y"})
    )
    assert read(csv(table)).values.shape == (1, 16, 3, 1)


def test_a_remark_does_not_turn_a_double_into_a_node(read):
    table = long_table(site=["a", "b"]).assign(remark="final")
    with pytest.raises(nc.NodecastError, match="Line 34 is a duplicate of line 5"):
        read(csv(pd.concat([table, table.iloc[[3]].assign(remark="draft")])))


def test_fixed_columns_are_forecast_only_on_request(read):
    text = csv(long_table(site=["a", "b"]).assign(height=lambda rows: rows["site"].map({"a": 3, "b": 9}), deaths=0))
    assert read(text).variables == ("y", "deaths")
    assert read(text, static="height").roles.static == ("height",)
    assert read(text, targets="height").roles.targets == ("height",)


@pytest.mark.parametrize("slip", ["ST. ÉLOI", "St. E\u0301loi", "St Éloi", "St. Éloi.", "St.  Éloi*"])
def test_a_name_spelt_two_ways_is_one_node(slip, read):
    table = long_table(town=["St. Éloi", "Vas"])
    with pytest.warns(nc.NodecastWarning, match="read as one"):
        panel = read(csv(table.assign(town=table["town"].mask(table.index == 3, slip))))
    assert panel.nodes == ("St. Éloi", "Vas")
    np.testing.assert_array_equal(panel.values, read(csv(table)).values)


def test_alike_names_that_share_times_stay_apart(read):
    with pytest.warns(nc.NodecastWarning, match="'Abc' and 'ABC' are nearly the same"):
        assert len(read(csv(long_table(gene=["Abc", "ABC"]))).nodes) == 2
    assert len(read(csv(long_table(node=["A+", "A-", "1.5", "1-5"]))).nodes) == 4


GROWING = [round(10 * 1.01**day) for day in range(520)]
KEYWORDS = {"blank": "blanks"}
# Each with the shapes that the remedies in its message give.
UNSURE = {
    "nodes or runs": (
        csv(long_table(plot=["a", "b"]).assign(z=noise(32) + 99, y=range(32))),
        {(1, 16, 2, 2), (2, 16, 2, 1)},
    ),
    "a numbered group": (csv(long_table(site=["a", "b"], dose=[0, 5, 9])), {(1, 16, 6, 1), (3, 16, 2, 1)}),
    "an unknown name for the time": (
        csv(long_table(site=["a", "b"]).assign(date=np.tile(np.arange(16), 2)).rename(columns={"date": "generation"})),
        {(1, 16, 2, 1), (1, 16, 2, 2)},
    ),
    "a marker": ("t,a\n1,5\n2,OVRFLW\n3,7\n", {(1, 3, 1, 1)}),
    "a footnote": ("t,a\n1,5\n2,6 p\n3,7\n", {(1, 3, 1, 1)}),
    "weeks": ("year,week,a\n2026,1,5\n2026,2,6\n", {(1, 2, 1, 1)}),
    "months or weeks": ("time,a\n202401,5\n202402,6\n202403,6\n", {(1, 3, 1, 1)}),
}


def remedies(message):
    """The keywords of each way out that a message offers."""
    for offer in re.split(r",? or (?=--)", re.split("[Pp]ass ", message)[-1].rstrip(".")):
        words, keywords = shlex.split(re.split(" if | for ", offer)[0]), {}
        for flag, value in zip(words[::2], [*words[1::2], True], strict=False):
            name = KEYWORDS.get(flag[2:], flag[2:].replace("-", "_"))
            keywords[name] = [keywords[name], value] if name in keywords else value
        yield keywords


@pytest.mark.parametrize("case", UNSURE)
def test_every_offered_flag_gives_a_full_reading(case, read):
    text, shapes = UNSURE[case]
    with pytest.raises(nc.NodecastError) as refusal:
        read(text)
    assert {read(text, **keywords).values.shape for keywords in remedies(str(refusal.value))} == shapes


def test_a_node_that_needs_two_columns_is_offered_both(read):
    text = csv(long_table(country=["a", "b"], age=["old", "young"]).assign(kind="gp"))
    with pytest.raises(nc.NodecastError, match="Pass --node country --node age, or --run age"):
        read(text, node="country")
    assert read(text, node=["age", "country"]).nodes[0] == "old/a"
    assert read(text, where={"age": "old"}).nodes == ("a", "b")


@pytest.mark.parametrize("separator", [";", "\t", ","])
def test_a_late_thousands_mark_is_never_a_decimal(separator, read):
    rows = [f"{day}{separator}{count:_}" for day, count in enumerate(GROWING)]
    text = "\n".join([f"day{separator}a", *rows]).replace("_", ".")
    with pytest.raises(nc.NodecastError, match="--decimal"):
        read(text)
    np.testing.assert_array_equal(read(text, decimal=",").values.ravel(), GROWING)


def test_sentinels_are_blanks_unless_values_come_near(read):
    assert np.isnan(read("t,a\n1,5\n2,-999\n3,7\n").values[0, 1]).all()
    assert read("t,a\n1,-900\n2,-999\n3,7\n").values[0, 1] == -999
    assert read("t,a\n1,5\n2,-999\n3,7\n", blanks=()).values[0, 1] == -999
    assert read("t,a\n1,5\n2,-1\n3,low\n", blanks=["-1", "low"]).mask.sum() == 1


def test_a_folder_of_parquet_parts(tmp_path):
    table = long_table(node=["01", "02"])
    table.to_parquet(tmp_path / "parts", partition_cols=["node"])
    (tmp_path / "parts" / "_SUCCESS").touch()
    panel = nc.read(tmp_path / "parts")
    assert panel.nodes == ("01", "02")
    np.testing.assert_array_equal(panel.values[0, ..., 0].T.ravel(), table["y"])


def test_samples_join_their_times_and_treatments(read, tmp_path):
    counts = "# From a tool\n#OTU ID\tq1\tp0\tp1\tq0\ttaxonomy\n"
    counts += "rare\t0\t1\t0\t2\tk__B; p__F\nb\t3\t2\t1\t2\tk__B\na\t7\t7\t9\t6\tk__A\n"
    about = "sample-id\tsubject\tday\tweight\n#q2:types\tcategorical\tnumeric\tnumeric\n"
    about += "p0\tP\t0\t20\np1\tP\t4\t21\nq0\tQ\t0\t19\nq1\tQ\t5\t22\n"
    (tmp_path / "about.tsv").write_text(about)
    (tmp_path / "events.csv").write_text("name,start,end,subject\ndiet,3,6,Q\n")
    with pytest.raises(nc.NodecastError, match=r"samples, not times.*--samples"):
        read(counts)
    panel = read(counts, samples=tmp_path / "about.tsv", events=tmp_path / "events.csv", shares=True, top=2)
    assert (panel.runs, panel.nodes, panel.roles.known) == (("P", "Q"), ("a", "b"), ("diet",))
    np.testing.assert_array_equal(panel.times, [[0, 4], [0, 5]])
    np.testing.assert_allclose(panel.values[:, :, 0], [[[0.7, 0], [0.9, 0]], [[0.6, 0], [0.7, 1]]])
    assert read(counts, samples=tmp_path / "about.tsv", where={"subject": "Q"}).values.tolist() == [
        [[[2], [2], [6]], [[0], [3], [7]]]
    ]


def test_a_sentinel_in_one_column_spares_another(read):
    assert read("t,rain,hPa\n1,2,998.1\n2,999.9,999.9\n3,1,1001\n").mask[0, 1].ravel().tolist() == [False, True]


def test_numbered_samples_are_not_times(read):
    with pytest.raises(nc.NodecastError, match="--samples"):
        read("taxon,412,87,903,55\na,1,2,3,9\nb,4,5,6,2\n")


def test_a_date_for_each_node_does_not_hide_the_times_across(read):
    panel = read("town,updated,2024-01-01,2024-01-02\na,2024-02-01,1,2\nb,2024-02-05,3,4\n")
    assert panel.values[0, ..., 0].tolist() == [[1, 3], [2, 4]]


def test_a_time_of_day_counts_only_where_the_date_is_not_enough(read):
    visits = long_table(site=["a", "b"]).assign(time=[f"9:{minute:02}" for minute in range(32)])
    assert read(csv(visits)).values.shape == (1, 16, 2, 1)
    assert read(csv(long_table(at=["9:30", "15:30"]))).values.shape == (1, 32, 1, 1)


def test_readings_that_were_never_made_are_no_times(read):
    assert read("Time,A1\n1:00:00,5\n2:00:00,6\n0:00:00,\n0:00:00,\n").times.tolist() == [[1, 2]]
