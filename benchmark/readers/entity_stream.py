"""The state that one machine's rows need between the reads of a stream."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from benchmark.core.exceptions import InputError
from benchmark.core.timestamps import (
    GAP_STEPS,
    MICROSECONDS_PER_SECOND,
    Timestamps,
    estimate_step,
    find_sequence_starts,
)
from benchmark.readers.chunks import Chunk, describe_rate_mismatch
from benchmark.readers.keys import find_channel_indices, has_tags, pivot_tags, round_to_grid
from benchmark.readers.problems import Problems
from benchmark.readers.recordings import REPEATED_ROWS, find_repeated_rows
from benchmark.readers.resampling import find_intervals, parse_duration, resample_rows
from benchmark.readers.rows import Rows, concatenate_rows
from benchmark.readers.schema import TableSchema

LATE_READINGS, OTHER_READINGS = "late readings", "readings of other tags"
STEPS_BACK, WRONG_RATE_ROWS = "steps back in time", "rows at another rate"
HISTORY_ROWS = 1000  # a row that is sent again is recognised within this many rows
RATE_WINDOW_TIMES = 30


class EntityStream:
    """Pivots, deduplicates, resamples and divides one machine's rows, in constant memory."""

    def __init__(self, name: str | None, schema: TableSchema, resume_after: np.datetime64 | None) -> None:
        self.name, self.schema = name, schema
        self._last_us = None if resume_after is None else int(np.datetime64(resume_after, "us").astype(np.int64))
        self._is_replaying = resume_after is not None
        self._row_count = 0
        self._open_readings: Rows | None = None  # of the latest time, until all tags have one
        self._pivoted_us: int | None = None
        self._history = np.empty((0, len(schema.channels))), np.empty(0, np.int64)
        self._open_interval: tuple[np.ndarray, Timestamps] | None = None
        self._rate_window = np.empty(0, "datetime64[us]")
        self._is_rate_checked = False

    def feed_rows(self, rows: Rows, problems: Problems) -> list[Chunk]:
        """Return the chunks that `rows` complete. What is skipped is added to `problems`."""
        if not len(rows.values):
            return []
        is_long = has_tags(rows, self.schema)
        if rows.times is None and (is_long or self.schema.resample):
            raise InputError("the detector pivots tags or averages rows over time, so the stream needs a time column")
        rows = self._pivot_readings(rows, problems) if is_long else self._drop_repeated_rows(rows, problems)
        return self._build_chunks(rows, problems)

    def flush_rows(self, problems: Problems) -> list[Chunk]:
        """Return the incomplete last row and interval, at the end of the stream."""
        chunks = []
        if readings := self._open_readings:
            chunks = self._build_chunks(self._pivot_rows(readings, problems), problems)
        if self._open_interval:
            (values, times), self._open_interval = self._open_interval, None
            chunks += self._split_sequences(*self._average_rows(values, times), problems)
        return chunks

    def _build_chunks(self, rows: Rows, problems: Problems) -> list[Chunk]:
        values, times = self.schema.mask_missing(rows.values), rows.times
        if not len(values):
            return []
        if times is None:
            self._row_count += len(values)
            return [Chunk(self.name, values, None, self._row_count - len(values), self._row_count == len(values))]
        if self.schema.resample:
            values, times = self._resample_rows(values, times)
        return self._split_sequences(values, times, problems)

    def _drop_repeated_rows(self, rows: Rows, problems: Problems) -> Rows:
        if rows.times is None:
            return rows
        history_values, history_us = self._history
        microseconds = np.concatenate([history_us, rows.times.microseconds])
        values = np.concatenate([history_values, rows.values])
        is_repeated = find_repeated_rows(values, microseconds, self.schema.rows_per_time > 1)
        self._history = values[-HISTORY_ROWS:], microseconds[-HISTORY_ROWS:]
        if not (is_repeated := is_repeated[len(history_us) :]).any():
            return rows
        example = f"{rows.source}, row {rows.keys.index[is_repeated][0]} repeats an earlier row"
        problems.add_problem(REPEATED_ROWS, example, is_repeated.sum())
        return rows.select_rows(~is_repeated)

    def _pivot_readings(self, rows: Rows, problems: Problems) -> Rows:
        """Return the rows for which every tag has a reading, or after which a reading of another time has arrived."""
        assert rows.times is not None
        schema = self.schema
        rows = replace(rows, times=round_to_grid(rows.times, schema.tag_grid_us))
        is_other = find_channel_indices(rows, schema.tag_columns, schema.channels) < 0
        if is_other.any():
            example = f"{rows.source}, row {rows.keys.index[is_other][0]} has a tag that the detector does not use"
            problems.add_problem(OTHER_READINGS, example, int(is_other.sum()))
            rows = rows.select_rows(~is_other)
        rows = concatenate_rows([self._open_readings, rows]) if self._open_readings else rows
        is_late = self._find_late_readings(rows.times.microseconds)  # type: ignore[union-attr]
        if is_late.any():
            example = f"{rows.source}, row {rows.keys.index[is_late][0]} is for a time that is already complete"
            problems.add_problem(LATE_READINGS, example, is_late.sum())
            rows = rows.select_rows(~is_late)
        if not len(rows.values):
            return rows
        microseconds = rows.times.microseconds  # type: ignore[union-attr]
        is_open = np.logical_and.accumulate(microseconds[::-1] == microseconds[-1])[::-1]
        open_readings = rows.select_rows(is_open)
        if len({*find_channel_indices(open_readings, schema.tag_columns, schema.channels)}) == len(schema.channels):
            self._open_readings = None
            return self._pivot_rows(rows, problems)
        self._open_readings = open_readings
        return self._pivot_rows(rows.select_rows(~is_open), problems)

    def _find_late_readings(self, microseconds: np.ndarray) -> np.ndarray:
        """A reading is late if its time has passed, unless it is so much earlier that it starts a new sequence."""
        max_delay = GAP_STEPS * (self.schema.source_step_s or self.schema.step_s or 0) * MICROSECONDS_PER_SECOND
        is_late = np.zeros(len(microseconds), bool)
        latest, is_complete = self._pivoted_us, True
        if self._open_readings:
            latest, is_complete = int(microseconds[0]), False
        for index, time in enumerate(microseconds.tolist()):
            if latest is None or not latest - max_delay <= time <= latest:
                latest, is_complete = time, False
            is_late[index] = time < latest or is_complete
        return is_late

    def _pivot_rows(self, rows: Rows, problems: Problems) -> Rows:
        if not rows.times:
            return rows
        self._pivoted_us = int(rows.times.microseconds[-1])
        indices = find_channel_indices(rows, self.schema.tag_columns, self.schema.channels)
        return pivot_tags(rows, indices, len(self.schema.channels), problems)

    def _resample_rows(self, values: np.ndarray, times: Timestamps) -> tuple[np.ndarray, Timestamps]:
        """Return the means of all intervals but the last, whose rows are kept until a row of another one arrives."""
        if self._open_interval:
            values = np.concatenate([self._open_interval[0], values])
            times = Timestamps.concatenate([self._open_interval[1], times])
        intervals = find_intervals(times, parse_duration(self.schema.resample, "resample"))
        is_open = np.logical_and.accumulate(intervals[::-1] == intervals[-1])[::-1]
        self._open_interval = values[is_open], times[is_open]
        if is_open.all():
            return values[:0], times[:0]
        means, starts = self._average_rows(values, times)
        return means[:-1], starts[:-1]

    def _average_rows(self, values: np.ndarray, times: Timestamps) -> tuple[np.ndarray, Timestamps]:
        interval_s = parse_duration(self.schema.resample, "resample")
        series, starts, _ = resample_rows(values, times, None, interval_s, self.schema.source_step_s)
        return series.values, starts

    def _split_sequences(self, values: np.ndarray, times: Timestamps, problems: Problems) -> list[Chunk]:
        if self._is_replaying:
            is_new = np.logical_or.accumulate(times.microseconds > self._last_us)
            values, times, self._is_replaying = values[is_new], times[is_new], not is_new.any()
        if not len(values):
            return []
        self._check_rate(times, problems)
        microseconds = np.append(times.microseconds[0] if self._last_us is None else self._last_us, times.microseconds)
        starts = {*(find_sequence_starts(microseconds, self.schema.get_time_step(self.name)) - 1).tolist()}
        if len(backward := np.flatnonzero(np.diff(microseconds) < 0).tolist()):
            example = f"the time goes back to {times.format(backward[0])}, which starts a new sequence"
            problems.add_problem(STEPS_BACK, f"{example}; a stream must be in time order", len(backward))
        starts |= {0} if self._last_us is None else set()
        chunks = [
            Chunk(self.name, values[start:stop], times[start:stop], self._row_count + start, start in starts)
            for start, stop in pairwise(sorted({0, *starts, len(values)}))
        ]
        self._row_count, self._last_us = self._row_count + len(values), int(microseconds[-1])
        return chunks

    def _check_rate(self, times: Timestamps, problems: Problems) -> None:
        """Refuse a stream that starts evenly at another rate than the training data. A later change is only logged."""
        window_size = RATE_WINDOW_TIMES * self.schema.rows_per_time
        self._rate_window = np.concatenate([self._rate_window, times.utc])
        while len(self._rate_window) >= window_size:
            window, self._rate_window = Timestamps(self._rate_window[:window_size]), self._rate_window[window_size:]
            if mismatch := describe_rate_mismatch(estimate_step(window), self.name, self.schema, "the stream"):
                steps = np.diff(np.unique(window.microseconds))
                if not self._is_rate_checked and steps.max() < 1.2 * steps.min():
                    raise InputError(mismatch)
                problems.add_problem(WRONG_RATE_ROWS, mismatch, window_size)
            self._is_rate_checked = True
