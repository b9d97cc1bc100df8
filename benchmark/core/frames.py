"""Values, times and row alignment of data frames and arrays."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from benchmark.core.exceptions import InputError
from benchmark.core.names import (
    BOOLEAN_WORDS,
    ENTITY_NAME,
    MISSING_WORDS,
    TAG_NAME,
    is_name_match,
    match_columns,
    normalize_name,
)
from benchmark.core.time_columns import count_clock_digits, find_time_columns, join_time_columns
from benchmark.core.time_parsing import TimeColumn, TimeError, choose_time_format
from benchmark.core.timestamps import Timestamps


def align_rows(data: Any, reference: Any, name: str, reference_name: str) -> Any:
    """Return `data` with its rows in the order of the index of `reference`, if both are pandas objects.

    Raises:
        InputError: The two indexes hold different rows. The message uses `name` and `reference_name`.
    """
    if not all(isinstance(side, pd.Series | pd.DataFrame) for side in (data, reference)):
        return data
    if data.index.equals(reference.index):
        return data
    if len(data) == len(reference) and data.index.is_unique and reference.index.is_unique:
        row_indices = data.index.get_indexer(reference.index)
        if (row_indices >= 0).all():
            return data.iloc[row_indices]
    spans = [
        f"{side_name} has {len(side):,} rows" + (f" from {side.index[0]} to {side.index[-1]}" if len(side) else "")
        for side_name, side in ((name, data), (reference_name, reference))
    ]
    raise InputError(
        f"the indexes of {name} and {reference_name} differ: {'; '.join(spans)}. "
        "Select the same rows in both, or pass arrays to pair the rows by position"
    )


def to_values(data: Any, channels: Sequence[str] | None = None) -> np.ndarray:
    """Return `data` as a float64 array of shape (row, channel), with NaN for missing values.

    Args:
        data: A data frame, an array, or, given `channels`, one row as a mapping, Series or 1-D array.
        channels: The columns to select by name, in this order; by default all.
    """
    if channels is not None and isinstance(data, Mapping | pd.Series):
        data = [[data[key] for key in match_columns(channels, data.keys(), "the row")]]
    elif channels is not None and isinstance(data, pd.DataFrame):
        data = data[match_columns(channels, data.columns, "the data")]
    try:
        values = np.asarray(data, float) if _has_no_times(data) else _convert_columns(data)
    except (TypeError, ValueError):
        values = _convert_columns(pd.DataFrame(data))
    if channels is None:
        return values.reshape(len(values), -1 if values.size else 0)
    if (values := np.atleast_2d(values)).shape[1:] != (len(channels),):
        raise InputError(f"rows of shape {values.shape} do not fit {len(channels)} channels")
    return values


def move_index_to_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with a default index. Index levels that have a name or hold times become its first columns."""
    levels = {}
    for level_index, name in enumerate(frame.index.names):
        level = frame.index.get_level_values(level_index)
        level = level.to_timestamp() if isinstance(level, pd.PeriodIndex) else level
        if name is None and (level.dtype.kind in "Mm" or level.dtype.kind == "O"):
            name = "time" if level.dtype.kind in "Mm" else f"level {level_index}"
        if name is not None and name not in frame.columns:
            levels[name] = level
    frame = frame.reset_index(drop=True)
    return pd.concat([pd.DataFrame(levels), frame], axis=1) if levels else frame


def split_time(data: Any, name: str) -> tuple[Any, Timestamps | None]:
    """Return `data` without its time columns, and its times, from a time index or a time column, if it has any."""
    if not isinstance(data, pd.Series | pd.DataFrame):
        return data, None
    frame = pd.DataFrame(data)
    if duplicates := [column for column, count in Counter(map(str, frame.columns)).items() if count > 1]:
        raise InputError(f"{name} has two columns named {duplicates[0]!r}; rename one")
    table = move_index_to_columns(frame)
    index_names = table.columns[: table.shape[1] - frame.shape[1]]
    time_columns = find_time_columns(table[index_names], name) or find_time_columns(table, name)
    if not time_columns or frame.empty:
        return frame, None
    time_cells = table[time_columns]
    column = TimeColumn(join_time_columns(time_cells, count_clock_digits(time_cells)))
    try:
        times = column.parse_times(choose_time_format([column]))
    except TimeError as error:
        raise InputError(f"{name}, {str(error).partition(';')[0]}; convert it with pandas.to_datetime") from error
    if len(invalid := np.flatnonzero(np.isnat(times.utc))):
        raise InputError(f"{name}, row {invalid[0]}: {column.cells.iloc[invalid[0]]!r} is not a time")
    for key in table.columns.difference(time_columns, sort=False):
        is_key = key in index_names or is_name_match(ENTITY_NAME, key) or is_name_match(TAG_NAME, key)
        if is_key and table[key].nunique() > 1 and _is_series_key(table[key], times):
            raise InputError(f"{name} repeats its times for each value of {key!r}; select one value, or pivot on it")
    is_time = [column in time_columns or dtype.kind == "M" for column, dtype in frame.dtypes.items()]
    return frame.loc[:, np.logical_not(is_time)], times


def _is_series_key(keys: pd.Series, times: Timestamps) -> bool:
    """Return whether times repeat, and far less often among the rows of one key."""
    rows = pd.DataFrame({"time": times.utc, "key": keys.to_numpy()})
    repeat_count = rows["time"].duplicated().sum()
    return keys.dtype.kind != "f" and repeat_count > len(rows) / 5 and rows.duplicated().sum() < repeat_count / 2


def _has_no_times(data: Any) -> bool:
    """NumPy would convert datetimes to their integer representation without an error."""
    return not isinstance(data, pd.DataFrame) or all(dtype.kind not in "Mm" for dtype in data.dtypes)


def _convert_columns(frame: pd.DataFrame) -> np.ndarray:
    values = np.empty(frame.shape)
    for index, (name, cells) in enumerate(frame.items()):
        if cells.dtype.kind in "biuf":
            values[:, index] = cells.to_numpy(float, na_value=np.nan)
        else:
            codes, distinct = pd.factorize(cells)
            values[:, index] = np.array([*(_convert_cell(name, cell) for cell in distinct), np.nan])[codes]
    return values


def _convert_cell(name: object, cell: object) -> float:
    word = normalize_name(cell)
    try:
        return np.nan if word in MISSING_WORDS else float(BOOLEAN_WORDS.get(word, word))
    except ValueError:
        raise InputError(
            f"column {name!r}: {cell!r} is not a number; drop the column, or pivot or group by it if it names "
            "sensors or machines"
        ) from None
