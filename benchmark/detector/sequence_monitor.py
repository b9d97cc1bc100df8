"""One sequence's scores and alarms, with the times of its rows."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from benchmark.detector.alarms import AlarmLog
from benchmark.detector.detector import Detector
from benchmark.detector.events import Alarm, AlarmEvent
from benchmark.pipeline.stream import PipelineStream, Readings

log = logging.getLogger(__name__)


class SequenceMonitor:
    """The pipeline's stream and the alarm log of one sequence of one entity."""

    def __init__(self, detector: Detector, entity: str, gap: int | str | None, continues_training: bool) -> None:
        self.stream = PipelineStream(detector.pipelines[entity], continues_training)
        self.alarm_log = AlarmLog(detector, gap, entity)
        self.state: dict[str, Any] = {
            "stream": self.stream.state,
            "anomalies": self.alarm_log.anomalies.state,
            "faults": self.alarm_log.faults.state,
            "pending_times": [],  # of the rows whose readings lag
            "unscored": None,  # the first time, last time and count of the leading rows without a score
        }

    def restore_state(self, state: dict[str, Any]) -> None:
        self.state = state
        self.stream.state = state["stream"]
        self.alarm_log.anomalies.state, self.alarm_log.faults.state = state["anomalies"], state["faults"]

    def process_rows(
        self, values: np.ndarray, format_time: Callable[[int], Any], last: bool
    ) -> tuple[Readings, list[AlarmEvent]]:
        readings, pending_times = self.stream.process_chunk(values, last), self.state["pending_times"]

        @cache
        def get_time(index: int) -> Any:
            return pending_times[index] if index < len(pending_times) else format_time(index - len(pending_times))

        self.state["pending_times"] = list(map(get_time, range(len(readings.score), len(pending_times) + len(values))))
        if unscored_count := int(np.count_nonzero(readings.score == -np.inf)):
            start, _, count = self.state["unscored"] or (get_time(0), None, 0)
            self.state["unscored"] = start, get_time(unscored_count - 1), count + unscored_count
        if unscored_count < len(readings.score):
            self._report_unscored()
        return readings, self.alarm_log.process_readings(readings, get_time)

    def list_unfinished(self, is_data_end: bool) -> list[AlarmEvent]:
        """Return an event for each open alarm, and one for the rows so far if none of them has a score."""
        row = self.stream.state["row_count"]
        events = [
            AlarmEvent(row, "ongoing" if is_active and is_data_end else "ended", alarm)
            for alarm, is_active in self.alarm_log.list_open_alarms()
        ]
        if span := self.state["unscored"]:
            events.append(AlarmEvent(row, "unscored", Alarm("unscored", span[0], span[1])))
            self._report_unscored()
        return events

    def _report_unscored(self) -> None:
        if span := self.state["unscored"]:
            log.warning("%d rows from %s to %s were not scored: the model needs them as context", span[2], *span[:2])
        self.state["unscored"] = None
