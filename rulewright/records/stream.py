"""A file copied to another with columns added, a batch at a time, so that memory does not grow with the file."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from rulewright.errors import DataError
from rulewright.grammar.model import Attribute
from rulewright.records.arrays import as_array
from rulewright.records.cells import check_named_columns, find_columns
from rulewright.records.files.readers import open_source
from rulewright.records.files.source import Source
from rulewright.records.files.writers import as_table
from rulewright.records.inferring.locale import SETTING_OF_TYPE, TableNotation
from rulewright.records.names import kept_names
from rulewright.records.nested import with_nested
from rulewright.records.options import ReadOptions
from rulewright.records.read import is_path, read_table
from rulewright.records.write import Destination, PathLike, open_writer

# Each holds a batch or two, so this bounds memory as well.
_WORKERS = 2


def extend_table(
    data: Any,
    destination: Destination,
    attributes: Sequence[Attribute],
    compute: Callable[[Any, ReadOptions], pd.DataFrame],
    options: ReadOptions,
    *,
    welcome: Iterable[Attribute] = (),
    watch: Callable[[pa.Table], None],
    amend: Callable[[pd.DataFrame, Any, ReadOptions], pd.DataFrame] = lambda results, rows, options: results,
    preview: Callable[[pa.Table, ReadOptions], None] = lambda records, options: None,
) -> list[str]:
    """Write each row of `data`, a file or a frame, as it was given, and then the columns that `compute` returns for it.

    An input column that has a new column's name is kept as `NAME_given`. Returns the notes on reading the file.

    Args:
        data: A file's path, or a frame.
        destination: Where the rows go.
        attributes: Those whose columns the table must have.
        compute: Gets a batch of the attributes' columns and the options to read them with, from any thread.
        options: What the user said of the table.
        welcome: Further attributes, whose columns are passed on too if the table has them.
        watch: Gets each result, in order.
        amend: May add to each result before it is written. It gets the whole rows, with all their columns.
        preview: Gets what `compute` gets for a file's first batch.
    """
    destination = destination.checked(data if is_path(data) else None)
    if not is_path(data):
        frame = read_table(data).reset_index(drop=True)
        results = amend(compute(frame, options), frame, options)
        destination.write(beside(frame, results))
        watch(as_table(results))
        return []
    with (
        open_source(data, [attribute.name for attribute in attributes], options) as source,
        open_writer(destination.path, destination.format, destination.inputs, destination.overwrite) as writer,
        ThreadPoolExecutor(_WORKERS) as workers,
        ThreadPoolExecutor(1) as writing,
    ):
        writer.json_columns = source.json_columns

        def extend(batch: pa.RecordBatch, records: pa.Table, settled: ReadOptions) -> tuple[pa.Table, Any]:
            added = as_table(amend(compute(records, settled), batch, settled))
            added = pa.table(list(map(_in_lasting_type, added.columns)), added.column_names)
            names = [*kept_names(source.header, added.column_names), *added.column_names]
            return added, writer.encode(pa.table([*batch.columns, *added.columns], names))

        def deliver(extended: Future[tuple[pa.Table, Any]], before: Future[None] | None) -> None:
            if before:
                before.result()  # Nothing follows a batch that failed.
            added, encoded = extended.result()
            writer.declared = writer.declared or _output_schema(source, added)
            writer.write(encoded)
            watch(added)

        waiting: deque[Future[None]] = deque()
        for batch in _batches(source, attributes, welcome, options):
            if not waiting:
                preview(batch.records, batch.options)
            extended = workers.submit(extend, *batch)
            waiting.append(writing.submit(deliver, extended, waiting[-1] if waiting else None))
            if len(waiting) > _WORKERS + 1:
                waiting.popleft().result()
        waiting[-1].result()
    return source.notes


def beside(given: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    """Two frames side by side, row by row. A given column that has an added one's name is `NAME_given`."""
    given = given.set_axis(kept_names(list(given.columns), added.columns), axis=1)
    return pd.concat([given.reset_index(drop=True), added.reset_index(drop=True)], axis=1)


class Records(NamedTuple):
    """A table's columns, the options to read their cells with, and the notes on reading its file."""

    table: Any
    options: ReadOptions | None
    notes: Sequence[str] = ()


def read_records(
    path: PathLike, attributes: Sequence[Attribute], options: ReadOptions, welcome: Iterable[Attribute] = ()
) -> Records:
    """What `extend_table` would hand to `compute`, but for a whole file at once, so that both give one answer."""
    with open_source(path, [attribute.name for attribute in attributes], options) as source:
        read = [(batch.records, batch.options) for batch in _batches(source, attributes, welcome, options)]
    tables, settled = zip(*read)
    # Not `concat_tables`, which loses the count of rows where the rules read no column.
    batches = [batch for table in tables for batch in table.to_batches()]
    return Records(pa.Table.from_batches(batches, tables[0].schema), settled[-1], source.notes)


def whole_batches(
    path: PathLike, attributes: Sequence[Attribute], options: ReadOptions, welcome: Iterable[Attribute]
) -> Iterator[tuple[pa.RecordBatch, ReadOptions]]:
    """Each batch of a file with all its columns, and the options to read the attributes' cells with."""
    with open_source(path, [attribute.name for attribute in attributes], options) as source:
        for batch in _batches(source, attributes, welcome, options):
            yield batch.rows, batch.options


class _Batch(NamedTuple):
    rows: pa.RecordBatch  # with all the file's columns, as they were given
    records: pa.Table  # the attributes' columns, under the attributes' names
    options: ReadOptions  # with what the file has settled so far


def _batches(
    source: Source, needed: Sequence[Attribute], welcome: Iterable[Attribute], options: ReadOptions
) -> Iterator[_Batch]:
    known = {attribute.name: attribute for attribute in (*needed, *welcome)}
    given, source = source, with_nested(source, known)
    present = [*(each.name for each in needed), *find_columns(source.names, known, required=False)]
    attributes = [known[name] for name in dict.fromkeys(present)]
    try:
        columns = find_columns(source.names, [attribute.name for attribute in attributes])
    except DataError as error:  # A note may hold the cause, such as a missing header or a wrong encoding.
        raise DataError(" ".join([str(error), *source.notes])) from None
    source.require(columns.values())
    check_named_columns(source.names, options)
    notation = TableNotation(
        source.batches, options, source.separator, {columns[each.name]: each for each in attributes}
    )
    # Nested keys have become columns of `source`, but the output has the file's own columns.
    as_given = None if source is given else given.batches()
    for batch in source.batches():
        # The records hold only some of the columns, so they go with only those columns' codes.
        settled = options.only(columns)
        for attribute in attributes:
            if setting := SETTING_OF_TYPE.get(attribute.type):
                name = columns[attribute.name]
                settled = settled.with_column(attribute.name, **notation.settings(name, batch[name], setting))
        records = pa.table(batch.select(list(columns.values())).rename_columns(list(columns)))
        yield _Batch(next(as_given) if as_given else batch, records, settled)


def _in_lasting_type(column: pa.ChunkedArray) -> pa.Array:
    """A new column in a type that will hold the later batches too, however few values this one has."""
    array: pa.Array = as_array(column)
    coded = pa.types.is_dictionary(array.type)
    values = array.type.value_type if coded else array.type
    if array.null_count == len(array) and (pa.types.is_null(values) or (coded and not len(array.dictionary))):
        return pa.nulls(len(array), pa.dictionary(pa.int32(), pa.string()) if coded else pa.string())
    if coded and values in (pa.string(), pa.large_string()):
        return array.cast(pa.dictionary(pa.int32(), pa.string()))
    return array.cast(values) if coded else array


def _output_schema(source: Source, added: pa.Table) -> pa.Schema:
    """The output's schema: the input's own types, and plain text for new columns that are coded only for speed."""
    types = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in added.schema.types]
    renamed = kept_names(source.header, added.column_names) != list(source.header)
    names = [*source.names, *added.column_names]
    return pa.schema(zip(names, [*source.types, *types]), None if renamed else source.metadata)
