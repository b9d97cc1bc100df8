"""Z-scores against a sliding window, a chunk at a time.

Ordinary running sums drift, and would split the ties of telemetry that takes few values. So sums are pairs of floats
(high and low part), which hold sums of float32 errors and their squares without rounding. And nothing is subtracted:
time is cut into blocks of one window, and a step's window is a suffix of the last block plus a prefix of this one.
"""

import numpy as np
from numba import njit

from benchmark.storage.arrays import Arrays
from benchmark.storage.compilation import compile_cached

ZERO_DEVIATION = 1e-6

Pair = tuple[float, float]


@njit(inline="always")
def _add_pairs(a: Pair, b: Pair) -> Pair:
    """Knuth's two-sum."""
    high = a[0] + b[0]
    virtual = high - a[0]
    low = (a[0] - (high - virtual)) + (b[0] - virtual) + (a[1] + b[1])
    total = high + low
    return total, low - (total - high)


@njit(inline="always")
def _multiply_pairs(a: Pair, b: Pair) -> Pair:
    """Dekker's product, from halves of 26 bits."""
    a_split, b_split = a[0] * (2**27 + 1), b[0] * (2**27 + 1)
    a1, b1 = a_split - (a_split - a[0]), b_split - (b_split - b[0])
    a2, b2, high = a[0] - a1, b[0] - b1, a[0] * b[0]
    return high, ((a1 * b1 - high) + a1 * b2 + a2 * b1) + a2 * b2 + (a[0] * b[1] + a[1] * b[0])


@njit(inline="always")
def _accumulate_row(sums: np.ndarray, row: np.ndarray, out: np.ndarray) -> None:
    """`sums` is [4, channel]: the pair for the values, then the pair for their squares."""
    for c in range(len(row)):
        value = row[c], 0.0
        out[0, c], out[1, c] = _add_pairs((sums[0, c], sums[1, c]), value)
        out[2, c], out[3, c] = _add_pairs((sums[2, c], sums[3, c]), _multiply_pairs(value, value))


@compile_cached()
def _compute_suffix_sums(block: np.ndarray) -> np.ndarray:
    """[k] holds the sums of the last k rows."""
    rows, channels = block.shape
    sums = np.empty((rows + 1, 4, channels))
    sums[0] = 0
    for k in range(rows):
        _accumulate_row(sums[k], block[rows - 1 - k], sums[k + 1])
    return sums


@compile_cached(error_model="numpy")
def _standardize_rows(
    rows: np.ndarray, offset: int, prefixes: np.ndarray, suffixes: np.ndarray, window: int, floor: float, z: np.ndarray
) -> None:
    for t in range(len(rows)):
        prefix_length = offset + t + 1
        suffix_length = min(window - prefix_length, len(suffixes) - 1)
        row, prefix, suffix, count = (
            rows[t],
            prefixes[prefix_length % 2],
            suffixes[suffix_length],
            float(prefix_length + suffix_length),
        )
        _accumulate_row(prefixes[1 - prefix_length % 2], row, prefix)
        for c in range(len(row)):
            total = _add_pairs((prefix[0, c], prefix[1, c]), (suffix[0, c], suffix[1, c]))
            squares = _add_pairs((prefix[2, c], prefix[3, c]), (suffix[2, c], suffix[3, c]))
            negated = -total[0], -total[1]
            centered = _add_pairs(_multiply_pairs((count, 0.0), (row[c], 0.0)), negated)[0]
            scaled_variance = _add_pairs(_multiply_pairs((count, 0.0), squares), _multiply_pairs(total, negated))[0]
            deviation = (
                max(np.sqrt(scaled_variance / (count * (count - 1))), floor) if scaled_variance > 0 else ZERO_DEVIATION
            )
            z[t, c] = centered / (count * deviation)


def start_rolling_state(statistics: Arrays, window: int) -> Arrays:
    """Return the state of a sequence that follows the rows `statistics["history"]`."""
    if "_sums" not in statistics:  # computed once for all sequences, and never saved
        statistics["_sums"] = _compute_suffix_sums(statistics["history"])
    channel_count = statistics["history"].shape[1]
    return {
        "suffixes": statistics["_sums"],
        "block": np.zeros((window, channel_count)),
        "prefixes": np.zeros((2, 4, channel_count)),  # the latest sums and the ones before them
        "block_row_count": np.zeros((), int),
    }


def compute_rolling_z(chunk: np.ndarray, state: Arrays, floor: float) -> np.ndarray:
    """Standardize each row by the mean and sample deviation of the last `window` rows, itself included."""
    z, block, start = np.empty(chunk.shape), state["block"], 0
    while start < len(chunk):
        offset = int(state["block_row_count"])
        rows = block[offset : offset + len(chunk) - start]
        rows[:] = chunk[start : start + len(rows)]
        _standardize_rows(rows, offset, state["prefixes"], state["suffixes"], len(block), floor, z[start:])
        start += len(rows)
        state["block_row_count"][()] = (offset + len(rows)) % len(block)
        if offset + len(rows) == len(block):
            state["suffixes"] = _compute_suffix_sums(block)
            state["prefixes"][:] = 0
    return z
