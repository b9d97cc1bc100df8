"""Sensors that stop reporting, or that repeat one value for much longer than they did in training."""

import numpy as np
from pydantic import BaseModel, PositiveInt

from benchmark.core.sequences import Sequences

NO_DATA, FROZEN = "no data", "frozen"
MIN_RUN_ROWS = {NO_DATA: 3, FROZEN: 10}
RUN_FACTOR = 3  # a fault lasts this many times the longest such run in training
MAX_NORMAL_RUN_FRACTION = 0.05  # a sensor that rests for longer in training, such as a switch, cannot count as frozen


class HealthLimits(BaseModel, frozen=True, extra="forbid"):
    """For each kind of fault and each channel, the run length in rows that is reported; None for never."""

    run_rows: dict[str, list[PositiveInt | None]]

    @classmethod
    def fit(cls, train: Sequences) -> "HealthLimits":
        """`train` holds the unscaled values, with NaN where they are missing."""
        run_rows: dict[str, list[int | None]] = {NO_DATA: [], FROZEN: []}
        for column in train.values.T:
            is_used = np.isfinite(column).any()
            for kind, flags in flag_symptoms(column[:, None], np.array([np.nan])).items():
                longest_run = _measure_longest_run(flags[:, 0])
                is_exempt = not is_used or (kind == FROZEN and longest_run > MAX_NORMAL_RUN_FRACTION * len(column))
                run_rows[kind].append(None if is_exempt else max(MIN_RUN_ROWS[kind], RUN_FACTOR * longest_run))
        return cls(run_rows=run_rows)

    @classmethod
    def create_default(cls, channel_count: int) -> "HealthLimits":
        """Return the limits of a detector that was saved without any."""
        return cls(run_rows={NO_DATA: [MIN_RUN_ROWS[NO_DATA]] * channel_count, FROZEN: [None] * channel_count})


def flag_symptoms(values: np.ndarray, previous_row: np.ndarray) -> dict[str, np.ndarray]:
    """Return, for each kind of fault, a mask [row, channel] of the values that are missing or repeated."""
    is_finite = np.isfinite(values)
    return {NO_DATA: ~is_finite, FROZEN: is_finite & (values == np.vstack([previous_row, values[:-1]]))}


def count_run_rows(flags: np.ndarray, previous_counts: np.ndarray) -> np.ndarray:
    """Return the number of consecutive True `flags` [row, channel] up to each row, continuing `previous_counts`."""
    rows = np.arange(1, len(flags) + 1)[:, None]
    return rows - np.maximum.accumulate(np.where(flags, -previous_counts, rows))


def _measure_longest_run(flags: np.ndarray) -> int:
    return int(np.diff(np.flatnonzero(~flags), prepend=-1, append=len(flags)).max()) - 1
