"""numba compilation with an on-disk cache where one can be written."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compile_cached(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return `numba.njit(cache=True, **options)`, without the cache if the install and home are both read-only."""

    def compile_function(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # numba found no writable cache directory
            return njit(**options)(function)

    return compile_function
