"""Parse blocks of delimited text with pyarrow."""

# Only large files repay the import of numba.
__lazy_modules__ = ["benchmark.readers.kernel"]

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from benchmark.core.exceptions import InputError
from benchmark.readers.cells import Table, is_rare
from benchmark.readers.headers import Layout
from benchmark.readers.kernel import gather_text, parse_plain_rows
from benchmark.readers.records import MAX_RECORD_LINES, NumberedRecord, RecordSplitter

BLOCK_CHARS = 2**23
MAX_LINE_CHARS = 2**20
TRUNCATED_FILES = "incomplete last lines"


def iter_blocks(file: Any) -> Iterator[bytearray]:
    """Yield the rest of `file` as UTF-8, in blocks that end at the end of a line, outside quotes.

    Args:
        file: A text file, or a buffered binary file in UTF-8, which saves decoding and encoding it.
    """
    is_text = isinstance(file, io.TextIOBase)
    while True:
        if is_text:
            block = bytearray(file.read(BLOCK_CHARS), "utf-8")
        else:
            block = bytearray(BLOCK_CHARS + MAX_LINE_CHARS)  # the last line is appended without a reallocation
            del block[file.readinto(memoryview(block)[:BLOCK_CHARS]) :]
        if not block:
            return
        quote_count = block.count(b'"') if b'"' in block else 0
        for _ in range(MAX_RECORD_LINES):
            if quote_count % 2 == 0 and block.endswith(b"\n"):
                break
            line = file.readline(MAX_LINE_CHARS)
            block += line.encode() if is_text else line
            quote_count += line.count('"' if is_text else b'"')
        if not block.isascii():
            block.decode()  # raises UnicodeDecodeError
        yield block


def count_lines(content: bytearray) -> int:
    """Return the number of lines in `content`, including a last one without a newline."""
    codes = np.frombuffer(content, np.uint8)
    pieces = (codes[start : start + 2**17] for start in range(0, len(codes), 2**17))  # each fits in the CPU cache
    return sum(int(np.count_nonzero(piece == ord("\n"))) for piece in pieces) + (not content.endswith(b"\n"))


def parse_block(
    content: bytearray, line_numbers: range, layout: Layout, source: str, text_columns: Collection[str]
) -> Table:
    """Return the cells of a block of a file.

    Args:
        content: Whole lines in UTF-8.
        line_numbers: Their numbers in the file.
        layout: The file's layout.
        source: The file's name.
        text_columns: Columns to keep as text. The types of the others are inferred.
    """
    try:
        frame = _parse_content(content, layout, text_columns)
        # An open quote swallows lines, and a repeated header leaves no column numeric.
        if len(frame) == len(line_numbers) and any(dtype.kind in "biuf" for dtype in frame.dtypes):
            return Table(
                source, drop_empty_rows(frame.set_axis(pd.RangeIndex.from_range(line_numbers))), layout.decimal
            )
    except pa.ArrowInvalid:  # a line has another number of cells
        pass
    lines = io.StringIO(content.decode(), newline=None).readlines()
    short_count = sum(0 < line.count(layout.separator) < len(layout.names) - 1 for line in lines)
    splitter = RecordSplitter(layout, source, line_numbers.start - 1)
    is_trimmed = not is_rare(short_count, len(lines))
    records = list(splitter.split_lines(lines, is_trimmed))
    splitter.discard_open_lines(splitter.line_count)
    if splitter.is_reordered:
        raise InputError(f"{source} repeats its header with another column order; split the file there")
    table = parse_records(records, layout, source, text_columns)
    if (
        re.fullmatch(r'"?-?\d.*', lines[-1])
        and lines[-1].count(layout.separator) < len(layout.names) - 1
        and not is_trimmed
    ):
        table.problems.add_problem(TRUNCATED_FILES, f"{source}, line {line_numbers[-1]} is incomplete")
    table.problems.merge_counts(splitter.problems)
    return table


def parse_plain_block(
    content: bytearray, line_numbers: range, layout: Layout, source: str, is_text: np.ndarray
) -> Table | None:
    """Return what `parse_block` returns, several times as fast, or None if the block is not plain.

    A block is plain if each line is a record, and the columns outside the mask `is_text` hold only decimal numbers.
    """
    decimal = layout.decimal or "."
    if decimal == layout.separator or not content.endswith(b"\n"):
        return None
    codes = np.frombuffer(content, np.uint8)
    values = np.empty((len(line_numbers), np.count_nonzero(~is_text)))
    spans = np.empty((np.count_nonzero(is_text), len(line_numbers), 2), np.int64)
    if not parse_plain_rows(codes, ord(layout.separator), ord(decimal), is_text, values, spans):
        return None
    numeric_names = pd.Index([*compress(layout.names, ~is_text)], object)
    frame = pd.DataFrame(values, pd.RangeIndex.from_range(line_numbers), numeric_names, copy=False)
    for index, column_spans in zip(np.flatnonzero(is_text).tolist(), spans):
        text = pa.LargeStringArray.from_buffers(len(values), *map(pa.py_buffer, gather_text(codes, column_spans)))
        frame.insert(index, layout.names[index], pd.array(_clean_column(text), "str"))
    return Table(source, drop_empty_rows(frame), layout.decimal)


def parse_records(
    records: Iterable[NumberedRecord], layout: Layout, source: str, text_columns: Collection[str]
) -> Table:
    """Return records of the layout's width as a table, with the conversions of `parse_block`."""
    buffer, line_numbers = io.StringIO(), []
    writer = csv.writer(buffer, delimiter=layout.separator, lineterminator="\n")
    for line_number, cells in records:
        line_numbers.append(line_number)
        writer.writerow(cells)
    if not line_numbers:
        return Table(source, pd.DataFrame(columns=list(layout.names)), layout.decimal)
    frame = _parse_content(buffer.getvalue().encode(), layout, text_columns)
    return Table(source, frame.set_axis(line_numbers), layout.decimal)


def drop_empty_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` without the rows in which every cell is missing."""
    return frame.dropna(how="all") if frame.shape[1] and frame.iloc[:, 0].hasnans else frame


def _parse_content(content: bytes | bytearray, layout: Layout, text_columns: Collection[str]) -> pd.DataFrame:
    table = arrow_csv.read_csv(
        pa.BufferReader(content),
        arrow_csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=layout.names),
        arrow_csv.ParseOptions(delimiter=layout.separator, newlines_in_values=True, ignore_empty_lines=False),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(text_columns, pa.large_string()),
            decimal_point=layout.decimal or ".",
            timestamp_parsers=["%"],  # matches nothing: one format is resolved for the whole column later
            check_utf8=False,
        ),
    )
    columns = [_clean_column(column) for column in table.columns]
    return pa.table(columns, names=list(layout.names)).to_pandas(use_threads=False, ignore_metadata=True)


def _clean_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return numbers as they are, and anything else as trimmed text with null for empty cells."""
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return column
    if pa.types.is_null(column.type):
        return column.cast(pa.float64())
    text = pc.utf8_trim_whitespace(column.cast(pa.large_string()))
    is_empty = pc.equal(pc.binary_length(text), 0)
    return pc.if_else(is_empty, None, text) if pc.any(is_empty).as_py() else text
