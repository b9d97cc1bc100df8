"""Read delimited text as it arrives, with a saved schema. A damaged line is logged and counted, and reading goes on."""

import codecs
import io
import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from benchmark.core.exceptions import InputError
from benchmark.readers.chunks import Chunk
from benchmark.readers.columns import ColumnRoles, make_saved_header_finder, match_roles
from benchmark.readers.delimited import MAX_LINE_CHARS, parse_records
from benchmark.readers.entity_stream import EntityStream
from benchmark.readers.headers import HEAD_LINES, Layout, detect_text_layout, is_unnamed
from benchmark.readers.keys import split_entities
from benchmark.readers.problems import Problems
from benchmark.readers.records import NumberedRecord, RecordSplitter
from benchmark.readers.rows import UNTIMED_ROWS, Rows, attach_times, convert_table
from benchmark.readers.schema import TableSchema

log = logging.getLogger(__name__)

SOURCE = "the stream"
READ_BYTES = 2**20
MAX_ROWS_WITHOUT_HEADER = 10
MAX_ENTITIES = 10_000


class StreamReader:
    """Turns a stream into the chunks that a file with the same rows in time order gives.

    Args:
        schema: The saved schema.
        resume_after: By machine, the time of the last row that an earlier run processed. Rows up to that time at the
            start of the stream are skipped, and the next row continues the sequence unless it follows a pause.

    Attributes:
        problem_counts: How many lines, rows or cells were skipped, by kind.
    """

    def __init__(self, schema: TableSchema, resume_after: Mapping[str | None, np.datetime64] | None = None) -> None:
        self.schema, self.resume_after = schema, resume_after or {}
        self.problem_counts: Counter[str] = Counter()
        self._head: list[str] = []
        self._splitter: RecordSplitter | None = None
        self._roles: ColumnRoles | None = None
        self._text_columns: list[str] = []
        self._options = schema.options
        self._previous_utc: np.datetime64 | None = None
        self._entities: dict[str | None, EntityStream] = {}
        self._problems = Problems()

    def read_chunks(self, file: Any) -> Iterator[Chunk]:
        """Yield chunks of whatever lines the binary `file` has available, until it ends. `file` needs `read1`.

        Raises:
            InputError: The header lacks a channel, the date format is ambiguous, or the first rows have another rate.
        """
        for lines in _iter_available_lines(file, self.schema.options.encoding):
            yield from self._process_lines(lines)
        if self._splitter is None and self._head:
            yield from self._process_lines([self._head.pop()], is_last=True)
        if self._splitter is not None:
            self._splitter.discard_open_lines(self._splitter.line_count)
        chunks = [chunk for entity in self._entities.values() for chunk in entity.flush_rows(self._problems)]
        self._report_problems()
        yield from chunks

    def _process_lines(self, lines: list[str], is_last: bool = False) -> list[Chunk]:
        start = 0
        while self._splitter is None and start < len(lines):
            self._head.append(lines[start])
            start += 1
            if layout := self._detect_layout(is_final=is_last or len(self._head) >= HEAD_LINES):
                self._splitter = RecordSplitter(layout, SOURCE, layout.line_count)
                lines, start = self._head[layout.line_count :] + lines[start:], 0
        records = list(self._splitter.split_lines(lines)) if self._splitter else []
        chunks = []
        if records:
            for name, rows in split_entities(self._convert_records(records), self.schema.entity_column, self._problems):
                if name not in self._entities and len(self._entities) < MAX_ENTITIES:
                    self._entities[name] = EntityStream(name, self.schema, self.resume_after.get(name))
                if name in self._entities:
                    chunks += self._entities[name].feed_rows(rows, self._problems)
                else:
                    self._problems.add_problem(f"rows of machines beyond {MAX_ENTITIES:,}", str(name), len(rows.values))
        self._report_problems()
        return chunks

    def _detect_layout(self, is_final: bool) -> Layout | None:
        """Return the layout once the first data row has arrived. Title rows can look like a table at first."""
        schema = self.schema
        has_open_quote = sum(line.count('"') for line in self._head) % 2
        if has_open_quote and not is_final and len(self._head) < 2 * MAX_ROWS_WITHOUT_HEADER:
            return None
        try:
            layout = detect_text_layout(self._head, make_saved_header_finder(schema), SOURCE)
            if layout is None:
                if len(self._head) < HEAD_LINES:
                    return None
                raise InputError(f"{SOURCE}: no header and data found in its first {HEAD_LINES} lines")
            is_final |= len(self._head) - layout.line_count >= MAX_ROWS_WITHOUT_HEADER
            layout = layout.with_defaults(schema.options.decimal_mark, schema.decimal, schema.columns)
            records = list(RecordSplitter(layout, SOURCE, 0).split_lines(self._head[layout.line_count :]))
            if not records:
                return None
            sample = parse_records(records, layout, SOURCE, ())
            self._roles = match_roles(sample, schema)
        except InputError:
            if is_final:
                raise
            return None
        self._text_columns = self._roles.list_text_columns(sample.frame)
        if layout.header is None and not all(map(is_unnamed, layout.names)):
            log.warning("The stream has no header, so its columns are taken to be %s", ", ".join(layout.names))
        return layout

    def _convert_records(self, records: list[NumberedRecord]) -> Rows:
        assert self._splitter is not None and self._roles is not None
        schema, layout = self.schema, self._splitter.layout
        table = parse_records(records, layout, SOURCE, self._text_columns)
        rows = convert_table(table, self._roles, schema.options, "all", schema.clock_digit_count)
        self._problems.merge_counts(table.problems)
        if not len(rows.values):
            return rows
        try:
            (rows,), time_format = attach_times(
                [rows], self._options, schema.time_format, "all", self._problems, self._previous_utc
            )
        except InputError as error:
            if self._previous_utc is None:
                raise
            self._problems.add_problem(UNTIMED_ROWS, str(error), len(rows.values))
            return rows.select_rows(np.zeros(0, int))
        if rows.times:
            if self._previous_utc is None:  # the few rows of a later read must not overrule the format
                self._options = replace(self._options, time_format=time_format)
            self._previous_utc = rows.times.utc[-1]
        return rows

    def _report_problems(self) -> None:
        """Log the first ten problems of each kind, and from then on each doubling of its count."""
        if self._splitter is not None:
            self._problems.merge_counts(self._splitter.problems)
            self._splitter.problems = Problems()
        for kind, count in self._problems.counts.items():
            previous_count = self.problem_counts[kind]
            self.problem_counts[kind] = total = previous_count + count
            if previous_count < 10 or total.bit_length() > previous_count.bit_length():
                log.warning("%s (%s so far: %s)", self._problems.examples[kind], kind, f"{total:,}")
        self._problems = Problems()


def _iter_available_lines(file: Any, encoding: str) -> Iterator[list[str]]:
    """Yield the complete lines that each read returns. Invalid bytes become U+FFFD, so they spoil one cell only."""
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    remainder, follows_return = "", False
    while content := file.read1(READ_BYTES):
        text = decoder.decode(content)
        if text:  # a CRLF pair can be split between two reads
            text, follows_return = text.removeprefix("\n") if follows_return else text, text.endswith("\r")
        lines = io.StringIO(remainder + text, newline=None).readlines()
        remainder = lines.pop()[:MAX_LINE_CHARS] if lines and not lines[-1].endswith("\n") else ""
        yield lines
    yield [remainder + "\n"] if remainder else []
