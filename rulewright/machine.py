"""What differs between the machines that Rulewright runs on."""

from __future__ import annotations

import math
import os
from functools import cache
from pathlib import Path, PurePath

CGROUP = Path("/sys/fs/cgroup")


@cache
def usable_cores() -> int:
    """How many cores this process may keep busy. In a container that is its CPU quota, and not the host's cores."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # versions 2 and 1 of cgroups
        try:
            quota, period = map(int, " ".join((CGROUP / name).read_text() for name in files).split())
        except (OSError, ValueError):  # There is no such file, or its quota is "max".
            continue
        if quota > 0:
            return min(cores, math.ceil(quota / period))
    return cores


def sqlite_uri(path: PurePath, mode: str) -> str:
    """The URI that opens an absolute path. SQLite takes no host, so that of a Windows share goes into the path."""
    location = path.as_uri().removeprefix("file:")
    return f"file:{location if location.startswith('///') else '//' + location}?mode={mode}"
