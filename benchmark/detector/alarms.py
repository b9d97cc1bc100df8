"""Readings merged into alarms: one for each anomaly, and one for each sensor that has no data or is frozen."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pydantic import NonNegativeInt

from benchmark.core.exceptions import InputError
from benchmark.core.settings import validate_value
from benchmark.detector.anomaly_log import AnomalyLog
from benchmark.detector.detector import Detector
from benchmark.detector.events import Alarm, AlarmEvent, GetTime
from benchmark.detector.fault_log import FaultLog
from benchmark.detector.health import HealthLimits
from benchmark.pipeline.stream import Readings
from benchmark.readers.resampling import parse_duration

DEFAULT_GAP_S, MIN_GAP_ROWS, MAX_GAP_ROWS = 3600, 10, 60


class AlarmLog:
    """Merges one sequence's readings into alarms. The result does not depend on how they are divided into chunks."""

    def __init__(self, detector: Detector, gap: int | str | None = None, entity: str | None = None) -> None:
        """Create an empty log.

        Args:
            detector: The detector that gives the readings.
            gap: An alarm ends after this many unflagged rows, or a duration such as `30min`. By default one hour, but
                from 10 to 60 rows.
            entity: The entity's name, if the detector has several.
        """
        name = detector.resolve_entity(entity)
        pipeline, source = detector.pipelines[name], detector.sources[name]
        names = [pipeline.channels[index] for index in pipeline.alarm_stage.scored]
        self.anomalies = AnomalyLog(
            names, count_gap_rows(gap, source.table.step_s), pipeline.alarm_stage.calibration.value
        )
        self.faults = FaultLog(pipeline.channels, source.health or HealthLimits.create_default(len(pipeline.channels)))

    def feed(self, readings: Readings, times: Sequence[Any] | None = None) -> Iterator[Alarm]:
        """Yield the alarms that these readings end. `times` has one entry for each reading."""
        get_time = (
            (lambda index: readings.first_row + index) if times is None else np.asarray(times, object).__getitem__
        )
        return (event.alarm for event in self.process_readings(readings, get_time) if event.status == "ended")

    def process_readings(self, readings: Readings, get_time: GetTime) -> list[AlarmEvent]:
        """Return the starts and ends of alarms in these readings, in order."""
        events = [
            *self.faults.process_readings(readings, get_time),
            *self.anomalies.process_readings(readings, get_time),
        ]
        return sorted(events, key=lambda event: event.row)

    def list_open_alarms(self) -> list[tuple[Alarm, bool]]:
        """Return each alarm that has not ended, and whether it includes the latest row."""
        return [*self.anomalies.list_open_alarms(), *self.faults.list_open_alarms()]


def count_gap_rows(gap: int | str | None, step_s: float | None) -> int:
    if gap is None:
        return int(np.clip(round(DEFAULT_GAP_S / step_s), MIN_GAP_ROWS, MAX_GAP_ROWS)) if step_s else MAX_GAP_ROWS
    if not isinstance(gap, str) or gap.lstrip("-").isdigit():
        return validate_value("gap", gap, NonNegativeInt)
    if not step_s:
        raise InputError(f"gap={gap} is a duration, and the training data had no times; give a number of rows")
    return round(parse_duration(gap, "gap") / step_s)
