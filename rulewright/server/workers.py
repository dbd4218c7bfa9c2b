"""Slow work, in processes of its own: it cannot hold up decisions, and can be ended at its time limit.

A process is started afresh and not forked, so it is safe beside threads. It keeps its engine between jobs.
"""

from __future__ import annotations

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import IO, TYPE_CHECKING, Any, Literal, NamedTuple

from rulewright.errors import Error, LimitError

if TYPE_CHECKING:
    from rulewright.server.live_rules import Current

_START = "import sys; sys.path[:] = sys.argv[1:]; from rulewright.server.workers import work; work()"
_NICENESS = 10  # Where the cores are all busy, decisions go first.
_PARENT_POLL_SECONDS = 0.5


class Job(NamedTuple):
    function: Callable[..., Any]
    """It is found again by its name, so it is at the top level of a module. It takes the engine, and then `args`."""
    args: tuple[Any, ...]
    keywords: dict[str, Any]
    reports_progress: bool


class _Reply(NamedTuple):
    kind: Literal["started", "progress", "done", "failed"]
    value: Any = None


class Worker:
    """One process, which does one job at a time."""

    def __init__(self) -> None:
        command = [sys.executable, "-c", _START, *map(str, sys.path)]
        try:
            # In a session of its own, it does not get the terminal's Ctrl-C, which is for the service to handle.
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
        except OSError as error:
            raise Error(f"A process for this work could not be started: {error.strerror}.") from None
        self._rules: Current | None = None
        self._timed_out = False

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(self, rules: Current, job: Job, seconds: float, progress: Callable[..., None] | None) -> Any:
        """Wait for the job's result. The time to start the process and to hand it the rules is not counted."""
        message = pickle.dumps((None if rules is self._rules else rules.pickled, job))
        timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), self._time_out)
        timer.daemon = True
        assert self._process.stdin and self._process.stdout
        try:
            _send(self._process.stdin, message)
            self._rules = rules
            while (reply := pickle.load(self._process.stdout)).kind in ("started", "progress"):
                if reply.kind == "started":
                    timer.start()
                elif progress:
                    progress(*reply.value)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            self.close()
            if self._timed_out:
                raise LimitError(f"This was stopped at its time limit of {seconds:g} s.") from None
            raise LimitError("This could not be finished: it may nest too deep, or need too much memory.") from None
        except BaseException:
            self.close()
            raise
        finally:
            timer.cancel()
        if reply.kind == "failed":
            raise reply.value
        return reply.value

    def _time_out(self) -> None:
        self._timed_out = True
        self.kill()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        self.kill()
        for pipe in (self._process.stdin, self._process.stdout):
            with suppress(OSError):
                assert pipe
                pipe.close()


class Workers:
    """Hands each job to an idle process, or starts one. Callers limit how many jobs run at once."""

    def __init__(self) -> None:
        self._idle: list[Worker] = []
        self._busy: set[Worker] = set()
        self._lock = threading.Lock()

    def run(self, rules: Current, job: Job, seconds: float, progress: Callable[..., None] | None) -> Any:
        worker = self._take()
        try:
            return worker.run(rules, job, seconds, progress)
        finally:
            with self._lock:
                self._busy.discard(worker)
                self._idle.append(worker)

    def _take(self) -> Worker:
        with self._lock:
            while self._idle and not self._idle[-1].is_alive:
                self._idle.pop().close()
            worker = self._idle.pop() if self._idle else Worker()
            self._busy.add(worker)
            return worker

    def close(self) -> None:
        with self._lock:
            for worker in self._busy:
                worker.kill()
            while self._idle:
                self._idle.pop().close()


def _send(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(message)
    pipe.flush()


def work() -> None:
    """Do the jobs that come on standard input, until it closes or the service has gone."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    threading.Thread(target=_end_with, args=(os.getppid(),), daemon=True).start()
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What a library prints must not get among the replies.

    def tell(reply: _Reply) -> None:
        _send(replies, pickle.dumps(reply))

    engine = None
    with suppress(EOFError, BrokenPipeError):
        while True:
            rules, job = pickle.load(sys.stdin.buffer)
            if rules:
                if engine:
                    engine.close()
                engine = pickle.loads(rules)
            if job.reports_progress:
                job.keywords["progress"] = lambda *said: tell(_Reply("progress", said))
            tell(_Reply("started"))
            try:
                tell(_Reply("done", job.function(engine, *job.args, **job.keywords)))
            except Error as error:
                tell(_Reply("failed", error))
            except Exception:
                tell(_Reply("failed", RuntimeError(traceback.format_exc())))
    os._exit(0)  # To free a large store piece by piece would only take time.


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_PARENT_POLL_SECONDS)
    os._exit(0)
