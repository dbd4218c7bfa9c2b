"""Queries in a process of their own. Code outside Python cannot be interrupted, but a process can be ended.

The process is started afresh and not forked, so it is safe beside threads. It keeps its quads between queries.
"""

from __future__ import annotations

import math
import os
import pickle
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Mapping
from contextlib import suppress
from queue import Empty, SimpleQueue
from time import monotonic, sleep
from typing import IO, Any

from rulewright.errors import Error, LimitError
from rulewright.kb.rdf.answering import Answerer
from rulewright.kb.rdf.read_only import Vocabulary

_START = "import sys; sys.path[:] = sys.argv[1:]; from rulewright.kb.rdf.worker import serve; serve()"
_POLL_SECONDS = 0.2  # On Windows, Ctrl-C is noticed only between waits.


def out_of_time(seconds: float) -> LimitError:
    return LimitError(f"The query was stopped at its time limit of {seconds:g} s.")


class Worker:
    """An `Answerer` in another process, which is ended when a query takes over `seconds`, or by Ctrl-C."""

    def __init__(self) -> None:
        self.seconds = math.inf
        command = [sys.executable, "-c", _START, *map(str, sys.path)]
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # What a crash prints is not for users.
                start_new_session=True,  # The terminal's Ctrl-C is for us to handle.
            )
        except OSError as error:
            raise Error(f"A process for the query could not be started: {error.strerror}.") from None
        self._process = process
        self._replies: SimpleQueue[tuple[bool, Any] | None] = SimpleQueue()
        self.close = weakref.finalize(self, _end, process, os.getpid())
        threading.Thread(target=_listen, args=(process, self._replies), daemon=True).start()
        self._call(math.inf, "clear")  # Its start is no part of a query's time.

    @property
    def is_alive(self) -> bool:
        return self.close.alive and self._process.poll() is None

    def clear(self) -> None:
        self._call(math.inf, "clear")

    def add(self, nquads: str) -> None:
        self._call(math.inf, "add", nquads)

    def remove(self, nquads: str) -> None:
        self._call(math.inf, "remove", nquads)

    def remove_facts(self, relation_iri: str) -> None:
        self._call(math.inf, "remove_facts", relation_iri)

    def vet(self, text: str, vocabulary: Vocabulary) -> None:
        self._call(self.seconds, "vet", text, vocabulary)

    def answer(self, text: str, prefixes: Mapping[str, str], format: str | None) -> str:
        return self._call(self.seconds, "answer", text, prefixes, format)

    def _call(self, seconds: float, method: str, *args: Any) -> Any:
        try:
            with suppress(OSError):  # If the process has died, the lack of a reply says so.
                _send(self._process.stdin, (method, args))
            failed, result = self._reply(seconds)
        except BaseException:
            self.close()
            raise
        if failed:
            raise result
        return result

    def _reply(self, seconds: float) -> tuple[bool, Any]:
        deadline = monotonic() + seconds
        while (left := deadline - monotonic()) > 0:
            with suppress(Empty):
                if reply := self._replies.get(timeout=min(left, _POLL_SECONDS)):
                    return reply
                raise LimitError("The query could not be answered: it nests too deep, or needs too much memory.")
        raise out_of_time(seconds)


def _send(pipe: IO[bytes] | None, message: Any) -> None:
    assert pipe
    pickle.dump(message, pipe)
    pipe.flush()


def _listen(process: subprocess.Popen[bytes], replies: SimpleQueue[Any]) -> None:
    """Pass on each reply, and None once the process has ended."""
    assert process.stdout
    with process.stdout as pipe, suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            replies.put(pickle.load(pipe))
    replies.put(None)
    process.wait()


def _end(process: subprocess.Popen[bytes], owner: int) -> None:
    if os.getpid() == owner:  # A forked copy of the program must leave its parent's workers alone.
        process.kill()
        with suppress(OSError):
            assert process.stdin
            process.stdin.close()


def serve() -> None:
    """Answer the calls that come on standard input, until it closes or the program that sends them has gone."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_follow, args=(os.getppid(),), daemon=True).start()
    answerer = Answerer()
    with suppress(EOFError):
        while True:
            method, args = pickle.load(sys.stdin.buffer)
            try:
                reply = False, getattr(answerer, method)(*args)
            except Exception as error:
                reply = True, error if isinstance(error, Error) else Error(f"The query failed: {error}")
            _send(sys.stdout.buffer, reply)
    os._exit(0)  # To free a large store piece by piece would only take time.


def _follow(parent: int) -> None:
    while os.getppid() == parent:
        sleep(0.5)
    os._exit(0)
