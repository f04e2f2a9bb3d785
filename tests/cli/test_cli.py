import io
import subprocess
import sys
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import nodecast as nc
from nodecast.cli.options import MODEL_NAMES
from nodecast.cli.research import DYNAMICS as DYNAMICS_HELP
from nodecast.forecasters.registry import MODELS
from nodecast.simulation.dynamics import DYNAMICS


@pytest.mark.filterwarnings("ignore:Only about")
def test_fit_then_forecast_in_a_new_process_gives_the_same_table(command, data, counts, tmp_path):
    fitting = command("fit", data, "--horizon", 4, "-o", "m.nodecast")
    assert "wide table, time in 'date': 80 times × 3 nodes" in fitting.stderr and "auto chose" in fitting.stderr
    command("forecast", data, "--from", "m.nodecast", "-o", "out.csv", "--report", "out.html")
    table, expected = pd.read_csv(tmp_path / "out.csv"), nc.fit(counts, 4).forecast(counts).to_frame()
    np.testing.assert_allclose(table.iloc[:, 2:], expected.iloc[:, 2:])
    assert "<select" in (tmp_path / "out.html").read_text()


def test_a_forecast_goes_to_standard_output_in_utf_8(command, data, weekly):
    result = command("forecast", data, "--horizon", 4, "--model", "last-value", PYTHONIOENCODING="cp1252")
    lines = result.stdout.splitlines()
    assert len(lines) == 13 and lines[1].startswith(f"Győr,2024-07-20,{weekly['Győr'].iloc[-1]}.0,")


def test_what_if_flags_and_times(invoke, data, counts_model, tmp_path):
    counts_model.save(tmp_path / "model")
    flags = [
        "--clamp",
        "Vas=20@2024-07-27..2024-08-03",
        "--push",
        "Pest=5",
        "--cut",
        "Pest:Győr",
        "--at",
        "2024-08-03",
        "--level",
        50,
    ]
    table = pd.read_csv(io.StringIO(invoke("forecast", data, "--from", "model", *flags).stdout)).set_index("node")
    assert table.loc["Vas", ["time", "forecast", "lo-50"]].tolist() == ["2024-08-03", 20, 20] and "difference" in table


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "There is no file bad.csv"),
        ("t,a\n1,5\n2,five\n3,4\n", "Line 3, column 'a'"),
        ("t,a\n1,5\n2,6\n2,6\n", "Line 4 is a duplicate of line 3"),
        ("t,a\n1,5\n2,6\n3,4\n", "history is too short"),
    ],
)
def test_bad_input_is_one_line_and_leaves_the_output_alone(text, words, invoke, tmp_path):
    (tmp_path / "out.csv").write_text("precious")
    if text:
        (tmp_path / "bad.csv").write_text(text)
    result = invoke("forecast", "bad.csv", "--horizon", 8, "-o", "out.csv")
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and line.startswith("Error: ") and words in line
    assert (tmp_path / "out.csv").read_text() == "precious"


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("--version", 0),
        ("reproduce --list", 0),
        ("forecast data.csv --horizon 2 --model last-value", 0),
        ("forecast data.csv", 1),
        ("forecast data.csv --horizon 2 --model rigde", 1),
        ("forecast data.csv --from data.csv", 1),
        ("forecast data.csv --horizon 2 -o out.docx", 1),
        ("fit data.csv --horizon 2 -o nowhere/model", 1),
        ("backtest data.csv --horizon 40 --model ridge", 1),
        ("network missing.csv", 1),
        ("simulate weather", 1),
        ("reproduce table99", 1),
        ("demo -o data.csv", 1),
        ("predict data.csv", 2),
        ("forecast data.csv --horizon 0", 2),
        ("forecast data.csv --horizn 2", 2),
        ("fit data.csv --horizon 2", 2),
    ],
)
def test_exit_status(words, status, invoke, data):
    result = invoke(*words.split())
    assert result.returncode == status
    assert ("Error: " in result.stderr, bool(result.stdout)) == (status != 0, status == 0)


def test_an_interrupted_command_ends_with_130_and_writes_nothing(invoke, data, tmp_path, monkeypatch):
    monkeypatch.setattr("nodecast.pipeline.fitting.fit", mock.Mock(side_effect=KeyboardInterrupt))
    assert invoke("forecast", data, "--horizon", 2, "-o", "out.csv").returncode == 130
    assert [path.name for path in tmp_path.iterdir()] == [data]


@pytest.mark.parametrize(
    ("words", "flag"),
    [
        ("forecast --model ridge", "--model"),
        ("forecast --window 5", "--window"),
        ("forecast --metric mae", "--metric"),
        ("forecast --seed 0", "--seed"),
        ("forecast --option epochs=3", "--option"),
        ("forecast --horizon 2 --at 2024-07-20", "--horizon"),
        ("forecast --kind cumulative", "--kind"),
        ("forecast --known price", "--known"),
        ("forecast --target other", "--target"),
        ("forecast --different-nodes", "--different-nodes"),
        ("network --horizon 3 --window 5 --seed 1", "--window, --seed, --horizon"),
    ],
)
def test_a_saved_model_refuses_the_flags_that_it_would_ignore(words, flag, invoke, data, counts, tmp_path):
    nc.fit(counts, 2, model="last-value").save(tmp_path / "model")
    result = invoke(*words.split(), data, "--from", "model")
    assert result.returncode == 1 and f"would ignore {flag}." in result.stderr


def test_a_saved_model_takes_the_reading_flags_that_it_was_fitted_with(invoke, data):
    reading = [data, "--kind", "count", "--day-first"]
    invoke("fit", *reading, "--horizon", 2, "--model", "last-value", "-o", "model")
    assert len(invoke("forecast", *reading, "--from", "model", "--horizon", 3).stdout.splitlines()) == 10


def test_an_input_is_never_overwritten(invoke, data):
    assert "also an input" in invoke("forecast", data, "--horizon", 2, "-o", data).stderr


def test_simulate_then_backtest(invoke, tmp_path):
    invoke("simulate", "sis", "--topology", "sf", "--nodes", 12, "--runs", 6, "--steps", 30, "-o", "runs.parquet")
    panel = nc.read(tmp_path / "runs.parquet")
    np.testing.assert_array_equal(panel.values, nc.simulate("sis", "sf", 12, 6, steps=30).values)
    assert not panel.same_nodes
    result = invoke(
        "backtest",
        "runs.parquet",
        "--horizon",
        5,
        "--model",
        "ridge",
        "--per",
        "lead",
        "-o",
        "folds.csv",
        "--report",
        "report.html",
    )
    assert len(pd.read_csv(io.StringIO(result.stdout))) == 10 and "truth" in pd.read_csv(tmp_path / "folds.csv")


def test_demo(invoke, tmp_path):
    lines = invoke("demo", "--nodes", 4, "--runs", 8).stdout.splitlines()
    errors = {line.split()[0]: float(line.split()[1]) for line in lines[1:4]}
    assert errors["auto"] < errors["last-value"] / 2
    assert {path.name for path in (tmp_path / "nodecast-demo").iterdir()} == {"forecast.png", "report.html"}


def test_help_imports_nothing_heavy_and_the_library_changes_no_setting():
    script = """
import sys
from typer.testing import CliRunner
from nodecast.cli import app
assert [CliRunner().invoke(app, words).exit_code for words in ("--help", "forecast --help", "fit -x")] == [0, 0, 2]
assert not {"jax", "numpy", "pandas"} & set(sys.modules)
import jax, numpy as np, nodecast as nc
before = dict(jax.config.values), np.geterr(), np.get_printoptions()
[getattr(nc, name) for name in nc.__all__]
assert before[0].items() <= jax.config.values.items() and before[1:] == (np.geterr(), np.get_printoptions())
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("model", ["last-value", "seasonal", "ridge", "prior"])
def test_a_numpy_model_imports_nothing_heavy(model, data, tmp_path):
    script = f"""
import sys
from nodecast.cli import app
fitting = "{data} --horizon 4 --model {model}"
for words in (f"forecast {{fitting}}", f"fit {{fitting}} -o model", "forecast {data} --from model"):
    app(words.split(), standalone_mode=False)
assert not (heavy := {{"jax", "networkx", "scipy.stats", "matplotlib", "rich"}} & set(sys.modules)), heavy
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert result.returncode == 0 and len(result.stdout.splitlines()) == 26, result.stderr


def test_help_lists_every_model_and_dynamics():
    assert MODEL_NAMES.split(", ") == ["auto", *MODELS]
    assert DYNAMICS_HELP.replace(" or ", ", ").split(", ") == list(DYNAMICS)
