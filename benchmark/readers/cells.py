"""A table's cells, and their conversion to numbers."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from benchmark.core.exceptions import InputError
from benchmark.core.names import match_columns, normalize_name
from benchmark.readers.numbers import AMBIGUOUS_NUMBER, PLAIN_NUMBER, detect_decimal, is_status_word, parse_number
from benchmark.readers.problems import Problems

UNREADABLE_CELLS = "unreadable cells"

# What is skipped and counted, not refused: nothing; status words; also a few damaged cells and times; everything.
type Tolerance = Literal["none", "words", "few", "all"]


def is_rare(count: int, total: int) -> bool:
    """Return whether `count` faults among `total` items are accidents, and no sign of a misread format."""
    return count <= max(2, total // 100)


@dataclass(frozen=True)
class Table:
    """All or some consecutive rows of a table.

    Attributes:
        path: The source's name in messages.
        frame: The cells, indexed by the row number that an editor shows.
        decimal: The decimal mark, if known.
        problems: What was skipped so far.
    """

    path: Any
    frame: pd.DataFrame
    decimal: str | None = None
    problems: Problems = field(default_factory=Problems)

    def get_column(self, name: str) -> pd.Series:
        """Return the column `name`, in any letter case. Raises InputError if it is absent."""
        return self.frame[name if name in self.frame else match_columns([name], self.frame.columns, self.path)[0]]

    def describe_cell(self, cells: pd.Series) -> str:
        """Return the location and the content of the first of `cells`."""
        return f"{self.path}, row {cells.index[0]}, column {cells.name!r}: {str(cells.iloc[0])[:80]!r}"

    def make_cell_error(self, cells: pd.Series, problem: str) -> InputError:
        """Return an error that states `problem` about the first of `cells`."""
        return InputError(f"{self.describe_cell(cells)} {problem}")

    def parse_values(
        self, names: Sequence[str], tolerance: Tolerance = "none", missing_words: Collection[str] = ()
    ) -> np.ndarray:
        """Return the columns `names` as a new float64 array of shape (row, column). See `parse_numbers`."""
        frame = self.frame[match_columns(names, self.frame.columns.tolist(), self.path)]
        if all(dtype == np.float64 for dtype in frame.dtypes.tolist()):
            return np.array(frame.to_numpy(), order="C")
        text_columns = [name for name, dtype in frame.dtypes.items() if dtype.kind not in "biuf"]
        if text_columns:
            frame = frame.assign(**{name: self.parse_numbers(name, tolerance, missing_words) for name in text_columns})
        return np.array(frame.to_numpy(float, na_value=np.nan), order="C")

    def parse_numbers(
        self, name: str, tolerance: Tolerance = "none", missing_words: Collection[str] = ()
    ) -> np.ndarray:
        """Return the column `name` as float64, with NaN for missing values.

        Args:
            name: The column.
            tolerance: Which unreadable cells become NaN and are added to `problems`. Others raise InputError.
            missing_words: Further cell texts that mean missing, after `normalize_name`.
        """
        cells = self.get_column(name)
        if cells.dtype.kind in "biuf":
            return cells.to_numpy(float, na_value=np.nan)
        numbers, is_unreadable = self.convert_cells(cells, missing_words)
        if not is_unreadable.any():
            return numbers
        unreadable = cells[is_unreadable].astype("str")
        mistyped = unreadable if tolerance == "none" else unreadable[~unreadable.map(is_status_word).to_numpy(bool)]
        if len(mistyped) and tolerance != "all":
            if AMBIGUOUS_NUMBER.fullmatch(mistyped.iloc[0].strip()):
                raise self.make_cell_error(mistyped, "is ambiguous: set dataset.decimal to point or comma")
            if tolerance != "few" or not is_rare(len(mistyped), len(cells)):
                advice = "; correct it, or list it in dataset.na_values, or the column in dataset.ignore"
                raise self.make_cell_error(mistyped, "is not a number" + advice * (tolerance != "none"))
        self.problems.add_problem(
            UNREADABLE_CELLS, f"{self.describe_cell(unreadable)} counts as missing", len(unreadable)
        )
        return numbers

    def convert_cells(self, cells: pd.Series, missing_words: Collection[str] = ()) -> tuple[np.ndarray, np.ndarray]:
        """Return the numbers in non-numeric `cells`, and the mask of the cells that are neither numbers nor missing."""
        numbers, is_unreadable = np.full(len(cells), np.nan), np.zeros(len(cells), bool)
        is_done = cells.isna().to_numpy(copy=True)
        if cells.dtype == object:  # a spreadsheet's numbers have no decimal mark to interpret
            is_number = cells.map(lambda cell: isinstance(cell, int | float)).to_numpy(bool)
            numbers[is_number], is_done = cells[is_number].to_numpy(float), is_done | is_number
        elif isinstance(cells.dtype, pd.StringDtype) and self.decimal != ",":
            text = pa.array(cells)
            is_plain = pc.match_substring_regex(text, f"^{PLAIN_NUMBER}$").fill_null(False)
            is_number = is_plain.to_numpy(zero_copy_only=False)
            numbers[is_number], is_done = text.filter(is_plain).cast(pa.float64()), is_done | is_number
        codes, distinct = pd.factorize(cells[~is_done].astype("str"))
        texts = distinct.tolist()
        decimal = self.decimal or detect_decimal(cells.dropna().iloc[:10_000].astype("str"))
        if decimal == "," and detect_decimal(texts[:1000]) == ".":  # this column has another mark than the rest
            decimal = "."
        parsed = [math.nan if normalize_name(text) in missing_words else parse_number(text, decimal) for text in texts]
        numbers[~is_done] = np.array(parsed, float)[codes]
        is_unreadable[~is_done] = np.array([number is None for number in parsed], bool)[codes]
        return numbers, is_unreadable
