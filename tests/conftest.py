import os
import subprocess
import sys
import tempfile
from unittest import mock

# Tests and the commands that they start share compiled programs. This must be set before JAX is imported.
os.environ.setdefault("NODECAST_TEST_CACHE", tempfile.mkdtemp(prefix="nodecast-tests-"))
os.environ["XDG_CACHE_HOME"] = os.environ["NODECAST_TEST_CACHE"]
os.environ["JAX_COMPILATION_CACHE_DIR"] = os.path.join(os.environ["NODECAST_TEST_CACHE"], "compiled")
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the test workers already take every core

import numpy as np
import pandas as pd
import pytest
import strictness
from hypothesis import settings

strictness.install("nodecast")

import nodecast as nc
from nodecast.cli import main

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

# An older Matplotlib calls pyparsing by deprecated names.
STRICT_WARNINGS = pytest.mark.filterwarnings("error", "ignore::pyparsing.PyparsingDeprecationWarning")


@pytest.fixture
def command(tmp_path):
    """Run `nodecast` in a new process, in the test's folder."""

    def run(*arguments, **environment):
        words = [sys.executable, "-m", "nodecast", *map(str, arguments)]
        text = {"encoding": "utf-8", "errors": "replace"}
        return subprocess.run(words, cwd=tmp_path, env=os.environ | environment, capture_output=True, **text)

    return run


@pytest.fixture
def invoke(tmp_path, monkeypatch, capfd):
    """Like `command`, but in this process, which is quicker."""

    def run(*arguments):
        words = ["nodecast", *map(str, arguments)]
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", words)
        capfd.readouterr()
        with mock.patch.dict(os.environ), mock.patch("signal.signal"), pytest.raises(SystemExit) as ending:
            main()
        return subprocess.CompletedProcess(words, ending.value.code, *capfd.readouterr())

    return run


@pytest.fixture(scope="session")
def weekly():
    """Three noisy series of counts with a season of 13 weeks, as a wide table."""
    rng = np.random.default_rng(0)
    rates = np.array([40, 200, 15]) * (1.3 + np.sin(2 * np.pi * np.arange(80) / 13))[:, None]
    frame = pd.DataFrame(rng.poisson(rates), columns=["Győr", "Pest", "Vas"])
    return frame.assign(date=pd.date_range("2023-01-07", periods=80, freq="7D"))[["date", "Győr", "Pest", "Vas"]]


@pytest.fixture(scope="session")
def counts(weekly):
    return nc.Panel.from_frame(weekly)


@pytest.fixture(scope="session")
def counts_model(counts):
    return nc.fit(counts, 4)


@pytest.fixture(scope="session")
def small_runs():
    return nc.simulate("regulatory", nodes=8, runs=24, steps=20, p=0.4)


@pytest.fixture(scope="session")
def covid_reports(tmp_path_factory):
    """Daily reports in which deaths rise by 2 and 5 a day, with a ship, a blank, and the column that JHU renamed."""
    folder = tmp_path_factory.mktemp("reports")
    for number, day in enumerate(pd.date_range("2020-08-01", "2020-12-31"), 1):
        confirmed = np.array([100, 300, 1]) * number
        table = {
            "Province_State": ["Ohio", "Iowa", "Diamond Princess"],
            "FIPS": [39, 19, 88888],
            "Confirmed": confirmed,
        }
        table |= {
            "Deaths": np.array([2, 5, 0]) * number,
            "Recovered": [number, None, 0],
            "Testing_Rate": number,
            "Incident_Rate": confirmed / 10,
        }
        table["Mortality_Rate" if day.month < 11 else "Case_Fatality_Ratio"] = 2
        pd.DataFrame(table).to_csv(folder / f"{day:%m-%d-%Y}.csv", index=False)
    return folder
