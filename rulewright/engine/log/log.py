"""A decision log as users read it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Unpack

from rulewright.arguments import check_count
from rulewright.engine.deciding.record.compile import decider
from rulewright.engine.log import file, snapshots
from rulewright.engine.log.entries import LogEntry, Replay
from rulewright.engine.log.replay import replay
from rulewright.engine.log.search import LogFilter, where_of
from rulewright.engine.log.writing import now
from rulewright.engine.result import Result
from rulewright.engine.snapshot import Names, Snapshot, Source
from rulewright.errors import DataError, Error
from rulewright.hints import FilePath
from rulewright.json_data import json_data

PAGE = 5_000  # entries that are read at once
SNAPSHOTS_KEPT = 8


class DecisionLog:
    """The log at a path, which `serve`, `decide` or an `Engine` wrote. It holds no file open, so threads may share it.

    Most methods take the keywords of `LogFilter`, which pick entries.

    Args:
        path: The log's file, which must be there.
    """

    def __init__(self, path: FilePath) -> None:
        self.path = Path(path).expanduser().absolute()
        self._snapshot = lru_cache(SNAPSHOTS_KEPT)(self._restore)
        with file.opened(self.path):
            pass

    def __repr__(self) -> str:
        return f"<DecisionLog {self.path}>"

    def __reduce__(self) -> tuple[type[DecisionLog], tuple[Path]]:
        return DecisionLog, (self.path,)

    def count(self, **wanted: Unpack[LogFilter]) -> int:
        """How many entries match `wanted`, the keywords of `LogFilter`."""
        with file.opened(self.path) as db:
            where = where_of(wanted)
            return db.table("decisions").count_where(where.sql or None, where.values)

    def search(self, *, limit: int = 100, offset: int = 0, **wanted: Unpack[LogFilter]) -> list[LogEntry]:
        """Entries, the newest first.

        Args:
            limit: The most to give.
            offset: How many to skip first.
            **wanted: The keywords of `LogFilter`.
        """
        where = where_of(wanted)
        limit, offset = check_count("limit", limit), check_count("offset", offset, 0)
        with file.opened(self.path) as db:
            rows = db.table("decisions").rows_where(
                where.sql or None, where.values, order_by="time DESC, rowid DESC", limit=limit, offset=offset
            )
            return list(map(LogEntry.from_row, rows))

    def entries(self, **wanted: Unpack[LogFilter]) -> Iterator[LogEntry]:
        """The entries that are there now, in the order in which they were stored. Few are in memory at once.

        Args:
            **wanted: The keywords of `LogFilter`.
        """
        where = where_of(wanted)
        with file.opened(self.path) as db:
            span = "SELECT min(rowid), max(rowid) FROM decisions WHERE " + (where.sql or "true")
            first, last = db.execute(span, where.values).fetchall()[0]
        if first is None:
            return
        # Each page is a short read of its own. One long read would keep the write-ahead log from being emptied.
        for start in range(first, last + 1, PAGE):
            page = f"rowid BETWEEN {start} AND {min(start + PAGE - 1, last)} AND {where.sql or 'true'}"
            with file.opened(self.path) as db:
                rows = list(db.query(f"SELECT * FROM decisions NOT INDEXED WHERE {page} ORDER BY rowid", where.values))
            yield from map(LogEntry.from_row, rows)

    def entry(self, id: str) -> LogEntry:
        """The entry with this `id`."""
        found = self.search(id=str(id))
        if not found:
            raise DataError(f'The log has no entry "{id!s:.60}".')
        return found[0]

    def explain(self, entry: LogEntry | str) -> Result:
        """An entry, decided again by the rules and facts of its time.

        Its `explain()` and `reasons()` are what they were then. It is an error if the outcome is not the logged one.

        Args:
            entry: The entry, or its id.
        """
        entry = entry if isinstance(entry, LogEntry) else self.entry(entry)
        result = decider(self._snapshot(entry.snapshot).layout(tuple(entry.outcomes)), Result)(entry.inputs)
        for name, outcome in entry.outcomes.items():
            again = json_data(result[name])
            if again != outcome or result.rules[name] != entry.rules[name]:
                raise Error(
                    f'Entry {entry.id} has {outcome!r} for "{name}", but its inputs now give '
                    f"{again!r} under the same rules. The entry may have been edited."
                )
        result._id = entry.id
        return result

    def replay(
        self, rules: Source, decisions: Names = None, *, limit: int | None = 1000, **wanted: Unpack[LogFilter]
    ) -> Replay:
        """Decide the entries again under other rules, to see who would flip. Nothing is logged.

        Args:
            rules: A rulebook, a knowledge base, an engine or a path. They read their own facts, as they are now.
            decisions: Those to compare, if not all.
            limit: The most flips to list, or None for all. The counts are of all entries.
            **wanted: The keywords of `LogFilter`.
        """
        limit = None if limit is None else check_count("limit", limit, 0)
        return replay(self.entries(**wanted), Snapshot.of(rules), decisions, limit)

    def erase(self, **wanted: Unpack[LogFilter]) -> int:
        """Erase entries for good, and count them. Their bytes are overwritten, and only the count is kept.

        Args:
            **wanted: The keywords of `LogFilter`. At least one must be given.
        """
        where = where_of(wanted)
        if not where.sql:
            raise DataError("Say which entries to erase: by their id, by a field of the record, or by their age.")
        with file.opened(self.path) as db:
            db.execute("BEGIN IMMEDIATE")
            with db.conn:
                before = db.conn.total_changes
                db.table("decisions").delete_where(where.sql, where.values)
                if erased := db.conn.total_changes - before:
                    snapshots.drop_unused(db.conn)
                    db.table("erasures").insert({"time": now(), "entries": erased})
            is_busy, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0]
        if is_busy:
            raise Error(
                f"{erased:,} entries are erased, but another program is reading the log, so their bytes are still "
                "in the file. Erase again once it is done."
            )
        return erased

    def _restore(self, name: str) -> Snapshot:
        with file.opened(self.path) as db:
            return snapshots.restore(db.conn, name)
