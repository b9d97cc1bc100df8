"""Hashes of settings and arrays."""

import hashlib
import json
from typing import Any

import numpy as np

DIGEST_PATTERN = "[0-9a-f]{20}"


def compute_digest(*parts: Any) -> str:
    """Return the first 20 hex digits of the SHA-256 of `parts`, which are JSON values or NumPy arrays."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=encode_numpy).encode()).hexdigest()[:20]


def encode_numpy(value: Any) -> Any:
    """Return the JSON value that stands for an array or NumPy scalar in a digest."""
    if isinstance(value, np.ndarray):
        content = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
        return [value.dtype.str, value.shape, hashlib.sha256(content.data).hexdigest()]
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"cannot fingerprint a {type(value).__name__}")
