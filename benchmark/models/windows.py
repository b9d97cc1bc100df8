"""The positions of sliding windows. No window crosses a sequence boundary."""

from itertools import pairwise

import numpy as np

from benchmark.core.entity import FIT_FRACTION, TrainingData
from benchmark.core.exceptions import InputError
from benchmark.core.sequences import Sequences


def require_rows(values: np.ndarray, min_row_count: int) -> None:
    """Raise InputError if `values` has fewer than `min_row_count` rows."""
    if len(values) < min_row_count:
        raise InputError(f"too short: the model needs {min_row_count} rows, and there are {len(values)}")


def list_window_starts(series: Sequences, span: int, stride: int) -> np.ndarray:
    """Return the first row of each window of `span` rows, `stride` apart. Raises InputError for fewer than two."""
    starts = _list_starts(series, span, stride)
    if len(starts) < 2:
        raise InputError(
            f"too short: training needs two windows of {span} rows, {stride} apart, and the longest sequence has "
            f"{series.lengths.max()} rows to fit; use a shorter window"
        )
    return starts


def split_windows(data: TrainingData, starts: np.ndarray, span: int, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the first rows, in `data.all_rows`, of the training and of the validation windows.

    `starts` are the windows of `data.series`. If no rows are held out, the last 25% of them validate, as in Garg et al.
    Otherwise validation windows hold no fit row, unless the validation rows are too few for a window of their own.
    """
    if not data.with_validation:
        return starts[: int(FIT_FRACTION * len(starts))], starts[int(FIT_FRACTION * len(starts)) :]
    candidates = _list_starts(data.with_validation, span, stride)
    for first_start in data.validation_start, data.validation_start - span + 1:
        if len(validation := candidates[candidates >= first_start]):
            return starts, validation
    raise InputError(
        f"too short: no window of {span} rows, {stride} apart, ends in the validation rows; use a shorter one"
    )


def _list_starts(series: Sequences, span: int, stride: int) -> np.ndarray:
    return np.concatenate([np.arange(start, stop - span + 1, stride) for start, stop in pairwise(series.bounds)])


def copy_repeated_errors(errors: np.ndarray, changed: np.ndarray, window: int) -> None:
    """Where a window equals the previous one, overwrite its row of `errors` with the previous row.

    A matrix product rounds a row differently at different positions in a batch, which would break the ties of
    constant signals. `changed[t]` is whether row t + 1 differs from row t. `errors` has one row per window.
    """
    changes = np.concatenate([[0], np.cumsum(changed)])
    is_new = np.concatenate([[True], changes[window:] > changes[:-window]])
    if not is_new.all():
        errors[:] = errors[np.maximum.accumulate(np.where(is_new, np.arange(len(is_new)), 0))]
