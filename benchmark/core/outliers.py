"""Find the few far-off training values, such as -9999 for "no reading", that would stretch a channel's scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

GAP_FACTOR = 2  # an outlier lies this many times the range of the other values beyond them
MIN_DISTINCT_VALUES = 10  # a channel with fewer is a switch or a state, whose rare values are legitimate
MAX_SHARE, MAX_ZERO_SHARE = 0.05, 0.01  # a more frequent value is an operating state, unless it is a known code
SAMPLE_ROWS = 4096
MIN_HUGE_CODE = 1e30
CODES = frozenset(
    [
        *(sign * (10**digits - 1) for digits in range(2, 11) for sign in (1, -1)),
        *(sign * value for value in (99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99, 3276.7, 6553.5) for sign in (1, -1)),
        *(code for bits in (8, 16, 32, 64) for code in (2**bits - 1, 2 ** (bits - 1) - 1, -(2 ** (bits - 1)))),
        *(-200, -32767, -2147483647, -3276.8, -999.25, -6999, -7999, -8888, float(2**63), float(2**64)),
    ]
)

type MissingCodes = Mapping[str, Sequence[float]]  # by channel


@dataclass(frozen=True)
class Outliers:
    """The far-off values of some training rows, by channel.

    Attributes:
        values: All of them. They count as missing in the training rows.
        codes: Those that are codes for a missing reading, and count as missing in later rows too.
        notes: One sentence for each channel.
    """

    values: dict[str, list[float]]
    codes: dict[str, list[float]]
    notes: list[str]


def find_outliers(values: np.ndarray, channels: Sequence[str]) -> Outliers:
    """Return the outliers of training `values` of shape (row, channel)."""
    sample = values[:: 1 + len(values) // SAMPLE_ROWS]
    minima, maxima = _reduce_rows(np.fmin, values), _reduce_rows(np.fmax, values)
    candidates = {
        index: _find_far_values(values[:, index])
        for index in range(len(channels))
        if _can_have_outliers(sample[:, index], minima[index], maxima[index])
    }
    outliers = Outliers({}, {}, [])
    for index, counts in candidates.items():
        is_shared = {value: value != 0 and sum(value in other for other in candidates.values()) > 1 for value in counts}
        codes = [value for value in counts if _is_code(value) or is_shared[value]]
        others = {value: count for value, count in counts.items() if value not in codes}
        if sum(others.values()) > max(1, (MAX_ZERO_SHARE if 0 in others else MAX_SHARE) * len(values)):
            others = {}
        if far_values := sorted([*codes, *others]):
            name, row_count = channels[index], sum(counts[value] for value in far_values)
            outliers.values[name] = far_values
            outliers.codes.update({name: codes} if codes else {})
            listing = ", ".join(f"{value:.10g}" for value in far_values[:4]) + ", ..." * (len(far_values) > 4)
            scope = ", here and in later data" if not others else ""
            outliers.notes.append(
                f"{name}: {listing} in {row_count:,} training rows is far from all other values, "
                f"so it counts as missing{scope} (mask_outliers=false keeps it)"
            )
    return outliers


def mask_values(values: np.ndarray, channels: Sequence[str], codes: MissingCodes) -> None:
    """Replace each channel's `codes` with NaN, in place, in `values` of shape (row, channel)."""
    for index, name in enumerate(channels):
        if name in codes:
            values[np.isin(values[:, index], codes[name]), index] = np.nan


def _reduce_rows(function: np.ufunc, values: np.ndarray) -> np.ndarray:
    """Return `function.reduce(values)`. NumPy is slow on short rows, so groups of 64 rows are reduced as one."""
    stop = len(values) // 64 * 64
    if not stop or not values.flags.c_contiguous:
        return function.reduce(values)
    groups = function.reduce(values[:stop].reshape(stop // 64, -1)).reshape(64, -1)
    return function.reduce(np.concatenate([groups, values[stop:]]))


def _is_code(value: float) -> bool:
    return value in CODES or abs(value) >= MIN_HUGE_CODE


def _count_tail_values(distinct_count: int) -> int:
    """Return how many distinct values at each end can be outliers."""
    return min(distinct_count // 4, max(5, distinct_count // 500))


def _can_have_outliers(sample: np.ndarray, minimum: float, maximum: float) -> bool:
    """Rule out most channels from a sample, which avoids sorting all their rows."""
    distinct = np.unique(sample[np.isfinite(sample)])
    if _is_code(minimum) or _is_code(maximum) or len(distinct) < MIN_DISTINCT_VALUES:
        return bool(minimum < maximum)
    tail_count = _count_tail_values(len(distinct))
    low, high = distinct[tail_count], distinct[-1 - tail_count]
    return bool(max(maximum - high, low - minimum) > GAP_FACTOR * (high - low))


def _find_far_values(column: np.ndarray) -> dict[float, int]:
    """Return the row count of each value that a wide gap separates from the other values."""
    distinct, counts = np.unique(column[np.isfinite(column)], return_counts=True)
    start, stop = 0, len(distinct)
    while stop - start > 1 and _is_separate_code(distinct[start], distinct[start + 1 : stop]):
        start += 1
    while stop - start > 1 and _is_separate_code(distinct[stop - 1], distinct[start : stop - 1]):
        stop -= 1
    if stop - start > MIN_DISTINCT_VALUES:
        rest = distinct[start:stop]
        start, stop = start + _count_far_maxima(-rest[::-1]), stop - _count_far_maxima(rest)
    return {float(distinct[index]): int(counts[index]) for index in (*range(start), *range(stop, len(distinct)))}


def _is_separate_code(value: float, others: np.ndarray) -> bool:
    """A known code needs a smaller gap than another value, and a smaller one still if it alone is negative."""
    if not _is_code(value) or (len(others) < MIN_DISTINCT_VALUES and -200 < value < 999):
        return False
    ordinary = [end for end in (*others[:3], *others[-3:]) if not _is_code(end)] or others
    low, high = min(ordinary), max(ordinary)
    gap = max(value - high, low - value)
    return bool(gap > (0.01 if value < 0 <= low else 1) * (high - low))


def _count_far_maxima(ascending: np.ndarray) -> int:
    tail_count = _count_tail_values(len(ascending))
    tail = ascending[-1 - tail_count :]
    is_gap = np.diff(tail) > GAP_FACTOR * (tail[:-1] - ascending[tail_count])
    return tail_count - int(is_gap.argmax()) if is_gap.any() else 0
