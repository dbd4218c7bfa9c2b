"""A Parquet file as a table, or a folder of them as Spark, DuckDB and pandas write it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from rulewright.errors import DataError, LimitError
from rulewright.records.files.source import Source

_HIVE_GAP = "__HIVE_DEFAULT_PARTITION__"
BATCH_CELLS = 2_000_000  # Each item of a list counts as one.
_LEAST_WIDTH = 8  # cells that a row is taken to have, which leaves room for the columns that deciding adds
# A run of equal items takes a few bytes in the file, so a tiny file can hold a row that fills the memory.
MOST_VALUES_IN_A_ROW = 1_000_000
_CODED_BYTES = 2  # Text that takes fewer bytes a row is stored as codes.


def file_source(path: Path, label: str) -> Source:
    """The table in one file."""
    schema, stored = pq.read_schema(path), pq.read_metadata(path)
    batch_rows = _batch_rows(stored)
    # Text that the file holds as short codes is read as codes, which spares spelling it out and coding it again.
    sizes: Counter[str] = Counter()
    for group in map(stored.row_group, range(stored.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            sizes[chunk.path_in_schema] += chunk.total_uncompressed_size
    texts = (each.name for each in schema if each.type in (pa.string(), pa.large_string()))
    coded = [name for name in texts if sizes[name] < _CODED_BYTES * stored.num_rows]

    def read() -> Iterator[list[pa.Array]]:
        with pq.ParquetFile(path, read_dictionary=coded, pre_buffer=False, buffer_size=1 << 20) as file:
            for batch in file.iter_batches(batch_rows):
                yield batch.columns

    return Source(label, schema.names, schema.types, read, metadata=schema.metadata)


def folder_source(folder: Path, label: str) -> Source:
    """The table that a folder's files make up."""
    parts = _Folder(folder)
    return Source(label, parts.schema.names, parts.schema.types, parts.read)


def _batch_rows(stored: pq.FileMetaData) -> int:
    """How many rows make a batch, going by the row group that has the most values in a row."""
    width = _LEAST_WIDTH
    for group in map(stored.row_group, range(stored.num_row_groups)):
        values = sum(group.column(place).num_values for place in range(group.num_columns))
        width = max(width, values // max(1, group.num_rows))
    if width > MOST_VALUES_IN_A_ROW:
        raise LimitError(f"it has rows of {width:,} values, and the limit is {MOST_VALUES_IN_A_ROW:,}.")
    return max(1, BATCH_CELLS // width)


class _Folder:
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

    def read(self) -> Iterator[list[pa.Array]]:
        for file in self._files:
            partition = self._partition(file)
            with pq.ParquetFile(file, pre_buffer=False) as opened:
                for batch in opened.iter_batches(_batch_rows(opened.metadata)):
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
