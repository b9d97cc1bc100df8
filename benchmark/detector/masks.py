"""The rows in which the plant is not monitored: excluded intervals, and rows that fail a running condition."""

import operator
import re
from dataclasses import dataclass

import numpy as np

from benchmark.core.exceptions import InputError
from benchmark.core.names import normalize_name
from benchmark.readers.chunks import Chunk
from benchmark.readers.intervals import Intervals
from benchmark.readers.schema import TableSchema

OPERATORS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    "<": operator.lt,
    "=": operator.eq,
}
CONDITION = re.compile(rf"\s*(.+?)\s*({'|'.join(OPERATORS)})\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*")


@dataclass(frozen=True)
class RowMask:
    """`table` is the schema to read with. It has the running condition's column last if that is not a channel."""

    table: TableSchema
    exclude: Intervals
    running: tuple[int, str, float] | None  # a column's index, an operator and a number

    @classmethod
    def from_settings(cls, table: TableSchema, exclude: object = None, running: str | None = None) -> "RowMask":
        intervals = Intervals.parse(exclude, "exclude", table.options)
        if running is None:
            return cls(table, intervals, None)
        if not (match := CONDITION.fullmatch(running)):
            raise InputError(f"running={running!r} must compare a column with a number, as in 'Flow>10' or 'Pump==1'")
        if normalize_name(match[1]) not in map(normalize_name, table.channels):
            table = table.model_copy(update={"channels": (*table.channels, match[1])})
        column = list(map(normalize_name, table.channels)).index(normalize_name(match[1]))
        return cls(table, intervals, (column, match[2], float(match[3])))

    def flag_monitored(self, chunk: Chunk) -> np.ndarray:
        """Return one flag a row. A missing value in the condition's column counts as running."""
        is_monitored = ~self.exclude.compute_mask(chunk.times, len(chunk.values), chunk.first_row)
        if self.running:
            column, symbol, number = self.running
            is_monitored &= OPERATORS[symbol](chunk.values[:, column], number) | np.isnan(chunk.values[:, column])
        return is_monitored
