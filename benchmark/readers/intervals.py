"""Intervals of time or of rows that a user types or lists in a file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from benchmark.core.exceptions import InputError
from benchmark.core.names import normalize_name
from benchmark.core.time_parsing import TimeColumn, TimeError, choose_time_format
from benchmark.core.timestamps import Timestamps
from benchmark.readers.schema import ReadOptions
from benchmark.readers.sources import to_list
from benchmark.readers.tables import read_table


def parse_time(value: Any, setting: str, options: ReadOptions) -> Timestamps:
    """Return the one time `value` of the setting `setting`. It has a zone only if `value` states one."""
    column = TimeColumn(pd.Series([value]))
    try:
        times = column.parse_times(choose_time_format([column], options.dayfirst))
    except TimeError as error:
        raise InputError(f"{setting}: {value!r} is ambiguous; write it as YYYY-MM-DD") from error
    if np.isnat(times.utc[0]):
        raise InputError(f"{setting}: {value!r} is not a time such as 2024-03-01T12:00")
    return times


def get_comparable_times(times: Timestamps, bound: Timestamps) -> tuple[np.ndarray, np.datetime64]:
    """Return `times` and the one time `bound` in UTC if both have a zone, and otherwise as wall-clock times."""
    if times.offsets_s is None or bound.offsets_s is None:
        return times.local, bound.local[0]
    return times.utc, bound.utc[0]


@dataclass(frozen=True)
class Interval:
    """Both ends count. Numbers are row indices if the data has no times.

    Attributes:
        bounds: The start and the end as the user wrote them.
        times: The same as times. An end that is a bare date is the last microsecond of that day.
    """

    bounds: tuple[Any, Any]
    times: tuple[Timestamps, Timestamps]


@dataclass(frozen=True)
class Intervals:
    """The intervals of the setting `setting`."""

    setting: str
    items: tuple[Interval, ...]

    @classmethod
    def parse(cls, value: Any, setting: str, options: ReadOptions) -> Self:
        """Parse None, `[start, end]`, a list of those, or the path of a table with the columns start and end."""
        if isinstance(value, str | Path):
            value = _read_pairs(Path(value).expanduser(), options)
        pairs = to_list(value)
        items = []
        for pair in [pairs] if pairs and not isinstance(pairs[0], list | tuple) else pairs:
            if len(to_list(pair)) != 2:
                raise InputError(f"{setting} must be a list of [start, end], and has {pair!r}")
            start, end = (parse_time(bound, setting, options) for bound in pair)
            if not isinstance(pair[1], int | float) and ":" not in str(pair[1]) and _is_midnight(end):
                end = Timestamps(end.utc + np.timedelta64(1, "D") - np.timedelta64(1, "us"), end.offsets_s)
            if np.less(*get_comparable_times(end, start)).any():
                raise InputError(f"{setting}: {pair[0]} comes after {pair[1]}")
            items.append(Interval((pair[0], pair[1]), (start, end)))
        return cls(setting, tuple(items))

    def compute_mask(self, times: Timestamps | None, row_count: int, first_row: int = 0) -> np.ndarray:
        """Return the mask of the rows in any interval. Without `times`, the rows are numbered from `first_row`."""
        mask = np.zeros(row_count, bool)
        for interval in self.items:
            mask |= self.compute_interval_mask(interval, times, row_count, first_row)
        return mask

    def compute_interval_mask(
        self, interval: Interval, times: Timestamps | None, row_count: int, first_row: int = 0
    ) -> np.ndarray:
        """Return the mask of the rows in one of `items`."""
        if times is not None:
            start, end = (get_comparable_times(times, bound) for bound in interval.times)
            return np.greater_equal(*start) & np.less_equal(*end)
        if not all(isinstance(bound, int | float) for bound in interval.bounds):
            raise InputError(f"{self.setting} has times, but the data has no time column; give row numbers")
        rows = np.arange(first_row, first_row + row_count)
        return (rows >= interval.bounds[0]) & (rows <= interval.bounds[1])


def _is_midnight(time: Timestamps) -> bool:
    return bool(time.local[0] == time.local[0].astype("datetime64[D]"))


def _read_pairs(path: Path, options: ReadOptions) -> list[tuple[Any, ...]]:
    """Return the rows of a table of intervals. Dates are rewritten in ISO 8601, since all of them decide the format."""
    table = read_table(path, encoding=options.encoding)
    names = ["start", "end"] if "start" in map(normalize_name, table.frame.columns) else table.frame.columns[:2]
    cells = pd.concat([table.get_column(name) for name in names])
    bounds = cells.tolist()
    if (column := TimeColumn(cells)).kind == "text" and options.dayfirst is None:
        parsed = [column.parse_times(name) for name in column.list_formats(None)[:2]]
        valid = [times for times in parsed if not np.isnat(times.utc).any()]
        if len(valid) == 1:
            bounds = [valid[0].format(index)[: None if ":" in text else 10] for index, text in enumerate(column.cells)]
    return list(zip(*(bounds[start : start + len(table.frame)] for start in range(0, len(bounds), len(table.frame)))))
