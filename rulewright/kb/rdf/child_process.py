"""Work in a process of its own. Code outside Python cannot be interrupted, but a process can be ended."""

from __future__ import annotations

import faulthandler
import gc
import os
import pickle
import signal
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Pipe
from time import monotonic, sleep
from typing import Any, TypeVar

from rulewright.errors import Error, LimitError

T = TypeVar("T")


def apart(job: Callable[[], T], seconds: float, quiet: threading.Lock) -> T:
    """What the job returns or raises. It is ended after so many seconds, or by Ctrl-C.

    The process is copied while `quiet` is held, so that no other thread is halfway through changing what the job reads.
    """
    with quiet:
        ours, theirs = Pipe(duplex=False)  # A copy made for another thread must not hold our end, and hide a crash.
        child = _start(job, theirs)
    deadline = monotonic() + seconds
    try:
        while not ours.poll(max(0, min(0.2, deadline - monotonic()))):
            if monotonic() >= deadline:
                raise LimitError(f"The query was stopped at its time limit of {seconds:g} s.")
        failed, result = ours.recv()
    except (EOFError, OSError):
        raise LimitError("The query could not be answered: it nests too deep, or needs too much memory.") from None
    finally:
        ours.close()
        if child:
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(child, signal.SIGKILL)
                # Freeing a large copy takes a while, and nobody need wait for it.
                threading.Thread(target=_reap, args=(child,), daemon=True).start()
    if failed:
        raise result
    return result


def _reap(child: int) -> None:
    with suppress(ChildProcessError):
        os.waitpid(child, 0)


def _answer(job: Callable[[], Any], pipe: Any) -> None:
    with pipe, suppress(OSError, pickle.PicklingError):
        try:
            result = False, job()
        except Exception as error:
            result = True, error if isinstance(error, Error) else Error(f"The query failed: {error}")
        pipe.send(result)


def _start(job: Callable[[], Any], pipe: Any) -> int:
    if not hasattr(os, "fork"):  # On Windows the caller is freed in time, but the work goes on until it is done.
        threading.Thread(target=_answer, args=(job, pipe), daemon=True).start()
        return 0
    parent = os.getpid()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if child:
        pipe.close()
        return child
    try:
        gc.disable()  # To finalise the program's garbage here too would flush its files and roll back its databases.
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # The program's own handler is not for its copy.
        faulthandler.disable()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # What a crash prints is not for users.
        threading.Thread(target=_follow, args=(parent,), daemon=True).start()
        _answer(job, pipe)
    finally:
        os._exit(0)


def _follow(parent: int) -> None:
    """End this process once its parent has gone."""
    while os.getppid() == parent:
        sleep(0.5)
    os._exit(0)
