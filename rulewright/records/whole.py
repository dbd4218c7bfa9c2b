"""A file read whole, within a limit of size."""

from __future__ import annotations

from pathlib import Path

from rulewright.errors import DataError, LimitError


def read_whole(path: Path, most_bytes: int, too_large: str) -> bytes:
    """A file's bytes. Past the limit no more are read, and the error says that the file is `too_large`."""
    try:
        with path.open("rb") as file:
            content = file.read(most_bytes + 1)
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > most_bytes:
        raise LimitError(f"{path} is {too_large}, {most_bytes:,} bytes.")
    return content
