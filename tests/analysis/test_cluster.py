"""Real Dask processes on this machine. The scheduler cannot import nodecast."""

import os
import socket
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest
from distributed import Client

import nodecast as nc
from nodecast.analysis import cluster
from nodecast.analysis.cluster import Lost
from nodecast.analysis.jobs import run_jobs


class Dask:
    def __init__(self, folder):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.folder, self.address, self.processes = folder, f"tcp://127.0.0.1:{port}", []
        self.scheduler = self.start(["scheduler", "--port", str(port)], "raise ImportError")
        self.wait_for(0)

    def start(self, words, fake_nodecast=None):
        environment = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"}
        if fake_nodecast:
            fake = self.folder / str(len(self.processes))
            fake.mkdir()
            (fake / "nodecast.py").write_text(fake_nodecast)
            environment["PYTHONPATH"] = str(fake)
        quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        words = [Path(sys.executable).with_name("dask"), *words, *quiet]
        self.processes.append(subprocess.Popen(words, cwd=self.folder, env=environment, stderr=subprocess.DEVNULL))
        return self.processes[-1]

    def add_workers(self, count, fake_nodecast=None):
        words = ["worker", self.address, "--nthreads", "1", "--no-nanny"]
        workers = [self.start(words, fake_nodecast) for _ in range(count)]
        self.wait_for(count)
        return workers

    def wait_for(self, workers):
        with Client(self.address, timeout=60, set_as_default=False) as client:
            if workers:
                client.wait_for_workers(workers, timeout=60)


@pytest.fixture
def dask(tmp_path):
    dask = Dask(tmp_path)
    yield dask
    for process in dask.processes:
        process.kill()
        process.wait()


@pytest.mark.filterwarnings("ignore:Only about")
def test_a_cluster_gives_the_local_results_though_a_worker_is_killed(dask, counts):
    def slow_fit(horizon):
        time.sleep(0.3)
        return nc.fit(counts, horizon, model="ridge").forecast(counts).values.sum()

    workers, remote = dask.add_workers(2), {}
    for position, result in run_jobs(slow_fit, range(1, 9), dask.address):
        remote[position] = result
        if len(remote) == 3:
            workers[0].kill()
    assert remote == dict(run_jobs(slow_fit, range(1, 9)))
    backtest = partial(nc.backtest, counts, 4, "seasonal", folds=2)
    assert backtest(scheduler=dask.address).to_frame().equals(backtest().to_frame())


def test_a_job_that_kills_its_workers_loses_only_itself(dask):
    dask.add_workers(3)
    results = dict(run_jobs(lambda job: os._exit(1) if job == 0 else -job, range(6), dask.address))
    assert results == {0: Lost.KILLED, **{job: -job for job in range(1, 6)}}
    with pytest.raises(FileNotFoundError):
        list(run_jobs(open, ["no such file"], dask.address))


@pytest.mark.filterwarnings("ignore:The Dask scheduler at .* has no workers")
@pytest.mark.parametrize("victim", ["worker", "scheduler"])
def test_finished_jobs_outlast_the_cluster(victim, dask, monkeypatch):
    monkeypatch.setattr(cluster, "WORKER_SECONDS", 1)
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 2)
    (worker,) = dask.add_workers(1)
    results = run_jobs(time.sleep, [0, 60], dask.address)
    assert next(results) == (0, None)
    (worker if victim == "worker" else dask.scheduler).kill()
    assert list(results) == [(1, Lost.ABANDONED)]


def test_a_cluster_without_workers_or_with_another_nodecast_is_refused(dask, monkeypatch):
    monkeypatch.setattr(cluster, "WORKER_SECONDS", 0.5)
    with pytest.warns(nc.NodecastWarning, match="no workers"), pytest.raises(nc.NodecastError, match="`dask worker"):
        list(run_jobs(abs, [1], dask.address))
    dask.add_workers(1, "__version__ = '0.0.1'")
    with pytest.raises(nc.NodecastError, match=r"has nodecast 0\.0\.1"):
        list(run_jobs(abs, [1], dask.address))
