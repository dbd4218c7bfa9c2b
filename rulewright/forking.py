"""A fork copies the locks that other threads hold, but not those threads, so in the child nothing frees them.

SQLite keeps such locks for the whole process. So a fork waits until our other threads have left SQLite.
"""

from __future__ import annotations

import os
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

# A thread may be waiting for a file that the forking thread has locked. It gives up after as long as this.
_LONGEST_WAIT_SECONDS = 60

_changed = threading.Condition()
_inside: Counter[int] = Counter()  # by thread, how deep it is in `between_forks`
_forking: set[int] = set()


@contextmanager
def between_forks() -> Iterator[None]:
    """No other thread forks while this block runs. Any number of threads may be in such blocks at once."""
    me = threading.get_ident()
    with _changed:
        _changed.wait_for(lambda: me in _inside or not _forking - {me})
        _inside[me] += 1
    try:
        yield
    finally:
        with _changed:
            _inside[me] -= 1
            if not _inside[me]:
                del _inside[me]
                _changed.notify_all()


def _before_fork() -> None:
    me = threading.get_ident()
    with _changed:
        _forking.add(me)
        _changed.wait_for(lambda: _inside.keys() <= _forking, _LONGEST_WAIT_SECONDS)


def _in_parent() -> None:
    with _changed:
        _forking.discard(threading.get_ident())
        _changed.notify_all()


def _in_child() -> None:
    global _changed
    _changed = threading.Condition()
    _forking.clear()
    for thread in _inside.keys() - {threading.get_ident()}:
        del _inside[thread]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
