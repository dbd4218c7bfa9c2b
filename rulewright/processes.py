"""An object in a process of its own. Code outside Python cannot be interrupted, but a process can be ended.

The process is started afresh and not forked, so it is safe beside threads. Calls and replies are pickled through its
standard input and output.
"""

from __future__ import annotations

import math
import mmap
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO, Any, Literal, NamedTuple

from rulewright.errors import Error, LimitError

_START = "import sys; sys.path[:] = sys.argv[1:]; from rulewright.processes import serve; serve()"
_POLL_SECONDS = 0.2  # On Windows, Ctrl-C is noticed only between waits.
_PARENT_POLL_SECONDS = 0.5

_replies: IO[bytes] | None = None  # in a worker process, the pipe to its parent


class _Reply(NamedTuple):
    kind: Literal["progress", "done", "failed", "ended"]
    value: Any = None


def out_of_time(subject: str, seconds: float) -> LimitError:
    return LimitError(f"{subject} was stopped at its time limit of {seconds:g} s.")


class WorkerProcess:
    """Runs an object's methods, one call at a time. It is ended when a call takes too long, or by Ctrl-C.

    Args:
        make: What makes the object there. It is found again by its name, so it is at the top level of a module.
        subject: What messages call the work, such as "The query".
        quiet: Whether to drop what the process prints, as it does in a crash.
        most_bytes: The memory past which a call is ended. Only Linux tells how much a process holds.
    """

    def __init__(
        self, make: Callable[[], object], subject: str, *, quiet: bool = False, most_bytes: float = math.inf
    ) -> None:
        self._subject, self._most_bytes = subject, most_bytes
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL if quiet else None,
                start_new_session=True,  # The terminal's Ctrl-C is for us to handle.
            )
        except OSError as error:
            raise Error(f"{subject} needs a process, which could not be started: {error.strerror}.") from None
        self._replies: SimpleQueue[_Reply] = SimpleQueue()
        self.close = weakref.finalize(self, _end, self._process, os.getpid())
        threading.Thread(target=_listen, args=(self._process, self._replies), daemon=True).start()
        self._post(pickle.dumps(make))

    @property
    def is_alive(self) -> bool:
        return self.close.alive and self._process.poll() is None

    def call(
        self, method: str, *args: Any, seconds: float = math.inf, progress: Callable[..., None] | None = None
    ) -> Any:
        """The result of one of the object's methods. `progress` gets what that passes to `report_progress`."""
        message = pickle.dumps((method, args))
        try:
            self._post(message)
            reply = self._last_reply(seconds, progress)
        except BaseException:
            self.close()
            raise
        if reply.kind == "failed":
            raise reply.value
        return reply.value

    def _post(self, message: bytes) -> None:
        with suppress(OSError, ValueError):  # If the process has ended, the lack of a reply says so.
            _send(self._process.stdin, message)

    def _last_reply(self, seconds: float, progress: Callable[..., None] | None) -> _Reply:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            try:
                reply = self._replies.get(timeout=min(left, _POLL_SECONDS))
            except Empty:
                self._check_memory()
                continue
            if reply.kind == "ended":
                raise LimitError(f"{self._subject} could not be finished: it nests too deep, or needs too much memory.")
            if reply.kind != "progress":
                return reply
            if progress:
                progress(*reply.value)
        raise out_of_time(self._subject, seconds)

    def _check_memory(self) -> None:
        """A limit set with `setrlimit` would also count the address space that libraries reserve and never use."""
        try:
            with open(f"/proc/{self._process.pid}/statm", "rb") as sizes:
                resident_pages = int(sizes.read().split()[1])
        except OSError:
            return
        if resident_pages * mmap.PAGESIZE > self._most_bytes:
            raise LimitError(f"{self._subject} was stopped at its memory limit of {self._most_bytes / 2**20:,.0f} MB.")


def _send(pipe: IO[bytes] | None, message: bytes) -> None:
    assert pipe
    pipe.write(message)
    pipe.flush()


def _listen(process: subprocess.Popen[bytes], replies: SimpleQueue[_Reply]) -> None:
    """Pass on each reply, until the process ends."""
    assert process.stdout
    try:
        with process.stdout as pipe, suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                replies.put(pickle.load(pipe))
    finally:
        replies.put(_Reply("ended"))
        process.wait()


def _end(process: subprocess.Popen[bytes], owner: int) -> None:
    if os.getpid() == owner:  # A forked copy of the program must leave its parent's workers alone.
        process.kill()
        with suppress(OSError):
            assert process.stdin
            process.stdin.close()


# What follows runs in the worker process.


def report_progress(*said: Any) -> None:
    _send(_replies, pickle.dumps(_Reply("progress", said)))


def serve() -> None:
    """Answer the calls that come on standard input, until it closes or the program that sends them has gone."""
    global _replies
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(os.getppid(),), daemon=True).start()
    _replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What a library prints must not get among the replies.
    with suppress(EOFError, BrokenPipeError):
        target = pickle.load(sys.stdin.buffer)()
        while True:
            method, args = pickle.load(sys.stdin.buffer)
            try:
                reply = pickle.dumps(_Reply("done", getattr(target, method)(*args)))
            except Error as error:
                reply = pickle.dumps(_Reply("failed", error))
            except MemoryError:
                break  # Our end tells the parent so.
            except Exception:
                reply = pickle.dumps(_Reply("failed", RuntimeError(traceback.format_exc())))
            _send(_replies, reply)
    os._exit(0)  # To free a large store piece by piece would only take time.


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_PARENT_POLL_SECONDS)
    os._exit(0)
