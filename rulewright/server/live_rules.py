"""The rules in use, which follow their file. A new version is compiled on the side, and then takes over whole."""

from __future__ import annotations

import logging
import pickle
import threading
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from rulewright.engine.engine import Engine
from rulewright.engine.log.snapshots import saved
from rulewright.errors import DataError, Error
from rulewright.kb.store import holds_rules

POLL_SECONDS = 0.2
logger = logging.getLogger("rulewright.server")


@dataclass(frozen=True, eq=False)
class Current:
    """One version of the rules and facts. Its engine is never reloaded, so a request that keeps it sees no change."""

    engine: Engine

    @cached_property
    def pickled(self) -> bytes:
        """For the processes that do slow work."""
        return pickle.dumps(self.engine)


class _FileState(NamedTuple):
    inode: int
    size: int
    changed: int


class LiveRules:
    """The rules at a path. A thread polls the file, from `start` until `stop`."""

    def __init__(self, path: Path, *, logged: bool) -> None:
        self.path, self._logged = path, logged
        self.problem: str | None = None
        """Why the file as it is now could not be loaded."""
        self._loading, self._stopped = threading.Lock(), threading.Event()
        self._loaded_state: _FileState | None = self._state()
        self.current = self._load()

    def start(self) -> None:
        self._stopped = threading.Event()
        threading.Thread(target=self._follow, args=(self._stopped,), name="rules", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def reload(self) -> None:
        """Load the file as it is now. If that fails, the rules in use stay in use, and the error is raised."""
        with self._loading:
            try:
                self.current = self._load()
            except Error as error:
                if str(error) != self.problem:
                    logger.error("The rules in use stay in use. %s", error)
                self.problem = str(error)
                raise
            self.problem = None

    def _load(self) -> Current:
        try:
            engine = Engine(self.path)
        except OSError as error:
            raise Error(f"{self.path.name} cannot be read: {error.strerror}.") from error
        if holds_rules(self.path) and not engine.rulebook.statements:
            raise DataError(f"{self.path.name} holds no rules.")
        # No request should wait for the rules to be compiled, or to be put in the log's form.
        if engine.decisions:
            engine.decide({}).to_dict()
        if self._logged:
            saved(engine.snapshot)
        return Current(engine)

    def _state(self) -> _FileState | None:
        try:
            found = self.path.stat()
        except OSError:
            return None
        return _FileState(found.st_ino, found.st_size, found.st_ctime_ns)

    def _follow(self, stopped: threading.Event) -> None:
        """Read the file after it has changed and then stayed the same for one poll, as it may be half written."""
        before = self._loaded_state
        while not stopped.wait(POLL_SECONDS):
            now = self._state()
            is_stable = now == before
            before = now
            # A knowledge base is never half written, and may never be stable if facts keep coming.
            if now == self._loaded_state or (not is_stable and holds_rules(self.path)):
                continue
            try:
                self.reload()
            except Error:
                pass  # It is kept in `problem`.
            except Exception:
                logger.exception("The rules in use stay in use.")
            if is_stable:
                self._loaded_state = now
