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
) -> list[str]:
    """Write each row of `data`, a file or a frame, as it was given, and then the columns that `compute` returns for it.

    `compute` gets a batch of the attributes' columns and the options to read them with, from any thread. `watch` gets
    each result in order. An input column that has a new column's name is kept as `NAME_given`. The table must have
    all of `attributes`, and those of `welcome` that it has are passed on too. Returns the notes on reading the file.
    `amend` may add to each result before it is written, and gets the whole rows, with all their columns.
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
        ThreadPoolExecutor(1) as scribe,
    ):
        writer.json_columns = source.json_columns

        def extend(batch: pa.RecordBatch, records: pa.Table, settled: ReadOptions) -> tuple[pa.Table, Any]:
            added = as_table(amend(compute(records, settled), batch, settled))
            added = pa.table(list(map(_steady, added.columns)), added.column_names)
            names = [*kept_names(source.header, added.column_names), *added.column_names]
            return added, writer.encode(pa.table([*batch.columns, *added.columns], names))

        def deliver(extended: Future[tuple[pa.Table, Any]], before: Future[None] | None) -> None:
            if before:
                before.result()  # Nothing follows a batch that failed.
            added, encoded = extended.result()
            writer.declared = writer.declared or _declared(source, added)
            writer.write(encoded)
            watch(added)

        waiting: deque[Future[None]] = deque()
        for job in _jobs(source, attributes, welcome, options):
            waiting.append(scribe.submit(deliver, workers.submit(extend, *job), waiting[-1] if waiting else None))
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
        jobs = [(records, settled) for _, records, settled in _jobs(source, attributes, welcome, options)]
    batches = [batch for records, _ in jobs for batch in records.to_batches()]
    first, _ = jobs[0]
    _, last_settled = jobs[-1]
    return Records(pa.Table.from_batches(batches, first.schema), last_settled, source.notes)


def whole_batches(
    path: PathLike, attributes: Sequence[Attribute], options: ReadOptions, welcome: Iterable[Attribute]
) -> Iterator[tuple[pa.RecordBatch, ReadOptions]]:
    """Each batch of a file with all its columns, and the options to read the attributes' cells with."""
    with open_source(path, [attribute.name for attribute in attributes], options) as source:
        for batch, _, settled in _jobs(source, attributes, welcome, options):
            yield batch, settled


def _jobs(
    source: Source, needed: Sequence[Attribute], welcome: Iterable[Attribute], options: ReadOptions
) -> Iterator[tuple[pa.RecordBatch, pa.Table, ReadOptions]]:
    """Each batch, its records under the attributes' names, and the options that the file has settled so far."""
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
    as_given = None if source is given else given.batches()
    for batch in source.batches():
        # The records hold only some of the columns, so they go with only those columns' codes.
        settled = options.only(columns)
        for attribute in attributes:
            if setting := SETTING_OF_TYPE.get(attribute.type):
                name = columns[attribute.name]
                settled = settled.with_column(attribute.name, **notation.settings(name, batch[name], setting))
        records = pa.table(batch.select(list(columns.values())).rename_columns(list(columns)))
        yield next(as_given) if as_given else batch, records, settled


def _steady(column: pa.ChunkedArray) -> pa.Array:
    """A new column in a type that will hold the later batches too, however few values this one has."""
    array: pa.Array = as_array(column)
    coded = pa.types.is_dictionary(array.type)
    values = array.type.value_type if coded else array.type
    if array.null_count == len(array) and (pa.types.is_null(values) or (coded and not len(array.dictionary))):
        return pa.nulls(len(array), pa.dictionary(pa.int32(), pa.string()) if coded else pa.string())
    if coded and values in (pa.string(), pa.large_string()):
        return array.cast(pa.dictionary(pa.int32(), pa.string()))
    return array.cast(values) if coded else array


def _declared(source: Source, added: pa.Table) -> pa.Schema:
    """The output's schema: the input's own types, and plain text for new columns that are coded only for speed."""
    types = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in added.schema.types]
    renamed = kept_names(source.header, added.column_names) != list(source.header)
    names = [*source.names, *added.column_names]
    return pa.schema(zip(names, [*source.types, *types]), None if renamed else source.metadata)
