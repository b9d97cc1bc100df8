"""Atomic file writes."""

import json
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmark.core.exceptions import InputError

TEMPORARY_NAME = re.compile(r"\.[0-9a-f]{32}\.partial")


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block raises no exception.

    The file gets the mode that the umask gives, also if its writer (safetensors, pooch) created it with mode 0600.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = _make_temporary_path(path.parent)
    try:
        default_mode = _detect_default_mode(temporary_path)
        yield temporary_path
        if temporary_path.stat().st_mode != default_mode:
            temporary_path.chmod(default_mode)
        temporary_path.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary_path)):
            error.filename = str(path)
        raise
    finally:
        temporary_path.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    """Write `value` to `path` as JSON, atomically."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(value), encoding="utf-8")


def require_writable(setting: str, directory: Path) -> None:
    """Create `directory` and raise InputError, naming `setting`, unless files can be created in it."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        _detect_default_mode(_make_temporary_path(directory))
    except OSError as error:
        raise InputError(f"{setting}: cannot write to {directory}: {error.strerror}") from error


def _make_temporary_path(directory: Path) -> Path:
    return directory / f".{uuid.uuid4().hex}.partial"


def _detect_default_mode(path: Path) -> int:
    """Return the mode of a new file at `path`. Reading the umask instead would not be thread-safe."""
    path.touch(exist_ok=False)
    mode = path.stat().st_mode
    path.unlink()
    return mode
