"""Adding to the log. This needs only the standard library, once the file is made."""

from __future__ import annotations

import json
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from rulewright.engine.deciding.record.compile import Record
from rulewright.engine.log import file
from rulewright.engine.log.snapshots import Saved, saved, store
from rulewright.engine.result import Result
from rulewright.errors import DataError, Error
from rulewright.json_data import json_data
from rulewright.records.cells import plain

# Up to this many entries go in as one statement. `executemany` would wait for Python's lock again after each row.
ROWS_IN_A_STATEMENT = 100
DEEPEST = 50  # One entry that is too deep to read back would spoil every search that meets it.


class Entry(NamedTuple):
    """A decision that is ready to store."""

    row: file.Row
    snapshot: Saved


def new_id() -> str:
    """A version 7 UUID (RFC 9562) without its hyphens. It starts with the time, so the index grows at its end."""
    milliseconds, nanoseconds = divmod(time.time_ns(), 1_000_000)
    fraction = nanoseconds * 2**12 // 1_000_000  # of a millisecond, in 12 bits
    random = os.urandom(8).hex()[1:]
    return f"{milliseconds:012x}7{fraction:03x}8{random}"  # 7 is the version, and 8 the variant.


def now() -> str:
    """The time as the log spells it, in which text sorts as time does."""
    seconds, microseconds = divmod(time.time_ns() // 1000, 1_000_000)
    return f"{_spelt_second(seconds)}.{microseconds:06}Z"


@lru_cache(1)
def _spelt_second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def entry(record: Record, result: Result, answer: Mapping[str, Any] | None = None) -> Entry:
    """The entry for a result, which is given its id here. `answer` is its `to_dict()`, if the caller has that."""
    answer = answer or result.to_dict()
    outcomes, rules, confidences = {}, {}, {}
    for name, decided in answer["decisions"].items():
        outcomes[name], rules[name], confidences[name] = decided["value"], decided["rule"], decided["confidence"]
    snapshot, problem = saved(result._layout.snapshot), answer["problem"]
    result._id = new_id()
    if problem:
        problem = problem.encode(errors="backslashreplace").decode()  # It may quote half of a surrogate pair.
    row = file.Row(
        id=result._id,
        time=now(),
        version=answer["version"],
        snapshot=snapshot.id,
        inputs=inputs_json(record),
        outcomes=_encode(outcomes),
        rules=_encode(rules),
        confidences=_encode(confidences),
        problem=problem,
    )
    return Entry(row, snapshot)


def inputs_json(record: Record) -> str:
    """The whole record, as JSON that is read as the record was."""
    too_deep = f"This record nests more than {DEEPEST} deep, so it cannot be logged."
    try:
        text = _record_json(record)
        if _may_nest_too_deep(text) and nests_too_deep(json.loads(text), text):
            raise DataError(too_deep)
    except RecursionError:
        raise DataError(too_deep) from None
    return text


def _record_json(record: Record) -> str:
    with suppress(TypeError, ValueError):  # A NaN, an infinity or a key that is not text takes the slow way.
        return _encode(record)
    try:
        return _encode(_as_json(record))
    except ValueError:
        raise DataError("This record has a number with thousands of digits, so it cannot be logged.") from None


def nests_too_deep(data: Any, text: str) -> bool:
    """Whether JSON data, which `text` spells, has more than DEEPEST levels of lists and objects."""
    if not _may_nest_too_deep(text):
        return False
    level = [data]
    for _ in range(DEEPEST):
        level = [inner for outer in level for inner in _members(outer) if isinstance(inner, dict | list)]
    return bool(level)


def _may_nest_too_deep(text: str) -> bool:
    """Counting brackets is much quicker than walking the data, and settles nearly every record."""
    return text.count("[") + text.count("{") > DEEPEST


def _members(data: Any) -> Iterable[Any]:
    if isinstance(data, dict):
        return data.values()
    return data if isinstance(data, list) else ()


def _as_json(cell: Any) -> Any:
    if hasattr(cell, "keys"):
        return {str(key): _as_json(cell[key]) for key in cell.keys()}  # noqa: SIM118 (a Series iterates its values)
    if isinstance(cell, list | tuple | set | frozenset) or getattr(cell, "ndim", 0) > 0:
        return [_as_json(item) for item in cell]
    return json_data(cell if isinstance(cell, date) else plain(cell), spell_infinity=True)


_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False, default=_as_json).encode


class Writer:
    """Stores entries. Threads take turns with it, and several processes may each have one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._inode = 0
        _writers.add(self)
        self.add([])  # A log that cannot be used is an error now, and not at the first decision.
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Writer, (self.path,)

    def add(self, entries: Sequence[Entry]) -> None:
        """Store them all or none. They are on the disk when this returns."""
        with self._lock, file.plain_errors(self.path):
            connection = self._connected()
            if not entries:
                return
            if len(entries) > ROWS_IN_A_STATEMENT or not _insert_at_once(connection, entries):
                _insert_with_snapshots(connection, entries)
            if not self._is_in_place():  # What is written to a deleted file is lost without an error.
                raise self._moved()

    def keep(self, record: Record, result: Result) -> Result:
        """Store one result, and give it back with its id."""
        self.add([entry(record, result)])
        return result

    def close(self) -> None:
        """Close the file. It is opened again if it is needed."""
        with self._lock:
            self._disconnect()

    def _connected(self) -> sqlite3.Connection:
        # A new file of that name would share its side files with other workers' connections to the old one.
        if self._connection and not self._is_in_place():
            raise self._moved()
        if self._connection is None:
            self._connection = file.connect(self.path, create=True)
            self._inode = self.path.stat().st_ino
        return self._connection

    def _is_in_place(self) -> bool:
        try:
            return os.stat(self.path).st_ino == self._inode
        except OSError:
            return False

    def _moved(self) -> Error:
        self._empty_side_file()
        return Error(f"The decision log {self.path} has been moved or deleted. Put it back, or start again.")

    def _empty_side_file(self) -> None:
        """The newest entries are in a file that was not moved with the log, and SQLite would leave them there."""
        assert self._connection
        with suppress(sqlite3.Error):
            self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def _disconnect(self) -> None:
        if self._connection and not self._is_in_place():
            self._empty_side_file()
        connection, self._connection = self._connection, None
        if connection:
            connection.close()


@lru_cache(ROWS_IN_A_STATEMENT)
def _insert(rows: int) -> str:
    marks = f"({', '.join('?' * len(file.COLUMNS))})"
    return f"INSERT INTO decisions ({', '.join(file.COLUMNS)}) VALUES {', '.join([marks] * rows)}"


def _insert_at_once(connection: sqlite3.Connection, entries: Sequence[Entry]) -> bool:
    """Whether they went in. They do not if the log lacks their snapshot."""
    try:
        connection.execute(_insert(len(entries)), [cell for each in entries for cell in each.row])
    except sqlite3.IntegrityError:
        return False
    return True


def _insert_with_snapshots(connection: sqlite3.Connection, entries: Iterable[Entry]) -> None:
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        for snapshot in {each.snapshot.id: each.snapshot for each in entries}.values():
            store(connection, snapshot)
        connection.executemany(_insert(1), [each.row for each in entries])


# A connection that crosses a fork believes that it holds locks which it does not, and can then lose what it writes.
_writers: weakref.WeakSet[Writer] = weakref.WeakSet()
_held_for_fork = threading.local()


def _close_before_fork() -> None:
    _held_for_fork.writers = sorted(_writers, key=id)
    for writer in _held_for_fork.writers:
        writer._lock.acquire()
        writer._disconnect()


def _release_after_fork() -> None:
    for writer in vars(_held_for_fork).pop("writers", ()):
        writer._lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_close_before_fork, after_in_parent=_release_after_fork, after_in_child=_release_after_fork
    )
