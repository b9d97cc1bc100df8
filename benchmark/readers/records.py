"""Split lines into records one by one, so that a damaged line costs no other."""

import csv
from collections.abc import Iterable, Iterator

from benchmark.core.names import normalize_name
from benchmark.readers.headers import Layout, is_annotation, is_unnamed, is_value
from benchmark.readers.problems import Problems

MAX_RECORD_LINES = 100
MALFORMED_LINES, REPEATED_HEADERS = "malformed lines", "repeated headers"

type NumberedRecord = tuple[int, list[str]]  # the number of its first line, and its cells


class RecordSplitter:
    """Turns lines into records of the layout's width. What it skips is added to `problems`.

    Attributes:
        problems: The malformed lines and repeated headers so far.
        is_reordered: Whether a repeated header listed the columns in another order.
    """

    def __init__(self, layout: Layout, source: object, line_count: int) -> None:
        """`line_count` is the number of lines in `source` before the first one to split."""
        self.layout, self.source, self.line_count = layout, source, line_count
        self.problems = Problems()
        self.is_reordered = False
        self._header = [normalize_name(name) for name in layout.header or ()]
        self._preamble = {tuple(record) for record in layout.preamble if record}
        self._order: list[int] | None = None
        self._open_lines: list[str] = []
        self._previous_width = 0

    def split_lines(self, lines: Iterable[str], is_trimmed: bool = False) -> Iterator[NumberedRecord]:
        """Yield the records that `lines` complete. Lines end with a newline.

        Args:
            lines: The next lines.
            is_trimmed: The writer omits trailing empty cells. Otherwise a short line is padded only if the line
                before it was equally short, and is else taken to be torn.
        """
        for line in lines:
            self.line_count += 1
            if self._open_lines and (len(self._open_lines) >= MAX_RECORD_LINES or self._is_data_row(line)):
                self.discard_open_lines(self.line_count - 1)
            self._open_lines.append(line)
            if (cells := self._parse_lines(self._open_lines)) is None:
                continue
            line_number, self._open_lines = self.line_count - len(self._open_lines) + 1, []
            if (record := self._fit_record(cells, line_number, is_trimmed)) is not None:
                yield line_number, record

    def discard_open_lines(self, last_line_number: int) -> None:
        """Skip the lines of a record whose quote was never closed."""
        if lines := self._open_lines:
            location = f"{self.source}, line {last_line_number - len(lines) + 1}"
            self.problems.add_problem(MALFORMED_LINES, f"{location} has a quote that is never closed", len(lines))
            self._open_lines = []

    def _parse_lines(self, lines: list[str]) -> list[str] | None:
        """Return the cells, or None if a quoted cell is still open."""
        if len(lines) == 1 and '"' not in lines[0]:
            return lines[0].removesuffix("\n").split(self.layout.separator)
        reader = csv.reader([*lines, ""], delimiter=self.layout.separator, skipinitialspace=True)
        try:
            cells = next(reader)
        except csv.Error:
            return None
        return cells if reader.line_num <= len(lines) else None

    def _is_data_row(self, line: str) -> bool:
        cells = self._parse_lines([line]) or []
        filled = [cell for cell in map(normalize_name, cells) if cell]
        return len(cells) == len(self.layout.names) and 3 * sum(map(is_value, filled)) >= len(filled) > 0

    def _fit_record(self, cells: list[str], line_number: int, is_trimmed: bool) -> list[str] | None:
        width, first_cell = len(self.layout.names), cells[0].strip() if cells else ""
        if not first_cell[:1].isdigit():
            if not any(cell.strip(" \t\x1a") for cell in cells) or is_annotation(cells):
                return None
            if self._is_header(cells) or tuple(cells) in self._preamble:
                self.problems.add_problem(REPEATED_HEADERS, f"{self.source}, line {line_number}")
                return None
        is_trimmed = (is_trimmed or len(cells) == self._previous_width) and not first_cell.startswith("#")
        self._previous_width = len(cells)
        if len(cells) != width:
            missing_names = self.layout.names[len(cells) :]
            is_trimmed |= bool(self.layout.header) and all(map(is_unnamed, missing_names))
            if any(map(str.strip, cells[width:])) or (len(cells) < width and not is_trimmed):
                example = f"{self.source}, line {line_number} has {len(cells)} cells, and the header {width}"
                self.problems.add_problem(MALFORMED_LINES, example)
                return None
            cells = (cells + [""] * width)[:width]
        return cells if self._order is None else [cells[index] for index in self._order]

    def _is_header(self, cells: list[str]) -> bool:
        """Return whether `cells` repeat the header, and adopt their column order if so."""
        if len(cells) != len(self._header):
            return False
        names = [normalize_name(cell.lstrip("\ufeff")) for cell in cells]
        if names == self._header:
            self._order = None
        elif sorted(names) == sorted(self._header) and len(names) == len(self.layout.names):
            self._order, self.is_reordered = [names.index(name) for name in self._header], True
        else:
            return False
        return True
