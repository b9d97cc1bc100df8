"""A size-limited cache of arrays."""

import json
import logging
import re
import time
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from benchmark.storage.arrays import Arrays, map_arrays, save_arrays
from benchmark.storage.files import TEMPORARY_NAME
from benchmark.storage.fingerprint import DIGEST_PATTERN

log = logging.getLogger(__name__)

ABANDONED_AFTER_S = 3600
ENTRY_NAME = re.compile(rf"(progress-)?{DIGEST_PATTERN}(-[\w-]+)?\.safetensors")


@dataclass(frozen=True)
class Cache:
    """Arrays by key, which starts with a digest. A damaged or unwritable entry is only a cache miss.

    The directory can also hold the user's files. Only a file with an entry's name and metadata is ever deleted.
    """

    directory: Path
    limit_gb: float = 20

    def get_path(self, key: str) -> Path:
        return self.directory / f"{key}.safetensors"

    def get_metadata(self, key: str) -> Any:
        """Return an entry's metadata without reading its arrays, or None on a miss."""
        with (
            suppress(OSError, SafetensorError, ValueError, KeyError, TypeError),
            safe_open(self.get_path(key), "np") as file,
        ):
            return json.loads(file.metadata()["about"])
        return None

    def get(self, key: str) -> tuple[Arrays, Any] | None:
        """Return an entry's arrays and metadata and mark it as recently used, or return None on a miss."""
        try:
            entry = map_arrays(self.get_path(key))
        except OSError:
            return None
        except ValueError as error:
            log.warning("%s; computing it again", error)
            return None
        with suppress(OSError):
            self.get_path(key).touch()
        return entry

    def put(self, key: str, arrays: Arrays, metadata: Any) -> None:
        """Store an entry. An I/O error is logged, not raised."""
        try:
            save_arrays(self.get_path(key), arrays, metadata)
        except OSError as error:
            log.warning("Not cached in %s: %s", self.directory, error)

    def list_entries(self) -> list[tuple[Path, int]]:
        """Return the entries' paths and sizes in bytes, the most recently used first."""
        stats = {}
        for path in self.directory.glob("*"):
            if ENTRY_NAME.fullmatch(path.name) or TEMPORARY_NAME.fullmatch(path.name):
                with suppress(FileNotFoundError):  # another process can be pruning too
                    stats[path] = path.stat()
        return [(path, stats[path].st_size) for path in sorted(stats, key=lambda path: -stats[path].st_mtime)]

    def prune(self) -> None:
        """Delete the least recently used entries until the total size is at most `limit_gb`."""
        total_size = 0
        for path, size in self.list_entries():
            total_size += size
            if total_size > self.limit_gb * 1e9:
                self._delete_entry(path)

    def delete_checkpoints(self, fit_keys: Container[str]) -> None:
        """Delete the training checkpoints of the fits with these cache keys."""
        for path in self.directory.glob("progress-*"):
            if ENTRY_NAME.fullmatch(path.name) and path.stem.split("-")[1] in fit_keys:
                self._delete_entry(path)

    def _delete_entry(self, path: Path) -> None:
        """Delete an entry or a stale temporary file. A recent one can belong to another process's pending write."""
        with suppress(OSError):
            is_abandoned = (
                TEMPORARY_NAME.fullmatch(path.name) and time.time() - path.stat().st_mtime > ABANDONED_AFTER_S
            )
            if is_abandoned or self.get_metadata(path.stem) is not None:
                path.unlink()
