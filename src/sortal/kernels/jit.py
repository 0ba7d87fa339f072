"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit

Kernel = Callable[..., Any]


def kernel(function: Kernel) -> Kernel:
    """Compile on first use. No fast-math: sums keep their order, so results are repeatable."""
    try:
        return njit(function, nogil=True, error_model="numpy", cache=True)
    except RuntimeError:  # No folder is writable, so each process compiles afresh.
        return njit(function, nogil=True, error_model="numpy")
