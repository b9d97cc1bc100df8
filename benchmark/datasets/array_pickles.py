"""A restricted unpickler for datasets that are published as pickled NumPy arrays. It executes no code from the file."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
from numpy._core.multiarray import _reconstruct
from numpy._core.numeric import _frombuffer  # type: ignore[attr-defined]

from benchmark.core.exceptions import InputError

NUMERIC_TYPE_CODES = ("f4", "f8", "i4", "i8", "b1")


def _create_numeric_dtype(code: str, *flags: Any) -> np.dtype:
    """Reject object and structured dtypes, because NumPy dereferences the pointers in such arrays."""
    if code not in NUMERIC_TYPE_CODES:
        raise pickle.UnpicklingError(f"it contains an array of dtype {code!r}; only numeric dtypes are allowed")
    return np.dtype(code, False, True)


ALLOWED_GLOBALS = {
    ("numpy", "ndarray"): None,  # only passed to _reconstruct, so it need not be callable
    ("numpy", "dtype"): _create_numeric_dtype,
    ("numpy._core.multiarray", "_reconstruct"): lambda *_: _reconstruct(np.ndarray, (0,), b"b"),
    ("numpy._core.numeric", "_frombuffer"): _frombuffer,
}


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        key = module.replace("numpy.core.", "numpy._core."), name  # NumPy 1 wrote numpy.core
        if key not in ALLOWED_GLOBALS:
            raise pickle.UnpicklingError(f"it references {module}.{name}; only NumPy arrays are allowed")
        return ALLOWED_GLOBALS[key]


def load_array_pickle(path: Path) -> Any:
    """Return the content of a pickle of built-in containers and numeric arrays. Raise InputError for any other."""
    try:
        with path.open("rb") as file:
            return _ArrayUnpickler(file).load()
    except Exception as error:  # a corrupt pickle can raise any exception
        raise InputError(f"cannot load {path}: {error}") from error
