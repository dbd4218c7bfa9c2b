"""Group commit: decisions that arrive while the disk is busy are stored together, and each then gets its answer."""

from __future__ import annotations

import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rulewright.engine.log.writing import Entry, Writer


class LogQueue:
    def __init__(self, path: Path) -> None:
        self._writer = Writer(path)
        # A thread of its own, so that no other work on threads can hold up decisions.
        self._thread = ThreadPoolExecutor(1, "log")
        self._entries: list[Entry] = []
        self._waiting: list[asyncio.Future[None]] = []
        self._writing: asyncio.Task[None] | None = None
        self.problem: str | None = None
        """Why the last write failed, if it did."""

    def store(self, entries: list[Entry]) -> asyncio.Future[None]:
        """It is done when the entries are on the disk, and fails if they cannot be."""
        loop = asyncio.get_running_loop()
        stored = loop.create_future()
        self._entries += entries
        self._waiting.append(stored)
        if self._writing is None:
            self._writing = loop.create_task(self._write_all())
        return stored

    async def _write_all(self) -> None:
        try:
            while self._waiting:
                await self._write_waiting()
        finally:
            self._writing = None

    async def _write_waiting(self) -> None:
        entries, waiting, self._entries, self._waiting = self._entries, self._waiting, [], []
        failure = None
        try:
            await asyncio.get_running_loop().run_in_executor(self._thread, self._writer.add, entries)
        except Exception as error:
            failure = error
        self.problem = str(failure) if failure else None
        for stored in waiting:
            if stored.cancelled():
                continue
            if failure:
                stored.set_exception(failure)
            else:
                stored.set_result(None)

    async def close(self) -> None:
        if self._writing:
            await self._writing
        self._writer.close()
