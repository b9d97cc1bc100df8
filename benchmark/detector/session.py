"""A detector applied to the chunks of files or of a stream: their entities, pauses, masked rows and times."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from benchmark.detector.detector import Detector
from benchmark.detector.events import Alarm, AlarmEvent
from benchmark.detector.masks import RowMask
from benchmark.detector.sequence_monitor import SequenceMonitor
from benchmark.pipeline.stream import Readings
from benchmark.readers.chunks import Chunk

log = logging.getLogger(__name__)

MAX_CHUNK_VALUES = 2**22

type EntityEvent = tuple[str, AlarmEvent]


class RowRecorder:
    """Keeps the monitored rows' times, values and scores, by entity, for a plot."""

    def __init__(self) -> None:
        self.times, self.values, self.scores = (defaultdict[str, list[np.ndarray]](list) for _ in range(3))

    def add_rows(self, name: str, chunk: Chunk, start: int, stop: int) -> None:
        self.times[name].append(
            chunk.times.local[start:stop] if chunk.times else chunk.first_row + np.arange(start, stop)
        )
        self.values[name].append(chunk.values[start:stop])


class MonitoringSession:
    """Turns chunks into alarm events. A pause in the data and a run of masked rows each end a sequence."""

    def __init__(
        self,
        detector: Detector,
        mask: RowMask,
        gap: int | str | None = None,
        entity: str | None = None,
        continues_training: bool | None = None,
    ) -> None:
        """`entity` is that of chunks that name none. `continues_training` is by default judged by the first time."""
        self.detector, self.mask, self.gap = detector, mask, gap
        self.entity, self.continues_training = entity, continues_training
        self.monitors: dict[str, SequenceMonitor] = {}
        self.last_times: dict[str, int] = {}  # in microseconds, by the entity that the chunks name
        self.row_counts: Counter[str] = Counter()
        self.recorder: RowRecorder | None = None

    def process_chunk(self, chunk: Chunk) -> Iterator[EntityEvent]:
        name = self.detector.resolve_entity(self.entity) if chunk.entity is None else chunk.entity
        is_first = name not in self.row_counts
        self.row_counts[name] += len(chunk.values)
        if chunk.times:
            self.last_times[chunk.entity or ""] = int(chunk.times.microseconds[-1])
        if name not in self.detector.pipelines:
            if is_first:
                log.warning("%s is not monitored: the detector was fitted on no entity of that name", name)
                yield name, AlarmEvent(0, "unscored", Alarm("unscored", chunk.format_time(0), None))
            return
        if chunk.starts_sequence:
            yield from self._end_sequence(name)
        is_monitored = self.mask.flag_monitored(chunk)
        bounds = 0, *(np.flatnonzero(np.diff(is_monitored)) + 1).tolist(), len(is_monitored)
        for start, stop in pairwise(bounds):
            if not is_monitored[start]:
                yield from self._end_sequence(name)
                continue
            if name not in self.monitors:
                continues_training = is_first and not start and self._is_continuation(name, chunk)
                self.monitors[name] = SequenceMonitor(self.detector, name, self.gap, continues_training)
            if self.recorder:
                self.recorder.add_rows(name, chunk, start, stop)
            yield from self._process_rows(name, chunk, start, stop)

    def finish_input(self, is_resumable: bool) -> Iterator[EntityEvent]:
        """Report what is open at the end of the input. If it can resume, nothing is flushed and no alarm ends."""
        for name, monitor in list(self.monitors.items()):
            if is_resumable:
                yield from (
                    (name, event._replace(status="ongoing") if event.status == "ended" else event)
                    for event in monitor.list_unfinished(is_data_end=True)
                )
            else:
                yield from self._end_sequence(name, is_data_end=True)

    def get_state(self) -> dict[str, Any]:
        monitors = {name: monitor.state for name, monitor in self.monitors.items()}
        return {"monitors": monitors, "last_times": self.last_times, "row_counts": self.row_counts}

    def restore_state(self, state: dict[str, Any]) -> None:
        self.last_times, self.row_counts = state["last_times"], Counter(state["row_counts"])
        for name, monitor_state in state["monitors"].items():
            self.monitors[name] = SequenceMonitor(self.detector, name, self.gap, continues_training=False)
            self.monitors[name].restore_state(monitor_state)

    def _is_continuation(self, name: str, chunk: Chunk) -> bool:
        if self.continues_training is None:
            return self.detector.sources[name].is_continued_by(chunk.times)
        return self.continues_training

    def _process_rows(self, name: str, chunk: Chunk, start: int, stop: int) -> Iterator[EntityEvent]:
        pipeline = self.detector.pipelines[name]
        size = max(MAX_CHUNK_VALUES // len(pipeline.channels), 1) if pipeline.model.streams else stop - start
        for offset in range(start, stop, size):
            values = chunk.values[offset : min(offset + size, stop), : len(pipeline.channels)]
            format_time = partial(_format_time_after, chunk, offset)
            readings, events = self.monitors[name].process_rows(values, format_time, last=not pipeline.model.streams)
            self._record_scores(name, readings)
            yield from ((name, event) for event in events)

    def _record_scores(self, name: str, readings: Readings) -> None:
        if self.recorder:
            self.recorder.scores[name].append(readings.score)

    def _end_sequence(self, name: str, is_data_end: bool = False) -> Iterator[EntityEvent]:
        if (monitor := self.monitors.pop(name, None)) is None:
            return
        pipeline, events = self.detector.pipelines[name], list[AlarmEvent]()
        if pipeline.model.streams:
            readings, events = monitor.process_rows(np.empty((0, len(pipeline.channels))), str, last=True)
            self._record_scores(name, readings)
        yield from ((name, event) for event in [*events, *monitor.list_unfinished(is_data_end)])


def _format_time_after(chunk: Chunk, offset: int, index: int) -> Any:
    return chunk.format_time(offset + index)
