"""Find a table's separator and header below any title, metadata or annotation rows."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from benchmark.core.exceptions import InputError
from benchmark.core.names import BOOLEAN_WORDS, TIME_NAME, normalize_name
from benchmark.core.time_text import DURATION, TIMESTAMP
from benchmark.readers.numbers import detect_decimal

HEAD_LINES = 200
MAX_COLUMNS = 10_000
MAX_SUBHEADER_ROWS = 3
SEPARATORS = "\t;|,"  # the comma is last because it can be the decimal mark
NUMBER = re.compile(r"[-+\u2212]?[\d.,' ]*\d[.,]?(e[-+]?\d+)? ?%?")
UNIT = re.compile(r"[\[(].*[\])]|°.|[-%]|.{1,3}/.{1,3}|m?bar|k?pa|psi|rpm|deg ?[cf]|hz|k?w|kwh|m?[av]|mm|nm|s|k|kg|ppm")
ANNOTATION = re.compile(r"#(group|datatype|default)|sep=.?|```.*")  # InfluxDB, Excel and Markdown

type Records = list[list[str]]
type HeaderFinder = Callable[[Records], int | None]  # the header's index; -1 if there is none, None without data


@dataclass(frozen=True)
class Layout:
    """Where a table's data starts, and how its lines divide into columns.

    Attributes:
        names: One for each cell of a data row; `column N` where the header has none.
        header: The header's cells as written, or None if there is no header.
        preamble: The records before the data, which concatenated exports repeat.
        line_count: The number of lines before the data.
        decimal: The decimal mark, if the first rows show it.
    """

    names: tuple[str, ...]
    header: tuple[str, ...] | None
    preamble: Records
    line_count: int
    decimal: str | None
    separator: str = ","

    def with_defaults(
        self, decimal: str | None, default_decimal: str | None, default_names: tuple[str, ...]
    ) -> "Layout":
        """Apply the user's `decimal`, and the saved decimal mark and column names where the text shows none."""
        names = default_names if self.header is None and len(default_names) == len(self.names) else self.names
        return replace(self, names=names, decimal=decimal or self.decimal or default_decimal)


def make_header_finder(*names: str) -> HeaderFinder:
    """Return a finder of the first record that has all of `names`, in any letter case."""
    required = {*map(normalize_name, names)}
    return lambda records: next(
        (index for index, record in enumerate(records) if required <= {*map(normalize_name, record)}), None
    )


def find_header(records: Records) -> int | None:
    """Return the index of the header among the wide rows of names that directly precede the values."""
    filled = [(index, cells) for index, record in enumerate(records) if (cells := _list_filled_cells(record))]
    width = max((len(cells) for _, cells in filled[len(filled) // 2 :]), default=0)
    candidates: list[int] = []
    has_values = False
    for index, cells in filled:
        value_count = sum(map(is_value, cells))
        is_wide = len(cells) >= width - 1 and 2 * len(cells) > width
        is_numbered = width > 2 and cells in ([*map(str, range(len(cells)))], [*map(str, range(1, len(cells) + 1))])
        has_names = 2 * value_count < len(cells) or (width > 2 and any(map(TIME_NAME.fullmatch, cells)))
        is_mostly_names = is_numbered or (has_names and not any(map(is_time, cells)))
        has_values |= is_wide and value_count > 0
        if is_wide and (not value_count or (not candidates and is_mostly_names)):
            candidates = [*candidates, index] if candidates and candidates[-1] == index - 1 else [index]
        elif value_count and (candidates or is_wide) and (value_count == len(cells) or (is_wide and candidates)):
            return _choose_header(records, candidates) if candidates else _find_short_header(records, index)
    first_index = next((index for index, cells in filled if any(map(is_value, cells))), 0)
    return _find_short_header(records, first_index) if has_values else None


def detect_layout(records: Records, header_finder: HeaderFinder, source: object) -> Layout | None:
    """Return the layout of a table that begins with `records`, or None if they hold no data row."""
    if (header_index := header_finder(records)) is None:
        return None
    if max(map(len, records)) > MAX_COLUMNS:
        raise InputError(f"{source} has more than {MAX_COLUMNS:,} columns; are its rows and columns swapped?")
    if (start := _find_data_start(records, header_index)) is None:
        return None
    rows = [record for record in records[start:] if any(map(str.strip, record)) and not is_annotation(record)]
    header = records[header_index] if header_index >= 0 else None
    names = _align_names(header, rows, source) if header else [""] * count_columns(rows)
    names = [" ".join(name.split()) or f"column {index + 1}" for index, name in enumerate(names)]
    if duplicates := [name for name, count in Counter(map(normalize_name, names)).items() if count > 1]:
        raise InputError(f"{source} has two columns named {duplicates[0]!r}; rename one")
    decimal = detect_decimal(cell for row in rows[: 1 + 5000 // len(names)] for cell in row)
    return Layout(tuple(names), tuple(header) if header else None, records[:start], start, decimal)


def detect_text_layout(lines: Sequence[str], header_finder: HeaderFinder, source: object) -> Layout | None:
    """Return the layout of delimited text that begins with `lines`, or None if they hold no data row."""
    header_widths = {}
    for separator in SEPARATORS:
        records = _split_head(lines, separator)[0]
        if count_columns(records) > 1 and (header_index := header_finder(records)) is not None:
            header_widths[separator] = len(records[header_index]) if header_index >= 0 else 0
    separator = min(header_widths, key=lambda name: header_widths[name] < 2, default=",")
    if header_widths.get(separator) == 1:  # a single column, whose commas are decimal marks
        separator = ";"
    records, line_counts = _split_head(lines, separator)
    layout = detect_layout(records, header_finder, source)
    return layout and replace(layout, separator=separator, line_count=line_counts[layout.line_count])


def count_columns(records: Records) -> int:
    """Return the most common number of cells in the later half of `records`, which lies below any title."""
    widths = [len(record) for record in records if any(map(str.strip, record))]
    return Counter(reversed(widths[len(widths) // 2 :])).most_common(1)[0][0] if widths else 0


def is_time(cell: str) -> bool:
    """Return whether a cell is a date, a time of day or both, and not digits alone."""
    return not cell.isdigit() and bool(TIMESTAMP.fullmatch(cell) or DURATION.fullmatch(cell))


def is_value(cell: str) -> bool:
    """Return whether a cell, after `normalize_name`, is a number, a time or a word such as `on`."""
    return bool(cell in BOOLEAN_WORDS or cell == "nan" or NUMBER.fullmatch(cell) or is_time(cell))


def is_unnamed(name: str) -> bool:
    """Return whether `name` stands for a column that the header does not name."""
    return bool(re.fullmatch(r"column \d+", name))


def is_annotation(record: Sequence[str]) -> bool:
    """Return whether a record is a directive to another program."""
    return any(ANNOTATION.fullmatch(cell.strip()) for cell in (*record[:1], *record[-1:]))


def _list_filled_cells(record: list[str]) -> list[str]:
    return [] if is_annotation(record) else [cell for cell in map(normalize_name, record) if cell]


def _is_units_row(record: list[str]) -> bool:
    cells = _list_filled_cells(record)
    unit_count = sum(bool(UNIT.fullmatch(cell)) for cell in cells)
    return 2 * unit_count > len(cells) and not any(map(is_value, {*cells} - {"1"}))


def _choose_header(records: Records, candidates: list[int]) -> int:
    """Group names precede a header, and units or statistics follow it. Only the header names the time."""
    for index in candidates[-1 - MAX_SUBHEADER_ROWS :]:
        cells = _list_filled_cells(records[index])
        if len({*cells}) == len(cells) and any(map(TIME_NAME.fullmatch, cells)):
            return index
    return next((index for index in reversed(candidates) if not _is_units_row(records[index])), candidates[0])


def _find_short_header(records: Records, data_index: int) -> int:
    """Return the row above the data if it lists names, however few, and otherwise -1. One name is usually a title."""
    cells = _list_filled_cells(records[data_index - 1]) if data_index else []
    has_split_numbers = all(
        re.fullmatch(r"-?\d+(,\d+)?", ",".join(record)) for record in records[data_index:] if record
    )
    is_header = len(cells) > 1 or (len(cells) == 1 and has_split_numbers)
    return data_index - 1 if is_header and not any(map(is_value, cells)) else -1


def _find_data_start(records: Records, header_index: int) -> int | None:
    width = count_columns(records)
    for index in range(header_index + 1, len(records)):
        cells = _list_filled_cells(records[index])
        is_below_title = header_index >= 0 or (len(records[index]) >= width and len(cells) >= min(2, width))
        if any(map(is_value, cells)) and is_below_title and not _is_units_row(records[index]):
            return index
    return None


def _align_names(header: list[str], rows: Records, source: object) -> list[str]:
    """Return one name for each column of `rows`. R and pandas can omit the name of the first, a row name."""
    width = count_columns(rows)
    name_count = max(index + 1 for index, name in enumerate(header) if name.strip())
    full_rows = [row for row in rows if len(row) == width]
    last_index = max(
        (index for row in full_rows for index in range(name_count, width) if row[index].strip()), default=0
    )
    padded = (header + [""] * width)[: max(width, name_count)]
    if not last_index:
        return padded
    time_index = next((index for index, name in enumerate(header) if TIME_NAME.fullmatch(normalize_name(name))), None)
    first_cells = [row[0].strip() for row in full_rows]
    is_counter = all(map(str.isdecimal, first_cells)) and all(int(a) < int(b) for a, b in pairwise(first_cells))
    if time_index is None:
        has_row_names = last_index >= len(header) and (is_counter or all(map(is_time, first_cells)))
    else:  # a spreadsheet pads the short header, but the times still lie one column to the right of their name
        is_aligned, is_shifted = (is_time(cell) for cell in (*full_rows[0], "")[time_index : time_index + 2])
        is_numbered = last_index >= len(header) and is_counter and int(first_cells[0]) <= 1
        has_row_names = not is_aligned and (is_shifted or is_numbered)
    if last_index == name_count and has_row_names:
        return ["row", *padded[:-1]]
    if last_index < len(header):
        return padded
    raise InputError(
        f"{source}: the header has {len(header)} columns, and the rows below it {width}; "
        "name every column, and quote numbers that contain the separator"
    )


def _split_head(lines: Sequence[str], separator: str) -> tuple[Records, list[int]]:
    """Return the records, and the number of lines before each. A quoted cell can span lines."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    records, line_counts = [], [0]
    try:
        for record in reader:
            records.append(record)
            line_counts.append(reader.line_num)
    except csv.Error:  # a cell above the field size limit: a wrong separator, or an unclosed quote
        pass
    return records, line_counts
