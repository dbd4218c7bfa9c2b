"""One BLAS thread for searches that solve many small systems."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import scipy.linalg  # noqa: F401  # It brings a BLAS of its own, which must be loaded to be found.
from threadpoolctl import ThreadpoolController

_POOLS = ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep BLAS to one thread. On matrices this small more are slower, and make sums depend on the machine."""
    with _POOLS.limit(limits=1, user_api="blas"):
        yield
