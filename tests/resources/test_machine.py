"""Defaults follow the cgroup, not the host."""

import os
import sys

import pytest

import mapreduce as mr
from mapreduce.resources import machine
from mapreduce.resources.sizes import GIB, MIB

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="cgroups are Linux's")
V1 = "5:memory:/pod/job\n4:cpu,cpuacct:/pod/job\n3:cpuset:/other\n1:name=systemd:/\n"
V2 = "0::/pod/job\n"
V1_NO_LIMIT = 9223372036854771712


@pytest.fixture
def host(tmp_path, monkeypatch):
    """Return a function that fills in the files of a host with 64 CPUs and 100G available."""

    def write(path, content):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f"{content}\n".replace("\n\n", "\n"))

    def describe(membership, files):
        write("proc/self/cgroup", membership)
        for name, content in files.items():
            write(f"sys/fs/cgroup/{name}", content)

    write("proc/meminfo", f"MemTotal: {128 * MIB} kB\nMemAvailable: {100 * MIB} kB")
    monkeypatch.setattr(machine, "_ROOT", str(tmp_path))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    return describe


def quota(group, microseconds):
    return {f"cpu/{group}cpu.cfs_quota_us": microseconds, f"cpu/{group}cpu.cfs_period_us": 100_000}


def v1_memory(group, limit, use):
    return {
        f"memory/{group}memory.limit_in_bytes": limit,
        f"memory/{group}memory.usage_in_bytes": use,
    }


def v2_memory(group, limit, use):
    return {f"{group}memory.max": limit, f"{group}memory.current": use}


def test_without_cgroups_the_host_counts(host):
    assert (machine.cpus(), machine.available_memory()) == (64, 100 * GIB)


@pytest.mark.parametrize(
    ("membership", "files", "cpus"),
    [
        (V2, {"pod/job/cpu.max": "max 100000"}, 64),
        (V2, {"pod/job/cpu.max": "250000 100000"}, 3),
        (V2, {"pod/job/cpu.max": "1000 100000"}, 1),
        (V2, {"pod/job/cpu.max": "9900000 100000"}, 64),
        (V2, {"pod/job/cpu.max": "800000 100000", "pod/cpu.max": "100000 50000"}, 2),
        (V2, {"pod/sibling/cpu.max": "100000 100000"}, 64),
        ("0::/", {"cpu.max": "400000 100000"}, 4),
        (V1, quota("pod/job/", -1), 64),
        (V1, quota("pod/job/", -1) | quota("pod/", 200_000), 2),
        (V1, quota("", 300_000), 3),  # a container sees its own group as the root
    ],
)
def test_cpus(host, membership, files, cpus):
    host(membership, files)
    assert machine.cpus() == cpus


V1_CACHE = f"active_file 1\ntotal_active_file {GIB}\ntotal_inactive_file {GIB}"
V2_CACHE = f"file {3 * GIB}\nshmem {GIB}\ninactive_file {GIB}\nactive_file {GIB}"


@pytest.mark.parametrize(
    ("membership", "files", "gibibytes"),
    [
        (V2, v2_memory("pod/job/", "max", GIB), 100),
        (V2, v2_memory("pod/job/", 4 * GIB, GIB), 3),
        (V2, v2_memory("pod/job/", 4 * GIB, 4 * GIB) | {"pod/job/memory.stat": V2_CACHE}, 2),
        (V2, v2_memory("pod/job/", 8 * GIB, GIB) | v2_memory("pod/", 9 * GIB, 7 * GIB), 2),
        (V2, v2_memory("pod/job/", "max", GIB) | {"pod/job/memory.high": 6 * GIB}, 5),
        (V1, v1_memory("pod/job/", V1_NO_LIMIT, GIB), 100),
        (V1, v1_memory("", 4 * GIB, 3 * GIB) | {"memory/memory.stat": V1_CACHE}, 3),
        (V1, v1_memory("pod/job/", V1_NO_LIMIT, GIB) | v1_memory("pod/", 2 * GIB, GIB), 1),
    ],
)
def test_available_memory(host, membership, files, gibibytes):
    host(membership, files)
    assert machine.available_memory() == gibibytes * GIB


@pytest.mark.parametrize(("use", "memory", "workers"), [(0, 2 * GIB, 3), (5 * GIB, 128 * MIB, 1)])
def test_a_job_takes_half_of_what_its_cgroup_has(host, use, memory, workers):
    host(V2, v2_memory("pod/", 4 * GIB, use) | {"pod/cpu.max": f"{workers}00000 100000"})
    stats = mr.run(mr.items([])).stats
    assert (stats["memory"], stats["workers"]) == (memory, workers)


@pytest.mark.parametrize(("kind", "is_memory"), [("tmpfs", True), ("ramfs", True), ("ext4", False)])
def test_file_systems_in_memory_are_known(host, tmp_path, kind, is_memory):
    device = tmp_path.stat().st_dev
    host("0::/", {})
    (tmp_path / "proc/self/mountinfo").write_text(
        "20 1 999:9 / /run rw - tmpfs tmpfs rw\n"
        f"21 1 {os.major(device)}:{os.minor(device)} / /a\\040b rw shared:1 - {kind} none rw\n"
    )
    assert machine.is_in_memory(str(tmp_path)) == is_memory
