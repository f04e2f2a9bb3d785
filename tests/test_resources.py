import os

import psutil
import pytest

import nodecast as nc
from nodecast import resources

MB = 10**6


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    """Make a cgroup tree of the given files, on a machine with no other limit."""
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(resources, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(resources, "OWN_CGROUPS", tmp_path / "own")

    def make(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    return make


def test_a_limit_above_the_own_group_holds_in_cgroups_2(cgroups):
    job = {"job/memory.max": 200 * MB, "job/memory.current": 150 * MB, "job/memory.stat": f"inactive_file {30 * MB}"}
    step = {"job/step/memory.max": "max", "job/step/memory.current": MB, "job/step/memory.stat": "anon 1"}
    cgroups({"own": "0::/job/step"} | job | step)
    assert resources.free_memory() == 80 * MB
    resources.require_memory(79 * MB, "This")
    with pytest.raises(nc.NodecastError, match="needs about 81 MB of memory, and 80 MB is free"):
        resources.require_memory(81 * MB, "This")


def test_a_container_on_cgroups_1_sees_its_group_as_the_root(cgroups):
    group = {"limit_in_bytes": 100 * MB, "usage_in_bytes": 60 * MB, "stat": f"total_active_file {5 * MB}"}
    own = {"own": "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n0::/"}
    cgroups(own | {f"memory/memory.{name}": content for name, content in group.items()})
    assert resources.free_memory() == 45 * MB


@pytest.mark.parametrize("kind", ["per node", "per core"])
def test_slurm_limits_memory_without_cgroups(kind, cgroups, monkeypatch):
    half = (psutil.Process().memory_info().rss // 2**20 + 200) // 2
    limits = {"MEM_PER_NODE": 2 * half} if kind == "per node" else {"MEM_PER_CPU": half, "CPUS_ON_NODE": 2}
    for name, value in limits.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert resources.free_memory() == pytest.approx(200 * 2**20, rel=0.1)


def test_the_core_count_is_the_lesser_of_the_machines_and_slurms(cgroups, monkeypatch):
    monkeypatch.setattr("loky.cpu_count", lambda: 16)
    uncached = resources.core_count.__wrapped__
    counts = [uncached()]
    for name, value in (("SLURM_CPUS_ON_NODE", 32), ("SLURM_CPUS_ON_NODE", 8), ("SLURM_CPUS_PER_TASK", 3)):
        monkeypatch.setenv(name, str(value))
        counts.append(uncached())
    assert counts == [16, 16, 8, 3]
