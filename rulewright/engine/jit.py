"""Compiling inner loops with numba. Importing this loads numba, so only modules of kernels do."""

from __future__ import annotations

from typing import Any

import numba


def kernel(function: Any) -> Any:
    """The function compiled, and cached on disk where that can be done."""
    try:
        return numba.njit(function, cache=True, nogil=True)
    except RuntimeError:  # No folder can be written to.
        return numba.njit(function, nogil=True)
