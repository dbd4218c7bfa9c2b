"""The SQLite file: opening it, reading and changing it whole, taking a change back, and saying what went wrong."""

from __future__ import annotations

import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from rulewright.errors import DataError, Error, LimitError
from rulewright.kb.sqlite.feed import Feed, Row, Stamp
from rulewright.machine import sqlite_uri

APPLICATION_ID = int.from_bytes(b"RWKB")
FORMAT = 2
WAIT_SECONDS = 60
UNDO_CHANGES = 100
UNDO_ROWS = 1_000_000
COPY_IN_MEMORY = 256 * 2**20  # The copy of an older file with more bytes than this goes into a temporary file.


class Upgrade(Protocol):
    """Brings a file from an earlier release up to date."""

    def is_needed(self) -> bool: ...

    def run(self) -> None: ...


@dataclass
class Change:
    """What one transaction did, in words, and the SQL that takes it back when run from last to first."""

    said: list[str] = field(default_factory=list)
    inverse: list[tuple[str, Sequence[Sequence[Any]]]] = field(default_factory=list)
    rows: int = 0


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def is_sqlite(path: Path) -> bool:
    """Whether SQLite takes this file for one of its own. Opening it ourselves would drop this process's locks."""
    try:
        connection = sqlite3.connect(sqlite_uri(path.absolute(), "ro") + "&immutable=1", uri=True)
    except sqlite3.Error:
        return False
    try:
        return bool(connection.execute("PRAGMA page_count").fetchone()[0])
    except (sqlite3.Error, UnicodeDecodeError) as error:
        return getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_NOTADB
    finally:
        connection.close()


def _connect(target: str) -> sqlite3.Connection:
    connection = sqlite3.connect(target, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
    try:
        for setting in ("trusted_schema = OFF", "cell_size_check = ON", "threads = 2"):
            connection.execute(f"PRAGMA {setting}")
    except BaseException:
        connection.close()
        raise
    return connection


class Database:
    """One connection, which threads take turns to use.

    To read a file never changes it. So an older one is read from an upgraded copy, until the first change to it.
    """

    def __init__(self, path: Path | None, create: bool) -> None:
        self.path, self.name = path, str(path or "The knowledge base")
        self.closed = False
        self._lock = threading.RLock()
        self._change: Change | None = None
        self._done: list[Change] = []
        self._done_at = self._resets = 0
        self._upgrade: Upgrade | None = None
        self._copied_at: int | None = None
        self.feed = Feed()
        if path and not path.is_file():
            if path.exists():
                raise DataError(f"{path} is not a file, so it cannot be a knowledge base.")
            if not create:
                raise DataError(f"There is no file {path}.")
            if not path.absolute().parent.is_dir():
                raise DataError(f"Cannot make {path}: there is no folder {path.parent}.")
        with self._explained():
            # Even a reader asks to write, so that it can roll back what a killed writer left.
            self._file = self._sql = _connect(
                sqlite_uri(path.absolute(), "rwc" if create else "rw") if path else ":memory:"
            )
        try:
            with self.reading():
                self.empty = self._is_empty()
            if self.empty and not create:
                raise DataError(f"{path} is empty: it holds no knowledge base.")
        except BaseException:
            self.close()
            raise

    def _is_empty(self) -> bool:
        """Whether there is nothing here yet. Raises for a file that is not ours to use."""
        owner, version = self.one("PRAGMA application_id"), self.format
        if not owner and (not self.path or not self.path.stat().st_size):
            return True
        if owner != APPLICATION_ID:
            raise self._foreign()
        if version > FORMAT:
            raise DataError(
                f"{self.name} is in format {version}, from a newer Rulewright. This one reads format {FORMAT}. "
                "Upgrade with: pip install -U rulewright"
            )
        return False

    def lay_out(self) -> bool:
        """Make our tables, unless another writer has just done so."""
        if self.one("SELECT count(*) FROM sqlite_master"):
            return self._is_empty()
        self.run(f"PRAGMA application_id = {APPLICATION_ID}")
        self.extend_schema(0)
        return True

    @property
    def format(self) -> int:
        return self.one("PRAGMA user_version")

    def extend_schema(self, format: int) -> None:
        """Make the tables that each format after this one has added."""
        for number in range(format + 1, FORMAT + 1):
            for sql in Path(__file__).with_name(f"schema_{number}.sql").read_text(encoding="utf-8").split(";"):
                self.run(sql)
        self.run(f"PRAGMA user_version = {FORMAT}")

    def keep_current(self, upgrade: Upgrade) -> None:
        """From now on, show the file as this upgrade leaves it."""
        self._upgrade = upgrade
        with self._lock, self._explained():
            self._read_afresh()

    def _read_afresh(self) -> None:
        """Read the file itself or, if it needs upgrading, a new copy."""
        assert self._upgrade
        self._use(self._file)
        with self.reading():
            if self._is_empty() or not self._upgrade.is_needed():
                return
            size = self.one("PRAGMA page_count") * self.one("PRAGMA page_size")
            self._file.backup(copy := _connect(":memory:" if size <= COPY_IN_MEMORY else ""))
            copied_at = self.one("PRAGMA data_version")
        self._use(copy)
        self._copied_at = None  # If the upgrade fails, the next read tries again.
        self._run_upgrade()
        self._copied_at = copied_at

    def _follow_file(self) -> None:
        """Drop a copy of a file that another program has changed since."""
        reads_copy = self._sql is not self._file and not self._sql.in_transaction
        if reads_copy and self._file.execute("PRAGMA data_version").fetchall()[0][0] != self._copied_at:
            self._read_afresh()

    def _upgrade_file(self) -> None:
        """Upgrade the file itself. If that fails, the copy goes on serving."""
        copy, self._sql = self._sql, self._file
        try:
            self._run_upgrade()
        finally:
            self._sql = copy
        self._use(self._file)

    def _run_upgrade(self) -> None:
        assert self._upgrade
        with self._transaction():
            if not self._is_empty() and self._upgrade.is_needed():  # Another writer may have done it meanwhile.
                self._upgrade.run()

    def _use(self, connection: sqlite3.Connection) -> None:
        if self._sql is not self._file:
            self._sql.close()
        self._sql, self.feed = connection, Feed()
        self._resets += 1

    def close(self) -> None:
        with self._lock:
            self.closed = True
            self._done.clear()
            self._sql.close()
            self._file.close()

    @property
    def stamp(self) -> Stamp:
        with self._lock, self._explained():
            self._follow_file()
            return Stamp(self.one("PRAGMA data_version"), self._resets, self._sql.total_changes)

    def changed(self, relation: str, rows: Sequence[Row] | None = None, sign: int = 1) -> None:
        """Tell the feed of a change that has just been made."""
        self.feed.record(self._sql.total_changes, relation, rows, sign)

    def copy_to(self, path: Path) -> None:
        if path.exists() and path.stat().st_size:
            raise DataError(f"{path} exists already. Choose another name for the copy.")
        with self._lock, self._explained():
            if self._change:
                raise Error("A knowledge base cannot be copied inside a transaction.")
            self._follow_file()
            try:
                with closing(sqlite3.connect(sqlite_uri(path.absolute(), "rwc"), uri=True)) as copy:
                    self._sql.backup(copy)
            except sqlite3.OperationalError as error:
                raise Error(f"Cannot write the copy: {error}.") from error

    def become_copy_of(self, other: Database) -> None:
        """For one in memory. Unlike a backup, this works while the other is in a transaction."""
        with other.reading(), self._explained():
            self._sql.deserialize(other._sql.serialize())
            self._resets += 1

    def run(self, sql: str, values: Sequence[Any] = ()) -> sqlite3.Cursor:
        return self._sql.execute(sql, values)

    def run_many(self, sql: str, rows: Any) -> None:
        self._sql.executemany(sql, rows)

    def one(self, sql: str, values: Sequence[Any] = ()) -> Any:
        """The first value of the first row, or None."""
        rows = self.run(sql, values).fetchall()
        return rows[0][0] if rows else None

    def on_undo(self, sql: str, rows: Sequence[Sequence[Any]] = ((),)) -> None:
        assert self._change
        self._change.inverse.append((sql, rows))
        self._change.rows += len(rows)

    def say(self, what: str) -> None:
        assert self._change
        self._change.said.append(what)

    def append(self, table: str, **row: Any) -> int:
        """Add a row to one of our own tables, and give its id."""
        number = self.run(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks(row)})", [*row.values()]).lastrowid
        self.on_undo(f"DELETE FROM {table} WHERE rowid = ?", [(number,)])
        return number or 0

    def delete(self, table: str, where: str, values: Sequence[Any] = ()) -> list[Row]:
        """Delete rows, and give them."""
        found = self.run(f"SELECT * FROM {table} WHERE {where}", values).fetchall()
        if found:
            # Deleting touches every index at once, so it needs a large cache. Building an index is slower with one.
            usual = self.one("PRAGMA cache_size")
            self.run("PRAGMA cache_size = -65536")
            try:
                self.run(f"DELETE FROM {table} WHERE {where}", values)
            finally:
                self.run(f"PRAGMA cache_size = {usual}")
            self.on_undo(f"INSERT INTO {table} VALUES ({marks(found[0])})", found)
        return found

    def drop(self, kind: str, name: str) -> None:
        """Drop a view, or an empty table with its indexes."""
        found = self.run("SELECT sql FROM sqlite_master WHERE tbl_name = ? AND sql NOT NULL ORDER BY rowid", [name])
        for (sql,) in found.fetchall()[::-1]:
            self.on_undo(sql)
        self.run(f"DROP {kind} IF EXISTS {quoted(name)}")

    @contextmanager
    def reading(self) -> Iterator[None]:
        """One consistent view of the file."""
        with self._lock, self._explained():
            if self._sql.in_transaction:
                yield
                return
            self._follow_file()
            self.run("BEGIN")
            try:
                self.one("PRAGMA schema_version")  # The view starts at the first read, not at BEGIN.
                yield
            finally:
                if not self.closed:
                    self._sql.rollback()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """All of the changes inside, or none. One inside another is all or none by itself too."""
        with self._lock, self._explained():
            outer = self._change
            if self._sql.in_transaction != bool(outer):
                raise Error(
                    "This transaction has failed, so nothing in it is saved."
                    if outer
                    else "A snapshot only reads. To read and change as one step, use transaction()."
                )
            if not outer and self.path and self.path.exists() and not self.path.stat().st_mode & 0o222:
                raise self._read_only()  # The system would let an administrator write to it all the same.
            if not outer and self._sql is not self._file:
                self._upgrade_file()
            with self._transaction() as change:
                yield
            self._remember(change, outer)

    @contextmanager
    def _transaction(self) -> Iterator[Change]:
        outer = self._change
        self.run("SAVEPOINT part" if outer else "BEGIN IMMEDIATE")
        change = self._change = Change()
        try:
            if not outer and (now := self.one("PRAGMA data_version")) != self._done_at:
                self._done, self._done_at = [], now  # Another writer has built on our changes.
            yield change
            self.run("RELEASE part" if outer else "COMMIT")
        except BaseException:
            self._resets += 1
            if not self.closed and self._sql.in_transaction:
                for sql in ("ROLLBACK TO part", "RELEASE part") if outer else ("ROLLBACK",):
                    self.run(sql)
            raise
        finally:
            self._change = outer

    def _remember(self, change: Change, outer: Change | None) -> None:
        if outer:
            outer.said += change.said
            outer.inverse += change.inverse
            outer.rows += change.rows
        elif change.inverse and change.said:
            self._done = [*self._done[1 - UNDO_CHANGES :], change]
            while len(self._done) > 1 and sum(each.rows for each in self._done) > UNDO_ROWS:
                del self._done[0]
        elif change.inverse and self._done:
            self._done[-1].inverse += change.inverse  # Bookkeeping goes with the change before it.

    def undo(self) -> str:
        with self._lock:
            if self._change:
                raise Error("A change cannot be undone inside a transaction.")
            with self.writing():
                if not self._done:
                    raise DataError(
                        "There is nothing to undo: only changes made here since the knowledge base was opened, "
                        "and since anyone else wrote to it, can be. Earlier rules can be restored by their version."
                    )
                self._resets += 1
                for sql, rows in reversed(self._done[-1].inverse):
                    for row in rows:
                        self.run(sql, row)
            return "; ".join(self._done.pop().said)

    def damaged(self, why: object) -> DataError:
        return DataError(f"{self.name} is damaged ({why}). Restore it from a copy.")

    def _read_only(self) -> Error:
        return Error(f"{self.name} or its folder is read-only, so nothing was changed.")

    def _foreign(self) -> DataError:
        return DataError(f"{self.name} is not a Rulewright knowledge base, so it is left as it is.")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        if self.closed:
            raise Error(f"{self.name} is closed.")
        try:
            yield
        except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite's message may quote the damaged bytes.
            if not _is_ours(error):
                raise
            raise self._explain(error) from error

    def _explain(self, error: Exception) -> Error:
        match getattr(error, "sqlite_errorname", "_").split("_")[1]:
            case "NOTADB":
                return DataError(f"{self.name} is not a Rulewright knowledge base, or is damaged. It is left as it is.")
            case "READONLY" | "PERM":
                return self._read_only()
            case "CANTOPEN":
                readable = self.path and self.path.exists() and not os.access(self.path, os.R_OK)
                why = "you may not read it" if readable else "its folder is read-only, or the name is not allowed"
                return Error(f"{self.name} cannot be opened: {why}.")
            case "FULL" | "IOERR":
                return Error(f"{self.name} was not changed: {error}. The disk may be full, or failing.")
            case "BUSY" | "LOCKED":
                return Error(f"{self.name} has been in use by another program for {WAIT_SECONDS} seconds. Try again.")
            case "TOOBIG":
                return LimitError("A value or a statement is longer than SQLite's limit of 1,000,000,000 bytes.")
        return Error(f"{self.name} is closed.") if self.closed else self.damaged(error)


def _is_ours(error: BaseException) -> bool:
    """Whether it was raised in this package, and not by a user's own database inside a block of theirs."""
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    return bool(trace and trace.tb_frame.f_globals.get("__name__", "").startswith("rulewright.kb."))


def marks(items: Any) -> str:
    """A placeholder for each item."""
    return ", ".join("?" * len(items))
