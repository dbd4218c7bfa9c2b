"""Compiling inner loops with numba. Importing this loads numba, so only modules of kernels do."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache


class _ForgivingCache(FunctionCache):
    """A cache only saves time, so one that is damaged, as after a power cut, or cannot be written must do no harm."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Unpickling a cut file can raise almost anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def kernel(function: Any) -> Any:
    """The function compiled, and cached on disk where that can be done."""
    compiled = numba.njit(function, nogil=True)
    with suppress(RuntimeError):  # No folder can be written to.
        compiled._cache = _ForgivingCache(function)  # This is what `cache=True` does, with numba's own class.
    return compiled
