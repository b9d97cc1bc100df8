"""The rows that a saved detector scores, and how files provide them."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from benchmark.core.exceptions import InputError
from benchmark.core.sequences import Sequences
from benchmark.core.timestamps import Timestamps, find_sequence_starts
from benchmark.readers.files import FileReader
from benchmark.readers.recordings import Recording
from benchmark.readers.schema import TableSchema
from benchmark.readers.sources import list_files

log = logging.getLogger(__name__)

MAX_RATE_RATIO = 1.5


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of one sequence of one machine.

    Attributes:
        entity: The machine's name, or None without an entity column.
        values: Float64 of shape (row, channel), with NaN for missing values.
        times: One time for each row, or None without a time column.
        first_row: The number of rows of this machine in earlier chunks.
        starts_sequence: Whether these rows do not continue the machine's previous chunk.
    """

    entity: str | None
    values: np.ndarray
    times: Timestamps | None
    first_row: int
    starts_sequence: bool

    def format_time(self, index: int) -> str:
        """Return the time of the row `index` of this chunk, or its row number if there are no times."""
        return str(self.first_row + index % len(self.values)) if self.times is None else self.times.format(index)


def read_file_chunks(paths: Any, schema: TableSchema) -> Iterator[Chunk]:
    """Yield each sequence in the files or directories `paths` as one chunk, machine by machine.

    Raises:
        InputError: The files cannot be read, lack a channel, or have another rate than the training data.
    """
    reader = FileReader(schema, is_saved=True)
    (recordings,) = reader.read_groups(list_files(paths))
    for note in reader.notes:
        log.warning("%s", note)
    recordings = {entity: _prepare_recording(recording, entity, schema) for entity, recording in recordings.items()}
    for entity, recording in recordings.items():
        if mismatch := describe_rate_mismatch(recording.step, entity, schema, paths):
            raise InputError(mismatch)
    for entity, recording in recordings.items():
        for values, start in zip(recording.series, recording.series.bounds.tolist()):
            yield Chunk(entity, values, recording.times and recording.times[start : start + len(values)], start, True)


def is_same_rate(step_s: float | None, other_step_s: float | None) -> bool:
    """Return whether two steps differ by less than MAX_RATE_RATIO, or one is unknown."""
    return not step_s or not other_step_s or 1 / MAX_RATE_RATIO < step_s / other_step_s < MAX_RATE_RATIO


def describe_rate_mismatch(
    step: tuple[float | None, int], entity: str | None, schema: TableSchema, source: object
) -> str | None:
    """Return a message if `step`, as `estimate_step` returns it, is not that of the training data."""
    (step_s, rows_per_time), expected_s = step, schema.get_step(entity)
    if not step_s or not expected_s:
        return None
    if rows_per_time > 1 == schema.rows_per_time and is_same_rate(step_s * rows_per_time, expected_s):
        return f"{source} has {rows_per_time} rows for each time; if they are several machines, set entity_column"
    if is_same_rate(step_s, expected_s):
        return None
    rule = f"{expected_s:.0f}s" if expected_s % 1 < 1e-6 else f"{max(1, expected_s * 1000):.0f}ms"
    mismatch = f"the detector expects a row every {expected_s:g} s, and {source} has one every {step_s:g} s"
    return f"{mismatch}; set resample={rule}"


def _prepare_recording(recording: Recording, entity: str | None, schema: TableSchema) -> Recording:
    series, times = recording.series.with_values(schema.mask_missing(recording.series.values)), recording.times
    if schema.resample:
        return replace(recording, series=series).resample_rows(schema.resample, schema.source_step_s)
    if times and (step_s := schema.get_time_step(entity)):
        series = Sequences(series.values, np.array([0, *find_sequence_starts(times.microseconds, step_s), len(times)]))
    return replace(recording, series=series)
