"""Open a text file, a workbook, a Parquet file or a NumPy file as blocks of cells."""

import codecs
import io
from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TextIO

import loky
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from benchmark.core.exceptions import InputError
from benchmark.core.frames import move_index_to_columns
from benchmark.readers.cells import Table
from benchmark.readers.delimited import (
    MAX_LINE_CHARS,
    count_lines,
    drop_empty_rows,
    iter_blocks,
    parse_block,
    parse_plain_block,
)
from benchmark.readers.headers import (
    HEAD_LINES,
    MAX_COLUMNS,
    HeaderFinder,
    Layout,
    detect_layout,
    detect_text_layout,
    find_header,
    is_unnamed,
)
from benchmark.readers.numbers import detect_decimal
from benchmark.readers.records import MALFORMED_LINES
from benchmark.readers.sources import (
    DECOMPRESSION_ERRORS,
    WORKBOOK_SUFFIXES,
    Source,
    list_sources,
    require_memory,
    to_list,
)

MAX_THREADS = 8
MIN_KERNEL_BYTES = 10**8
MAX_HEAD_CHARS, MIN_HEAD_LINES = 20_000, 30
WORKBOOK_MEMORY_FACTOR = 20  # a workbook's cells as Python objects, relative to its compressed size


@dataclass(frozen=True)
class TableFile:
    """One table, read a block at a time if it is text and as a whole otherwise.

    Attributes:
        decimal: The decimal mark; by default detected.
        default_decimal: The decimal mark if the first rows do not show it.
        default_names: The column names of text that has no header and this many columns.
    """

    source: Source
    header_finder: HeaderFinder = find_header
    encoding: str = "utf-8-sig"
    decimal: str | None = None
    default_decimal: str | None = None
    default_names: tuple[str, ...] = ()

    @property
    def is_text(self) -> bool:
        return self.source.suffix not in (".parquet", ".npy", *WORKBOOK_SUFFIXES)

    @cached_property
    def _head(self) -> tuple[list[str], list[str]]:
        """The first lines of a text file, and the kinds of line end among them."""
        with self._open_text() as file:
            return list(islice(iter(lambda: file.readline(MAX_LINE_CHARS), ""), HEAD_LINES)), to_list(file.newlines)

    @cached_property
    def layout(self) -> Layout:
        """The layout of a text file."""
        lines = self._head[0]
        # Wide rows are slow to classify, and a few dozen below the header suffice.
        lines = lines[: int(np.searchsorted(np.cumsum([*map(len, lines)]), MAX_HEAD_CHARS)) + MIN_HEAD_LINES]
        if any(line.count("\0") > len(line) / 4 for line in lines[:1]):
            raise self._make_encoding_error("it has NUL characters")
        return self._finalize_layout(detect_text_layout(lines, self.header_finder, self.source.name))

    @cached_property
    def sample(self) -> Table:
        """The first block, with inferred types."""
        if self.is_text:
            content, line_numbers = next(self._iter_contents())
            return parse_block(content, line_numbers, self.layout, self.source.name, ())
        with self._convert_errors(), self.source.open() as file:
            if self.source.suffix in WORKBOOK_SUFFIXES:
                require_memory(self.source.size * WORKBOOK_MEMORY_FACTOR, self.source.name)
                return self._read_workbook(io.BytesIO(file.read()))
            require_memory(self.source.size, self.source.name)
            return self._read_columnar(file if file.seekable() else io.BytesIO(file.read()))

    def map_blocks[Result](
        self, function: Callable[[Table], Result], text_columns: Collection[str] = ()
    ) -> Iterator[Result]:
        """Yield `function` of each block, in order. Blocks are parsed in threads, with `text_columns` kept as text."""
        if not self.is_text:
            yield function(self.sample)
            return
        layout, name = self.layout, self.source.name
        dtypes = self.sample.frame.dtypes
        is_text = np.array([column in text_columns or dtype.kind not in "iuf" for column, dtype in dtypes.items()])
        use_kernel = self.source.size >= MIN_KERNEL_BYTES and not is_text.all()

        def process_block(content: bytearray, line_numbers: range) -> Result:
            table = parse_plain_block(content, line_numbers, layout, name, is_text) if use_kernel else None
            return function(table or parse_block(content, line_numbers, layout, name, text_columns))

        thread_count = min(MAX_THREADS, loky.cpu_count())
        pending: deque[Future[Result]] = deque()
        with ThreadPoolExecutor(thread_count) as executor:
            for content, line_numbers in self._iter_contents():
                pending.append(executor.submit(process_block, content, line_numbers))
                if len(pending) > thread_count:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    def _iter_contents(self) -> Iterator[tuple[bytearray, range]]:
        line_count = self.layout.line_count
        with self._open_text() as text_file:
            # UTF-8 needs no decoding below the header, which holds any byte-order mark, unless lines end in CR alone.
            is_utf8 = codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig") and line_count > 0
            file = text_file.buffer if is_utf8 and "\r" not in self._head[1] else text_file
            for _ in range(line_count):
                file.readline(MAX_LINE_CHARS)
            for content in iter_blocks(file):
                line_numbers = range(line_count + 1, line_count + 1 + count_lines(content))
                line_count += len(line_numbers)
                yield content, line_numbers

    @contextmanager
    def _open_text(self) -> Iterator[TextIO]:
        with self._convert_errors(), io.TextIOWrapper(io.BufferedReader(self.source.open()), self.encoding) as file:
            yield file

    @contextmanager
    def _convert_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except UnicodeError as error:
            raise self._make_encoding_error(error) from error
        except (ValueError, CalamineError, pa.ArrowException, *DECOMPRESSION_ERRORS) as error:
            raise InputError(f"{self.source.name} cannot be read, and may be cut short: {error}") from error

    def _make_encoding_error(self, reason: object) -> InputError:
        return InputError(
            f"{self.source.name} is not {self.encoding} text ({reason}); "
            "save it as UTF-8, or set dataset.encoding, such as cp1252 or utf-16"
        )

    def _finalize_layout(self, layout: Layout | None) -> Layout:
        if layout is None:
            raise InputError(f"{self.source.name}: no header and data found in its first {HEAD_LINES} rows")
        return layout.with_defaults(self.decimal, self.default_decimal, self.default_names)

    def _read_workbook(self, file: io.BytesIO) -> Table:
        """Read the first visible sheet that holds a table."""
        workbook, layout = CalamineWorkbook.from_filelike(file), None
        for sheet in workbook.sheets_metadata:
            if sheet.visible == SheetVisibleEnum.Visible:
                rows = workbook.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(skip_empty_area=False)
                head = [list(map(str, row)) for row in rows[:HEAD_LINES]]
                if layout := detect_layout(head, self.header_finder, self.source.name):
                    break
        start = layout.line_count if layout else 0
        text_cells = [cell for row in rows[start:HEAD_LINES] for cell in row if isinstance(cell, str)] if layout else []
        layout = self._finalize_layout(layout and replace(layout, decimal=detect_decimal(text_cells)))
        frame = pd.DataFrame(rows[start:], pd.RangeIndex(start + 1, len(rows) + 1), layout.names)
        frame = frame.mask(frame.eq("")).infer_objects()
        frame = frame.astype({name: float for name, cells in frame.items() if cells.isna().all()})
        return Table(self.source.name, drop_empty_rows(frame), layout.decimal)

    def _read_columnar(self, file: io.BytesIO) -> Table:
        if self.source.suffix == ".npy":
            frame = pd.DataFrame(np.load(file), copy=False)
            frame = frame.rename(columns=lambda index: f"column {index + 1}" if isinstance(index, int) else index)
        else:
            parquet = pq.ParquetFile(file)
            require_memory(8 * parquet.metadata.num_rows * parquet.metadata.num_columns, self.source.name)
            frame = move_index_to_columns(parquet.read(use_pandas_metadata=True).to_pandas(self_destruct=True))
        if frame.shape[1] > MAX_COLUMNS or frame.empty:
            raise InputError(
                f"{self.source.name} has shape {frame.shape}; it needs rows, and at most {MAX_COLUMNS:,} columns"
            )
        frame = frame.astype({name: "str" for name, dtype in frame.dtypes.items() if dtype == "category"})
        return Table(self.source.name, frame.rename(columns=str).set_axis(frame.index + 1), self.decimal)


def read_table(path: Path, header_finder: HeaderFinder = find_header, encoding: str = "utf-8-sig") -> Table:
    """Return all cells of the table in `path`, without empty rows and unnamed empty columns.

    Raises:
        InputError: The file holds no table, or has a malformed line.
    """
    tables = list(TableFile(list_sources(path)[0], header_finder, encoding).map_blocks(lambda table: table))
    for table in tables:
        if example := table.problems.examples.get(MALFORMED_LINES):
            raise InputError(f"{path} cannot be read, and may be cut short: {example}")
    frame = pd.concat([table.frame for table in tables if len(table.frame)])
    empty = [name for name in frame.columns if is_unnamed(name) and frame[name].isna().all()]
    return Table(path, frame.drop(columns=empty), tables[0].decimal)
