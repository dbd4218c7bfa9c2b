"""What every route shares: the settings, the rules in use, and the ways to do slow work and to make changes."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, Literal, TypeVar

import anyio
from starlette.exceptions import HTTPException
from starlette.requests import Request

from rulewright.engine.engine import Engine
from rulewright.kb.store import KnowledgeBase, open_kb
from rulewright.machine import usable_cores
from rulewright.server.live_rules import Current, LiveRules
from rulewright.server.log_queue import LogQueue
from rulewright.server.metrics import Metrics
from rulewright.server.settings import Settings
from rulewright.server.workers import Job, Workers

T = TypeVar("T")

# At least two, so that one long job leaves room for another. Each process holds its own copy of the facts.
SLOW_JOBS_AT_ONCE = min(max(2, usable_cores()), 4)
SLOW_JOBS_WAITING = 256  # Each holds its request's body, so the queue has an end.
SHARE_SECONDS = 1  # between a worker's reports of its counts to the others


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        if settings.edit and not settings.path.exists():
            KnowledgeBase(settings.path).close()
        self.rules = LiveRules(settings.path, logged=settings.log is not None)
        self.log = LogQueue(settings.log) if settings.log else None
        self.metrics = Metrics(settings.shared)
        self._workers = Workers(settings.limits.memory_bytes)
        # A decision that asks for plans must not wait behind queries.
        self._queues = {name: anyio.CapacityLimiter(SLOW_JOBS_AT_ONCE) for name in ("plans", "other")}

    @asynccontextmanager
    async def running(self, app: object) -> AsyncIterator[None]:
        self.rules.start()
        sharing = asyncio.create_task(self._share_counts())
        try:
            yield
        finally:
            sharing.cancel()
            self.rules.stop()
            self._workers.close()
            if self.log:
                await self.log.close()

    async def _share_counts(self) -> None:
        while self.settings.shared:
            await asyncio.sleep(SHARE_SECONDS)
            self.metrics.share()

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
        queue: Literal["plans", "other"] = "other",
    ) -> T:
        """`function(engine, *args)` in another process, or LimitError if it takes too long.

        Args:
            function: One at the top level of a module, or a method of `Engine`. All that passes is pickled.
            seconds: The time limit, if not the service's own.
            progress: If given, the function gets a `progress` keyword, and its calls arrive here, on another thread.
            rules: The version to work on, if not the one in use now.
            queue: The queue to wait in.
        """
        if self._queues[queue].statistics().tasks_waiting >= SLOW_JOBS_WAITING:
            raise HTTPException(503, "Too many slow requests are waiting. Try again.", {"retry-after": "5"})
        job = Job(function, args, progress is not None)
        seconds = seconds or self.settings.limits.seconds
        return await anyio.to_thread.run_sync(
            self._workers.run, rules or self.rules.current, job, seconds, progress, limiter=self._queues[queue]
        )

    def require_edit(self) -> None:
        if not self.settings.edit:
            raise HTTPException(403, "This service is read-only. To edit, start it with editing turned on.")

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
