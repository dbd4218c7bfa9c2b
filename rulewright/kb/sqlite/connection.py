"""The SQLite file: opening it, reading and changing it whole, taking a change back, and saying what went wrong."""

from __future__ import annotations

import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rulewright.errors import DataError, Error, LimitError

APPLICATION_ID = int.from_bytes(b"RWKB")
FORMAT = 1
WAIT_SECONDS = 60
UNDO_CHANGES = 100
UNDO_ROWS = 1_000_000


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
        connection = sqlite3.connect(_uri(path, "ro") + "&immutable=1", uri=True)
    except sqlite3.Error:
        return False
    try:
        return bool(connection.execute("PRAGMA page_count").fetchone()[0])
    except (sqlite3.Error, UnicodeDecodeError) as error:
        return getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_NOTADB
    finally:
        connection.close()


def _uri(path: Path, mode: str) -> str:
    return f"{path.absolute().as_uri()}?mode={mode}"


class Database:
    """One connection, which threads take turns to use."""

    def __init__(self, path: Path | None, create: bool) -> None:
        self.path, self.name = path, str(path or "The knowledge base")
        self.closed = False
        self._lock = threading.RLock()
        self._change: Change | None = None
        self._done: list[Change] = []
        self._done_at = self._rollbacks = 0
        if path and not path.is_file():
            if path.exists():
                raise DataError(f"{path} is not a file, so it cannot be a knowledge base.")
            if not create:
                raise DataError(f"There is no file {path}.")
            if not path.absolute().parent.is_dir():
                raise DataError(f"Cannot make {path}: there is no folder {path.parent}.")
        with self._explained():
            # Even a reader asks to write, so that it can roll back what a killed writer left.
            target = _uri(path, "rwc" if create else "rw") if path else ":memory:"
            self._sql = sqlite3.connect(
                target, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
            )
        try:
            with self._explained():
                for setting in ("trusted_schema = OFF", "cell_size_check = ON", "threads = 2"):
                    self._sql.execute(f"PRAGMA {setting}")
            with self.reading():
                self.empty = self._is_empty()
            if self.empty and not create:
                raise DataError(f"{path} is empty: it holds no knowledge base.")
        except BaseException:
            self.close()
            raise

    def _is_empty(self) -> bool:
        """Whether there is nothing here yet. Raises for a file that is not ours to use."""
        owner, version = self.one("PRAGMA application_id"), self.one("PRAGMA user_version")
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
        schema = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
        for sql in (f"PRAGMA application_id = {APPLICATION_ID}", f"PRAGMA user_version = {FORMAT}", *schema.split(";")):
            self.run(sql)
        return True

    def close(self) -> None:
        with self._lock:
            self.closed = True
            self._done.clear()
            self._sql.close()

    @property
    def stamp(self) -> tuple[int, int, int]:
        with self._lock, self._explained():
            return self.one("PRAGMA data_version"), self._sql.total_changes, self._rollbacks

    def copy_to(self, path: Path) -> None:
        if path.exists() and path.stat().st_size:
            raise DataError(f"{path} exists already. Choose another name for the copy.")
        with self._lock, self._explained():
            if self._change:
                raise Error("A knowledge base cannot be copied inside a transaction.")
            try:
                with closing(sqlite3.connect(_uri(path, "rwc"), uri=True)) as copy:
                    self._sql.backup(copy)
            except sqlite3.OperationalError as error:
                raise Error(f"Cannot write the copy: {error}.") from error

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

    def delete(self, table: str, where: str, values: Sequence[Any] = ()) -> int:
        """Delete rows, and count them."""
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
        return len(found)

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
            self.run("SAVEPOINT part" if outer else "BEGIN IMMEDIATE")
            change = self._change = Change()
            try:
                if not outer and (now := self.one("PRAGMA data_version")) != self._done_at:
                    self._done, self._done_at = [], now  # Another writer has built on our changes.
                yield
                self.run("RELEASE part" if outer else "COMMIT")
            except BaseException:
                self._rollbacks += 1
                if not self.closed and self._sql.in_transaction:
                    for sql in ("ROLLBACK TO part", "RELEASE part") if outer else ("ROLLBACK",):
                        self.run(sql)
                raise
            finally:
                self._change = outer
            self._remember(change, outer)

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
