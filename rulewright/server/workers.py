"""Slow work, in processes of its own: it cannot hold up decisions, and can be ended at a limit of time or memory."""

from __future__ import annotations

import os
import pickle
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from rulewright.processes import WorkerProcess, report_progress

if TYPE_CHECKING:
    from rulewright.engine.engine import Engine
    from rulewright.server.live_rules import Current

_NICENESS = 10  # Where the cores are all busy, decisions go first.


class Job(NamedTuple):
    function: Callable[..., Any]
    """It is found again by its name, so it is at the top level of a module. It takes the engine, and then `args`."""
    args: tuple[Any, ...]
    reports_progress: bool


class _Worker(WorkerProcess):
    """One process, which keeps its engine between jobs."""

    def __init__(self, most_bytes: int) -> None:
        super().__init__(_JobRunner, "The request", most_bytes=most_bytes)
        self._rules: Current | None = None

    def run(self, rules: Current, job: Job, seconds: float, progress: Callable[..., None] | None) -> Any:
        """Wait for the job's result. The time to start the process and to hand it the rules is not counted."""
        self.call("prepare", None if rules is self._rules else rules.pickled, job)
        self._rules = rules
        return self.call("run", seconds=seconds, progress=progress)


class Workers:
    """Hands each job to an idle process, or starts one. Callers limit how many jobs run at once."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._lock = threading.Lock()

    def run(self, rules: Current, job: Job, seconds: float, progress: Callable[..., None] | None) -> Any:
        worker = self._take()
        try:
            return worker.run(rules, job, seconds, progress)
        finally:
            with self._lock:
                self._busy.discard(worker)
                self._idle.append(worker)

    def _take(self) -> _Worker:
        with self._lock:
            while self._idle and not self._idle[-1].is_alive:
                self._idle.pop().close()
            worker = self._idle.pop() if self._idle else _Worker(self._most_bytes)
            self._busy.add(worker)
            return worker

    def close(self) -> None:
        with self._lock:
            for worker in (*self._busy, *self._idle):
                worker.close()
            self._idle.clear()


class _JobRunner:
    """The other side of a `_Worker`, in its process."""

    def __init__(self) -> None:
        if hasattr(os, "nice"):
            os.nice(_NICENESS)
        self._engine: Engine | None = None

    def prepare(self, pickled_engine: bytes | None, job: Job) -> None:
        if pickled_engine:
            if self._engine:
                self._engine.close()
            self._engine = pickle.loads(pickled_engine)
        self._job = job

    def run(self) -> Any:
        job = self._job
        del self._job  # Its arguments may be large.
        if job.reports_progress:
            return job.function(self._engine, *job.args, progress=report_progress)
        return job.function(self._engine, *job.args)
