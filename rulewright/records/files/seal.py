"""Telling a file that is just as we wrote it, and so may be replaced, from one that may hold somebody's edits.

The seal is a checksum kept in the last digits of the file's modification time, which any save sets anew. So it serves
every format and system, and adds nothing to the file or beside it. Where the digits are lost, as in a checkout or on a
disk with a coarse clock, the file counts as edited, which is the safe mistake.
"""

from __future__ import annotations

import os
import zlib
from contextlib import suppress
from pathlib import Path

_TICK_NS = 100  # The finest time that Windows keeps.
_SPAN_NS = 100_000_000  # Sealing moves the time by less than this. An edit passes for sealed once in a million.
_CHECKED_BYTES = 1 << 20  # The time itself shows an edit, so a large file need not be read through.


def seal(path: Path) -> None:
    """Mark a file that has just been written."""
    with suppress(OSError):  # Some shared drives let no time be set.
        os.utime(path, ns=(path.stat().st_atime_ns, _sealed_time(path)))


def is_sealed(path: Path) -> bool:
    """Whether the file is as it was when it was sealed."""
    return path.stat().st_mtime_ns == _sealed_time(path)


def _sealed_time(path: Path) -> int:
    status = path.stat()
    start = status.st_mtime_ns - status.st_mtime_ns % _SPAN_NS
    with path.open("rb") as file:
        checksum = zlib.crc32(f"{start} {status.st_size} ".encode() + file.read(_CHECKED_BYTES))
    # At least one tick, so that a time which has lost its last digits is never a seal.
    ticks = 1 + checksum % (_SPAN_NS // _TICK_NS - 1)
    return start + ticks * _TICK_NS
