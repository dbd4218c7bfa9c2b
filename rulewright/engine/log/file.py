"""The log's SQLite file: making it, opening it, and saying what went wrong."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from time import monotonic, sleep
from typing import TYPE_CHECKING, NamedTuple

from rulewright.engine.log.search import has_field
from rulewright.errors import DataError, Error
from rulewright.forking import between_forks
from rulewright.machine import sqlite_uri

if TYPE_CHECKING:
    from sqlite_utils import Database

APPLICATION_ID = int.from_bytes(b"RWLG")
FORMAT = 1
WAIT_SECONDS = 60
OWNER_ONLY = 0o600  # SQLite gives its two side files the same permissions.
_RETRY_SECONDS = 0.01


class Row(NamedTuple):
    """A row of the table `decisions`. From `inputs` to `confidences`, each is a JSON object."""

    id: str
    time: str
    version: str
    snapshot: str
    inputs: str
    outcomes: str
    rules: str
    confidences: str
    problem: str | None


COLUMNS = Row._fields


def connect(path: Path, *, create: bool = False) -> sqlite3.Connection:
    """A connection on which each statement outside a transaction is on the disk when it returns."""
    if create:
        _make_private(path)
    if not path.is_file():
        raise DataError(f"There is no decision log {path}.")
    uri = sqlite_uri(path.absolute(), "rw")
    connection = sqlite3.connect(uri, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
    try:
        for setting in ("trusted_schema = OFF", "foreign_keys = ON", "synchronous = FULL", "secure_delete = ON"):
            connection.execute(f"PRAGMA {setting}")
        if create and not _pragma(connection, "application_id"):
            _lay_out(connection)
        if _pragma(connection, "application_id") != APPLICATION_ID:
            raise _foreign(path)
        if (found := _pragma(connection, "user_version")) > FORMAT:
            raise DataError(f"{path} is in format {found}, from a newer Rulewright. This one reads format {FORMAT}.")
        if create:
            _use_write_ahead_log(connection)
    except BaseException:
        connection.close()
        raise
    return connection


@contextmanager
def opened(path: Path) -> Iterator[Database]:
    """The log, for one job of searching or erasing."""
    with plain_errors(path), between_forks(), closing(connect(path)) as connection:
        connection.create_function("has_field", 3, has_field, deterministic=True)
        yield _database(connection)


def _database(connection: sqlite3.Connection) -> Database:
    from sqlite_utils import Database  # It imports pandas, which writing to a log does not need.

    return Database(connection, execute_plugins=False)


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return connection.execute(f"PRAGMA {name}").fetchall()[0][0]


def _make_private(path: Path) -> None:
    # To open and close a file that is there would drop the locks that SQLite holds on it in this process.
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, OWNER_ONLY))
    if path.is_file() and not path.stat().st_size:
        path.chmod(OWNER_ONLY)


def _lay_out(connection: sqlite3.Connection) -> None:
    """Make the tables in an empty file. Several workers may try at once."""
    db = _database(connection)
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        if db.schema:
            return
        db.create_table("parts", {"id": str, "text": str}, pk="id", not_null=["text"])
        db.create_table("snapshots", {"id": str, "contents": str}, pk="id", not_null=["contents"])
        decisions = db.create_table(
            "decisions",
            dict.fromkeys(COLUMNS, str),
            pk="id",
            not_null=set(COLUMNS) - {"problem"},
            foreign_keys=[("snapshot", "snapshots", "id")],
        )
        decisions.create_index(["time"])
        db.create_table("erasures", {"time": str, "entries": int})
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {FORMAT}")


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """So that readers never hold up a decision. SQLite does not wait for other writers here, so we do."""
    deadline = monotonic() + WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL").fetchall()
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or monotonic() > deadline:
                raise
            sleep(_RETRY_SECONDS)


def is_log(path: Path) -> bool:
    from rulewright.kb.sqlite.connection import is_sqlite

    return path.is_file() and is_sqlite(path)


def _foreign(path: Path) -> DataError:
    return DataError(f"{path} is not a Rulewright decision log, so it is left as it is.")


@contextmanager
def plain_errors(path: Path) -> Iterator[None]:
    """Turn the errors of SQLite and of the system into ours, with their likely cause."""
    try:
        yield
    except OSError as error:
        raise Error(f"The decision log {path} cannot be used: {error.strerror}.") from error
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorname", "SQLITE_ERROR")  # such as SQLITE_IOERR_WRITE
        match code.split("_")[1]:
            case "NOTADB":
                raise _foreign(path) from error
            case "FULL" | "IOERR":
                why = "the disk is full, or failing"
            case "BUSY" | "LOCKED":
                why = f"another program has held it for {WAIT_SECONDS} seconds"
            case "READONLY" | "PERM" | "CANTOPEN":
                why = "you may not write to it, or to its folder"
            case _:
                why = str(error)
        raise Error(f"The decision log {path} cannot be used: {why}.") from error
