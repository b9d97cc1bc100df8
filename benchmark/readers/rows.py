"""Convert a table's cells to values, times, labels and keys. Files and streams share this step."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from benchmark.core.exceptions import InputError
from benchmark.core.time_columns import join_time_columns
from benchmark.core.time_parsing import TimeColumn, TimeError, choose_time_format, convert_iso_text
from benchmark.core.timestamps import Timestamps
from benchmark.readers.cells import Table, Tolerance, is_rare
from benchmark.readers.columns import ColumnRoles, convert_labels
from benchmark.readers.problems import Problems
from benchmark.readers.schema import ReadOptions

SUMMARY_ROWS, UNTIMED_ROWS = "summary rows", "rows without a valid time"
SUMMARY_WORD = (
    r"(?i)\W*(grand |sub ?)?(totals?|totale|totaal|sum|summe|somme|suma|gesamt(summe)?|summary|average|avg|mean"
    r"|mittelwert|moyenne|median|min(imum)?|max(imum)?|std(ev)?|count)\W*"
)
MAX_FOOTER_ROWS = 10


@dataclass(frozen=True)
class Rows:
    """Converted rows in file order.

    Attributes:
        values: Float64, shape (row, value column).
        keys: The text of the key columns, indexed by row number.
        labels: The mask of the anomalous rows.
        time_cells: The unparsed times, until `attach_times` replaces them with `times`.
    """

    source: str
    values: np.ndarray
    keys: pd.DataFrame
    labels: np.ndarray | None
    time_cells: pd.Series | None = None
    times: Timestamps | None = None

    def select_rows(self, rows: np.ndarray) -> "Rows":
        """Return the rows that the mask or the indices `rows` select."""
        labels, times = (None if column is None else column[rows] for column in (self.labels, self.times))
        return Rows(self.source, self.values[rows], self.keys.iloc[rows], labels, None, times)  # type: ignore[arg-type]


def convert_table(
    table: Table, roles: ColumnRoles, options: ReadOptions, tolerance: Tolerance, clock_digit_count: int
) -> Rows:
    """Convert a block of cells, apart from its times, whose format depends on the whole column."""
    table = _drop_summary_rows(table, roles)
    frame = table.frame
    values = table.parse_values(roles.values, tolerance, options.missing_words)
    if missing_numbers := options.missing_numbers:
        values[np.isin(values, missing_numbers)] = np.nan
    if roles.quality and roles.keys and frame[roles.quality].dtype.kind == "O":
        values[frame[roles.quality].astype("str").str.match("(?i)bad").to_numpy(bool)] = np.nan
    keys = pd.DataFrame({name: _to_key_text(frame[name]) for name in roles.keys}, frame.index)
    labels = convert_labels(table, roles.label, options) if roles.label else None
    time_cells = join_time_columns(frame[list(roles.time)], clock_digit_count) if roles.time else None
    if time_cells is not None and not options.time_format:
        time_cells = convert_iso_text(time_cells)  # a third of the memory of the text
    return Rows(str(table.path), values, keys, labels, None if time_cells is None else time_cells.copy())


def collect_rows(blocks: Iterable[Rows], expected_row_count: int) -> Rows | None:
    """Join `blocks` as they arrive, so that their values are never all held twice. Return None if there is no row."""
    parts: list[Rows] = []
    values, row_count = np.empty((0, 0)), 0
    for block in blocks:
        stop = row_count + len(block.values)
        if not parts:  # pages that are never written take no memory
            values = np.empty((max(stop, expected_row_count), block.values.shape[1]))
        elif stop > len(values):
            values.resize((stop + stop // 4, values.shape[1]), refcheck=False)
        values[row_count:stop] = block.values
        parts += [replace(block, values=np.empty((len(block.values), 0)))] if stop > row_count else []
        row_count = stop
    values.resize((row_count, values.shape[1]), refcheck=False)
    return replace(concatenate_rows(parts), values=values) if parts else None


def concatenate_rows(parts: list[Rows]) -> Rows:
    """Join `parts`, emptying the list on the way so that each part's values are freed once they are copied."""
    if len(parts) == 1:
        return parts.pop()
    first = parts[0]
    cells = [part.time_cells for part in parts if part.time_cells is not None]
    if len({column.dtype.kind in "iuf" or column.dtype for column in cells}) > 1:
        cells = [column.astype("str") for column in cells]
    joined = Rows(
        first.source,
        np.empty((sum(len(part.values) for part in parts), first.values.shape[1])),
        pd.concat([part.keys for part in parts]),
        None if first.labels is None else np.concatenate([part.labels for part in parts]),  # type: ignore[misc]
        pd.concat(cells) if cells else None,
        None if first.times is None else Timestamps.concatenate([part.times for part in parts]),  # type: ignore[misc]
    )
    stop = len(joined.values)
    while parts:
        values = parts.pop().values
        joined.values[stop - len(values) : stop] = values
        stop -= len(values)
    return joined


def attach_times(
    parts: Sequence[Rows],
    options: ReadOptions,
    saved_format: str | None,
    tolerance: Tolerance,
    problems: Problems,
    previous_utc: np.datetime64 | None = None,
) -> tuple[list[Rows], str | None]:
    """Parse the time cells of `parts`, with one format for all cells of a kind.

    Args:
        parts: The rows of each file, or of a stream's latest lines.
        options: The user's settings.
        saved_format: The format of earlier data, which wins a tie.
        tolerance: How many rows with an invalid time are dropped before that is an error.
        problems: Receives the dropped rows.
        previous_utc: The time of the stream's previous row.

    Returns:
        The rows with times, and the format, which is `iso` only if no part needed another.
    """
    columns = {
        index: TimeColumn(part.time_cells, options.timezone, previous_utc, "%" not in (options.time_format or ""))
        for index, part in enumerate(parts)
        if part.time_cells is not None
    }
    formats: dict[str, str] = {}
    results = list(parts)
    try:
        for index, column in columns.items():
            if column.kind not in formats:
                same_kind = [other for other in columns.values() if other.kind == column.kind]
                formats[column.kind] = options.time_format or choose_time_format(
                    same_kind, options.dayfirst, saved_format
                )
            time_format = formats[column.kind]
            results[index] = _drop_untimed_rows(parts[index], column.parse_times(time_format), tolerance, problems)
    except TimeError as error:
        source = next(parts[index].source for index, column in columns.items() if column is error.column)
        raise Table(source, pd.DataFrame()).make_cell_error(error.cells, error.problem) from error
    return results, min(formats.values(), key=lambda name: name == "iso", default=None)


def require_same_columns(parts: Sequence[Rows]) -> None:
    """Raise InputError if only some of `parts` have times, a zone or labels."""
    features = {
        "times": [part.times is not None for part in parts],
        "times with a zone (set dataset.timezone)": [bool(p.times and p.times.offsets_s is not None) for p in parts],
        "labels": [part.labels is not None for part in parts],
    }
    for feature, is_present in features.items():
        if any(is_present) and not all(is_present):
            with_feature, without = (parts[is_present.index(flag)].source for flag in (True, False))
            raise InputError(f"{with_feature} has {feature}, and {without} has none")


def _drop_summary_rows(table: Table, roles: ColumnRoles) -> Table:
    """Drop rows such as `Total,1520,340`, whose first filled cell is a word in a column of times or numbers."""
    frame = table.frame
    first_names = [name for name in dict.fromkeys([*roles.time[:1], frame.columns[0]]) if name not in roles.keys]
    names = [name for name in first_names if frame[name].dtype.kind == "O" and name in (*roles.time, *roles.values)]
    is_summary = np.zeros(len(frame), bool)
    for name in names:
        if any(
            isinstance(cell, str) and re.fullmatch(SUMMARY_WORD, cell) for cell in frame[name].array[-MAX_FOOTER_ROWS:]
        ):
            is_summary |= frame[name].map(lambda cell: bool(re.fullmatch(SUMMARY_WORD, str(cell)))).to_numpy(bool)
    if not is_summary.any():
        return table
    table.problems.add_problem(SUMMARY_ROWS, f"{table.path}, row {frame.index[is_summary][0]}", is_summary.sum())
    return replace(table, frame=frame[~is_summary].infer_objects())


def _drop_untimed_rows(rows: Rows, times: Timestamps, tolerance: Tolerance, problems: Problems) -> Rows:
    cells, is_invalid = rows.time_cells, np.isnat(times.utc)
    rows = replace(rows, time_cells=None, times=times)
    if cells is None or not is_invalid.any():
        return rows
    table, invalid = Table(rows.source, pd.DataFrame()), cells[is_invalid].astype("str").fillna("")
    footer_count = min(MAX_FOOTER_ROWS, int(is_invalid[::-1].argmin()))
    is_in_footer = np.arange(len(invalid)) >= len(invalid) - footer_count
    has_digits = invalid.str.match(r"\W*\d").to_numpy(bool)
    refused = invalid[has_digits] if tolerance == "words" else invalid[:0]
    if not is_rare(int((has_digits | ~is_in_footer).sum()), len(cells)) or is_invalid.all():
        refused = invalid
    if len(refused) and tolerance != "all":
        advice = "correct it, set dataset.time_format, or set dataset.time to the right column or to false"
        raise table.make_cell_error(refused, f"is not a time; {advice}")
    problems.add_problem(UNTIMED_ROWS, table.describe_cell(invalid), len(invalid))
    return rows.select_rows(~is_invalid)


def _to_key_text(cells: pd.Series) -> pd.Series:
    text = cells.astype("str").str.strip()
    return text.str.removesuffix(".0") if cells.dtype.kind == "f" else text
