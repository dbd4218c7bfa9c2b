"""The columns of a large table, worked on side by side. Arrow and numpy do that work without the interpreter's lock."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from rulewright.machine import usable_cores

_Column = TypeVar("_Column")
_Result = TypeVar("_Result")

_LEAST_ROWS = 50_000  # On fewer, most of the time goes in Python, and threads only wait for each other.
_MOST_THREADS = 8  # Each holds a few copies of its column.


def map_columns(job: Callable[[_Column], _Result], columns: Iterable[_Column], rows: int) -> list[_Result]:
    """Each column's result, in order. The error that is raised is the first column's that has one."""
    if rows < _LEAST_ROWS or usable_cores() == 1:
        return list(map(job, columns))
    with ThreadPoolExecutor(min(usable_cores(), _MOST_THREADS)) as pool:
        return list(pool.map(job, columns))
