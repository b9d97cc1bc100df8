"""Find the columns of a table that hold its time."""

import re
from typing import Any

import pandas as pd

from benchmark.core.exceptions import InputError
from benchmark.core.names import TIME_NAME, normalize_name, split_words
from benchmark.core.time_parsing import EXCEL_DAY_RANGE, SAMPLE_SIZE
from benchmark.core.time_text import DURATION, TIMESTAMP

CALENDAR_FIELDS = ("year", "month", "day", "hour", "minute", "second")


def find_time_columns(frame: pd.DataFrame, source: object) -> list[Any]:
    """Return no column, the time column, a date and a clock column, or the columns year, month, day and so on.

    Raises:
        InputError: `source`, which holds `frame`, has several time columns.
    """
    sample = frame.iloc[:SAMPLE_SIZE]
    named = [name for name in frame.columns if TIME_NAME.fullmatch(normalize_name(name)) and sample[name].notna().any()]
    kinds = {
        name: _classify_cells(sample[name].dropna()) for name, dtype in frame.dtypes.items() if dtype.kind in "OMm"
    }
    candidates = [name for name in frame.columns if kinds.get(name) or (name in named and name in kinds)]
    dates = [name for name in candidates if kinds[name] == "date"]
    dates = dates or [name for name in named if normalize_name(name) in ("date", "datum") and not kinds.get(name)]
    clocks = [name for name in candidates if kinds[name] == "clock"]
    clocks = clocks or [name for name in named if name not in dates and _is_compact_clock(sample[name].dropna())]
    if len(dates) == len(clocks) == 1 and {*candidates} <= {*dates, *clocks}:
        return [*dates, *clocks]
    candidates = candidates or named
    if len(candidates) > 1:  # exports also list the bounds of the query, or when each row was stored
        candidates = [name for name in candidates if sample[name].nunique() > 1] or candidates
        candidates = [name for name in candidates if kinds.get(name) == "timestamp"] or candidates
        candidates = [name for name in candidates if name in named] or candidates
        candidates = [name for name in candidates if not {"end", "stop", "to"} & {*split_words(name)}] or candidates
        candidates = candidates[:1] + [name for name in candidates if not sample[name].equals(sample[candidates[0]])]
    if len(candidates) > 1:
        raise InputError(f"{source} has several time columns ({', '.join(map(str, candidates))}); set dataset.time")
    return candidates or _find_calendar_columns(frame) or _find_epoch_column(sample)


def join_time_columns(frame: pd.DataFrame, clock_digit_count: int = 0) -> pd.Series:
    """Return the columns that `find_time_columns` found as one. A clock of digits is padded to `clock_digit_count`."""
    if frame.shape[1] == 1:
        cells = frame.iloc[:, 0]
        return cells.dt.total_seconds().rename(f"{cells.name} [s]") if cells.dtype.kind == "m" else cells
    first, *others = (_to_text(frame[name]) for name in frame.columns)
    if len(others) == 1:
        date = first.str.replace(r"[ T]00:00:00$", "", regex=True)
        return (date + " " + others[0].str.zfill(clock_digit_count)).rename(first.name)
    for separator, field in zip("-- ::", others):
        first = (first + separator + field.str.zfill(2)).rename(first.name)
    return first


def count_clock_digits(frame: pd.DataFrame) -> int:
    """Return the width of a clock such as 930 or 93000 in a date and a clock column, or 0 for any other clock."""
    if frame.shape[1] != 2 or not _to_text(frame.iloc[:SAMPLE_SIZE, 1].dropna()).str.fullmatch(r"\d{1,6}").all():
        return 0
    return (int(_to_text(frame.iloc[:, 1]).str.len().max()) + 1) // 2 * 2


def _to_text(cells: pd.Series) -> pd.Series:
    return cells.astype("str").str.strip().str.replace(r"^(\d+)\.0$", r"\1", regex=True)


def _classify_cells(cells: pd.Series) -> str | None:
    """Return date, clock or timestamp if most of `cells` are one, and otherwise None."""
    if cells.dtype.kind == "m":
        return "timestamp"
    texts = cells.astype("str").str.strip().tolist()
    if 2 * sum(bool(DURATION.fullmatch(text)) for text in texts) > len(texts) or _is_dotted_clock(texts):
        return "clock"
    clocks = [match["clock"] for text in texts if not text.isdigit() and (match := TIMESTAMP.fullmatch(text))]
    if 2 * len(clocks) > len(texts):
        return "timestamp" if any(re.search("[1-9]", clock) for clock in clocks) else "date"
    return None


def _is_dotted_clock(texts: list[str]) -> bool:
    """Return whether `texts` are times such as 18.00.00, of which at least one cannot be a date."""
    is_dotted = all(re.fullmatch(r"\d\d?\.\d\d\.\d\d", text) for text in texts)
    return is_dotted and any(not 1 <= int(text.split(".")[1]) <= 12 for text in texts)


def _is_compact_clock(cells: pd.Series) -> bool:
    return bool(_to_text(cells).str.fullmatch(r"\d{1,6}|\d\d?\.\d\d?(\.\d\d)?").all())


def _find_calendar_columns(frame: pd.DataFrame) -> list[Any]:
    by_name = {normalize_name(name): name for name in frame.columns}
    field_count = next((index for index, field in enumerate(CALENDAR_FIELDS) if field not in by_name), 6)
    return [by_name[field] for field in CALENDAR_FIELDS[:field_count]] if field_count >= 3 else []


def _find_epoch_column(sample: pd.DataFrame) -> list[Any]:
    """Return a column of ascending Unix, spreadsheet or all-digit times, named like a time or first and unnamed."""
    for index, (name, cells) in enumerate(sample.items()):
        is_unnamed = index == 0 and name == "column 1"
        is_candidate = is_unnamed or not {"time", "timestamp", "date", "t"}.isdisjoint(split_words(name))
        is_ascending = is_candidate and cells.dtype.kind in "iuf" and cells.is_monotonic_increasing
        if is_ascending and cells.nunique() > 1:
            is_serial = EXCEL_DAY_RANGE[0] < cells.iloc[0] < EXCEL_DAY_RANGE[1] and cells.diff().median() < 0.05
            if is_serial or cells.iloc[0] > 1e9:
                return [name]
    return []
