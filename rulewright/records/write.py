"""Results written out: whole or not at all, never over an input or an edit, and safe to open in a spreadsheet."""

from __future__ import annotations

import filecmp
import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from rulewright.errors import DataError
from rulewright.records.files.seal import is_sealed, seal
from rulewright.spelling import Setting

if TYPE_CHECKING:
    from rulewright.records.files.writers import Writer

FORMATS = ("csv", "tsv", "parquet", "jsonl", "json", "xlsx")
_ENDINGS = {"": "csv", "txt": "csv", "tab": "tsv", "pq": "parquet", "ndjson": "jsonl"}

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Destination:
    """Where a table goes, in what format, and the files that it must not overwrite. No path is standard output."""

    path: PathLike | None
    format: str | None = None
    inputs: tuple[PathLike | None, ...] = ()
    overwrite: bool = False

    def checked(self, source: PathLike | None) -> Destination:
        """This destination with one more input, once it is known that it can be written."""
        inputs = (*self.inputs, source)
        if self.path is not None and self.path != "-":
            check_output(self.path, inputs)
        return replace(self, format=output_format(self.path, self.format), inputs=inputs)

    def write(self, frame: Any) -> None:
        """Write a whole table here."""
        write_table(frame, self.path, self.format, inputs=self.inputs, overwrite=self.overwrite)


@contextmanager
def whole_file(path: PathLike, inputs: Iterable[PathLike | None] = (), *, overwrite: bool = False) -> Iterator[Path]:
    """A path to write to. When the block ends well, what was written takes the place of `path` in one step.

    Unless `overwrite` is set, a file that is there is replaced only if that loses nobody's work.
    """
    check_output(path, inputs)
    if Path(path).exists() and not Path(path).is_file():  # A pipe or a device cannot be swapped for a file.
        yield Path(path)
        return
    final = Path(os.path.realpath(path))
    draft = final.with_name(f".{final.stem[:40]}.{secrets.token_hex(4)}.part{final.suffix}")
    try:
        draft.touch(exist_ok=False)
        if final.exists():
            shutil.copymode(final, draft)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if not overwrite and _may_hold_edits(final, draft):
            advice = f"Choose another name, or replace it with {Setting('overwrite', True)}."
            raise DataError(f"{path} exists, and may hold edits. {advice}")
        seal(draft)
        draft.replace(final)
    except OSError as error:
        if error.filename not in (None, str(draft), draft):
            raise
        raise DataError(f"Cannot write {path}: {os.strerror(error.errno) if error.errno else error}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _may_hold_edits(old: Path, new: Path) -> bool:
    if not old.exists() or not old.stat().st_size:
        return False
    return not is_sealed(old) and not filecmp.cmp(old, new, shallow=False)


def check_output(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse a path that must not or cannot be written. Call it before long work, so that none is wasted."""
    file = Path(path)
    if file.is_dir() or not file.parent.is_dir():
        cause = "it is a folder" if file.is_dir() else f"there is no folder {file.parent}"
        raise DataError(f"Cannot write {path}: {cause}.")
    inputs = list(inputs)
    for given in inputs:
        if given and os.path.isdir(given) and file.resolve().is_relative_to(Path(given).resolve()):
            raise DataError(f"Cannot write {path}: it would become a part of the input, {given}.")
    if not file.is_file():
        return
    if any(given and os.path.exists(given) and file.samefile(given) for given in inputs):
        raise DataError(f"Cannot write {path}: it is an input. Choose another name for the output.")
    if not file.stat().st_mode & 0o222 or not os.access(file, os.W_OK):
        raise DataError(f"Cannot write {path}: it is read-only.")
    with suppress(PermissionError), file.open("rb") as old:
        if old.read(16) == b"SQLite format 3\0":
            raise DataError(f"Cannot write {path}: it is a knowledge base or another database. Choose another name.")


def output_format(path: PathLike | None, format: str | None = None) -> str:
    """The format that was asked for, or else the one that the path's ending stands for. The default is CSV."""
    name = format or Path(path or "").suffix[1:].lower()
    name = _ENDINGS.get(name, name)
    if name not in FORMATS:
        raise DataError(f'Cannot write a table as "{name}". The formats are {", ".join(FORMATS)}.')
    return name


@contextmanager
def open_writer(
    path: PathLike | None, format: str | None = None, inputs: Iterable[PathLike | None] = (), overwrite: bool = False
) -> Iterator[Writer]:
    """A writer of batches to a file, or to standard output if there is no path or it is `-`."""
    from rulewright.records.files.writers import writer

    path = None if path == "-" else path
    name = output_format(path, format)
    with _stream(path, inputs, overwrite) as stream:
        if stream.isatty() and name in ("parquet", "xlsx"):
            raise DataError(f"A terminal cannot show {name}. Name a file with -o.")
        with writer(name, stream) as opened:
            yield opened


def write_table(
    frame: Any,
    path: PathLike | None,
    format: str | None = None,
    *,
    inputs: Iterable[PathLike | None] = (),
    overwrite: bool = False,
) -> None:
    """Write a table, without its index, whole or not at all.

    Args:
        frame: A frame, or a file to read with `read_table`.
        path: The file to write. None or "-" is standard output.
        format: "csv", "tsv", "parquet", "jsonl", "json" or "xlsx", if not what the path ends in.
        inputs: Files that must not be overwritten.
        overwrite: Replace the file even if it may hold edits.
    """
    import pandas as pd
    import pyarrow as pa

    from rulewright.records.files.writers import as_table
    from rulewright.records.read import is_path, read_table

    if is_path(frame):
        inputs = (*inputs, frame)
    table = as_table(frame if isinstance(frame, pd.DataFrame | pa.Table | pa.RecordBatch) else read_table(frame))
    with open_writer(path, format, inputs, overwrite) as opened:
        for batch in table.to_batches(100_000) or [table]:
            opened.write(opened.encode(batch))


@contextmanager
def _stream(path: PathLike | None, inputs: Iterable[PathLike | None], overwrite: bool) -> Iterator[BinaryIO]:
    if path is None:
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with whole_file(path, inputs, overwrite=overwrite) as draft, draft.open("wb") as file:
            yield file
