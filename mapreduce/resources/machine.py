"""What this machine, and the cgroups that the process is in, allow.

On Linux the figures come straight from /proc: importing psutil would add a fifth to a small job.
"""

import math
import os
import sys
from collections.abc import Iterator

lazy import psutil

_ROOT = "/"
# For cgroup versions 2 and 1: the limit, the use, and the prefix of the figures in memory.stat.
_MEMORY_FILES = (
    ("memory.max", "memory.current", ""),
    ("memory.high", "memory.current", ""),  # past this one, a job crawls
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)


def cpus() -> int:
    """Return the CPUs that affinity and cgroups allow."""
    allowed = [os.process_cpu_count() or 1]
    for group in _cgroups("cpu"):
        quota = _words(group, "cpu.max") or (
            _words(group, "cpu.cfs_quota_us") + _words(group, "cpu.cfs_period_us")
        )
        if quota and quota[0].isdigit():
            allowed.append(math.ceil(int(quota[0]) / int(quota[1])))
    return min(allowed)


def available_memory() -> int:
    """Return the bytes that can still be taken, reclaimable cache included."""
    if sys.platform != "linux":
        return psutil.virtual_memory().available
    available = [1024 * _figure(_words("proc", "meminfo"), "MemAvailable:")]
    for group in _cgroups("memory"):
        for limit_file, use_file, prefix in _MEMORY_FILES:
            limit, use = _words(group, limit_file), _words(group, use_file)
            if limit and use and limit[0].isdigit():
                stat = _words(group, "memory.stat")
                cache = sum(_figure(stat, f"{prefix}{age}_file") for age in ("active", "inactive"))
                available.append(int(limit[0]) - max(int(use[0]) - cache, 0))
    return min(available)


def resident_memory() -> int:
    """Return the bytes that this process holds now."""
    if sys.platform != "linux":
        return psutil.Process().memory_info().rss
    return int(_words("/proc/self", "statm")[1]) * os.sysconf("SC_PAGE_SIZE")


def keep_freed_buffers() -> None:
    """Stop glibc from handing back and faulting in each window's worth of memory.

    It keeps up to twice the largest block that has been freed so far.
    """
    bytes(3 << 20)


def threads() -> int | None:
    """Return how many threads this process has, native ones too, if the system tells."""
    return _figure(_words("/proc/self", "status"), "Threads:") or None


def is_in_memory(folder: str) -> bool:
    """Say whether the files in `folder` take up RAM instead of disk."""
    device = os.stat(folder).st_dev
    number = f"{os.major(device)}:{os.minor(device)}"
    return any(
        fields[2] == number and fields[fields.index("-") + 1] in ("tmpfs", "ramfs")
        for fields in map(str.split, _read("proc/self", "mountinfo").splitlines())
    )


def _cgroups(controller: str) -> Iterator[str]:
    """Yield the folders of this process's cgroup and of its parents, any of which may limit it."""
    for line in _read("proc/self", "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount = f"sys/fs/cgroup/{controller if controllers else ''}"
            names = path.rstrip("/").split("/")
            yield from (mount + "/".join(names[: depth + 1]) for depth in range(len(names)))


def _figure(words: list[str], name: str) -> int:
    return int(words[words.index(name) + 1]) if name in words else 0


def _words(folder: str, name: str) -> list[str]:
    return _read(folder, name).split()


def _read(folder: str, name: str) -> str:
    try:
        with open(os.path.join(_ROOT, folder, name), "rb", buffering=0) as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""  # each kind of system has only some of these files
