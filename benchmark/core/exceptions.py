"""Errors whose message is meant for the user."""

import re
from typing import Any


class InputError(ValueError):
    """Data or settings that cannot be used."""


class MissingDataError(InputError):
    """A dataset that is neither on disk nor downloadable."""


class DownloadError(InputError):
    """A download that failed but can succeed later, so its dataset must not be skipped."""


class DivergedError(ArithmeticError):
    """A model whose loss or output stopped being finite."""


class WorkerError(RuntimeError):
    """A process that ended, or was stopped at a limit, before its fit finished."""


def describe_memory_error(error: BaseException) -> str | None:
    """Return a one-line message if `error` means that memory ran out. torch raises RuntimeError for that."""
    first_line = str(error).partition("\n")[0]
    from_torch = isinstance(error, RuntimeError) and re.search("can't allocate memory|out of memory", first_line)
    return (
        f"out of memory: {first_line or 'an allocation failed'}"
        if isinstance(error, MemoryError) or from_torch
        else None
    )


def require_one_of(setting: str, value: Any, *valid: Any) -> None:
    """Raise InputError unless `value` is among `valid`, for choices that are known only at run time."""
    if value not in valid:
        raise InputError(f"{setting} is {value!r}; choose from {', '.join(map(str, valid))}")
