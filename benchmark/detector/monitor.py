"""A detector applied to one sequence of rows, given as data frames, mappings or arrays."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pandas as pd

from benchmark.core.exceptions import InputError
from benchmark.core.frames import split_time, to_values
from benchmark.detector.source import DataSource
from benchmark.pipeline.pipeline import Pipeline
from benchmark.pipeline.stream import PipelineStream, Readings

MAX_INSPECTED_ROWS = 100


class Monitor:
    """Scores one sequence in constant memory. `Detector.monitor` creates it."""

    def __init__(self, pipeline: Pipeline, source: DataSource, continues_training: bool | None) -> None:
        self._pipeline, self._source, self._continues_training = pipeline, source, continues_training
        self._stream: PipelineStream | None = None

    def __call__(self, rows: Any, last: bool = False) -> Readings:
        """Return the readings that the next rows complete.

        Args:
            rows: A data frame or a mapping of one row, whose columns are matched by name, or an array in the order of
                `detector.channels`.
            last: These rows end the sequence. This flushes the readings that lag by `detector.delay` rows.
        """
        values = self._source.table.mask_missing(to_values(rows, self._pipeline.channels))
        if self._stream is None:
            self._stream = PipelineStream(self._pipeline, self._is_continuation(rows))
        return self._stream.process_chunk(values, last)

    def _is_continuation(self, rows: Any) -> bool:
        if self._continues_training is not None:
            return self._continues_training
        with suppress(InputError):  # times that cannot be read matter to nothing else here
            frame = pd.DataFrame([rows]) if isinstance(rows, Mapping | pd.Series) else rows[:MAX_INSPECTED_ROWS]
            return self._source.is_continued_by(split_time(frame, "the rows")[1])
        return False
