"""Simulated faults in normal rows, which stand in for labels where there are none."""

from collections.abc import Collection

import numpy as np

from benchmark.core.exceptions import InputError
from benchmark.core.sequences import Sequences
from benchmark.datasets.synthetic import FAULTS, SPIKE_ROWS, inject_fault

MAX_FAULT_COUNT = 30
MIN_FAULT_SPACING, MAX_FAULT_LENGTH = 150, 300  # rows


def inject_faults(
    train: Sequences, test: Sequences, channels: Collection[int] | None = None
) -> tuple[np.ndarray, dict[int, tuple[int, ...]]]:
    """Overwrite evenly spaced stretches of `test` in place, cycling through the fault types with a fixed seed.

    Args:
        train: Normal rows, which give each channel's standard deviation and the replacement values.
        test: Other normal rows of the same channels.
        channels: The indices of the channels that can get a fault; by default all. Constant channels get none.

    Returns:
        A boolean label for each row of `test`, and the faulty channel by each fault's first row.
    """
    rng = np.random.default_rng(0)
    scales = np.nan_to_num(np.ma.masked_invalid(train.values).std(0).filled(0))
    candidates = [index for index in np.flatnonzero(scales) if channels is None or index in channels]
    spacing, bounds = max(MIN_FAULT_SPACING, test.rows // MAX_FAULT_COUNT), test.bounds.tolist()
    starts = [
        row for low, high in zip(bounds, bounds[1:]) for row in range(low + spacing, high - spacing // 4, spacing)
    ]
    if not starts or not candidates:
        raise InputError("injecting faults needs a sensor that varies, and about 800 consecutive rows")
    labels = np.zeros(test.rows, bool)
    causes: dict[int, tuple[int, ...]] = {}
    for index, start in enumerate(starts):
        fault_type, channel = FAULTS[index % len(FAULTS)], int(rng.choice(candidates))
        rows = slice(start, start + (SPIKE_ROWS if fault_type == "spike" else min(spacing // 5, MAX_FAULT_LENGTH)))
        signal = test.values[rows, channel]
        replacement = np.resize(train.values[rng.integers(train.rows // 2) :, channel], len(signal))
        signal[:] = inject_fault(fault_type, signal, replacement, scales[channel], rng)
        labels[rows], causes[start] = True, (channel,)
    return labels, causes
