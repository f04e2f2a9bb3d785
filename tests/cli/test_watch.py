import io

import numpy as np
import pandas as pd
import pytest

import nodecast as nc


@pytest.fixture
def flawed(weekly, tmp_path):
    table = weekly.astype({"Pest": float, "Vas": float})
    table.loc[20:23, "Pest"], table.loc[42, "Vas"] = np.nan, 10 * table.loc[42, "Vas"]
    table.to_csv(tmp_path / "flawed.csv", index=False)
    return nc.read(tmp_path / "flawed.csv")


def printed(result):
    assert result.returncode == 0, result
    return pd.read_csv(io.StringIO(result.stdout))


def test_fill_gives_what_the_library_does_in_every_format(invoke, flawed, tmp_path):
    model = nc.fit(flawed, 2, model="ridge")
    model.save(tmp_path / "m.nodecast")
    filled = model.fill(flawed)
    table = printed(invoke("fill", "flawed.csv", "--from", "m.nodecast", "--level", 90))
    pd.testing.assert_frame_equal(table.iloc[:, 2:], filled.to_frame([90]).iloc[:, 2:])
    for style in ("long", "wide"):
        assert "Filled 4 cells" in invoke("fill", "flawed.csv", "--format", style, "-o", "out.csv").stderr
        again = nc.read(tmp_path / "out.csv")
        assert again.nodes == flawed.nodes and np.array_equal(again.times, flawed.times)
        np.testing.assert_allclose(again.values, filled.values)


def test_fill_repairs_and_forecasts_blank_last_rows(invoke, flawed, weekly, tmp_path):
    with open(tmp_path / "flawed.csv", "a") as file:
        file.write("2024-07-20,,,\n")
    table = printed(invoke("fill", "flawed.csv", "--repair", 1e-3, "--model", "ridge", "--format", "wide"))
    assert table.loc[42, "Vas"] == pytest.approx(weekly.loc[42, "Vas"], rel=0.5)
    assert table.loc[80, "Pest"] == pytest.approx(200 * (1.3 + np.sin(2 * np.pi * 80 / 13)), rel=0.2)


def test_anomalies_lists_a_slip(invoke, flawed):
    result = invoke("anomalies", "flawed.csv", "--rate", 1e-3)
    assert printed(result)[["node", "time", "kind"]].to_numpy().tolist() == [["Vas", "2023-10-28", "high"]]
    assert "Listed 1 high" in result.stderr and "1 sound value in 1,000" in result.stderr
    assert printed(invoke("anomalies", "flawed.csv", "--rate", 1e-3, "--last", 4)).empty


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["anomalies", "--rate", 5], "false-alarm rate"),
        (["anomalies", "-o", "flawed.csv"], "also an input"),
        (["fill", "--repair", 0], "false-alarm rate"),
        (["fill", "--format", "wyde"], "Did you mean 'wide'"),
        (["fill", "--format", "wide", "--level", 90], "holds no intervals"),
        (["fill", "--from", "m.nodecast", "--model", "ridge"], "would ignore --model"),
    ],
)
def test_mistakes_are_refused_in_one_line(invoke, flawed, words, message):
    result = invoke(words[0], "flawed.csv", *words[1:])
    assert result.returncode == 1 and message in result.stderr and result.stderr.count("\n") == 1
