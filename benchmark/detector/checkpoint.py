"""A monitor's state on disk, together with the output that belongs to it.

The state is saved before its lines are written. After a restart, lines that were saved and not delivered are written
first. If the output is a regular file, its size tells which those are, so each line appears exactly once. On a pipe a
marker tells, and a kill between the write and the marker repeats those lines.
"""

import json
import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import UnsupportedOperation
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from filelock import FileLock, Timeout
from pydantic import BaseModel

from benchmark.core.exceptions import InputError
from benchmark.storage.arrays import Arrays, map_arrays, save_arrays
from benchmark.storage.files import require_writable

ARRAY_KEY = "\0array"  # marks a reference to an array; no name from a user's table contains NUL


class CheckpointRecord(BaseModel, extra="forbid"):
    format: int = 1
    detector: str  # the digest of the detector that the state belongs to
    state: str  # JSON with references to the arrays
    text: str  # the lines that this state's last chunk produced
    delivery_id: str
    position: tuple[int, int] | None  # the output file's inode, and its size before `text`


class Checkpoint:
    def __init__(self, directory: Path, detector_digest: str, output: BinaryIO) -> None:
        self.directory, self.detector_digest, self.output = directory, detector_digest, output
        self.state_path = directory / "monitor-state.safetensors"

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        require_writable("checkpoint", self.directory)
        try:
            lock = FileLock(self.directory / "monitor.lock").acquire(timeout=2)
        except Timeout:
            raise InputError(f"another monitor is using checkpoint={self.directory}") from None
        with lock:
            yield

    def restore_state(self) -> Any:
        """Return the saved state, or None if there is none, after writing the lines that were not delivered."""
        if not self.state_path.exists():
            return None
        try:
            arrays, metadata = map_arrays(self.state_path)
            record = CheckpointRecord.model_validate(metadata)
        except ValueError as error:
            raise InputError(f"cannot resume from {self.state_path}: {error}; delete it to start anew") from error
        if record.detector != self.detector_digest:
            raise InputError(f"{self.state_path} belongs to another detector; delete it, or choose another checkpoint")
        undelivered, position = record.text.encode(), get_file_position(self.output)
        if position and record.position and position[0] == record.position[0] and position[1] >= record.position[1]:
            undelivered = undelivered[position[1] - record.position[1] :]
        elif not self._get_marker_path(record).exists():
            undelivered = b""
        self._write_lines(undelivered, record)
        return json.loads(
            record.state, object_hook=lambda item: np.array(arrays[item[ARRAY_KEY]]) if ARRAY_KEY in item else item
        )

    def save_state(self, state: Any, text: str) -> None:
        """Save `state`, which holds JSON values and arrays, and then write `text` to the output."""
        arrays: Arrays = {}

        def encode_array(array: np.ndarray) -> dict[str, str]:
            arrays[name := str(len(arrays))] = np.asarray(array)
            return {ARRAY_KEY: name}

        record = CheckpointRecord(
            detector=self.detector_digest,
            state=json.dumps(state, default=encode_array),
            text=text,
            delivery_id=uuid.uuid4().hex,
            position=get_file_position(self.output),
        )
        if text:
            self._get_marker_path(record).touch()
        save_arrays(self.state_path, arrays, record.model_dump())
        self._write_lines(text.encode(), record)

    def _write_lines(self, content: bytes, record: CheckpointRecord) -> None:
        marker_path = self._get_marker_path(record)
        self.output.write(content)
        self.output.flush()
        marker_path.unlink(missing_ok=True)

    def _get_marker_path(self, record: CheckpointRecord) -> Path:
        return self.directory / f"undelivered-{uuid.UUID(record.delivery_id).hex}"


def get_file_position(output: BinaryIO) -> tuple[int, int] | None:
    """Return the inode and size of `output` if it is a regular file."""
    with suppress(UnsupportedOperation):
        if stat.S_ISREG((status := os.fstat(output.fileno())).st_mode):
            return status.st_ino, status.st_size
    return None
