"""What every route shares: the settings, the rules in use, and the ways to do slow work and to make changes."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import anyio
from starlette.exceptions import HTTPException
from starlette.requests import Request

from rulewright.engine.engine import Engine
from rulewright.kb.store import KnowledgeBase, open_kb
from rulewright.server.live_rules import Current, LiveRules
from rulewright.server.settings import Settings
from rulewright.server.workers import Job, Workers

T = TypeVar("T")

# At least two, so that one long job leaves room for another. Each process holds its own copy of the facts.
SLOW_JOBS_AT_ONCE = min(max(2, os.cpu_count() or 1), 4)
SLOW_JOBS_WAITING = 256


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        if settings.edit and not settings.path.exists():
            KnowledgeBase(settings.path).close()
        self.rules = LiveRules(settings.path)
        self._workers = Workers()
        self._turns = anyio.CapacityLimiter(SLOW_JOBS_AT_ONCE)

    @asynccontextmanager
    async def running(self, app: object) -> AsyncIterator[None]:
        self.rules.start()
        try:
            yield
        finally:
            self.rules.stop()
            self._workers.close()

    @property
    def engine(self) -> Engine:
        """The rules in use. Read it once in a request, and keep it. Its queries belong in `slow`."""
        return self.rules.current.engine

    async def slow(
        self,
        function: Callable[..., T],
        *args: Any,
        seconds: float | None = None,
        progress: Callable[..., None] | None = None,
        rules: Current | None = None,
        **keywords: Any,
    ) -> T:
        """`function(engine, *args, **keywords)` in another process, or LimitError if it takes too long.

        Args:
            function: One at the top level of a module, or a method of `Engine`. All that passes is pickled.
            seconds: The time limit, if not the service's own.
            progress: If given, the function gets a `progress` keyword, and its calls arrive here, on another thread.
            rules: The version to work on, if not the one in use now.
        """
        if self._turns.statistics().tasks_waiting >= SLOW_JOBS_WAITING:
            raise HTTPException(503, "Too many slow requests are waiting. Try again.", {"retry-after": "5"})
        job = Job(function, args, keywords, progress is not None)
        seconds = seconds or self.settings.limits.seconds
        return await anyio.to_thread.run_sync(
            self._workers.run, rules or self.rules.current, job, seconds, progress, limiter=self._turns
        )

    def require_edit(self) -> None:
        if not self.settings.edit:
            raise HTTPException(403, "This service was started without leave to edit, so it changes nothing.")

    async def change(self, change: Callable[[KnowledgeBase], T]) -> T:
        """Make a change as one transaction, on a thread, and take up the new rules before returning."""
        self.require_edit()

        def run() -> T:
            with open_kb(self.settings.path, writing=True) as kb, kb.transaction():
                result = change(kb)
            self.rules.reload()
            return result

        return await anyio.to_thread.run_sync(run)


def service_of(request: Request) -> Service:
    return request.app.state.service
