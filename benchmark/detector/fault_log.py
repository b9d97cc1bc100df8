"""One alarm for each sensor that has no data or is frozen, which lasts until its readings return."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from benchmark.detector.events import Alarm, AlarmEvent, GetTime
from benchmark.detector.health import FROZEN, HealthLimits, count_run_rows, flag_symptoms
from benchmark.pipeline.stream import Readings

MAX_LIMIT_GROWTH = 8


class FaultLog:
    """Each time a frozen sensor recovers, its limit doubles, up to MAX_LIMIT_GROWTH times that from training."""

    def __init__(self, names: Sequence[str], limits: HealthLimits) -> None:
        self.names = names
        self.limits = {
            kind: np.array([rows or np.inf for rows in row_counts]) for kind, row_counts in limits.run_rows.items()
        }
        self.state: dict[str, Any] = {
            "last_values": np.full(len(names), np.nan),
            "last_time": None,
            "limits": {kind: limits.copy() for kind, limits in self.limits.items()},
            "run_rows": {kind: np.zeros(len(names), int) for kind in self.limits},
            "run_starts": {kind: [None] * len(names) for kind in self.limits},  # the times at which those runs began
        }

    def process_readings(self, readings: Readings, get_time: GetTime) -> Iterator[AlarmEvent]:
        if not len(readings.values):
            return
        for kind, flags in flag_symptoms(readings.values, self.state["last_values"]).items():
            flags &= np.isfinite(self.limits[kind])
            if flags.any() or self.state["run_rows"][kind].any():
                yield from self._process_symptom(kind, flags, readings.first_row, get_time)
        self.state["last_values"], self.state["last_time"] = (
            readings.values[-1].copy(),
            get_time(len(readings.values) - 1),
        )

    def list_open_alarms(self) -> list[tuple[Alarm, bool]]:
        return [
            (Alarm(kind, self.state["run_starts"][kind][channel], self.state["last_time"], [self.names[channel]]), True)
            for kind, limits in self.state["limits"].items()
            for channel in np.flatnonzero(self.state["run_rows"][kind] >= limits).tolist()
        ]

    def _process_symptom(self, kind: str, flags: np.ndarray, first_row: int, get_time: GetTime) -> Iterator[AlarmEvent]:
        previous_counts, run_starts = self.state["run_rows"][kind], self.state["run_starts"][kind]
        counts = np.vstack([previous_counts, count_run_rows(flags, previous_counts)])  # [index + 1, channel]

        def get_run_start(index: int, channel: int) -> Any:
            start_index = index + 1 - counts[index + 1, channel]
            return get_time(start_index) if start_index >= 0 else run_starts[channel]

        limits = self.state["limits"][kind]
        for channel in np.flatnonzero(counts.max(0) >= limits).tolist():
            column = counts[:, channel]
            for index in np.flatnonzero(
                (column[1:] == 0) & (column[:-1] > 0) | (column[1:] >= limits[channel])
            ).tolist():
                if is_start := column[index + 1] == limits[channel]:
                    end = get_time(index)
                elif not column[index + 1] and column[index] >= limits[channel]:
                    end = get_time(index - 1) if index else self.state["last_time"]
                    if kind == FROZEN:  # exports that are rounded more than the training data repeat values for longer
                        limits[channel] = min(2 * limits[channel], MAX_LIMIT_GROWTH * self.limits[kind][channel])
                else:
                    continue
                alarm = Alarm(
                    kind, get_run_start(index if is_start else index - 1, channel), end, [self.names[channel]]
                )
                yield AlarmEvent(first_row + index, "started" if is_start else "ended", alarm)
        for channel in np.flatnonzero(counts[-1]).tolist():
            run_starts[channel] = get_run_start(len(flags) - 1, channel)
        self.state["run_rows"][kind] = counts[-1]
