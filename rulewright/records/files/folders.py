"""A folder of Parquet files as one table, as Spark, DuckDB and pandas write it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from rulewright.errors import DataError

_HIVE_GAP = "__HIVE_DEFAULT_PARTITION__"


class ParquetFolder:
    """The files' rows in the order of their names, with every column that any has, and one for each `key=value/`."""

    def __init__(self, folder: Path) -> None:
        # Their logs say which files are current, and the others hold rows that were deleted or changed.
        if (folder / "_delta_log").exists() or (folder / ".hoodie").exists():
            raise DataError("it is a Delta or Hudi table, whose folder also holds old rows. Export it as Parquet.")
        self._folder, self._files = folder, _data_files(folder)
        if not self._files:
            raise DataError("it is a folder with no Parquet files.")
        schemas = list(map(self._schema_of, self._files))
        try:
            stored = pa.unify_schemas(schemas, promote_options="permissive")
        except pa.ArrowException as error:
            raise DataError(f"its files differ in a column's type ({error}).") from None
        keys = dict.fromkeys(key for file in self._files for key in self._partition(file) if key not in stored.names)
        self.schema = pa.schema([*stored, *(pa.field(key, pa.string()) for key in keys)])

    def read(self, batch_rows: int) -> Iterator[list[pa.Array]]:
        for file in self._files:
            partition = self._partition(file)
            with pq.ParquetFile(file, pre_buffer=False) as opened:
                for batch in opened.iter_batches(batch_rows):
                    yield [_column(batch, field, partition.get(field.name)) for field in self.schema]

    def _schema_of(self, file: Path) -> pa.Schema:
        try:
            schema = pq.read_schema(file)
        except pa.ArrowInvalid:
            raise DataError(f"it is a folder, and {file.relative_to(self._folder)} in it is not Parquet.") from None
        # Each file codes its categories in its own way.
        types = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in schema.types]
        return pa.schema(zip(schema.names, types))

    def _partition(self, file: Path) -> dict[str, str | None]:
        pairs = (part.split("=", 1) for part in file.parent.relative_to(self._folder).parts if "=" in part)
        return {unquote(key): None if value == _HIVE_GAP else unquote(value) for key, value in pairs}


def _data_files(folder: Path) -> list[Path]:
    """The files, but not markers such as `_SUCCESS`, with part 2 before part 10."""

    def is_marker(name: str) -> bool:
        return name.startswith((".", "_")) and "=" not in name

    def in_order(file: Path) -> list[str | int]:
        pieces = re.split("([0-9]+)", str(file))
        return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)]

    files = (file for file in folder.rglob("*") if file.is_file())
    return sorted((file for file in files if not any(map(is_marker, file.relative_to(folder).parts))), key=in_order)


def _column(batch: pa.RecordBatch, field: pa.Field, from_path: str | None) -> pa.Array:
    if field.name in batch.schema.names:
        return batch[field.name].cast(field.type)
    if from_path is None:
        return pa.nulls(len(batch), field.type)
    return pa.repeat(from_path, len(batch)).cast(field.type)
