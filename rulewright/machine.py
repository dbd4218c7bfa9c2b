"""What differs between the machines that Rulewright runs on."""

from __future__ import annotations

import gc
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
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


_collector_is_paused = False


@contextmanager
def without_collecting_garbage() -> Iterator[None]:
    """For building many objects that hold no cycles. The collector would go through them again and again."""
    global _collector_is_paused
    if not gc.isenabled():  # Whoever disabled it will enable it.
        yield
        return
    gc.disable()
    _collector_is_paused = True
    try:
        yield
    finally:
        _resume_collecting()


def _resume_collecting() -> None:
    global _collector_is_paused
    if _collector_is_paused:
        _collector_is_paused = False
        gc.enable()


if hasattr(os, "register_at_fork"):  # The thread that paused the collector does not live on in a child.
    os.register_at_fork(after_in_child=_resume_collecting)


def sqlite_uri(path: PurePath, mode: str) -> str:
    """The URI that opens an absolute path. SQLite takes no host, so that of a Windows share goes into the path."""
    location = path.as_uri().removeprefix("file:")
    return f"file:{location if location.startswith('///') else '//' + location}?mode={mode}"
