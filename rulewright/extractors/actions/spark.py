"""A Spark DataFrame as a table to mine. Each partition runs the one kernel, and the whole counts are summed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import functions, types

from rulewright.errors import DataError, LimitError
from rulewright.extractors.actions.bitsets import Block, Level, count, pack
from rulewright.extractors.actions.items import MAX_KINDS, Items, Kinds, Tally
from rulewright.extractors.actions.pairing import Counter
from rulewright.records.arrays import distinct

MAX_CELLS = 5_000_000  # distinct cells of one column, which the driver must hold
GROUPED = 32  # columns tallied by one job


class SparkTable:
    lasting = False
    notes: Sequence[str] = ()

    def __init__(self, frame: Any) -> None:
        if frame.isStreaming:
            raise DataError("A streaming DataFrame has no end, so it cannot be mined. Read it as a batch.")
        self.names, self.rows = list(frame.columns), frame.count()
        # Spark reads dots and backquotes in a name as syntax, so the columns go by position.
        self._frame = frame.toDF(*(f"c{position}" for position in range(len(self.names))))
        self._cells: dict[str, list[Any]] = {}

    def _column(self, name: str) -> str:
        return f"c{self.names.index(name)}"

    def tallies(self, names: Sequence[str], most: int | None = None) -> dict[str, Tally]:
        schema = self._frame.schema
        plain = [name for name in names if isinstance(schema[self._column(name)].dataType, types.AtomicType)]
        if most is None and (nested := [name for name in names if name not in plain]):
            raise DataError(f'The column "{nested[0]}" holds nested values, which cannot be mined.')
        if plain and (most or self.rows > MAX_CELLS):
            guesses = self._frame.select([functions.approx_count_distinct(self._column(name)) for name in plain])
            sizes = dict(zip(plain, guesses.first()))
            plain = [name for name in plain if sizes[name] <= (2 * most if most else MAX_CELLS)]
            if most is None and len(plain) < len(names):
                raise LimitError(
                    f'The column "{max(sizes, key=sizes.__getitem__)}" has over {MAX_CELLS:,} distinct values. '
                    "Round it first, or leave it out."
                )
        found = {}
        for start in range(0, len(plain), GROUPED):
            columns = {name: self._column(name) for name in plain[start : start + GROUPED]}
            groups = self._frame.groupingSets([[column] for column in columns.values()], *columns.values())
            counted = groups.count().toArrow()
            for name, column in columns.items():
                held = counted.select([column, "count"]).drop_null()
                if most is None or len(held) <= most:
                    self._cells[name] = held[column].to_pylist()
                    found[name] = Tally(self._cells[name], held["count"].to_numpy())
        return found

    @contextmanager
    def counter(self, items: Sequence[Items], side: Items) -> Iterator[Counter]:
        chosen, codings = self._coded([*items, side])
        sizes = [len(each.values) for each in items]
        packed = chosen.mapInArrow(partial(_pack, codings, sizes), "bits binary, weights binary").persist()

        def total(levels: Sequence[Level]) -> np.ndarray:
            counts = np.zeros((len(levels[-1].item), 2), np.int64)
            parts = packed.mapInArrow(partial(_count, levels, sum(sizes)), "counts binary")
            # Partitions' counts are fetched one at a time, since together they may not fit the driver.
            for row in parts.toLocalIterator(prefetchPartitions=True) if counts.size > 100_000 else parts.collect():
                counts += np.frombuffer(row.counts, np.int64).reshape(-1, 2)
            return counts

        try:
            yield total
        finally:
            packed.unpersist()

    def kinds(self, items: Sequence[Items], side: Items) -> Kinds:
        chosen, codings = self._coded([*items, side])
        *names, outcome = chosen.columns
        coded = chosen.mapInArrow(partial(_encode, codings), ", ".join(f"{name} short" for name in chosen.columns))
        sides = [functions.count_if(coded[outcome] == code).alias(f"side{code}") for code in (0, 1)]
        counted = coded.where(coded[outcome] >= 0).groupBy(names).agg(*sides)
        sample = counted.orderBy(functions.xxhash64(*names)).limit(MAX_KINDS).toArrow()
        table = np.column_stack([column.to_numpy() for column in sample.columns])
        return Kinds(table[:, :-2], table[:, -2:])

    def _coded(self, every: Sequence[Items]) -> tuple[Any, list[dict[Any, int]]]:
        """A DataFrame of these items' columns, and for each the code of each cell. The key None holds a null's."""
        chosen = self._frame.select([self._frame[self._column(e.name)].alias(f"i{i}") for i, e in enumerate(every)])
        return chosen, [dict(zip([*self._cells[each.name], None], each.lookup.tolist())) for each in every]


def _codes(codings: list[dict[Any, int]], batch: pa.RecordBatch) -> list[np.ndarray]:
    codes = []
    for column, coding in zip(batch.columns, codings):
        cells, positions = distinct(column)
        codes.append(np.array([coding.get(cell, coding[None]) for cell in (*cells, None)], np.int16)[positions])
    return codes


def _encode(codings: list[dict[Any, int]], batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield pa.record_batch(_codes(codings, batch), names=batch.schema.names)


def _pack(
    codings: list[dict[Any, int]], sizes: list[int], batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        codes = _codes(codings, batch)
        for bits, weights in pack(codes[:-1], sizes, codes[-1]):
            yield pa.record_batch({"bits": [bits.tobytes()], "weights": [weights.astype(float).tobytes()]})


def _count(levels: Sequence[Level], items: int, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    blocks = [
        Block(np.frombuffer(row["bits"], np.uint64).reshape(items, -1), np.frombuffer(row["weights"]).reshape(-1, 2))
        for batch in batches
        for row in batch.to_pylist()
    ]
    if blocks:
        yield pa.record_batch({"counts": [count(blocks, levels).tobytes()]})
