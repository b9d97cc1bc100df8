"""One machine's rows in time order, divided into sequences."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from benchmark.core.exceptions import InputError
from benchmark.core.sequences import Sequences
from benchmark.core.timestamps import GAP_STEPS, Timestamps, estimate_step, find_sequence_bounds, find_time_order
from benchmark.readers.problems import Problems
from benchmark.readers.resampling import parse_duration, resample_rows
from benchmark.readers.rows import Rows, concatenate_rows

REPEATED_ROWS = "repeated rows"


@dataclass(frozen=True)
class Recording:
    """Values of shape (row, channel), with a time and a label for each row if the table has them."""

    series: Sequences
    times: Timestamps | None
    labels: np.ndarray | None

    @cached_property
    def step(self) -> tuple[float | None, int]:
        """The usual seconds between rows, and the number of rows that share one time."""
        return estimate_step(self.times)

    @property
    def step_s(self) -> float | None:
        return self.step[0]

    def select_rows(self, mask: np.ndarray) -> "Recording":
        """Return the rows of `mask`, without a copy if they are consecutive. A sequence ends where rows are dropped."""
        start, stop = int(mask.argmax()), len(mask) - int(mask[::-1].argmax())
        rows: slice | np.ndarray = slice(start, stop)
        if mask[rows].all():
            series = self.series.slice_rows(start, stop)
        else:
            rows = np.flatnonzero(mask)
            bounds = np.unique([0, *np.searchsorted(rows, self.series.bounds), *np.flatnonzero(np.diff(rows) > 1) + 1])
            series = Sequences(self.series.values[rows], bounds)
        return Recording(series, self.times and self.times[rows], None if self.labels is None else self.labels[rows])

    def resample_rows(self, rule: str, source_step_s: float | None) -> "Recording":
        """Return the means over intervals of length `rule`. See `resampling.resample_rows`."""
        interval_s = parse_duration(rule, "dataset.resample")
        if self.times is None:
            raise InputError(f"averaging over resample={rule} needs a time column")
        if self.step_s and interval_s < self.step_s / GAP_STEPS:
            raise InputError(f"resample={rule} is far finer than the data, which has a row every {self.step_s:g} s")
        return Recording(*resample_rows(self.series.values, self.times, self.labels, interval_s, source_step_s))


def join_files(parts: list[Rows], problems: Problems) -> Recording:
    """Join one machine's files in time order, without repeated rows. Without times, each file is a sequence."""
    if parts[0].times is None:
        bounds = np.cumsum([0, *(len(part.values) for part in parts)])
        rows = concatenate_rows(parts)
        return Recording(Sequences(rows.values, bounds), None, rows.labels)
    parts[:] = sorted(
        (_sort_rows(_drop_repeated_rows(part, problems)) for part in parts),
        key=lambda part: part.times.utc[0],  # type: ignore[union-attr]
    )
    rows = _drop_repeated_rows(concatenate_rows(parts), problems) if len(parts) > 1 else parts.pop()
    assert rows.times is not None
    return Recording(Sequences(rows.values, find_sequence_bounds(rows.times)), rows.times, rows.labels)


def find_repeated_rows(values: np.ndarray, microseconds: np.ndarray, has_shared_times: bool) -> np.ndarray:
    """Return the mask of the rows that equal an earlier row in time and values.

    With `has_shared_times`, equal rows that directly follow each other at one time are separate readings.
    """
    is_repeated = np.zeros(len(values), bool)
    is_not_later = microseconds[1:] <= np.maximum.accumulate(microseconds[:-1])
    if has_shared_times:
        is_not_later &= microseconds[1:] != microseconds[:-1]
    if is_not_later.any():
        rows = np.flatnonzero(np.isin(microseconds, microseconds[1:][is_not_later]))
        frame = pd.DataFrame(values[rows]).assign(time=microseconds[rows])
        if has_shared_times:
            runs = np.cumsum(np.diff(microseconds, prepend=0) != 0)[rows]
            frame["position"] = frame.groupby(runs).cumcount()
        is_repeated[rows] = pd.util.hash_pandas_object(frame, index=False).duplicated()
    return is_repeated


def _drop_repeated_rows(rows: Rows, problems: Problems) -> Rows:
    assert rows.times is not None
    microseconds = rows.times.microseconds
    if (microseconds[1:] > microseconds[:-1]).all():
        return rows
    has_shared_times = (microseconds[1:] == microseconds[:-1]).mean() > 1 / 3
    is_repeated = find_repeated_rows(rows.values, microseconds, has_shared_times)
    if not is_repeated.any():
        return rows
    problems.add_problem(
        REPEATED_ROWS, f"{rows.source} at {rows.times.format(int(is_repeated.argmax()))}", is_repeated.sum()
    )
    return rows.select_rows(~is_repeated)


def _sort_rows(rows: Rows) -> Rows:
    assert rows.times is not None
    order = find_time_order(rows.times)
    return rows if order is None else rows.select_rows(order)
