"""Named arrays in safetensors files, with JSON metadata and a checksum."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import save_file

from benchmark.storage.files import write_atomically

type Arrays = dict[str, np.ndarray]

MIN_MAPPED_BYTES = 2**24  # each memory map keeps a file descriptor open, so smaller files are read into memory


def add_prefix(prefix: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    """Return `arrays` with each key renamed to `prefix/key`."""
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def select_prefix(prefix: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    """Invert `add_prefix`, dropping the keys that lack `prefix`."""
    return {name[len(prefix) + 1 :]: array for name, array in arrays.items() if name.startswith(f"{prefix}/")}


def save_arrays(path: Path, arrays: Arrays, metadata: Any) -> None:
    """Write `arrays` and JSON-serializable `metadata` to `path` atomically. Raises OSError if that fails."""
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    text = json.dumps(metadata)
    dtypes = json.dumps({name: array.dtype.str for name, array in arrays.items()})
    try:
        with write_atomically(path) as temporary_path:
            save_file(
                arrays, temporary_path, {"about": text, "dtypes": dtypes, "crc32": _compute_checksum(arrays, text)}
            )
    except SafetensorError as error:  # it wraps I/O errors, such as a full disk
        raise OSError(f"cannot write to {path.parent}: {error}") from error


def map_arrays(path: Path) -> tuple[Arrays, Any]:
    """Return a file's arrays, memory-mapped if large, and its metadata. Raises ValueError if the file is corrupt."""
    try:
        is_small = path.stat().st_size < MIN_MAPPED_BYTES
        content = np.fromfile(path, np.uint8) if is_small else np.asarray(np.memmap(path, mode="c"))
        start = 8 + int.from_bytes(content[:8].tobytes(), "little")
        header = json.loads(content[8:start].tobytes())
        metadata = header["__metadata__"]
        arrays = {
            name: content[start:][slice(*header[name]["data_offsets"])].view(dtype).reshape(header[name]["shape"])
            for name, dtype in json.loads(metadata["dtypes"]).items()
        }
        if _compute_checksum(arrays, metadata["about"]) != metadata["crc32"]:
            raise ValueError("CRC-32 mismatch")
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error}") from error
    return arrays, json.loads(metadata["about"])


def _compute_checksum(arrays: Arrays, text: str) -> str:
    checksum = zlib.crc32(text.encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].reshape(-1).view(np.uint8).data, checksum)
    return str(checksum)
