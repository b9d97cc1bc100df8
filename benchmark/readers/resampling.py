"""Average rows over intervals of equal length."""

import re

import numpy as np
import pandas as pd

from benchmark.core.exceptions import InputError
from benchmark.core.sequences import Sequences
from benchmark.core.timestamps import GAP_STEPS, MICROSECONDS_PER_SECOND, Timestamps

MAX_BLOCK_CELLS = 2**22


def parse_duration(text: object, setting: str) -> float:
    """Return a duration such as `5min` in seconds. Raises InputError that names `setting`."""
    if not re.fullmatch(r"[1-9]\d{0,4} ?(h|D)|[1-9]\d{0,7} ?(ms|s|min)", str(text)):
        raise InputError(f"{setting} is {text!r}; write it like 500ms, 10s, 5min, 1h or 1D")
    return pd.Timedelta(str(text)).total_seconds()


def find_intervals(times: Timestamps, interval_s: float) -> np.ndarray:
    """Return each row's interval, counted from 1970."""
    return times.microseconds // round(interval_s * MICROSECONDS_PER_SECOND)


def resample_rows(
    values: np.ndarray, times: Timestamps, labels: np.ndarray | None, interval_s: float, source_step_s: float | None
) -> tuple[Sequences, Timestamps, np.ndarray | None]:
    """Return each interval's mean values, its start time, and whether it has an anomalous row.

    An interval without rows is NaN. A step back, or a pause of over GAP_STEPS intervals and GAP_STEPS times
    `source_step_s`, starts a new sequence instead.
    """
    intervals = find_intervals(times, interval_s)
    steps = np.diff(intervals)
    max_step = GAP_STEPS * max(1, (source_step_s or 0) / interval_s)
    runs = Sequences(intervals, np.array([0, *np.flatnonzero((steps < 0) | (steps > max_step)) + 1, len(intervals)]))
    grid = runs.map(lambda run: np.arange(run[0], run[-1] + 1))
    grid_rows = np.concatenate([run - run[0] + start for run, start in zip(runs, grid.bounds)])
    starts = np.flatnonzero(np.diff(grid_rows, prepend=-1))
    means = np.full((grid.rows, values.shape[1]), np.nan)
    width = max(1, MAX_BLOCK_CELLS // len(values))
    for column in range(0, values.shape[1], width):  # pandas' grouped mean rounds differently in a part of the rows
        block = values[:, column : column + width]
        is_present = ~np.isnan(block)
        with np.errstate(invalid="ignore"):
            sums = np.add.reduceat(np.where(is_present, block, 0), starts)
            means[grid_rows[starts], column : column + width] = sums / np.add.reduceat(is_present, starts, dtype=int)
    last_rows = np.searchsorted(grid_rows, np.arange(grid.rows), "right") - 1
    utc = (grid.values * round(interval_s * MICROSECONDS_PER_SECOND)).astype("datetime64[us]")
    if labels is not None:
        labels = (np.bincount(grid_rows, labels) > 0)[grid_rows[last_rows]]
    return grid.with_values(means), Timestamps(utc, times[last_rows].offsets_s), labels
